"""Writing a table as CSV that is safe to open in a spreadsheet."""

import codecs
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from screening_assets import atomic
from screening_assets.study.arrow import as_it_is

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠](?![\d.]*\Z)|\s*[=＝]")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as UTF-8 that Excel recognises. Text that a spreadsheet would run gets a leading apostrophe."""

    def inert(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    def column(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return values
        encoded = values.combine_chunks().dictionary_encode()
        return pa.array([inert(text) for text in encoded.dictionary.to_pylist()], pa.string()).take(encoded.indices)

    table = as_it_is(frame)
    table = pa.table([column(values) for values in table.columns], names=[inert(name) for name in table.column_names])
    with atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        pyarrow.csv.write_csv(table, file)
