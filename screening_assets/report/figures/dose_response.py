"""One treatment's replicates in percent of control, against the dose."""

import math
from collections.abc import Sequence
from typing import Any

from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec
from screening_assets.report.labels import dose_label, number, one_line, time_label
from screening_assets.report.palette import INK, series_colour
from screening_assets.report.results import grouped, with_unit
from screening_assets.stats.design import CONTROLS, SAMPLES
from screening_assets.stats.grouping import CONDITION

_MOST_EXPERIMENTS = 8
_CURVE_POINTS = 36
_GOLDEN = (math.sqrt(5) - 1) / 2


def potency(fit: Row, kind: str = "ec50") -> str | None:
    """An EC50 or IC50 with its interval, or the bound on it."""
    value, low, high = fit.get(kind), fit.get(f"{kind}_low"), fit.get(f"{kind}_high")
    unit = f" {fit['unit']}" if fit["unit"] else ""
    if value is not None:
        return f"{number(value, 2)}{unit}" + (f" ({number(low, 2)} to {number(high, 2)})" if low and high else "")
    return f"> {number(low, 2)}{unit}" if low else f"< {number(high, 2)}{unit}" if high else None


def dose_response(
    points: Sequence[Row], references: Sequence[Row], changes: Sequence[Row], fits: Sequence[Row], *, library: bool
) -> Figure:
    """One measurement, with a panel per group.

    `points` are the treatment's `responses` and `references` their comparators', under the group that they serve.
    `changes` and `fits` are the rows of `changes` and `dose_response` for the same measurement and times. On `library`
    plates, 100% is the typical sample. Without a comparator, the points are drawn in their own unit.
    """
    first = points[0]
    dosed = all(row["dose"] for row in points) and len({row["unit"] for row in points}) == 1
    logs = sorted({math.log10(row["dose"]) for row in points}) if dosed else []
    comparators = charts.distinct(points, "comparator")
    reference = "Control" if {CONTROLS, SAMPLES}.issuperset(comparators) else "Comparator"
    axis = _DoseAxis(logs, first["unit"], reference) if len(logs) > 1 else _NameAxis(points, reference)
    headings = {row["group"]: _heading(row, fits) for row in points}

    def drawn(row: Row, part: str, x: float, percent: float | None, **more: Any) -> Row:
        about = {"part": part, "_panel": headings[row["group"]], "_x": x}
        return about | {name: row[name] for name in CONDITION} | {"percent_of_control": percent} | more

    rows = [
        drawn(
            row,
            "replicate",
            place + axis.jitter * (turn * _GOLDEN % 1 - 0.5),
            row["percent_of_control"],
            experiment=row["experiment"] or row["plate"],
            **{name: row[name] for name in ("value", "plate", "replicate_id")},
        )
        for turn, (row, place) in enumerate([*((r, axis.origin) for r in references), *((r, axis(r)) for r in points)])
    ]
    for row in changes:
        if row["group"] in headings and row["change_percent"] is not None and axis.has(row):
            low, high = (None if row[end] is None else 100 + row[end] for end in ("change_low", "change_high"))
            rows.append(drawn(row, "mean", axis(row), 100 + row["change_percent"], low=low, high=high))
    fits = [fit for fit in fits if len(logs) > 1 and fit["group"] in headings and _is_curve(fit)]
    for fit in fits:
        for step in range(_CURVE_POINTS):
            x = logs[0] + (logs[-1] - logs[0]) * step / (_CURVE_POINTS - 1)
            rows.append(drawn(fit | {"dose": 10**x}, "fit", x, _fitted(fit, 10**x)))

    measurement = one_line(first["measurement"], width=36)
    if any(row["percent_of_control"] is not None for row in points):
        title = with_unit(measurement, f"% of {'the typical sample' if library else reference.lower()}")
        spec = _spec(rows, axis, _percent_axis(rows, title, from_zero=first["amount"]), charts.guide("y", 100))
    else:
        spec = _spec(rows, axis, charts.quantity("value", with_unit(measurement, first["measurement_unit"]), zero=True))
    against = f" The comparator is {'; '.join(comparators)}." if reference != "Control" else ""
    line = " The line is the four-parameter logistic fit." if fits else ""
    bars = " Bars give the estimate and its 95% interval." * any(row["part"] == "mean" for row in rows)
    caption = f"Each point is one replicate.{bars}{line}{against}"
    return Figure(f"{'Dose-response' if len(logs) > 1 else 'Response'}: {measurement}", caption, spec, rows)


def _is_curve(fit: Row) -> bool:
    return all(fit[name] is not None for name in ("bottom_percent", "top_percent", "midpoint", "hill"))


def _fitted(fit: Row, dose: float) -> float:
    height = fit["top_percent"] - fit["bottom_percent"]
    return float(fit["bottom_percent"] + height / (1 + (fit["midpoint"] / dose) ** fit["hill"]))


def _heading(row: Row, fits: Sequence[Row]) -> str:
    fit = next((fit for fit in fits if fit["group"] == row["group"]), {})
    kind = next((kind for kind in ("ec50", "ic50") if fit.get(kind) is not None), None)
    words = [row["group"] and one_line(row["group"]), None if row["time_h"] is None else time_label(row["time_h"])]
    return "\n".join(filter(None, [", ".join(filter(None, words)), kind and f"{kind.upper()} {potency(fit, kind)}"]))


