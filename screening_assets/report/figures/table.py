"""A small table, as a picture."""

from collections.abc import Sequence

import numpy as np

from screening_assets.report.palette import CONTROL
from screening_assets.report.panel import Panel, image_panel
from screening_assets.report.sketch import Sketch, text_width

_ROW_PX, _MARGIN_PX = 28, 12
_FULL_SHADE = np.array([107, 174, 214])


def table_panel(
    header: Sequence[str], rows: Sequence[Sequence[str]], title: str, caption: str, *, shading: np.ndarray | None = None
) -> Panel:
    """Each row starts with its name. `shading`, from 0 to 1, has a value for each of its other cells."""
    lines = [header, *rows]
    widths = [max(map(text_width, column)) + 2 * _MARGIN_PX for column in zip(*lines, strict=True)]
    edges = np.cumsum([0, *widths]).tolist()
    sketch = Sketch(edges[-1], _ROW_PX * len(lines) + 2)
    for (row, column), share in np.ndenumerate(np.empty((0, 0)) if shading is None else np.nan_to_num(shading)):
        box = (edges[column + 1], _ROW_PX * (row + 1), edges[column + 2], _ROW_PX * (row + 2))
        sketch.draw.rectangle(box, tuple(np.rint(255 + share * (_FULL_SHADE - 255)).astype(int).tolist()))
    for y in (_ROW_PX, _ROW_PX * len(lines)):
        sketch.draw.line([(0, y), (edges[-1], y)], fill=CONTROL)
    for row, (name, *cells) in enumerate(lines):
        sketch.text(_MARGIN_PX, _ROW_PX * (row + 0.5), name)
        for column, cell in enumerate(cells, 1):
            sketch.text(edges[column] + widths[column] / 2, _ROW_PX * (row + 0.5), cell, align="centre")
    return image_panel(sketch.image, title, caption)
