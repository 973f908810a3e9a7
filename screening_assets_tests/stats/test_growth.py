import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from scipy.stats import trim_mean

from screening_assets.stats import growth
from screening_assets.stats.growth import fit_gr, growth_rates, trimmed_means

DOSES = [0.01, 0.03, 0.1, 0.3, 1, 3, 10]


def true_gr(dose, gec50=0.3, hill=1.5, lowest=-0.5):
    return lowest + (1 - lowest) / (1 + (dose / gec50) ** hill)


def plate(*, doubling_h=24.0, times=(0, 72), wells=2, seeding_sd=0.0, noise=0.0, gr=true_gr, seed=0):
    """Wells that grow exponentially, at the rate that gives their dose its GR."""
    rng = np.random.default_rng(seed)
    dose = np.r_[[0] * 8, np.repeat(DOSES, wells)]
    seeded = 100 * rng.lognormal(0, seeding_sd, len(dose)) ** (dose > 0)
    rows = [
        ("Drug" if d else "DMSO", d, "sample" if d else "control", str(well), t, x0 * (1 + gr(d)) ** (t / doubling_h))
        for well, (d, x0) in enumerate(zip(dose, seeded, strict=True))
        for t in times
    ]
    sizes = pd.DataFrame(rows, columns=["treatment", "dose", "role", "replicate_id", "time_h", "size"])
    sizes["size"] *= rng.lognormal(0, noise, len(sizes))
    return sizes.assign(plate="P1", experiment="E1", unit="µM", group=None, measurement="count")


def last(rates):
    return rates[rates["time_h"] == rates["time_h"].max()]


@pytest.mark.parametrize("doubling_h", [18, 60])
def test_gr_and_gr50_depend_neither_on_the_rate_of_growth_nor_on_the_seeding(doubling_h):
    rates = growth_rates(plate(doubling_h=doubling_h, seeding_sd=0.4))
    assert np.allclose(last(rates)["gr"], true_gr(last(rates)["dose"]))
    assert (rates.loc[rates["time_h"] == 0, "relative_size"] == 1).all()
    (fit,) = fit_gr(rates).itertuples()
    assert fit.gr50 == pytest.approx(0.3 * 0.5 ** (1 / 1.5), rel=0.01)
    assert fit.gr_max == pytest.approx(true_gr(10))


def test_gr50_equals_scipys_least_squares_fit():
    for seed in range(5):
        rates = growth_rates(plate(noise=0.15, seed=seed))
        points = last(rates).query("dose > 0")
        (gec50, hill, lowest), _ = curve_fit(true_gr, points["dose"], points["gr"], p0=(0.3, 1.5, -0.5))
        expected = gec50 * ((1 - lowest) / (0.5 - lowest) - 1) ** (1 / hill)
        assert fit_gr(rates)["gr50"].item() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("gr", [lambda dose: 1.0, lambda dose: true_gr(dose, lowest=0.7), lambda d: true_gr(d, 300)])
def test_a_drug_that_does_not_halve_the_rate_has_no_gr50(gr):
    fit = fit_gr(growth_rates(plate(gr=gr, noise=0.03)))
    assert np.isnan(fit["gr50"].item())
    assert fit["gr_max"].item() == pytest.approx(gr(10), abs=0.06)


@pytest.mark.parametrize(
    ("baseline", "wells", "is_own"),
    [("own", 1, True), ("replicated", 2, True), ("replicated", 1, False), ("controls", 2, False)],
)
def test_the_baseline_is_the_wells_own_or_the_controls(baseline, wells, is_own):
    sizes = plate(seeding_sd=0.4, wells=wells)
    start = sizes.loc[sizes["time_h"] == 0, "size"].to_numpy() if is_own else 100
    rates = last(growth_rates(sizes, baseline=baseline))
    assert np.allclose(rates["relative_size"], rates["size"] / start)


def test_an_endpoint_assay_takes_time_0_from_another_plate_of_its_experiment():
    sizes = plate().query("time_h > 0 or role == 'control'")
    sizes = sizes.assign(plate=np.where(sizes["time_h"] == 0, "T0", "P1"))
    rates = last(growth_rates(sizes))
    assert np.allclose(rates["gr"], true_gr(rates["dose"]))
    apart = last(growth_rates(sizes.assign(experiment=sizes["plate"])))
    assert apart["gr"].isna().all()
    assert set(apart["reason"]) == {growth.NO_START}


def test_a_first_scan_at_24_h_gives_curves_but_no_gr():
    rates = growth_rates(plate(times=(24, 72)))
    assert rates["gr"].isna().all()
    assert np.allclose(last(rates).query("role == 'control'")["relative_size"], 4)


def test_controls_that_did_not_grow_give_no_gr():
    rates = last(growth_rates(plate(doubling_h=1000)))
    assert rates["gr"].isna().all()
    assert set(rates["reason"]) == {growth.NO_GROWTH}


def test_a_well_with_nothing_left_has_the_lowest_gr():
    sizes = plate()
    sizes.loc[(sizes["dose"] == 10) & (sizes["time_h"] == 72), "size"] = [0, -2]
    assert last(growth_rates(sizes)).query("dose == 10")["gr"].tolist() == [-1, -1]


def test_trimmed_means_equal_scipys():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(12), np.arange(1, 13)))
    values = rng.normal(size=len(groups))
    assert np.allclose(trimmed_means(groups, values, 12), [trim_mean(values[groups == g], 0.25) for g in range(12)])


def test_gr_equals_the_published_tools_on_real_cell_counts(real_data):
    folder = real_data / "well/hts007"
    names = {"cell_line": "group", "well": "replicate_id", "cell_count": "size", "t_h": "time_h"}
    counts, plate_map, wells, curves = (
        pd.read_csv(folder / name).rename(columns=names)
        for name in ("data.csv.gz", "platemap.csv", "reference_wells.csv.gz", "reference.csv")
    )
    sizes = counts.merge(plate_map).assign(measurement="count", experiment=lambda frame: frame["plate"])
    rates = growth_rates(sizes, baseline="replicated").merge(wells[["plate", "replicate_id", "time_h", "GRvalue"]])
    assert len(rates) == len(wells)
    assert np.allclose(rates["gr"], rates["GRvalue"])
    fits = fit_gr(rates.assign(time_h=72.0)).merge(curves).loc[lambda frame: np.isfinite(frame["GR50"])]
    assert fits["gr50"].notna().mean() >= 0.85
    assert (fits["gr50"] / fits["GR50"]).dropna().between(0.5, 2).mean() >= 0.9
