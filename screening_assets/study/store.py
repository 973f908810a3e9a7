"""The results folder: Parquet files that are replaced whole, and that say what they were made from."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from screening_assets import __version__, atomic
from screening_assets.errors import UsageError
from screening_assets.study.arrow import MAKESHIFT, WORK_KEY, conform, declared_schema, to_frame
from screening_assets.study.integrity import FOOTER, DamagedError, Verifier, digest_of, read_parquet
from screening_assets.study.records import FORMAT_VERSION, LOST, Failure, LeftOut, Partition, Record
from screening_assets.study.schema import Table

_FAILED = ".failed.json"
_WRITING = ".writing"
_RECORDS = ".records"
_METHOD = ".method.json"


class Store:
    """`<assay>/<asset>/` holds `<key>.parquet`, side tables `<key>.<table>.parquet`, and other files in `<key>/`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.verifier = Verifier(root)
        self._has_new_footers = False

    def folder(self, partition: Partition) -> Path:
        """Where a partition keeps its masks and pictures."""
        return self.root / partition.asset_path / partition.key

    def checkpoints(self, partition: Partition) -> Path:
        """Where a partition keeps finished work until it is written whole."""
        return self._beside(partition, ".checkpoints")

    def path(self, table: Table, key: str) -> Path:
        """The file of one partition of a table."""
        side = "" if table.name == table.asset else f".{table.name}"
        return self.root / table.assay / table.asset / f"{key}{side}.parquet"

    def _beside(self, partition: Partition, suffix: str) -> Path:
        return self.root / partition.asset_path / f"{partition.key}{suffix}"

    def _names(self, assay: str, asset: str) -> set[str]:
        return set(_listdir(self.root / assay / asset))

    def stored_keys(self, assay: str, asset: str) -> set[str]:
        """Every key of an asset that has left anything on disk."""
        return {name.partition(".")[0] for name in self._names(assay, asset)} - {""}

    def record(self, partition: Partition) -> Record | None:
        """The partition's record. Its fingerprint is empty if part of it is missing, damaged or half replaced."""
        # The planner asks this of every partition, and pathlib would double the time.
        stem = f"{self.root}/{partition.asset_path}/{partition.key}"
        if (record := self.footer(f"{stem}.parquet")) is None:
            return None
        if record.method is None:
            record = replace(record, method=_read_json(Path(stem + _METHOD)))
        whole = (
            all(self.verifier.size(f"{stem}.{name}.parquet") == size for name, size in record.tables.items())
            and not (record.tables and os.path.exists(stem + _WRITING))
            and (not record.files or len(self.sound_files(partition)) >= record.files)
        )
        return record if whole else replace(record, fingerprint="")

    def footer(self, path: str) -> Record | None:
        """The record in one table's file, unless that is missing or damaged."""
        if not (identity := self.verifier.identity(path)):
            return None
        if (known := self._footers.get(path)) and tuple(known[0]) == identity:
            return Record(**known[1])
        try:
            with pa.OSFile(os.fsencode(path)) as file:
                (reader := pq.ParquetReader()).open(file)
                footer = json.loads(reader.metadata.metadata[FOOTER])
        except (OSError, ValueError, KeyError, TypeError) as error:
            if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):
                raise
            self.verifier.damaged.add(Path(path))
            return None
        if footer["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{path} was written by screening_assets {footer['package_version']}, in a newer format than "
                f"{__version__} knows. Upgrade the package to open this study."
            )
        self._footers[path], self._has_new_footers = (identity, footer["record"]), True
        return Record(**footer["record"])

    @cached_property
    def _footers(self) -> dict[str, Any]:
        """By path, each file's identity and record as last seen. To open every file would be most of a run at rest."""
        return dict((_read_json(self.root / _RECORDS) or {}).get(__version__, {}))

    def finish(self) -> None:
        """Keep what this run has read and verified for the next."""
        if self._has_new_footers:
            root = str(self.root)
            there = {path: known for path, known in self._footers.items() if path.startswith(root)}
            atomic.write_bytes(self.root / _RECORDS, json.dumps({__version__: there}).encode())
            self._has_new_footers = False
        self.verifier.finish()

    def has(self, table: Table, key: str) -> bool:
        """Whether one table of a partition is there and whole."""
        return self.footer(str(self.path(table, key))) is not None

    def sound_files(self, partition: Partition) -> set[str]:
        """The names of the masks, pictures and maps in a partition's folder that are whole."""
        folder = str(self.folder(partition))
        return {name for name in _listdir(folder) if name[0] != "." and self.verifier.size(f"{folder}/{name}")}

    def adopt(self, partition: Partition, method: Mapping[str, Any]) -> None:
        """Give a result of format 1 the method that its record lacks. The result's own files are left alone."""
        atomic.write_bytes(self._beside(partition, _METHOD), json.dumps(method).encode())

    def write(
        self,
        partition: Partition,
        tables: Mapping[Table, pa.Table],
        *,
        name: str,
        inputs: str,
        notes: Mapping[str, Any],
        stamp: str = "",
        files: Collection[str] = (),
        method: Mapping[str, Any] = {},
    ) -> Record:
        """Replace a partition's result. `files` are already in its folder; whatever else is there is removed."""
        main = next(table for table in tables if table.name == table.asset)
        sides = sorted((table for table in tables if table is not main), key=lambda table: table.name)
        digest = digest_of(notes, files, [tables[table] for table in (main, *sides)])
        rows = tables[main]
        lost = pc.sum(pc.equal(rows["status"], LOST)).as_py() if "status" in rows.column_names else 0
        record = Record(name, inputs, digest, len(rows), {}, len(files), dict(notes), stamp, dict(method), lost or 0)
        if WORK_KEY in rows.column_names and pc.any(pc.ends_with(rows[WORK_KEY], MAKESHIFT)).as_py():
            record = replace(record, makeshift=True)
        writing = self._beside(partition, _WRITING)
        if sides:
            atomic.write_bytes(writing, b"")
        sizes = {table.name: self._write_table(table, partition.key, tables[table], record) for table in sides}
        record = replace(record, tables=sizes)
        self._write_table(main, partition.key, tables[main], record)
        writing.unlink(missing_ok=True)
        self._beside(partition, _METHOD).unlink(missing_ok=True)
        self.forget_failure(partition)
        shutil.rmtree(self.checkpoints(partition), ignore_errors=True)
        for leftover in set(_listdir(self.folder(partition))).difference(files):
            (self.folder(partition) / leftover).unlink()
        for file in files:
            self.verifier.trust(self.folder(partition) / file)
        return record

    def _write_table(self, table: Table, key: str, arrow: pa.Table, record: Record) -> int:
        footer = {"format_version": FORMAT_VERSION, "package_version": __version__, "record": asdict(record)}
        write_parquet(arrow.replace_schema_metadata({FOOTER: json.dumps(footer)}), path := self.path(table, key))
        self.verifier.trust(path)
        if table.name == table.asset:
            self.footer(str(path))
        return path.stat().st_size

    def delete(self, partition: Partition) -> None:
        """Remove a result that can be computed again from the others."""
        self._beside(partition, ".parquet").unlink(missing_ok=True)
        for path in (self.root / partition.asset_path).glob(f"{partition.key}.*"):
            path.unlink()
        shutil.rmtree(self.folder(partition), ignore_errors=True)

    def sweep(self, assay: str, asset: str) -> None:
        """Remove the temporary files that a killed process left."""
        for name in self._names(assay, asset):
            if name.endswith(atomic.PARTIAL_SUFFIX):
                (self.root / assay / asset / name).unlink()

    def arrow(self, table: Table, key: str, columns: Sequence[str] | None = None) -> pa.Table:
        """One partition of a table, or some of its columns, as declared now. A side table that it lacks is empty."""
        try:
            stored = read_parquet(self.path(table, key), columns).replace_schema_metadata()
        except FileNotFoundError:
            if table.name == table.asset:
                raise
            stored = declared_schema(table).empty_table()
        except DamagedError:
            self.verifier.distrust(self.path(table, key))
            raise
        arrow = conform(table, stored)
        return arrow.select([name for name in columns if name in arrow.column_names]) if columns else arrow

    def read(self, table: Table, key: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The same as a frame, without its plate map."""
        arrow = self.arrow(table, key, columns)
        return to_frame(arrow.select([name for name in arrow.column_names if name != WORK_KEY]))

    def try_read(self, table: Table, key: str, columns: Sequence[str] | None = None) -> pd.DataFrame | None:
        """The same with its work keys, or None if its file is missing or damaged."""
        try:
            return to_frame(self.arrow(table, key, columns)) if self.path(table, key).exists() else None
        except (DamagedError, FileNotFoundError):
            return None

    def where_stored(self, table: Table) -> Table:
        """A side table that has moved to a new asset is read from its old one, until the new one has been run."""
        if table.name == table.asset or (self.root / table.assay / table.asset).exists():
            return table
        old = next((self.root / table.assay).glob(f"*/*.{table.name}.parquet"), None)
        return replace(table, asset=old.parent.name) if old else table

    def keys(self, table: Table) -> list[str]:
        """The partitions that make up a table: those stored, less the excluded and the failed."""
        names = self._names(table.assay, table.asset)
        suffix = self.path(table, "").name
        withheld = self._manifest()["withheld"].get(Partition(table.assay, table.asset, "").asset_path, ())
        keys = {name.partition(".")[0] for name in names}.difference(withheld)
        return sorted(
            key for key in keys if {f"{key}{suffix}", f"{key}.parquet"} <= names and f"{key}{_FAILED}" not in names
        )

    def failures(self, assay: str, asset: str) -> dict[str, Failure]:
        """The failed partitions of an asset, by key. One whose note is damaged is to be tried again."""
        failures = {}
        for name in self._names(assay, asset):
            if name.endswith(_FAILED) and (self.root / assay / asset / name).exists():
                key, noted = name.removesuffix(_FAILED), _read_json(self.root / assay / asset / name)
                failures[key] = Failure(key, "", "It failed, and the note on why is damaged.", "system", 0)
                with suppress(TypeError):
                    failures[key] = Failure(**noted or {})
        return failures

    def write_failure(self, partition: Partition, failure: Failure) -> None:
        """Remember a failure, so that unchanged inputs are not tried again and again."""
        atomic.write_bytes(self._beside(partition, _FAILED), json.dumps(asdict(failure)).encode())

    def forget_failure(self, partition: Partition) -> None:
        """Drop a partition's failure, if it has one."""
        self._beside(partition, _FAILED).unlink(missing_ok=True)

    def _manifest(self) -> dict[str, Any]:
        path = self.root / "left_out.json"
        manifest = _read_json(path) if path.exists() else {"left_out": [], "withheld": {}}
        if not manifest or manifest.keys() != {"left_out", "withheld"}:
            # Without it, the tables would hold plates that are withdrawn.
            raise DamagedError(f"{path} is damaged. `screening run` makes it again")
        return manifest

    def left_out(self) -> list[LeftOut]:
        """What the last run could not include, and why."""
        return [LeftOut(**entry) for entry in self._manifest()["left_out"]]

    def had_status(self, assay: str, plate: str, status: str) -> bool:
        """Whether the last run is known to have noted this of a plate."""
        with suppress(DamagedError):
            return any((entry.assay, entry.plate, entry.status) == (assay, plate, status) for entry in self.left_out())
        return False

    def write_left_out(self, left_out: Iterable[LeftOut], withheld: Mapping[str, list[str]]) -> None:
        """Record what is left out, and which stored keys of each asset the tables must pass over."""
        manifest = {"left_out": [asdict(entry) for entry in left_out], "withheld": dict(withheld)}
        if manifest != _read_json(self.root / "left_out.json"):
            atomic.write_bytes(self.root / "left_out.json", json.dumps(manifest, indent=1).encode())


def write_parquet(arrow: pa.Table, path: Path) -> None:
    """Replace a Parquet file, with a checksum for every page."""
    with atomic.replacing(path) as temporary, temporary.open("wb") as file:
        pq.write_table(arrow, file, compression="zstd", write_page_checksum=True)


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def _listdir(folder: Path | str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []
