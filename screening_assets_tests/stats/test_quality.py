import cv2
import numpy as np
import pandas as pd
import pytest

from benchmarks.stats_accuracy import FAULTS, failed_checks, others, plant_row, plant_swap, screening_plate
from screening_assets import stats
from screening_assets.morphology.blur import flag_blurred, focus_score
from screening_assets.simulate.scores import Arm, controls, simulate_scores
from screening_assets_tests.studies import write_image


def plate(*arms, seed=0, **options):
    return simulate_scores(arms, rng=np.random.default_rng(seed), scores=3, **options)


def test_clean_plates_fail_nothing():
    assert sum(not failed_checks(screening_plate(seed)) for seed in range(20)) >= 18


@pytest.mark.parametrize("check", FAULTS)
def test_a_planted_fault_fails_its_check(check):
    assert sum(check in failed_checks(FAULTS[check](screening_plate(seed))) for seed in range(6)) >= 5


def test_the_detail_names_the_well_or_the_row():
    clean = screening_plate(0)
    swapped = clean.loc[clean["role"] == "positive", "well"].iloc[0]
    assert f"DMSO {swapped}," in failed_checks(plant_swap(clean))["controls_agree"]
    assert "Row D is" in failed_checks(plant_row(clean))["row_column_effect"]


def test_a_swap_is_found_among_three_controls():
    items = plate(controls(), Arm("drug", shift=20), *others(3))
    items.loc[[0, 3], "s0"] = items.loc[[3, 0], "s0"].to_numpy()
    assert "DMSO A01" in failed_checks(items)["controls_agree"]


def test_two_kinds_of_control_must_agree():
    items = plate(controls(6), Arm("untreated", 6, shift=8, columns={"role": "control"}))
    assert "controls_agree" in failed_checks(items)


def test_drugs_laid_out_by_row_are_no_position_effect():
    assert not failed_checks(plate(controls(24), *(Arm(f"drug {row}", 24, shift=5 * row) for row in range(1, 8))))


def test_an_edge_effect_shows_on_a_library_without_replicates():
    items = plate(*others(376, replicates=1), controls(8))
    assert not failed_checks(items)
    assert "edge_effect" in failed_checks(items.assign(s1=items["s1"] + 2 * items["well"].str.contains("^[AP]|01|24")))


def test_a_sure_but_small_edge_effect_is_no_alarm():
    items = plate(controls(384))
    assert not failed_checks(items.assign(s1=items["s1"] + 0.6 * items["well"].str.contains("^[AP]|01|24")))


def test_z_prime_is_the_closed_form_and_fails_only_below_zero():
    items = plate(controls(), Arm("positive", columns={"role": "positive"})).assign(s1=np.nan, s2=np.nan)
    assert failed_checks(items.assign(s0=[0, 1, 2, 4, 5, 6]))["z_prime"] == "Z′: positive -0.50 (s0)."
    assert not failed_checks(items.assign(s0=[0, 1, 2, 6.1, 7.1, 8.1]))


def test_blurred_wells_are_named(tmp_path):
    items = plate(controls(), Arm("drug"))
    scores, rng = [], np.random.default_rng(0)
    for well in items["well"]:
        write_image(tmp_path / "well.png", 36, rng)
        image = cv2.imread(str(tmp_path / "well.png"), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        image = cv2.GaussianBlur(image, (0, 0), 4) if well in ("A02", "A05") else image
        scores.append(focus_score(image + rng.normal(0, 1, image.shape)))
    focus = pd.DataFrame({"source": items["source"], "blurred": flag_blurred(scores)})
    ((check, detail),) = failed_checks(items, focus=focus).items()
    assert check == "focus"
    assert detail.startswith("Out of focus: 2 of 6 images, in A02, A05. They are still used")


def test_an_image_that_was_not_outlined_fails_its_check():
    items = simulate_scores([controls(6), Arm("drug", 6)], rng=np.random.default_rng(0), scores=3)
    items.loc[7, "status"] = "not_outlined"
    assert "1 image: A08" in failed_checks(items)["outlines"]


def test_missing_controls_few_objects_and_hidden_factors_are_named():
    assert "drug" in failed_checks(plate(Arm("drug")))["controls_present"]
    few = plate(controls(), Arm("toxic", items=5), items=40)
    assert "toxic" in failed_checks(few, min_items=100)["objects_per_well"]
    assert "passage" in failed_checks(few, confounders=["passage"])["hidden_factors"]


def test_unreadable_images_count_as_much_as_full_ones_but_border_cells_do_not():
    items = plate(controls(), Arm("drug"), Arm("drug", items=1), items=50)
    assert not failed_checks(items.assign(status=np.where(items.index % 50 > 20, "border", "ok")))
    failed = failed_checks(items.assign(status=np.where(items.index >= 300, "unreadable", "ok")))
    assert failed["flagged_share"] == "33% of the data are left out (unreadable: 3)."


@pytest.mark.parametrize(
    "change",
    [{"role": None, "treatment": None}, {"status": "excluded"}, {"status": "empty"}, {"well": None}, {"s0": 1}],
)
def test_every_check_answers_for_a_degenerate_plate(change):
    items = plate(controls(), Arm("drug"), items=3).assign(**change)
    verdicts = stats.check_plate(items, stats.summarise_replicates(items, [stats.Readout("s0")]))
    assert verdicts["check"].tolist() == list(stats.CHECKS)
    assert verdicts["passed"].all() == ("well" in change or "s0" in change)
