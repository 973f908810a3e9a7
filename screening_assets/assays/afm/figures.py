"""The AFM assay's part of the report: fits, fold changes, the map, and the paper's three tables."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib import ticker

from screening_assets.assays.afm import curve_figures as afm_curves
from screening_assets.assays.afm import map_figures as afm_maps
from screening_assets.assays.afm.map_figures import property_label, property_name, shown
from screening_assets.mechanics.population import CellMap
from screening_assets.report.figures.conditions import choose, labels_of, name_rows
from screening_assets.report.figures.table import table_panel
from screening_assets.report.palette import CONTROL, Palette
from screening_assets.report.panel import Panel, new_figure, to_panel
from screening_assets.stats.grouping import CONDITION, look_up, values_at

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
    rows, note = _chosen(folds, folds)
    names = [name for name in _FOLD_ORDER if name in set(rows["property"])][:5]
    size = (2 + 1.7 * len(names), 1 + 0.3 * len(labels_of(rows)))
    figure, grid = new_figure(1, len(names), size=size, sharey=True, squeeze=False)
    for axes, name in zip(grid.flat, names, strict=True):
        own = rows[rows["property"] == name]
        colours = [palette[treatment] for treatment in own["treatment"]]
        fold, low, high = np.log2(own[["fold_change", "low", "high"]].to_numpy(float).clip(2**-30, 2**30)).T
        axes.axvline(0, color=CONTROL, linewidth=0.8)
        axes.hlines(own["place"], low, high, colors=colours)
        axes.scatter(fold, own["place"], c=colours, s=22, zorder=3)
        axes.set_xlim(min(fold.min(), 0) - 1.1, max(fold.max(), 0) + 1.1)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter(lambda power, _: f"{2**power:.0f}" if power >= 0 else f"1/{2**-power:.0f}")
        axes.set(title=property_label(name).partition(" (")[0], xlabel="Fold change")
    name_rows(grid[0, 0], labels_of(rows))
    caption = "Ratios of geometric means to the matched controls, with 95% intervals that count dishes, not cells."
    return to_panel(figure, "Fold changes", caption + note)


def properties_by_treatment(means: pd.DataFrame, folds: pd.DataFrame) -> Panel:
    """The paper's table 1."""
    rows, note = _chosen(means, folds)
    return _table_of_means(rows, "Properties by treatment", _MEANS + note)


def clusters_by_treatment(shares: pd.DataFrame, folds: pd.DataFrame) -> Panel:
    """The paper's table 2."""
    rows, note = _chosen(shares, folds)
    number, share = (
        rows.pivot(index="place", columns="cluster", values=of) for of in ("n_cells", "share_of_condition")
    )
    texts = [
        [label, *(f"{n:,} ({n / sum(line):.0%})" for n in line)]
        for label, line in zip(labels_of(rows), number.to_numpy(int), strict=True)
    ]
    header = ["", *(f"Cluster {cluster}" for cluster in number.columns)]
    caption = "Cells in each cluster, and their share of the condition. Cluster 1 is the softest." + note
    return table_panel(header, texts, "Clusters by treatment", caption, shading=share.to_numpy())


def properties_by_cluster(means: pd.DataFrame) -> Panel:
    """The paper's table 3."""
    place = np.unique(means["cluster"], return_inverse=True)[1]
    rows = means.assign(place=place, label=[f"Cluster {cluster}" for cluster in means["cluster"]])
    return _table_of_means(rows, "Properties by cluster", _MEANS)


def mean_and_error(mean: float, se: float) -> str:
    """Both to the decimal place of the error's second digit, but with no more than four digits of the mean."""
    if not math.isfinite(mean):
        return "–"
    if not se > 0:
        return f"{mean:.3g}"
    places = max(0, min(1 - math.floor(math.log10(se)), 3 - math.floor(math.log10(abs(mean) or se))))
    return f"{mean:.{places}f} ± {se:.{places}f}"


def _chosen(rows: pd.DataFrame, folds: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows of the conditions with the clearest changes, and of their controls."""
    clearest = folds.sort_values("p_value", kind="stable")
    return choose(rows, -values_at(clearest, ["p_value"], look_up(rows, clearest, CONDITION))[0])


def _table_of_means(rows: pd.DataFrame, title: str, caption: str) -> Panel:
    names = list(dict.fromkeys(rows["property"]))
    cells = rows.groupby("place")["n_cells"].max()
    texts = [[label, f"{n:,}", *["–"] * len(names)] for label, n in zip(labels_of(rows), cells, strict=True)]
    for place, name, mean, se in zip(rows["place"], rows["property"], rows["mean"], rows["se"], strict=True):
        texts[place][2 + names.index(name)] = mean_and_error(shown(name, mean), shown(name, se))
    return table_panel(["", "Cells", *map(property_name, names)], texts, title, caption)
