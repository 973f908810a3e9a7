"""How well the fits recover planted properties, and how the Maxwell fit agrees with afmToolkit on real curves."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.mechanics import FitOptions, Tip, fit_curves, fit_file
from screening_assets.simulate.afm_demo import CONTROL_CELL
from screening_assets.simulate.force_curves import Cell, Protocol, Recording, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force
from screening_assets.simulate.power_law_curves import PowerLawCell, simulate_power_law

PYRAMID = FitOptions(tip=Tip("pyramid", half_angle_deg=22))
STIFFNESSES = (0.5, 1, 2, 4, 6)
TIPS = {
    "pyramid": Tip("pyramid", 22),
    "three-sided": Tip("pyramid", 22, sides=3),
    "cone": Tip("cone", 22),
    "sphere": Tip("sphere", radius_um=5),
    "paraboloid": Tip("paraboloid", radius_um=5),
    "punch": Tip("punch", radius_um=5),
}
CONTROLS = ("height", "force", "indentation", "open loop")


def fit_planted(stiffness: float, *, curves: int, options: FitOptions = PYRAMID, seed: int = 0) -> pd.DataFrame:
    """Each property's relative error, and its error in standard errors (`z_`), for curves under the paper's protocol.

    A curve that gets no result has infinite errors.
    """
    rng = np.random.default_rng(seed)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cell.jpk-force"
        for _ in range(curves):
            cell = Cell(*CONTROL_CELL * np.exp(rng.normal(0, 0.15, 5)) * [stiffness, stiffness, stiffness, 1, 1])
            recording = simulate_curve(cell, _uneven(rng), rng=rng)
            write_jpk_force(path, recording)
            (fit,) = fit_file(path, options)
            truth = cell._asdict() | {"e_inst_pa": sum(cell[:3]), "indentation_m": recording.indentations_m[0]}
            rows.append({name: fit[name] / value - 1 for name, value in truth.items()})
            rows[-1] |= {f"z_{name}": (fit[name] - value) / fit[f"se_{name}"] for name, value in truth.items()}
    return pd.DataFrame(rows).fillna(np.inf)


def fit_elastic(tip: str, *, curves: int, seed: int = 0) -> np.ndarray:
    """The relative error of `e_hertz_pa` for plain curves on elastic samples of 0.5 to 10 kPa, pressed with 3 nN."""
    rng, errors = np.random.default_rng(seed), []
    for modulus_pa in np.geomspace(500, 10_000, curves):
        protocol = _uneven(rng, tip=tip, hold_s=0, gap_m=10e-6, setpoints_n=(3e-9,), rate_hz=10_000)
        row = _fit(simulate_curve(Cell(modulus_pa, 0, 0, 1, 1), protocol, rng=rng), FitOptions(tip=TIPS[tip]))
        errors.append(row["e_hertz_pa"] / modulus_pa - 1)
    return np.nan_to_num(errors, nan=np.inf)


def fit_power_laws(control: str, *, curves: int, seed: int = 0) -> pd.DataFrame:
    """The relative error of `e_power_pa` and the absolute one of `fluidity`, with pyramids and spheres in turn.

    Cells have 0.5 to 5 kPa and a fluidity of 0.05 to 0.35. They are pressed with 2 nN, and the pause lasts 4 s.
    """
    rng, rows = np.random.default_rng(seed), []
    for number in range(curves):
        cell, tip = PowerLawCell(500 * 10 ** rng.random(), rng.uniform(0.05, 0.35)), ("pyramid", "sphere")[number % 2]
        protocol = _uneven(rng, tip=tip, hold_s=4, gap_m=10e-6, setpoints_n=(2e-9,))
        how = {"sag": 0.15} if control == "open loop" else {"control": control}
        row = _fit(simulate_power_law(cell, protocol, rng=rng, **how), FitOptions(tip=TIPS[tip]))
        rows.append(
            {"e_power_pa": row["e_power_pa"] / cell.e_power_pa - 1, "fluidity": row["fluidity"] - cell.fluidity}
        )
    return pd.DataFrame(rows).fillna(np.inf)


def _uneven(rng: np.random.Generator, **protocol: Any) -> Protocol:
    """Baselines are tilted by up to 10 pN/µm and bent by up to 100 pN."""
    return Protocol(height_noise_m=0.5e-9, tilt_n_m=rng.uniform(-1e-5, 1e-5), bend_n=rng.uniform(0, 1e-10), **protocol)


def _fit(recording: Recording, options: FitOptions) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        write_jpk_force(path := Path(folder) / "cell.jpk-force", recording)
        (fit,) = fit_curves(path, options)
    return fit.row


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
    print("Median and largest absolute error (%) of e_hertz_pa in 100 curves; the target is 3 or less")
    for tip in TIPS:
        print(tip, np.percentile(np.abs(fit_elastic(tip, curves=100)) * 100, [50, 100]).round(2))
    print("The same for e_power_pa (target: 0.05) and fluidity (target: 0.02), not in %")
    for control in CONTROLS:
        print(control, fit_power_laws(control, curves=100).abs().agg(["median", "max"]).round(4).to_dict("list"))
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
