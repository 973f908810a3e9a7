"""How each condition's spheroids are spread over the clusters."""

from collections.abc import Iterator

import pandas as pd

from screening_assets import heteroid
from screening_assets.report.figures.conditions import choose, name_rows
from screening_assets.report.palette import INK, Palette
from screening_assets.report.panel import Panel, new_figure, to_panel
from screening_assets.stats.grouping import CONDITION, group_rows


def cluster_name(level: int, cluster: float) -> str:
    """A cluster's label in figures."""
    return f"{'Cluster' if level == 1 else 'Subcluster'} {int(cluster)}"


def level_title(title: str, level: int) -> str:
    """A figure's title at one of the two levels."""
    return f"{title}: {'all' if level == 1 else 'non-circular'} spheroids"


def proportion_panels(counts: pd.DataFrame, palette: Palette, *, level: int) -> Iterator[Panel]:
    """The proportions with their intervals, for the conditions that differ most from their comparators."""
    counts = counts[(counts["level"] == level) & (counts["n"] > 0)]
    if counts.empty:
        return
    shown, note = choose(counts, _least_change(counts))
    yield proportions(heteroid.estimate_proportions(shown), palette, level=level, note=note)


def _least_change(counts: pd.DataFrame) -> pd.Series:
    """The lower end of a rough interval, so that a single odd spheroid does not head the list."""
    by_cluster = counts.groupby(group_rows(counts, [*CONDITION, "role", "cluster"])[0])
    sums = by_cluster[["count", "n", "comparator_count", "comparator_n"]].transform("sum")
    return (sums["count"] / sums["n"] - sums["comparator_count"] / sums["comparator_n"]).abs() - sums["n"] ** -0.5


def proportions(rows: pd.DataFrame, palette: Palette, *, level: int, note: str = "") -> Panel:
    """A bar per condition and cluster, with its 95% interval."""
    rows, _ = choose(rows, rows["n"], most=len(rows))
    conditions = rows.drop_duplicates("place")
    count = rows["cluster"].nunique()
    size = (3 + min(1.8 * count, 9), 1.1 + 0.27 * len(conditions))
    figure, grid = new_figure(1, count, size=size, sharey=True, squeeze=False)
    for axes, (cluster, own) in zip(grid.flat, rows.groupby("cluster"), strict=True):
        axes.barh(own["place"], 100 * own["proportion"], height=0.7, color=[palette[name] for name in own["treatment"]])
        axes.hlines(own["place"], 100 * own["proportion_low"], 100 * own["proportion_high"], color=INK, linewidth=1)
        for row in own[own["p_value"] < 0.05].itertuples():
            stars = "*" * sum(row.p_value < limit for limit in (0.05, 0.01, 0.001))
            axes.text(100 * row.proportion_high + 2, row.place + 0.15, stars, va="center")
        axes.set(title=cluster_name(level, cluster), xlabel="Spheroids (%)", xlim=(0, 118), xticks=[0, 50, 100])
    name_rows(grid[0, 0], conditions["label"] + conditions["n"].map(" (n = {:,})".format))
    caption = (
        "Each cluster's share of a condition's spheroids, with its 95% interval. Stars mark a difference from the "
        "matched controls or the named comparator: * p < 0.05, ** p < 0.01, *** p < 0.001, each test on its own. "
        "Differences between treatments are in spheroid_treatment_differences."
    )
    return to_panel(figure, level_title("Proportions", level), caption + note)
