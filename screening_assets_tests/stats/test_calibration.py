"""Smaller, seeded versions of benchmarks/stats_accuracy.py."""

import numpy as np
import pytest

from benchmarks.stats_accuracy import EFFECTS, MISASSUMED, NULLS, p_values


@pytest.mark.parametrize("name", NULLS)
def test_no_effect_is_significant_in_at_most_7_percent(name):
    arms, options = NULLS[name]
    p = p_values(arms, runs=1000, **options)
    assert np.isfinite(p).all()
    assert 0.005 < np.mean(p < 0.05) <= 0.07
    assert np.mean(p < 0.001) <= 0.006


def test_many_plates_correct_a_dish_variance_that_is_too_low():
    (arms, few), (_, many) = MISASSUMED.values()
    assert np.mean(p_values(arms, runs=500, **many) < 0.05) < 0.08 < np.mean(p_values(arms, runs=500, **few) < 0.05)


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_is_found_in_80_percent(name):
    arms, options = EFFECTS[name]
    assert np.mean(p_values(arms, runs=1000, **options) < 0.05) >= 0.8
