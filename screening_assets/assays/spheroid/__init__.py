"""Spheroid morphology, after HETEROID."""

from screening_assets.assays.imaging import tables as imaging
from screening_assets.assays.results import tables as results
from screening_assets.assays.spheroid import tables
from screening_assets.assays.spheroid.settings import SpheroidSettings
from screening_assets.study.assay import Assay

ASSAY = Assay(
    name="spheroid",
    package=__name__,
    title="Spheroids",
    settings=SpheroidSettings,
    tables=(*imaging.tables("spheroid"), *results.tables("spheroid", scored_by="cluster_assignments"), *tables.TABLES),
    items=tables.FEATURES,
    item_name="spheroid",
    files=imaging.images_table("spheroid"),
    verdicts=tables.CLUSTER_ASSIGNMENTS,
    known_features=tuple(tables.FEATURE_NAMES),
    demo="screening_assets.simulate.spheroid_demo",
)
