"""Numbers for whole wells: viability, confluence, cell counts and Cell Painting profiles."""

from screening_assets.assays.results import tables as results
from screening_assets.assays.well import tables
from screening_assets.assays.well.settings import WellSettings
from screening_assets.study.assay import Assay

ASSAY = Assay(
    name="well",
    package=__name__,
    title="Wells",
    settings=WellSettings,
    tables=(*tables.TABLES, *results.tables("well", of_wells=True)),
    items=tables.MEASUREMENTS,
    item_name="well",
    raw="wells",
    demo="screening_assets.simulate.well_demo",
)
