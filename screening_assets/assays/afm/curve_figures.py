"""Force curves with their Maxwell fits and residuals."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.report.labels import plain
from screening_assets.report.palette import INK, Palette
from screening_assets.report.panel import Panel, new_figure, to_panel

_MAX_CURVES = 8
_COLUMNS = 4
_LINEAR_S = 0.05
_TICKS_S = (-100, -10, -1, 0, 0.1, 1, 10, 100)


def panels(table: Callable[[str], pd.DataFrame], palette: Palette) -> Iterator[Panel]:
    """The figures of the curve fits. There are none where every plate came as a table."""
    traces = table("fit_traces")
    if traces.empty:
        return
    fitted = traces["status"] == "ok"
    if fitted.any():
        yield fitted_curves(traces[fitted], palette)
    if not fitted.all():
        yield left_out_curves(traces[~fitted], palette)


def fitted_curves(traces: pd.DataFrame, palette: Palette) -> Panel:
    """Example curves, shared out among the treatments, with the controls first."""
    ordered = traces.iloc[np.argsort((traces["role"] != "control").to_numpy(), kind="stable")]
    return to_panel(
        _draw(ordered, palette, by="treatment"),
        "Stress relaxation and the Maxwell fit",
        "Example curves: the force above the baseline (dots, each the mean of neighbouring samples), the five-element "
        "Maxwell fit (line), and their difference. The hold starts at time 0, and the time axis is logarithmic away "
        "from it. Dots near 0 average fewer samples, so they scatter more.",
    )


def left_out_curves(traces: pd.DataFrame, palette: Palette) -> Panel:
    """An example of each reason for leaving a curve out."""
    return to_panel(
        _draw(traces, palette, by="status"),
        "Curves that were left out",
        "Examples of curves that gave no properties, each under its status, with the fit where one was tried.",
    )


def _draw(traces: pd.DataFrame, palette: Palette, *, by: str) -> Any:
    keys = ["plate", "source"]
    curves = traces.drop_duplicates([*keys, "status"])
    turn = curves.groupby(by, dropna=False, sort=False).cumcount().to_numpy()
    chosen = curves.iloc[np.argsort(turn, kind="stable")[:_MAX_CURVES]].to_dict("records")
    columns = min(len(chosen), _COLUMNS)
    rows = -(-len(chosen) // columns)
    size = (0.6 + 2.5 * columns, 2.9 * rows)
    figure, axes = new_figure(2 * rows, columns, size=size, squeeze=False, height_ratios=[3, 1] * rows)
    for number in range(rows * columns):
        row, column = divmod(number, columns)
        above, below = axes[2 * row : 2 * row + 2, column]
        if number >= len(chosen):
            above.remove()
            below.remove()
            continue
        curve = chosen[number]
        points = traces[np.logical_and.reduce([traces[key] == curve[key] for key in (*keys, "status")])]
        _draw_curve(above, below, points.sort_values("time_s"), colour=palette[curve["treatment"]])
        name = "no treatment" if pd.isna(curve[by]) else curve[by]
        above.set_title(f"{plain(name)}\n{plain(curve['plate'] + '/' + curve['source'], width=34)}", fontsize=8)
        if column == 0:
            above.set_ylabel("Force (nN)")
            below.set_ylabel("Residual (pN)")
    return figure


def _draw_curve(above: Any, below: Any, points: pd.DataFrame, *, colour: str) -> None:
    place = np.arcsinh(points["time_s"].to_numpy() / _LINEAR_S)
    above.plot(place, points["force_n"] * 1e9, ".", color=colour, markersize=4)
    above.plot(place, points["fit_n"] * 1e9, color=INK, linewidth=0.9)
    below.axhline(0, color=INK, linewidth=0.6)
    below.plot(place, (points["force_n"] - points["fit_n"]) * 1e12, ".", color=colour, markersize=3)
    ticks = np.arcsinh(np.array(_TICKS_S) / _LINEAR_S)
    below.set(xticks=ticks, xticklabels=[f"{tick:g}" for tick in _TICKS_S], xlabel="Time (s)")
    above.set(xticks=[])
    if points["fit_n"].isna().all():
        below.set(yticks=[])
    for each in (above, below):
        each.set_xlim(place.min() - 0.4, place.max() + 0.4)
