"""Scoring models on labelled images, and comparing architectures by cross-validation."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, count, product
from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets.errors import UsageError
from screening_assets.parallel import map_in_threads
from screening_assets.segmentation.labelled import Example, deal
from screening_assets.segmentation.model import Architecture, Assay, read_card
from screening_assets.segmentation.progress import Progress
from screening_assets.segmentation.scores import score_masks
from screening_assets.segmentation.segmenter import Segmenter
from screening_assets.segmentation.training import TrainingOptions, check_ready, train_model


def score_models(
    assay: str,
    models: Mapping[str, Path],
    examples: Sequence[Example],
    *,
    device: str = "auto",
    progress: Progress = lambda what, done: None,
) -> pd.DataFrame:
    """A row per model and image: its scores, and whether the model was `trained_on` that very image."""
    cards = {name: read_card(folder) for name, folder in models.items()}
    for name, card in cards.items():
        if card.assay != assay:
            raise UsageError(f"{name} is a {card.assay} model. Evaluate it with `screening evaluate {card.assay}`.")
    started = count()

    def score(name: str, segmenter: Segmenter, example: Example) -> dict[str, object]:
        progress("Scoring", next(started) / (len(models) * len(examples)))
        image, truth = example.read()
        seen = example.image_hash in cards[name].data.get("trained_on", {}).values()
        return {"model": name, "file": example.name, **score_masks(truth, segmenter.segment(image)), "trained_on": seen}

    rows = []
    for name, folder in models.items():
        rows += map_in_threads(partial(score, name, Segmenter(folder, device=device)), examples)
    return pd.DataFrame(rows)


def cross_validate(
    assay: Assay,
    architectures: Sequence[Architecture],
    examples: Sequence[Example],
    *,
    folds: int,
    repeats: int,
    options: TrainingOptions,
    progress: Progress = lambda what, done: None,
) -> pd.DataFrame:
    """A row per architecture, repeat and held-out image. Every architecture meets the same folds."""
    if (images := len({example.image_hash for example in examples})) < folds:
        raise UsageError(f"{folds} folds need at least {folds} labelled images, not {images}. Lower --folds.")
    rng = np.random.default_rng(options.seed)
    splits = [(repeat, *fold) for repeat in range(repeats) for fold in enumerate(deal(examples, folds, rng))]
    for architecture in architectures:
        check_ready(examples, replace(options, architecture=architecture))
    rows = []
    jobs = list(product(splits, architectures))
    for number, ((repeat, fold, (training, held_out)), architecture) in enumerate(jobs):
        progress("Cross-validating", number / len(jobs))
        own = replace(options, architecture=architecture, seed=options.seed + repeat * folds + fold)
        with tempfile.TemporaryDirectory() as out:
            card = train_model(assay, training, held_out, Path(out), options=own)
        place = {"model": architecture, "repeat": repeat + 1, "fold": fold + 1}
        rows += [{**place, "file": file, **scores} for file, scores in card.scores["images"].items()]
    return pd.DataFrame(rows)


def compare_models(scores: pd.DataFrame, *, metric: str = "dice") -> pd.DataFrame:
    """Each pair of models' mean `difference`, with the paper's rank-sum test and a paired one.

    The units are the folds of a cross-validation, or else the images. Folds share their training images, so the
    rank-sum test finds any difference once there are enough repeats. `p_paired` is a paired t-test, which for folds
    has Nadeau and Bengio's (2003) correction for that overlap.
    """
    from scipy import stats

    folded = "fold" in scores
    units = scores.pivot_table(metric, ["repeat", "fold"] if folded else "file", "model", sort=False)
    overlap = 1 / (scores["fold"].nunique() - 1) if folded else 0
    rows = []
    for first, second in combinations(units.columns, 2):
        pair = units[[first, second]].dropna()
        if len(pair) < 2:
            continue
        gaps = pair[first] - pair[second]
        error = np.sqrt(gaps.var() * (1 / len(gaps) + overlap))
        paired = 2 * stats.t.sf(abs(gaps.mean()) / error, len(gaps) - 1) if error else np.nan
        rows.append((first, second, metric, gaps.mean(), stats.ranksums(pair[first], pair[second]).pvalue, paired))
    return pd.DataFrame(rows, columns=["model", "versus", "metric", "difference", "p_rank_sum", "p_paired"])
