"""Each assay's measurements as a matrix of items by features, and as a profile per well."""

from dataclasses import dataclass

import pandas as pd

from screening_assets.stats import CONDITION, replicate_ids
from screening_assets.stats.replicates import specimen_ids
from screening_assets.study.assay import Assay
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import beside_ours, read_table
from screening_assets.study.schema import Table
from screening_assets.study.tables.inputs import sources_table


@dataclass(frozen=True)
class Measurements:
    """An assay's annotated items."""

    items: pd.DataFrame
    features: list[str]
    carried: list[str]
    """The plate map's further columns."""


def feature_names(assay: Assay, table: Table, items: pd.DataFrame) -> list[str]:
    """The columns of a table of items or specimens that measure its items, and that hold any value."""
    declared = {column.name for column in (*table.columns, *sources_table(table.assay).columns)}
    ours = assay.known_features or [column.name for column in table.columns if column.kind == "float"]
    names = [name for name in items if name in ours or name not in declared]
    kinds, counts = items.dtypes, items.count()
    return [name for name in names if kinds[name].kind in "fi" and counts[name]]


def read_measurements(study: StudyFolder, assay: str) -> Measurements:
    """Every item of an assay, with all of its plate map."""
    store, table = study.store, study.assays[assay].measured
    items, sources = read_table(store, table), read_table(store, sources_table(assay))
    declared, verdicts = [column.name for column in sources_table(assay).columns], study.assays[assay].verdicts
    ours = [*items, *declared, "assay", *(column.name for column in (verdicts.columns if verdicts else ()))]
    carried = beside_ours((name for name in sources if name not in declared), ours)
    mapped = sources[["plate", "source", *carried]].rename(columns=carried)
    joined = items.merge(mapped, on=["plate", "source"], how="left")
    return Measurements(joined, feature_names(study.assays[assay], table, items), list(carried.values()))


def well_profiles(measured: Measurements) -> pd.DataFrame:
    """The median of each feature per well or dish and time point, named as pycytominer expects.

    Features start with `Cells_` and all else with `Metadata_`. A specimen's measurements count once.
    """
    items = measured.items[(measured.items["status"] == "ok") & measured.items["role"].notna()]
    replicate = replicate_ids(items)
    specimen = specimen_ids(items, replicate)[0]
    specimens = items[measured.features].groupby([replicate, specimen]).mean().groupby(level=0)

    about = [name for name in ("plate", "well", "dish", *CONDITION, "role", "length_unit") if name in items]
    by_replicate = items.groupby(replicate)
    # A carried column that differs within a well, such as the imaged site, does not describe the well.
    about += [name for name in measured.carried if by_replicate[name].nunique().max() == 1]
    metadata = by_replicate[about].first().rename(columns={"plate": "Plate", "well": "Well"})
    metadata = metadata.assign(Object_Count=specimens.size()).dropna(axis=1, how="all")
    profiles = pd.concat([metadata.add_prefix("Metadata_"), specimens.median().add_prefix("Cells_")], axis=1)
    return profiles.reset_index(drop=True)
