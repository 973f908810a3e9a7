"""The AFM assay's part of the report: curves and fits, fold changes, the map of cells, and the paper's tables."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from screening_assets.assays.afm import calibration, curve_figures, map_figures
from screening_assets.mechanics.population import CellMap
from screening_assets.report import charts
from screening_assets.report.blocks import Block, Heading, TextTable
from screening_assets.report.figure import Figure, Row, records
from screening_assets.report.figures.conditions import choose
from screening_assets.report.labels import DASH, number
from screening_assets.report.results import AssayResults, Words
from screening_assets.stats.grouping import CONDITION, fold, look_up, values_at

WORDS = {
    "indentation_m": Words("indentation", "µm", 1e6),
    "e_hertz_pa": Words("stiffness", "Pa"),
    "e_power_pa": Words("stiffness at 1 s", "Pa"),
    "e_inst_pa": Words("instantaneous stiffness", "Pa"),
    "e_inf_pa": Words("long-term stiffness E∞", "Pa"),
    "e1_pa": Words("fast-relaxing stiffness E₁", "Pa"),
    "e2_pa": Words("slow-relaxing stiffness E₂", "Pa"),
    "tau1_s": Words("fast relaxation τ₁", "s"),
    "tau2_s": Words("slow relaxation τ₂", "s"),
    "eta1_pa_s": Words("fast viscosity η₁", "Pa·s"),
    "eta2_pa_s": Words("slow viscosity η₂", "Pa·s"),
}
TERMS = {
    "Hertz": "The model of a tip pressed into an elastic body. Its modulus, in Pa, is the cell's stiffness.",
    "Maxwell": "A model of springs and dashpots for how the force falls while the tip is held still. It gives the "
    "moduli at once and at equilibrium, and a fast and a slow relaxation, each with a time and a viscosity.",
    "Fluidity": "The exponent of the power law: 0 for an elastic solid, and 1 for a liquid.",
    "Self-organizing map": "A grid of nodes, trained so that cells with like properties land on neighbouring nodes.",
    "U-matrix": "How unlike each node is to its neighbours. Ridges divide kinds of cell.",
    "Quantization error": "The mean distance from a cell to its node.",
    "Topographic error": "The share of cells whose two nearest nodes are not neighbours.",
    "Codebook": "The properties that a node stands for.",
}
_FOLD_ORDER = ("e_hertz_pa", "e_inst_pa", "e_inf_pa", "tau1_s", "tau2_s", "fluidity", "indentation_m", "e1_pa", "e2_pa")
_PROTOCOL = {
    "spring_constant_n_m": Words("spring constant", "N/m"),
    "sensitivity_nm_v": Words("sensitivity", "nm/V"),
    "speed_m_s": Words("speed", "µm/s", 1e6),
    "load_n": Words("load", "nN", 1e9),
    "pause_s": Words("pause", "s"),
}
_MEANS = "Mean ± standard error over cells, without outliers."


def methods(results: AssayResults) -> str:
    """How the curves and the cells were analysed."""
    sentences = []
    if len(results.table("curves")):
        sentences.append(
            "Each approach was fitted with the Hertz-Sneddon law of the tip, together with its contact point and a "
            "straight baseline. Each pause was fitted with a power law, E(t) = E·(t / 1 s)^−β, and each hold with a "
            "Maxwell model of up to two arms (Weber, Vivanco and Toca-Herrera 2023), through the Lee-Radok integral "
            "over the measured indentation."
        )
    if results.has("curve_fits"):
        sentences.append(_protocol(results.table("curve_fits").query("status == 'ok'")))
    sentences += [
        f"Cells were placed on a {row.n_columns:g} × {row.n_rows:g} {row.topology} self-organizing map, the best of "
        f"{results.settings.restarts} {results.settings.training} trainings, and its nodes were clustered by k-means."
        for row in results.table("som_summary").dropna(subset="n_columns").itertuples()
    ]
    return " ".join(sentences)


def _protocol(fits: pd.DataFrame) -> str:
    """What was really used: a file's own calibration stands, unless the settings say to recalibrate."""
    parts = [f"tip: {', '.join(tips)}"] if len(tips := fits["tip"].dropna().unique()) else []
    for column, (name, unit, factor) in _PROTOCOL.items():
        if fits[column].notna().any():
            ends = dict.fromkeys(number(factor * end, 2) for end in (fits[column].min(), fits[column].max()))
            parts.append(f"{name}: {' to '.join(ends)} {unit}")
    return f"The curves had these settings: {'; '.join(parts)}." if parts else ""


