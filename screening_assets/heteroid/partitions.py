"""Choosing a partition of standardised points: by silhouette on split halves, with its consistency."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from screening_assets.heteroid.leiden import converge, find_communities, mutual_ranks, neighbour_graph, seeded_igraph

NEIGHBOURS = (5, 10, 20, 35, 60, 100)
RESOLUTIONS = (1.0, 0.6, 0.35, 0.2, 0.1, 0.04, 0.01)
# A finer partition is preferred at this share of the best silhouette: the first if it is a local maximum, the second
# if there is a gap between every two of its clusters.
_NEARLY_AS_GOOD = 0.9
_GOOD_ENOUGH = 0.6
_CLEAR_RISE = 0.02
_GAP_Z = 3.0
_RESTARTS = 5
# The first splits try every k. The rest keep the few that served best.
_SCOUTING_SPLITS = 5
_KEPT_NEIGHBOURS = 2


class Candidate(NamedTuple):
    neighbours: int
    resolution: float
    n_clusters: int
    silhouette: float
    labels: np.ndarray


# A half's points, and its best partition into each number of clusters.
_Half = tuple[np.ndarray, dict[int, Candidate]]


@dataclass(frozen=True)
class Clustering:
    """The chosen clusters. `labels`, `silhouettes` and `consistency` have a value per point."""

    labels: np.ndarray
    silhouettes: np.ndarray
    consistency: np.ndarray
    neighbours: int
    resolution: float
    has_gap: bool


def choose_partition(
    points: np.ndarray,
    *,
    smooth_points: np.ndarray,
    resolutions: Sequence[float] = RESOLUTIONS,
    repeats: int = 100,
    rng: np.random.Generator,
) -> tuple[Clustering | None, pd.DataFrame]:
    """Find the number of clusters on training halves, then cluster all points and each test half into that many.

    `smooth_points` are the points with their counts spread over the unit interval, so that the step from one whole
    number to the next is not taken for a gap. Returns the partition, or None if no graph splits the points, and the
    mean silhouette of every k and resolution.
    """
    n = len(points)
    distances = cdist(points, points).astype(np.float32)

    halves = [half for _ in range(repeats) for half in np.array_split(rng.permutation(n), 2)]
    orders = [rng.permutation(n) for _ in range(_RESTARTS)]

    def scan(rows: np.ndarray, neighbours: Sequence[int]) -> list[Candidate]:
        return _scan(distances[rows][:, rows], neighbours, resolutions)

    with seeded_igraph(int(rng.integers(2**31))):
        scans = [scan(rows, NEIGHBOURS) for rows in halves[: 2 * _SCOUTING_SPLITS]]
        kept = _best_neighbours(scans[::2])
        scans += [scan(rows, kept) for rows in halves[len(scans) :]]
        restarts = [c._replace(labels=c.labels[np.argsort(order)]) for order in orders for c in scan(order, NEIGHBOURS)]
    searched = [(rows, _best_by_count(candidates)) for rows, candidates in zip(halves, scans, strict=True)]
    training, tests = searched[::2], searched[1::2]
    tried = [candidate[:4] for candidates in scans[::2] for candidate in candidates]
    settings = pd.DataFrame(tried, columns=Candidate._fields[:4]).groupby(["neighbours", "resolution"], as_index=False)
    search = settings.agg({"n_clusters": "median", "silhouette": "mean"})
    search["n_clusters"] = search["n_clusters"].round().astype(int)

    whole = _best_by_count(restarts)
    if not whole:
        return None, search
    by_split = pd.DataFrame([{k: c.silhouette for k, c in best.items()} for _, best in training])
    curve = by_split.mean()[by_split.count() >= repeats / 2].reindex(sorted(whole)).dropna()
    if curve.empty:
        curve = pd.Series({count: candidate.silhouette for count, candidate in sorted(whole.items())})
    count = _choose_count(curve, lambda count: _islands(smooth_points, whole[count].labels) == count)
    # Where shapes run into each other, many cuts are about as good. The one that the halves agree on varies least.
    least = whole[count].silhouette - (1 - _NEARLY_AS_GOOD) * abs(whole[count].silhouette)
    rivals = {c.labels.tobytes(): c for c in restarts if c.n_clusters == count and c.silhouette >= least}
    chosen = max(
        rivals.values(), key=lambda c: (_votes(c.labels, training)[np.arange(n), c.labels].sum(), c.silhouette)
    )
    graph = neighbour_graph(mutual_ranks(distances), chosen.neighbours)
    labels = converge(graph, chosen.resolution, chosen.labels, seed=int(rng.integers(2**31)))
    if labels.max() == 0:
        return None, search
    partition = Clustering(
        labels,
        silhouettes(distances, labels),
        _consistency(labels, tests),
        chosen.neighbours,
        chosen.resolution,
        _islands(smooth_points, labels) > 1,
    )
    return partition, search


def silhouettes(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each point's silhouette (Rousseeuw 1987), for two or more clusters numbered from 0."""
    sizes = np.bincount(labels)
    own = labels, np.arange(len(labels))
    sums = (labels == np.arange(len(sizes))[:, None]).astype(distances.dtype) @ distances
    others = sizes[labels] - 1
    within = sums[own] / np.maximum(others, 1)
    sums[own] = np.inf
    nearest = (sums / sizes[:, None]).min(axis=0)
    return (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-12) * (others > 0)


