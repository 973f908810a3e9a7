"""Every table, by its name in SQL."""

from functools import cache

from screening_assets.study.schema import ASSAYS, Column, Table
from screening_assets.study.tables import afm, afm_curves, cell, inputs, results, spheroid

REPORT = Table(
    "",
    "report",
    "report",
    "The report that the last run wrote.",
    (Column("file", "text", "Its name under results/."), Column("size_bytes", "int", "Its size.", "byte")),
)
_DECLARED = (
    *inputs.TABLES,
    *(table for assay in ASSAYS for table in results.tables(assay)),
    # An assay's own declaration of a shared table adds its columns, and so wins.
    *spheroid.TABLES,
    *cell.TABLES,
    *afm_curves.TABLES,
    *afm.TABLES,
)
TABLES = {table.view: table for table in _DECLARED}
ITEMS = {"spheroid": spheroid.FEATURES, "cell": cell.FEATURES, "afm": afm_curves.MAXWELL_FITS}
"""Each assay's table of measured items."""
FILES = inputs.IMAGES | {"afm": afm_curves.CURVES}
"""Each assay's table of raw files, with their hashes."""


@cache
def tables_of(assay: str, asset: str) -> tuple[Table, ...]:
    """The tables that an asset writes, its main one first."""
    own = (table for table in (*TABLES.values(), REPORT) if (table.assay, table.asset) == (assay, asset))
    return tuple(sorted(own, key=lambda table: table.name != asset))
