"""Anomalous cells beside typical ones, cut from the stored overlays."""

import numpy as np
import pandas as pd

from screening_assets.report.figure import Figure, records
from screening_assets.report.figures.conditions import choose
from screening_assets.report.figures.gallery import IMAGE, box_sides, calibrated, gallery
from screening_assets.stats.grouping import CONDITION, group_rows

_COLUMNS = 6
_MOST_CONDITIONS = 4


def anomalous_cells(examples: pd.DataFrame, images: pd.DataFrame) -> Figure | None:
    """A row of cells per condition, all at one scale."""
    cells = examples.dropna(subset="box_top").merge(images[IMAGE], on=["plate", "source"])
    if cells.empty:
        return None
    typical = cells["distance"].groupby(group_rows(cells, [*CONDITION, "is_comparator"])[0]).transform("median")
    shown, note = choose(cells, typical, _MOST_CONDITIONS)
    tiles = [
        cell
        | {
            "label": cell["condition"],
            "note": f"{cell['well'] or cell['file']} #{cell['object']:.0f}, distance {cell['distance']:.1f}",
            "centred": True,
        }
        for _, own in shown.groupby("place")
        for cell in records(own.iloc[np.linspace(0, len(own) - 1, min(len(own), _COLUMNS)).round().astype(int)])
    ]
    caption = (
        "For each condition, cells from the 99th down to the 85th percentile of distance from the unit space; for each "
        "comparator, typical cells. The cell meant is in the middle of its tile."
    )
    window = 1.25 * np.percentile(box_sides(shown), 85)
    return gallery("Anomalous cells beside typical ones", caption + note, tiles, window=window, in_um=calibrated(shown))
