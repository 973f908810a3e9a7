"""Leiden communities (Traag et al. 2019) of a nearest-neighbour graph.

leidenalg makes the partition that defines a model. The thousands of runs on split halves use igraph's faster Leiden.
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import igraph

_GENERATOR_LOCK = threading.Lock()


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Make igraph repeatable. It has one random generator for the whole process, so other threads wait."""
    import igraph

    with _GENERATOR_LOCK:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)


def mutual_ranks(distances: np.ndarray) -> np.ndarray:
    """For each pair, the smallest k at which either is among the other's k nearest neighbours."""
    n = len(distances)
    apart = distances.copy()
    np.fill_diagonal(apart, np.inf)
    ranks = np.empty((n, n), np.int16)
    np.put_along_axis(ranks, np.argsort(apart, axis=1), np.arange(1, n + 1, dtype=np.int16), axis=1)
    return np.minimum(ranks, ranks.T)


def neighbour_graph(ranks: np.ndarray, k: int) -> "igraph.Graph":
    """Join every point to its k nearest neighbours."""
    import igraph

    first, second = np.divmod(np.flatnonzero(ranks <= k), len(ranks))
    once = first < second
    return igraph.Graph(n=len(ranks), edges=zip(first[once].tolist(), second[once].tolist(), strict=True))


def find_communities(graph: "igraph.Graph", resolution: float, start: np.ndarray) -> np.ndarray:
    """One Leiden iteration from the partition `start`."""
    found = graph.community_leiden(
        "modularity", resolution=resolution, initial_membership=start.tolist(), n_iterations=1
    )
    return np.array(found.membership)


def converge(graph: "igraph.Graph", resolution: float, start: np.ndarray, *, seed: int) -> np.ndarray:
    """leidenalg's partition, iterated from `start` until no move improves it."""
    import leidenalg

    partition = leidenalg.find_partition(
        graph,
        leidenalg.RBConfigurationVertexPartition,
        initial_membership=start.tolist(),
        resolution_parameter=resolution,
        n_iterations=-1,
        seed=seed,
    )
    return np.array(partition.membership)
