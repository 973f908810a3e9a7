"""Counting one plate's spheroids by condition and cluster."""

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.stats.replicates import specimen_ids

COLUMNS = [
    *("plate", *stats.CONDITION, "role", "level", "cluster", "count", "n", "design_effect"),
    *("comparator", "comparator_count", "comparator_n", "comparator_design_effect", "reason"),
]
# The assumed share of variance between dishes weighs as much as about five dishes of twenty spheroids.
_PRIOR_WEIGHT = 100


def count_clusters(items: pd.DataFrame, clusters: pd.DataFrame, *, dish_variance: float = 0.1) -> pd.DataFrame:
    """Count each condition's spheroids, and its comparator's, in each of a model's `clusters`.

    `items` are annotated and have `cluster` and `subcluster`. A level with a single cluster is left out. Spheroids of
    one well or dish are alike, so each count comes with the design effect that this causes.
    """
    items = items[(items["status"] == "ok") & items["role"].isin(["control", "positive", "sample"])]
    sizes = clusters.groupby("level")["cluster"].count()
    if items.empty or not (sizes > 1).any():
        return pd.DataFrame(columns=COLUMNS)
    replicate = stats.replicate_ids(items)
    replicates = items.iloc[np.unique(replicate, return_index=True)[1]].reset_index(drop=True)
    arms = stats.comparisons(replicates)
    keys = ["plate", *stats.CONDITION, "role"]
    for _, controls in replicates[replicates["role"] == "control"].groupby(keys, dropna=False):
        rows = controls.index.to_numpy()
        arms.append(stats.Comparison(controls.iloc[0][keys].to_dict(), rows, rows[:0], "", None))

    records = []
    for level, size in sizes[sizes > 1].items():
        counts = _count_specimens(items, replicate, "cluster" if level == 1 else "subcluster", size)
        alike = _correlation([counts[arm.rows] for arm in arms], dish_variance)
        for arm in arms:
            own, other = counts[arm.rows], counts[arm.comparator_rows]
            shared = arm.key | {
                "level": level,
                "n": own.sum(),
                "design_effect": _design_effect(own, alike),
                "comparator": arm.comparator or None,
                "comparator_n": other.sum(),
                "comparator_design_effect": _design_effect(other, alike),
                "reason": arm.reason,
            }
            for cluster, (mine, theirs) in enumerate(zip(own.sum(axis=0), other.sum(axis=0), strict=True), 1):
                records.append(shared | {"cluster": cluster, "count": mine, "comparator_count": theirs})
    return pd.DataFrame(records, columns=COLUMNS)


def _count_specimens(items: pd.DataFrame, replicate: np.ndarray, column: str, size: int) -> np.ndarray:
    """Replicates by clusters. A specimen that was measured several times counts in its commonest cluster."""
    specimen = specimen_ids(items, replicate)[0]
    cluster = items[column].to_numpy(float, na_value=np.nan)
    votes = pd.DataFrame({"replicate": replicate, "specimen": specimen, "cluster": cluster})
    votes = votes.groupby(list(votes)).size().sort_values(ascending=False, kind="stable").reset_index()
    votes = votes.drop_duplicates(["replicate", "specimen"])
    counts = np.zeros((replicate.max() + 1, size), int)
    np.add.at(counts, (votes["replicate"], votes["cluster"].astype(int) - 1), 1)
    return counts


def _correlation(conditions: list[np.ndarray], assumed: float) -> float:
    """The share of variance between replicates: from their excess of Pearson's χ², drawn towards the assumed one."""
    excess, weight = assumed * _PRIOR_WEIGHT, float(_PRIOR_WEIGHT)
    for counts in conditions:
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        if min(counts.shape) > 1 and counts.sum() > len(counts):
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
            excess += ((counts - expected) ** 2 / expected).sum() - freedom
            weight += freedom * (counts.sum() / len(counts) - 1)
    return float(np.clip(excess / weight, 0, 1))


def _design_effect(counts: np.ndarray, correlation: float) -> float:
    sizes = counts.sum(axis=1)
    return float(1 + (sizes @ sizes / sizes.sum() - 1) * correlation) if sizes.any() else 1.0
