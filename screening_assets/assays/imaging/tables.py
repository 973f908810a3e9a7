"""The tables of the assays that outline objects in images."""

from functools import cache

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import ITEM

_WIDTH = Column("width", "int", "The image's width.", "px")
_HEIGHT = Column("height", "int", "The image's height.", "px")
_CONTENT_HASH = Column("content_hash", "text", "SHA-256 of the file.")
_PIXEL_SIZE = Column("pixel_size_um", "float", "The pixel size that the file records.", "µm")


@cache
def model_table(assay: str) -> Table:
    """A row per network."""
    return Table(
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


@cache
def images_table(assay: str) -> Table:
    """A row per image."""
    return Table(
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


@cache
def masks_table(assay: str) -> Table:
    """A row per outlined image."""
    return Table(
        assay,
        "masks",
        "masks",
        "One row per image, with where its outlines are.",
        (
            *ITEM,
            Column("model", "text", "The network that drew the outlines, or `supplied`."),
            Column("device", "text", "Where that network ran."),
            Column("pixel_hash", "text", "A hash of the pixels, by which the same picture is known in another format."),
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


def tables(assay: str) -> tuple[Table, ...]:
    """The tables that every imaging assay has."""
    return model_table(assay), images_table(assay), masks_table(assay)
