"""The methods paragraphs, from the settings, models and versions that the results were made with."""

import json
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata

from screening_assets import __version__, stats
from screening_assets.report.blocks import Block, Heading, Page, Paragraph, TextTable, attempt
from screening_assets.report.results import AssayResults
from screening_assets.stats.words import counted
from screening_assets.study.folder import StudyFolder
from screening_assets.study.settings import Settings

_LIBRARIES = (
    "dagster",
    "numpy",
    "scipy",
    "pandas",
    "numba",
    "scikit-learn",
    "onnxruntime",
    "tensorflow",
    "keras",
    "leidenalg",
    "igraph",
)
_COMPARISONS = {
    "growth": "Growth-rate inhibition (GR) was computed from each replicate's first scan, after Hafner et al. (2016).",
    "synergy": "Combinations were compared with Bliss independence and with the highest single agent (HSA), both "
    "from the observed means of the single drugs, with 95% intervals by the delta method.",
    "similarity": "Active conditions were compared by the cosine of their median profiles, after centring on each "
    "plate's controls and whitening by the controls' shrunk covariance.",
}
_PRIVATE = {"inbox"}
"""A report gets mailed, and need not say where the lab keeps its files."""


def methods_page(study: StudyFolder, assays: Sequence[AssayResults]) -> Page:
    """What was done, in words that can go into a paper."""
    blocks: list[Block] = []
    for results in assays:
        blocks += [Heading(results.declared.title), *attempt(_describe, results)]
    settings = settings_used(study.settings, assays)
    blocks += [Heading("Software and settings"), Paragraph([versions()])]
    blocks.append(TextTable("Settings", "As study.toml gives them, with the defaults.", ["Key", "Value"], settings))
    return Page("methods", "Study", "Methods", blocks)


def _describe(results: AssayResults) -> Iterator[Block]:
    items = results.items
    sentences = [
        f"Of {counted(len(items), results.declared.item_name)} on {counted(items['plate'].nunique(), 'plate')}, "
        f"{(items['status'] == 'ok').sum():,} were used.",
        _segmentation(results) if results.declared.segments else "",
        results.own("methods", lambda results: "")(results),
    ]
    yield Paragraph([" ".join(filter(None, sentences))])
    if results.has("contrasts"):
        yield Paragraph([stats.describe_methods(results.table("model"), results.table("contrasts"))])
    if sentences := [sentence for table, sentence in _COMPARISONS.items() if results.has(table)]:
        yield Paragraph([" ".join(sentences)])


def _segmentation(results: AssayResults) -> str:
    masks, models = results.table("masks"), results.table("segmentation_model")
    hashes = dict(zip(models["model"], models["content_hash"], strict=True))
    ways = [
        f"{counted(len(rows), 'mask')} came with the plates"
        if model == "supplied"
        else f"{counted(len(rows), 'mask')} had been corrected by the user"
        if model == "corrected"
        else f"{counted(len(rows), 'image')} went through the network “{model}” ({hashes.get(model, '')[:12]}) "
        f"on {', '.join(sorted(rows['device'].dropna().unique()))}"
        for model, rows in masks.groupby("model")
    ]
    if tables := len(set(results.items["plate"]) - set(masks["plate"])):
        ways.append(f"{counted(tables, 'plate')} came as features measured elsewhere")
    return "; ".join(ways) + "." if ways else ""


def settings_used(settings: Settings, assays: Sequence[AssayResults]) -> list[tuple[str, str]]:
    """Every setting that bears on the results, defaults included, as a name, and a value with where it was not used."""
    used = settings.model_dump(mode="json", include={"seed", "controls", "exclude"})
    unused: dict[str, str] = {}
    for results in assays:
        own = results.settings.model_dump(mode="json", exclude=_PRIVATE)
        used |= {f"{results.assay}.{name}": value for name, value in own.items()}
        overridden = results.own("unused_settings", lambda _: {})(results)
        unused |= {f"{results.assay}.{name}": f". {why}" for name, why in overridden.items()}
    return [
        (name, json.dumps(value, ensure_ascii=False) + unused.get(name, ""))
        for name, value in used.items()
        if value not in (None, [], {})
    ]


def versions() -> str:
    """This package's version, and those of the installed libraries that do its arithmetic."""
    found = [f"{each.name} {each.version}" for name in _LIBRARIES for each in metadata.distributions(name=name)]
    return (
        f"screening_assets {__version__} on Python {platform.python_version()}, with {', '.join(dict.fromkeys(found))}."
    )
