"""Responses against dose and against time."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.report.labels import condition_label, plain
from screening_assets.report.palette import CONTROL, MARKERS, OTHER, Palette
from screening_assets.report.panel import Panel, new_figure, to_panel
from screening_assets.stats.dose_response import EFFECT, SERIES
from screening_assets.stats.grouping import fold
from screening_assets.stats.logistic import logistic

MOST_PLOTS = 12
_COLUMNS = 3
_ROUNDEST = "roundest_share"


def dose_response_curves(
    fits: pd.DataFrame, replicates: pd.DataFrame, contrasts: pd.DataFrame, palette: Palette
) -> Panel | None:
    """The clearest dose series, with their replicates. Of a time course, the last time point with a fit is shown."""
    fits = fits[fits["readout"].isin([EFFECT, _ROUNDEST]) & fits["p_value"].notna()]
    latest = fits.sort_values("time_h", kind="stable").drop_duplicates(["treatment", "group", "readout"], keep="last")
    latest = latest[(latest["readout"] == EFFECT) | latest["midpoint"].notna()]
    if latest.empty:
        return None
    shown = latest.nsmallest(MOST_PLOTS, "p_value").sort_values(["treatment", "group", "readout"])
    figure, plots = _grid(len(shown))
    for axes, fit in zip(plots, shown.to_dict("records"), strict=True):
        _draw_series(axes, fit, _responses(fit, replicates, contrasts), palette[fit["treatment"]])
    caption = (
        "Each point is a well or a dish, less the mean of its comparator on the same plate. The line is the "
        "four-parameter logistic fit, and the band its EC50's 95% interval." + _of(len(shown), len(latest))
    )
    return to_panel(figure, "Dose-response", caption)


def time_courses(contrasts: pd.DataFrame, palette: Palette) -> Panel | None:
    """The treatments that move most, each on its most moved readout, with a line per dose."""
    timed = contrasts[contrasts["time_h"].notna() & (contrasts["weight"] > 0) & contrasts["se"].notna()]
    if timed["time_h"].nunique() < 2:
        return None
    moved = stats.combine_readouts(timed)
    moved = moved[moved.groupby(["treatment", "group"], dropna=False)["time_h"].transform("nunique") > 1]
    strength = moved.assign(shift=moved["shift"] ** 2).groupby(["treatment", "group", "readout"], dropna=False)["shift"]
    leads = strength.mean().reset_index().sort_values("shift", ascending=False, kind="stable")
    leads = leads.drop_duplicates(["treatment", "group"])
    if leads.empty:
        return None
    shown = leads.head(MOST_PLOTS).sort_values(["treatment", "group"])
    figure, plots = _grid(len(shown))
    for axes, lead in zip(plots, shown.to_dict("records"), strict=True):
        _draw_course(axes, _matching(moved, lead, ["treatment", "group", "readout"]), palette[lead["treatment"]])
        axes.set(title=condition_label(lead), xlabel="Time (h)", ylabel=_change(lead["readout"]))
    caption = "The difference from the comparator at the same time, with its 95% interval."
    return to_panel(figure, "Time courses", caption + _of(len(shown), len(leads)))


def _grid(count: int) -> tuple[Any, np.ndarray]:
    columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
    figure, plots = new_figure(rows, columns, size=(max(3.4 * columns, 4.8), 3.0 * rows + 0.2), squeeze=False)
    for spare in plots.ravel()[count:]:
        spare.remove()
    return figure, plots.ravel()[:count]


def _of(shown: int, all_of_them: int) -> str:
    return f" These are the {shown} clearest of {all_of_them}." if shown < all_of_them else ""


def _change(readout: str) -> str:
    return f"Change in {plain(readout, width=26)}"


def _matching(frame: pd.DataFrame, row: dict[str, Any], columns: list[str]) -> pd.DataFrame:
    for name in columns:
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        frame = frame[np.array([fold(value) == fold(row[name]) for value in values], bool)[codes]]
    return frame


def _responses(fit: dict[str, Any], replicates: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """A series' replicates as differences from their comparator."""
    wanted = fit | {"readout": fit["fitted_readout"]}
    tests = _matching(contrasts, wanted, [*SERIES, "readout"]).dropna(subset="difference")
    own = _matching(replicates[replicates["role"] != "control"], wanted, [*SERIES, "readout"])
    return own.merge(tests[["plate", "dose", "comparator_score"]], on=["plate", "dose"]).assign(
        response=lambda rows: rows["score"] - rows["comparator_score"]
    )


