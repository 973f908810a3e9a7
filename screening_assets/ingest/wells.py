"""Well names, from 6-well to 1536-well plates, written one way: B03."""

import re
from functools import lru_cache
from string import ascii_uppercase

ROW_LETTERS = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF"))
MAX_COLUMNS = 48

_ROW_NUMBERS = {letters: number for number, letters in enumerate(ROW_LETTERS, 1)}
_WELL = re.compile(r"(?:WELL[ _-]?)?(?:R(\d{1,2})[ _-]?C(\d{1,2})|([A-Z]{1,2}) ?[-–_:/.,]? ?(\d{1,3}))", re.ASCII)
_WHOLE = re.compile(r"(\d{1,3})(?:[.,]0+)?", re.ASCII)


def row_number(label: str) -> int | None:
    """The row that letters name, counted from 1."""
    return _ROW_NUMBERS.get(label.upper())


def column_number(label: str) -> int | None:
    """The column that digits name, counted from 1."""
    whole = _WHOLE.fullmatch(label)
    return int(whole[1]) if whole and 1 <= int(whole[1]) <= MAX_COLUMNS else None


def well_at(row: str, column: str) -> str | None:
    """The well in a row, given as letters or a number from 1, and a column."""
    if row_number(column) and not row_number(row):
        row, column = column, row
    down, across = row_number(row) or column_number(row), column_number(column)
    return f"{ROW_LETTERS[down - 1]}{across:02}" if down and across and down <= len(ROW_LETTERS) else None


@lru_cache(maxsize=2**14)
def parse_well(text: str) -> str | None:
    """The well that `C3`, `c03`, `C-3` or `r03c03` names, or None for any other text."""
    match = _WELL.fullmatch(text.strip().upper())
    return well_at(match[1] or match[3], match[2] or match[4]) if match else None


def well_position(well: str) -> tuple[int, int]:
    """The row and column of a well written like B03, counted from 1."""
    return _ROW_NUMBERS[well[:-2]], int(well[-2:])


def expand_wells(text: str) -> list[str]:
    """The wells of a list or a block, such as `A1, A2`, `A1-A6`, `A1-6` or `B2:D4`. Empty for any other text."""
    wells = []
    for piece in re.split(r"[,;]", text):
        ends = re.split(r"[-–:]|\.\.| to ", piece)
        first = parse_well(piece) or (parse_well(ends[0]) if len(ends) == 2 else None)
        last = parse_well(piece) or parse_well(ends[-1]) or (first and well_at(first[:-2], ends[-1].strip()))
        if not first or not last:
            return []
        (top, left), (bottom, right) = well_position(first), well_position(last)
        if top > bottom or left > right:
            return []
        wells += [f"{row}{column:02}" for row in ROW_LETTERS[top - 1 : bottom] for column in range(left, right + 1)]
    return wells
