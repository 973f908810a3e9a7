"""A study's items and their features as AnnData."""

from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets import __version__, atomic
from screening_assets.errors import UsageError
from screening_assets.study.assay import Assay
from screening_assets.study.folder import StudyFolder
from screening_assets.study.profiles import Measurements, read_measurements
from screening_assets.study.reading import read_table


def write_h5ad(study: StudyFolder, path: Path) -> None:
    """Write a row per spheroid or cell of every assay, with the hits in `uns`."""
    try:
        import anndata
    except ImportError as error:
        raise UsageError("Writing .h5ad needs anndata: pip install '.[anndata]'.") from error

    assays = {assay: found for assay in study.assays if (found := read_measurements(study, assay)).features}
    if not assays:
        raise UsageError(f"{study.root} has no measurements to export. `screening status` says why.")
    var = pd.concat([_describe_features(study.assays[assay], found) for assay, found in assays.items()])
    var.index = pd.Index((var["assay"] + "_" + var["feature"] if len(assays) > 1 else var["feature"]).to_numpy())
    parts = [_observations(study, assay, found) for assay, found in assays.items()]
    obs = pd.concat([part.dropna(axis=1, how="all") for part in parts], ignore_index=True)
    obs = obs.reindex(columns=list(dict.fromkeys(name for part in parts for name in part)))
    matrix = np.full((len(obs), len(var)), np.nan, np.float32)
    for assay, found in assays.items():
        matrix[np.ix_(obs["assay"] == assay, var["assay"] == assay)] = found.items[found.features].to_numpy(np.float32)
    uns = {
        f"{assay}_hits": _storable(read_table(study.store, study.catalog.tables[f"{assay}_hits"])) for assay in assays
    }
    data = anndata.AnnData(matrix, obs=_storable(obs), var=var, uns=uns | {"screening_assets_version": __version__})
    with atomic.replacing(path) as temporary:
        data.write_h5ad(temporary)


def _describe_features(assay: Assay, measured: Measurements) -> pd.DataFrame:
    declared = {column.name: (column.unit, column.description) for column in assay.measured.columns}
    rows = [(assay.name, name, *declared.get(name, ("", ""))) for name in measured.features]
    return pd.DataFrame(rows, columns=["assay", "feature", "unit", "description"])


def _observations(study: StudyFolder, assay: str, measured: Measurements) -> pd.DataFrame:
    """What is known of each item besides its features, its cluster or anomaly score included."""
    obs = measured.items.drop(columns=measured.features).assign(assay=assay)
    declared = [column.name for column in study.assays[assay].measured.columns if column.kind == "float"]
    obs = obs.drop(columns=[name for name in declared if name in obs and obs[name].isna().all()])
    if table := study.assays[assay].verdicts:
        key = ["plate", "source", "object"]
        verdicts = read_table(study.store, table).drop_duplicates(key)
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