def _scan(distances: np.ndarray, neighbours: Sequence[int], resolutions: Sequence[float]) -> list[Candidate]:
    """Partition the graph of each k at each resolution, starting each from the finer partition before it."""
    n = len(distances)
    ranks = mutual_ranks(distances)
    scores: dict[bytes, float] = {}
    candidates, finest = [], np.arange(n)
    for k in (k for k in neighbours if k <= n / 3):
        graph = neighbour_graph(ranks, k)
        labels, count = finest, n
        for resolution in resolutions:
            if count > 1:
                labels = find_communities(graph, resolution, labels)
                count = int(labels.max()) + 1
            if resolution == resolutions[0]:
                finest = labels
            key = labels.tobytes()
            if key not in scores:
                scores[key] = float(silhouettes(distances, labels).mean()) if count > 1 else np.nan
            candidates.append(Candidate(k, resolution, count, scores[key], labels))
    return candidates


def _best_neighbours(scans: list[list[Candidate]]) -> list[int]:
    """The few values of k that between them find the most good cuts. Of equals, the smaller is the faster."""
    found: dict[int, set[tuple[int, int]]] = {k: set() for k in NEIGHBOURS}
    for half, candidates in enumerate(scans):
        best = {count: candidate.silhouette for count, candidate in _best_by_count(candidates).items()}
        least = _GOOD_ENOUGH * max(best.values(), default=0)
        for c in candidates:
            if c.n_clusters > 1 and c.silhouette >= max(least, best[c.n_clusters] - _CLEAR_RISE):
                found[c.neighbours].add((half, c.n_clusters))
    choices = combinations(NEIGHBOURS, _KEPT_NEIGHBOURS)
    return list(max(choices, key=lambda choice: (len(set().union(*(found[k] for k in choice))), -sum(choice))))


def _best_by_count(candidates: list[Candidate]) -> dict[int, Candidate]:
    split = (candidate for candidate in candidates if candidate.n_clusters > 1)
    return {candidate.n_clusters: candidate for candidate in sorted(split, key=lambda c: c.silhouette)}


def _choose_count(curve: pd.Series, is_separated: Callable[[int], bool]) -> int:
    # Silhouette favours cutting any skewed range of shapes in two, which lumps its peak together with its shoulder.
    if (
        curve.idxmax() == 2
        and len(curve) > 1
        and not is_separated(2)
        and curve.drop(2).max() >= _GOOD_ENOUGH * curve[2]
    ):
        curve = curve.drop(2)
    best = curve.max()
    peaks = (curve >= curve.shift(1, fill_value=-1) + _CLEAR_RISE) & (curve >= curve.shift(-1, fill_value=-1))
    for count in curve.index[::-1]:
        if peaks[count] and curve[count] >= _NEARLY_AS_GOOD * best:
            return int(count)
        if curve[count] >= _GOOD_ENOUGH * best and is_separated(count):
            return int(count)
    return int(curve.idxmax())


def _islands(points: np.ndarray, labels: np.ndarray) -> int:
    """How many groups remain once clusters are joined wherever there is no gap between them.

    A gap is a stretch between two clusters' centres where points are clearly scarcer than at both.
    """
    island = np.arange(labels.max() + 1)
    for a, b in combinations(range(labels.max() + 1), 2):
        first, second = points[labels == a], points[labels == b]
        step = np.median(second, axis=0) - np.median(first, axis=0)
        along = (np.vstack([first, second]) - np.median(first, axis=0)) @ step / max(step @ step, 1e-12)
        counts = (np.abs(along[:, None] - np.linspace(0, 1, 9)) <= 1 / 6).sum(axis=0)
        peak, valley = min(counts[0], counts[-1]), counts[1:-1].min()
        if peak - valley <= _GAP_Z * np.sqrt(peak + valley):
            island[island == island[b]] = island[a]
    return len(set(island))


def _votes(labels: np.ndarray, halves: list[_Half]) -> np.ndarray:
    """Points by clusters: how often the halves put each point in each. The last column is for unmatched clusters."""
    count = labels.max() + 1
    votes = np.zeros((len(labels), count + 1))
    for members, candidates in halves:
        found = np.zeros(len(members), int)
        if candidates:
            found = candidates[min(candidates, key=lambda other: (abs(other - count), -other))].labels
        overlap = np.bincount(found * count + labels[members], minlength=(found.max() + 1) * count).reshape(-1, count)
        partner = np.full(len(overlap), count)
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        partner[rows] = columns
        votes[members, partner[found]] += 1
    return votes


def _consistency(labels: np.ndarray, tests: list[_Half]) -> np.ndarray:
    """How often each point gets its majority label."""
    votes = _votes(labels, tests)
    total = votes.sum(axis=1)
    return np.divide(votes[:, :-1].max(axis=1), total, out=np.full(len(labels), np.nan), where=total > 0)
