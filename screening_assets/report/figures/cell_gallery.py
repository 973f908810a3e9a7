"""Anomalous cells beside typical ones, cut from the stored overlays."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from screening_assets.report.figures.cell_conditions import choose
from screening_assets.report.style import INK, Panel, new_figure, plain, to_panel
from screening_assets.stats.grouping import CONDITION, group_rows

_TILE_PX, _GAP_PX, _CAPTION_PX = 104, 6, 26
_COLUMNS = 8
_MOST_CONDITIONS = 7


def gallery(examples: pd.DataFrame, masks: pd.DataFrame) -> Panel | None:
    """A row of cells per condition, all at one scale. `masks` has each source's `overlay` as an absolute path."""
    cells = examples.merge(masks[["plate", "source", "well", "overlay", "width"]], on=["plate", "source"])
    cells = cells.dropna(subset=["overlay", "box_top"])
    cells = cells[[Path(path).is_file() for path in cells["overlay"]]]
    if cells.empty:
        return None
    typical = cells["distance"].groupby(group_rows(cells, [*CONDITION, "is_comparator"])[0]).transform("median")
    shown, note = choose(cells, typical, _MOST_CONDITIONS)
    rows = [own.iloc[_spread(len(own))] for _, own in shown.groupby("place")]
    sizes = np.maximum(shown["box_bottom"] - shown["box_top"], shown["box_right"] - shown["box_left"])
    window = 1.25 * np.percentile(sizes, 85)

    across, down = _TILE_PX + _GAP_PX, _TILE_PX + _CAPTION_PX
    sheet = Image.new("RGB", (across * _COLUMNS, down * len(rows)), "white")
    figure, axes = new_figure(size=(11, 0.1 + 1.15 * len(rows)))
    for y, own in enumerate(rows):
        for x, cell in enumerate(own.to_dict("records")):
            sheet.paste(_crop(cell, window), (x * across, y * down))
            where = plain(cell["well"] or Path(cell["source"]).stem, width=9)
            text = f"{plain(cell['plate'], width=18)}\n{where} #{cell['object']:.0f}  D {cell['distance']:.1f}"
            axes.text(x * across, y * down + _TILE_PX + 1, text, va="top", fontsize=6, color=INK)
    axes.imshow(sheet)
    axes.set_anchor("E")
    axes.set_yticks(np.arange(len(rows)) * down + _TILE_PX / 2, [own["label"].iat[0] for own in rows])
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    caption = (
        "For each condition, cells from the 99th down to the 85th percentile of distance D; for each comparator, "
        f"typical cells. The cell meant is in the middle of its tile, which is {window:.0f} px wide. "
        "The plate, well and number find it in its overlay."
    )
    return to_panel(figure, "Anomalous cells beside typical ones", caption + note)


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _COLUMNS)).round().astype(int)


def _crop(cell: dict, window: float) -> Image.Image:
    with Image.open(cell["overlay"]) as overlay:
        scale = overlay.width / cell["width"]
        x, y = (cell["box_left"] + cell["box_right"]) / 2, (cell["box_top"] + cell["box_bottom"]) / 2
        box = [round(scale * edge) for edge in (x - window / 2, y - window / 2, x + window / 2, y + window / 2)]
        return overlay.crop((box[0], box[1], box[2], box[3])).resize((_TILE_PX, _TILE_PX), Image.Resampling.BICUBIC)
