"""Images side by side, at one scale and with scale bars."""

import math
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.report import tiles
from screening_assets.report.figure import Figure, Row
from screening_assets.report.labels import number, one_line
from screening_assets.report.palette import CONTROL

BOX = ["box_left", "box_top", "box_right", "box_bottom"]
IMAGE = ["plate", "source", "file", "well", "overlay", "mask", "width", "height", "um_per_px"]
"""What a tile needs of `AssayResults.images`."""

_SHOWN_PX = 164
_STORED_PX = 224
_MARGIN_PX = 7
_LETTERS_ACROSS = 28
_cut = lru_cache(maxsize=64)(tiles.cut)


def box_sides(rows: pd.DataFrame) -> pd.Series:
    """The longer side of each object's bounding box, in µm where every row's pixel size is known and else in pixels."""
    sides = np.maximum(rows["box_bottom"] - rows["box_top"], rows["box_right"] - rows["box_left"])
    return sides * rows["um_per_px"] if calibrated(rows) else sides


def calibrated(rows: pd.DataFrame) -> bool:
    """Whether these images can be shown at one scale in µm."""
    return bool(rows["um_per_px"].notna().all())


def gallery(
    title: str, caption: str, objects: Sequence[Row], *, window: float, in_um: bool, columns: int = 6
) -> Figure | None:
    """A square of side `window` about each object, or None if no image is left to show.

    Each object has `IMAGE`, a `label`, perhaps a `note`, and a `BOX` unless its image's centre is meant.
    """
    bar = _round_down(window / 3)
    bar_label = f"{number(bar)} {'µm' if in_um else 'px'}"
    rows: list[Row] = [
        {
            "_place": place,
            "_image": image,
            "_label": textwrap.wrap(one_line(row["label"], width=50), _LETTERS_ACROSS)[:2],
            "_where": one_line(row.get("note") or f"{row['plate']}, {row['well'] or row['file']}", width=32),
            **{name: row.get(name) for name in ("label", "plate", "well", "file", "object")},
        }
        for place, row in enumerate(objects)
        if (image := _cut(_crop(row, window / row["um_per_px"] if in_um else window)))
    ]
    if not rows:
        return None

    def mark(kind: str, x: float, y: float, encoding: dict[str, Any], **look: Any) -> dict[str, Any]:
        return {"mark": {"type": kind, "x": x, "y": y} | look, "encoding": encoding}

    right, bottom = _SHOWN_PX - _MARGIN_PX, _SHOWN_PX - _MARGIN_PX
    left = right - _SHOWN_PX * bar / window
    backing = min(left, right - 6 * len(bar_label)) - 3
    lines = max(len(row["_label"]) for row in rows)
    square = {"width": _SHOWN_PX, "height": _SHOWN_PX}
    layers = [
        mark("image", 0, 0, {"url": {"field": "_image"}}, align="left", baseline="top", **square),
        mark("rect", backing, bottom - 16, {}, x2=right + 3, y2=bottom + 4, color="white", opacity=0.8),
        mark("rect", left, bottom - 1.5, {}, x2=right, y2=bottom + 1.5, color="black"),
        mark("text", right, bottom - 8, {}, text=bar_label, align="right", fontSize=10, color="black"),
        mark("text", 0, 4 - 12 * lines, {"text": {"field": "_label"}}, align="left", fontWeight="bold", lineHeight=12),
        mark("text", 0, _SHOWN_PX + 9, {"text": {"field": "_where"}}, align="left", fontSize=10, color=CONTROL),
    ]
    spec = {
        "facet": {
            "field": "_place",
            "type": "ordinal",
            "header": {"labelExpr": "''", "labelFontSize": 0, "labelPadding": 0},
            "title": None,
        },
        "columns": columns,
        "spacing": {"row": 12, "column": 6},
        "spec": square | {"layer": layers},
        "usermeta": {"panel_px": _SHOWN_PX + 6},
    }
    return Figure(title, caption, spec, rows)


def _crop(row: Row, window_px: float) -> tiles.Crop:
    size = np.array([row["width"], row["height"]])
    centre = size / 2
    if row.get("box_left") is not None:
        centre = np.reshape([row[side] for side in BOX], (2, 2)).mean(axis=0)
    if not row.get("centred"):
        reach = np.minimum(window_px, size) / 2
        centre = centre.clip(reach, size - reach)
    left, top = (centre - window_px / 2).tolist()
    box = (left, top, left + window_px, top + window_px)
    return tiles.Crop(Path(row["overlay"]), Path(row["mask"]), row["width"], box, (_STORED_PX, _STORED_PX))


def _round_down(length: float) -> float:
    power = 10.0 ** math.floor(math.log10(length))
    return max(step * power for step in (1, 2, 5) if step * power <= length * 1.0001)
