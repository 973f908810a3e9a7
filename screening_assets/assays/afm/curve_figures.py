"""Force curves with their fits, and maps of stiffness."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec, records
from screening_assets.report.labels import capital, condition_name, one_line
from screening_assets.report.palette import INK, OTHER, Palette
from screening_assets.stats.grouping import CONDITION

MOST_CURVES = 8
_CURVE = ["plate", "source", "curve"]
_DRAWN = [*_CURVE, *CONDITION, "role", "status", "hold", "time_s", "indentation_m", "force_n", "fit_n", "hertz_n"]
_LINEAR_S = 0.05
_TICKS_S = (-100, -10, -1, 0, 0.1, 1, 10, 100)
_MOST_MAPS = 4
_MOST_PIXELS_ACROSS = 48
_MAP_PX = 190

Trace = list[Row]


def traces_of(table: pd.DataFrame) -> list[Trace]:
    """The points of each curve of `fit_traces`, controls first. Of a curve with several holds, the first."""
    table = table.reindex(columns=_DRAWN)
    hold = table["hold"].astype(float).fillna(0)
    first_hold = hold == hold.groupby([table[name] for name in _CURVE]).transform("min")
    curves: dict[tuple, Trace] = {}
    for point in records(table[first_hold].sort_values("time_s", kind="stable")):
        curves.setdefault(tuple(point[name] for name in _CURVE), []).append(point)
    return sorted(
        curves.values(), key=lambda curve: (curve[0]["role"] != "control", curve[0]["plate"], curve[0]["source"])
    )


def in_turns(curves: Sequence[Trace], by: str) -> list[Trace]:
    """One curve for each value of a column, then a second for each, and so on."""
    keys = pd.Series([curve[0][by] for curve in curves], dtype=object).fillna("")
    return [curves[at] for at in np.argsort(keys.groupby(keys).cumcount().to_numpy(), kind="stable")]


def fitted_curves(curves: Sequence[Trace], palette: Palette) -> Iterator[Figure]:
    """These curves' approaches with the Hertz fit, and their holds with the Maxwell fit."""
    if approaches := [curve for curve in curves if any(point["hertz_n"] is not None for point in curve)]:
        rows = [
            _point(point, "hertz_n", curve=name, indentation_um=1e6 * point["indentation_m"], _colour=colour)
            for curve, name, colour in _named(approaches, palette)
            for point in curve
            if point["time_s"] <= 0 and point["indentation_m"] is not None
        ]
        spec = _panels(rows, charts.quantity("indentation_um", "Indentation (µm)", nice=False), residuals=False)
        caption = "Example curves: the force as the tip presses into the cell (dots), and the Hertz fit (line)."
        yield Figure("Indentation and the Hertz fit", caption, spec, rows)
    if holds := [curve for curve in curves if any(point["fit_n"] is not None for point in curve)]:
        caption = (
            "Example curves: the force above the baseline (dots, each the mean of neighbouring samples), the Maxwell "
            "fit (line), and below them their difference. The hold starts at time 0, and the time axis is logarithmic "
            "away from it."
        )
        yield _over_time("Stress relaxation and the Maxwell fit", caption, _named(holds, palette))


def left_out_curves(curves: Sequence[Trace], palette: Palette) -> Figure:
    """An example of each reason for leaving a curve out."""
    caption = "Examples of curves that gave no properties, each under its status, with the fit where one was tried."
    return _over_time("Curves that were left out", caption, _named(curves, palette, by_status=True), residuals=False)


def _named(curves: Sequence[Trace], palette: Palette, *, by_status: bool = False) -> list[tuple[Trace, str, str]]:
    named = []
    for number, curve in enumerate(curves, 1):
        first = curve[0]
        title = capital(first["status"].replace("_", " ")) if by_status else condition_name(first) or "No treatment"
        where = one_line(f"{first['plate']}/{first['source']}", width=36)
        named.append((curve, f"{number}. {one_line(title, width=28)}\n{where}", palette[first["treatment"]]))
    return named


def _point(point: Row, fit: str, **more: object) -> Row:
    if point[fit] is None or point["force_n"] is None:
        return more | {"force_nn": point["force_n"] and 1e9 * point["force_n"]}
    force, fitted = 1e9 * point["force_n"], 1e9 * point[fit]
    return more | {"force_nn": force, "fit_nn": fitted, "residual_pn": 1e3 * (force - fitted)}


