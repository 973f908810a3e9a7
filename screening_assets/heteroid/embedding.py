"""UMAP (McInnes et al. 2018) of the spheroids that a model was fitted on, for display only."""

import warnings
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from screening_assets.heteroid.leiden import seeded_igraph
from screening_assets.heteroid.model import IDENTITY, ClusterModel, principal_components

MIN_EMBEDDED = 20
_NEIGHBOURS = 15
_MIN_DIST = 0.3
_EPOCHS = 100
_COLUMNS = ["level", "cluster", *IDENTITY]


def embed(model: ClusterModel, *, method: Literal["builtin", "umap-learn"] = "builtin", seed: int = 0) -> pd.DataFrame:
    """Lay out each level's members in the plane, as `umap_1` and `umap_2`. A level under `MIN_EMBEDDED` is skipped.

    The built-in method is igraph's. umap-learn is slow to start and to compile, which pays only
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
    """igraph's UMAP of the nearest-neighbour graph."""
    import igraph

    n = len(points)
    distances, nearest = KDTree(points).query(points, k=_NEIGHBOURS)
    # Among identical points, a point need not be its own first neighbour.
    others = nearest != np.arange(n)[:, None]
    edges = zip(np.nonzero(others)[0].tolist(), nearest[others].tolist(), strict=True)
    graph = igraph.Graph(n=n, edges=edges, directed=True)
    with seeded_igraph(seed):
        return np.array(graph.layout_umap(dist=distances[others].tolist(), min_dist=_MIN_DIST, epochs=_EPOCHS).coords)


def _umap_learn(points: np.ndarray, *, seed: int) -> np.ndarray:
    with warnings.catch_warnings():
        # It warns on import about optional packages, and on any graph with separate clusters.
        warnings.simplefilter("ignore")
        from umap import UMAP

        reducer = UMAP(n_neighbors=_NEIGHBOURS, min_dist=_MIN_DIST, random_state=seed % 2**32, n_jobs=1)
        return reducer.fit_transform(points).astype(float)
