"""How each condition's spheroids are spread over the clusters."""

from collections.abc import Iterator, Sequence

import pandas as pd

from screening_assets import heteroid
from screening_assets.assays.spheroid.cluster_names import ClusterNames, level_title
from screening_assets.report import charts
from screening_assets.report.figure import Figure, Row, Spec, records
from screening_assets.report.figures.conditions import choose
from screening_assets.report.labels import capital, condition_name
from screening_assets.report.palette import Palette, series_colour
from screening_assets.stats.grouping import CONDITION, group_rows

_PERCENT: Spec = {"domain": [0, 100]}


def proportions(counts: pd.DataFrame, names: ClusterNames, palette: Palette, *, level: int) -> Iterator[Figure]:
    """A bar per condition and cluster with its interval, for the conditions that differ most from their comparators."""
    counts = counts[(counts["level"] == level) & (counts["n"] > 0)]
    if counts.empty:
        return
    shown, note = choose(counts, _least_change(counts))
    shares = heteroid.estimate_proportions(shown)
    rows = [
        {
            "condition": f"{row['condition']} (n = {row['n']:,})",
            "cluster": names[level, row["cluster"]],
            "percent": 100 * row["proportion"],
            "low": 100 * row["proportion_low"],
            "high": 100 * row["proportion_high"],
            "p_value": row["p_value"],
            "_stars": "*" * sum(row["p_value"] is not None and row["p_value"] < limit for limit in (0.05, 0.01, 0.001)),
            "_colour": palette[row["treatment"]],
        }
        for row in records(choose(shares, shares["n"], most=len(shares))[0])
    ]
    conditions = charts.distinct(rows, "condition")
    x = charts.quantity("percent", "Spheroids (%)", axis={"values": [0, 50, 100]}, **_PERCENT)
    y = charts.names("condition", conditions)
    stars = {"type": "text", "align": "left", "dx": 3, "dy": 3}
    bars = charts.plot(
        charts.layer({"type": "bar", "height": {"band": 0.7}}, x=x, y=y, color=charts.OWN_COLOUR),
        charts.layer("rule", x=x | {"field": "low"}, x2={"field": "high"}, y=y),
        charts.layer(stars, x=x | {"field": "high"}, y=y, text={"field": "_stars"}),
        width=135,
        height=charts.ROW_PX * len(conditions),
    )
    caption = (
        "Each cluster's share of a condition's spheroids, with its 95% interval. Stars mark a difference from the "
        "matched controls or the named comparator: * p < 0.05, ** p < 0.01, *** p < 0.001, each test on its own."
    )
    spec = charts.panels(bars, "cluster", sorted(charts.distinct(rows, "cluster")), columns=5)
    yield Figure(level_title("Proportions", level), caption + note, spec, rows)


def _least_change(counts: pd.DataFrame) -> pd.Series:
    """The lower end of a rough interval, so that a single odd spheroid does not head the list."""
    by_cluster = counts.groupby(group_rows(counts, [*CONDITION, "role", "cluster"])[0])
    sums = by_cluster[["count", "n", "comparator_count", "comparator_n"]].transform("sum")
    return (sums["count"] / sums["n"] - sums["comparator_count"] / sums["comparator_n"]).abs() - sums["n"] ** -0.5


def shapes_of(shares: Sequence[Row], names: ClusterNames) -> Figure:
    """One treatment's level-1 `proportions` as a stacked bar per condition, under its comparator's."""
    rows: dict[tuple[str, int], Row] = {}
    for share in sorted(shares, key=lambda row: (row["group"] or "", row["dose"] or 0)):
        comparator = condition_name(share | {"treatment": capital(share["comparator"] or "controls"), "dose": None})
        for condition, column in ((comparator, "comparator_proportion"), (condition_name(share), "proportion")):
            if share[column] is not None:
                row = {"condition": condition, "cluster": names[1, share["cluster"]], "percent": 100 * share[column]}
                rows.setdefault((condition, share["cluster"]), row)
    conditions = charts.distinct(rows.values(), "condition")
    colours = {name: series_colour(cluster) for (level, cluster), name in names.items() if level == 1}
    bars = charts.layer(
        {"type": "bar", "clip": True},
        x=charts.quantity("percent", "Spheroids (%)", **_PERCENT),
        y=charts.names("condition", conditions),
        color=charts.legend("cluster", colours, "Cluster"),
        order={"field": "cluster"},
    )
    spec = charts.plot(bars, width=220, height=charts.ROW_PX * len(conditions))
    return Figure("Kinds of shape", "The share of spheroids in each of the study's clusters.", spec, [*rows.values()])
