"""Drawing with Pillow, for pictures that are many or mostly text, where matplotlib would be too slow."""

from functools import cache, lru_cache
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

from screening_assets.report.labels import FONT_FILE
from screening_assets.report.palette import INK

FONT_PX = 13
LINE_PX = 17


@cache
def _font(font_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT_FILE, font_px, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=4096)
def _lettering(text: str, font_px: int = FONT_PX) -> Image.Image:
    mask = Image.new("L", (int(_font(font_px).getlength(text)) + 2, LINE_PX))
    ImageDraw.Draw(mask).text((0, (FONT_PX - font_px) // 2), text, fill=255, font=_font(font_px))
    return mask


def text_width(text: str) -> int:
    """How many pixels one line of text takes."""
    return _lettering(text).width


class Sketch:
    """A white picture. `draw` has Pillow's shapes."""

    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), "white")
        self.draw = ImageDraw.Draw(self.image)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        *,
        align: Literal["left", "centre", "right"] = "left",
        colour: str = INK,
        font_px: int = FONT_PX,
    ) -> None:
        """Write one line, with its middle at height `y`."""
        mask = _lettering(text, font_px)
        left = x - mask.width * {"left": 0, "centre": 0.5, "right": 1}[align]
        self.image.paste(colour, (round(left), round(y - LINE_PX / 2)), mask)
