"""The AFM assay's part of the report: fits, fold changes, the map, and the paper's three tables."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker

from screening_assets.mechanics.population import CellMap
from screening_assets.report import style
from screening_assets.report.figures import afm_curves, afm_maps
from screening_assets.report.figures.afm_maps import property_label, shown
from screening_assets.report.style import Palette, Panel
from screening_assets.stats.grouping import CONDITION, group_rows

MOST_CONDITIONS = 20
_MOST_CONTROLS = 4
_FOLD_ORDER = ("e_inst_pa", "e_inf_pa", "tau1_s", "tau2_s", "indentation_m", "e1_pa", "e2_pa", "eta1_pa_s", "eta2_pa_s")
_MEANS = "Mean ± standard error over cells, without outliers."


def panels(table: Callable[[str], pd.DataFrame], palette: Palette) -> Iterator[Panel]:
    """Every figure for which the study has data."""
    folds = table("fold_changes")
    if folds["fold_change"].notna().any():
        yield fold_changes(folds, palette)
    yield from afm_curves.panels(table, palette)
    if len(means := table("properties_by_treatment")):
        yield properties_by_treatment(means, folds)
    cell_map = CellMap(table("study_som"), table("som_scaling"), table("som_summary"))
    if cell_map.nodes.empty:
        return
    cells = table("cells")
    yield afm_maps.u_matrix(cell_map)
    yield afm_maps.fans(cell_map)
    if len(shares := table("clusters_by_treatment")):
        yield afm_maps.counts(cell_map, cells)
        yield afm_maps.treatment_map(cell_map, cells, palette)
    yield afm_maps.component_planes(cell_map)
    if len(shares):
        yield clusters_by_treatment(shares, folds)
        yield properties_by_cluster(table("properties_by_cluster"))


def fold_changes(folds: pd.DataFrame, palette: Palette) -> Panel:
    """Each condition's fold changes, with their intervals."""
    folds = folds[folds["fold_change"].notna()]
    rows, conditions, note = _chosen(folds, folds, "afm_fold_changes")
    names = [name for name in _FOLD_ORDER if name in set(rows["property"])][:5]
    size = (2 + 1.7 * len(names), 1 + 0.3 * len(conditions))
    figure, grid = style.new_figure(1, len(names), size=size, sharey=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        own = rows[rows["property"] == name]
        colours = [palette[treatment] for treatment in own["treatment"]]
        fold, low, high = np.log2(own[["fold_change", "low", "high"]].to_numpy(float).clip(2**-30, 2**30)).T
        axes.axvline(0, color=style.CONTROL, linewidth=0.8)
        axes.hlines(own["line"], low, high, colors=colours)
        axes.scatter(fold, own["line"], c=colours, s=22, zorder=3)
        axes.set_xlim(min(fold.min(), 0) - 1.1, max(fold.max(), 0) + 1.1)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter(lambda power, _: f"{2**power:.0f}" if power >= 0 else f"1/{2**-power:.0f}")
        axes.set(title=property_label(name).partition(" (")[0], xlabel="Fold change")
    grid[0, 0].set_yticks(range(len(conditions)), _labels(conditions))
    grid[0, 0].set_ylim(len(conditions) - 0.5, -0.5)
    caption = "Ratios of geometric means to the matched controls, with 95% intervals that count dishes, not cells."
    return style.to_panel(figure, "Fold changes", caption + note)


def properties_by_treatment(means: pd.DataFrame, folds: pd.DataFrame) -> Panel:
    """The paper's table 1."""
    rows, conditions, note = _chosen(means, folds, "afm_properties_by_treatment")
    return _table_of_means(rows, _labels(conditions), "Properties by treatment", _MEANS + note)


def clusters_by_treatment(shares: pd.DataFrame, folds: pd.DataFrame) -> Panel:
    """The paper's table 2."""
    rows, conditions, note = _chosen(shares, folds, "afm_clusters_by_treatment")
    number, share = (rows.pivot(index="line", columns="cluster", values=of) for of in ("n_cells", "share_of_condition"))
    texts = [[f"{n:,} ({n / sum(line):.0%})" for n in line] for line in number.to_numpy(int)]
    header = [f"Cluster {cluster}" for cluster in number.columns]
    caption = "Cells in each cluster, and their share of the condition. Cluster 1 is the softest." + note
    return _table(header, _labels(conditions), texts, "Clusters by treatment", caption, shading=share.to_numpy())


def properties_by_cluster(means: pd.DataFrame) -> Panel:
    """The paper's table 3."""
    clusters, line = np.unique(means["cluster"], return_inverse=True)
    labels = [f"Cluster {cluster}" for cluster in clusters]
    return _table_of_means(means.assign(line=line), labels, "Properties by cluster", _MEANS)


def mean_and_error(mean: float, se: float) -> str:
    """Both to the decimal place of the error's second digit, but with no more than four digits of the mean."""
    if not math.isfinite(mean):
        return "–"
    if not se > 0:
        return f"{mean:.3g}"
    places = max(0, min(1 - math.floor(math.log10(se)), 3 - math.floor(math.log10(abs(mean) or se))))
    return f"{mean:.{places}f} ± {se:.{places}f}"


def _chosen(rows: pd.DataFrame, folds: pd.DataFrame, view: str) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The rows of some controls and of the clearest changes, each with its `line`; those conditions; and a note."""
    keys = pd.DataFrame({name: np.concatenate([rows[name], folds[name]]) for name in CONDITION})
    is_control = np.append(
        rows.get("role", pd.Series(None, rows.index, object)) == "control", np.zeros(len(folds), bool)
    )
    numbers, first = group_rows(keys, CONDITION, (~is_control).astype(int))
    p_value = np.ones(len(first))
    np.fmin.at(p_value, numbers[len(rows) :], folds["p_value"].to_numpy(float))
    present = np.unique(numbers[: len(rows)])
    controls, others = present[is_control[first[present]]], present[~is_control[first[present]]]
    controls = controls[: max(_MOST_CONTROLS, MOST_CONDITIONS - len(others))]
    others = np.sort(others[np.argsort(p_value[others], kind="stable")][: MOST_CONDITIONS - len(controls)])
    kept = np.concatenate([controls, others])
    line = pd.Index(kept).get_indexer(numbers[: len(rows)])
    note = f" Of {len(present):,} conditions, those with the clearest changes are shown; {view} has all."
    return rows.assign(line=line)[line >= 0], keys.iloc[first[kept]], note * (len(kept) < len(present))


def _labels(conditions: pd.DataFrame) -> list[str]:
    return [style.condition_label(row) for row in conditions.to_dict("records")]


def _table_of_means(rows: pd.DataFrame, labels: Sequence[str], title: str, caption: str) -> Panel:
    names = list(dict.fromkeys(rows["property"]))
    texts = [[f"{n:,}"] + ["–"] * len(names) for n in rows.groupby("line")["n_cells"].max()]
    for line, name, mean, se in zip(rows["line"], rows["property"], rows["mean"], rows["se"], strict=True):
        texts[line][1 + names.index(name)] = mean_and_error(shown(name, mean), shown(name, se))
    return _table(["Cells", *map(property_label, names)], labels, texts, title, caption)


def _table(
    header: Sequence[str],
    labels: Sequence[str],
    texts: Sequence[Sequence[str]],
    title: str,
    caption: str,
    *,
    shading: np.ndarray | None = None,
) -> Panel:
    """Text on a grid that is measured in inches."""
    lines = [["", *header], *([label, *line] for label, line in zip(labels, texts, strict=True))]
    widths = np.array([0.25 + 0.075 * max(map(len, column)) for column in zip(*lines, strict=True)])
    edges = np.append(0, np.cumsum(widths))
    figure, axes = style.new_figure(size=(edges[-1], 0.28 * len(lines) + 0.1))
    figure.set_layout_engine("none")
    axes.set(position=(0, 0, 1, 1), xlim=(0, edges[-1]), ylim=(len(lines) - 0.3, -0.7))
    axes.set_axis_off()
    if shading is not None:
        axes.pcolormesh(edges[1:], np.arange(len(lines)) + 0.5, shading, cmap="Blues", vmin=0, vmax=2)
    axes.hlines([0.5, len(lines) - 0.5], 0, edges[-1], color=style.CONTROL, linewidth=0.8)
    for y, line in enumerate(lines):
        axes.text(0.05, y, line[0], va="center")
        for x, text in zip((edges[1:-1] + edges[2:]) / 2, line[1:], strict=True):
            axes.text(x, y, text, ha="center", va="center", weight="normal" if y else "bold")
    return style.to_panel(figure, title, caption)
