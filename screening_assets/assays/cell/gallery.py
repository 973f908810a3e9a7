"""Anomalous cells beside typical ones, cut from the stored overlays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from screening_assets.report.figures.conditions import choose
from screening_assets.report.figures.gallery import Strip, box_sides, cut_tile, draw_strips
from screening_assets.report.labels import printable
from screening_assets.report.palette import Palette
from screening_assets.report.panel import Panel, image_panel
from screening_assets.stats.grouping import CONDITION, group_rows

_TILE_PX = 112
_COLUMNS = 8
_MOST_CONDITIONS = 7


def gallery(examples: pd.DataFrame, masks: pd.DataFrame, palette: Palette) -> Panel | None:
    """A row of cells per condition, all at one scale. `masks` has each source's `overlay` as an absolute path."""
    cells = examples.merge(masks[["plate", "source", "well", "overlay", "width"]], on=["plate", "source"])
    cells = cells.dropna(subset=["overlay", "box_top"])
    cells = cells[[Path(path).is_file() for path in cells["overlay"]]]
    if cells.empty:
        return None
    typical = cells["distance"].groupby(group_rows(cells, [*CONDITION, "is_comparator"])[0]).transform("median")
    shown, note = choose(cells, typical, _MOST_CONDITIONS)
    window = 1.25 * np.percentile(box_sides(shown), 85)

    def tile(cell: dict[str, Any]) -> tuple[Image.Image, str, str]:
        where = f"{printable(cell['well'] or Path(cell['source']).stem, width=9)} #{cell['object']:.0f}"
        picture = cut_tile(cell, window_px=window, tile_px=_TILE_PX)
        return picture, printable(cell["plate"], width=18), f"{where}  D {cell['distance']:.1f}"

    rows = [own.iloc[_spread(len(own))].to_dict("records") for _, own in shown.groupby("place")]
    sheet = draw_strips([Strip(row[0]["label"], palette[row[0]["treatment"]], list(map(tile, row))) for row in rows])
    caption = (
        "For each condition, cells from the 99th down to the 85th percentile of distance D; for each comparator, "
        f"typical cells. The cell meant is in the middle of its tile, which is {window:.0f} px wide. "
        "The plate, well and number find it in its overlay."
    )
    return image_panel(sheet, "Anomalous cells beside typical ones", caption + note)


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _COLUMNS)).round().astype(int)
