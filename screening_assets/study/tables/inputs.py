"""The tables that say what came in: plate maps, images and masks."""

from screening_assets.study.schema import ASSAYS, IMAGE_ASSAYS, Column, Table
from screening_assets.study.tables import afm_curves, spheroid
from screening_assets.study.tables.common import ITEM, MAP, PLATE, SOURCE, STATUS

_CARRIED = "Any other column of the plate map, carried along."

PLATE_MAP = {
    assay: Table(assay, "plate_map", "plate_map", "One row per mapped well or file.", (PLATE, *MAP), further=_CARRIED)
    for assay in ASSAYS
}
SOURCES = {
    assay: Table(
        assay,
        "plate_map",
        "sources",
        "What the plate map says of each file, or of each group of rows in a supplied table.",
        (PLATE, SOURCE, *MAP, *STATUS, Column("excluded", "bool", "Whether `exclude` withdraws it.")),
        further=_CARRIED,
    )
    for assay in ASSAYS
}
SEGMENTATION_MODEL = {
    assay: Table(
        assay,
        "segmentation_model",
        "segmentation_model",
        "The networks that the settings name.",
        (
            Column("model", "text", "The folder under models/, or `bundled`."),
            Column("content_hash", "text", "A hash of its weights and settings."),
            Column("size_bytes", "int", "The size of its weights.", "byte"),
            Column("card", "text", "Its model card, as JSON."),
        ),
    )
    for assay in IMAGE_ASSAYS
}
_WIDTH = Column("width", "int", "The image's width.", "px")
_HEIGHT = Column("height", "int", "The image's height.", "px")
_CONTENT_HASH = Column("content_hash", "text", "SHA-256 of the file.")
_PIXEL_SIZE = Column("pixel_size_um", "float", "The pixel size that the file records.", "µm")
IMAGES = {
    assay: Table(
        assay,
        "images",
        "images",
        "One row per image file.",
        (
            *ITEM,
            Column("site", "text", "The position within the well."),
            Column("channel", "text", "The channel, from the file name."),
            Column("plane", "text", "The z-plane, from the file name."),
            Column("sharpness", "float", "Measured where a field has several planes, to pick the sharpest."),
            _CONTENT_HASH,
            Column("size_bytes", "int", "The file's size.", "byte"),
            _WIDTH,
            _HEIGHT,
            Column("bit_depth", "int", "Bits per sample."),
            _PIXEL_SIZE,
            Column("mask_file", "text", "The supplied mask, relative to the plate folder."),
            Column("mask_hash", "text", "SHA-256 of the supplied mask."),
        ),
        per_item=True,
    )
    for assay in IMAGE_ASSAYS
}
MASKS = {
    assay: Table(
        assay,
        "masks",
        "masks",
        "One row per image, with where its outlines are.",
        (
            *ITEM,
            Column("model", "text", "The network that drew the outlines, or `supplied`."),
            Column("device", "text", "Where that network ran."),
            Column("n_objects", "int", "How many objects were outlined."),
            Column("focus", "float", "Sharpness of the image: lower is more blurred. Null where nothing is in view."),
            _WIDTH,
            _HEIGHT,
            _PIXEL_SIZE,
            Column("mask", "text", "A 16-bit PNG of object numbers, relative to results/."),
            Column("overlay", "text", "The image with numbered outlines, relative to results/."),
        ),
        per_item=True,
    )
    for assay in IMAGE_ASSAYS
}
TABLES = tuple(table for kind in (PLATE_MAP, SOURCES, SEGMENTATION_MODEL, IMAGES, MASKS) for table in kind.values())


def known_features(assay: str) -> tuple[str, ...] | None:
    """The columns taken from a supplied table. For cells, any numeric one is."""
    properties = tuple(column.name for column in afm_curves.PROPERTIES)
    return {"spheroid": tuple(spheroid.FEATURE_NAMES), "afm": properties}.get(assay)
