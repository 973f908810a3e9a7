"""Calibration and sensitivity of the cell assay's hit test: `python -m benchmarks.cell_accuracy`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from screening_assets import focus, stats
from screening_assets.simulate.cell_tables import Condition, Noise, controls, simulate_plate

ROUGH = Noise(cells=150, count_sd=0.4, well_sd=0.2, plate_sd=0.5, skew=0.5)
"""Well and plate effects, skewed features and unequal cell counts."""


def plates(conditions: Sequence[Condition], runs: int, noise: Noise | None = None) -> Iterator[pd.DataFrame]:
    """Independent repeats of one experiment, each with its own controls."""
    rng = np.random.default_rng([runs, *(condition.wells for condition in conditions)])
    return (simulate_plate(conditions, rng=rng, noise=noise) for _ in range(runs))


def effects_of(experiments: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The effect of each plate's one treatment, each plate being a group with a model of its own."""
    contrasts = [focus.score_plate(cells).contrasts.assign(group=f"{i:05}") for i, cells in enumerate(experiments)]
    return focus.estimate_effects(pd.concat(contrasts))[0]


def share_significant(experiments: Iterable[pd.DataFrame]) -> float:
    """The share of plates whose treatment has p < 0.05. Every one must have a test."""
    p_values = effects_of(experiments)["p_value"]
    if p_values.isna().any():
        raise AssertionError("A condition was not tested.")
    return float((p_values < 0.05).mean())


def share_found_by_well_means(experiments: Iterable[pd.DataFrame]) -> float:
    """Ordinary profiling: a t-test on each feature's well means, with Bonferroni's correction."""
    found = []
    for cells in experiments:
        means = cells.groupby(["role", "well"])[list(cells.filter(regex=r"^f\d+$"))].mean()
        found.append(ttest_ind(means.loc["control"], means.loc["sample"]).pvalue.min() < 0.05 / means.shape[1])
    return float(np.mean(found))


def relative_pds(cells: pd.DataFrame) -> pd.DataFrame:
    """The pDs of one or several plates, each less its comparator's."""
    scored = {name: focus.score_plate(plate) for name, plate in cells.groupby("plate")}
    spaces = pd.concat([plate.spaces.assign(plate=name) for name, plate in scored.items()])
    return focus.relative_pds(pd.concat(map(focus.population_data, scored.values())), spaces)


def classifier_accuracy(experiments: Iterable[pd.DataFrame]) -> float:
    """The mean cross-validated accuracy when each plate's treatment is learnt as a positive."""
    as_positives = (cells.assign(role=cells["role"].replace("sample", "positive")) for cells in experiments)
    return float(np.mean([focus.classify(relative_pds(cells))[0]["accuracy"].item() for cells in as_positives]))


def sirna_screen(data: Path) -> pd.DataFrame:
    """The annotated nuclei of the siRNA screen's two plates."""
    screen = data / "cell" / "sirna_screen"
    cells = pd.read_parquet(screen / "cells.parquet").drop(columns="field").merge(pd.read_csv(screen / "platemap.csv"))
    absent = dict.fromkeys(["unit", "group", "versus", "dish", "specimen", "reason"])
    cells = cells.astype({"plate": object, "well": object})
    return cells.assign(source=cells["well"], dose=np.nan, time_h=np.nan, status="ok", **absent)


def screen_hits(data: Path) -> pd.Series:
    """Whether each treatment of the siRNA screen is a hit."""
    contrasts = pd.concat([focus.score_plate(plate).contrasts for _, plate in sirna_screen(data).groupby("plate")])
    return stats.call_hits(focus.estimate_effects(contrasts)[0]).set_index("treatment")["hit"].dropna()


def negative_splits(data: Path, treated: int, *, every: int = 1) -> Iterator[pd.DataFrame]:
    """Each way to call `treated` of a plate's eight negative wells in the siRNA screen a treatment."""
    cells = sirna_screen(data).query("role == 'control'")
    for _, plate in cells.groupby("plate"):
        for chosen in islice(combinations(sorted(plate["well"].unique()), treated), 0, None, every):
            role = plate["well"].isin(chosen).map({True: "sample", False: "control"})
            yield plate.assign(role=role, treatment=role)


def calibration(runs: int = 150) -> None:
    """False positives."""
    for control_wells, wells in ((12, 1), (12, 3), (12, 6), (3, 1), (3, 3), (4, 6), (2, 2), (1, 1)):
        rate = share_significant(plates([controls(control_wells), Condition("drug", wells)], runs, ROUGH))
        print(f"No effect, {wells} against {control_wells} wells: p < 0.05 in {rate:.1%} of {runs} (5%)", flush=True)


def power() -> None:
    """Few responders, and the paper's blind spots."""
    for responders in (0.02, 0.05, 0.1):
        experiments = list(plates([controls(), Condition("drug", responders=responders)], 150))
        print(
            f"{responders:.0%} responders: found in {share_significant(experiments):.0%} (95% or more from 5% up), "
            f"by well means in {share_found_by_well_means(experiments):.0%}",
            flush=True,
        )
    for what, drug in {
        "All cells move 0.7 SD in one direction": Condition("drug", responders=1, shift=-0.7, directions=[0]),
        "Cells become 20% more alike": Condition("drug", spread=0.8),
        "Half the cells die": Condition("drug", survival=0.5),
    }.items():
        print(f"{what}: found in {share_significant(plates([controls(), drug], 50, Noise(count_sd=0.15))):.0%}")


def responses(runs: int = 100) -> None:
    """A shift of all cells against a sub-population, in normal features and in skewed ones."""
    for noise in (Noise(), Noise(skew=0.5)):
        for share, shift in ((1, 0.7), (1, 1.2), (1, 2.5), (0.1, 2.5), (0.3, 2.5), (0.5, 2.5)):
            drug = Condition("drug", responders=share, shift=shift, directions=[0])
            effects = effects_of(plates([controls(), drug], runs, noise))
            effects = effects[effects["response"].notna()]
            right = effects["response"] == ("all cells" if share == 1 else "sub-population")
            line = f"Skew {noise.skew}: {share:.0%} move {shift} SD. Significant in {len(effects) / runs:.0%}"
            line += f"; of those, told in {right.mean():.0%}"
            if share < 1:
                found = effects[right]
                error = found["responding_fraction"] - share
                covered = (found["responding_low"] <= share) & (share <= found["responding_high"])
                line += f"; bias {error.mean():+.3f}, within 0.05 in {(error.abs() <= 0.05).mean():.0%}"
                line += f", inside its interval in {covered.mean():.0%}"
            print(line, flush=True)


def real_screen() -> None:
    """The siRNA screen, and its negative wells split against each other."""
    if not (folder := os.environ.get("SCREENING_TEST_DATA")):
        return
    hits = screen_hits(Path(folder))
    named = hits[hits.index.str.fullmatch("LMNA|LMNB1|SYNE2|killer|siNEG .*")].to_dict()
    print(f"siRNA screen: {hits.sum()} of {len(hits)} treatments are hits (under 15%); {named}")
    for wells in (1, 2, 3, 4):
        rate = share_significant(negative_splits(Path(folder), wells))
        print(f"Real negative wells, {wells} against {8 - wells}: p < 0.05 in {rate:.1%} (at most 10%)")
    for wells in (3, 4):
        accuracy = classifier_accuracy(negative_splits(Path(folder), wells))
        print(f"Classifier on those splits, {wells} against {8 - wells}: {accuracy:.1%} (chance is 50%)")


if __name__ == "__main__":
    for part in (calibration, power, responses, real_screen):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
