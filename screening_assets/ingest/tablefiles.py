"""A feature table's file, in any format, as named columns."""

import gzip
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from screening_assets.errors import InputError
from screening_assets.ingest.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS
from screening_assets.ingest.numbers import decimal_mark, parse_numbers, sample_cells
from screening_assets.ingest.sheets import Row, Sheet, filled_rows, some, under_header, unique_headers
from screening_assets.ingest.text import check_size, clean, decode, decoding, find_delimiter, iter_rows, read_text
from screening_assets.ingest.workbook import is_workbook, number_text, read_workbook

_HEADER_WITHIN = 200
_NUMBER_LIKE = re.compile(r"[-+−]?[\d.,' ]*\d(?:[eE][-+]?\d+)?|nan|-?inf", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Columns as the file has them: text, or numbers where the format has types."""

    name: str
    columns: dict[str, pa.Array]
    row_numbers: NDArray[np.int64]
    delimiter: str = ""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: NDArray[np.int64]) -> "Table":
        """Some of the rows."""
        indices = pa.array(rows)
        columns = {header: column.take(indices) for header, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def levels(self, header: str) -> tuple[NDArray[np.int64], list[str]]:
        """A column as text: for each row, its position among the distinct cleaned cells, and those cells."""
        encoded = pc.dictionary_encode(self.columns[header], null_encoding="encode")
        positions: dict[str, int] = {}
        narrow = encoded.dictionary.type == pa.float32()
        merged = [
            positions.setdefault(_text(value, narrow), len(positions)) for value in encoded.dictionary.to_pylist()
        ]
        return np.array(merged, np.int64)[encoded.indices.to_numpy()], list(positions)

    def cells(self, header: str) -> list[str]:
        """A column as text."""
        codes, levels = self.levels(header)
        return np.array(levels, object)[codes].tolist()

    def numbers(self, header: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """A column as floats, and which of its cells hold other text."""
        column = self.columns[header]
        if pa.types.is_string(column.type):
            return parse_numbers(column, mark=self._mark, where=f'{self.name}, column "{header}"')
        return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.zeros(len(self), bool)

    def is_numeric(self, header: str) -> bool:
        """Whether a column holds numbers, give or take a few stray words."""
        column = self.columns[header]
        if not pa.types.is_string(column.type):
            return True
        sample = column.take(np.linspace(0, len(self) - 1, min(len(self), 200)).astype(np.int64))
        values, is_text = parse_numbers(sample, mark="," if self._mark in (",", ",?") else ".", where="")
        return bool(is_text.sum() <= np.isfinite(values).sum())

    @cached_property
    def _mark(self) -> str | None:
        texts = [column for column in self.columns.values() if pa.types.is_string(column.type)]
        return decimal_mark(sample_cells(texts, per_column=20), delimiter=self.delimiter)


def _text(value: object, narrow: bool) -> str:
    if isinstance(value, float):
        return "" if value != value else number_text(float(str(np.float32(value))) if narrow else value)
    return "" if value is None else clean(str(value))


def read_table(path: Path, *, name: str, plate: str) -> Table:
    """Read a delimited text file, a workbook or a Parquet file."""
    if path.suffix.lower() == ".parquet":
        with path.open("rb") as stream, decoding(name, "Parquet"):
            file = pyarrow.parquet.ParquetFile(stream)
            check_size(name, file.metadata.num_rows * file.metadata.num_columns, MAX_TABLE_CELLS, "cells")
            arrow = file.read(use_threads=False)
            return from_arrays(name, arrow.column_names, [column.combine_chunks() for column in arrow.columns])
    if is_workbook(path):
        return _from_workbook(path, name, plate)
    if path.suffix.lower() != ".gz":
        return _from_text(read_text(path), name)
    with path.open("rb") as stream, decoding(name, "gzip"), gzip.open(stream) as unpacked:
        size = 0
        while block := unpacked.read(2**24):
            check_size(name, size := size + len(block), MAX_TABLE_BYTES, "bytes or more when unpacked")
        unpacked.seek(0)
        return _from_text(decode(unpacked.read(), name=name), name)


def from_arrays(name: str, headers: Sequence[str], arrays: Sequence[pa.Array]) -> Table:
    """A table of typed columns. What is neither a number nor nested becomes text."""
    columns = {}
    for header, array in zip(unique_headers([clean(header) for header in headers]), arrays, strict=True):
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        kind = array.type
        if pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64()):
            columns[header] = array
        elif pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
            columns[header] = array.cast(pa.float64())
        elif pa.types.is_duration(kind):
            columns[header] = pa.array(
                [span if span is None else f"{span.total_seconds():f} s" for span in array.to_pylist()], pa.string()
            )
        elif not pa.types.is_nested(kind) and "binary" not in str(kind):
            columns[header] = array.cast(pa.string())
    return Table(name, columns, np.arange(1, (len(arrays[0]) if arrays else 0) + 1))


def _from_sheet(sheet: Sheet) -> Table:
    columns = {header: pa.array(sheet.column(header), pa.string()) for header in sheet.headers}
    numbers = np.array([int(place.removeprefix("row ")) for place in sheet.places], np.int64)
    return Table(sheet.name, columns, numbers, sheet.delimiter)


def _from_workbook(path: Path, name: str, plate: str) -> Table:
    from screening_assets.ingest.maps import pick_plate

    pages = {title: rows for title, page in read_workbook(path).items() if len(rows := filled_rows(page)) > 1}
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


def _from_text(text: str, name: str) -> Table:
    delimiter = find_delimiter(text)
    head = list(
        islice(
            iter_rows(text[: 2**24].rpartition("\n")[0] if len(text) > 2**24 else text, name=name, delimiter=delimiter),
            _HEADER_WITHIN,
        )
    )
    rows = filled_rows(head)
    top, header = _find_header(rows, name)
    number = rows[top][0]
    # A small or untidy file is read row by row, which can name the row at fault. Arrow is for large, regular ones.
    if len(head) == _HEADER_WITHIN or len(text) > 2**24:
        headers = unique_headers(header)
        try:
            arrow = pyarrow.csv.read_csv(
                io.BytesIO(text.encode()),
                pyarrow.csv.ReadOptions(column_names=headers, skip_rows=number, use_threads=False, block_size=2**24),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(headers, pa.string())),
            )
        except pa.ArrowInvalid:
            pass
        else:
            columns = {header: pc.utf8_trim_whitespace(arrow[header]).combine_chunks() for header in headers}
            is_filled, is_header = np.zeros(len(arrow), bool), np.ones(len(arrow), bool)
            for cell, column in zip(rows[top][1], columns.values(), strict=True):
                is_filled |= pc.not_equal(column, "").to_numpy(zero_copy_only=False)
                is_header &= pc.equal(column, cell).to_numpy(zero_copy_only=False)
            table = Table(name, columns, np.arange(len(arrow)) + number + 1, delimiter)
            kept = is_filled & ~is_header
            n_lines = text.count("\n") + (not text.endswith("\n"))
            if len(arrow) + number == n_lines:
                return table if kept.all() else table.take(np.flatnonzero(kept))
    rows = filled_rows(iter_rows(text, name=name, delimiter=delimiter))
    return _from_sheet(under_header(name, header, rows[top + 1 :], delimiter=delimiter))


def _find_header(rows: Sequence[Row], name: str) -> tuple[int, list[str]]:
    """The position and cells of the header: the fullest row of words above the first full row with numbers."""
    head = [[cell for cell in cells if cell] for _, cells in rows[:_HEADER_WITHIN]]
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
    return best, header
