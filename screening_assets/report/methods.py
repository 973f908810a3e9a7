"""The methods paragraphs, from the settings, models and versions that the results were made with."""

import json
import platform
from importlib import metadata
from typing import Any

from screening_assets import __version__
from screening_assets.report.results import AssayResults
from screening_assets.study.settings import Settings

_LIBRARIES = (
    "dagster",
    "numpy",
    "scipy",
    "pandas",
    "numba",
    "scikit-learn",
    "tensorflow",
    "keras",
    "leidenalg",
    "igraph",
)
_PRIVATE = {"inbox"}
"""A report gets mailed, and need not say where the lab keeps its files."""

STATISTICS = (
    "Each condition was compared with the controls (or its named comparator) on the same plate, in the same group "
    "and at the same time. The replicate was the well, else the dish; a specimen's measurements counted once. Each "
    "readout had a two-sided t-test with its variance pooled over the plate, plates were averaged with their "
    "disagreement added to the error, and the readouts were combined by the weighted Simes test. Hits have a "
    "Benjamini-Hochberg q of at most 0.05 within their assay; on plates of 50 or more sample treatments they also lie "
    "3 robust SDs or more from the plate's samples. EC50s come from four-parameter logistic fits to the replicates, "
    "with 95% profile intervals."
)


def describe_assay(results: AssayResults) -> str:
    """How one assay's items were measured and tested."""
    items, replicates = results.measured, results.stored("replicates")
    kind = results.declared.item_name
    sentences = [
        f"Of {_count(len(items), kind)} on {_count(items['plate'].nunique(), 'plate')}, "
        f"{(items['status'] == 'ok').sum():,} could be used.",
        _segmentation(results) if results.declared.segments else "",
        _analysis(results),
    ]
    if len(tested := replicates.loc[replicates["weight"] > 0, "readout"].unique()):
        sentences.append(f"The hit test combined {', '.join(tested)}.")
    if results.stored("contrasts")["assumed"].any():
        share = results.study.settings.of(results.assay).dish_variance
        sentences.append(
            f"Where replicates were too few, {100 * share:g}% of the variance was taken to lie between them."
        )
    return " ".join(filter(None, sentences))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _segmentation(results: AssayResults) -> str:
    masks, models = results.stored("masks"), results.stored("segmentation_model")
    hashes = dict(zip(models["model"], models["content_hash"], strict=True))
    ways = [
        f"{_count(len(rows), 'mask')} came with the plates"
        if model == "supplied"
        else f"{_count(len(rows), 'image')} went through the network “{model}” ({hashes.get(model, '')[:12]}) "
        f"on {', '.join(sorted(rows['device'].dropna().unique()))}"
        for model, rows in masks.groupby("model")
    ]
    if tables := len(set(results.measured["plate"]) - set(masks["plate"])):
        ways.append(f"{_count(tables, 'plate')} came as features measured elsewhere")
    return "; ".join(ways) + "." if ways else ""


def _analysis(results: AssayResults) -> str:
    settings: Any = results.study.settings
    if results.assay == "spheroid":
        return (
            "Shapes were clustered at two levels after HETEROID (Vaidyanathan et al. 2021): Leiden communities chosen "
            f"by silhouette, and judged over {settings.spheroid.repeats} random splits into halves."
        )
    if results.assay == "cell":
        return (
            "After in silico FOCUS (Imai et al. 2022), cells were ranked by Mahalanobis distance from the controls' "
            f"unit space, and the most distant {100 * settings.cell.top_fraction:g}% were profiled. Control wells "
            "went through the same selection, each against the others."
        )
    sentences = []
    if len(results.stored("curves")):
        sentences.append(
            "Force curves were fitted with a five-element Maxwell model (Weber, Vivanco and Toca-Herrera 2023), with "
            "the tip and the loading given in the settings below."
        )
    sentences += [
        f"Cells were placed on a {row.n_columns:g} × {row.n_rows:g} {row.topology} self-organizing map, the best of "
        f"{settings.afm.restarts} {settings.afm.training} trainings, and its nodes were clustered by k-means."
        for row in results.stored("som_summary").dropna(subset="n_columns").itertuples()
    ]
    return " ".join(sentences)


def settings_used(settings: Settings, assays: list[str]) -> list[tuple[str, str]]:
    """Every setting that bears on the results, defaults included, as a name and a value."""
    used = settings.model_dump(mode="json", include={"seed", "controls", "exclude"})
    for assay in assays:
        own = settings.of(assay).model_dump(mode="json", exclude=_PRIVATE)
        used |= {f"{assay}.{name}": value for name, value in own.items()}
    return [
        (name, json.dumps(value, ensure_ascii=False)) for name, value in used.items() if value not in (None, [], {})
    ]


def versions() -> str:
    """This package's version, and those of the installed libraries that do its arithmetic."""
    found = [f"{each.name} {each.version}" for name in _LIBRARIES for each in metadata.distributions(name=name)]
    return (
        f"screening_assets {__version__} on Python {platform.python_version()}, with {', '.join(dict.fromkeys(found))}."
    )
