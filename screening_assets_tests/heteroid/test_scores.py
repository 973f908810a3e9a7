import numpy as np
import pytest

from benchmarks import spheroid_accuracy as accuracy
from screening_assets import heteroid
from screening_assets.morphology.spheroids import FEATURES
from screening_assets.simulate import spheroid_truth as truth


@pytest.fixture(scope="module")
def items():
    return truth.simulate_plates([truth.PAPER_CONDITIONS], rng=np.random.default_rng(0))


def test_every_kind_of_disruption_raises_the_shape_score(items):
    shape = heteroid.score_spheroids(items)["shape"]
    assert shape[items["type"] == "round"].max() < shape[items["type"] != "round"].min()


def test_any_size_column_gives_the_log_area(items):
    diameters = items.drop(columns=[*FEATURES, "total_area"]).assign(actual_equivalent_diameter=np.sqrt(items["area"]))
    scores = heteroid.score_spheroids(diameters)
    np.testing.assert_allclose(scores["log_area"], np.log(items["area"]))
    assert scores["shape"].isna().all()


def test_an_aspect_ratio_may_be_given_either_way_up(items):
    inverted = heteroid.score_spheroids(items.assign(aspect_ratio=1 / items["aspect_ratio"]))
    np.testing.assert_allclose(inverted, heteroid.score_spheroids(items))


def test_two_units_on_one_plate_are_not_pooled(items):
    odd = items.index < 10
    scores = heteroid.score_spheroids(items.assign(length_unit=np.where(odd, "µm", "px")))
    assert scores["log_area"].isna().tolist() == odd.tolist()


def test_organoids_are_counted_per_image_and_an_empty_well_counts_zero(items):
    rows = items[:6].assign(
        well=["A01"] * 4 + ["A02", "A03"],
        source=list("aaabcd"),
        status=["ok", "ok", "on_border", "ok", "empty", "unreadable"],
    )
    counts = heteroid.summarise_plate(rows, count_objects=True).query("readout == 'log_count'")
    np.testing.assert_allclose(np.expm1(counts["score"]), [2, 0, np.nan])


@pytest.mark.parametrize("design", ["3 wells against 3, round", "1 dish of 25 against 1, mixed types"])
def test_plate_and_dish_effects_alone_make_no_hits(design):
    control, per_dish, plates = accuracy.NULL_DESIGNS[design]
    assert (
        accuracy.share_significant(accuracy.experiments(control, runs=1000, per_dish=per_dish, plates=plates)) <= 0.07
    )


def test_three_wells_show_a_halved_area():
    assert (
        accuracy.share_significant(accuracy.experiments(accuracy.ROUND._replace(n=3), runs=300, per_dish=1, area=0.5))
        >= 0.8
    )
