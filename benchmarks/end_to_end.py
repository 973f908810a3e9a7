"""Every command at three sizes of each assay, through the command line, Python and the daemon."""

import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import spheroid
from benchmarks.harness import Ratio
from benchmarks.processes import Cost, measure_command
from benchmarks.workloads import SEED, linked_study, paper_study, raw_files, three_sizes, without_results
from screening_assets.assays.registry import catalog
from screening_assets_tests.serving import served
from screening_assets_tests.studies import SCREENING, wait_until

ASSAYS = ("spheroid", "cell", "afm")
_LONG_PLATE_S = {"spheroid": 150, "cell": 150, "afm": 240}
"""At the tenfold study's pace, which for curves is slower than a long plate's. Each is over two minutes' work."""
_MEASURING = re.compile(r"^\w+/(?:images|masks|features|curves|maxwell_fits) .* in ([\d.]+) s$", re.MULTILINE)
_VGG_FRAME = """
import os, time, numpy as np
os.environ.update(TF_NUM_INTRAOP_THREADS="0", TF_NUM_INTEROP_THREADS="0")
from screening_assets.segmentation import networks
network = networks.vgg16_unet()
network.jit_compile = False
frame = np.random.default_rng(0).random((1, 832, 1136, 3), np.float32)
network.predict_on_batch(frame)
start = time.perf_counter()
for _ in range(3):
    network.predict_on_batch(frame)
print((time.perf_counter() - start) / 3)
"""


def _command(*arguments: object) -> Cost:
    return measure_command([*SCREENING, *arguments])


def _python(study: Path, call: str) -> Cost:
    """A new interpreter's cost, with its imports."""
    script = f"from screening_assets import Study; study = Study.open({str(study)!r}); {call}"
    return measure_command([sys.executable, "-c", script])


def _daemon(study: Path) -> Cost:
    """From the plates' arrival in the inbox of a served study to the report. Memory is that of all its processes."""
    (study / "inbox").rename(study / "arriving")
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
        return Cost(time.perf_counter() - start, math.nan, max(peaks) / 2**20)


def _features(assay: str, study: Path) -> Iterator[tuple[str, Cost]]:
    """Each feature's cost on one study."""
    query, workbook, outlines = f"FROM {assay}_hits", study / "out.xlsx", study / "outlines"
    yield "The daemon", _daemon(study)
    yield "`Study.run`", _python(without_results(study), "assert study.run().ok")
    yield "`run`", _command("run", without_results(study))
    yield "`run`, nothing due", _command("run", study)
    yield "`check`", _command("check", study)
    yield "`status`", _command("status", study)
    yield "`Study.status`", _python(study, "study.status()")
    yield "`sql`", _command("sql", study, query)
    yield "`Study.sql`", _python(study, f"study.sql({query!r})")
    yield "`export` to Excel", _command("export", study, workbook)
    yield "`Study.export`", _python(study, f"study.export({str(workbook)!r})")
    if catalog().assays[assay].segments:
        yield "`segment`", _command("segment", assay, study / "inbox", outlines)
        # The masks just drawn stand in for labels. Only the time counts, not the scores.
        (outlines / "images").symlink_to(study / "inbox")
        yield "`evaluate`", _command("evaluate", assay, outlines)
        yield "`train`, 50 steps", _command("train", assay, outlines, "--out", study / "model", "--steps", 50)


def _log(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", file=sys.stderr, flush=True)


def _measuring_s(run: Cost) -> float:
    return sum(map(float, _MEASURING.findall(run.stderr)))


def _long_plate(assay: str, paper: Path, file_s: float) -> Iterator[Ratio]:
    files = raw_files(min(paper.glob("inbox/*/*")))
    times = math.ceil(_LONG_PLATE_S[assay] / (file_s * len(files)))
    run = _command("run", linked_study(paper, "long", files, times=times))
    what = f"{assay}: one plate of {times * len(files):,} files, in {run.peak_mb:,.0f} MB"
    yield Ratio(what, run.seconds, "its decoding, inference, measuring and fitting", _measuring_s(run), 0.7)
    yield Ratio(f"{assay}: the same run", run.seconds, "its CPU time", run.cpu_seconds, 1.7)


def _papers_job(assay: str, paper: Path) -> Iterator[Ratio]:
    count = len(raw_files(paper))
    if assay == "spheroid":
        segmenting_s = count * float(measure_command([sys.executable, "-c", _VGG_FRAME]).stdout)
        peer = segmenting_s + count * spheroid.measuring().peer / 4 + 4 * spheroid.clustering(repeats=25).peer
        method = "VGG16-U-Net, scikit-image and leidenalg, from 3 frames, 4 masks and 25 of the 100 splits"
        yield Ratio(f"The whole spheroid job, {count} frames", _command("run", paper).seconds, method, peer, 25)
    elif assay == "afm":
        what, method = f"The whole AFM job, {count:,} curves and 50 maps", "0.4 s a curve and 5 s a map (not rerun)"
        yield Ratio(what, _command("run", paper).seconds, method, 0.4 * count + 5 * 50, 25)


def _assay(assay: str, root: Path) -> Iterator[Ratio]:
    paper = paper_study(assay, root / "paper")
    studies = three_sizes(assay, paper)
    counts = {size: len(raw_files(study)) for size, study in studies.items()}
    _command("run", studies["usual"])  # Compiles the kernels, which are then cached.
    costs = {size: dict(_features(assay, without_results(study))) for size, study in studies.items()}
    _log(assay, *(f"{count:,} files" for count in counts.values()))
    for feature in costs["usual"]:
        _log(feature, *(own[feature] for own in costs.values()))

    usual, tenfold = costs["usual"], costs["tenfold"]
    worst = max(usual, key=lambda feature: tenfold[feature].seconds / usual[feature].seconds)
    what = f"{assay}: ten times the input, for the feature that grows most ({worst})"
    yield Ratio(what, tenfold[worst].seconds, "12 × the usual", 12 * usual[worst].seconds, 1)
    what = f"{assay}: peak memory of `run` on ten times the input"
    yield Ratio(what, tenfold["`run`"].peak_mb, "the usual", usual["`run`"].peak_mb, 0.9, "MB")
    yield from _long_plate(assay, paper, _measuring_s(tenfold["`run`"]) / counts["tenfold"])
    yield from _papers_job(assay, paper)


def run(assays: tuple[str, ...] = ASSAYS) -> Iterator[Ratio]:
    """Takes most of an hour. The table of each feature's time and peak memory goes to stderr."""
    for assay in assays:
        with tempfile.TemporaryDirectory() as folder:
            yield from _assay(assay, Path(folder))
    if assays == ASSAYS:
        with tempfile.TemporaryDirectory() as folder:
            _log("`--help`", _command("--help"))
            _log("`init`", _command("init", Path(folder, "new")))
            yield Ratio(
                "The small demo", _command("demo", Path(folder, "demo"), "--seed", SEED).seconds, "the limit", 120, 1
            )


if __name__ == "__main__":
    for ratio in run(tuple(sys.argv[1:]) or ASSAYS):
        print(ratio, flush=True)
