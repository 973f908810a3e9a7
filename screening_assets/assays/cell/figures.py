"""The figures of in silico FOCUS."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import AsinhNorm
from matplotlib.lines import Line2D
from scipy.cluster.hierarchy import dendrogram

from screening_assets.assays.cell.gallery import gallery
from screening_assets.focus.pds import families, value_columns
from screening_assets.focus.profiles import link
from screening_assets.report.figures.conditions import choose, labels_of, name_rows, tick_labels
from screening_assets.report.figures.table import table_panel
from screening_assets.report.labels import plain, printable
from screening_assets.report.palette import CONTROL, DIVERGING, INK, MARKERS, OTHER, Palette
from screening_assets.report.panel import Panel, new_figure, to_panel

_KINDS = {"raw": "Raw pDs", "bootstrap": "Bootstrap pDs", "focused": "Focused pDs"}
_MOST_VALUES = 30
_MOST_MODELS = 4
_RELATIVE = "Difference from the comparator (SDs of its cells)"


def panels(table: Callable[[str], pd.DataFrame], palette: Palette) -> Iterator[Panel]:
    """Every figure that the tables allow."""
    if len(responses := table("hits").dropna(subset="responding_fraction")):
        yield responding_fractions(responses, palette)
    if len(examples := table("examples")) and (cells := gallery(examples, table("masks"), palette)):
        yield cells
    if len(distances := table("distances")):
        yield distance_distributions(distances, palette)
    if len(profiles := table("profiles")):
        yield principal_components(profiles, palette)
        yield from (clustered_heat_map(profiles, palette, kind=kind) for kind in ("bootstrap", "focused"))
    if len(stability := table("stability")):
        yield stability_matrix(stability)
    if len(significance := table("significance").dropna(subset="p_value")):
        yield significance_matrix(significance)
    if len(models := table("classifier")):
        yield classifier_table(models)
    if len(predictions := table("predictions")):
        yield progress_towards_positives(predictions, palette)


def _height(rows: int) -> float:
    return 1.0 + 0.24 * rows


def _intervals(axes: Any, rows: pd.DataFrame, columns: list[str], palette: Palette) -> None:
    middle, low, high = (rows[name].astype(float) for name in columns)
    colours = [palette[name] for name in rows["treatment"]]
    axes.hlines(rows["place"], low.fillna(middle), high.fillna(middle), colours, linewidth=1.5)
    axes.scatter(middle, rows["place"], 28, colours, zorder=3)


def responding_fractions(hits: pd.DataFrame, palette: Palette) -> Panel:
    """The share of responding cells in each condition, with the parameters that moved."""
    shown, note = choose(hits, hits["hit"].eq(True) + hits["responding_fraction"] / 2)
    figure, axes = new_figure(size=(10.5, _height(len(shown))))
    _intervals(axes, shown, ["responding_fraction", "responding_low", "responding_high"], palette)
    name_rows(axes, shown["label"])
    axes.set(xlim=(-0.02, 1.02), xlabel="Responding cells (fraction)")
    clearest = shown["moved"].fillna("").map(lambda text: ", ".join(text.split(", ")[:3]))
    moved = axes.secondary_yaxis("right")
    moved.set_yticks(shown["place"], [plain(text, width=70) for text in clearest], fontsize=8)
    moved.tick_params(length=0)
    caption = (
        "The share of cells that left the comparator's usual range, with its 95% interval, and the parameters whose "
        "mean moved most clearly. Cells that respond but stay inside that range are not counted."
    )
    return to_panel(figure, "Responding cells", caption + note)


def distance_distributions(distances: pd.DataFrame, palette: Palette) -> Panel:
    """Box plots of the cells' distances from the unit space."""
    shown, note = choose(distances, distances["p95"])
    percentiles = ["p5", "p25", "p50", "p75", "p95", "p99"]
    rows = shown.groupby("place").agg(dict.fromkeys(percentiles, "mean") | {"treatment": "first", "label": "first"})
    colours = [palette[name] for name in rows["treatment"]]
    figure, axes = new_figure(size=(8, _height(len(rows))))
    axes.axvline(1, color=OTHER, linewidth=1, zorder=0)
    axes.hlines(rows.index, rows["p5"], rows["p95"], colours, linewidth=1)
    axes.barh(rows.index, rows["p75"] - rows["p25"], 0.6, rows["p25"], color=colours, zorder=2)
    axes.use_sticky_edges = False
    axes.vlines(rows["p50"], rows.index - 0.3, rows.index + 0.3, INK, zorder=3)
    axes.scatter(rows["p99"], rows.index, 10, colours)
    name_rows(axes, rows["label"])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Mahalanobis distance D from the comparator's unit space")
    caption = (
        "Boxes hold the middle half of the cells, whiskers 5 to 95%, and the dot is the 99th percentile, averaged over "
        "plates. Each comparator well is scored against the other ones."
    )
    return to_panel(figure, "Distance from the unit space", caption + note)


