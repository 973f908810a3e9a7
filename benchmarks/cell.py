"""Speed of the cell assay: the 14 parameters against two libraries, and the statistics as cells multiply."""

import os
import tracemalloc
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops_table
from threadpoolctl import threadpool_limits

from benchmarks.harness import Ratio, best_time
from screening_assets import focus
from screening_assets.ingest.images.masks import read_mask
from screening_assets.ingest.images.pixels import read_image
from screening_assets.morphology.cells import measure_cells
from screening_assets.morphology.texture import GREY_LEVELS
from screening_assets.simulate.cell_tables import Condition, controls, simulate_plate

_FIELD = "SHSY5Y_Phase_A10_1_01d08h00m_2"
_PROPERTIES = ("area", "perimeter", "axis_major_length", "axis_minor_length", "solidity")
_IN_NYXUS = [
    *("AREA_PIXELS_COUNT", "PERIMETER", "MAJOR_AXIS_LENGTH", "MINOR_AXIS_LENGTH", "ELONGATION", "COMPACTNESS"),
    *("SOLIDITY", "ROI_RADIUS_MAX", "MEAN", "STANDARD_DEVIATION"),
    *("GLCM_CONTRAST", "GLCM_CORRELATION", "GLCM_ENERGY", "GLCM_HOM2"),
]


def _with_scikit_image(image: np.ndarray, labels: np.ndarray) -> None:
    """All but the inner radius, and with no background to flatten."""
    wanted = (*_PROPERTIES, "intensity_mean", "intensity_std", "image", "image_intensity")
    table = regionprops_table(labels, image, properties=wanted)
    for inside, pixels in zip(table["image"], table["image_intensity"], strict=True):
        low, span = pixels[inside].min(), np.ptp(pixels[inside]) or 1
        levels = inside * (1 + np.clip((pixels - low) / span * GREY_LEVELS, 0, GREY_LEVELS - 1).astype(np.uint8))
        pairs = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, levels=GREY_LEVELS + 1, symmetric=True)
        pairs = pairs[1:, 1:].sum(axis=3, keepdims=True)
        for name in ("contrast", "correlation", "energy", "homogeneity"):
            graycoprops(pairs, name)


def _parameters(data: Path) -> Iterator[Ratio]:
    image = read_image(data / "cell/livecell/images" / f"{_FIELD}.tif")
    labels = read_mask(data / "cell/livecell/masks" / f"{_FIELD}.png")
    what = f"14 parameters of {len(np.unique(labels)) - 1} SH-SY5Y cells"
    ours = best_time(lambda: measure_cells(image, labels), repeats=10)
    yield Ratio(what, ours, "scikit-image", best_time(lambda: _with_scikit_image(image, labels)), 10)
    if find_spec("nyxus"):
        from nyxus import Nyxus

        nyxus = Nyxus(_IN_NYXUS, n_feature_calc_threads=1, coarse_gray_depth=GREY_LEVELS)
        pair = image.astype(np.uint32), labels.astype(np.uint32)
        yield Ratio(what, ours, "nyxus", best_time(lambda: nyxus.featurize(*pair)), 5)


def _cost(treatments: int) -> tuple[float, float]:
    """CPU seconds and peak MB to analyse a plate with 900 cells for each treatment, and a tenth more as controls."""
    design = [controls(treatments // 3), *(Condition(f"drug {i}") for i in range(treatments))]
    cells = simulate_plate(design, rng=np.random.default_rng(0))

    def analyse() -> tuple[pd.DataFrame, ...]:
        scored = focus.score_plate(cells)
        return scored.anomalies, focus.population_data(scored), *focus.estimate_effects(scored.contrasts)

    seconds = best_time(analyse, repeats=2, warm_up=False)
    tracemalloc.start()
    analyse()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def run() -> Iterator[Ratio]:
    """Each comparison, on one thread."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            if folder := os.environ.get("SCREENING_TEST_DATA"):
                yield from _parameters(Path(folder))
            for unit, small, large in zip(("s", "MB"), _cost(100), _cost(1000), strict=True):
                yield Ratio("Statistics of a million cells", large, "10 × those of 100,000", 10 * small, 0.7, unit)
    finally:
        cv2.setNumThreads(threads)
