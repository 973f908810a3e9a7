"""A few of a plate's overlays on one small picture."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from PIL import Image

_TILE_PX = (320, 240)
_COLUMNS, _ROWS = 3, 2


def contact_sheet(overlays: Sequence[Path]) -> bytes:
    """A JPEG of up to six overlays, spread evenly over those given."""
    count = min(len(overlays), _COLUMNS * _ROWS)
    width, height = _TILE_PX
    sheet = Image.new("RGB", (width * min(count, _COLUMNS), height * -(-count // _COLUMNS)), "white")
    for index in range(count):
        with Image.open(overlays[index * len(overlays) // count]) as overlay:
            overlay.thumbnail((width - 4, height - 4))
            sheet.paste(overlay, (index % _COLUMNS * width, index // _COLUMNS * height))
    sheet.save(encoded := BytesIO(), "JPEG", quality=80)
    return encoded.getvalue()
