"""Rows of text under a header: what every plate map, and a feature table's own columns, are reduced to."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from screening_assets.errors import InputError
from screening_assets.ingest.doses import known_unit
from screening_assets.ingest.wells import parse_well

_OTHER_UNIT = re.compile(
    r"(?:px|pix(?:els?)?|[µμunmc]?m)\^?[23²³]?|[kM]?Pa(?:.?s)?|m?s|min|h|hours?|d|days?|a\.?u\.?|°|deg|units?"
)

Row = tuple[int, list[str]]
"""A row's number in the file, and its cells."""


@dataclass(frozen=True)
class Sheet:
    """A table of cleaned cells. `places` says where in the file each row came from."""

    name: str
    headers: list[str]
    rows: list[list[str]]
    places: Sequence[str]
    delimiter: str = ""
    form: str = "long table"

    def column(self, header: str) -> list[str]:
        """One column's cells."""
        position = self.headers.index(header)
        return [row[position] for row in self.rows]


def filled_rows(rows: Iterable[list[str]]) -> list[Row]:
    """The rows that hold something, with their numbers."""
    return [(number, cells) for number, cells in enumerate(rows, 1) if any(cells)]


def unique_headers(cells: Sequence[str]) -> list[str]:
    """Headers with a name for each blank one, and a number for each repeat."""
    seen: Counter[str] = Counter()
    headers = []
    for position, cell in enumerate(cells, 1):
        name = cell.lstrip("# ") if position == 1 else cell
        name = name or f"Unnamed: {position}"
        seen[name.casefold()] += 1
        headers.append(name if seen[name.casefold()] == 1 else f"{name} #{seen[name.casefold()]}")
    return headers


def with_units(rows: Sequence[Row], top: int) -> tuple[int, list[str]]:
    """The last row of the header that starts at `top`, and its cells with any row of units below folded in."""
    header = rows[top][1]
    units = [cell.strip("()[] ") for cell in rows[top + 1][1]] if top + 1 < len(rows) else []
    stated = [unit for unit in units if unit not in ("", "-")]
    n_known = sum(bool(known_unit(unit) or _OTHER_UNIT.fullmatch(unit)) for unit in stated)
    if (2 * n_known <= len(stated) and (stated or not units)) or any(
        parse_well(unit) or re.search(r"^[\d.,+-]*\d$|\.\w{3}", unit) for unit in stated
    ):
        return top, header
    pairs = zip(header, units + [""] * len(header), strict=False)
    return top + 1, [
        f"{cell} ({unit})" if unit in stated and not cell.endswith((")", "]")) else cell for cell, unit in pairs
    ]


def under_header(name: str, header: list[str], body: Sequence[Row], *, delimiter: str) -> Sheet:
    """Make a sheet of a header and the rows below it, less comments and repeats of the header."""
    body = [
        (n, cells) for n, cells in body if cells != header and not (cells[0].startswith("# ") and not any(cells[1:]))
    ]
    # R's write.table gives the column of row names no header.
    if body and all(len(cells) == len(header) + 1 and cells[0].isdecimal() for _, cells in body):
        numbers = {cells[0] for _, cells in body}
        header = ["", *header] if len(numbers) == len(body) and any(cells[-1] for _, cells in body) else header
    width = len(header)
    for number, cells in body:
        if delimiter and any(cells[width:]):
            raise InputError(
                f"{name}, row {number}: it has {len(cells)} cells and the header has {width}. Put quotation marks "
                f"around any value that contains {delimiter!r}, such as a number with a decimal comma."
            )
    rows = [cells[:width] + [""] * (width - len(cells)) for _, cells in body]
    return Sheet(name, unique_headers(header), rows, [f"row {number}" for number, _ in body], delimiter)
