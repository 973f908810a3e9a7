"""What a column's name says: its plain words, and whether it measures how many cells there are."""

import re
from collections.abc import Sequence

from screening_assets.ingest.platemaps.columns import split_bracket
from screening_assets.ingest.tables.features import is_count

_SIZE = re.compile(r"confluen|viab|(?<![a-z])live|titer|ctg|atp|resazurin|alamar|mt[ts]|rlu|lumin|signal", re.I)
_DEATH = re.compile(r"dead|death|tox|casp|annexin|apopt|ldh|sytox|inhibit|kill", re.IGNORECASE)
_CELLPROFILER = re.compile(r"(?:Metadata_)?([A-Z][a-z]+)_(?:AreaShape|Intensity)_([A-Za-z]+)(?:_(.+))?")
_OBJECTS = {"Cells": "cell", "Nuclei": "nuclear"}
_QUOTED = (r"^(?:Cells|Nuclei)_AreaShape_Area$", r"^Cells_AreaShape_Eccentricity$", r"^Cells_.*_MeanIntensity_")
_MOST_QUOTED = 8


def plain_words(header: str) -> tuple[str, str | None]:
    """A measurement's name and unit: "cell count" for `cell_count`, "nuclear area" for `Nuclei_AreaShape_Area`."""
    if match := _CELLPROFILER.fullmatch(header):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", match[2]).lower()
        return f"{_OBJECTS.get(match[1], match[1].lower())} {words}" + (f" of {match[3]}" if match[3] else ""), None
    name, unit = split_bracket(header)
    words = " ".join(word.lower() if word.istitle() and len(word) > 1 else word for word in re.split(r"[ _]+", name))
    return words, "%" if unit and unit.casefold() == "percent" else unit


def find_size(headers: Sequence[str]) -> str | None:
    """The column that follows the number of living cells: a count, a usual name, or else the only one."""
    living = [header for header in headers if not _DEATH.search(header)]
    found = [*filter(is_count, living), *filter(_SIZE.search, living), *(living if len(headers) == 1 else [])]
    return found[0] if found else None


def worth_quoting(headers: Sequence[str]) -> list[str]:
    """The few columns of a profile that a biologist can picture."""
    for patterns in (_QUOTED, (r"(?i)area|size|volume", r"(?i)intensity")):
        if found := [header for pattern in patterns for header in headers if re.search(pattern, header)]:
            return list(dict.fromkeys(found))[:_MOST_QUOTED]
    return []
