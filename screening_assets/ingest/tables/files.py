"""A feature table's file, in any format, as named columns."""

import gzip
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from screening_assets.errors import InputError, some
from screening_assets.ingest.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from screening_assets.ingest.numbers import decimal_mark
from screening_assets.ingest.platemaps.columns import fold, meaning
from screening_assets.ingest.platemaps.maps import pick_plate
from screening_assets.ingest.platemaps.sheets import Row, Sheet, filled_rows, under_header, unique_headers, with_units
from screening_assets.ingest.tables.instruments import TO_WELL_INBOX, is_export
from screening_assets.ingest.tables.table import Table, from_arrays
from screening_assets.ingest.text import check_size, decode, decoding, find_delimiter, iter_rows
from screening_assets.ingest.workbook import is_workbook, read_workbook

_HEADER_WITHIN = 200
_HEAD_BYTES = 20_000
_DECIMAL = re.compile(r"-?\d+[.,]\d+(?:[eE][-+]?\d+)?")
_NUMBER_LIKE = re.compile(r"[-+−]?[\d.,' ]*\d(?:[eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)


@dataclass(frozen=True)
class Delimited:
    """A text file in UTF-8, of which only the first filled rows have been split into cells."""

    name: str
    content: bytes
    delimiter: str
    head: list[Row]

    def rows(self) -> list[Row]:
        """All filled rows."""
        return filled_rows(iter_rows(self.content.decode(), name=self.name, delimiter=self.delimiter))


def read_table(path: Path, *, name: str, plate: str, labels: Sequence[str] = ()) -> Table:
    """Read a delimited text file, a workbook or a Parquet file. The columns in `labels` keep their text."""
    if path.suffix.lower() == ".parquet":
        with path.open("rb") as stream, decoding(name, "Parquet"):
            file = pyarrow.parquet.ParquetFile(stream)
            check_size(name, file.metadata.num_rows * file.metadata.num_columns, MAX_TABLE_CELLS, "cells")
            arrow = file.read(use_threads=False)
            return from_arrays(name, arrow.column_names, _arrays(arrow))
    opened = read_pages(path) if is_workbook(path) else read_delimited(path, name=name)
    if (pages := [opened.head] if isinstance(opened, Delimited) else opened.values()) and all(map(is_export, pages)):
        raise InputError(f"{name} is a plate reader's or an Incucyte's export, with numbers for wells. {TO_WELL_INBOX}")
    if isinstance(opened, Delimited):
        return from_text(opened, labels=labels)
    return from_pages(opened, name=name, plate=plate)


def read_pages(path: Path) -> dict[str, list[Row]]:
    """The filled rows of each of a workbook's sheets that has several."""
    return {title: rows for title, page in read_workbook(path).items() if len(rows := filled_rows(page)) > 1}


def read_delimited(path: Path, *, name: str) -> Delimited:
    """Open a text file, which may be gzipped."""
    if path.suffix.lower() != ".gz":
        check_size(name, path.stat().st_size, MAX_TABLE_BYTES, "bytes")
        content = path.read_bytes()
    else:
        with path.open("rb") as stream, decoding(name, "gzip"), gzip.open(stream) as unpacked:
            size = 0
            while block := unpacked.read(2**24):
                check_size(name, size := size + len(block), MAX_TABLE_BYTES, "bytes or more when unpacked")
            unpacked.seek(0)
            content = unpacked.read()
    content = content if content.isascii() else decode(content, name=name).encode()
    lines = list(islice(io.BytesIO(content), _HEADER_WITHIN))
    # A few rows show as much as many where there are hundreds of columns, and reading them cell by cell is slow.
    n_lines = int(np.searchsorted(np.cumsum(list(map(len, lines))), _HEAD_BYTES)) + 3
    head = b"".join(lines[:n_lines]).decode()
    delimiter = find_delimiter(head)
    rows = filled_rows(islice(iter_rows(head, name=name, delimiter=delimiter), _HEADER_WITHIN))
    return Delimited(name, content, delimiter, rows)


def _from_sheet(sheet: Sheet) -> Table:
    columns = {header: pa.array(sheet.column(header), pa.string()) for header in sheet.headers}
    numbers = np.array([int(place.removeprefix("row ")) for place in sheet.places], np.int64)
    return Table(sheet.name, columns, numbers, sheet.delimiter)


def from_pages(pages: dict[str, list[Row]], *, name: str, plate: str) -> Table:
    """The table on the sheet that is named after the plate, is called "features", or holds most of the numbers."""
    own = pick_plate(pages, plate) or next((title for title in pages if title.lower() == "features"), None)
    sizes = {
        title: sum(bool(_NUMBER_LIKE.fullmatch(c)) for _, cells in rows for c in cells) for title, rows in pages.items()
    }
    large = [own] if own else [title for title in pages if 10 * sizes[title] >= max(sizes.values())]
    if len(large) > 1:
        raise InputError(f'{name} has several sheets of numbers ({some(large)}). Call the one to use "features".')
    rows = pages[large[0]] if large else []
    top, header = _find_header(rows, name)
    return _from_sheet(under_header(name, header, rows[top + 1 :], delimiter=""))


def from_text(file: Delimited, *, labels: Sequence[str] = ()) -> Table:
    """The table in a text file. The columns in `labels` keep their text."""
    top, header = _find_header(file.head, file.name)
    if table := _read_regular(file.content, file.name, header, file.head[top:], file.delimiter, labels):
        return table
    # Row by row, which copes with an untidy file and can name the row at fault.
    return _from_sheet(under_header(file.name, header, file.rows()[top + 1 :], delimiter=file.delimiter))


def _read_regular(
    content: bytes, name: str, header: list[str], rows: Sequence[Row], delimiter: str, labels: Sequence[str]
) -> Table | None:
    """Read at Arrow's speed a file with one full row to a line. `rows` are its first, from the header on."""
    headers, n_above = unique_headers(header), rows[0][0]
    first = [cells for _, cells in rows[1:6] if len(cells) == len(headers)]
    as_text = set(map(fold, labels))
    decimals = {
        header: next(filter(_DECIMAL.fullmatch, cells), None)
        for header, cells in zip(headers, zip(*first, strict=True), strict=False)
        if all(map(_NUMBER_LIKE.fullmatch, filter(None, cells)))
        and not (fold(header) in as_text or meaning(header).ours)
    }
    shown = tuple(filter(None, decimals.values()))
    mark = decimal_mark(shown, delimiter=delimiter)
    typed = {header: pa.float64() for header, cell in decimals.items() if cell and mark in (".", ",")}
    for types in (typed, {}) if typed else ({},):
        try:
            arrow = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=headers, skip_rows=n_above, use_threads=len(content) > 2**22),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(headers, pa.string()) | types, decimal_point="," if mark == "," else "."
                ),
            )
            break
        except pa.ArrowInvalid:
            continue
    else:
        return None
    # Fewer rows than lines: a quotation mark has swallowed some.
    if len(arrow) + n_above != _count_line_ends(content) + (not content.endswith(b"\n")):
        return None

    columns = dict(zip(headers, _arrays(arrow), strict=True))
    columns |= {header: pc.utf8_trim_whitespace(columns[header]) for header in headers if header not in types}
    is_blank, is_header = np.ones(len(arrow), bool), np.full(len(arrow), not types)
    for cell, (label, column) in zip(header, columns.items(), strict=True):
        if not (is_blank.any() or is_header.any()):
            break
        if is_blank.any():
            is_blank &= (column.is_null() if label in types else pc.equal(column, "")).to_numpy(zero_copy_only=False)
        if is_header.any():
            is_header &= pc.equal(column, cell).to_numpy(zero_copy_only=False)
    table = Table(name, columns, np.arange(len(arrow)) + n_above + 1, delimiter, shown if types else ())
    return table.take(np.flatnonzero(~is_blank & ~is_header)) if (is_blank | is_header).any() else table


