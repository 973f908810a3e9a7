"""Where rows fall on a codebook, and how well it fits them."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from screening_assets.som.grid import Grid

_DISTANCES_AT_ONCE = 1_000_000


def _squared_distances(data: np.ndarray, codebook: np.ndarray) -> Iterator[np.ndarray]:
    for rows in np.array_split(data, 1 + len(data) * len(codebook) // _DISTANCES_AT_ONCE):
        yield cdist(rows, codebook, "sqeuclidean")


def nearest_nodes(data: np.ndarray, codebook: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest node (the first, in a tie) and its Euclidean distance from it."""
    nodes = np.concatenate([squares.argmin(axis=1) for squares in _squared_distances(data, codebook)])
    return nodes, np.linalg.norm(data - codebook[nodes], axis=1)


def quantization_error(data: np.ndarray, codebook: np.ndarray) -> float:
    """The mean distance from a row to its nearest node."""
    return float(nearest_nodes(data, codebook)[1].mean())


def topographic_error(data: np.ndarray, codebook: np.ndarray, *, grid: Grid) -> float:
    """The share of rows whose two nearest nodes are not neighbours on the grid."""
    apart = 0
    for squares in _squared_distances(data, codebook):
        first = squares.argmin(axis=1)
        squares[np.arange(len(first)), first] = np.inf
        apart += int(np.count_nonzero(~grid.adjacent[first, squares.argmin(axis=1)]))
    return apart / len(data)


def u_matrix(codebook: np.ndarray, *, grid: Grid) -> np.ndarray:
    """Each node's mean distance from its neighbours on the grid: high where the map crosses a gap in the data."""
    return cdist(codebook, codebook).mean(axis=1, where=grid.adjacent)
