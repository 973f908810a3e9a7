"""k-means on a codebook."""

import numpy as np

MOST_CLUSTERS = 8


def cluster_codebook(codebook: np.ndarray, *, clusters: int | None, rng: int | np.random.Generator) -> np.ndarray:
    """Each node's cluster, counted from 0, from the best of 25 runs of k-means.

    With `clusters=None`, the number from 2 to 8 with the highest mean silhouette is taken. There are never more
    clusters than distinct nodes.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from threadpoolctl import threadpool_limits

    seed = int(np.random.default_rng(rng).integers(2**32))
    distinct = len(np.unique(codebook.round(6), axis=0))
    choices = [clusters] if clusters else range(2, max(3, min(MOST_CLUSTERS + 1, len(codebook))))
    # Threads cost more than they save on a few hundred nodes, and would make the sums depend on their number.
    with threadpool_limits(1):
        results = [
            KMeans(k, n_init=25, random_state=seed).fit_predict(codebook)
            for k in sorted({min(k, distinct) for k in choices})
        ]
        return results[0] if len(results) == 1 else max(results, key=lambda labels: silhouette_score(codebook, labels))
