"""The rows that a measuring asset has for each of a plate's files: stored, checkpointed or just computed."""

import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from screening_assets.study.arrow import (
    CONTENT_DIGITS,
    MAKESHIFT,
    WORK_KEY,
    conform,
    declared_schema,
    to_arrow,
    to_frame,
)
from screening_assets.study.folder import StudyFolder
from screening_assets.study.integrity import DamagedError, read_parquet
from screening_assets.study.records import LOST, Partition
from screening_assets.study.schema import Table
from screening_assets.study.store import write_parquet
from screening_assets.study.superseded import set_aside, set_aside_damaged

_LOST = (
    "Its file has left the inbox, and its result is damaged, was never made, or was made with other settings. "
    "Put the file back, or withdraw it with `exclude`."
)


@dataclass(frozen=True)
class Rows:
    """Some files' rows in each of an asset's tables. The first table has at least one for every file."""

    tables: dict[Table, pa.Table]

    @classmethod
    def none(cls, tables: Sequence[Table]) -> "Rows":
        """No rows."""
        return cls({table: _schema(table).empty_table() for table in tables})

    @classmethod
    def stored(cls, study: StudyFolder, tables: Sequence[Table], key: str) -> "Rows":
        """What can be read of a plate's last result. If a side table cannot, no row is fit for reuse."""
        rows, store = cls.none(tables).tables, study.store
        for table in tables:
            with suppress(FileNotFoundError, DamagedError):
                rows[table] = _with_key(table, store.arrow(table, key))
        record = store.record(Partition(tables[0].assay, tables[0].asset, key))
        if record and record.tables and not record.fingerprint:
            rows[tables[0]] = _makeshift(rows[tables[0]])
        return cls(rows)

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        """All these rows. The first part has every table."""
        return cls({t: pa.concat_tables(p.tables[t] for p in parts if t in p.tables) for t in parts[0].tables})

    @property
    def _first(self) -> pa.Table:
        return next(iter(self.tables.values()))

    @property
    def keys(self) -> set[str]:
        """The files' work keys."""
        return set(self._first[WORK_KEY].unique().to_pylist())

    @property
    def measured(self) -> set[str]:
        """The sources for which work was done. Those that an earlier asset flagged have rows but no key."""
        rows = _not_lost(self._first)
        return set(rows.filter(rows[WORK_KEY].is_valid())["source"].unique().to_pylist())

    def with_keys(self, keys: Collection[str], intact: Callable[[pa.Table], pa.Table]) -> "Rows":
        """The rows that have these work keys and can be reused."""
        return self._of(intact(_not_lost(_among(self._first, WORK_KEY, keys)))["source"].unique().to_pylist())

    def of_archived(self, sources: Collection[str], contents: Mapping[str, str], *, usable: bool) -> "Rows":
        """The rows of files that have left, if `usable` and made from those very files, and else a row that says so."""
        if not sources:
            return self.none(list(self.tables))
        made = _not_lost(self._first).slice(0, None if usable else 0).group_by("source").aggregate([(WORK_KEY, "max")])
        pairs = zip(made["source"].to_pylist(), made[f"{WORK_KEY}_max"].to_pylist(), strict=True)
        made_from = {source: (key or "").rpartition(":")[0] for source, key in pairs}
        kept = {source for source in sources if source in made_from and contents[source].startswith(made_from[source])}
        # A file may have been renamed, and then left before the rows had followed it.
        by_content = {content: source for source, content in made_from.items() if content}
        earlier = {source: by_content.get(contents[source][:CONTENT_DIGITS]) for source in set(sources) - kept}
        renamed = [self._of([old])._named(source) for source, old in earlier.items() if old]
        lost = pd.DataFrame({"source": [source for source, old in earlier.items() if not old], "status": LOST})
        first = next(iter(self.tables))
        return self.join(
            [self._of(kept), *renamed, Rows({first: _with_key(first, to_arrow(first, lost.assign(reason=_LOST)))})]
        )

    def set_aside(self, study: StudyFolder, key: str, sources: Collection[str], *, if_damaged: bool) -> None:
        """Save what is about to be replaced of these sources, whose files have left, or else the damaged table."""
        table = next(iter(self.tables))
        if if_damaged:
            set_aside_damaged(study.store, Partition(table.assay, table.asset, key))
        if replaced := self.measured.intersection(sources):
            set_aside(study, table.assay, key, replaced)

    def frames(self) -> dict[Table, pd.DataFrame]:
        """Each table, sorted by source."""
        return {table: to_frame(rows.sort_by("source")) for table, rows in self.tables.items()}

    def _named(self, source: str) -> "Rows":
        def relabel(rows: pa.Table) -> pa.Table:
            return rows.set_column(rows.schema.get_field_index("source"), "source", pa.repeat(source, len(rows)))

        return Rows({table: _makeshift(relabel(rows)) for table, rows in self.tables.items()})

    def _of(self, sources: Collection[str]) -> "Rows":
        return Rows({table: _among(rows, "source", sources) for table, rows in self.tables.items()})


def write_checkpoint(folder: Path, parts: Sequence[Rows]) -> None:
    """Keep finished work. The first table's file comes last, and says that the others are there."""
    if parts:
        name = uuid.uuid4().hex
        for table, rows in reversed(Rows.join(parts).tables.items()):
            write_parquet(rows, folder / f"{name}.{table.name}")


def checkpointed(folder: Path, tables: Sequence[Table]) -> Iterator[Rows]:
    """The work that an interrupted run had finished."""
    for first in sorted(folder.glob(f"*.{tables[0].name}")):
        with suppress(FileNotFoundError, DamagedError):
            yield Rows({t: _with_key(t, conform(t, read_parquet(first.with_suffix(f".{t.name}")))) for t in tables})


def _schema(table: Table) -> pa.Schema:
    return declared_schema(table).append(pa.field(WORK_KEY, pa.string()))


def _with_key(table: Table, rows: pa.Table) -> pa.Table:
    keyed = rows if WORK_KEY in rows.column_names else rows.append_column(WORK_KEY, pa.nulls(len(rows), pa.string()))
    return keyed.select(_schema(table).names).replace_schema_metadata()


def _makeshift(rows: pa.Table) -> pa.Table:
    keys = pc.binary_join_element_wise(rows[WORK_KEY], MAKESHIFT, "")
    return rows.drop_columns(WORK_KEY).append_column(WORK_KEY, keys)


def _among(rows: pa.Table, column: str, values: Collection[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows[column], pa.array(list(values), pa.string())))


def _not_lost(rows: pa.Table) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows["status"], pa.array([LOST])))) if "status" in rows.column_names else rows
