"""A study's results for other tools: an Excel workbook, a folder of CSV files, or AnnData."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from screening_assets import __version__, atomic
from screening_assets.errors import UsageError
from screening_assets.study.folder import StudyFolder
from screening_assets.study.profiles import MEASURED, Measurements, read_measurements, well_profiles
from screening_assets.study.reading import read_table
from screening_assets.study.schema import ASSAYS
from screening_assets.study.tables.catalog import TABLES

_FIRST = ("hits", "dose_response", "quality", "readout_effects", "replicates")
_VERDICTS = {"spheroid": "spheroid_cluster_assignments", "cell": "cell_anomalies"}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠](?![\d.]*\Z)|\s*[=＝]")


def export(study: StudyFolder, out: str | os.PathLike[str]) -> Path:
    """Write the results to `out`: a name ending in .xlsx or .h5ad, or else a folder for CSV files."""
    path = Path(out).expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in (".xlsx", ".h5ad") and (suffix[1:].isalpha() or path.is_file()):
        raise UsageError(f"Cannot export to {out}. Give a name that ends in .xlsx or .h5ad, or a folder for CSV files.")
    inputs = [study.root / "platemaps", *(inbox for assay in ASSAYS for inbox in study.inboxes(assay))]
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in inputs):
        raise UsageError(f"{out} is among the study's inputs, which are never written to. Export somewhere else.")
    if not any(study.store.keys(table) for table in TABLES.values() if table.name == "plate_map"):
        raise UsageError(f"{study.root} has no results yet. Run `screening run` on it first.")
    try:
        {".xlsx": _export_workbook, ".h5ad": _export_anndata}.get(suffix, _export_folder)(study, path)
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror or error}. Close it, or choose another.") from error
    return path


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as UTF-8 that Excel recognises. Text that a spreadsheet would run gets a leading apostrophe."""

    def inert(text: str) -> str:
        return f"'{text}" if _FORMULA.match(text) else text

    def column(values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return values
        encoded = values.combine_chunks().dictionary_encode()
        return pa.array([inert(text) for text in encoded.dictionary.to_pylist()], pa.string()).take(encoded.indices)

    table = _arrow(frame)
    table = pa.table([column(values) for values in table.columns], names=[inert(name) for name in table.column_names])
    with atomic.replacing(path) as temporary, temporary.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        pyarrow.csv.write_csv(table, file)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def _tables(study: StudyFolder) -> Iterator[tuple[str, pd.DataFrame]]:
    """Every table that has rows, the answers first, then the well profiles and what all columns mean."""
    from screening_assets.study.sql import LEFT_OUT, view

    written = []
    for table in sorted(TABLES.values(), key=lambda table: (*_FIRST, table.name).index(table.name)):
        if study.store.keys(table) and len(frame := view(study, table.view)):
            written.append(table)
            yield table.view, frame
    if len(left_out := view(study, LEFT_OUT)):
        yield LEFT_OUT, left_out
    for assay in ASSAYS:
        if (measured := read_measurements(study.store, assay)).features and len(profiles := well_profiles(measured)):
            yield f"{assay}_well_profiles", profiles
    described = [(table.view, each.name, each.unit, each.description) for table in written for each in table.columns]
    yield "columns", pd.DataFrame(described, columns=["table", "column", "unit", "description"])


def _export_folder(study: StudyFolder, folder: Path) -> None:
    written = set()
    for name, frame in _tables(study):
        write_csv(frame, folder / f"{name}.csv")
        written.add(name)
    # An earlier export's table that is empty now would otherwise pass for a current one.
    for name in {*TABLES, *(f"{assay}_well_profiles" for assay in ASSAYS), "left_out"} - written:
        if (stale := folder / f"{name}.csv").exists():
            stale.replace(stale.with_suffix(".csv.old"))


def _export_workbook(study: StudyFolder, path: Path) -> None:
    from screening_assets.study.workbook import write_workbook

    with atomic.replacing(path) as temporary:
        write_workbook(((name, _arrow(frame)) for name, frame in _tables(study)), temporary)


def _export_anndata(study: StudyFolder, path: Path) -> None:
    try:
        import anndata
    except ImportError as error:
        raise UsageError("Writing .h5ad needs anndata: pip install '.[anndata]'.") from error

    assays = {assay: found for assay in ASSAYS if (found := read_measurements(study.store, assay)).features}
    if not assays:
        raise UsageError(f"{study.root} has no measurements to export. `screening status` says why.")
    var = pd.concat([_describe_features(assay, found) for assay, found in assays.items()])
    var.index = pd.Index((var["assay"] + "_" + var["feature"] if len(assays) > 1 else var["feature"]).to_numpy())
    parts = [_observations(study, assay, found) for assay, found in assays.items()]
    obs = pd.concat([part.dropna(axis=1, how="all") for part in parts], ignore_index=True)
    obs = obs.reindex(columns=list(dict.fromkeys(name for part in parts for name in part)))
    matrix = np.full((len(obs), len(var)), np.nan, np.float32)
    for assay, found in assays.items():
        matrix[np.ix_(obs["assay"] == assay, var["assay"] == assay)] = found.items[found.features].to_numpy(np.float32)
    uns = {f"{assay}_hits": _storable(read_table(study.store, TABLES[f"{assay}_hits"])) for assay in assays}
    data = anndata.AnnData(matrix, obs=_storable(obs), var=var, uns=uns | {"screening_assets_version": __version__})
    with atomic.replacing(path) as temporary:
        data.write_h5ad(temporary)


def _describe_features(assay: str, measured: Measurements) -> pd.DataFrame:
    declared = {column.name: (column.unit, column.description) for column in TABLES[MEASURED[assay]].columns}
    rows = [(assay, name, *declared.get(name, ("", ""))) for name in measured.features]
    return pd.DataFrame(rows, columns=["assay", "feature", "unit", "description"])


def _observations(study: StudyFolder, assay: str, measured: Measurements) -> pd.DataFrame:
    """What is known of each item besides its features, its cluster or anomaly score included."""
    obs = measured.items.drop(columns=measured.features).assign(assay=assay)
    declared = [column.name for column in TABLES[MEASURED[assay]].columns if column.kind == "float"]
    obs = obs.drop(columns=[name for name in declared if name in obs and obs[name].isna().all()])
    if assay in _VERDICTS:
        key = ["plate", "source", "object"]
        verdicts = read_table(study.store, TABLES[_VERDICTS[assay]]).drop_duplicates(key)
        obs = obs.merge(verdicts[[name for name in verdicts if name in key or name not in obs]], on=key, how="left")
    return obs


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """In the types that HDF5 takes: text with gaps as categories, and no `/` in a name."""
    columns = {}
    for name, values in frame.items():
        if values.dtype == object:
            yes_or_no = pd.api.types.infer_dtype(values) == "boolean"
            values = values.astype("boolean") if yes_or_no else values.map(str, na_action="ignore").astype("category")
        columns[str(name).replace("/", "∕").replace("_index", "_index_", name == "_index")] = values
    return pd.DataFrame(columns).set_axis(np.arange(len(frame)).astype(str).astype(object))
