"""Placing spheroids in a saved model's clusters."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from screening_assets.heteroid.features import SIZES, length_units, transform
from screening_assets.heteroid.model import IDENTITY, ClusterModel, is_measured
from screening_assets.heteroid.offsets import remove_offsets
from screening_assets.morphology.spheroids import FEATURES

_VOTERS = 9
_MIN_AGREEMENT = 0.9


def assign_clusters(items: pd.DataFrame, model: ClusterModel) -> pd.DataFrame:
    """Give each spheroid the cluster of its nearest neighbours in the model, after removing its plate's offset.

    A spheroid that lacks some of the model's features, or has its sizes in another unit, is placed by the rest if
    those tell the clusters apart. Returns, row for row, `plate, source, object, status, reason, cluster, subcluster`.
    """
    rows = items.reset_index(drop=True)
    result = rows[[*IDENTITY, "status", "reason"]].astype({"reason": object})
    measured = rows[is_measured(rows)]
    values = transform(measured, further=[name for name in model.scaling["feature"].unique() if name not in FEATURES])
    unit = next(iter(model.scaling["length_unit"].dropna()), "")
    values.loc[length_units(measured) != unit, list(SIZES)] = np.nan
    values = remove_offsets(measured, values, model.controls)

    first = model.clusters[model.clusters["level"] == 1]
    cluster, reasons = _assign_level(values, model, 1)
    noncircular = cluster.isin(first.loc[first["noncircular"].astype(bool), "cluster"])
    subcluster, subreasons = _assign_level(values[noncircular], model, 2)
    reasons = pd.Series(reasons | subreasons, dtype=object).reindex(result.index)
    result["reason"] = result["reason"].where(result["reason"].notna() | reasons.isna(), reasons)
    return result.assign(cluster=cluster.astype("Int64"), subcluster=subcluster.astype("Int64")).set_axis(items.index)


def _assign_level(values: pd.DataFrame, model: ClusterModel, level: int) -> tuple[pd.Series, dict[int, str]]:
    scaling = model.scaling[model.scaling["level"] == level].set_index("feature")
    members = model.members[model.members["level"] == level]
    clusters = pd.Series(np.nan, index=values.index)
    if members.empty or values.empty:
        return clusters, dict.fromkeys(values.index, "No cluster: the model has none. See spheroid_cluster_model.")
    labels = members["cluster"].to_numpy(int)
    standard = ((values[scaling.index] - scaling["centre"]) / scaling["scale"]).to_numpy(float)
    patterns, pattern_of = np.unique(np.isfinite(standard), axis=0, return_inverse=True)
    reasons: dict[int, str] = {}
    for i, present in enumerate(patterns):
        rows = pattern_of.ravel() == i
        tree = KDTree(members[scaling.index[present]].to_numpy(float)) if present.any() else None
        if tree is not None and (present.all() or _tells_apart(tree, labels)):
            clusters[rows] = _vote(tree, labels, standard[rows][:, present], skip=0)
        else:
            missing = ", ".join(scaling.index[~present])
            reason = f"No level-{level} cluster: the model needs {missing}, absent here or in another unit of length."
            reasons |= dict.fromkeys(values.index[rows], reason)
    return clusters, reasons


def _tells_apart(tree: KDTree, labels: np.ndarray) -> bool:
    """Whether these features alone put the model's own spheroids, each left out in turn, in their clusters."""
    if labels.max() == 1:
        return True
    right = _vote(tree, labels, tree.data, skip=1) == labels
    return bool(pd.Series(right).groupby(labels).mean().mean() >= _MIN_AGREEMENT)


def _vote(tree: KDTree, labels: np.ndarray, points: np.ndarray, *, skip: int) -> np.ndarray:
    distances, nearest = tree.query(points, k=list(range(1 + skip, min(_VOTERS + skip, len(labels)) + 1)))
    votes = np.zeros((len(points), labels.max() + 1))
    # Weighting by nearness lets a spheroid that the model was fitted on keep its own cluster.
    np.add.at(votes, (np.arange(len(points))[:, None], labels[nearest]), 1 / (distances + 1e-9))
    return votes.argmax(axis=1)
