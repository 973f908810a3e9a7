"""HETEROID's clustering, features and UMAP against the libraries that would otherwise do the work."""

import subprocess
import sys
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from skimage import measure

from benchmarks.harness import Ratio, best_time
from screening_assets import heteroid
from screening_assets.heteroid import partitions
from screening_assets.morphology.spheroids import measure_spheroids
from screening_assets.simulate import spheroid_truth as truth

_FRESH_EMBEDDING = """
import time
import numpy as np
from screening_assets import heteroid
from screening_assets.simulate import spheroid_truth as truth
model = heteroid.fit_clusters(truth.simulate_plates([truth.PAPER_CONDITIONS], rng=np.random.default_rng(0)), repeats=1)
start = time.process_time()
heteroid.embed(model, method={method!r})
print(time.process_time() - start)
"""


def _regionprops(labels: np.ndarray) -> pd.DataFrame:
    largest = max(measure.regionprops(labels), key=lambda region: region.area)
    names = (
        "area area_filled area_convex axis_major_length axis_minor_length eccentricity extent perimeter euler_number"
    )
    return pd.DataFrame([{name: largest[name] for name in names.split()}])


def _fresh_embedding_s(method: str) -> float:
    code = _FRESH_EMBEDDING.format(method=method)
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout)


def clustering(*, repeats: int) -> Ratio:
    """Against igraph's Leiden on every k in every split."""
    rng = np.random.default_rng(0)
    items = truth.simulate_plates(truth.split_conditions(truth.PAPER_CONDITIONS, plates=3), rng=rng)
    heteroid.fit_clusters(items, repeats=1)
    with patch.object(partitions, "_SCOUTING_SPLITS", repeats):
        exhaustive = best_time(lambda: heteroid.fit_clusters(items, repeats=repeats), repeats=1, warm_up=False)
    return Ratio(
        f"Cluster 856 spheroids: two levels, {repeats} splits",
        best_time(lambda: heteroid.fit_clusters(items, repeats=repeats), repeats=2, warm_up=False),
        "igraph, searching every k in every split",
        exhaustive,
        2,
    )


def measuring() -> Ratio:
    """A mask of each of the four types."""
    rng = np.random.default_rng(0)
    frames = [measure.label(truth.draw_mask(kind, shape=(832, 1128), rng=rng)).astype(np.int32) for kind in truth.TYPES]
    return Ratio(
        "Measure four 1128×832 spheroid masks",
        best_time(lambda: [measure_spheroids(frame) for frame in frames], repeats=10),
        "scikit-image regionprops",
        best_time(lambda: [_regionprops(frame) for frame in frames], repeats=10),
        2,
    )


def run(*, repeats: int = 100) -> Iterator[Ratio]:
    yield clustering(repeats=repeats)
    yield measuring()
    ours, peer = _fresh_embedding_s("builtin"), _fresh_embedding_s("umap-learn")
    yield Ratio("UMAP of 856 spheroids in a new process", ours, "umap-learn", peer, 2)


if __name__ == "__main__":
    for ratio in run(repeats=100):
        print(ratio, flush=True)
