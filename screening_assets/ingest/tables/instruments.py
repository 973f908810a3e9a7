"""What plate readers and the Incucyte export: grids drawn like the plate, or a column for each well."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from screening_assets.errors import InputError, some
from screening_assets.ingest.numbers import decimal_mark, parse_number, parse_numbers, sample_cells
from screening_assets.ingest.platemaps.columns import fold, meaning
from screening_assets.ingest.platemaps.entries import is_total
from screening_assets.ingest.platemaps.grids import Grid, find_grids, is_ruler
from screening_assets.ingest.platemaps.maps import pick_plate
from screening_assets.ingest.platemaps.sheets import Row
from screening_assets.ingest.tables.table import Table
from screening_assets.ingest.times import parse_hours
from screening_assets.ingest.wells import parse_well

TO_WELL_INBOX = "Move the plate's folder to inbox/well, which is for such data (docs/well.md)."
SIGNAL = "signal"
"""The name of a plate's only measurement, where the file gives it none that other plates would share."""
SITE = "site"

_HEADER_WITHIN = 200
_WELL_HEADER = re.compile(r"(?:.*[:(] ?)?([A-Za-z]{1,2}\d{1,2})\)?(?:,? ?Image (\d+))?")
_SPREAD = re.compile(r"\b(?:std|standard)\.? ?(?:err|dev)|\bs\.?e\.?m\b|\bsd\b|\bcv\b", re.IGNORECASE)
_IMAGE = re.compile(r"(?:image|site|field) ?(\d+)", re.IGNORECASE)
_PLATE_LABEL = re.compile(r"(?:plate|p|rep(?:licate|eat)?|exp(?:eriment)?)\d+")
_TIME = re.compile(
    r"(?<![a-z\d.,])t?(\d+(?:[.,]\d+)?[ _]?(?:h|hrs?|hours?|days?|min)|day[ _-]?\d+|(?<=t)0)(?![a-z\d])", re.IGNORECASE
)


@dataclass(frozen=True)
class Block:
    """One grid, or one table with a column for each well, as a row for each of its numbers."""

    table: Table
    """The columns `well`, `SIGNAL` and, where the block has them, a time and `SITE`."""
    metric: str = ""
    """The name that the instrument gives this kind of measurement."""
    labels: tuple[str, ...] = ()
    """Other texts that may name it or give its time, the nearest first."""
    file: str = ""
    long: bool = False
    """It is a long table instead, which keeps its own columns."""


def time_in(text: str) -> float | None:
    """The hours in a name such as `CTG_72h.csv`, `day 3` or `T0`, if it gives exactly one time."""
    found = {parse_hours(match.replace(",", "."), unit="h", mark=".") for match in _TIME.findall(text)}
    return found.pop() if len(found) == 1 else None


def is_export(rows: Sequence[Row]) -> bool:
    """Whether a file's first rows hold a grid or a column for each well, rather than a table with a row for each."""
    for position, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        if _well_columns(cells):
            return True
        ours = {meaning(cell).ours for cell in cells if cell[:1].isalpha()}
        if is_ruler(cells) and any(_starts_with_letter(below) for _, below in rows[position + 1 : position + 2]):
            return True
        if ours & {"well", "treatment", "file"} or ours >= {"row", "column"}:
            return False
    return False


def read_blocks(rows: Sequence[Row], *, name: str, delimiter: str, sheet: str = "") -> list[Block]:
    """The blocks of numbers in an export. Grids of standard errors or of names are passed over."""
    mark = decimal_mark(sample_cells([[cell for _, cells in rows for cell in cells]]), delimiter=delimiter)
    blocks = list(_column_blocks(rows, name, mark)) or list(_grid_blocks(rows, name, mark, sheet))
    metric = _stated(rows, "metric")
    return [
        replace(block, metric=block.metric or metric, labels=tuple(filter(None, (*block.labels, sheet))))
        for block in blocks
        if np.isfinite(block.table.numbers(SIGNAL)[0]).mean() > 0.25 and not any(map(_SPREAD.search, block.labels))
    ]


def own_blocks(blocks: list[Block], *, name: str, plate: str) -> list[Block]:
    """Of a file that labels its blocks by plate, those of this plate."""
    labels = {label for block in blocks for label in block.labels}
    own = pick_plate(labels, plate)
    others = sorted(label for label in labels if _PLATE_LABEL.fullmatch(fold(label)))
    if own is None and len(others) > 1:
        raise InputError(
            f'{name} holds {some(others)}, and none is called "{plate}". Give each plate a folder of its own name.'
        )
    return [block for block in blocks if own is None or own in block.labels]


def _starts_with_letter(cells: Sequence[str]) -> bool:
    return any(re.fullmatch(r"(?:row ?)?[A-Za-z]{1,2}", cell, re.IGNORECASE) for cell in cells[:12])


def _well_columns(cells: Sequence[str]) -> dict[int, tuple[str, str]]:
    """The well and the image of each column, if this is the header of a table with a column for each well."""
    if not any(meaning(cell).ours == "time" for cell in (*cells[:4], *cells[-2:]) if cell[:1].isalpha()):
        return {}
    headers = {at: cell for at, cell in enumerate(cells) if cell and not _SPREAD.search(cell)}
    matches = {at: _WELL_HEADER.fullmatch(cell) for at, cell in headers.items()}
    wells = {at: (well, match[2] or "") for at, match in matches.items() if match and (well := parse_well(match[1]))}
    return wells if len(wells) > 1 and len(headers) - len(wells) <= 4 else {}


