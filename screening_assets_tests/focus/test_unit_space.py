import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis

from screening_assets import focus
from screening_assets.focus.unit_space import held_out_distances
from screening_assets.simulate.cell_tables import Condition, Noise, controls, simulate_plate

CONTROLS, DRUG = controls(6), Condition("drug", responders=0.3)


def plate(conditions=(CONTROLS, DRUG), seed=0, **noise):
    return simulate_plate(conditions, rng=np.random.default_rng(seed), noise=Noise(**{"cells": 100} | noise))


def effects(scored):
    return focus.estimate_effects(scored.contrasts)[0].set_index("treatment")


def test_a_distance_is_mahalanobis_from_the_other_control_wells():
    rng = np.random.default_rng(0)
    a, b, c, first, second = rng.normal(size=(5, 2000, 3)) @ [[1, 0.8, 0], [0, 0.6, 0.3], [0, 0, 0.9]]
    own, (target,) = held_out_distances([a, b, c], [[first, second]])
    for cells, distances, others in [(c, own[2], (a, b)), (first, target[0], (b, c)), (second, target[1], (a, c))]:
        space = np.concatenate(others)
        inverse = np.linalg.inv(np.cov(space.T, ddof=0))
        expected = [mahalanobis(cell, space.mean(axis=0), inverse) / np.sqrt(3) for cell in cells[:20]]
        np.testing.assert_allclose(distances[:20], expected, rtol=1e-4)


@pytest.mark.parametrize("fraction", [0.5, 0.2, 1])
def test_the_anomalies_are_each_conditions_most_distant_cells(fraction):
    for _, cells in focus.score_plate(plate(), top_fraction=fraction).anomalies.groupby("treatment"):
        assert set(cells.index[cells.anomaly]) == set(cells.nlargest(round(fraction * len(cells)), "distance").index)


def test_planted_responders_are_anomalies_and_one_control_cell_in_100_is_far_out():
    cells = focus.score_plate(plate()).anomalies
    assert cells[cells.responder].anomaly.mean() > 0.9
    assert cells[cells.role == "control"].far_out.mean() == 0.01


@pytest.mark.parametrize(
    "extra",
    [
        {"constant": 7.0},
        {"zero": 0.0},
        {"absent": np.nan},
        {"copy": lambda cells: cells.f0, "total": lambda cells: 3 * cells.f1 - cells.f2},
        {"constant_in_controls": lambda cells: 1e9 * (cells.role != "control")},
    ],
)
def test_constant_collinear_and_absent_features_leave_the_distances_as_they_were(extra):
    cells = plate(features=5)
    expected = focus.score_plate(cells).anomalies.distance
    np.testing.assert_allclose(focus.score_plate(cells.assign(**extra)).anomalies.distance, expected, rtol=0.01)


def test_a_constant_feature_is_left_out_by_name():
    left_out = focus.fit_unit_spaces(plate().assign(flat=0.1)).query("~used")
    assert left_out.parameter.tolist() == ["flat"]
    assert "constant" in left_out.reason.item()


def test_with_more_features_than_control_cells_drugs_and_controls_are_still_equally_far():
    cells = focus.score_plate(plate([controls(3), Condition("inert")], features=150, cells=20)).anomalies
    means = cells.groupby("role").distance.mean()
    assert means["sample"] == pytest.approx(means["control"], rel=0.05)
    assert cells.distance.between(0.5, 2).all()


def test_a_missing_value_flags_its_cell_alone():
    cells = plate()
    cells.loc[[3, 700], "f2"] = [np.nan, np.inf]
    scored = focus.score_plate(cells).anomalies
    assert scored.index[scored.distance.isna()].tolist() == [3, 700]
    assert scored.status.value_counts().to_dict() == {"ok": 898, "missing_value": 2}


def test_one_wild_control_cell_hides_no_effect():
    cells = plate()
    cells.loc[0, ["f0", "f1", "f2"]] = 1e30
    scored = focus.score_plate(cells)
    assert effects(scored).p_value["drug"] < 1e-3
    assert scored.anomalies.distance.max() < 100


