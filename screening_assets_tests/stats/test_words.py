import numpy as np
import pytest

from screening_assets.stats.words import describe_change, dose_text, number


@pytest.mark.parametrize(
    ("value", "text"), [(176_543.2, "177,000"), (0.012345, "0.0123"), (-2.5, "−2.5"), (0, "0"), (3.2e-7, "3.2e−07")]
)
def test_numbers_have_three_digits(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("dose", "unit", "typed", "text"),
    [
        (0.01, "µM", "nM", "10 nM"),
        (2500, "µM", "mM", "2.5 mM"),
        (3, "µg/mL", "nM", "3 µg/mL"),
        (0.1, "%", None, "0.1%"),
    ],
)
def test_doses_are_in_the_unit_that_was_typed(dose, unit, typed, text):
    assert dose_text(dose, unit, typed) == text


@pytest.mark.parametrize(
    ("levels", "limits", "unit", "wording", "text"),
    [
        ((56_400, 177_000), (-72, -63), "µm²", None, "area −68% (−72 to −63), 56,400 µm² against 177,000"),
        ((0.4, 100), (-99.7, -99.5), None, None, "area −99.6% (−99.7 to −99.5), 0.4 against 100"),
        ((4.8, 54), (np.nan, np.nan), "%", None, "area −91%, 4.8% against 54%"),
        ((31, 40), (-26, -18), "µm", "|cells {percent} shorter", "cells 22% shorter (18 to 26), 31 µm against 40"),
        ((470, 100), (290, 460), "Pa", "{fold} times as stiff|", "4.7 times as stiff (3.9 to 5.6), 470 Pa against 100"),
        ((5, 1), (300, 500), None, "in {treated} pieces against {control}|", "in 5 pieces against 1"),
    ],
)
def test_a_change_is_said_in_its_own_unit(levels, limits, unit, wording, text):
    change = dict(zip(("treated", "control", "change_low", "change_high"), (*levels, *limits), strict=True))
    change |= {"change_percent": 100 * levels[0] / levels[1] - 100, "measurement": "area", "transform": "log"}
    assert describe_change(change | {"measurement_unit": unit, "wording": wording}) == text