def assay_blocks(results: AssayResults) -> Iterator[Block]:
    """Every figure and table for which the study has data."""
    folds = results.table("fold_changes")
    if len(means := results.table("properties_by_treatment")):
        yield Heading("Properties of the cells")
        if folds["fold_change"].notna().any():
            yield fold_changes(folds, results)
        rows, note = _chosen(means, folds)
        yield _table_of_means(rows, results, "Properties by treatment", _MEANS + note)
    yield from _curves(results)

    cell_map = CellMap(*map(results.table, ("study_som", "som_scaling", "som_summary")))
    if cell_map.nodes.empty:
        return
    cells, shares = results.table("cells"), results.table("clusters_by_treatment")
    yield Heading("Kinds of cell")
    yield map_figures.u_matrix(cell_map)
    if len(shares):
        yield map_figures.counts(cell_map, cells)
        yield map_figures.treatment_map(cell_map, cells, results.palette)
    yield map_figures.fans(cell_map, results)
    yield map_figures.component_planes(cell_map, results)
    if len(shares):
        means = results.table("properties_by_cluster")
        names = cluster_names(means)
        yield clusters_by_treatment(shares, folds, names)
        yield _table_of_means(
            means.assign(condition=means["cluster"].map(names)), results, "Properties by cluster", _MEANS
        )


def _curves(results: AssayResults) -> Iterator[Block]:
    curves = curve_figures.traces_of(results.table("fit_traces"))
    if curves:
        yield Heading("Force curves")
    fitted = curve_figures.in_turns([curve for curve in curves if curve[0]["status"] == "ok"], "treatment")
    yield from curve_figures.fitted_curves(fitted[: curve_figures.MOST_CURVES], results.palette)
    if failed := curve_figures.in_turns([curve for curve in curves if curve[0]["status"] != "ok"], "status"):
        yield curve_figures.left_out_curves(failed[: curve_figures.MOST_CURVES], results.palette)


def treatment_blocks(results: AssayResults) -> Iterator[tuple[str, Block]]:
    """Each treatment's curves and stiffness maps, beside those of a control of the same plate and group."""
    curves = [each for each in curve_figures.traces_of(results.table("fit_traces")) if each[0]["status"] == "ok"]
    for treatment, places in _beside_a_control([curve[0] for curve in curves]):
        for figure in curve_figures.fitted_curves([curves[at] for at in places[:4]], results.palette):
            yield treatment, figure
    files = curve_figures.mapped_files(results.table("curve_fits"))
    for treatment, places in _beside_a_control([records(rows[:1])[0] for rows in files]):
        yield treatment, curve_figures.stiffness_maps([files[at] for at in places])


def plate_blocks(results: AssayResults) -> Iterator[tuple[str, Block]]:
    """Each plate's stiffness maps."""
    for plate, fits in results.table("curve_fits").groupby("plate"):
        if files := curve_figures.mapped_files(fits):
            yield plate, curve_figures.stiffness_maps(files)


def _beside_a_control(examples: Sequence[Row]) -> Iterator[tuple[str, list[int]]]:
    """For each treatment, the place of a control among the examples, and then its own: one per dose, highest first."""
    controls: dict[tuple, int] = {}
    treated: dict[str, list[int]] = {}
    for at, row in enumerate(examples):
        if row["role"] == "control":
            controls.setdefault((row["plate"], fold(row["group"])), at)
        elif row["treatment"]:
            treated.setdefault(fold(row["treatment"]), []).append(at)
    for treatment, places in treated.items():
        doses = pd.Series([examples[at]["dose"] or 0 for at in places], places).sort_values(
            ascending=False, kind="stable"
        )
        places = doses.groupby(doses).cumcount().sort_values(kind="stable").index.tolist()
        control = controls.get((examples[places[0]]["plate"], fold(examples[places[0]]["group"])))
        yield treatment, places if control is None else [control, *places]


