"""What the platform itself costs: batches of treatments, a large study at rest, Dask workers, and memory."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import dagster as dg
import numpy as np
import pandas as pd

from benchmarks.harness import Ratio, best_time
from benchmarks.processes import measure_command
from screening_assets import Study, build_definitions
from screening_assets.assays.registry import open_study
from screening_assets.defs.history import open_instance
from screening_assets.planning.planner import Node
from screening_assets.planning.session import Listener
from screening_assets.simulate.spheroid_images import Look, render_spheroids
from screening_assets.study.records import Failure, Record
from screening_assets_tests.serving import dask_scheduler, dask_worker, served
from screening_assets_tests.studies import (
    SCREENING,
    add_plate,
    configure,
    wait_until,
    write_image,
    write_map,
    write_plate,
)

WELLS = [f"{row}{column:02}" for column in range(1, 25) for row in "ABCDEFGHIJKLMNOP"]


class Stopwatch(Listener):
    """The seconds spent inside each asset's body and its saving, and when each began and ended."""

    def __init__(self) -> None:
        self.spans: list[tuple[Node, float, float]] = []
        self._began: dict[Node, float] = {}

    def working(self, node: Node, done: int, total: int) -> None:
        self._began.setdefault(node, time.perf_counter())

    def finished(self, node: Node, outcome: Record | Failure) -> None:
        self.spans.append((node, self._began[node], time.perf_counter()))

    def seconds(self, *names: str, scope: str = "") -> float:
        """The time in the assets of these names, or of this scope."""
        return sum(end - start for n, start, end in self.spans if n.recipe.name in names or n.recipe.scope == scope)


def _write_table(plate: Path, treatments: list[str], rng: np.random.Generator) -> None:
    wells, count = WELLS[: len(treatments)], len(treatments)
    write_map(plate / "platemap.csv", list(zip(wells, treatments, strict=True)))
    features = {"well": wells, "area": rng.lognormal(8, 0.1, count), "circularity": rng.normal(0.9, 0.01, count)}
    pd.DataFrame(features).to_csv(plate / "features.csv", index=False)


def _batched(root: Path) -> Ratio:
    study, rng = Study.init(root), np.random.default_rng(1)
    drugs = [f"drug{number}" for number in range(300)]
    plate = root / "inbox/spheroid/P1"
    _write_table(plate, ["DMSO"] * 84 + drugs, rng)
    study.run()

    def overhead(treatments: list[str]) -> float:
        """Per asset partition: the time from the first to the last, less that in their bodies."""
        study.run(treatment=treatments, force=True, listener=(watch := Stopwatch()))
        spans = [span for span in watch.spans if span[0].recipe.scope == "treatment"]
        return (spans[-1][2] - spans[0][1] - watch.seconds(scope="treatment")) / len(spans)

    ours, start = overhead(drugs), time.perf_counter()
    job = build_definitions(root).resolve_job_def("spheroid_treatment")
    with open_instance(open_study(root)) as (instance, *_):
        for drug in drugs[:20]:
            job.execute_in_process({"loggers": {"console": {"config": {"log_level": "ERROR"}}}}, instance, drug)
    one_by_one = (time.perf_counter() - start) / (20 * len(job.nodes))
    return Ratio("Orchestration per asset partition, 300 treatments due", ours, "a run for each", one_by_one, 3)


def _add_plate(root: Path, number: int) -> None:
    """Ten treatments of its own, and 500 images that are watched. A feature table beside them spares the measuring."""
    plate, rng = root / f"inbox/spheroid/P{number:03}", np.random.default_rng(number)
    drugs = ["DMSO", *(f"drug{number}-{drug}" for drug in range(10))]
    _write_table(plate, [drug for drug in drugs for _ in range(4)], rng)
    write_image(first := plate / "A01_s0.png", 30, rng)
    for index in range(1, 500):
        os.link(first, plate / f"{WELLS[index % 44]}_s{index}.png")


