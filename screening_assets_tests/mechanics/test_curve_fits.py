import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta

from benchmarks.afm_accuracy import PYRAMID, TIPS, fit_elastic, fit_power_laws
from screening_assets.assays.afm.curve_tables import CURVE_FITS
from screening_assets.mechanics import FitOptions, Tip, fit_curves
from screening_assets.simulate.afm_demo import CONTROL_CELL
from screening_assets.simulate.force_curves import Cell, Protocol, Stage, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force, write_jpk_map
from screening_assets.simulate.power_law_curves import PowerLawCell, simulate_power_law

PLAIN = Protocol(hold_s=0, gap_m=8e-6)
GEL, GLASS = Cell(1000, 0, 0, 1, 1), Cell(4e9, 0, 0, 1, 1)


@pytest.fixture
def fit(tmp_path):
    def fit(recording, options=PYRAMID):
        write_jpk_force(tmp_path / "a.jpk-force", recording)
        return next(fit_curves(tmp_path / "a.jpk-force", options))

    return fit


def plain(cell=GEL, seed=0, **protocol):
    return simulate_curve(cell, replace(PLAIN, **protocol), rng=np.random.default_rng(seed))


def write_csv(path, time_s, depth_m, force_n):
    pd.DataFrame({"time": time_s, "height": -(depth_m + force_n / 0.1), "force": force_n}).to_csv(path, index=False)


def rows_of(path, tip=None):
    return pd.DataFrame([fit.row for fit in fit_curves(path, FitOptions(tip=tip, spring_constant=0.1))])


@pytest.mark.parametrize("tip", TIPS)
def test_an_elastic_modulus_is_recovered_with_every_tip_over_tilted_and_bent_baselines(tip):
    assert np.abs(fit_elastic(tip, curves=12)).max() < 0.03


@pytest.mark.parametrize("control", ["height", "force", "indentation", "open loop"])
def test_a_power_law_is_recovered_whatever_the_pause_holds(control):
    errors = fit_power_laws(control, curves=8).abs().max()
    assert errors["e_power_pa"] < 0.05
    assert errors["fluidity"] < 0.02


def test_a_sphere_follows_sneddon_and_not_the_paraboloid(tmp_path):
    radius_m, a = 2e-6, np.linspace(0.001, 0.9, 2000) * 2e-6
    logarithm = np.log((radius_m + a) / (radius_m - a))
    depth_m = np.linspace(-4e-6, a[-1] / 2 * logarithm[-1], 2000)
    force_n = 800 / 0.75 * np.interp(depth_m, a / 2 * logarithm, (a**2 + radius_m**2) / 2 * logarithm - a * radius_m)
    write_csv(tmp_path / "a.csv", np.arange(2000) / 1000, depth_m, force_n)
    assert rows_of(tmp_path / "a.csv", Tip("sphere", radius_um=2))["e_hertz_pa"][0] == pytest.approx(800, rel=0.003)
    assert rows_of(tmp_path / "a.csv", Tip("paraboloid", radius_um=2))["e_hertz_pa"][0] < 720


@pytest.mark.parametrize("fluidity", [0.05, 0.2, 0.4])
def test_a_power_law_equals_the_closed_form_of_a_ramp_and_hold(tmp_path, fluidity):
    time_s, ramp_s, speed_m_s = np.arange(-1000, 4000) / 1000, 0.5, 4e-6
    since_s, held_s, rest = time_s.clip(0), (time_s - ramp_s).clip(0), 1 - fluidity
    integral = beta(2, rest) * (since_s ** (1 + rest) - held_s ** (1 + rest)) - ramp_s * held_s**rest / rest
    force_n = 2 * math.tan(math.radians(20)) / math.pi / 0.75 * 900 * 2 * speed_m_s**2 * integral
    write_csv(tmp_path / "a.csv", time_s, speed_m_s * time_s.clip(None, ramp_s), force_n)
    row = rows_of(tmp_path / "a.csv", Tip("cone", 20)).iloc[0]
    assert (row["e_power_pa"], row["fluidity"]) == (pytest.approx(900, rel=0.01), pytest.approx(fluidity, abs=0.002))


