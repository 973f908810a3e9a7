"""How well the Maxwell fit recovers planted properties, and how it agrees with afmToolkit on real curves."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets.mechanics import FitOptions, Tip, fit_file
from screening_assets.simulate.afm_demo import CONTROL_CELL
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force

PYRAMID = FitOptions(tip=Tip("pyramid", half_angle_deg=22))
STIFFNESSES = (0.5, 1, 2, 4, 6)


def fit_planted(stiffness: float, *, curves: int, options: FitOptions = PYRAMID, seed: int = 0) -> pd.DataFrame:
    """Each property's relative error, and its error in standard errors (`z_`), for curves under the paper's protocol.

    Baselines are tilted by up to 10 pN/µm and bent by up to 100 pN. A curve that gets no result has infinite errors.
    """
    rng = np.random.default_rng(seed)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cell.jpk-force"
        for _ in range(curves):
            cell = Cell(*CONTROL_CELL * np.exp(rng.normal(0, 0.15, 5)) * [stiffness, stiffness, stiffness, 1, 1])
            protocol = Protocol(height_noise_m=0.5e-9, tilt_n_m=rng.uniform(-1e-5, 1e-5), bend_n=rng.uniform(0, 1e-10))
            recording = simulate_curve(cell, protocol, rng=rng)
            write_jpk_force(path, recording)
            (fit,) = fit_file(path, options)
            truth = cell._asdict() | {"e_inst_pa": sum(cell[:3]), "indentation_m": recording.indentations_m[0]}
            rows.append({name: fit[name] / value - 1 for name, value in truth.items()})
            rows[-1] |= {f"z_{name}": (fit[name] - value) / fit[f"se_{name}"] for name, value in truth.items()}
    return pd.DataFrame(rows).fillna(np.inf)


def against_reference(folder: Path) -> pd.DataFrame:
    """The step form's relative difference from afmToolkit, a row per hold of `reference_fits.csv`."""
    options = replace(PYRAMID, loading="step", spring_constant=0.1)
    ours = {"tau1_s": "tau1_s", "tau2_s": "tau2_s", "a1_N": "amplitude1_n", "a2_N": "amplitude2_n"}
    rows = []
    for reference in pd.read_csv(folder / "reference_fits.csv").to_dict("records"):
        fit = fit_file(folder / reference["file"], options)[reference["hold"] - 1]
        rows.append({name: fit[name] / reference[theirs] - 1 for theirs, name in ours.items()})
    return pd.DataFrame(rows).fillna(np.inf)


def main() -> None:
    """Print each figure beside its target."""
    fits = {stiffness: fit_planted(stiffness, curves=200) for stiffness in STIFFNESSES}
    errors = {stiffness: fit.filter(regex="^[^z]") for stiffness, fit in fits.items()}
    print("Median absolute error (%) of 200 curves at each stiffness; the target is 5 or less")
    print(pd.DataFrame({key: each.abs().median() * 100 for key, each in errors.items()}).T.round(2))
    print("Curves with no result:", sum(int(np.isinf(each["e1_pa"]).sum()) for each in errors.values()))
    print("Share (%) of true values within 1.96 standard errors")
    print((pd.concat(fits.values()).filter(like="z_").abs().lt(1.96).mean() * 100).round(1).to_string())
    print("Median error (%) of E1 with the step form")
    for stiffness in STIFFNESSES:
        step = fit_planted(stiffness, curves=50, options=replace(PYRAMID, loading="step"))
        print(f"{stiffness}: {step['e1_pa'].median() * 100:.0f}")
    if data := os.environ.get("SCREENING_TEST_DATA"):
        differences = against_reference(Path(data) / "afm")
        print(f"Largest difference (%) from afmToolkit on {len(differences)} holds; the target for τ is 1 or less")
        print((differences.abs().max() * 100).round(3).to_string())


if __name__ == "__main__":
    main()
