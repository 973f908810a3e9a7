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
from screening_assets import focus, stats
from screening_assets.simulate.cell_tables import Condition, Noise, controls


@pytest.mark.parametrize("wells", [1, 3, 6])
def test_an_inert_drug_is_rarely_significant(wells):
    assert share_significant(plates([controls(8), Condition("inert", wells)], 60, ROUGH)) <= 0.1


def test_real_negative_wells_are_rarely_significant_and_cannot_be_classified(real_data):
    assert share_significant(negative_splits(real_data, 3, every=2)) <= 0.1
    assert classifier_accuracy(negative_splits(real_data, 4, every=3)) == pytest.approx(0.5, abs=0.1)


def test_five_percent_of_responders_are_found_where_well_means_miss_them():
    experiments = list(plates([controls(), Condition("drug", responders=0.05)], 20))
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


@pytest.mark.parametrize("skew", [0, 0.5])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_a_sub_population_is_told_and_its_fraction_found(share, skew):
    effects = effects_of(plates([controls(), Condition("drug", responders=share, directions=[0])], 6, Noise(skew=skew)))
    assert (effects.response == "sub-population").all()
    assert effects.responding_fraction.mean() == pytest.approx(share, abs=0.04)
    assert ((effects.responding_low < share) & (effects.responding_high > share)).mean() >= 0.8


@pytest.mark.parametrize("spread", [1, 1.3])
def test_a_shift_of_all_cells_has_no_fraction(spread):
    drug = Condition("drug", responders=1, shift=1.2, directions=[0], spread=spread)
    effects = effects_of(plates([controls(), drug], 6, Noise(skew=0.5)))
    assert set(effects.response) <= ({"all cells"} if spread == 1 else {"all cells", "unclear"})
    assert effects.responding_fraction.isna().all()


def test_a_drug_that_only_kills_leaves_fewer_cells_and_says_how_many():
    (cells,) = plates([controls(), Condition("drug", survival=0.06)], 1, Noise(count_sd=0.05))
    contrasts = focus.score_plate(cells).contrasts
    (effect,) = focus.estimate_effects(contrasts)[0].itertuples()
    assert (effect.response, np.isnan(effect.responding_fraction)) == ("fewer cells", True)
    change = stats.measured_changes(stats.fit_model(contrasts)).set_index("measurement").loc["cell count"]
    assert change.change_percent == pytest.approx(-94, abs=1.5)


def test_changes_are_in_the_parameters_own_units_even_with_the_controls_on_another_plate():
    (cells,) = plates([controls(), Condition("drug", survival=0.5)], 1, Noise(well_sd=0.01))
    treated = cells.role == "sample"
    cells = cells.assign(length=4 * cells.pop("f0") * np.where(treated, 1.22, 1), length_unit="µm", experiment="1")
    scored = [focus.score_plate(cells[treated].assign(plate="P2")), focus.score_plate(cells[~treated])]
    changes = stats.measured_changes(stats.fit_model(pd.concat([each.contrasts for each in scored])))
    length, count = (changes.set_index("measurement").loc[name] for name in ("cell length", "cell count"))
    assert [length.control, length.treated, count.change_percent] == pytest.approx([40, 48.8, -50], rel=0.01)
    assert length.measurement_unit == "µm"


def test_a_library_plate_needs_no_controls():
    library = [Condition(f"inert {number}", 1) for number in range(95)]
    (cells,) = plates([*library, Condition("active", 1, responders=0.4, shift=5)], 1, Noise(cells=100, features=5))
    cells["well"] = np.array([f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)])[
        pd.factorize(cells.well)[0]
    ]
    best = stats.call_hits(focus.estimate_effects(focus.score_plate(cells).contrasts)[0]).iloc[:2]
    assert (best.treatment[0], best.hit.tolist()) == ("active", [True, False])
    assert best.responding_fraction[0] == pytest.approx(cells.responder[cells.treatment == "active"].mean(), abs=0.05)


def test_cells_are_counted_per_usable_image():
    (cells,) = plates([controls(4), Condition("drug")], 1, Noise(cells=100))
    cells["source"] = cells.well + "_" + (cells.object % 2).astype(str)
    cells.loc[cells.source == "A05_0", "status"] = "blurred"
    emptied = cells[(cells.source != "A06_0") | (cells.object == 2)].copy()
    emptied.loc[emptied.source == "A06_0", "status"] = "empty"
    counts = focus.score_plate(emptied).replicates.query("readout == 'cell_count'").set_index("replicate_id").score
    assert counts[["A01", "A05", "A06"]].tolist() == pytest.approx(np.log([55, 55, 30]))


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
