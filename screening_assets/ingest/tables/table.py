"""Named columns of text or numbers, which is what a feature table of any format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from screening_assets.ingest.number_formats import number_text
from screening_assets.ingest.numbers import decimal_mark, parse_numbers, sample_cells
from screening_assets.ingest.platemaps.sheets import unique_headers
from screening_assets.ingest.text import clean


@dataclass(frozen=True)
class Table:
    """Columns as the file has them: text, or numbers where the format has types."""

    name: str
    columns: dict[str, pa.Array]
    row_numbers: NDArray[np.int64]
    delimiter: str = ""
    converted: tuple[str, ...] = ()
    """Cells of a text file that were read as numbers, and still show the other columns' decimal mark."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: NDArray[np.int64]) -> "Table":
        """Some of the rows."""
        indices = pa.array(rows)
        taken = pa.RecordBatch.from_pydict(self.columns).take(indices)
        return replace(
            self, columns=dict(zip(self.columns, taken.columns, strict=True)), row_numbers=self.row_numbers[rows]
        )

    def select(self, headers: Sequence[str]) -> "Table":
        """Some of the columns."""
        return replace(self, columns={header: self.columns[header] for header in headers})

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

    def cell(self, header: str, row: int) -> str:
        """One cell as text."""
        column = self.columns[header]
        return _text(column[row].as_py(), column.type == pa.float32())

    def groups(self, headers: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each row's group by its cells in some columns, and each group's first row."""
        group = np.zeros(len(self), np.int64)
        for header in headers:
            codes, levels = self.levels(header)
            group = pd.factorize(group * len(levels) + codes)[0]
        first = np.zeros(group.max() + 1, np.int64)
        first[group[::-1]] = np.arange(len(group))[::-1]
        return group, first

    def numbers(self, header: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """A column as floats, and which of its cells hold other text."""
        column = self.columns[header]
        if pa.types.is_string(column.type):
            return parse_numbers(column, mark=self._mark, where=f'{self.name}, column "{header}"')
        return column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False), np.zeros(len(self), bool)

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
        return decimal_mark([*self.converted, *sample_cells(texts, per_column=20)], delimiter=self.delimiter)


def _text(value: object, narrow: bool) -> str:
    if isinstance(value, float):
        return "" if value != value else number_text(float(str(np.float32(value))) if narrow else value)
    return "" if value is None else clean(str(value))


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
