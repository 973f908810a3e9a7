import math
import tomllib

import numpy as np
import pandas as pd
import pytest

from screening_assets.mechanics import FitOptions, Tip, fit_file
from screening_assets.simulate.afm_demo import CONTROL_CELL, draw_cells, write_demo
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force


def test_a_rigid_cantilever_gives_the_closed_form_of_ramp_and_hold():
    protocol = Protocol(spring_constant_n_m=1e3, force_noise_n=0)
    recording = simulate_curve(CONTROL_CELL, protocol, rng=np.random.default_rng(0))
    approach, hold, _ = recording.stages
    (depth,) = recording.indentations_m
    t = np.arange(1, len(hold.force_n) + 1) / protocol.rate_hz
    modulus = CONTROL_CELL.e_inf_pa
    for strength, tau in zip(CONTROL_CELL[1:3], CONTROL_CELL[3:], strict=True):
        x = depth / protocol.speed_m_s / tau
        modulus += strength * 2 * (x - 1 + math.exp(-x)) / x**2 * np.exp(-t / tau)
    expected = math.tan(math.radians(22)) / math.sqrt(2) / 0.75 * modulus * depth**2
    np.testing.assert_allclose(hold.force_n - approach.force_n[0], expected, rtol=2e-3)


def test_the_same_seed_writes_the_same_bytes(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_jpk_force(tmp_path / name, simulate_curve(CONTROL_CELL, Protocol(), rng=np.random.default_rng(seed)))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_the_papers_experiment_has_its_cells_and_effects():
    cells = draw_cells(size="paper", seed=0)
    assert len(cells.drop_duplicates(["plate", "file"])) == 1036
    medians = cells.groupby("treatment")["e_inf_pa"].median()
    folds = medians[["Estrogen", "Tamoxifen", "Resveratrol"]] / medians["DMSO"]
    assert folds.tolist() == pytest.approx([0.5, 1, 4.5], rel=0.15)


def test_the_demos_files_hold_the_cells_that_its_maps_name(tmp_path):
    settings = tomllib.loads(write_demo(tmp_path, size="small", seed=3))
    options = FitOptions(tip=Tip(**settings["afm"]["tip"]))
    for cell in draw_cells(size="small", seed=3).to_dict("records")[::7]:
        plate = tmp_path / "inbox" / "afm" / cell["plate"]
        (row,) = fit_file(plate / cell["file"], options)
        assert [row[name] for name in Cell._fields] == pytest.approx([cell[name] for name in Cell._fields], rel=0.08)
        plate_map = pd.read_csv(plate / "platemap.csv", index_col="file")
        assert plate_map.loc[cell["file"].split("/")[0] + "/*", "treatment"] == cell["treatment"]
