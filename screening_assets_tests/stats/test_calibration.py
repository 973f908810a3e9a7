"""Smaller, seeded versions of benchmarks/stats_accuracy.py."""

import numpy as np
import pytest

from benchmarks.stats_accuracy import EFFECTS, NULLS, POWER, fitted, p_values, textbook_p_values


@pytest.mark.parametrize("name", NULLS)
def test_no_effect_is_rarely_significant(name):
    arms, options = NULLS[name]
    for p in p_values(fitted(arms, runs=400, **options)[0]):
        assert np.isfinite(p).all()
        assert np.mean(p < 0.05) <= 0.08
        assert np.mean(p < 0.001) <= 0.0075
        assert np.mean(p < 0.5) > 0.1


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_is_found_in_85_percent(name):
    arms, options = EFFECTS[name]
    assert np.mean(p_values(fitted(arms, runs=400, **options)[0])[0] < 0.05) >= 0.85


@pytest.mark.parametrize("name", POWER)
def test_a_dose_series_has_the_power_of_the_textbook_anova_and_its_trend_more(name):
    arms, options = POWER[name]
    model, replicates = fitted(arms, runs=400, **options)
    condition, treatment = p_values(model)
    assert np.mean(condition < 0.05) == pytest.approx(np.mean(textbook_p_values(replicates) < 0.05), abs=0.03)
    assert np.mean(treatment < 0.05) >= 0.9
