"""Tables as analyses and users see them: joined with the plate map, and whole across partitions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.study.arrow import Spellings, declared_schema, to_frame
from screening_assets.study.schema import Table
from screening_assets.study.store import Store
from screening_assets.study.tables.common import MAP
from screening_assets.study.tables.inputs import sources_table

MAP_COLUMNS = [column.name for column in MAP]
EXCLUDED = "Withdrawn by `exclude` in study.toml."
NOT_MAPPED = "The stored plate map does not have this file."


def empty(table: Table) -> pd.DataFrame:
    """A table with its columns and no rows."""
    frame = to_frame(declared_schema(table).empty_table())
    return annotate(frame, empty(sources_table(table.assay))) if table.per_item else frame


def annotate(items: pd.DataFrame, sources: pd.DataFrame) -> pd.DataFrame:
    """Add the plate map's columns to one plate's items. An item keeps its own status, unless that is `ok`."""
    rows = pd.Index(sources["source"]).get_indexer(items["source"])
    absent: dict[str, Any] = dict.fromkeys(MAP_COLUMNS) | {"dose": np.nan, "time_h": np.nan}
    absent |= {"status": "unmapped", "reason": NOT_MAPPED, "excluded": False}
    sources = sources.assign(**{name: absent[name] for name in MAP_COLUMNS if name not in sources})
    mapped = {name: np.append(sources[name].to_numpy(), value)[rows] for name, value in absent.items()}
    excluded = mapped.pop("excluded").astype(bool)
    if (number := object_column(items.columns)) and "excluded_objects" in sources:
        for row in np.flatnonzero(sources["excluded_objects"].notna()):
            listed = [int(text) for text in sources["excluded_objects"].iloc[row].split()]
            excluded |= (rows == row) & items[number].isin(listed).to_numpy()
    own = (items["status"] != "ok").to_numpy() if "status" in items else np.zeros(len(items), bool)
    for name, withdrawn in (("status", "excluded"), ("reason", EXCLUDED)):
        values = mapped[name].astype(object)
        if name in items:
            values = np.where(own | (values == ("ok" if name == "status" else None)), items[name].to_numpy(), values)
        mapped[name] = np.where(excluded, withdrawn, values)
    lead = {name: items[name].to_numpy() for name in ("plate", "source")} | mapped
    return pd.concat([pd.DataFrame(lead, index=items.index), items.drop(columns=list(lead), errors="ignore")], axis=1)


def object_column(columns: Iterable[str]) -> str | None:
    """The column that numbers the items of one file, if a table has one."""
    return next((name for name in ("object", "curve") if name in columns), None)


def beside_ours(carried: Iterable[str], ours: Iterable[str]) -> dict[str, str]:
    """The names under which a map's further columns are shown: with `map_` in front where one of ours has the name."""
    taken = {name.casefold() for name in ours}
    names = {}
    for name in carried:
        names[name] = name
        while names[name].casefold() in taken:
            names[name] = f"map_{names[name]}"
        taken.add(names[name].casefold())
    return names


def further_columns(table: Table, items: pd.DataFrame) -> list[str]:
    """The columns of a supplied table that the `features` setting added to the declared ones."""
    return sorted(set(items) - {*MAP_COLUMNS, *(column.name for column in table.columns)})


def read_partition(store: Store, table: Table, key: str) -> pd.DataFrame:
    """One partition. The rows of a per-item table come with their plate map."""
    frame = store.read(table, key)
    return annotate(frame, store.read(sources_table(table.assay), key)) if table.per_item else frame


def concatenate(table: Table, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack partitions, giving a column, treatment or group that plates spell differently its first spelling."""
    filled = [frame for frame in frames if len(frame)]
    if len(filled) <= 1:
        return filled[0].copy() if filled else empty(table)
    if table.further:
        spellings = Spellings()
        filled = [frame.set_axis(spellings.of(frame.columns), axis=1, copy=False) for frame in filled]
    names = dict.fromkeys(name for frame in filled for name in frame.columns)
    columns = {name: np.concatenate([_values(frame, name) for frame in filled]) for name in names}
    for name in columns.keys() & {"treatment", "group"}:
        codes, written = pd.factorize(columns[name])
        first: dict[str, str] = {}
        columns[name] = np.array([*(first.setdefault(s.casefold(), s) for s in written), None], object)[codes]
    return pd.DataFrame(columns)


def _values(frame: pd.DataFrame, name: str) -> np.ndarray:
    return frame[name].to_numpy() if name in frame else np.full(len(frame), np.nan)


def read_table(store: Store, table: Table) -> pd.DataFrame:
    """Every partition of a table that is not left out."""
    keys = store.keys(table := store.where_stored(table))
    if table.per_item:
        keys = sorted(set(keys).intersection(store.keys(sources_table(table.assay))))
    return concatenate(table, (read_partition(store, table, key) for key in keys))


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Frames one under another. Their all-null columns are left to the table's declaration to type."""
    return pd.concat([frame.dropna(axis=1, how="all") for frame in frames], ignore_index=True).reindex(
        columns=list(dict.fromkeys(name for frame in frames for name in frame))
    )
