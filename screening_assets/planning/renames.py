"""Archived plates whose data are in the study again under another name, and so must not count twice."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from functools import cache

import pandas as pd

from screening_assets.planning.plates import ARCHIVED, Plate
from screening_assets.study.assay import Assay
from screening_assets.study.records import Record
from screening_assets.study.schema import Table
from screening_assets.study.store import Store
from screening_assets.study.tables.inputs import sources_table

RENAMED = "renamed"


class Renames:
    """Compares an assay's plates by the hashes of their files or, for a supplied table, of its rows.

    `record` gives the record of one plate's table, if it has one.
    """

    def __init__(self, store: Store, assay: Assay, record: Callable[[Table, str], Record | None]) -> None:
        self._store, self._assay, self._record = store, assay, record
        self._read: dict[tuple[str, str], pd.Series] = {}

    def among(self, plates: Collection[Plate]) -> dict[str, Plate]:
        """By the key of an archived plate, another plate whose map uses all the data that its own does."""
        if not any(plate.away for plate in plates if not plate.excluded):
            return {}
        before = {e.plate for e in self._store.left_out() if (e.assay, e.status) == (self._assay, RENAMED)}
        gone = [p for p in plates if not p.excluded and (p.away == ARCHIVED or (p.away and p.name in before))]

        @cache
        def owners(kind: tuple[str, int]) -> dict[Hashable, list[Plate]]:
            alike, found = [plate for plate in plates if self._kind(plate) == kind], defaultdict(list)
            for plate in alike if len(alike) > 1 else ():
                for content in self._hashes(plate).unique():
                    found[content].append(plate)
            return found

        renamed: dict[str, Plate] = {}
        # Of two archived plates with the same data, the one that counted last goes on counting.
        for old in sorted(gone, key=lambda plate: plate.name not in before):
            if not ((kind := self._kind(old)) and (index := owners(kind))):
                continue
            sharing = {new.key: new for content in self._hashes(old) for new in index[content] if new is not old}
            for new in sharing.values():
                # Withdrawing the new name must not bring the old one back.
                eligible = new.key not in renamed and (old.name in before or not new.excluded)
                if eligible and set() < self._mapped(old) <= self._mapped(new):
                    renamed[old.key] = new
                    break
        return renamed

    def _stored(self, plate: Plate) -> tuple[Table, Record | None]:
        """The table that identifies a plate's data, and its record if both it and the plate's map are whole."""
        mapped = self._record(sources_table(self._assay.name), plate.key)
        table = (
            self._assay.items if mapped and mapped.notes["entry"] == "table" else self._assay.files or self._assay.items
        )
        record = self._record(table, plate.key)
        return table, record if mapped and mapped.fingerprint and record and record.fingerprint else None

    def _kind(self, plate: Plate) -> tuple[str, int] | None:
        """Only plates of one kind are read and compared. Supplied tables are large, and must be equally long."""
        table, record = self._stored(plate)
        return (table.name, record.rows * (table is self._assay.items)) if record else None

    def _hashes(self, plate: Plate) -> pd.Series:
        """By source."""
        table, record = self._stored(plate)
        assert record
        if (identity := (plate.key, record.digest)) not in self._read:
            if table is self._assay.items:
                rows = self._store.read(table, plate.key).set_index("source")
                self._read[identity] = pd.util.hash_pandas_object(rows.select_dtypes("float"), index=False)
            else:
                rows = self._store.read(table, plate.key, ["source", "content_hash"])
                self._read[identity] = rows.set_index("source")["content_hash"].dropna()
        return self._read[identity]

    def _mapped(self, plate: Plate) -> set[Hashable]:
        sources, hashes = self._store.read(sources_table(self._assay.name), plate.key), self._hashes(plate)
        return set(hashes[hashes.index.isin(sources.loc[sources["status"] == "ok", "source"])])
