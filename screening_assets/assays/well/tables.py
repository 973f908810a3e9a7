"""The tables of the well assay."""

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import ITEM, PLATE, SOURCE

MEASUREMENTS = Table(
    "well",
    "measurements",
    "measurements",
    "What was measured in each well at each time, as the files give it.",
    ITEM,
    per_item=True,
    further="The measurements, under the files' own names. A grid's is called `signal`.",
)
SCALES = Table(
    "well",
    "scales",
    "scales",
    "The scale on which each measurement is tested, which is the same on every plate.",
    (
        Column("readout", "text", "The column."),
        Column("transform", "text", "`log`, or `linear` for one that has both signs or whose controls are about 0."),
        Column("offset_share", "float", "What is added before the logarithm, as a share of the plate's controls."),
    ),
)
DISTANCES = Table(
    "well",
    "scales",
    "distances",
    "On plates with over 12 measurements, how far each well's profile lies from the controls.",
    (PLATE, SOURCE, Column("distance", "float", "Over all features, whitened by the controls' covariance.", "SD")),
)
TABLES = (MEASUREMENTS, SCALES, DISTANCES)