def _arrays(arrow: pa.Table) -> list[pa.Array]:
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in arrow.columns]


def _count_line_ends(content: bytes) -> int:
    """Five times as fast as `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + 2**18] == ord("\n"))) for at in range(0, len(codes), 2**18))


def _find_header(rows: Sequence[Row], name: str) -> tuple[int, list[str]]:
    """The position and cells of the header: the fullest row of words above the first full row with numbers."""
    head = [list(filter(None, cells)) for _, cells in rows[:_HEADER_WITHIN]]
    usual = Counter(map(len, head[len(head) // 2 :])).most_common(1)[0][0] if head else 0
    best = None
    for position, cells in enumerate(head):
        n_numbers = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells)
        if n_numbers and best is not None and len(head[best]) >= usual - 1 and 2 * len(cells) > usual:
            break
        if 4 * n_numbers <= len(cells) - 1 and (best is None or len(set(cells)) > len(set(head[best]))):
            best = position
    if best is None or best == len(rows) - 1:
        raise InputError(
            f"{name} has no header with rows of measurements below it. Export it again, with column names."
        )
    header = rows[best][1]
    above = rows[best - 1][1] if best else []
    # CellProfiler puts the objects' names in a row above, when it writes several kinds of object to one file.
    if len(above) == len(header) and all(above) and "ImageNumber" in header:
        header = [cell if cell == "ImageNumber" else f"{kind}_{cell}" for kind, cell in zip(above, header, strict=True)]
    if any(map(_DECIMAL.fullmatch, rows[best + 1][1])):
        return best, header
    n_more, header = with_units([(0, header), rows[best + 1]], 0)
    return best + n_more, header