def _large_study(root: Path) -> Iterator[Ratio]:
    study = Study.init(root)
    configure(study, 'settle_seconds = 0\n[spheroid]\nreference_plates = ["P000"]')
    added = {}
    for start, count in ((0, 20), (21, 200)):
        for number in range(start, count):
            _add_plate(root, number)
        study.run()
        _add_plate(root, count)
        watch = Stopwatch()
        seconds = best_time(lambda w=watch: study.run(listener=w), repeats=1, warm_up=False, wall=True)
        added[count] = seconds - watch.seconds(scope="study")
    what = "200 plates, 100,000 files, 2,000 treatments"
    idle = min(measure_command([*SCREENING, "run", root]).seconds for _ in range(3))
    yield Ratio(f"`screening run` with nothing to do: {what}", idle, "the limit", 5, 1)
    sensor = build_definitions(root).resolve_sensor_def("watch_inboxes")
    with open_instance(open_study(root)) as (instance, *_):
        tick = best_time(lambda: sensor.evaluate_tick(dg.build_sensor_context(instance)), wall=True)
    yield Ratio("A sensor tick on that study", tick, "the limit", 5, 1)
    yield Ratio("Adding a plate to it, study-level assets aside", added[200], "with 20 plates", added[20], 0.5)


def _frames(root: Path, count: int) -> Study:
    """A plate of 1128 × 832 frames, which after the sixth are shifted repeats."""
    study, rng = Study.init(root), np.random.default_rng(3)
    plate = root / "inbox/spheroid/P1/DMSO"
    plate.mkdir(parents=True)
    for index in range(count):
        if index >= 6:
            # Identical frames would count as copies.
            frame = cv2.imread(str(plate / f"frame_{index % 6}.tif"), cv2.IMREAD_UNCHANGED)
            cv2.imwrite(str(plate / f"frame_{index}.tif"), np.roll(frame, index // 6, axis=1))
            continue
        labels = cv2.circle(np.zeros((832, 1128), np.int32), (560, 400), int(rng.uniform(120, 220)), 1, -1)
        image = render_spheroids(labels, rng=rng, look=Look(), debris=20)
        cv2.imwrite(str(plate / f"frame_{index}.tif"), np.rint(255 * image).astype(np.uint8))
    return study


def _workers(root: Path) -> Ratio:
    study, seconds = _frames(root, 80), []
    single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    with dask_scheduler() as (address, _), ExitStack() as workers:
        configure(study, f'[compute]\ndask_scheduler = "{address}"')
        for _ in range(2):
            workers.enter_context(dask_worker(address, env=single))
            for _warm_up_then_timed in range(2):
                study.run(plate="P1", force=True, listener=(watch := Stopwatch()))
            seconds.append(watch.seconds("images", "masks", "features"))
    return Ratio("Measuring 80 frames on two Dask workers", seconds[1], "one worker", seconds[0], 1.7)


def _memory(root: Path) -> Ratio:
    few, many = (measure_command([*SCREENING, "run", _frames(root / str(n), n).path]).peak_mb for n in (60, 600))
    return Ratio("Peak memory for a plate of 600 frames", many, "60 frames", few, 0.9, "MB")


def _served(root: Path) -> Ratio:
    """From the moment that a plate has settled until the report has it, beside `screening run` on the same plate."""
    studies = [Study.init(root / name) for name in ("served", "run")]
    for study in studies:
        configure(study, "settle_seconds = 0")
        add_plate(study, "P1", ["a"], entry="images")
        study.run()
    add_plate(studies[1], "P2", ["Newdrug"], entry="images", seed=1)
    by_command = measure_command([*SCREENING, "run", studies[1].path]).seconds
    plate, report = write_plate(root / "P2", ["Newdrug"], entry="images", seed=1), root / "served/results/report.html"
    with served(studies[0].path) as server:
        wait_until(server.sensor_has_ticked, pause=1)
        plate.rename(root / "served/inbox/spheroid/P2")
        start = time.perf_counter()
        wait_until(lambda: b"Newdrug" in report.read_bytes())
        seconds = time.perf_counter() - start
    return Ratio("From a settled plate to the report, served", seconds, "`screening run` + 45 s", by_command + 45, 1)


def run() -> Iterator[Ratio]:
    """Takes about a quarter of an hour."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        yield _batched(root / "batched")
        yield _served(root / "served")
        yield _workers(root / "workers")
        yield _memory(root / "memory")
        shutil.rmtree(root / "memory")
        yield from _large_study(root / "large")