def _over_time(title: str, caption: str, named: list[tuple[Trace, str, str]], *, residuals: bool = True) -> Figure:
    rows = [
        _point(point, "fit_n", curve=name, time_s=point["time_s"], _colour=colour)
        for curve, name, colour in named
        for point in curve
    ]
    axis = {"values": _TICKS_S, "format": charts.PLAIN}
    x = charts.quantity("time_s", "Time (s)", axis=axis, type="symlog", constant=_LINEAR_S, nice=False, padding=5)
    return Figure(title, caption, _panels(rows, x, residuals=residuals), rows)


def _panels(rows: list[Row], x: Spec, *, residuals: bool) -> Spec:
    force, dot = charts.quantity("force_nn", "Force (nN)"), {"type": "point", "size": 12}
    fit = charts.layer({"type": "line", "color": INK, "strokeWidth": 1}, x=x, y=force | {"field": "fit_nn"})
    inner = charts.plot(charts.layer(dot, x=x, y=force, color=charts.OWN_COLOUR), fit, width=185, height=135)
    spec = charts.panels(inner, "curve", charts.distinct(rows, "curve"), columns=4)
    if residuals:
        for each in inner["layer"]:
            each["encoding"]["x"] = x | {"axis": None}
        y = charts.quantity("residual_pn", "Diff. (pN)", axis={"tickCount": 2})
        below = charts.plot(charts.layer(dot, x=x, y=y, color=charts.OWN_COLOUR), width=185, height=45)
        spec |= {"spec": {"vconcat": [inner, below], "spacing": 6}, "resolve": {}}
        spec["facet"]["header"]["labelAnchor"] = "start"
    spec["facet"]["header"]["labelFontSize"] = 10
    return spec


def mapped_files(fits: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of `curve_fits` of each file that holds a grid of curves, controls first."""
    placed = fits.dropna(subset=["x_m", "y_m"])
    files = (
        rows for _, rows in placed[placed.duplicated(["plate", "source"], keep=False)].groupby(["plate", "source"])
    )
    grids = (rows for rows in files if rows["e_hertz_pa"].gt(0).any() and rows.duplicated("x_m").any())
    return sorted(
        (rows for rows in grids if rows["x_m"].nunique() > 1), key=lambda rows: rows["role"].iloc[0] != "control"
    )


def stiffness_maps(files: Sequence[pd.DataFrame]) -> Figure:
    """The first few of these maps, on one colour scale."""
    rows: list[Row] = []
    for number, curves in enumerate(files[:_MOST_MAPS], 1):
        first = curves.iloc[0]
        place = 1e6 * (curves[["x_m", "y_m"]] - curves[["x_m", "y_m"]].min()).round(12)
        across = place.nunique()
        step = (place.max() / (across - 1).clip(lower=1)).replace(0, np.nan).fillna(place["x_m"].max())
        merged = -(-across // _MOST_PIXELS_ACROSS)
        pixel = (place / step).round() // merged * merged * step
        stiffness = curves["e_hertz_pa"].where((curves["status"] == "ok") & (curves["e_hertz_pa"] > 0))
        name = f"{number}. {one_line(condition_name(first), width=28)}\n{one_line(first['source'], width=32)}"
        dx, dy = (merged * step).tolist()
        rows += [
            {"map": name, "x_um": x, "y_um": y, "_x2": x + dx, "_y2": y + dy, "stiffness_pa": value}
            for (x, y), value in stiffness.groupby([pixel["x_m"], pixel["y_m"]]).median().items()
        ]
    side: Spec = {"domain": [0, max(max(row["_x2"], row["_y2"]) for row in rows)], "nice": False}
    square: Spec = {"x": charts.quantity("x_um", "x (µm)", **side), "y": charts.quantity("y_um", "y (µm)", **side)}
    square |= {"x2": {"field": "_x2"}, "y2": {"field": "_y2"}}
    colour = charts.quantity("stiffness_pa", "Stiffness (Pa)", type="log", scheme="viridis", nice=False)
    colour["legend"] = charts.log_legend([row["stiffness_pa"] for row in rows])
    layers = charts.layer({"type": "rect", "color": OTHER}, **square), charts.layer("rect", color=colour, **square)
    spec = charts.panels(
        charts.plot(*layers, width=_MAP_PX, height=_MAP_PX), "map", charts.distinct(rows, "map"), columns=4
    )
    spec["facet"]["header"]["labelFontSize"] = 10
    caption = (
        "The Hertz modulus at each place, on a log scale. Grey places gave no fit or are bare dish. Maps of over "
        f"{_MOST_PIXELS_ACROSS} curves across show the medians of neighbouring curves."
    )
    more = f" These are {_MOST_MAPS} of {len(files)} maps." if len(files) > _MOST_MAPS else ""
    return Figure("Stiffness maps", caption + more, spec, rows)
