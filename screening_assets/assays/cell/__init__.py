"""Single-cell anomaly cytometry, after in silico FOCUS."""

from screening_assets.assays.cell import tables
from screening_assets.assays.cell.settings import CellSettings
from screening_assets.assays.imaging import tables as imaging
from screening_assets.assays.results import tables as results
from screening_assets.study.assay import Assay

ASSAY = Assay(
    name="cell",
    package=__name__,
    title="Cells",
    settings=CellSettings,
    tables=(*imaging.tables("cell"), *results.tables("cell", scored_by="anomalies"), *tables.TABLES),
    items=tables.FEATURES,
    item_name="cell",
    files=imaging.images_table("cell"),
    verdicts=tables.ANOMALIES,
    demo="screening_assets.simulate.cell_demo",
)
