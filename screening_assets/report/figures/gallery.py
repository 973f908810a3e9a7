"""Objects cut from the stored overlays, and laid out in rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from screening_assets.report.palette import OTHER
from screening_assets.report.sketch import Sketch, text_width

_GAP_PX, _LINE_PX, _SMALL_FONT_PX = 4, 12, 10


class Strip(NamedTuple):
    """A row of equal tiles, each with two lines of text."""

    name: str
    colour: str
    tiles: Sequence[tuple[Image.Image, str, str]]


def box_sides(rows: Any) -> Any:
    """The longer side of each object's bounding box."""
    return np.maximum(rows["box_bottom"] - rows["box_top"], rows["box_right"] - rows["box_left"])


def cut_tile(row: Mapping[str, Any], *, window_px: float, tile_px: int) -> Image.Image:
    """The square about an object's box, from its `overlay` of an image that is `width` wide. Grey if that is gone."""
    centre = np.array([row["box_left"] + row["box_right"], row["box_top"] + row["box_bottom"]]) / 2
    try:
        with Image.open(row["overlay"]) as overlay:
            corners = np.r_[centre - window_px / 2, centre + window_px / 2] * overlay.width / row["width"]
            return overlay.crop(tuple(corners.round().astype(int))).resize((tile_px, tile_px), Image.Resampling.LANCZOS)
    except OSError:
        return Image.new("RGB", (tile_px, tile_px), OTHER)


def draw_strips(strips: Sequence[Strip]) -> Image.Image:
    """The strips one under another, each behind its name and a bar of its colour."""
    side = strips[0].tiles[0][0].width
    left = max(text_width(strip.name) for strip in strips) + 4 * _GAP_PX
    across, down = side + _GAP_PX, side + 2 * (_LINE_PX + _GAP_PX)
    sketch = Sketch(left + across * max(len(strip.tiles) for strip in strips), down * len(strips))
    for line, strip in enumerate(strips):
        top = line * down
        sketch.text(left - 3 * _GAP_PX, top + side / 2, strip.name, align="right")
        sketch.draw.rectangle((left - 2 * _GAP_PX, top, left - _GAP_PX, top + side), strip.colour)
        for column, (tile, *texts) in enumerate(strip.tiles):
            sketch.image.paste(tile, (left + column * across, top))
            for number, text in enumerate(texts):
                y = top + side + _GAP_PX + (number + 0.5) * _LINE_PX
                sketch.text(left + column * across, y, text, font_px=_SMALL_FONT_PX)
    return sketch.image
