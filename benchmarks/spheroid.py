"""HETEROID's clustering, features and UMAP against the libraries that would otherwise do the work."""

import subprocess
import sys
import threading
from collections.abc import Iterator

import igraph
import leidenalg
import numpy as np
import pandas as pd
from skimage import measure

from benchmarks.harness import Ratio, best_time
from screening_assets import heteroid
from screening_assets.heteroid.leiden import Graph, to_igraph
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


class Leidenalg(threading.local):
    """leidenalg given the same work as our engine: one iteration from the same start, each graph built once."""

    graph: Graph | None = None
    converted: igraph.Graph

    def __call__(self, graph: Graph, resolution: float, start: np.ndarray) -> np.ndarray:
        if graph is not self.graph:
            self.graph, self.converted = graph, to_igraph(graph)
        partition = leidenalg.find_partition(
            self.converted,
            leidenalg.RBConfigurationVertexPartition,
            initial_membership=start.tolist(),
            resolution_parameter=resolution,
            n_iterations=1,
            seed=0,
        )
        return np.array(partition.membership)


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
    """The full 100 splits take leidenalg three minutes; fewer only lower the ratio."""
    rng = np.random.default_rng(0)
    items = truth.simulate_plates(truth.split_conditions(truth.PAPER_CONDITIONS, plates=3), rng=rng)
    heteroid.fit_clusters(items, repeats=1)
    return Ratio(
        f"Cluster 856 spheroids: two levels, {repeats} splits",
        best_time(lambda: heteroid.fit_clusters(items, repeats=repeats), repeats=2, warm_up=False),
        "the same procedure on leidenalg",
        best_time(lambda: heteroid.fit_clusters(items, repeats=repeats, engine=Leidenalg()), repeats=1, warm_up=False),
        10,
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


def run(*, repeats: int = 25) -> Iterator[Ratio]:
    yield clustering(repeats=repeats)
    yield measuring()
    ours, peer = _fresh_embedding_s("builtin"), _fresh_embedding_s("umap-learn")
    yield Ratio("UMAP of 856 spheroids in a new process", ours, "umap-learn", peer, 2)


if __name__ == "__main__":
    for ratio in run(repeats=100):
        print(ratio, flush=True)
