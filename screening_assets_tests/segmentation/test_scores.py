import numpy as np
import pandas as pd
import pytest
from scipy import stats

from screening_assets.segmentation import score_masks
from screening_assets.segmentation.evaluation import compare_models


def test_scores_of_shifted_squares_match_a_count_by_hand():
    truth, found = np.zeros((2, 60, 100), np.int32)
    truth[10:30, 10:30], found[10:30, 15:35] = 1, 7
    truth[40:50, 60:70], found[40:50, 65:75] = 2, 3
    scores = score_masks(truth, found)
    assert scores["dice"] == pytest.approx(350 / 500)
    assert scores["iou"] == pytest.approx(350 / 650)
    assert scores["f1"] == 0.5


def test_edge_dice_ignores_what_lies_far_from_the_true_outline():
    truth = np.zeros((100, 100), np.int32)
    truth[20:80, 20:80] = 1
    found = truth.copy()
    found[40:60, 40:60] = 0
    assert score_masks(truth, found)["edge_dice"] == 1 > score_masks(truth, found)["dice"]
    assert score_masks(truth, np.ones_like(truth))["edge_dice"] == pytest.approx(0.65, abs=0.04)


def test_merging_two_cells_costs_f1_but_not_dice():
    truth = np.repeat([[1, 2]], 10, axis=1).repeat(10, axis=0)
    scores = score_masks(truth, np.ones_like(truth))
    assert (scores["dice"], scores["f1"]) == (1, 0)


def test_an_empty_mask_agrees_only_with_an_empty_mask():
    empty = np.zeros((9, 9), np.int32)
    assert set(score_masks(empty, empty).values()) == {1}
    assert set(score_masks(empty, empty + 1).values()) == {0}


def test_models_are_compared_image_by_image():
    first, second = np.random.default_rng(0).uniform(0.6, 1, (2, 12))
    scores = pd.DataFrame({"model": ["a"] * 12 + ["b"] * 12, "file": [*range(12)] * 2, "dice": [*first, *second]})
    (row,) = compare_models(scores).itertuples()
    assert row.difference == pytest.approx(first.mean() - second.mean())
    assert row.p_rank_sum == pytest.approx(stats.ranksums(first, second).pvalue)
    assert row.p_paired == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_repeating_the_same_folds_fools_the_rank_sum_test_but_not_the_corrected_one():
    gaps = [0.05, -0.03, 0.04, -0.02, 0.03]
    rows = [
        (model, repeat, fold, "x", 0.8 + sign * gap)
        for model, sign in (("a", 1), ("b", -1))
        for repeat in range(20)
        for fold, gap in enumerate(gaps)
    ]
    (row,) = compare_models(pd.DataFrame(rows, columns=["model", "repeat", "fold", "file", "dice"])).itertuples()
    assert row.p_rank_sum < 0.001
    assert row.p_paired > 0.2
