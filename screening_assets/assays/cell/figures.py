"""The cell assay's part of the report: the figures of in silico FOCUS."""

from collections.abc import Iterator

import pandas as pd

from screening_assets.assays.cell.gallery import anomalous_cells
from screening_assets.assays.cell.profile_figures import (
    clustered_heat_map,
    principal_components,
    significance_matrix,
    stability_matrix,
)
from screening_assets.report import charts
from screening_assets.report.blocks import Block, Heading, TextTable
from screening_assets.report.figure import Figure, Row, Spec, records
from screening_assets.report.figures.conditions import choose
from screening_assets.report.labels import DASH, one_line
from screening_assets.report.palette import Palette
from screening_assets.report.results import AssayResults, Words

WORDS = {
    "focused_distance": Words("distance of the most unusual cells"),
    "far_out": Words("share of very unusual cells"),
}
TERMS = {
    "Unit space": "What normal cells look like on a plate: the means and covariances of the comparator's cells.",
    "Mahalanobis distance": "How unusual a cell is, over all its measurements together. A typical control has about 1.",
    "pD": "Population data: the mean and the SD of each measurement over a set of cells. A raw pD is of one well, a "
    "bootstrap pD of 100 cells drawn at random, and a focused pD of 100 drawn from the most unusual cells.",
    "Pseudo-focused": "The comparator's own most unusual cells, chosen as a drug's are, so that like meets like.",
    "Principal component": "A direction in which the pDs differ most. The axis gives its share of their variance.",
    "CV": "Coefficient of variation: the SD as a share of the mean.",
    "Dunnett's test": "A t-test of each dose against the comparator that allows for the number of doses.",
}
_MOST_MODELS = 4


def methods(results: AssayResults) -> str:
    """How the cells were analysed."""
    return (
        "After in silico FOCUS (Imai et al. 2022), cells were ranked by Mahalanobis distance from the controls' "
        f"unit space, and the most distant {100 * results.settings.top_fraction:g}% were profiled. Control wells "
        "went through the same selection, each against the others."
    )


def assay_blocks(results: AssayResults) -> Iterator[Block]:
    """Every figure of the paper that the tables allow."""
    table, palette = results.table, results.palette
    if len(distances := table("distances")):
        yield Heading("Which cells changed")
        yield distance_distributions(distances, palette)
    if len(responses := table("hits").dropna(subset="responding_fraction")):
        yield responding_fractions(responses, palette)
    if cells := anomalous_cells(table("examples"), results.images):
        yield cells
    if len(profiles := table("profiles")):
        yield Heading("Profiles of the populations")
        yield principal_components(profiles, palette)
        for kind in ("bootstrap", "focused"):
            if (profiles["kind"] == kind).sum() > 1:
                yield clustered_heat_map(profiles, palette, results.label, kind=kind)
    if len(stability := table("stability")) and (matrix := stability_matrix(stability, results.label)):
        yield matrix
    if len(significance := table("significance").dropna(subset="p_value")):
        yield significance_matrix(significance, results.label)
    if len(models := table("classifier")):
        yield Heading("Likeness to the positive controls")
        yield classifier_table(models)
    if len(predictions := table("predictions")):
        yield progress_towards_positives(predictions, palette)


def _percentages(shown: pd.DataFrame, columns: list[str], palette: Palette, *more: str) -> list[Row]:
    percent = 100 * shown[columns].astype(float).set_axis(["percent", "low", "high"], axis=1)
    colours = [palette[name] for name in shown["treatment"]]
    return records(pd.concat([shown[[*more, "condition"]], percent], axis=1).assign(_colour=colours))


def responding_fractions(hits: pd.DataFrame, palette: Palette) -> Figure:
    """The share of responding cells in each condition."""
    shown, note = choose(hits, hits["hit"].eq(True) + hits["responding_fraction"] / 2)
    rows = _percentages(shown, ["responding_fraction", "responding_low", "responding_high"], palette)
    spec = charts.intervals(rows, charts.quantity("percent", "Responding cells (%)", domain=[0, 100]), width=260)
    caption = "Where only a sub-population responded: its share of the cells, with its 95% interval."
    return Figure("Responding cells", caption + note, spec, rows)


