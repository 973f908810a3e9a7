"""Freshly simulated studies of several sizes. Larger ones hold the same files under several names."""

import os
import shutil
from importlib import import_module
from pathlib import Path

from screening_assets import Study
from screening_assets.simulate.spheroid_demo import SERIES_PLATE
from screening_assets_tests.studies import configure

SEED = 4099
_RAW = (".tif", ".jpk-force")
_EVERY = {"spheroid": (29, 7), "cell": (5, 2), "afm": (7, 1)}
"""Which of the paper's files the small and the usual study take."""


def raw_files(folder: Path) -> list[Path]:
    """The images and curves under a study or a plate."""
    return sorted(path for path in folder.rglob("*") if path.suffix in _RAW)


def paper_study(assay: str, root: Path) -> Path:
    """One paper's experiment, at its own size."""
    settings = import_module(f"screening_assets.simulate.{assay}_demo").write_demo(root, size="paper", seed=SEED)
    shutil.rmtree(root / "inbox" / assay / SERIES_PLATE, ignore_errors=True)
    configure(Study.init(root), f"settle_seconds = 0\n{settings}")
    return root


def linked_study(source: Path, name: str, files: list[Path], *, times: int = 1) -> Path:
    """A study beside `source` with some of its files, and the maps of their plates."""
    target = source.with_name(name)
    shutil.copy(source / "study.toml", Study.init(target).path)
    for file in files:
        place = file.relative_to(source)
        (target / place).parent.mkdir(parents=True, exist_ok=True)
        for copy in range(times):
            os.link(file, target / place.with_stem(file.stem + f"{copy:03}" * (times > 1)))
    for plate in target.glob("inbox/*/*"):
        shutil.copy(source / plate.relative_to(target) / "platemap.csv", plate)
    return target


def three_sizes(assay: str, paper: Path) -> dict[str, Path]:
    """A small study, a usual day's work, and ten times that."""
    small, usual = (raw_files(paper)[::every] for every in _EVERY[assay])
    return {
        "small": linked_study(paper, "small", small),
        "usual": linked_study(paper, "usual", usual),
        "tenfold": linked_study(paper, "tenfold", usual, times=10),
    }


def without_results(study: Path) -> Path:
    """The study, as it was before any run."""
    for made in ("results", ".dagster"):
        shutil.rmtree(study / made, ignore_errors=True)
    return study
