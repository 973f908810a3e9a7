"""From AFM files to their fits, beside nanite, afmformats, SciPy and afmToolkit's recorded time."""

import os
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

from benchmarks.afm_accuracy import PYRAMID
from benchmarks.harness import Ratio, best_time
from screening_assets.assays.afm import curve_files
from screening_assets.ingest.curves import read_curves
from screening_assets.mechanics import FitOptions, Tip, fit_curves, fit_file, fit_hold
from screening_assets.simulate.afm_demo import CONTROL_CELL, write_demo
from screening_assets.simulate.force_curves import Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_map

AFM_TOOLKIT_S = 0.4
"""The lower end of the 0.4 to 1.1 s a curve that R's afmToolkit was measured to take, on another machine."""


def run() -> Iterator[Ratio]:
    """The ratios, each on one thread."""
    yield _hold_fit()
    with tempfile.TemporaryDirectory() as folder:
        write_demo(Path(folder), size="small", seed=0)
        files = sorted(Path(folder).rglob("*.jpk-force"))
        ours = best_time(lambda: [fit_file(file, PYRAMID) for file in files]) / len(files)
    yield Ratio("A demo curve, file to nine properties", ours, "afmToolkit (recorded, not rerun)", AFM_TOOLKIT_S, 100)
    if (data := os.environ.get("SCREENING_TEST_DATA")) and find_spec("afmformats"):
        yield from _real_files(Path(data) / "afm")
    if data and find_spec("nanite"):
        yield from _hertz_fits(Path(data))
    yield _force_map()


def _force_map(side: int = 128) -> Ratio:
    rng, protocol = np.random.default_rng(0), Protocol(hold_s=0, gap_m=3e-6)
    recordings = [simulate_curve(CONTROL_CELL, protocol, rng=rng) for _ in range(side)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cell.jpk-force-map"
        write_jpk_map(path, recordings * side, columns=side)
        start = time.process_time()
        curve_files.inspect_curves([(path.name, path)])
        curve_files.fit_curves([(path.name, path, ())], options=PYRAMID)
        ours = time.process_time() - start
    return Ratio(f"A force map of {side} × {side}, listed and fitted", ours, "a minute", 60, 1)


def _hertz_fits(data: Path) -> Iterator[Ratio]:
    import nanite

    def with_nanite(path: Path) -> None:
        for curve in nanite.load_group(path):
            curve.apply_preprocessing(["compute_tip_position", "correct_force_offset", "correct_tip_offset"])
            start = curve.get_initial_fit_parameters(model_key="sneddon_spher_approx")
            start["R"].value = 5e-6
            curve.fit_model(model_key="sneddon_spher_approx", params_initial=start)

    options = FitOptions(tip=Tip("sphere", radius_um=5))
    for what, pattern in (("A single curve", "afm/jpk_variety/*spot3*"), ("A map of 16", "afm_other/hela_map/*-map")):
        path = next(data.glob(pattern))
        ours = best_time(lambda path=path: list(fit_curves(path, options)), repeats=10)
        yield Ratio(
            f"{what}, file to Hertz modulus", ours, "nanite", best_time(lambda path=path: with_nanite(path)), 20
        )


def _hold_fit() -> Ratio:
    rng = np.random.default_rng(0)
    holds = [simulate_curve(CONTROL_CELL, Protocol(), rng=rng).stages[1].force_n * 1e9 for _ in range(50)]
    time_s = np.arange(len(holds[0])) / Protocol().rate_hz
    good_start = np.array(fit_hold(time_s, holds[0])[:5])

    def model(t: np.ndarray, tau1: float, tau2: float, first: float, second: float, plateau: float) -> np.ndarray:
        return plateau + first * np.exp(-t / tau1) + second * np.exp(-t / tau2)

    ours = best_time(lambda: [fit_hold(time_s, force) for force in holds]) / len(holds)
    peer = best_time(lambda: [curve_fit(model, time_s, force, good_start) for force in holds]) / len(holds)
    return Ratio("A hold of 10,240 samples, with no starting values", ours, "curve_fit from a good start", peer, 5)


def _real_files(folder: Path) -> Iterator[Ratio]:
    import afmformats

    def load(files: list[Path]) -> object:
        return [(each["force"], each["height (measured)"]) for file in files for each in afmformats.load_data(file)]

    oocytes = sorted((folder / "oocyte").iterdir())
    ours = best_time(lambda: [fit_file(file, PYRAMID) for file in oocytes]) / len(oocytes)
    peer = best_time(lambda: load(oocytes)) / len(oocytes)
    yield Ratio("An oocyte curve, file to finished row", ours, "afmformats, loading only", peer, 4)

    maps = sorted((folder / "jpk_variety").glob("*.jpk-force-map"))
    ours = best_time(lambda: [each.decode() for file in maps for curve in read_curves(file) for each in curve.segments])
    yield Ratio("Reading three force maps", ours, "afmformats", best_time(lambda: load(maps)), 2)


if __name__ == "__main__":
    for ratio in run():
        print(ratio)
