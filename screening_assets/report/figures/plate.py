"""A plate's wells as a heat map."""

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image

from screening_assets.ingest.wells import ROW_LETTERS
from screening_assets.report.labels import printable, time_label
from screening_assets.report.palette import CONTROL, DIVERGING, INK
from screening_assets.report.panel import Panel, image_panel
from screening_assets.report.sketch import LINE_PX, Sketch
from screening_assets.stats.grouping import group_rows, median
from screening_assets.stats.positions import plate_format, robust_sd, well_positions

_MOST_READOUTS = 4
_GRID_PX, _LABEL_PX, _KEY_PX = 432, 30, 56
_UNUSED = (228, 230, 233)
_LEAST_REACH = 4


def plate_heat_map(replicates: pd.DataFrame, *, alarms: str = "") -> Panel | None:
    """One plate's `replicates` at its last time point, or None if it has no wells.

    The readouts shown are those that `alarms`, the text of its failed checks, names, then those that weigh most.
    """
    wells = replicates[(replicates["replicate"] == "well") & (replicates["weight"] > 0) & replicates["score"].notna()]
    if wells.empty:
        return None
    last = wells["time_h"].max()
    wells = wells if np.isnan(last) else wells[wells["time_h"] == last]
    readouts = wells.sort_values("weight", ascending=False, kind="stable")["readout"].unique()
    readouts = sorted(readouts, key=lambda name: f" in {name}" not in alarms)[:_MOST_READOUTS]
    shape = plate_format(*well_positions(wells["replicate_id"].unique()))

    pitch = _GRID_PX // shape[1]
    width, height = _LABEL_PX + _GRID_PX + _KEY_PX, 3 * LINE_PX + pitch * shape[0] + 10
    sketch = Sketch(width * min(len(readouts), 2), height * -(-len(readouts) // 2))
    when = "" if np.isnan(last) else f" at {time_label(last)}"
    for index, readout in enumerate(readouts):
        left, top = index % 2 * width + _LABEL_PX, index // 2 * height + 3 * LINE_PX
        sketch.text(left, top - 2.1 * LINE_PX, f"{printable(readout)}{when}, in SDs from the controls")
        _draw_plate(sketch, wells[wells["readout"] == readout], shape, left=left, top=top, pitch=pitch)
    caption = (
        "Each well's score less the median of its group's controls, in robust standard deviations between wells. "
        "A ring marks a control and a cross a positive; grey wells have no score."
    )
    return image_panel(sketch.image, f"Plate {replicates['plate'].iloc[0]}", caption)


def _deviations(wells: pd.DataFrame) -> np.ndarray:
    scores = wells["score"].to_numpy()
    group, first = group_rows(wells, ["group"])
    centre = median(group, np.where(wells["role"] == "control", scores, np.nan), len(first))
    centre = np.where(np.isnan(centre), median(group, scores, len(first)), centre)[group]
    condition = group_rows(wells, ["treatment", "dose", "group"])[0]
    noise = robust_sd(scores, condition) or robust_sd(scores, group) or 1.0
    return (scores - centre) / noise


def _draw_plate(
    sketch: Sketch, wells: pd.DataFrame, shape: tuple[int, int], *, left: int, top: int, pitch: int
) -> None:
    deviations = _deviations(wells)
    reach = max(_LEAST_REACH, np.ceil(np.percentile(np.abs(deviations), 90)))
    colours = matplotlib.colormaps[DIVERGING]
    rows, columns = well_positions(wells["replicate_id"].to_numpy())
    grid = np.full((*shape, 3), _UNUSED, np.uint8)
    grid[rows, columns] = colours(0.5 + deviations / reach / 2, bytes=True)[:, :3]
    pixels = grid.repeat(pitch, axis=0).repeat(pitch, axis=1)
    pixels[::pitch] = pixels[:, ::pitch] = 255
    sketch.image.paste(Image.fromarray(pixels), (left, top))

    radius = max(pitch // 6, 2)
    for row, column, role, deviation in zip(rows, columns, wells["role"], deviations, strict=True):
        x, y = left + pitch * (column + 0.5), top + pitch * (row + 0.5)
        ink = "white" if abs(deviation) > 0.6 * reach else INK
        if role == "control":
            sketch.draw.ellipse((x - radius, y - radius, x + radius, y + radius), outline=ink)
        elif role == "positive":
            sketch.draw.line([(x - radius, y), (x + radius, y), (x, y), (x, y - radius), (x, y + radius)], fill=ink)
    for row in range(0, shape[0], -(-16 // pitch)):
        sketch.text(left - 4, top + pitch * (row + 0.5), ROW_LETTERS[row], align="right", colour=CONTROL)
    for column in range(0, shape[1], -(-24 // pitch)):
        sketch.text(left + pitch * (column + 0.5), top - 9, str(column + 1), align="centre", colour=CONTROL)

    key_left, key_height = left + _GRID_PX + 8, min(len(pixels), 160)
    key = colours(np.linspace(1, 0, key_height), bytes=True)[:, None, :3].repeat(10, axis=1)
    sketch.image.paste(Image.fromarray(key), (key_left, top))
    for y, label in ((7, f"+{reach:g}"), (key_height / 2, "0"), (key_height - 7, f"−{reach:g}")):
        sketch.text(key_left + 13, top + y, label)
