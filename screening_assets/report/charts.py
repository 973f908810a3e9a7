"""The Vega-Lite phrases that the figures share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.report.figure import Row, Spec
from screening_assets.report.palette import CONTROL, INK, SHAPES

ROW_PX = 19
PLAIN = ",.3~r"
"""A format for ticks: three digits at most, and never in powers of ten."""
_AXES_PX = 45


def distinct(rows: Iterable[Row], field: str) -> list[Any]:
    """A column's values, in the order of their first rows."""
    return list(dict.fromkeys(row[field] for row in rows if row.get(field) is not None))


def quantity(field: str, title: str | None = None, *, axis: Spec | None = None, **scale: Any) -> Spec:
    """A channel for numbers. Its scale starts at zero only when asked to."""
    scale = scale if scale.get("type") == "log" else {"zero": False} | scale
    channel = {"field": field, "type": "quantitative", "title": title, "scale": scale}
    return channel | ({"axis": axis} if axis else {})


def as_given(field: str) -> Spec:
    """A channel whose values already are pixels, angles or colours."""
    return {"field": field, "type": "quantitative", "scale": None}


def names(field: str, order: Sequence[Any], title: str | None = None, **axis: Any) -> Spec:
    """An axis of names, in the given order."""
    look = {"ticks": False, "domain": False, "labelPadding": 5} | axis
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": list(order)}, "axis": look}


def legend(field: str, looks: Mapping[str, str], title: str | None = None) -> Spec:
    """A colour or shape channel that gives each name its look."""
    scale = {"domain": list(looks), "range": list(looks.values())}
    return {"field": field, "type": "nominal", "title": title, "scale": scale}


def colours_and_shapes(field: str, colours: Mapping[str, str], title: str | None = None) -> Spec:
    """Two channels with one legend, so that points can be told apart in grey too."""
    shapes = {name: SHAPES[index % len(SHAPES)] for index, name in enumerate(colours)}
    return {"color": legend(field, colours, title), "shape": legend(field, shapes, title)}


def log_legend(values: Sequence[float] | pd.Series) -> Spec:
    """Three labels for a colour bar on a log scale. Vega's own are powers of ten, of which there may be none."""
    ticks = np.geomspace(np.nanmin(values), np.nanmax(values), 9)[[1, 4, 7]]
    return {"format": PLAIN, "values": sorted({float(f"{tick:.2g}") for tick in ticks})}


def diverging(field: str, title: str | list[str], reach: float, **scale: Any) -> Spec:
    """Blue below zero and red above."""
    look = {"scheme": "redblue", "reverse": True, "domain": [-reach, reach], "clamp": True} | scale
    return {"field": field, "type": "quantitative", "title": title, "scale": look, "legend": {"gradientLength": 110}}


OWN_COLOUR: Spec = {"field": "_colour", "type": "nominal", "scale": None}


def layer(mark: str | Spec, *, part: str | None = None, **encoding: Any) -> Spec:
    """Marks for all rows, or for those of one `part`."""
    only = {"transform": [{"filter": {"field": "part", "equal": part}}]} if part else {}
    return only | {"mark": mark, "encoding": encoding}


def guide(channel: str, value: float) -> Spec:
    """A dashed line across the plot, at a value of `x` or `y`."""
    mark = {"type": "rule", "color": CONTROL, "strokeDash": [3, 3], "strokeWidth": 0.8}
    once = [{"aggregate": [{"op": "count", "as": "_rows"}]}]
    return {"transform": once, "mark": mark, "encoding": {channel: {"datum": value, "type": "quantitative"}}}


def plot(*layers: Spec, width: float = 300, height: float = 220) -> Spec:
    """Layers on one pair of axes."""
    return {"width": width, "height": height, "layer": list(layers)}


def panels(inner: Spec, by: str, order: Sequence[Any], *, columns: int = 3, free: Sequence[str] = ()) -> Spec:
    """A plot for each value of a column, which may hold two lines. The scales in `free` are each panel's own.

    The page shows fewer columns where there is no room for `panel_px` each.
    """
    if len(order) == 0:
        return inner
    header = {"labelExpr": "split(datum.value, '\\n')"}
    return {
        "facet": {"field": by, "type": "nominal", "title": None, "sort": list(order), "header": header},
        "columns": columns,
        "spec": inner,
        "resolve": {"scale": dict.fromkeys(free, "independent"), "axis": {"x": "independent"}},
        "usermeta": {"panel_px": inner["width"] + _AXES_PX},
    }


def intervals(rows: Sequence[Row], x: Spec, *more: Spec, width: float = 300) -> Spec:
    """A line per `condition`: a dot at `x` and a bar from `low` to `high`, in its `_colour`."""
    order = distinct(rows, "condition")
    y = names("condition", order)
    return plot(
        *more,
        layer(
            {"type": "rule", "strokeWidth": 1.6}, x=x | {"field": "low"}, x2={"field": "high"}, y=y, color=OWN_COLOUR
        ),
        layer({"type": "point", "size": 45, "stroke": INK, "strokeWidth": 0.4}, x=x, y=y, color=OWN_COLOUR),
        width=width,
        height=ROW_PX * len(order),
    )


def matrix(rows: Sequence[Row], *, x: str, y: str, colour: Spec, cell_px: tuple[float, float] = (15, 17)) -> Spec:
    """A coloured square for each row."""
    across, down = distinct(rows, x), distinct(rows, y)
    squares = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.5},
        x=names(x, across, labelAngle=-55, labelFontSize=10),
        y=names(y, down),
        color=colour,
    )
    return plot(squares, width=cell_px[0] * len(across), height=cell_px[1] * len(down))