def distance_distributions(distances: pd.DataFrame, palette: Palette) -> Figure:
    """Box plots of the cells' distances from the unit space."""
    shown, note = choose(distances, distances["p95"])
    summaries = dict.fromkeys(["p5", "p25", "p50", "p75", "p95", "p99"], "mean") | {"treatment": "first"}
    boxes = shown.groupby("condition", sort=False).agg(summaries).reset_index()
    rows = records(boxes.assign(_colour=[palette[name] for name in boxes["treatment"]]))
    x = charts.quantity("p50", "Mahalanobis distance from the unit space", type="log", base=2, nice=False, padding=8)
    x["axis"] = {"format": charts.PLAIN}
    line: Spec = {"y": charts.names("condition", [*boxes["condition"]]), "color": charts.OWN_COLOUR}
    spec = charts.plot(
        charts.guide("x", 1),
        charts.layer("rule", x=x | {"field": "p5"}, x2={"field": "p95"}, **line),
        charts.layer({"type": "bar", "height": 11}, x=x | {"field": "p25"}, x2={"field": "p75"}, **line),
        charts.layer({"type": "tick", "color": "white", "size": 11, "thickness": 1.5}, x=x, y=line["y"]),
        charts.layer({"type": "point", "size": 12}, x=x | {"field": "p99"}, **line),
        width=260,
        height=charts.ROW_PX * len(rows),
    )
    caption = (
        "Boxes hold the middle half of the cells, whiskers 5 to 95%, and the dot is the 99th percentile, averaged over "
        "plates. Each comparator well is scored against the other ones."
    )
    return Figure("Distance from the unit space", caption + note, spec, rows)


def classifier_table(models: pd.DataFrame) -> TextTable:
    """Each model's cross-validation and blind test."""

    def share(value: float, of: float) -> str:
        return DASH if pd.isna(value) else f"{value * of:.0f} of {of:.0f}"

    rows = [
        [
            model.model,
            model.unit_space,
            share(model.sensitivity, model.n_positive),
            share(model.specificity, model.n_comparator),
            DASH if pd.isna(model.accuracy) else f"{model.accuracy:.0%}",
            share(model.blind_accuracy, model.n_blind),
        ]
        for model in models.itertuples()
    ]
    header = ["Positive", "Comparator", "Positives right", "Comparators right", "Accuracy", "Blind test"]
    caption = (
        "Wells called correctly when held out of training one by one; 50% accuracy is chance. The blind test counts "
        "wells of the other positives that the model calls positive. A dash means too few wells."
    )
    return TextTable("Classifiers", caption, header, rows)


def progress_towards_positives(predictions: pd.DataFrame, palette: Palette) -> Figure:
    """How far each condition has moved from its comparator towards each positive."""
    models = predictions["model"].unique()
    own = predictions[predictions["model"].isin(models[:_MOST_MODELS])]
    shown, note = choose(own.assign(towards=[f"Towards {one_line(name)}" for name in own["model"]]), own["progress"])
    rows = _percentages(shown, ["progress", "progress_low", "progress_high"], palette, "towards")
    x = charts.quantity("percent", "Progress (%)")
    inner = charts.intervals(rows, x, charts.guide("x", 0), charts.guide("x", 100), width=220)
    caption = "The mean cell's position between the comparator (0) and the positive (100), with its 95% interval."
    more = f" The first {_MOST_MODELS} of {len(models)} positives are shown." if len(models) > _MOST_MODELS else ""
    spec = charts.panels(inner, "towards", charts.distinct(rows, "towards"))
    return Figure("Progress towards the positives", caption + note + more, spec, rows)
