"""The `Panel` that the report and the Dagster UI both show, and the look of the figures that become one.

Figures are made without pyplot, so drawing needs no display.
"""

import io
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from screening_assets.report.palette import (
    CONTROL,
    SEQUENTIAL,
)

DPI = 110


_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": CONTROL,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "image.cmap": SEQUENTIAL,
    # Hinting takes a tenth of the time of drawing.
    "text.hinting": "no_hinting",
}


@dataclass(frozen=True)
class Panel:
    """A finished figure. The title and the caption are plain text."""

    title: str
    caption: str
    png: bytes


def styled() -> AbstractContextManager[None]:
    """Our look, within this block only. A notebook's own settings neither change nor show in our figures."""
    return matplotlib.style.context(["default", _STYLE])


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 4.2), **options: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its axes, as `Figure.subplots(rows, columns, **options)` gives them."""
    figure = Figure(figsize=size, dpi=DPI, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def to_panel(figure: Figure, title: str, caption: str) -> Panel:
    """Draw a figure."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return image_panel(np.asarray(canvas.buffer_rgba())[..., :3], title, caption)


def image_panel(rgb: np.ndarray | Image.Image, title: str, caption: str) -> Panel:
    """A panel of a picture that is already drawn, as 8-bit RGB."""
    image = rgb if isinstance(rgb, Image.Image) else Image.fromarray(rgb)
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return Panel(title, caption, buffer.getvalue())
