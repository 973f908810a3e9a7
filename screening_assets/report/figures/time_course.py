"""One treatment over time: growth, and changes against the controls."""

import math
import statistics
from collections.abc import Sequence

from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec
from screening_assets.report.labels import capital, dose_label, one_line
from screening_assets.report.palette import CONTROL, dose_colours
from screening_assets.report.results import grouped

_CONTROL = "Control"
_FEW_TIMES = 6
_LOG_FROM_RATIO = 20


def growth_curves(treated: Sequence[Row], controls: Sequence[Row]) -> Figure:
    """The mean size of each dose's replicates and of the controls, from their rows of `growth`."""
    relative = all(row["relative_size"] is not None for row in (*treated, *controls))
    column, rows = "relative_size" if relative else "size", []
    named = [
        *(row | {"dose": _CONTROL} for row in controls),
        *(row | {"dose": _dose(row)} for row in _by_dose(treated)),
    ]
    for (group, dose, time_h), replicates in grouped(named, "group", "dose", "time_h").items():
        values = [row[column] for row in replicates]
        mean = statistics.fmean(values)
        error = math.sqrt(sum((v - mean) ** 2 for v in values) / len(values) / (len(values) - 1)) if values[1:] else 0
        about = {"group": group and one_line(group), "dose": dose, "time_h": time_h, "replicates": len(values)}
        rows.append(about | {"mean": mean, "low": mean - error, "high": mean + error})
    measurement = one_line(treated[0]["measurement"], width=30)
    lowest, highest = min(row["low"] for row in rows), max(row["high"] for row in rows)
    scale: Spec = {"type": "log", "nice": False} if 0 < lowest < highest / _LOG_FROM_RATIO else {"zero": True}
    title = f"{capital(measurement)} (× first scan)" if relative else capital(measurement)
    caption = "Each line is the mean of a dose's replicates, and the bars are standard errors." + _about_bars(rows)
    spec = _lines(rows, charts.quantity("mean", title, axis={"format": charts.PLAIN}, **scale))
    return Figure(f"Growth: {measurement}", caption, spec, rows)


def change_over_time(changes: Sequence[Row]) -> Figure:
    """One measurement's rows of `changes`, at all times."""
    rows = [
        {"group": row["group"] and one_line(row["group"]), "dose": _dose(row), "time_h": row["time_h"]}
        | {"change_percent": row["change_percent"], "low": row["change_low"], "high": row["change_high"]}
        for row in _by_dose(changes)
    ]
    measurement = one_line(changes[0]["measurement"], width=30)
    low, high = min(0, *(row["change_percent"] for row in rows)), max(0, *(row["change_percent"] for row in rows))
    room = 0.25 * (high - low) or 1
    y = charts.quantity(
        "change_percent", f"Change in {measurement} (%)", domain=[max(low - room, min(low, -100)), high + room]
    )
    caption = "The change against the comparator at the same time, with its 95% interval." + _about_bars(rows)
    return Figure(f"Time course: {measurement}", caption, _lines(rows, y, charts.guide("y", 0)), rows)


def _by_dose(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row["unit"] or "", row["dose"] or 0))


def _dose(row: Row) -> str:
    return dose_label(row["dose"], row["unit"]) if row["dose"] else "Treated"


def _has_few_times(rows: list[Row]) -> bool:
    return max(map(len, grouped(rows, "group", "dose").values())) <= _FEW_TIMES


def _about_bars(rows: list[Row]) -> str:
    if not _has_few_times(rows):
        return " They are drawn at some times only."
    return " The lines are set a little apart in time." * (len(charts.distinct(rows, "dose")) > 1)


def _lines(rows: list[Row], y: Spec, *more: Spec) -> Spec:
    """No dose's bar hides another's: at few times the doses stand a little apart, and at many they take turns."""
    doses, times = charts.distinct(rows, "dose"), charts.distinct(rows, "time_h")
    few = _has_few_times(rows)
    step = few * (max(times) - min(times)) / max(150, 20 * len(doses))
    for (_, dose), course in grouped(sorted(rows, key=lambda row: row["time_h"]), "group", "dose").items():
        place, every = doses.index(dose), max(len(doses), len(course) // _FEW_TIMES)
        for turn, row in enumerate(course):
            row["_x"] = row["time_h"] + step * (place - (len(doses) - 1) / 2)
            row["_barred"] = few or turn % every == place
    treated = [dose for dose in doses if dose != _CONTROL]
    colours = dict.fromkeys(doses, CONTROL) | dict(zip(treated, dose_colours(len(treated)), strict=True))
    line: Spec = {
        "x": charts.quantity("_x", "Time (h)", nice=False, padding=6),
        "color": charts.legend("dose", colours),
    }
    bars = charts.layer({"type": "rule", "clip": True}, y=y | {"field": "low"}, y2={"field": "high"}, **line)
    groups = sorted(charts.distinct(rows, "group"))
    if groups:
        for row in rows:
            row["group"] = row["group"] or "No group"
    small = len(groups) > 3
    inner = charts.plot(
        *more,
        bars | {"transform": [{"filter": "datum._barred"}]},
        charts.layer({"type": "line", "strokeWidth": 1.6, "point": few}, y=y, **line),
        width=215 if small else 340,
        height=160 if small else 250,
    )
    return charts.panels(inner, "group", sorted(charts.distinct(rows, "group")), columns=4 if small else 3)
