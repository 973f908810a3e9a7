"""A study's results for other tools: an Excel workbook, a folder of CSV files, or AnnData."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from screening_assets import atomic, own_files
from screening_assets.errors import UsageError
from screening_assets.study.arrow import as_it_is
from screening_assets.study.csv_file import write_csv
from screening_assets.study.folder import StudyFolder
from screening_assets.study.h5ad import write_h5ad
from screening_assets.study.profiles import read_measurements, well_profiles

_FIRST = ("hits", "dose_response", "quality", "readout_effects", "replicates")


def export(study: StudyFolder, out: str | os.PathLike[str]) -> Path:
    """Write the results to `out`: a name ending in .xlsx or .h5ad, or else a folder for CSV files."""
    path = Path(out).expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in (".xlsx", ".h5ad") and (suffix[1:].isalpha() or path.is_file()):
        raise UsageError(f"Cannot export to {out}. Give a name that ends in .xlsx or .h5ad, or a folder for CSV files.")
    inputs = [study.root / "platemaps", *(inbox for assay in study.assays for inbox in study.inboxes(assay))]
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in inputs):
        raise UsageError(f"{out} is among the study's inputs, which are never written to. Export somewhere else.")
    if not any(study.store.keys(table) for table in study.catalog.tables.values() if table.name == "plate_map"):
        raise UsageError(f"{study.root} has no results yet. Run `screening run` on it first.")
    try:
        if write := {".xlsx": _export_workbook, ".h5ad": write_h5ad}.get(suffix):
            with own_files.writing(path.parent, [path]):
                write(study, path)
        else:
            _export_folder(study, path)
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror or error}. Close it, or choose another.") from error
    return path


def _tables(study: StudyFolder) -> Iterator[tuple[str, pd.DataFrame]]:
    """Every table that has rows, the answers first, then the well profiles and what all columns mean."""
    from screening_assets.study.sql import LEFT_OUT, view

    written = []
    for table in sorted(study.catalog.tables.values(), key=lambda table: (*_FIRST, table.name).index(table.name)):
        if study.store.keys(study.store.where_stored(table)) and len(frame := view(study, table.view)):
            written.append(table)
            yield table.view, frame
    if len(left_out := view(study, LEFT_OUT)):
        yield LEFT_OUT, left_out
    for assay in study.assays:
        if (measured := read_measurements(study, assay)).features and len(profiles := well_profiles(measured)):
            yield f"{assay}_well_profiles", profiles
    described = [(table.view, each.name, each.unit, each.description) for table in written for each in table.columns]
    yield "columns", pd.DataFrame(described, columns=["table", "column", "unit", "description"])


def _export_folder(study: StudyFolder, folder: Path) -> None:
    names = [*study.catalog.tables, *(f"{assay}_well_profiles" for assay in study.assays), "left_out", "columns"]
    paths = {name: folder / f"{name}.csv" for name in names}
    with own_files.writing(folder, paths.values()):
        for name, frame in _tables(study):
            write_csv(frame, paths.pop(name))
        # An earlier export's table that is empty now would otherwise pass for a current one.
        for stale in (path for path in paths.values() if path.exists()):
            with own_files.writing(folder, [old := stale.with_suffix(".csv.old")]):
                stale.replace(old)


def _export_workbook(study: StudyFolder, path: Path) -> None:
    from screening_assets.study.workbook import write_workbook

    with atomic.replacing(path) as temporary:
        write_workbook(((name, as_it_is(frame)) for name, frame in _tables(study)), temporary)