def _stated(rows: Sequence[Row], key: str) -> str:
    """The value of the last `key: value` among some rows, in one cell or in two."""
    pattern = re.compile(rf"{key} ?:(.*)", re.IGNORECASE)
    for _, cells in reversed(rows):
        for at, cell in enumerate(cells[:6]):
            if match := pattern.fullmatch(cell):
                return " ".join(filter(None, (match[1].strip(), *cells[at + 1 :])))
    return ""


def _column_blocks(rows: Sequence[Row], name: str, mark: str | None) -> Iterator[Block]:
    tops = [position for position, (_, cells) in enumerate(rows) if _well_columns(cells)]
    for previous, top, end in zip([-1, *tops], tops, [*tops[1:], len(rows)], strict=False):
        header = rows[top][1]
        wells = _well_columns(header)
        times = [at for at, cell in enumerate(header) if at not in wells and meaning(cell).ours == "time"]
        # A duration is worth more than a time of day.
        time_at = max(times, key=lambda at: ("elapsed" in fold(header[at]), bool(meaning(header[at]).unit)))
        body = _scans(rows[top:end], time_at, list(wells), name)
        stamps = [cells[time_at] for _, cells in body]
        hours = [parse_number(cell, mark=mark, where=f'{name}, column "{header[time_at]}"') for cell in stamps]
        when = pa.array(stamps if None in hours else hours).take(np.repeat(np.arange(len(body)), len(wells)))
        columns = {
            "well": pa.array([well for well, _ in wells.values()] * len(body)),
            "time_h" if fold(header[time_at]) == "elapsed" else header[time_at]: when,
        }
        if any(image for _, image in wells.values()):
            columns[SITE] = pa.array([image for _, image in wells.values()] * len(body))
        values = [cells[at] for _, cells in body for at in wells]
        numbers = np.repeat([number for number, _ in body], len(wells))
        above = rows[previous + 1 : top]
        title = [cell for _, cells in above[-1:] for cell in cells if cell]
        table = _table(name, columns, values, numbers, mark)
        yield Block(table, _stated(above, "metric"), tuple(title) if len(title) == 1 and len(tops) > 1 else ())


def _scans(rows: Sequence[Row], time_at: int, wells_at: list[int], name: str) -> list[Row]:
    """The rows below a header that are scans, up to whatever follows them."""
    (top, header), *below = rows
    scans: list[Row] = []
    for number, cells in below:
        cells = cells + [""] * (len(header) - len(cells))
        has_numbers = 2 * sum(cells[at][-1:].isdigit() for at in wells_at) >= len(wells_at)
        if any(map(is_total, cells[:2])) or (scans and is_ruler(cells) and not cells[0]):
            break
        if re.match(r"-?\d|day", cells[time_at], re.IGNORECASE):
            scans += [(number, cells)] * any(cells[at] for at in wells_at)
        elif has_numbers:
            raise InputError(f'{name}, row {number}: "{cells[time_at]}" under "{header[time_at]}" is not a time.')
        elif scans:
            break
    if not scans:
        raise InputError(f"{name}, row {top}: there are no numbers below the wells. Export it again.")
    return scans


def _grid_blocks(rows: Sequence[Row], name: str, mark: str | None, sheet: str) -> Iterator[Block]:
    position = {number: at for at, (number, _) in enumerate(rows)}
    # With a sheet's name, cells to the right of a grid are allowed: Gen5 names the read there.
    grids = find_grids(rows, name=name, sheet=sheet or ("-" if _names_reads(rows) else ""))
    end = 0
    elapsed = ""
    for grid in grids:
        above = rows[end : position[grid.first_row]]
        end = position[max(number for _, number in grid.cells.values())] + 1
        elapsed = _stated(above, "elapsed") or elapsed
        labels = (*(label for label in grid.labels[:2] if label != "<>" and ":" not in label), _stated(above, "label"))
        yield Block(_grid_table(grid, name, mark, elapsed), _stated(above, "metric"), tuple(filter(None, labels)))


def _names_reads(rows: Sequence[Row]) -> bool:
    """Whether the rows of a grid all end with the same words."""
    ends = [cells[-1] for _, cells in rows if len(cells) > 3 and _starts_with_letter(cells[:2])]
    return len(ends) > 1 and ends[0] == ends[1]


def _grid_table(grid: Grid, name: str, mark: str | None, elapsed: str) -> Table:
    columns = {"well": pa.array(list(grid.cells))}
    if elapsed:
        hours = parse_hours(elapsed, unit="h", mark=mark, where=name)
        if hours is None:
            raise InputError(f'{name}, above row {grid.first_row}: "{elapsed}" is not a time. Write it as "24 h".')
        columns["time_h"] = pa.array([hours] * len(grid.cells))
    if image := next(filter(None, map(_IMAGE.fullmatch, grid.labels)), None):
        columns[SITE] = pa.array([image[1]] * len(grid.cells))
    values, numbers = zip(*grid.cells.values(), strict=True)
    return _table(name, columns, values, np.array(numbers), mark)


def _table(
    name: str, columns: dict[str, pa.Array], values: Sequence[str], row_numbers: np.ndarray, mark: str | None
) -> Table:
    """A block's table. A blank cell is a well that was not read; a word such as OVRFLW is a missing value."""
    signal = pa.array(parse_numbers(values, mark=mark, where=name)[0])
    table = Table(name, columns | {SIGNAL: signal}, row_numbers)
    filled = np.flatnonzero(np.array(values, object) != "")
    return table.take(filled) if len(filled) else table
