"""The tables of a plate's files and its map, which every assay has."""

from functools import cache

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import MAP, PLATE, SOURCE, STATUS

_CARRIED = "Any other column of the plate map, carried along."


@cache
def files_table(assay: str) -> Table:
    """A plate's inventory."""
    return Table(
        assay,
        "files",
        "files",
        "One row per raw file whose measurements are stored, whether or not it is still in the inbox.",
        (
            PLATE,
            Column("source", "text", "The file, relative to the plate folder."),
            Column("part", "text", "What it holds: data (an image or curves), masks or tables."),
            Column("content_hash", "text", "SHA-256 of its content, by which it is known under any name."),
            Column("size_bytes", "int", "Its size.", "byte"),
            Column("archived", "bool", "Whether it has left the inbox. Its measurements still count."),
            Column("facts", "text", "What an image's metadata and pixels told of its place and channel, as JSON."),
        ),
    )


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
        (
            PLATE,
            SOURCE,
            *MAP,
            *STATUS,
            Column("excluded", "bool", "Whether `exclude` withdraws it."),
            Column("excluded_objects", "text", "The numbers of the single objects that `exclude` withdraws from it."),
        ),
        further=_CARRIED,
    )