def _draw_series(axes: Any, fit: dict[str, Any], points: pd.DataFrame, colour: str) -> None:
    points = points[points["dose"] > 0]
    # Logarithms on a linear axis: matplotlib's log axis spends most of a figure's time on its tick labels.
    x = np.log10(points["dose"].to_numpy())
    axes.axhline(0, color=OTHER, linewidth=0.8)
    axes.plot(x, points["response"], "o", color=colour, markersize=4, alpha=0.7, markeredgewidth=0)
    ends = x.min() - 0.25, x.max() + 0.25
    if np.isfinite(fit["midpoint"]):
        smooth = np.linspace(*ends, 100)
        curve = fit["bottom"] + (fit["top"] - fit["bottom"]) * logistic(10**smooth, fit["midpoint"], fit["hill"])
        axes.plot(smooth, curve * fit["scale"], color=CONTROL if colour == OTHER else colour)
    if np.isfinite(fit["ec50"]):
        axes.axvspan(*np.log10([fit["ec50_low"], fit["ec50_high"]]), color=OTHER, alpha=0.3, linewidth=0)
        axes.axvline(np.log10(fit["ec50"]), color=CONTROL, linewidth=0.8)
    decades = np.arange(np.ceil(ends[0]), ends[1])
    ticks = decades[:: -(-len(decades) // 6)] if len(decades) > 1 else np.unique(x)[[0, -1]]
    axes.set_xticks(ticks, [f"{10**tick:.3g}" for tick in ticks])
    unit = f" ({plain(fit['unit'])})" if fit["unit"] else ""
    title = f"{condition_label(fit)}\n{plain(describe_ec50(fit), width=44)}"
    axes.set(xlim=ends, xlabel=f"Dose{unit}", ylabel=_change(fit["fitted_readout"]), title=title)


def describe_ec50(fit: dict[str, Any]) -> str:
    """An EC50 with its interval, or its bound."""
    unit = f" {fit['unit']}" if fit["unit"] else ""
    if np.isfinite(fit["ec50"]):
        return f"EC50 {fit['ec50']:.3g}{unit} ({fit['ec50_low']:.3g} to {fit['ec50_high']:.3g})"
    if np.isfinite(fit["ec50_low"]):
        return f"EC50 > {fit['ec50_low']:.3g}{unit}"
    return f"EC50 < {fit['ec50_high']:.3g}{unit}" if np.isfinite(fit["ec50_high"]) else "no EC50"


def _draw_course(axes: Any, course: pd.DataFrame, colour: str) -> None:
    doses = list(course.sort_values("time_h").groupby("dose", dropna=False))
    axes.axhline(0, color=OTHER, linewidth=0.8)
    for index, (dose, line) in enumerate(doses):
        # The treatment keeps its colour, which deepens with the dose.
        shade = 1 - (1 - np.array(matplotlib.colors.to_rgb(colour))) * (0.3 + 0.7 * (index + 1) / len(doses))
        label = None if np.isnan(dose) else condition_label({"dose": dose, "unit": line["unit"].iloc[0]})
        marks = {"marker": MARKERS[index % len(MARKERS)], "markersize": 4, "markevery": -(-len(line) // 12)}
        axes.plot(line["time_h"], line["difference"], color=shade, label=label, **marks)
        axes.fill_between(line["time_h"], line["low"], line["high"], color=shade, alpha=0.25 / len(doses), linewidth=0)
    # The interval from two plates can be far wider than anything that happened.
    low, high = min(course["difference"].min(), 0), max(course["difference"].max(), 0)
    if high > low:
        axes.set_ylim(np.clip(axes.get_ylim(), low - (high - low) / 2, high + (high - low) / 2))
    if course["dose"].notna().any():
        axes.legend(ncols=1 + (len(doses) > 4), fontsize=7)
