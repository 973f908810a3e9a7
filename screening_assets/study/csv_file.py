"""Writing a table as CSV that is safe to open in a spreadsheet."""

import codecs
import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from screening_assets import atomic
from screening_assets.study.arrow import as_it_is

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠](?![\d.]*\Z)|\s*[=＝]")


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as UTF-8 that Excel recognises, with no text that it would run."""

    def column(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return values
        encoded = values.combine_chunks().dictionary_encode()
        return pa.array([_inert(text) for text in encoded.dictionary.to_pylist()], pa.string()).take(encoded.indices)

    table = as_it_is(frame)
    table = pa.table([column(values) for values in table.columns], names=[_inert(name) for name in table.column_names])
    with atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        pyarrow.csv.write_csv(table, file)


def print_csv(frame: pd.DataFrame, *, raw: bool = False) -> None:
    """Print a table as CSV, with no text that a spreadsheet would run, unless `raw`."""
    if not raw:
        frame = frame.rename(columns=_inert)
        for position, kind in enumerate(frame.dtypes):
            if kind.kind == "O":
                frame.isetitem(position, frame.iloc[:, position].astype(object).map(_inert))
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")
