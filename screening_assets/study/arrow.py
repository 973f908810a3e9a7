"""Between DataFrames and Arrow tables that keep to their declaration."""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from screening_assets.study.schema import Table

WORK_KEY = "work_key"
"""A hidden column of the measuring tables: a hash of all that a file's rows came from, by which they are reused."""
TYPES = {"text": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}


def declared_schema(table: Table) -> pa.Schema:
    """The Arrow schema of a table's declared columns."""
    return pa.schema([(column.name, TYPES[column.kind]) for column in table.columns])


def to_arrow(table: Table, frame: pd.DataFrame, constants: Mapping[str, str] = {}) -> pa.Table:
    """The declared columns in order and in their types, null where `frame` lacks one, then any further ones."""
    arrays = {}
    for column in table.columns:
        kind = TYPES[column.kind]
        if column.name in constants:
            arrays[column.name] = pa.repeat(constants[column.name], len(frame))
        elif column.name in frame:
            array = pa.array(frame[column.name], from_pandas=True)
            arrays[column.name] = pa.nulls(len(frame), kind) if array.null_count == len(array) else array.cast(kind)
        else:
            arrays[column.name] = pa.nulls(len(frame), kind)
    further = [name for name in frame.columns if name not in arrays]
    if set(further) - {WORK_KEY} and not table.further:
        raise ValueError(f"{table.view} declares no column {', '.join(map(str, further))}")
    for name in further:
        # Two types only, so that plates with the same further column can always be read together.
        kind = pa.float64() if frame[name].dtype.kind in "fiub" and name != WORK_KEY else pa.string()
        arrays[name] = pa.array(frame[name], from_pandas=True).cast(kind, safe=False)
    return pa.table(arrays)


def to_frame(arrow: pa.Table) -> pd.DataFrame:
    """Text as objects with None, and integers with gaps as floats; a yes-or-no column with gaps holds None."""
    return arrow.to_pandas(use_threads=False)


def as_it_is(frame: pd.DataFrame) -> pa.Table:
    """A frame that has no declaration, in the types that it has."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
