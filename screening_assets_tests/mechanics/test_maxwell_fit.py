import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from benchmarks.afm_accuracy import PYRAMID, STIFFNESSES, against_reference, fit_planted
from screening_assets.assays.afm.curve_tables import FIT_TRACES, MAXWELL_FITS
from screening_assets.errors import UsageError
from screening_assets.mechanics import PROPERTIES, FitOptions, Tip, fit_file, fit_hold, trace_examples
from screening_assets.simulate.afm_demo import CONTROL_CELL
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force

STEP = replace(PYRAMID, loading="step")


@pytest.fixture
def fit(tmp_path):
    def fit(cell=CONTROL_CELL, options=PYRAMID, change=lambda stages: stages, name="cell.jpk-force", **protocol):
        recording = simulate_curve(cell, Protocol(**protocol), rng=np.random.default_rng(0))
        write_jpk_force(tmp_path / name, recording._replace(stages=change(recording.stages)))
        return fit_file(tmp_path / name, options)

    return fit


def five(row):
    return [row[name] for name in Cell._fields]


@pytest.mark.parametrize("stiffness", STIFFNESSES)
def test_planted_properties_are_recovered_over_tilted_and_bent_baselines(stiffness):
    errors = fit_planted(stiffness, curves=15).filter(regex="^[^z]").abs()
    assert errors.median().max() < 0.02
    assert errors.max().max() < 0.1


def test_the_step_form_makes_e1_too_low_by_the_closed_form(fit):
    (ramp,), (step,) = fit(), fit(options=STEP)
    x = step["indentation_m"] / Protocol().speed_m_s / CONTROL_CELL.tau1_s
    assert step["e1_pa"] / CONTROL_CELL.e1_pa == pytest.approx(2 * (x - 1 + math.exp(-x)) / x**2, rel=0.03)
    assert step["e1_pa"] < 0.7 * CONTROL_CELL.e1_pa
    assert ramp["e1_pa"] == pytest.approx(CONTROL_CELL.e1_pa, rel=0.02)


