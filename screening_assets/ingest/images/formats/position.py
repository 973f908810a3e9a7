"""What every image format is reduced to: positions, each with its times, channels and z-planes."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import defusedxml.ElementTree
from numpy.typing import NDArray

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import Channel
from screening_assets.ingest.limits import MAX_FILE_PLANES, MAX_IMAGE_PIXELS, MAX_IMAGE_PLANES
from screening_assets.ingest.text import check_size

_SI_PREFIXES = {"": 1e6, "d": 1e5, "c": 1e4, "m": 1e3, "µ": 1.0, "μ": 1.0, "u": 1.0, "n": 1e-3, "p": 1e-6, "f": 1e-9}
_SPELT_PREFIXES = {"": 1e6, "deci": 1e5, "centi": 1e4, "milli": 1e3, "micro": 1.0, "nano": 1e-3, "pico": 1e-6}
_MICROMETRES = (
    {f"{prefix}m": factor for prefix, factor in _SI_PREFIXES.items()}
    | {prefix + metre: factor for prefix, factor in _SPELT_PREFIXES.items() for metre in ("meter", "metre")}
    | dict.fromkeys(("\\u00b5m", "micron", "microns"), 1.0)
    | dict.fromkeys(("å", "angstrom"), 1e-4)
    | {"in": 25_400.0, "inch": 25_400.0, "thou": 25.4, "li": 25_400 / 12, "pt": 25_400 / 72, "ft": 304_800.0}
)
_LARGEST_PIXEL_UM = 80
"""300 dpi is 85 µm: anything as coarse is a print setting, whatever its unit."""


@dataclass(frozen=True)
class Plane:
    """Stored values, with any colour samples last, and what is needed to show them."""

    values: NDArray[Any]
    palette: NDArray[Any] | None = None
    inverted: bool = False
    lossy: bool = False


@dataclass(frozen=True, kw_only=True)
class Position:
    """One place on the plate, as one file holds it."""

    width: int
    height: int
    bit_depth: int
    read: Callable[[int, int, int], Plane]
    """The plane of a time point, a channel and a z index."""
    channels: Sequence[Channel] = (Channel("1"),)
    n_planes: int = 1
    times: Mapping[int, float | None] = field(default_factory=dict)
    """The hours, where known, of each time point that is there. Empty without a time axis."""
    pixel_size_um: float | None = None
    name: str = ""
    well: str | None = None
    site: int | None = None
    doubt: str = ""
    """`pages` if the channels are pages that the file does not label; `slices` if its z-planes may be times."""
    date_h: float | None = None
    """When it was taken, in hours from a fixed origin."""
    first_file: str = ""
    """Where a position is spread over files, the name of the first."""
    plane: int | None = None
    """Where its z-planes are spread over files, the first one here."""
    stamps: Callable[[], Mapping[int, tuple[int, int]]] | None = None
    """Where time points are stored apart, the size and time stamp of each one that has been written."""


def pixel_size_um(x: float | None, y: float | None, unit: str = "µm", y_unit: str | None = None) -> float | None:
    """The side of a square pixel. None if it is not square, has no unit of length, or is a print setting."""
    if not x:
        return None
    width = x * _MICROMETRES.get(unit.lower(), 0)
    height = y * _MICROMETRES.get((y_unit or unit).lower(), 0) if y else width
    is_plausible = 0 < width < _LARGEST_PIXEL_UM and math.isclose(width, height, rel_tol=0.01)
    return float(f"{width:.7g}") if is_plausible else None


def check_shape(name: str, *, width: int, height: int, n_planes: int = 1, n_in_all: int = 1) -> None:
    """Refuse a file that claims more than the limits, before anything is made for it."""
    check_size(name, width * height, MAX_IMAGE_PIXELS, "pixels")
    check_size(name, n_planes, MAX_IMAGE_PLANES, "planes to a position and time")
    check_size(name, n_in_all, MAX_FILE_PLANES, "planes")
    if min(width, height) < 2:
        raise InputError(f"{name} is only {width} × {height} pixels. Export it again.")


def check_axes(name: str, sizes: Mapping[str, int], *, known: str) -> None:
    """Refuse an axis that is no position, time, channel or plane, such as a spectrum or a rotation."""
    if others := [axis for axis, n in sizes.items() if n > 1 and axis not in set(known)]:
        raise InputError(
            f"{name} has an axis {others[0]} of {sizes[others[0]]} steps, which is no position, time, channel or "
            "z-plane. Export one step of it.",
            "stack",
        )


def parse_xml(content: str | bytes) -> ElementTree.Element:
    """An XML document. One that declares entities is refused."""
    # Entities are declared before the root, so the slow, careful parser need not go further.
    stream = io.StringIO(content) if isinstance(content, str) else io.BytesIO(content)
    next(defusedxml.ElementTree.iterparse(stream, events=("start",)))
    return ElementTree.fromstring(content)
