"""HETEROID (Vaidyanathan et al. 2021): spheroids' morphological clusters, and drugs' effects. See docs/spheroid.md."""

from screening_assets.heteroid.assignment import assign_clusters
from screening_assets.heteroid.counts import count_clusters
from screening_assets.heteroid.embedding import embed
from screening_assets.heteroid.model import ClusterModel, fit_clusters
from screening_assets.heteroid.proportions import add_roundest_shares, compare_treatments, estimate_proportions
from screening_assets.heteroid.scores import score_spheroids, summarise_plate

__all__ = [
    "ClusterModel",
    "add_roundest_shares",
    "assign_clusters",
    "compare_treatments",
    "count_clusters",
    "embed",
    "estimate_proportions",
    "fit_clusters",
    "score_spheroids",
    "summarise_plate",
]
