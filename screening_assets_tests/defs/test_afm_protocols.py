"""Whole studies of curves in which a protocol, a model or a setting could give a wrong answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from screening_assets.report.methods import settings_used
from screening_assets.report.results import AssayResults
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force, write_jpk_map
from screening_assets.simulate.power_law_curves import PowerLawCell, simulate_power_law
from screening_assets_tests.study.lab import Lab, put

SETTINGS = (
    '[afm]\ntip = { shape = "pyramid", half_angle_deg = 22 }\nrestarts = 1\ntreatment_restarts = 1\nepochs = 20\n'
)
HELD = Protocol(gap_m=5e-6, rate_hz=128, force_noise_n=3e-12)
PLAIN = replace(HELD, hold_s=0, rate_hz=512)


def power_law(factor=1, fluidity=0.2, **protocol):
    def cell(rng):
        drawn = PowerLawCell(600 * factor * rng.lognormal(0, 0.1), fluidity + rng.normal(0, 0.01))
        return simulate_power_law(drawn, replace(HELD, **protocol), rng=rng)

    return cell


def elastic(modulus_pa, rng, **protocol):
    return simulate_curve(Cell(modulus_pa, 0, 0, 1, 1), replace(PLAIN, **protocol), rng=rng)


def run(path, conditions, *, cells=6, settings=""):
    """Three dishes of each condition on one plate."""
    lab, rng = Lab(path, assays=("afm",), analysed=True), np.random.default_rng(0)
    rows = ["file,treatment,dose,unit,dish"]
    for name, cell in conditions.items():
        treatment, _, dose = name.partition(" ")
        for number in range(3 * cells):
            recorded = cell(rng)
            file = f"{name}-{number % 3}/{number}.jpk-force" + "-map" * isinstance(recorded, list)
            if isinstance(recorded, list):
                write_jpk_map(lab.inbox / "day" / file, recorded, columns=2)
            else:
                write_jpk_force(lab.inbox / "day" / file, recorded)
            rows.append(f"{file},{treatment},{dose},{'uM' * bool(dose)},{name}-{number % 3}")
    put(lab.inbox / "day" / "platemap.csv", "\n".join(rows))
    put(path / "study.toml", SETTINGS + settings)
    lab.run()
    return lab


@pytest.fixture(scope="module")
def protocols(tmp_path_factory):
    conditions = {
        "DMSO": power_law(),
        "shorter": power_law(hold_s=5),
        "fluidiser": power_law(fluidity=0.3, hold_s=5),
        "unheld": power_law(3, hold_s=0),
        "faster": power_law(speed_m_s=15e-6, rate_hz=256, hold_s=5),
        "harder": power_law(setpoints_n=(3e-9,), hold_s=5),
    }
    return run(tmp_path_factory.mktemp("protocols"), conditions, settings="spring_constant = 0.2\n")


def test_a_shorter_hold_is_no_hit_and_changes_nothing(protocols):
    assert not protocols.table("afm_treatments").set_index("treatment")["hit"]["shorter"]
    folds = protocols.table("afm_fold_changes").query("treatment == 'shorter'").set_index("property")["fold_change"]
    assert folds[["e_inst_pa", "e_inf_pa", "tau1_s", "tau2_s"]].to_numpy() == pytest.approx(1, rel=0.1)
    whole = protocols.table("afm_maxwell_fits").groupby("treatment")[["hold_s", "tau2_s"]].median()
    assert whole.loc["DMSO", "hold_s"] == 10
    assert whole.loc["shorter", "tau2_s"] < 0.7 * whole.loc["DMSO", "tau2_s"]


def test_real_effects_are_found_whatever_the_hold(protocols):
    treatments = protocols.table("afm_treatments").set_index("treatment")
    assert treatments["hit"][["fluidiser", "unheld"]].all()
    changes = protocols.table("afm_changes").set_index(["treatment", "measurement"])
    assert changes.loc[("fluidiser", "fluidity"), ["control", "treated"]].tolist() == pytest.approx(
        [0.2, 0.3], abs=0.01
    )
    assert "times as stiff" in treatments["summary"]["unheld"]
    assert "fluidity" not in changes.loc["unheld"].index


@pytest.mark.parametrize(("treatment", "words"), [("faster", "15 µm/s"), ("harder", "3 nN")])
def test_another_speed_or_force_gets_no_verdict_and_is_named(protocols, treatment, words):
    row = protocols.table("afm_treatments").set_index("treatment").loc[treatment]
    assert pd.isna(row["hit"])
    assert words in row["reason"]
    assert "5 µm/s to about 1 nN" in row["reason"]


def test_a_spring_constant_that_the_files_override_fails_a_check(protocols):
    check = protocols.table("afm_quality").set_index("check").loc["calibration"]
    assert not check["passed"]
    assert "0.2 was not used for 108 of 108 curves, whose files record 0.12" in check["detail"]
    assert set(protocols.table("afm_curve_fits")["spring_constant_n_m"]) == {0.12}
    listed = dict(settings_used(protocols.open().settings, [AssayResults(protocols.open(), "afm")]))
    assert "was not used" in listed["afm.spring_constant"]
    assert "was not used" not in listed["afm.tip"]


def test_a_drug_cannot_hide_behind_one_relaxation_time_or_lost_cells(tmp_path):
    def cell(rng, stiffened=0.0, detached=0.0):
        if rng.random() < detached:
            return simulate_curve(Cell(4e9, 0, 0, 1, 1), HELD, rng=rng)
        moduli = np.array([1600, 3000, 0] if rng.random() < stiffened else [400, 450, 300]) * rng.lognormal(0, 0.1)
        return simulate_curve(Cell(*moduli, 0.2, 3), HELD, rng=rng)

    conditions = {"DMSO": cell, "stiffener": lambda rng: cell(rng, 0.7), "detacher": lambda rng: cell(rng, 0, 0.6)}
    lab = run(tmp_path, conditions, cells=10)
    fits = lab.table("afm_maxwell_fits").query("treatment == 'stiffener'")
    assert set(fits["status"]) == {"ok"}
    hits = lab.table("afm_hits").set_index("treatment")
    assert hits["hit"].all()
    assert hits["e_inst_fold"]["stiffener"] == pytest.approx(4 ** (fits["arms"] == 1).mean(), rel=0.1)
    assert hits["e_inst_fold"]["stiffener"] > 2
    assert (
        "of cells measurable against 100%" in lab.table("afm_treatments").set_index("treatment")["summary"]["detacher"]
    )


def test_force_maps_of_plain_curves_give_hits_potency_and_a_map(tmp_path):
    def force_map(dose):
        def cell(rng):
            modulus_pa = 2000 * (1 - 0.8 * dose / (dose + 1)) * rng.lognormal(0, 0.05)
            return [elastic(4e9, rng), *(elastic(modulus_pa * rng.lognormal(0, 0.05), rng) for _ in range(3))]

        return cell

    lab = run(
        tmp_path, {"DMSO": force_map(0)} | {f"softener {d}": force_map(d) for d in (0.1, 0.3, 1, 3, 10, 30)}, cells=2
    )
    (row,) = lab.table("afm_treatments").to_dict("records")
    assert (row["hit"], row["measurement"], row["ec50"]) == (True, "stiffness", pytest.approx(1, rel=0.25))
    assert "% softer" in row["summary"]
    assert lab.table("afm_quality").query("not passed")["detail"].tolist() == []
    assert set(lab.table("afm_som_scaling")["property"]) == {"e_hertz_pa", "indentation_m"}
    curves = lab.table("afm_curve_fits")
    assert set(curves.query("x_m < 0 and y_m < 0")["status"]) == {"too_stiff"}
    assert curves["e_hertz_pa"].count() == 0.75 * len(curves)
