"""Small studies for tests of the platform."""

import socket
import subprocess
import sys
import time

import cv2
import numpy as np
import pandas as pd

from screening_assets.assays.registry import catalog
from screening_assets.study.sql import view_names

SCREENING = [sys.executable, "-m", "screening_assets"]


def screening(*arguments, **options):
    return subprocess.run([*SCREENING, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def configure(study, text):
    (study.path / "study.toml").write_text(text, encoding="utf-8")


def layout(drugs, replicates=3):
    return [
        (f"{'BCDEFG'[row]}{column + 2:02}", drug)
        for column, drug in enumerate(["DMSO", *drugs])
        for row in range(replicates)
    ]


def write_map(path, wells):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [(well, drug, 0 if drug == "DMSO" else 10, "uM") for well, drug in wells]
    pd.DataFrame(rows, columns=["well", "treatment", "dose", "unit"]).to_csv(path, index=False)


def radius(drug, rng):
    """Every drug but those named inert shrinks a spheroid to a third of its area."""
    return (36 if drug == "DMSO" or drug.startswith("inert") else 21) * rng.normal(1, 0.02)


def write_image(path, radius_px, rng, *, as_mask=False):
    mask = np.zeros((128, 160), np.uint8)
    axes = (round(radius_px * 16), round(radius_px * 16 * rng.uniform(0.9, 1)))
    cv2.ellipse(mask, (80 * 16, 64 * 16), axes, rng.uniform(0, 180), 0, 360, 1, -1, shift=4)
    texture = cv2.GaussianBlur(rng.normal(0, 30, mask.shape), (0, 0), 1.2)
    image = cv2.GaussianBlur(190 - mask * (120 + texture), (0, 0), 0.8) + rng.normal(0, 2, mask.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", mask * 255 if as_mask else image.clip(0, 255).astype(np.uint8))[1].tobytes())


def write_plate(folder, drugs, *, entry="masks", seed=0):
    """A spheroid plate with one spheroid per well, as `images`, `masks` or a `table`."""
    rng, wells = np.random.default_rng(seed), layout(drugs)
    write_map(folder / "platemap.csv", wells)
    if entry == "table":
        rows = [(well, np.pi * radius(drug, rng) ** 2, rng.normal(0.9, 0.01)) for well, drug in wells]
        pd.DataFrame(rows, columns=["well", "area", "circularity"]).to_csv(folder / "features.csv", index=False)
        return folder
    for well, drug in wells:
        name = f"masks/{well}.png" if entry == "masks" else f"{well}.png"
        write_image(folder / name, radius(drug, rng), rng, as_mask=entry == "masks")
    return folder


def add_plate(study, name, drugs, **options):
    return write_plate(study.path / "inbox" / "spheroid" / name, drugs, **options)


def hits(study, assay="spheroid"):
    table = study.table(f"{assay}_hits")
    return dict(zip(table["treatment"], table["hit"], strict=True))


def all_tables(study):
    return {name: study.table(name) for name in view_names(catalog())}


def assert_same_tables(study, expected):
    for name, table in all_tables(study).items():
        pd.testing.assert_frame_equal(table, expected[name], obj=name, check_exact=True)


def file_stamps(study):
    """Each result file's inode and time, either of which changes when it is written again."""
    results = study.path / "results"
    files = (path for path in results.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(results).as_posix(): (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def rewritten(before, after):
    return {name for name, stamp in before.items() if after.get(name) != stamp}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, *, seconds=240, pause=0.3):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return result
