"""How each condition's spheroids are spread over the clusters."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from screening_assets import heteroid
from screening_assets.report import style
from screening_assets.report.style import Palette, Panel
from screening_assets.stats.grouping import CONDITION, group_rows

MOST_CONDITIONS = 24
_MOST_CONTROLS = 4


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
    shown, note = _most_changed(counts)
    yield proportions(heteroid.estimate_proportions(shown), palette, level=level, note=note)


def _most_changed(counts: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    condition, first = group_rows(counts, [*CONDITION, "role"])
    if len(first) <= MOST_CONDITIONS:
        return counts, ""
    # The lower end of a rough interval, so that a single odd spheroid does not head the list.
    sums = counts.groupby([condition, "cluster"])[["count", "n", "comparator_count", "comparator_n"]].sum()
    change = (sums["count"] / sums["n"] - sums["comparator_count"] / sums["comparator_n"]).abs() - 1 / np.sqrt(
        sums["n"]
    )
    ranked = change.groupby(level=0).max().sort_values(ascending=False, kind="stable").index.to_numpy()
    is_control = (counts["role"].to_numpy() == "control")[first]
    stratum = group_rows(counts, ["group", "time_h"])[0][first]
    treated = ranked[~is_control[ranked]][: MOST_CONDITIONS - _MOST_CONTROLS]
    controls = [index for own in pd.unique(stratum[treated]) for index in np.flatnonzero(is_control & (stratum == own))]
    kept = np.isin(condition, [*treated, *(controls or np.flatnonzero(is_control))[:_MOST_CONTROLS]])
    return counts[
        kept
    ], f" Of {len(first):,} conditions, the most changed are shown; spheroid_proportions has the rest."


def proportions(rows: pd.DataFrame, palette: Palette, *, level: int, note: str = "") -> Panel:
    """A bar per condition and cluster, with its 95% interval."""
    rows = rows.assign(treated=rows["role"] != "control")
    line, first = group_rows(rows, ["group", "time_h", "treated", "treatment", "dose", "unit", "role"])
    count = rows["cluster"].nunique()
    size = (3 + min(1.8 * count, 9), 1.1 + 0.27 * len(first))
    figure, grid = style.new_figure(1, count, size=size, sharey=True, squeeze=False)
    for axes, (cluster, own) in zip(grid.flat, rows.assign(line=line).groupby("cluster"), strict=True):
        axes.barh(own["line"], 100 * own["proportion"], height=0.7, color=[palette[name] for name in own["treatment"]])
        axes.hlines(
            own["line"], 100 * own["proportion_low"], 100 * own["proportion_high"], color=style.INK, linewidth=1
        )
        for row in own[own["p_value"] < 0.05].itertuples():
            stars = "*" * sum(row.p_value < limit for limit in (0.05, 0.01, 0.001))
            axes.text(100 * row.proportion_high + 2, row.line + 0.15, stars, va="center")
        axes.set(title=cluster_name(level, cluster), xlabel="Spheroids (%)", xlim=(0, 118), xticks=[0, 50, 100])
    labels = [f"{style.condition_label(row)} (n = {row['n']:,})" for row in rows.iloc[first].to_dict("records")]
    grid[0, 0].set_yticks(range(len(first)), labels)
    grid[0, 0].set_ylim(len(first) - 0.5, -0.5)
    caption = (
        "Each cluster's share of a condition's spheroids, with its 95% interval. Stars mark a difference from the "
        "matched controls or the named comparator: * p < 0.05, ** p < 0.01, *** p < 0.001, each test on its own. "
        "Differences between treatments are in spheroid_treatment_differences."
    )
    return style.to_panel(figure, level_title("Proportions", level), caption + note)