def fold_changes(folds: pd.DataFrame, results: AssayResults) -> Figure:
    """Each condition's fold changes, with their intervals."""
    shown, note = _chosen(folds[folds["fold_change"] > 0], folds)
    names = [name for name in dict.fromkeys([*_FOLD_ORDER, *shown["property"]]) if name in set(shown["property"])][:5]
    shown = shown[shown["property"].isin(names)]
    colours = [results.palette[name] for name in shown["treatment"]]
    drawn = shown[["condition", "fold_change", "low", "high"]].assign(property=shown["property"].map(results.label))
    rows = records(drawn.assign(_colour=colours))
    x = charts.quantity("fold_change", "Fold change", axis={"format": charts.PLAIN}, type="log", base=2)
    inner = charts.intervals(rows, x, charts.guide("x", 1), width=140)
    spec = charts.panels(inner, "property", [*map(results.label, names)], columns=5, free=["x"])
    caption = "Ratios of geometric means to the matched controls, with 95% intervals that count dishes, not cells."
    return Figure("Fold changes", caption + note, spec, rows)


def cluster_names(means: pd.DataFrame) -> dict[int, str]:
    """Such as `1: softest, 0.6 kPa`."""
    table = means.pivot(index="cluster", columns="property", values="mean")
    stiffness = next((name for name in _FOLD_ORDER[:3] if name in table), None)
    ends = {table.index.min(): "softest", table.index.max(): "stiffest"} if len(table) > 1 else {}
    names = {}
    for cluster, row in table.iterrows():
        words = [ends.get(cluster), f"{row[stiffness] / 1000:.2g} kPa"] if stiffness else []
        names[cluster] = f"Cluster {cluster}: {', '.join(filter(None, words))}".removesuffix(": ")
    return names


def clusters_by_treatment(shares: pd.DataFrame, folds: pd.DataFrame, names: dict[int, str]) -> TextTable:
    """The paper's table 2."""
    rows, note = _chosen(shares, folds)
    cells = rows.pivot(index=["place", "condition"], columns="cluster", values="n_cells")
    texts = [
        [condition, *(f"{n:,} ({n / (sum(line) or 1):.0%})" for n in line)]
        for (_, condition), line in zip(cells.index, cells.to_numpy(int), strict=True)
    ]
    header = ["Condition", *(names.get(cluster, f"Cluster {cluster}") for cluster in cells.columns)]
    return TextTable(
        "Clusters by treatment", f"Cells in each cluster, and their share of the condition.{note}", header, texts
    )


def mean_and_error(mean: float, se: float) -> str:
    """Both to the decimal place of the error's second digit, but with no more than four digits of the mean."""
    if not math.isfinite(mean):
        return DASH
    if not se > 0:
        return f"{mean:.3g}"
    places = max(0, min(1 - math.floor(math.log10(se)), 3 - math.floor(math.log10(abs(mean) or se))))
    return f"{mean:.{places}f} ± {se:.{places}f}"


def _chosen(rows: pd.DataFrame, folds: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows of the conditions with the clearest changes, and of their controls."""
    clearest = folds.sort_values("p_value", kind="stable")
    return choose(rows, -values_at(clearest, ["p_value"], look_up(rows, clearest, CONDITION))[0])


def _table_of_means(rows: pd.DataFrame, results: AssayResults, title: str, caption: str) -> TextTable:
    """The paper's tables 1 and 3."""
    names, texts = list(dict.fromkeys(rows["property"])), []
    for condition, own in rows.groupby("condition", sort=False):
        means = {
            row.property: mean_and_error(row.mean * results.factor(row.property), row.se * results.factor(row.property))
            for row in own.itertuples()
        }
        texts.append([condition, f"{own['n_cells'].max():,}", *(means.get(name, DASH) for name in names)])
    return TextTable(title, caption, ["", "Cells", *map(results.axis_title, names)], texts)


def unused_settings(results: AssayResults) -> dict[str, str]:
    """By key, where the files' own calibration won over a setting."""
    found: dict[str, list[str]] = {}
    for plate, curves in results.table("curve_fits").groupby("plate"):
        for key, why in calibration.unused_settings(curves, results.settings.for_plate(plate).fit_options()).items():
            found.setdefault(key, []).append(f"On {plate}, {why}")
    return {key: " ".join(sentences) for key, sentences in found.items()}
