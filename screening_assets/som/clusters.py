"""k-means on a codebook."""

from contextlib import suppress

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2

MOST_CLUSTERS = 8
_RUNS, _ITERATIONS = 25, 40


def cluster_codebook(codebook: np.ndarray, *, clusters: int | None, rng: int | np.random.Generator) -> np.ndarray:
    """Each node's cluster, counted from 0, from the best of 25 runs of k-means.

    With `clusters=None`, the number from 2 to 8 with the highest mean silhouette is taken. There are never more
    clusters than distinct nodes.
    """
    rng = np.random.default_rng(rng)
    distinct = len(np.unique(codebook.round(6), axis=0))
    choices = [clusters] if clusters else range(2, max(3, min(MOST_CLUSTERS + 1, len(codebook))))
    results = [_k_means(codebook, k, rng) for k in sorted({min(k, distinct) for k in choices})]
    if len(results) == 1:
        return results[0]
    from sklearn.metrics import silhouette_score

    return max(results, key=lambda labels: silhouette_score(codebook, labels))


def _k_means(codebook: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """SciPy's, because importing scikit-learn's takes several times as long as all these runs."""
    runs = []
    for _ in range(_RUNS):
        with suppress(ClusterError):
            runs.append(kmeans2(codebook, k, _ITERATIONS, minit="++", missing="raise", seed=rng))
    return min(runs, key=lambda run: np.square(codebook - run[0][run[1]]).sum())[1]
