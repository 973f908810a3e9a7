"""A plate's inventory: the raw files that its measurements came from, whether or not they are still in the inbox."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa

from screening_assets.errors import InputError
from screening_assets.ingest.images.masks import pair_masks
from screening_assets.ingest.listing import FileStat, Kind, Listing
from screening_assets.study.arrow import CONTENT_DIGITS, WORK_KEY
from screening_assets.study.assay import Assay
from screening_assets.study.integrity import DamagedError
from screening_assets.study.records import fingerprint
from screening_assets.study.store import Store
from screening_assets.study.tables.inputs import files_table

PARTS = ("data", "masks", "tables")
CONTENTS = "contents:"
"""Starts the stamp of a result that was made from an inventory, as none of format 1 was."""
UNKNOWN_TABLE = "(feature table)"
"""Stands for the file of a supplied table that was stored without its name."""


class File(NamedTuple):
    """A row of the table `files`."""

    source: str
    part: str
    content_hash: str
    size_bytes: int
    archived: bool = False
    facts: str | None = None
    work_key: str | None = None


@dataclass(frozen=True)
class Inventory:
    """A plate's files, in the order of their names."""

    files: tuple[File, ...]

    @classmethod
    def of(cls, files: Iterable[File]) -> Self:
        """These files, given in any order."""
        return cls(tuple(sorted(files, key=lambda file: file.source)))

    @classmethod
    def from_rows(cls, rows: pa.Table) -> Self:
        """The rows of a `files` table."""
        columns = (rows[name].to_pylist() for name in File._fields if name in rows.column_names)
        return cls.of(File(*row) for row in zip(*columns, strict=True))

    @classmethod
    def read(cls, store: Store, assay: Assay, key: str) -> Self:
        """The stored inventory."""
        return cls.from_rows(store.arrow(files_table(assay.name), key))

    @classmethod
    def recall(cls, store: Store, assay: Assay, key: str) -> Self:
        """The stored inventory or, for format 1 and after damage, what the plate's other tables tell of its files."""
        with suppress(FileNotFoundError, DamagedError):
            return cls.read(store, assay, key)
        rows = store.try_read(assay.files, key) if assay.files else None
        if rows is None or rows.empty:
            items = store.try_read(assay.items, key, ["source", WORK_KEY])
            if items is None or items.empty:
                return cls(())
            if WORK_KEY not in items:
                return cls.of([File(UNKNOWN_TABLE, "tables", "", 0)])
            rows = items.assign(content_hash=items[WORK_KEY].str.extract("(.*):", expand=False))
        rows = rows.reindex(columns=["source", "content_hash", "size_bytes", "mask_file", "mask_hash"]).astype(object)
        files = {}
        for source, content, size, mask, mask_content in rows.where(rows.notna(), None).to_numpy():
            if mask:
                files[mask] = File(mask, "masks", mask_content or "", 0)
            files[source] = File(source, "masks" if mask == source else "data", content or "", int(size or 0))
        return cls.of(files.values())

    def frame(self) -> pd.DataFrame:
        """The table `files`."""
        return pd.DataFrame(self.files, columns=list(File._fields))

    def names(self, part: str) -> list[str]:
        """The files of one part."""
        return [file.source for file in self.files if file.part == part]

    @cached_property
    def contents(self) -> dict[str, str]:
        """Each file's hash."""
        return {file.source: file.content_hash for file in self.files}

    @cached_property
    def archived(self) -> set[str]:
        """The files that have left, and the images whose supplied masks have."""
        left = {file.source for file in self.files if file.archived}
        pairs = self.mask_pairs if left.intersection(self.names("masks")) else {}
        return left | {image for image, mask in pairs.items() if mask in left}

    @cached_property
    def mask_pairs(self) -> dict[str, str]:
        """Each image's supplied mask."""
        try:
            return pair_masks(self.names("data"), self.names("masks"))
        except InputError:
            return {}

    @property
    def entry(self) -> str:
        """How the plate entered: `raw`, with its own `masks`, or as a `table`."""
        parts = {file.part for file in self.files}
        return "table" if "tables" in parts else "masks" if "masks" in parts else "raw"

    def stamp(self, sidecars: Iterable[FileStat]) -> str:
        """A hash of all that the plate's measurements depend on, whether or not its files are in the inbox."""
        files = [(file.content_hash[:CONTENT_DIGITS], file.part, file.source, file.facts) for file in self.files]
        return CONTENTS + fingerprint([files, [file[:2] for file in sidecars]])

    def all_archived(self) -> Self:
        """The inventory once every file has left."""
        return self.of(file._replace(archived=True) for file in self.files)

    def listing(self, folder: Path, kind: Kind) -> Listing:
        """The plate as if no file had left."""
        data, masks, tables = (
            tuple(FileStat(file.source, file.size_bytes, 0) for file in self.files if file.part == part)
            for part in PARTS
        )
        facts = {file.source: json.loads(file.facts) for file in self.files if file.facts}
        return Listing(
            folder, kind, data=data, masks=masks, tables=tables, facts=facts if kind == "images" and data else None
        )
