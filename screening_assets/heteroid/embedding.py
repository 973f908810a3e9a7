"""UMAP (McInnes et al. 2018) of the spheroids that a model was fitted on, for display only."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from screening_assets.heteroid.model import IDENTITY, ClusterModel, principal_components

MIN_EMBEDDED = 20
_NEIGHBOURS = 15
_MIN_DIST = 0.3
# UMAP's similarity in the plane is 1 / (1 + a d^2b), with a and b fitted to that minimum distance.
_A, _B = 0.9922, 1.1123
_EPOCHS = 200
_NEGATIVES = 5
_COLUMNS = ["level", "cluster", *IDENTITY]


def embed(model: ClusterModel, *, method: Literal["builtin", "umap-learn"] = "builtin", seed: int = 0) -> pd.DataFrame:
    """Lay out each level's members in the plane, as `umap_1` and `umap_2`. A level under `MIN_EMBEDDED` is skipped.

    Both methods minimise the same loss. umap-learn is slow to start and to compile, which pays only
    for far more points than a model has.
    """
    frames = []
    for level, members in model.members.groupby("level"):
        if len(members) >= MIN_EMBEDDED:
            standard = members[model.scaling.loc[model.scaling["level"] == level, "feature"]].to_numpy(float)
            layout = (umap_layout if method == "builtin" else _umap_learn)(principal_components(standard), seed=seed)
            frames.append(members[_COLUMNS].assign(umap_1=layout[:, 0], umap_2=layout[:, 1]))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=[*_COLUMNS, "umap_1", "umap_2"])


def umap_layout(points: np.ndarray, *, seed: int = 0) -> np.ndarray:
    """UMAP from a principal-component start, with each epoch's sampled edges applied together."""
    rng = np.random.default_rng(seed)
    n = len(points)
    graph = _fuzzy_graph(points)
    heads, tails = np.nonzero(graph)
    strength = graph[heads, tails]
    start = points[:, 0] + 1j * (points[:, 1] if points.shape[1] > 1 else 0)
    place = 3 * start / max(start.std(), 1e-9) + 0.05 * (rng.normal(size=n) + 1j * rng.normal(size=n))
    for rate in np.linspace(1, 0, _EPOCHS, endpoint=False):
        drawn = rng.random(len(heads)) < strength
        pulled, pushed = heads[drawn], np.repeat(heads[drawn], _NEGATIVES)
        near, far = place[pulled] - place[tails[drawn]], place[pushed] - place[rng.integers(n, size=len(pushed))]
        near2, far2 = near.real**2 + near.imag**2 + 1e-12, far.real**2 + far.imag**2
        # An edge pulls on both its ends, and the graph lists it from each.
        pull = near * (-4 * _A * _B * near2 ** (_B - 1) / (1 + _A * near2**_B))
        push = far * (2 * _B / ((1e-3 + far2) * (1 + _A * far2**_B)))
        moved, steps = np.concatenate([pulled, pushed]), np.concatenate([pull, push]).view(float).clip(-4, 4)
        # Steps taken together would overshoot at the rate that suits steps taken in turn.
        place += rate / 4 * (np.bincount(moved, steps[::2], n) + 1j * np.bincount(moved, steps[1::2], n))
    return np.column_stack([place.real, place.imag])


def _fuzzy_graph(points: np.ndarray) -> np.ndarray:
    distances, nearest = KDTree(points).query(points, k=list(range(2, _NEIGHBOURS + 1)))
    beyond = distances - distances[:, :1]
    low, high = np.full((len(points), 1), -30.0), np.full((len(points), 1), 10.0)
    for _ in range(30):
        log_width = (low + high) / 2
        strength = np.exp(-beyond / np.exp(log_width))
        too_wide = strength.sum(axis=1, keepdims=True) > np.log2(_NEIGHBOURS)
        low, high = np.where(too_wide, low, log_width), np.where(too_wide, log_width, high)
    graph = np.zeros((len(points), len(points)))
    np.put_along_axis(graph, nearest, strength, axis=1)
    return graph + graph.T - graph * graph.T


def _umap_learn(points: np.ndarray, *, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        # It warns on import about optional packages, and on any graph with separate clusters.
        warnings.simplefilter("ignore")
        from umap import UMAP

        reducer = UMAP(n_neighbors=_NEIGHBOURS, min_dist=_MIN_DIST, random_state=seed % 2**32, n_jobs=1)
        return reducer.fit_transform(points).astype(float)