@pytest.mark.parametrize(("sides", "edge_deg"), [(4, 29.74), (3, 38.94)])
def test_the_angle_to_a_pyramids_edge_describes_the_same_tip(sides, edge_deg):
    by_edge, by_face = Tip("pyramid", edge_angle_deg=edge_deg, sides=sides), Tip("pyramid", 22, sides=sides)
    assert by_edge.coefficient(0.5) == pytest.approx(by_face.coefficient(0.5), rel=1e-3)
    assert str(by_edge) == str(by_face)


def test_a_plain_curve_has_a_modulus_and_its_protocol(fit):
    row, (hold,), _ = fit(plain())
    assert set(row) == {column.name for column in CURVE_FITS.columns} - {"plate", "source"}
    assert (row["status"], row["pause"], row["tip"], hold["status"]) == ("ok", None, "pyramid of 22°", "no_hold")
    found = [row[name] for name in ("speed_m_s", "load_n", "spring_constant_n_m", "sensitivity_nm_v")]
    assert found == pytest.approx([5e-6, 1e-9, 0.12, 50], rel=0.04)


def test_an_elastic_sample_has_no_fluidity(fit):
    row = fit(plain(hold_s=2)).row
    assert (row["e_power_pa"], row["fluidity"]) == (pytest.approx(1000, rel=0.02), pytest.approx(0, abs=0.003))


def test_an_open_loop_piezo_is_followed_through_its_measured_height(fit):
    protocol = Protocol(gap_m=6e-6, rate_hz=256, hold_s=5)
    recording = simulate_power_law(PowerLawCell(700, 0.2), protocol, rng=np.random.default_rng(0), sag=0.2)
    row, (hold,), _ = fit(recording)
    assert (row["e_power_pa"], hold["status"]) == (pytest.approx(700, rel=0.03), "ok")
    assert fit(recording, replace(PYRAMID, loading="step")).holds[0]["status"] == "height_drift"


@pytest.mark.parametrize("error", [0.8, 0.9, 1, 1.2])
@pytest.mark.parametrize("tip", ["pyramid", "sphere"])
def test_the_dish_gets_no_modulus_even_with_a_wrong_sensitivity(fit, tip, error):
    options = FitOptions(tip=TIPS[tip], sensitivity_nm_v=50 * error, recalibrate=True)
    row = fit(plain(GLASS, tip=tip, speed_m_s=0.5e-6, gap_m=1e-6), options).row
    assert row["status"] == "too_stiff"
    assert math.isnan(row["e_hertz_pa"])


def test_noise_waves_and_a_start_in_contact_give_no_modulus(fit):
    for seed in range(0, 60, 2):
        recording = plain(seed=seed, gap_m=50e-6, bend_n=seed * 3e-12, tilt_n_m=(seed % 5 - 2) * 3e-6)
        approach = recording.stages[0]
        touch = len(approach.force_n) - round(recording.indentations_m[0] / 5e-6 * 1024)
        for part in (slice(touch - 20), slice(touch + seed, None)):
            row = fit(
                recording._replace(stages=[Stage("approach", approach.height_m[part], approach.force_n[part])])
            ).row
            assert row["status"] == "no_contact", (seed, part)


def test_a_clipped_approach_is_saturated(fit):
    recording = plain()
    stages = [stage._replace(force_n=np.minimum(stage.force_n, 0.7e-9)) for stage in recording.stages]
    assert fit(recording._replace(stages=stages)).row["status"] == "saturated"


