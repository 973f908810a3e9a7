import numpy as np
import pytest
from scipy.optimize import curve_fit

from benchmarks.stats_accuracy import DOSES, SERIES, coverage, dose_series, ec50_fits
from screening_assets import stats
from screening_assets.simulate.scores import Arm, controls, simulate_scores


def fit(arms, seed=0):
    items = simulate_scores(arms, rng=np.random.default_rng(seed))
    fits = stats.fit_dose_response(stats.compare_plate(stats.summarise_replicates(items, [stats.Readout("s0")])))
    return items, fits.set_index("readout")


@pytest.mark.parametrize("name", SERIES)
def test_the_planted_ec50_is_inside_its_interval(name):
    arms, options = SERIES[name]
    assert 0.9 <= coverage(ec50_fits(arms, runs=200, **options), 0.5) < 0.99


@pytest.mark.parametrize(("height", "hill"), [(-15, 1), (30, 2), (3000, 0.8)])
def test_the_fit_is_scipys_least_squares_on_the_replicates(height, hill):
    items, fits = fit(dose_series(0.4, height=height, hill=hill))
    response = items["s0"] - items["s0"][:3].mean()

    def curve(dose, bottom, top, ec50, hill):
        return bottom + (top - bottom) * dose**hill / (dose**hill + ec50**hill)

    expected = curve_fit(curve, items["dose"].fillna(0), response, [0, height, 0.4, hill])[0]
    row = fits.loc["s0"]
    assert [row["ec50"], row["hill"], row["top"]] == pytest.approx([*expected[2:], expected[1]], rel=0.03)
    assert fits.loc["effect", "ec50"] == row["ec50"]
    assert fits.loc["effect", "top"] > 0
    assert fits.loc["effect", "top"] * fits.loc["effect", "scale"] == pytest.approx(row["top"])


def test_a_flat_series_almost_never_gets_an_ec50():
    fits = ec50_fits(dose_series(1, height=0), runs=200)
    assert fits["ec50"].notna().mean() <= 0.02
    assert fits["reason"].str.contains("flat").mean() >= 0.95


def test_without_a_plateau_there_is_only_a_lower_bound():
    row = fit(dose_series(100, height=100))[1].loc["effect"]
    assert row[["ec50", "ec50_high"]].isna().all()
    assert 3 < row["ec50_low"] <= max(DOSES)
    assert "plateau" in row["reason"]


def test_a_full_effect_at_the_lowest_dose_gives_only_an_upper_bound():
    row = fit(dose_series(1e-5, height=20))[1].loc["effect"]
    assert row[["ec50", "ec50_low"]].isna().all()
    assert row["ec50_high"] == min(DOSES)


@pytest.mark.parametrize("arms", [dose_series(1, doses=(0.1, 1, 10)), [controls(), Arm("drug")], dose_series(1)[1:]])
def test_under_four_doses_with_a_comparator_there_is_only_a_reason(arms):
    fits = fit(arms)[1]
    assert fits.index.tolist() == ["effect"]
    assert fits["ec50"].isna().all()
    assert "needs 4 doses" in fits.loc["effect", "reason"]


def test_a_clear_response_that_is_not_quite_logistic_is_not_flat():
    shifts = {0.003: 1, 0.03: 4, 0.1: 15, 0.3: 16, 3: 25}
    row = fit([controls(), *(Arm("drug", shift=shift, columns={"dose": dose}) for dose, shift in shifts.items())])[1]
    assert row.loc["effect", "p_value"] < 1e-6
    assert row.loc["effect", "ec50_low"] < 0.1
