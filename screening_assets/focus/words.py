"""Plain words for the cells' parameters."""

from typing import NamedTuple


class Words(NamedTuple):
    """What a parameter is called, and how a rise and a fall are said. In a unit, {} is the plate's unit of length."""

    measurement: str
    unit: str = ""
    more: str = ""
    less: str = ""


_WORDS = {
    "area": Words("cell area", "{}²", "cells {percent} larger", "cells {percent} smaller"),
    "perimeter": Words("cell perimeter", "{}"),
    "length": Words("cell length", "{}", "cells {percent} longer", "cells {percent} shorter"),
    "width": Words("cell width", "{}", "cells {percent} wider", "cells {percent} narrower"),
    "length_width_ratio": Words(
        "length over width", "", "cells {percent} more elongated", "cells {percent} less elongated"
    ),
    "compactness": Words("outline's complexity"),
    "solidity": Words("solidity"),
    "inner_radius": Words("cell body's radius", "{}"),
    "intensity_mean": Words("brightness", "", "cells {percent} brighter", "cells {percent} darker"),
    "intensity_deviation": Words("contrast within cells"),
    "texture_contrast": Words("texture's graininess"),
    "texture_correlation": Words("texture's coarseness"),
    "texture_energy": Words("texture's uniformity"),
    "texture_homogeneity": Words("texture's smoothness"),
}
_UNITS = {"um": "µm", "um2": "µm²", "um3": "µm³", "nm": "nm", "px": "px", "px2": "px²"}


def words_for(parameter: str, length_unit: str | None) -> Words:
    """A supplied table's own parameter keeps its name, less any unit at its end, as in `length_um`."""
    if known := _WORDS.get(parameter):
        return known._replace(unit=known.unit.format(length_unit) if length_unit else "")
    name, _, ending = parameter.rpartition("_")
    if name and ending in _UNITS:
        return Words(name.replace("_", " "), _UNITS[ending])
    return Words(parameter.replace("_", " "))
