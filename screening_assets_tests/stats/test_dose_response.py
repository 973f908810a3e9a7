import numpy as np
import pytest
from scipy.optimize import curve_fit

from benchmarks.stats_accuracy import DOSES, SERIES, area_fits, coverage, dose_series, ec50_fits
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


AREA = stats.Readout("s0", measurement="area", transform="log", amount=True)


def area_series(left, *, cv=0.02, name="drug", others=()):
    """The fit to areas that are the shares `left` of the controls', by dose."""
    arms = [Arm(name, shift=np.log(share) / cv, columns={"dose": dose, "unit": "µM"}) for dose, share in left.items()]
    items = simulate_scores([controls(6), *arms, *others], rng=np.random.default_rng(0))
    replicates = stats.summarise_replicates(items.assign(s0=12 + cv * items["s0"]), [AREA])
    return items, stats.fit_dose_response(stats.compare_plate(replicates)).set_index(["treatment", "readout"]).loc[name]


@pytest.mark.parametrize("left", [0.7, 0.01])
def test_the_ec50_of_an_area_is_unbiased_however_much_is_left(left):
    fits = area_fits(left, runs=100, cv=0.08)
    assert coverage(fits, 0.5) >= 0.9
    assert np.exp(np.log(fits["ec50"]).mean()) == pytest.approx(0.5, rel=0.1)
    assert fits["top_percent"].median() == pytest.approx(100 * left, rel=0.1)


def test_a_ratio_is_fitted_as_scipy_fits_its_logarithm():
    items, fits = area_series({dose: 0.05 + 0.95 / (1 + dose) for dose in DOSES}, cv=0.1)

    def curve(dose, level, left, ec50, hill):
        return level + np.log(left + (1 - left) / (1 + (dose / ec50) ** hill))

    _, left, ec50, hill = curve_fit(curve, items["dose"].fillna(0), 0.1 * items["s0"], [0, 0.05, 1, 1])[0]
    row = fits.loc["s0"]
    assert [row["ec50"], row["hill"]] == pytest.approx([ec50, hill], rel=0.03)
    assert row["ic50"] == pytest.approx(ec50 * (0.5 / (0.5 - left)) ** (1 / hill), rel=0.03)
    assert row["emax_percent"] == pytest.approx(-92, abs=1.5)


def test_an_ic50_needs_no_lower_plateau():
    row = area_series({1.25: 0.98, 2.5: 0.93, 5: 0.79, 10: 0.51, 20: 0.23})[1].loc["s0"]
    assert row["ic50_low"] < 10.2 < row["ic50_high"]
    assert row["ic50"] == pytest.approx(10.2, rel=0.05)


def test_a_drug_that_never_halves_has_no_ic50():
    row = area_series({dose: 0.7 + 0.3 / (1 + dose) for dose in DOSES})[1].loc["s0"]
    assert np.isnan(row["ic50"])
    assert row["ec50"] == pytest.approx(1, rel=0.25)


@pytest.mark.parametrize("level", [0, 1, 1e6])
def test_a_readout_that_is_constant_up_to_rounding_gets_no_curve_and_no_test(level):
    items = simulate_scores(dose_series(1), rng=np.random.default_rng(0))
    items["s0"] = level + 6e-16 * max(level, 1) * (items["dose"] > 0.5) + 1e-17 * (items.index % 3)
    contrasts = stats.compare_plate(stats.summarise_replicates(items, [stats.Readout("s0")]))
    fits = stats.fit_dose_response(contrasts)
    assert fits[["ec50", "ec50_low", "ec50_high", "ic50"]].isna().all(axis=None)
    assert not (fits["p_value"] < 1).any()
    assert stats.combine_plates(contrasts)["p_value"].isna().all()


@pytest.mark.parametrize("alone", [True, False])
def test_an_inert_partner_gets_no_ec50_from_the_drug_beside_it(alone):
    killer = [Arm("Killer", shift=np.log(0.3) / 0.02, columns={"dose": 1.0, "unit": "µM"})] * alone
    fits = area_series(dict.fromkeys(DOSES, 0.3), name="Water + Killer 1 µM", others=killer)[1]
    assert fits[["ec50", "ec50_low", "ec50_high", "ic50", "ic50_high"]].isna().all(axis=None)
    assert fits.loc["s0", "starts_from"] == "Killer 1 µM"


def test_an_active_partners_curve_starts_from_the_other_drug_alone():
    killer = [Arm("Killer", shift=np.log(0.4) / 0.02, columns={"dose": 1.0, "unit": "µM"})]
    left = {dose: 0.4 * (0.1 + 0.9 / (1 + dose)) for dose in DOSES}
    row = area_series(left, name="A + Killer 1 µM", others=killer)[1].loc["s0"]
    assert [row["bottom_percent"], row["ec50"], row["ic50"]] == pytest.approx([40, 1, 1.25], rel=0.1)
