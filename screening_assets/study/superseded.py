"""results/superseded/: measurements that were replaced and cannot be made again, and damaged files."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from screening_assets import atomic
from screening_assets.study.arrow import WORK_KEY
from screening_assets.study.folder import StudyFolder
from screening_assets.study.integrity import DamagedError, is_sound
from screening_assets.study.records import Partition, content_hash, fingerprint
from screening_assets.study.store import Store, write_parquet

SUPERSEDED = "superseded"


def set_aside(study: StudyFolder, assay: str, key: str, sources: Collection[str] | None) -> Path:
    """Copy what is stored of some of a plate's sources, or of all: their rows, their map, their masks and overlays."""
    store = study.store
    assets = {"files", "plate_map", *(recipe.name for recipe in study.catalog.recipes() if recipe.files)}
    tables = [table for table in study.catalog.tables.values() if table.assay == assay and table.asset in assets]
    # Named for what it holds, so that a run which is repeated after a kill adds no second copy.
    held = [content_hash(path) for table in tables if (path := store.path(table, key)).exists()]
    folder = store.root / SUPERSEDED / assay / key / f"{date.today()}-{fingerprint([held, sorted(sources or ())])[:8]}"
    for table in tables:
        with suppress(FileNotFoundError, DamagedError):
            rows = store.arrow(table, key)
            if sources is not None and "source" in rows.column_names:
                rows = rows.filter(pc.is_in(rows["source"], pa.array(list(sources), pa.string())))
            if len(rows):
                visible = rows.select([name for name in rows.column_names if name != WORK_KEY])
                write_parquet(visible, folder / f"{table.name}.parquet")
            for column in {"mask", "overlay"}.intersection(rows.column_names if table.name == "masks" else ()):
                for path in (store.root / name for name in rows[column].drop_null().to_pylist()):
                    if path.exists():
                        atomic.write_bytes(folder / "masks" / path.name, path.read_bytes())
    return folder


def set_aside_damaged(store: Store, partition: Partition | None = None) -> None:
    """Move the files that were found damaged, and still are, out of the tables' way. Parts may yet be saved by hand."""
    for path in sorted(store.verifier.damaged):
        if partition and not (path.parent == store.root / partition.asset_path and path.stem == partition.key):
            continue
        store.verifier.damaged.discard(path)
        if path.exists() and not (is_sound(path) and (path.suffix != ".parquet" or store.footer(str(path)))):
            target = store.root / SUPERSEDED / "damaged" / path.relative_to(store.root)
            atomic.make_folder(target.parent)
            path.replace(target.with_name(f"{target.name}.{content_hash(path)[:8]}"))
