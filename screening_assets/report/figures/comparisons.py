"""Drugs against each other: synergy, similarity, and the volcano plot of a library."""

import math
from collections.abc import Sequence

import pandas as pd

from screening_assets.report import charts
from screening_assets.report.blocks import treatment_link
from screening_assets.report.figure import Figure, Row, Spec, records
from screening_assets.report.labels import capital, condition_name, number, one_line, signed
from screening_assets.report.palette import HIT, INK, OTHER

_LEAST_EXCESS = 20
_NAMED_HITS = 10
_SMALLEST_P = 1e-300


def synergy_matrix(pairs: Sequence[Row]) -> Figure:
    """The rows of `synergy` for two drugs, one group and one time."""
    first = pairs[0]
    rows = [
        {name: row[name] for name in ("percent_of_control", "bliss_excess", "bliss_low", "bliss_high", "hsa_excess")}
        | {"dose_a": number(row["dose_a"], 4), "dose_b": number(row["dose_b"], 4)}
        | {"_text": signed(row["bliss_excess"]) + "*" * _excludes_zero(row["bliss_low"], row["bliss_high"])}
        for row in pairs
    ]
    reach = max(_LEAST_EXCESS, *(abs(row["bliss_excess"]) for row in pairs))

    def axis(side: str) -> Spec:
        doses = dict.fromkeys(number(dose, 4) for dose in sorted(charts.distinct(pairs, f"dose_{side}")))
        unit = f" ({one_line(first[f'unit_{side}'])})" if first[f"unit_{side}"] else ""
        order = list(doses)[:: 1 if side == "a" else -1]
        return charts.names(f"dose_{side}", order, one_line(first[f"drug_{side}"], width=30) + unit, labelAngle=0)

    place: Spec = {"x": axis("a"), "y": axis("b")}
    colour = charts.diverging("bliss_excess", ["Bliss excess", "(points)"], reach)
    ink = {"condition": {"test": f"abs(datum.bliss_excess) > {0.6 * reach}", "value": "white"}, "value": INK}
    spec = charts.plot(
        charts.layer({"type": "rect", "stroke": "white"}, color=colour, **place),
        charts.layer("text", text={"field": "_text"}, color=ink, **place),
        width=52 * len(charts.distinct(rows, "dose_a")),
        height=38 * len(charts.distinct(rows, "dose_b")),
    )
    where = condition_name({"group": first["group"], "time_h": first["time_h"]})
    caption = (
        f"How much more the pair lowered {one_line(first['measurement'])} than two independent drugs would, in "
        "percentage points. Red is synergy and blue antagonism. A star marks a 95% interval that excludes 0."
    )
    title = f"Synergy: {one_line(first['drug_a'])} and {one_line(first['drug_b'])}" + f" ({where})" * bool(where)
    return Figure(title, caption, spec, rows)


def _excludes_zero(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and (low > 0 or high < 0)


def similarity_heat_map(matrix: pd.DataFrame) -> Figure:
    """One group's rows of `similarity_matrix`, which are in the order of their clustering."""
    lines = matrix.drop_duplicates("row").sort_values("row")
    names = {row["row"]: condition_name(row | {"group": None}) for row in records(lines)}
    ordered = matrix.sort_values(["row", "column"])
    rows = records(
        ordered[["similarity"]].assign(condition=ordered["row"].map(names), other=ordered["column"].map(names))
    )
    side = max(7, min(22, 640 // len(names)))
    colour = charts.diverging("similarity", "Similarity", 1)
    spec = charts.matrix(rows, x="other", y="condition", colour=colour, cell_px=(side, side))
    for channel in ("x", "y"):
        spec["layer"][0]["encoding"][channel]["axis"]["labelFontSize"] = min(side, 11)
    group = matrix["group"].iloc[0]
    caption = "The active conditions, ordered so that those with like effects lie together. Red blocks act alike."
    return Figure("Which drugs act alike" + (f": {one_line(group)}" if group else ""), caption, spec, rows)


def volcano(changes: Sequence[Row]) -> Figure:
    """One measurement's `changes`, a row per treatment and group, each with its treatment's `hit` and `p_value`."""
    changes = sorted(changes, key=lambda row: (not row["hit"], row["p_value"]))
    rows = [
        {name: row[name] for name in ("treatment", "group", "change_percent", "p_value")}
        | {"verdict": "Hit" if row["hit"] else "No hit", "_height": -math.log10(max(row["p_value"], _SMALLEST_P))}
        | {"_address": treatment_link(row["treatment"]).address}
        for row in changes
    ]
    _name_hits(rows)
    measurement = one_line(changes[0]["measurement"], width=36)
    place: Spec = {
        "x": charts.quantity("change_percent", f"Change in {measurement} (%)", padding=20),
        "y": charts.quantity("_height", "−log₁₀ p", domainMin=0, nice=True),
    }
    colour = charts.legend("verdict", {"Hit": HIT, "No hit": OTHER})
    names = charts.layer({"type": "text", "dy": -9, "fontSize": 10}, text={"field": "_name"}, **place)
    spec = charts.plot(
        charts.guide("x", 0),
        charts.layer({"type": "point", "size": 26, "opacity": 0.8, "cursor": "pointer"}, color=colour, **place),
        names | {"transform": [{"filter": "datum._name"}]},
        width=720,
        height=300,
    )
    caption = (
        "A point per treatment. Further to the side is a larger change in this measurement, and higher is a surer "
        "effect over all measurements together. Click a point for its page."
    )
    return Figure(f"Volcano plot: {capital(measurement)}", caption, spec, rows[::-1])


def _name_hits(rows: list[Row]) -> None:
    """Name the clearest hits, except where a name would cover an earlier one."""
    across = max(row["change_percent"] for row in rows) - min(row["change_percent"] for row in rows)
    up, named = max(row["_height"] for row in rows), list[Row]()
    for row in rows:
        near = (
            abs(row["change_percent"] - other["change_percent"]) < across / 7
            and abs(row["_height"] - other["_height"]) < up / 22
            for other in named
        )
        row["_name"] = None
        if row["verdict"] == "Hit" and len(named) < _NAMED_HITS and not any(near):
            row["_name"] = one_line(row["treatment"], width=20)
            named.append(row)
