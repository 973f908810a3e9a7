"""A few of a plate's overlays on one small picture, for the Dagster UI."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw

from screening_assets.report.palette import INK

_TILE_PX = (320, 260)
_CAPTION_PX = 20
_COLUMNS, _ROWS = 3, 2


def contact_sheet(overlays: Sequence[Path]) -> bytes:
    """A JPEG of up to six overlays, spread evenly over those given, each under its image's name."""
    count = min(len(overlays), _COLUMNS * _ROWS)
    width, height = _TILE_PX
    sheet = Image.new("RGB", (width * min(count, _COLUMNS), height * -(-count // _COLUMNS)), "white")
    for index in range(count):
        path, left, top = overlays[index * len(overlays) // count], index % _COLUMNS * width, index // _COLUMNS * height
        with Image.open(path) as overlay:
            overlay.thumbnail((width - 4, height - _CAPTION_PX - 4))
            sheet.paste(overlay, (left, top + _CAPTION_PX))
        ImageDraw.Draw(sheet).text((left, top + 2), path.stem.rpartition("-")[0][-40:], INK, font_size=14)
    sheet.save(encoded := BytesIO(), "JPEG", quality=80)
    return encoded.getvalue()
