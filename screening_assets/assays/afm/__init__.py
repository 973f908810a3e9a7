"""AFM viscoelasticity, with self-organizing maps."""

from screening_assets.assays.afm import curve_tables, tables
from screening_assets.assays.afm.settings import AfmSettings
from screening_assets.assays.results import tables as results
from screening_assets.study.assay import Assay

ASSAY = Assay(
    name="afm",
    package=__name__,
    title="AFM",
    settings=AfmSettings,
    tables=(*curve_tables.TABLES, *results.tables("afm", scored_by="cluster_assignments"), *tables.TABLES),
    items=curve_tables.MAXWELL_FITS,
    item_name="hold",
    specimens=tables.CELLS,
    files=curve_tables.CURVES,
    raw="curves",
    known_features=tuple(column.name for column in (*curve_tables.PROPERTIES, *curve_tables.CURVE_PROPERTIES)),
    demo="screening_assets.simulate.afm_demo",
)
