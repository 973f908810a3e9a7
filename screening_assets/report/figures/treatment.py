"""One treatment at a glance."""

import numpy as np
import pandas as pd

from screening_assets.report.labels import condition_name, printable
from screening_assets.report.palette import CONTROL, INK, Palette
from screening_assets.report.panel import Panel, image_panel
from screening_assets.report.sketch import Sketch, text_width

_MOST_ROWS = 24
_ROW_PX, _BAR_PX, _MARGIN_PX = 22, 220, 10
_SIGNIFICANT = 0.05
_AXIS = "Largest shift, in SDs between replicates"
_CAPTION = (
    "Each condition's effect: the largest shift of any tested readout, in standard deviations between replicates. "
    "A filled bar has p < 0.05, before the correction for testing many conditions."
)


def treatment_picture(effects: pd.DataFrame, palette: Palette | None = None) -> Panel:
    """A bar per condition of one treatment's `effects` or `hits`. A long time course shows its last time points."""
    columns = ("treatment", "group", "time_h", "dose", "unit", "effect", "readout", "difference", "p_value")
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*(effects[name] for name in columns), strict=True)]
    name = rows[0]["treatment"] if rows else ""
    rows.sort(key=lambda row: (np.nan_to_num(row["time_h"]), row["group"] or "", np.nan_to_num(row["dose"])))
    more = f" (last {_MOST_ROWS} of {len(rows)} conditions)" if len(rows) > _MOST_ROWS else ""
    rows = rows[-_MOST_ROWS:]

    title = printable(name, width=48) + more if rows else "A control: other treatments are compared with it"
    labels = [printable(condition_name(row, treatment=False), width=40) for row in rows]
    notes = [_note(row) for row in rows]
    left = max(map(text_width, labels), default=0) + 2 * _MARGIN_PX
    width = max(left + _BAR_PX + max(map(text_width, notes), default=0), text_width(title), left + text_width(_AXIS))
    bottom = _ROW_PX * (len(rows) + 1) + _MARGIN_PX
    sketch = Sketch(width + 2 * _MARGIN_PX, bottom + 2 * _ROW_PX * bool(rows))
    sketch.text(_MARGIN_PX, 0.7 * _ROW_PX, title)
    if not rows:
        return image_panel(sketch.image, name, _CAPTION)

    largest = max((row["effect"] for row in rows if row["effect"] > 0), default=0)
    reach = next(step * 10**power for power in range(1, 309) for step in (1, 2, 5) if step * 10**power >= largest)
    colour = palette[name] if palette else INK
    for index, (row, label, note) in enumerate(zip(rows, labels, notes, strict=True)):
        y = _ROW_PX * (index + 1.5) + _MARGIN_PX / 2
        sketch.text(left - _MARGIN_PX, y, label, align="right")
        sketch.text(left + _BAR_PX + _MARGIN_PX, y, note, colour=INK if row["p_value"] < _SIGNIFICANT else CONTROL)
        if row["effect"] > 0:
            box = (left, y - 7, left + _BAR_PX * row["effect"] / reach, y + 7)
            sketch.draw.rectangle(box, fill=colour if row["p_value"] < _SIGNIFICANT else None, outline=colour)
    sketch.draw.line([(left, _ROW_PX + 4), (left, bottom), (left + _BAR_PX, bottom)], fill=CONTROL)
    for share in (0, 0.5, 1):
        x = left + share * _BAR_PX
        sketch.draw.line([(x, bottom), (x, bottom + 3)], fill=CONTROL)
        sketch.text(x, bottom + 13, f"{share * reach:g}", align="centre")
    sketch.text(left, bottom + 31, _AXIS)
    return image_panel(sketch.image, name, _CAPTION)


def _note(row: dict) -> str:
    if pd.isna(row["p_value"]):
        return "not tested"
    direction = "up" if row["difference"] > 0 else "down"
    return f"{printable(row['readout'], width=28)} {direction}, p = {row['p_value']:.2g}"
