"""Plate maps drawn as the plate itself: one grid for each variable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from screening_assets.errors import InputError
from screening_assets.ingest.platemaps.sheets import Row
from screening_assets.ingest.wells import ROW_LETTERS, column_number, row_number, well_at

_Reader = Callable[[str], int | None]


@dataclass(frozen=True)
class Grid:
    """One variable's value in each well, with the row of the file that gave it."""

    labels: tuple[str, ...]
    """The texts that may name it: the corner, the title above, the sheet."""
    cells: dict[str, tuple[str, int]]
    first_row: int


def _letter(label: str) -> int | None:
    return row_number(label.lower().removeprefix("row").strip(" _"))


def _digits(label: str) -> int | None:
    return column_number(label.lower().removeprefix("column").removeprefix("col").strip(" _"))


def _cell(cells: Sequence[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _run(cells: Sequence[str], start: int, read: _Reader) -> list[int]:
    """The labels from `start` on, as long as they keep rising or keep falling."""
    run: list[int] = []
    for cell in cells[start:]:
        number = read(cell)
        if number is None or number in run or (len(run) > 1 and (number > run[-1]) != (run[1] > run[0])):
            break
        run.append(number)
    return run


def is_ruler(cells: Sequence[str]) -> bool:
    """Whether a row counts a plate's columns or rows across the page."""
    return any(
        len(run := _run(cells, start, read)) > 2 and all(b == a + 1 for a, b in pairwise(run))
        for start in range(min(len(cells), 12))
        for read in (_digits, _letter)
    )


def find_grids(rows: Sequence[Row], *, name: str, sheet: str = "") -> list[Grid]:
    """Every grid among a sheet's filled rows, one below or beside another, with letters down or across."""
    grids = []
    used: set[tuple[int, int]] = set()
    for top, (number, cells) in enumerate(rows[:-1]):
        # A ruler may start in the first cell, where the corner was left out.
        for start in range(len(cells)):
            if (top, start) in used or not cells[start]:
                continue
            for across, down in ((_digits, _letter), (_letter, _digits), (_digits, _digits)):
                label_at, first_value = max(start - 1, 0), max(start, 1)
                ruler = _run(cells, start, across)
                labels = _run([_cell(row, label_at) for _, row in rows[top + 1 : top + 50]], 0, down) if ruler else []
                if len(ruler) < 2 or not labels or abs(ruler[1] - ruler[0]) != 1:
                    continue
                if across is down and not (ruler[0] == labels[0] == 1 and len(ruler) > len(labels) > 1):
                    continue
                body = rows[top + 1 : top + 1 + len(labels)]
                _check_end(rows[top + len(labels) :], label_at, down, across, name)
                values = {}
                for label, (row_number_, row) in zip(labels, body, strict=True):
                    if (
                        row[first_value + len(ruler) :][:1] not in ([], [""])
                        and start + len(ruler) >= len(cells)
                        and not sheet
                    ):
                        raise InputError(
                            f"{name}, row {row_number_}: it has more cells than the grid has columns. "
                            "Put quotation marks around any value that contains the delimiter, such as a decimal comma."
                        )
                    for offset, tick in enumerate(ruler):
                        down_plate, along = (tick, label) if across is _letter else (label, tick)
                        well = well_at(ROW_LETTERS[min(down_plate, len(ROW_LETTERS)) - 1], str(along))
                        values[str(well)] = (_cell(row, first_value + offset), row_number_)
                above = (
                    rows[top - 1][1][label_at : start + len(ruler)] if top and (top - 1, label_at) not in used else []
                )
                titles = [cell for cell in above if cell]
                corner = cells[start - 1] if start else ""
                grids.append(Grid((corner, titles[0] if len(set(titles)) == 1 else "", sheet), values, number))
                used |= {
                    (r, c) for r in range(top, top + 1 + len(labels)) for c in range(label_at, first_value + len(ruler))
                }
                break
    return grids


def _check_end(rows: Sequence[Row], label_at: int, down: _Reader, across: _Reader, name: str) -> None:
    """Refuse a grid whose rows go on after a break, rather than read half of it. `rows` starts with its last row."""
    for number, cells in rows[1:]:
        ruler = _run(cells, label_at + 1, across)
        label = down(_cell(cells, label_at))
        if label is None and len(ruler) > 1 and abs(ruler[1] - ruler[0]) == 1:
            return
        if label is not None and sum(map(bool, cells[label_at + 1 :])) > 1:
            raise InputError(
                f"{name}, row {number}: row {cells[label_at]} of the grid comes twice, out of order or after a break. "
                "Give each row of the plate one line, and each further variable a grid of its own."
            )