class _DoseAxis:
    """Doses at their logarithms, and the comparator set apart to their left."""

    def __init__(self, logs: list[float], unit: str | None, reference: str) -> None:
        span = logs[-1] - logs[0]
        self.origin, self.jitter, self.width = logs[0] - 0.24 * span, 0.04 * span, 340
        decades = list(range(math.ceil(logs[0] - 0.02 * span), math.floor(logs[-1] + 0.02 * span) + 1))
        ticks = decades[:: 1 + (len(decades) - 1) // 5] if len(decades) > 1 else logs[:: 1 + len(logs) // 6]
        labels = f"datum.value < {logs[0] - 0.1 * span} ? '{reference}' : format(pow(10, datum.value), ',.3~r')"
        self.channel = charts.quantity(
            "_x",
            f"Dose ({one_line(unit)})" if unit else "Dose",
            axis={"values": [self.origin, *ticks], "labelExpr": labels, "labelOverlap": False, "labelFlush": False},
            domain=[self.origin - 0.08 * span, logs[-1] + 0.06 * span],
            nice=False,
        )

    def has(self, row: Row) -> bool:
        return bool(row["dose"])

    def __call__(self, row: Row) -> float:
        return math.log10(row["dose"])


class _NameAxis:
    """The comparator and then each dose, evenly spaced: for one dose, for none, and for doses in unlike units."""

    def __init__(self, points: Sequence[Row], reference: str) -> None:
        doses = sorted({(row["unit"], row["dose"]) for row in points}, key=lambda pair: (pair[0] or "", pair[1] or 0))
        self._places = {dose: place for place, dose in enumerate(doses, 1)}
        self.origin, self.jitter, self.width = 0, 0.45, 75 * (len(doses) + 1)
        self.labels = [reference, *(dose_label(dose, unit) if dose else "Treated" for unit, dose in doses)]
        axis = {"values": list(range(len(self.labels))), "labelExpr": "dose_labels[datum.value]", "labelFlush": False}
        self.channel = charts.quantity("_x", axis=axis, domain=[-0.5, len(doses) + 0.5], nice=False)

    def has(self, row: Row) -> bool:
        return (row["unit"], row["dose"]) in self._places

    def __call__(self, row: Row) -> float:
        return self._places[row["unit"], row["dose"]]


def _percent_axis(rows: list[Row], title: str, *, from_zero: bool) -> Spec:
    """It holds every point. An interval from two replicates can be far wider than that, and is cut at the frame."""
    values = [100, *(row["percent_of_control"] for row in rows if row["percent_of_control"] is not None)]
    room = max(0.08 * (max(values) - min(values)), 10 if from_zero else 2)
    low = min(0, *values) if from_zero or min(values) < room else min(values) - room
    return charts.quantity("percent_of_control", title, domain=[low, max(values) + room], nice=True)


def _spec(rows: list[Row], axis: _DoseAxis | _NameAxis, y: Spec, *more: Spec) -> Spec:
    look = _by_experiment([row for row in rows if row["part"] == "replicate"])
    x, order = axis.channel, charts.distinct(rows, "_panel")
    small = len(order) > 3
    inner = charts.plot(
        *more,
        charts.layer(
            {"type": "point", "size": 22 if small else 34, "opacity": 0.7}, part="replicate", x=x, y=y, **look
        ),
        charts.layer({"type": "line", "color": INK, "strokeWidth": 1.6, "clip": True}, part="fit", x=x, y=y),
        charts.layer({"type": "rule", "clip": True}, part="mean", x=x, y=y | {"field": "low"}, y2={"field": "high"}),
        charts.layer({"type": "tick", "orient": "horizontal", "size": 14, "thickness": 2}, part="mean", x=x, y=y),
        width=min(axis.width, 215) if small else axis.width,
        height=160 if small else 250,
    )
    spec = charts.panels(inner, "_panel", order if any(order) else [], columns=4 if small else 3)
    return spec | ({"params": [{"name": "dose_labels", "value": axis.labels}]} if isinstance(axis, _NameAxis) else {})


def _by_experiment(points: list[Row]) -> Spec:
    """A colour and a shape per experiment. Where the panels together have too many, each panel counts its own."""
    field, title = "experiment", "Experiment"
    if len(charts.distinct(points, field)) > _MOST_EXPERIMENTS:
        field, title = "_turn", "Experiment (per panel)"
        for panel in grouped(points, "_panel").values():
            turns = {name: f"{turn}" for turn, name in enumerate(sorted(charts.distinct(panel, "experiment")), 1)}
            for point in panel:
                point[field] = turns[point["experiment"]]
    names = sorted(charts.distinct(points, field))
    if not 1 < len(names) <= _MOST_EXPERIMENTS:
        return {"color": {"value": series_colour(1)}}
    return charts.colours_and_shapes(field, {name: series_colour(turn) for turn, name in enumerate(names, 1)}, title)
