"""Whole jobs of each assay at three sizes, through the command line, Python and the daemon."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.harness import Ratio
from benchmarks.processes import Cost, measure_command
from screening_assets import Study
from screening_assets_tests.serving import served
from screening_assets_tests.studies import SCREENING, configure, wait_until

SEED = 2027
_MEASURING = re.compile(r"^\w+/(?:images|masks|features|curves|maxwell_fits) .* in ([\d.]+) s$", re.MULTILINE)
_FROM_PYTHON = "import sys; from screening_assets import Study; sys.exit(not Study.open(sys.argv[1]).run().ok)"
_VGG_FRAME = """
import time, numpy as np
from screening_assets.segmentation import networks
network = networks.vgg16_unet()
network.jit_compile = False
frame = np.random.default_rng(0).random((1, 832, 1136, 3), np.float32)
network.predict_on_batch(frame)
start = time.perf_counter()
for _ in range(2):
    network.predict_on_batch(frame)
print((time.perf_counter() - start) / 2)
"""


def _resized(source: Path, target: Path, *, every: int = 1, times: int = 1) -> Path:
    """A study of links to every `every`-th raw file of another, each under `times` names."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.tif", "*.jpk-force", "results", ".dagster"))
    for file in sorted(path for path in source.rglob("*") if path.suffix in (".tif", ".jpk-force"))[::every]:
        for copy in range(times):
            os.link(file, target / file.relative_to(source).with_stem(file.stem + f"{copy:02}" * (times > 1)))
    return target


def _inputs(assay: str, root: Path) -> dict[str, Path]:
    """The demo's small size, a usual day's work, and ten times that. The papers' jobs are among them."""
    for size in ("small", "paper"):
        settings = import_module(f"screening_assets.simulate.{assay}_demo").write_demo(
            root / size, size=size, seed=SEED
        )
        configure(Study.init(root / size), f"settle_seconds = 0\n{settings}")
    paper = root / "paper"
    if assay == "spheroid":
        return {"small": root / "small", "usual": _resized(paper, root / "tenth", every=10), "tenfold": paper}
    usual = _resized(paper, root / "half", every=2) if assay == "cell" else paper
    return {"small": root / "small", "usual": usual, "tenfold": _resized(usual, root / "tenfold", times=10)}


def _fresh(study: Path) -> Path:
    for made in ("results", ".dagster"):
        shutil.rmtree(study / made, ignore_errors=True)
    return study


def _by_daemon(study: Path) -> Cost:
    """From the plates' arrival in the inbox of a served study to the report. Memory is that of all its processes."""
    (_fresh(study) / "inbox").rename(study / "arriving")
    peaks = [0.0]
    with served(study, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:

        def reported() -> bool:
            with suppress(psutil.NoSuchProcess):
                peaks.append(sum(p.memory_info().rss for p in psutil.Process(server.process.pid).children(True)))
            return (study / "results/report/study.parquet").exists()

        wait_until(server.sensor_has_ticked, pause=1)
        start = time.perf_counter()
        (study / "arriving").rename(study / "inbox")
        wait_until(reported, seconds=3600, pause=0.5)
        return Cost(time.perf_counter() - start, float("nan"), max(peaks) / 2**20, "", "")


def _log(*cells: object) -> None:
    text = (f"{cell.seconds:.1f} s, {cell.peak_mb:.0f} MB" if isinstance(cell, Cost) else str(cell) for cell in cells)
    print("| " + " | ".join(text) + " |", file=sys.stderr, flush=True)


def _assay(assay: str, root: Path, vgg_frame_s: float, *, quick: bool) -> Iterator[Ratio]:
    studies, costs, files = _inputs(assay, root), {}, {}
    measure_command([*SCREENING, "run", studies["small"]])  # Compiles the kernels, which are then cached.
    for size, study in studies.items():
        files[size] = sum(path.suffix in (".tif", ".jpk-force") for path in study.rglob("*"))
        others: list[Cost | str] = ["", ""]
        if size == "usual" or not quick:
            others = [measure_command([sys.executable, "-c", _FROM_PYTHON, _fresh(study)]), _by_daemon(study)]
        costs[size] = measure_command([*SCREENING, "run", _fresh(study)])
        _log(assay, f"{size}, {files[size]:,} files", costs[size], *others)
    usual, tenfold = studies["usual"], costs["tenfold"]
    commands = [["check"], ["status"], ["sql", f"FROM {assay}_hits"], ["export", root / "out.xlsx"], ["run"]]
    for name, *rest in commands:
        _log(assay, f"usual, then `{name}`", measure_command([*SCREENING, name, usual, *rest]))
    if assay != "afm":
        _log(assay, "usual, `segment`", measure_command([*SCREENING, "segment", assay, usual / "inbox", root / "out"]))

    yield Ratio(
        f"{assay}: ten times the usual input", tenfold.seconds, "12 × the usual", 12 * costs["usual"].seconds, 1
    )
    if assay == "spheroid":
        what, peer = f"The whole spheroid job, {files['tenfold']} frames", vgg_frame_s * files["tenfold"]
        yield Ratio(what, tenfold.seconds, "VGG16-U-Net alone, from 2 frames", peer, 25)
    if assay == "afm":
        what, peer = "The whole AFM job, 1,036 curves and 50 maps", 0.4 * 1036 + 5 * 50
        yield Ratio(what, costs["usual"].seconds, "0.4 s a curve and 5 s a map (not rerun)", peer, 25)
        tenfold = measure_command([*SCREENING, "run", _resized(usual.with_name("tenfold"), root / "long", times=4)])
    measuring = sum(map(float, _MEASURING.findall(tenfold.stderr)))
    what = f"{assay}: a long run, with {tenfold.cpu_seconds / tenfold.seconds:.2f} cores busy"
    yield Ratio(what, tenfold.seconds, "its decoding, inference, measuring and fitting", measuring, 0.7)


def run(*, quick: bool = False) -> Iterator[Ratio]:
    """Takes about half an hour. Each run's time and peak memory go to stderr.

    With `quick`, Python and the daemon get the usual input only.
    """
    vgg_frame_s = float(measure_command([sys.executable, "-c", _VGG_FRAME]).stdout)
    _log("Assay", "Input", "Command line", "Python", "Daemon")
    for assay in ("afm", "spheroid", "cell"):
        with tempfile.TemporaryDirectory() as folder:
            yield from _assay(assay, Path(folder), vgg_frame_s, quick=quick)


if __name__ == "__main__":
    for ratio in run(quick="--quick" in sys.argv):
        print(ratio, flush=True)