def _size(profiles: pd.DataFrame) -> np.ndarray:
    return np.linalg.norm(profiles[value_columns(profiles)].fillna(0).to_numpy(float), axis=1)


def principal_components(profiles: pd.DataFrame, palette: Palette) -> Panel:
    """The three kinds of pD on their first two principal components."""
    shown, note = choose(profiles, _size(profiles), most=15)
    legend = shown.drop_duplicates("place").set_index("place")
    colours = [palette[name] for name in legend["treatment"]]
    markers = [MARKERS[i % len(MARKERS)] for i in legend.groupby(np.array(colours)).cumcount()]
    figure, panes = new_figure(1, 3, size=(10.5, 3.5 + 0.2 * (len(legend) // 3 + 1)))
    for axes, (kind, title) in zip(panes, _KINDS.items(), strict=True):
        own = profiles[families(profiles) == kind]
        rest = own.drop(shown.index, errors="ignore")
        axes.plot(rest["pc1"], rest["pc2"], ".", color="#e6e9ed", markersize=2)
        for place, rows in shown[families(shown) == kind].groupby("place"):
            fill = "none" if legend["is_comparator"][place] else "full"
            axes.plot(rows["pc1"], rows["pc2"], markers[place], color=colours[place], fillstyle=fill, markersize=4)
        shares = own[["pc1_share", "pc2_share"]].astype(float).max().fillna(0)
        axes.set(title=title, xlabel=f"PC1 ({shares.iloc[0]:.0%})", ylabel=f"PC2 ({shares.iloc[1]:.0%})")
    handles = [
        Line2D([], [], marker=marker, color=colour, fillstyle="none" if hollow else "full", linestyle="")
        for marker, colour, hollow in zip(markers, colours, legend["is_comparator"], strict=True)
    ]
    figure.legend(handles, tick_labels(legend["label"]), loc="outside lower center", ncols=3)
    caption = (
        "A point is a well (raw) or a draw of 100 cells, less its comparator's mean. Hollow points are comparators; "
        "among the focused pDs they are pseudo-focused. Draws are not replicates: their spread is no error bar."
    )
    return to_panel(figure, "Principal components of the pDs", caption + note.replace("shown", "named"))


def _most_varied(values: pd.DataFrame) -> pd.DataFrame:
    values = values.astype(float).dropna(axis=1, how="all")
    return values.loc[:, values.columns.isin(values.abs().mean().nlargest(_MOST_VALUES).index)]


def _name_values(axes: Any, names: pd.Index) -> None:
    axes.set_xticks(range(len(names)), [plain(name, width=28) for name in names], rotation=90, fontsize=7)


def clustered_heat_map(profiles: pd.DataFrame, palette: Palette, *, kind: str) -> Panel:
    """Drawn pDs of one kind, in the order of their tree."""
    own = profiles[families(profiles) == kind]
    shown, note = choose(own, _size(own), most=16)
    shown = shown.iloc[:: 1 + len(shown) // 600]
    values = shown[value_columns(shown)].astype(float)
    tree = dendrogram(link(values.fillna(0).to_numpy()), no_plot=True)
    shown, values = shown.iloc[tree["leaves"]], _most_varied(values.iloc[tree["leaves"]])
    labels = labels_of(shown)

    ratios = {"width_ratios": [1.2, 0.16 * len(labels), 0.2 * max(values.shape[1], 10)]}
    figure, (branches, members, heat) = new_figure(1, 3, size=(10.5, 7), sharey=True, gridspec_kw=ratios)
    branches.plot(-np.transpose(tree["dcoord"]), np.transpose(tree["icoord"]) / 10 - 0.5, color=CONTROL, linewidth=0.5)
    branches.axis("off")
    members.barh(range(len(shown)), 0.8, 1, shown["place"] - 0.4, color=[palette[t] for t in shown["treatment"]])
    members.set_xticks(labels.index, tick_labels(labels), rotation=90, fontsize=7)
    members.set(yticks=[], axisbelow=True)
    members.grid(axis="x", color="#eeeeee")
    limit = np.nanpercentile(values.abs(), 98) or 1
    image = heat.imshow(
        values, cmap=DIVERGING, norm=AsinhNorm(0.5, -limit, limit), aspect="auto", interpolation="nearest"
    )
    _name_values(heat, values.columns)
    figure.colorbar(image, ax=heat, label=_RELATIVE, shrink=0.7, format="%g", ticks=[-20, -5, -2, -1, 0, 1, 2, 5, 20])
    caption = "A row is one draw, ordered by Ward's clustering. The marks on the left give its condition."
    return to_panel(figure, f"{_KINDS[kind]}, clustered", caption + note)


def _matrices(matrices: dict[str, pd.DataFrame], labels: pd.Series, scale: str, **colours: Any) -> Any:
    """Conditions by values, side by side for each kind of pD."""
    figure, panes = new_figure(1, len(matrices), size=(11.5, 1.4 + _height(len(labels))), sharey=True, squeeze=False)
    for axes, (title, matrix) in zip(panes[0], matrices.items(), strict=True):
        image = axes.imshow(matrix.reindex(labels.index), aspect="auto", interpolation="nearest", **colours)
        axes.set_title(title)
        _name_values(axes, matrix.columns)
    name_rows(panes[0, 0], labels)
    figure.colorbar(image, ax=panes[0], label=scale, pad=0.01)
    return figure


def stability_matrix(stability: pd.DataFrame) -> Panel:
    """The coefficient of variation of each value, for each kind of pD."""
    shown, note = choose(stability, stability["average_cv"].where(stability["kind"] == "raw"))
    values = _most_varied(shown[value_columns(shown)]) if shown["average_cv"].notna().any() else shown[["average_cv"]]
    matrices = {}
    for kind, title in _KINDS.items():
        average = stability.loc[families(stability) == kind, "average_cv"].astype(float).dropna()
        summary = f"median CV {average.median():.1%}" if len(average) else "no replicates"
        own = families(shown) == kind
        matrices[f"{title}: {summary}"] = 100 * values[own].astype(float).groupby(shown["place"][own]).mean()
    figure = _matrices(matrices, labels_of(shown), "CV (%)", vmin=0, vmax=25)
    caption = "How much each value varies between a condition's wells (raw) or between its draws, averaged over plates."
    return to_panel(figure, "Stability of the pDs", caption + note.replace("changed", "variable"))


def significance_matrix(significance: pd.DataFrame) -> Panel:
    """Dunnett's p-values, signed by the direction of the change."""
    strength = -np.log10(significance["p_value"].clip(lower=1e-300))
    shown, note = choose(significance.assign(signed=strength * np.sign(significance["difference"])), strength)
    table = shown.pivot_table("signed", ["kind", "place"], "value", sort=False)
    table = _most_varied(table.where(table.abs() >= -np.log10(0.05), 0 * table))
    matrices = {title: table.loc[kind] for kind, title in _KINDS.items() if kind in table.index}
    labels = labels_of(shown)
    figure = _matrices(matrices, labels, "−log₁₀ p (red: higher)", cmap=DIVERGING, vmin=-6, vmax=6)
    caption = (
        "Dunnett's test with wells as replicates, averaged over plates; white is p > 0.05. Focused pDs are compared "
        "with pseudo-focused ones. With no effect, one square in twenty is coloured by chance, and on a "
        "library plate also whatever sets the control wells apart from all others."
    )
    return to_panel(figure, "Which values changed", caption + note)


def classifier_table(models: pd.DataFrame) -> Panel:
    """Each model's cross-validation and blind test."""

    def share(value: float, of: float) -> str:
        return "–" if pd.isna(value) else f"{value * of:.0f} of {of:.0f}"

    rows = [
        [
            printable(model.model, width=34),
            printable(model.unit_space, width=34),
            share(model.sensitivity, model.n_positive),
            share(model.specificity, model.n_comparator),
            "–" if pd.isna(model.accuracy) else f"{model.accuracy:.0%}",
            share(model.blind_accuracy, model.n_blind),
        ]
        for model in models.head(30).itertuples()
    ]
    header = ["Positive", "Comparator", "Positives right", "Comparators right", "Accuracy", "Blind test"]
    caption = (
        "Wells called correctly when held out of training one by one; 50% accuracy is chance. The blind test counts "
        "wells of the other positives that the model calls positive. A dash means too few wells."
    )
    more = f" The first 30 of {len(models)} models are shown." if len(models) > len(rows) else ""
    return table_panel(header, rows, "Classifiers", caption + more)


def progress_towards_positives(predictions: pd.DataFrame, palette: Palette) -> Panel:
    """How far each condition has moved from its comparator towards each positive."""
    models = predictions["model"].unique()
    own = predictions[predictions["model"].isin(models[:_MOST_MODELS])]
    shown, note = choose(own, own["progress"])
    labels = labels_of(shown)
    groups = shown.groupby("model")
    size = (3 + 1.9 * max(len(groups), 2), 0.3 + _height(len(labels)))
    figure, panes = new_figure(1, len(groups), size=size, sharey=True, squeeze=False)
    for axes, (model, rows) in zip(panes[0], groups, strict=True):
        for end in (0, 1):
            axes.axvline(end, color=OTHER, linewidth=1)
        _intervals(axes, rows, ["progress", "progress_low", "progress_high"], palette)
        axes.set(title=f"Towards\n{plain(model, width=30)}", xlabel="Progress (fraction)")
    name_rows(panes[0, 0], labels)
    caption = "The mean cell's position between the comparator (0) and the positive (1), with its 95% interval."
    more = f" The first {_MOST_MODELS} of {len(models)} positives are shown." if len(models) > _MOST_MODELS else ""
    return to_panel(figure, "Progress towards the positives", caption + note + more)
