"""Reading what a report's pages hold, and what its figures draw."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from screening_assets.report.blocks import Choice, Fault
from screening_assets.report.contents import Contents
from screening_assets.report.figure import Figure

MARKUP = "=<script>document.title='ran'</script><img src=x onerror=alert(1)>\\\""
CHINESE = "紫杉醇"


def pages_of(study):
    """Every page by its address. None may have a fault."""
    pages = {page.address: page for page in Contents(study).pages()}
    assert [block for page in pages.values() for block in page.blocks if isinstance(block, Fault)] == []
    return pages


def titled(blocks):
    """Figures and tables by their titles."""
    shown = [
        each
        for block in blocks
        for each in (block.figures.values() if isinstance(block, Choice) else [getattr(block, "figure", block)])
    ]
    return {block.title: block for block in shown if hasattr(block, "title")}


def texts(figure):
    """The lines of text in a figure's SVG."""
    root = ElementTree.fromstring(figure.svg)
    return [each.text for each in root.iter() if each.tag.endswith(("}text", "}tspan")) and each.text]


def draw_all(blocks):
    """Each figure's texts by its title. Every one must draw, and have no number that is none."""
    drawn = {title: texts(block) for title, block in titled(blocks).items() if isinstance(block, Figure)}
    assert not {"NaN", "null", "undefined", "nan", "None"}.intersection(
        text for each in drawn.values() for text in each
    )
    return drawn


def pixels(data_address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data_address.partition(",")[2])))).astype(int)
