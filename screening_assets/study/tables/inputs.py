"""The tables of a plate map, which every assay has."""

from functools import cache

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import MAP, PLATE, SOURCE, STATUS

_CARRIED = "Any other column of the plate map, carried along."


@cache
def plate_map_table(assay: str) -> Table:
    """A row per mapped well or file."""
    return Table(assay, "plate_map", "plate_map", "One row per mapped well or file.", (PLATE, *MAP), further=_CARRIED)


@cache
def sources_table(assay: str) -> Table:
    """What joins the map to the measurements."""
    return Table(
        assay,
        "plate_map",
        "sources",
        "What the plate map says of each file, or of each group of rows in a supplied table.",
        (PLATE, SOURCE, *MAP, *STATUS, Column("excluded", "bool", "Whether `exclude` withdraws it.")),
        further=_CARRIED,
    )
