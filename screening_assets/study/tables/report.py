"""The table of the `report` asset."""

from screening_assets.study.schema import Column, Table

REPORT = Table(
    "",
    "report",
    "report",
    "The report that the last run wrote.",
    (Column("file", "text", "Its name under results/."), Column("size_bytes", "int", "Its size.", "byte")),
)
