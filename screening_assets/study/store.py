"""The results folder: Parquet files that are replaced whole, and that say what they were made from."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from screening_assets import __version__, atomic
from screening_assets.errors import UsageError
from screening_assets.study.arrow import WORK_KEY, to_frame
from screening_assets.study.records import FORMAT_VERSION, Failure, LeftOut, Partition, Record, fingerprint
from screening_assets.study.schema import Table

_FOOTER = b"screening_assets"
_FAILED = ".failed.json"
_WRITING = ".writing"


class Store:
    """`<assay>/<asset>/` holds `<key>.parquet`, side tables `<key>.<table>.parquet`, and other files in `<key>/`."""

    def __init__(self, root: Path) -> None:
        self.root = root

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
        """The partition's record. Its fingerprint is empty if any part of the result is missing or half replaced."""
        # The planner asks this of every partition, and pathlib and `ParquetFile` would double the time.
        stem = f"{self.root}/{partition.asset_path}/{partition.key}"
        path = f"{stem}.parquet"
        try:
            with pa.OSFile(os.fsencode(path)) as file:
                (reader := pq.ParquetReader()).open(file)
                footer = json.loads(reader.metadata.metadata[_FOOTER])
        except (FileNotFoundError, pa.ArrowInvalid, KeyError, TypeError):
            return None
        if footer["format_version"] > FORMAT_VERSION:
            raise UsageError(
                f"{path} was written by screening_assets {footer['package_version']}, in a newer format than "
                f"{__version__} knows. Upgrade the package to open this study."
            )
        record = Record(**footer["record"])
        whole = (
            all(_size(f"{stem}.{name}.parquet") == size for name, size in record.tables.items())
            and not (record.tables and os.path.exists(stem + _WRITING))
            and (not record.files or sum(n[0] != "." for n in _listdir(self.folder(partition))) >= record.files)
        )
        return record if whole else replace(record, fingerprint="")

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
    ) -> Record:
        """Replace a partition's result. `files` are already in its folder; whatever else is there is removed."""
        main = next(table for table in tables if table.name == table.asset)
        sides = sorted((table for table in tables if table is not main), key=lambda table: table.name)
        digest = fingerprint([notes, sorted(files), *(_digest(tables[table]) for table in (main, *sides))])
        record = Record(name, inputs, digest, tables[main].num_rows, files=len(files), notes=dict(notes), stamp=stamp)
        writing = self._beside(partition, _WRITING)
        if sides:
            atomic.write_bytes(writing, b"")
        sizes = {table.name: self._write_table(table, partition.key, tables[table], record) for table in sides}
        record = replace(record, tables=sizes)
        self._write_table(main, partition.key, tables[main], record)
        writing.unlink(missing_ok=True)
        self.forget_failure(partition)
        shutil.rmtree(self.checkpoints(partition), ignore_errors=True)
        for leftover in set(_listdir(self.folder(partition))).difference(files):
            (self.folder(partition) / leftover).unlink()
        return record

    def _write_table(self, table: Table, key: str, arrow: pa.Table, record: Record) -> int:
        footer = {"format_version": FORMAT_VERSION, "package_version": __version__, "record": asdict(record)}
        with atomic.replacing(self.path(table, key)) as temporary, temporary.open("wb") as file:
            pq.write_table(arrow.replace_schema_metadata({_FOOTER: json.dumps(footer)}), file, compression="zstd")
            return file.tell()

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

    def read(self, table: Table, key: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """One partition of a table, or some of its columns, without its plate map."""
        with self.path(table, key).open("rb") as file:
            arrow = pq.ParquetFile(file).read(columns, use_threads=False).replace_schema_metadata()
        return to_frame(arrow.select([name for name in arrow.column_names if name != WORK_KEY]))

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
        """The failed partitions of an asset, by key."""
        return {
            name.removesuffix(_FAILED): Failure(**json.loads((self.root / assay / asset / name).read_bytes()))
            for name in self._names(assay, asset)
            if name.endswith(_FAILED)
        }

    def write_failure(self, partition: Partition, failure: Failure) -> None:
        """Remember a failure, so that unchanged inputs are not tried again and again."""
        atomic.write_bytes(self._beside(partition, _FAILED), json.dumps(asdict(failure)).encode())

    def forget_failure(self, partition: Partition) -> None:
        """Drop a partition's failure, if it has one."""
        self._beside(partition, _FAILED).unlink(missing_ok=True)

    def _manifest(self) -> dict[str, Any]:
        path = self.root / "left_out.json"
        manifest: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {"left_out": [], "withheld": {}}
        return manifest

    def left_out(self) -> list[LeftOut]:
        """What the last run could not include, and why."""
        return [LeftOut(**entry) for entry in self._manifest()["left_out"]]

    def write_left_out(self, left_out: Iterable[LeftOut], withheld: Mapping[str, list[str]]) -> None:
        """Record what is left out, and which stored keys of each asset the tables must pass over."""
        manifest = {"left_out": [asdict(entry) for entry in left_out], "withheld": dict(withheld)}
        if manifest != self._manifest():
            atomic.write_bytes(self.root / "left_out.json", json.dumps(manifest, indent=1).encode())


def _listdir(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return None


def _digest(arrow: pa.Table) -> str:
    """Hash the values alone: buffers also hold padding and slices that differ from run to run."""
    digest = hashlib.sha256()
    for name, column in zip(arrow.column_names, arrow.columns, strict=True):
        if name == WORK_KEY:
            continue
        digest.update(name.encode())
        if column.type in (pa.string(), pa.bool_()):
            encoded = column.combine_chunks().dictionary_encode()
            digest.update(json.dumps(encoded.dictionary.to_pylist()).encode())
            column = encoded.indices
        digest.update(column.to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest()
