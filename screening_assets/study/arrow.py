"""Between DataFrames and Arrow tables that keep to their declaration."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from screening_assets.study.schema import Table

WORK_KEY = "work_key"
"""A hidden column of the measuring tables, by which a file's rows are reused.

It holds the start of the file's own hash, a colon, and a hash of all else that the rows came from.
"""
CONTENT_DIGITS = 16
MAKESHIFT = "?"
"""Ends the work key of rows that stand in only until their file is back, and are never reused."""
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
    # Two types only, so that plates with the same further column can always be read together.
    kinds = frame.dtypes if further else {}
    numeric = [name for name in further if kinds[name].kind in "fiub" and name != WORK_KEY]
    numbers = dict(zip(numeric, frame[numeric].to_numpy(float, na_value=np.nan).T, strict=True)) if numeric else {}
    for name in further:
        array = pa.array(numbers[name] if name in numbers else frame[name], from_pandas=True)
        arrays[name] = array if name in numbers else array.cast(pa.string(), safe=False)
    return pa.table(arrays)


def conform(table: Table, stored: pa.Table) -> pa.Table:
    """Rows that an earlier release may have stored, with the columns that are declared now: null where it had none."""
    declared = [column.name for column in table.columns]
    if stored.column_names[: len(declared)] == declared and (table.further or len(stored.columns) == len(declared)):
        return stored
    spelt = {name.casefold(): name for name in stored.column_names} | {name: name for name in stored.column_names}
    found = {name: spelt.get(name, spelt.get(name.casefold())) for name in declared}
    columns = {}
    for field in declared_schema(table):
        try:
            columns[field.name] = stored[found[field.name]].cast(field.type)
        except (TypeError, pa.ArrowInvalid):
            columns[field.name] = pa.nulls(len(stored), field.type)
    others = [name for name in stored.column_names if name not in found.values()]
    return pa.table(columns | {name: stored[name] for name in others if table.further or name == WORK_KEY})


class Spellings:
    """Gives columns whose names differ only in case, from plate to plate, the first plate's name."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, int], str] = {}

    def of(self, names: Iterable[str]) -> list[str]:
        """One plate's columns. Two of its own that differ only in case stay apart, the second as `name_2`."""
        seen: Counter[str] = Counter()
        unified = []
        for name in names:
            seen[folded := name.casefold()] += 1
            own = name if seen[folded] == 1 else f"{name}_{seen[folded]}"
            unified.append(self._first.setdefault((folded, seen[folded]), own))
        return unified


def to_frame(arrow: pa.Table) -> pd.DataFrame:
    """Text as objects with None, and integers with gaps as floats; a yes-or-no column with gaps holds None."""
    return arrow.to_pandas(use_threads=False)


def as_it_is(frame: pd.DataFrame) -> pa.Table:
    """A frame that has no declaration, in the types that it has."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