def test_a_map_keeps_its_positions(tmp_path):
    write_jpk_map(tmp_path / "a.jpk-force-map", [plain(GLASS), *[plain()] * 4, plain(CONTROL_CELL)], columns=3)
    rows = rows_of(tmp_path / "a.jpk-force-map", PYRAMID.tip)
    assert rows["status"].tolist() == ["too_stiff"] + ["ok"] * 5
    np.testing.assert_allclose(rows[["x_m", "y_m"]] * 1e6, [[x, y] for y in (-0.5, 0.5) for x in (-1, 0, 1)], atol=1e-9)


@pytest.mark.parametrize(("mode", "control"), [("Indentation", "indentation"), ("Load", "force")])
def test_optics11_pauses_are_found_in_what_was_controlled(tmp_path, mode, control):
    protocol = Protocol(tip="sphere", spring_constant_n_m=0.025, setpoints_n=(8e-9,), gap_m=4e-6, rate_hz=256, hold_s=4)
    stages = simulate_power_law(PowerLawCell(700, 0.2), protocol, rng=np.random.default_rng(0), control=control).stages
    height_m, force_n = (np.concatenate([stage[field] for stage in stages]) for field in (1, 2))
    table = np.c_[np.arange(len(force_n)) / 256, force_n * 1e6, -height_m * 1e9]
    header = f"k (N/m)\t0.025\nTip radius (um)\t5\nControl mode: {mode}\nTime (s)\tLoad (uN)\tPiezo (nm)"
    np.savetxt(tmp_path / "a.txt", table, delimiter="\t", header=header, comments="")
    row = rows_of(tmp_path / "a.txt").iloc[0]
    assert (row["pause"], row["pause_s"]) == ("creep" if mode == "Load" else "hold", pytest.approx(4, abs=0.1))
    assert (row["e_power_pa"], row["fluidity"]) == (pytest.approx(700, rel=0.05), pytest.approx(0.2, abs=0.02))


def test_hela_cells_agree_with_pyfmlab(real_data):
    folder = real_data / "afm_other" / "hela_map"
    rows = rows_of(next(folder.glob("*.jpk-force-map")), Tip("sphere", radius_um=5))
    assert rows["e_hertz_pa"].count() >= 15
    assert rows["e_hertz_pa"].median() == pytest.approx(
        pd.read_csv(folder / "reference.csv")["hertz_E0"].median(), rel=0.15
    )
    assert (rows["x_m"][5], rows["y_m"][5]) == pytest.approx((8.95136e-6, -2.638597e-5), rel=1e-5)


def test_optics11_moduli_agree_with_the_vendors(real_data):
    files = [*(real_data / "afm" / "optics11").iterdir(), *(real_data / "afm_other" / "optics11").iterdir()]
    for path in files:
        vendor_pa = float(path.read_text("latin-1").partition("E[v=0.5")[2].split()[2])
        assert rows_of(path)["e_hertz_pa"][0] == pytest.approx(vendor_pa, rel=0.25), path.name
    assert len(files) == 3


def test_real_creep_curves_get_a_fluidity(real_data):
    files = [*(real_data / "afm_other" / "creep").iterdir(), *(real_data / "afm" / "jpk_variety").glob("*-cc_*")]
    rows = pd.concat([rows_of(path, Tip("paraboloid", radius_um=5)) for path in files]).query("status == 'ok'")
    assert len(rows) >= 15
    assert rows["fluidity"].between(0.01, 0.4).all()


def test_real_calibration_bad_and_bare_curves_get_no_modulus(real_data):
    patterns = ["afm/jpk_variety/*_bad_*", "afm/jpk_variety/*calibration*", "afm/jpk_variety/invalid*", "afm/oocyte/*"]
    patterns += ["afm/jpk_text/force-save-1.*", "afm/jpk_text/*-2h.*", "afm_other/asylum/*"]
    files = [path for pattern in patterns for path in real_data.glob(pattern)]
    for tip in (TIPS["pyramid"], TIPS["sphere"]):
        assert [path.name for path in files if rows_of(path, tip)["e_hertz_pa"].count()] == []
    assert len(files) == 24
