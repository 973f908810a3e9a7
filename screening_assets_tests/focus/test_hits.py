"""Smaller seeded versions of benchmarks/cell_accuracy.py, and what a condition's effect reports."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.cell_accuracy import (
    ROUGH,
    classifier_accuracy,
    effects_of,
    negative_splits,
    plates,
    screen_hits,
    share_found_by_well_means,
    share_significant,
)
from screening_assets import focus
from screening_assets.simulate.cell_tables import Condition, Noise, controls


@pytest.mark.parametrize("wells", [1, 3, 6])
def test_an_inert_drug_is_rarely_significant(wells):
    assert share_significant(plates([controls(8), Condition("inert", wells)], 100, ROUGH)) <= 0.07


def test_real_negative_wells_are_rarely_significant_and_cannot_be_classified(real_data):
    assert share_significant(negative_splits(real_data, 3, every=2)) <= 0.1
    assert classifier_accuracy(negative_splits(real_data, 4, every=3)) == pytest.approx(0.5, abs=0.1)


def test_five_percent_of_responders_are_found_where_well_means_miss_them():
    experiments = list(plates([controls(), Condition("drug", responders=0.05)], 50))
    assert share_significant(experiments) >= 0.9
    assert share_found_by_well_means(experiments) <= 0.4


@pytest.mark.parametrize(
    ("drug", "readouts"),
    [
        (Condition("evens out", spread=0.7), {"focused_distance"}),
        (Condition("kills half", survival=0.4), {"cell_count"}),
        (Condition("kills all", survival=0), {"cell_count"}),
    ],
)
def test_the_papers_blind_spots_are_found(drug, readouts):
    effects = effects_of(plates([controls(), drug], 5, Noise(count_sd=0.15)))
    assert (effects.p_value < 0.01).all()
    assert set(effects.readout) == readouts
    assert (effects.difference < 0).all()


def test_a_drug_that_only_shrinks_cells_is_found_and_the_parameter_named():
    (cells,) = plates([controls(), Condition("drug")], 1, Noise(skew=0.4))
    cells["area"] = cells.pop("f0") * np.where(cells.role == "sample", 0.75, 1)
    effect = effects_of([cells]).iloc[0]
    assert effect.p_value < 0.001
    assert effect.moved == "area ↓"


def test_the_responding_fractions_interval_holds_the_planted_share():
    effects = effects_of(plates([controls(), Condition("drug", responders=0.2)], 40))
    assert effects.responding_fraction.mean() == pytest.approx(0.2, abs=0.02)
    assert ((effects.responding_low < 0.2) & (effects.responding_high > 0.2)).mean() >= 0.85
    assert (effects.responding_high - effects.responding_low).mean() < 0.12


def test_cells_are_counted_per_usable_image():
    (cells,) = plates([controls(4), Condition("drug")], 1, Noise(cells=100))
    cells["source"] = cells.well + "_" + (cells.object % 2).astype(str)
    cells.loc[cells.source == "A05_0", "status"] = "blurred"
    emptied = cells[(cells.source != "A06_0") | (cells.object == 2)].copy()
    emptied.loc[emptied.source == "A06_0", "status"] = "empty"
    counts = focus.score_plate(emptied).replicates.query("readout == 'cell_count'").set_index("replicate_id").score
    assert counts[["A01", "A05", "A06"]].tolist() == pytest.approx([0, 0, np.log(0.6 / 1.1)])


def test_plates_with_different_features_combine():
    first, second = plates([controls(6), Condition("drug", responders=0.3)], 2)
    both = [first.drop(columns="f3"), second.assign(plate="P2").drop(columns="f4")]
    effects, by_readout = focus.estimate_effects(pd.concat([focus.score_plate(cells).contrasts for cells in both]))
    assert (effects.n.item(), effects.n_plates.item()) == (6, 2)
    assert by_readout.set_index("readout").n[["mean_f0", "mean_f3", "mean_f4"]].tolist() == [6, 3, 3]


def test_the_real_screen_finds_its_positives_and_not_its_non_targeting_sirnas(real_data):
    hits = screen_hits(real_data)
    assert hits[["LMNA", "LMNB1", "SYNE2", "killer"]].all()
    assert hits[hits.index.str.startswith("siNEG")].tolist() == [False, False]
    assert hits.mean() < 0.15