def test_skewed_positive_features_are_logged():
    spaces = focus.fit_unit_spaces(plate(features=3, skew=0.8))
    assert spaces.log.tolist() == [True, True, False]
    assert spaces.scale[:2].tolist() == pytest.approx([0.8, 0.8], rel=0.1)


def test_cells_in_pixels_are_not_pooled_with_cells_in_micrometres():
    cells = plate().assign(length_unit=lambda cells: np.where(cells.well == "A01", "px", "µm"))
    scored = focus.score_plate(cells).anomalies
    assert set(scored.status[scored.well == "A01"]) == {"other_unit"}


def test_without_controls_cells_and_conditions_say_so():
    scored = focus.score_plate(plate([DRUG]))
    assert set(scored.anomalies.status) == {"no_controls"}
    assert np.isnan(effects(scored).p_value["drug"])
    assert "no controls" in effects(scored).reason["drug"]


def test_too_few_control_cells_give_a_status_and_no_distances():
    cells = focus.score_plate(plate(cells=3)).anomalies
    assert set(cells.status) == {"no_unit_space"}
    assert "18 usable cells" in cells.reason[0]


def test_one_control_well_finds_a_strong_drug_and_says_what_it_assumed():
    design = [controls(1), Condition("strong", 1, responders=1, shift=4), Condition("inert", 1)]
    found = effects(focus.score_plate(plate(design)))
    assert found.p_value["strong"] < 0.01 < 0.05 < found.p_value["inert"]
    assert "dish_variance" in found.reason["strong"]


def test_a_versus_has_its_own_unit_space_and_is_itself_tested_against_the_controls():
    moved = {"responders": 1, "group": "ill"}
    design = [
        controls(4, group="ill"),
        Condition("stimulus", 4, **moved),
        Condition("inert", versus="stimulus", **moved),
        Condition("other line", versus="ill: stimulus", responders=1, group="well"),
        Condition("cure", versus="stimulus", group="ill"),
        Condition("lost", versus="nothing", group="ill"),
    ]
    scored = focus.score_plate(plate(design))
    found = effects(scored)
    assert set(found.index[found.p_value < 0.01]) == {"stimulus", "cure"}
    assert "not on this plate" in found.reason["lost"]
    assert scored.anomalies.groupby("treatment").unit_space.first().dropna().to_dict() == {
        **dict.fromkeys(["DMSO", "stimulus"], "ill: controls"),
        **dict.fromkeys(["inert", "other line", "cure"], "ill: stimulus"),
    }
    assert scored.replicates.groupby(["replicate_id", "readout"]).size().tolist() == [1] * 20 * 17


def test_each_time_point_has_its_own_controls():
    early = plate([controls(4), Condition("inert")])
    late = plate([controls(4), Condition("inert")], seed=1, plate_sd=3)
    cells = pd.concat([early.assign(time_h=0.0), late.assign(time_h=24.0, source=late.source + "late")])
    scored = focus.score_plate(cells)
    assert scored.anomalies.groupby("unit_space").distance.mean().to_dict() == pytest.approx(
        {"controls, 0 h": 1, "controls, 24 h": 1}, abs=0.06
    )


@pytest.mark.parametrize("seed", range(3))
def test_nothing_depends_on_row_order_or_on_a_features_unit(seed):
    cells = plate(seed=seed, skew=0.5, count_sd=0.3)
    expected, shuffled = focus.score_plate(cells), focus.score_plate(cells.sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(shuffled.anomalies, expected.anomalies)
    pd.testing.assert_frame_equal(focus.population_data(shuffled), focus.population_data(expected))
    rescaled = focus.score_plate(cells.assign(f0=cells.f0 * 1e-9, f2=cells.f2 * 1e9))
    pd.testing.assert_frame_equal(effects(rescaled), effects(expected))