def test_standard_errors_match_the_scatter_of_repeats(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for _ in range(80):
        protocol = Protocol(gap_m=6e-6, rate_hz=512, setpoints_n=(1e-9, 2e-9))
        write_jpk_force(tmp_path / "a.jpk-force", simulate_curve(CONTROL_CELL, protocol, rng=rng))
        rows += fit_file(tmp_path / "a.jpk-force", PYRAMID)
    for _, hold in pd.DataFrame(rows).groupby("hold"):
        for name in PROPERTIES[1:]:
            assert hold[f"se_{name}"].mean() == pytest.approx(hold[name].std(), rel=0.3), name


@pytest.mark.parametrize(
    "tip", [Tip("pyramid", 22), Tip("cone", 22), Tip("sphere", radius_um=5), Tip("punch", radius_um=5)], ids=str
)
@pytest.mark.parametrize("spring_constant", [0.01, 0.12])
def test_each_tip_shape_gives_the_planted_cell(fit, tip, spring_constant):
    protocol = {"tip": tip.shape, "poisson_ratio": 0.3, "spring_constant_n_m": spring_constant, "setpoints_n": (3e-9,)}
    (row,) = fit(options=FitOptions(tip=tip, poisson_ratio=0.3), **protocol)
    assert five(row) == pytest.approx(CONTROL_CELL, rel=0.02)
    assert row["eta2_pa_s"] == pytest.approx(CONTROL_CELL.e2_pa * CONTROL_CELL.tau2_s, rel=0.02)


@pytest.mark.parametrize("stiffness", [0.02, 100])
def test_indentations_far_from_the_papers_are_found(fit, stiffness):
    cell = Cell(*np.multiply(CONTROL_CELL, [stiffness] * 3 + [1, 1]))
    assert five(fit(cell, tilt_n_m=5e-6)[0]) == pytest.approx(cell, rel=0.05)


def test_later_holds_remember_the_earlier_ones(fit):
    rows = fit(setpoints_n=(1e-9, 2e-9, 3e-9))
    assert [row["hold"] for row in rows] == [1, 2, 3]
    for row in rows:
        assert five(row) == pytest.approx(CONTROL_CELL, rel=0.03)


def test_a_hold_after_a_retract_starts_afresh(fit):
    first, second = fit(change=lambda stages: stages * 2)
    assert (second["hold"], five(second)) == (2, pytest.approx(five(first)))


@pytest.mark.parametrize(
    ("tip", "size_m", "terms"),
    [
        (Tip("cone", 22), lambda depth: depth * math.tan(math.radians(22)), (0.225, 0.491, 0.650, 0.721, 1)),
        (Tip("sphere", radius_um=5), lambda depth: math.sqrt(5e-6 * depth), (0.755, 1.469, 1.497, 1.133, 1)),
    ],
)
def test_the_substrate_correction_divides_by_garcias_polynomial(fit, tip, size_m, terms):
    (bare,), (thin,) = (fit(options=replace(STEP, tip=tip, thickness_um=h), tip=tip.shape) for h in (None, 4))
    load = [row["e_inst_pa"] * row["indentation_m"] ** tip.exponent for row in (bare, thin)]
    assert load[0] / load[1] == pytest.approx(np.polyval(terms, size_m(thin["indentation_m"]) / 4e-6), rel=0.01)


def in_hold(height=lambda t, z: z, force=lambda t, f: f):
    def change(stages):
        approach, hold, retract = stages
        t = np.arange(len(hold.force_n)) / 1024
        return approach, hold._replace(height_m=height(t, hold.height_m), force_n=force(t, hold.force_n)), retract

    return change


def clipped(stages):
    return [stage._replace(force_n=np.minimum(stage.force_n, 0.8e-9)) for stage in stages]


@pytest.mark.parametrize(
    ("status", "case"),
    [
        ("no_hold", {"change": lambda stages: stages[::2]}),
        ("no_hold", {"hold_s": 0.01}),
        ("no_tip", {"options": FitOptions()}),
        (
            "no_contact",
            {"change": lambda stages: [stages[0]._make(["approach", *np.array(stages[0][1:])[:, -200:]]), *stages[1:]]},
        ),
        ("no_contact", {"force_noise_n": 2e-9}),
        ("saturated", {"change": clipped}),
        ("creep", {"change": in_hold(lambda t, z: z + 4e-7 * np.expm1(-t / 3), lambda t, f: f * 0 + f[0])}),
        ("height_drift", {"change": in_hold(height=lambda t, z: z + 3e-8 * t)}),
        ("force_rises", {"change": in_hold(force=lambda t, f: f + 4e-11 * t)}),
        ("too_stiff", {"cell": Cell(4e9, 0, 0, 1, 1)}),
        ("too_deep", {"options": replace(PYRAMID, thickness_um=1)}),
        ("poor_fit", {"change": in_hold(force=lambda t, f: f + 2e-10 * np.sin(6 * t) ** 2 * (t < 6))}),
    ],
)
def test_an_unusable_curve_gets_its_cause_and_no_moduli(fit, status, case):
    (row,) = fit(**case)
    assert row["status"] == status
    assert row["reason"].endswith(".")
    assert all(math.isnan(row[name]) for name in PROPERTIES if "pa" in name)
    assert set(row) == {column.name for column in MAXWELL_FITS.columns} - {"plate", "source"}


def test_a_cell_with_one_relaxation_time_gets_one_arm(fit):
    (row,) = fit(Cell(1600, 0, 1200, 1, 2))
    assert (row["status"], row["arms"]) == ("ok", 1)
    found = [row[name] for name in ("e_inst_pa", "e_inf_pa", "e1_pa", "tau1_s")]
    assert found == pytest.approx([2800, 1600, 1200, 2], rel=0.02)
    assert np.isnan([row["e2_pa"], row["tau2_s"], row["eta2_pa_s"]]).all()


def test_an_elastic_sample_gets_no_arm(fit):
    (row,) = fit(Cell(400, 0, 0, 1, 1))
    assert (row["status"], row["arms"]) == ("ok", 0)
    assert [row["e_inst_pa"], row["e_inf_pa"]] == pytest.approx([400, 400], rel=0.02)
    assert np.isnan([row["e1_pa"], row["tau1_s"]]).all()


def test_an_arm_that_outlasts_the_hold_has_no_tau_and_does_not_spoil_e_inst(fit):
    (row,) = fit(hold_s=1.5)
    assert (row["status"], row["arms"], math.isnan(row["tau2_s"])) == ("ok", 1, True)
    assert row["e_inst_pa"] == pytest.approx(sum(CONTROL_CELL[:3]), rel=0.02)
    assert row["tau1_s"] == pytest.approx(CONTROL_CELL.tau1_s, rel=0.1)


@pytest.mark.parametrize("hertz", [4.6, 7.3, 23, 50])
def test_vibration_in_a_falling_hold_is_no_rise(fit, hertz):
    cell = Cell(900, 100, 100, 0.05, 0.4)
    for phase in range(6):
        shaken = in_hold(force=lambda t, f, phase=phase: f + 4e-11 * np.sin(2 * np.pi * hertz * t + phase))
        (row,) = fit(cell, change=shaken, hold_s=2, force_noise_n=2e-12, gap_m=5e-6)
        assert row["status"] == "ok"
        assert row["e_inf_pa"] == pytest.approx(900, rel=0.05)


def test_hold_s_fits_as_if_the_hold_had_ended_there(fit):
    (cut,), (short,) = fit(options=replace(PYRAMID, hold_s=5), force_noise_n=0), fit(hold_s=5, force_noise_n=0)
    assert cut["hold_s"] == short["hold_s"] == 5
    assert five(cut) == pytest.approx(five(short), rel=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_hold_fit_is_scipys_least_squares_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    t = np.arange(rng.integers(500, 8000)) / 500
    slow = t[-1] * rng.uniform(0.1, 0.5)
    truth = [slow / rng.uniform(5, 30), slow, *rng.uniform(0.3, 1, 2), rng.normal()]
    seconds, newtons = 10 ** rng.uniform(-2, 2), 10 ** rng.uniform(-12, 0)

    def model(t, tau1, tau2, first, second, plateau):
        return plateau + first * np.exp(-t / tau1) + second * np.exp(-t / tau2)

    force = model(t, *truth) + rng.normal(0, 0.02, len(t))
    expected, _ = curve_fit(model, t, force, truth)
    ours = fit_hold((t + 7) * seconds, force * newtons)
    assert np.divide(ours[:5], [seconds] * 2 + [newtons] * 3) == pytest.approx(expected, rel=2e-3)
    assert ours.r2 == pytest.approx(1 - np.mean((force - model(t, *expected)) ** 2) / force.var(), abs=1e-4)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: Tip("pyramid"),
        lambda: Tip("cone", 90),
        lambda: Tip("sphere", 22),
        lambda: Tip("needle", 22),
        lambda: Tip("cone", edge_angle_deg=22),
        lambda: Tip("pyramid", 22, edge_angle_deg=30),
        lambda: Tip("pyramid", 22, sides=5),
        lambda: FitOptions(recalibrate=True),
        lambda: FitOptions(poisson_ratio=0.6),
        lambda: FitOptions(spring_constant=math.nan),
        lambda: FitOptions(tip=Tip("punch", radius_um=1), thickness_um=5),
    ],
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(UsageError):
        wrong()


def test_examples_cover_each_folder_and_each_status(fit, tmp_path):
    cases = {"a/1.jpk-force": {}, "b/1.jpk-force": {}, "b/2.jpk-force": {"cell": Cell(4e9, 0, 0, 1, 1)}}
    fits = pd.DataFrame([row | {"source": name} for name, case in cases.items() for row in fit(name=name, **case)])
    traces = trace_examples(tmp_path, fits, PYRAMID)
    assert list(traces) == [column.name for column in FIT_TRACES.columns][1:]
    assert traces.groupby("source")["status"].first().tolist() == ["ok", "ok", "too_stiff"]
    traces = traces[traces["status"] == "ok"]
    assert traces["force_n"].max() == pytest.approx(1e-9, rel=0.05)
    assert (traces["force_n"] - traces["fit_n"]).abs().max() < 40e-12
    assert trace_examples(tmp_path, fits[:0], PYRAMID).empty


def test_the_step_form_agrees_with_afm_toolkit(real_data):
    differences = against_reference(real_data / "afm")
    assert len(differences) == 27
    assert differences.abs().max().max() < 0.003


@pytest.mark.parametrize("name", ["force-save-multi2.txt.gz", "force-save-JPK-multiIndent.txt.gz"])
@pytest.mark.parametrize("options", [PYRAMID, STEP])
def test_a_bent_baseline_does_not_move_the_contact_point(real_data, name, options):
    rows = fit_file(real_data / "afm" / "jpk_text" / name, options)
    assert len(rows) == 4
    assert 0.5e-6 < rows[0]["indentation_m"] < 2e-6


def test_every_real_file_gives_its_properties_or_the_true_cause(real_data):
    causes = {"cell1-": "no_contact", "-cc_": "creep", "19.11.17": "force_rises"}
    for file in pd.read_csv(real_data / "afm" / "files.tsv", sep="\t").itertuples():
        found = {
            row["status"] for row in fit_file(real_data / "afm" / file.file, replace(PYRAMID, spring_constant=0.1))
        }
        if cause := next((status for part, status in causes.items() if part in file.file), None):
            assert found == {cause}, file.file
        elif "pause" not in file.segments and "hold" not in file.segments:
            assert found == {"no_hold"}, file.file
        elif "ill-posed" in file.notes:
            assert found <= {"force_rises", "poor_fit"}
        else:
            # The force of this file's first hold falls, climbs and falls again.
            assert found == ({"ok", "poor_fit"} if "multi2" in file.file else {"ok"}), file.file
