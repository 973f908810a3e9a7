"""Leiden communities (Traag et al. 2019) of a nearest-neighbour graph.

leidenalg makes the partition that defines a model. The ten thousand runs on split halves use the compiled
`find_communities`, as they would take minutes otherwise.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from screening_assets.compiled import compiled

if TYPE_CHECKING:
    import igraph


class Graph(NamedTuple):
    """An undirected graph: node i's neighbours are `targets[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    targets: np.ndarray


def mutual_ranks(distances: np.ndarray) -> np.ndarray:
    """For each pair, the smallest k at which either is among the other's k nearest neighbours."""
    n = len(distances)
    apart = distances.copy()
    np.fill_diagonal(apart, np.inf)
    ranks = np.empty((n, n), np.int16)
    np.put_along_axis(ranks, np.argsort(apart, axis=1), np.arange(1, n + 1, dtype=np.int16), axis=1)
    return np.minimum(ranks, ranks.T)


def neighbour_graph(ranks: np.ndarray, k: int) -> Graph:
    """Join every point to its k nearest neighbours."""
    n = len(ranks)
    edges = np.flatnonzero(ranks <= k)
    return Graph(np.searchsorted(edges, np.arange(n + 1) * n), edges.astype(np.uint32) % np.uint32(n))


def find_communities(graph: Graph, resolution: float, start: np.ndarray) -> np.ndarray:
    """One Leiden iteration from the partition `start`. Nodes are visited in order, so shuffle them first."""
    return _iterate(graph.starts, graph.targets, np.ones(len(graph.targets)), float(resolution), start.astype(np.int64))


def to_igraph(graph: Graph) -> "igraph.Graph":
    """The graph as leidenalg takes it."""
    import igraph

    n = len(graph.starts) - 1
    sources = np.repeat(np.arange(n), np.diff(graph.starts))
    once = sources < graph.targets
    return igraph.Graph(n=n, edges=zip(sources[once].tolist(), graph.targets[once].tolist(), strict=True))


def converge(graph: Graph, resolution: float, start: np.ndarray, *, seed: int) -> np.ndarray:
    """leidenalg's partition, iterated from `start` until no move improves it."""
    import leidenalg

    partition = leidenalg.find_partition(
        to_igraph(graph),
        leidenalg.RBConfigurationVertexPartition,
        initial_membership=start.tolist(),
        resolution_parameter=resolution,
        n_iterations=-1,
        seed=seed,
    )
    return np.array(partition.membership)


@compiled()
def _iterate(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, resolution: float, community: np.ndarray
) -> np.ndarray:
    size = len(community)
    node_of = np.empty(size, np.int64)
    degree = np.zeros(size)
    for i in range(size):
        node_of[i] = i
        degree[i] = starts[i + 1] - starts[i]
    cost = resolution / len(targets)
    while True:
        n = len(degree)
        _move_nodes(starts, targets, weights, degree, cost, community)
        if _renumber(community) == n:
            break
        part = _refine(starts, targets, weights, degree, cost, community)
        parts = _renumber(part)
        if parts == n:
            break
        # The collapsed graph has at most a few hundred nodes, so a dense matrix is its cheapest accumulator.
        links = np.zeros(parts * parts)
        merged_degree = np.zeros(parts)
        merged_community = np.empty(parts, np.int64)
        for i in range(n):
            merged_degree[part[i]] += degree[i]
            merged_community[part[i]] = community[i]
            for e in range(starts[i], starts[i + 1]):
                links[part[i] * parts + part[targets[e]]] += weights[e]
        starts = np.empty(parts + 1, np.int64)
        targets = np.empty(parts * parts, np.uint32)
        weights = np.zeros(parts * parts)
        starts[0] = 0
        for i in range(parts):
            starts[i + 1] = starts[i]
            for j in range(parts):
                if i != j and links[i * parts + j] > 0:
                    targets[starts[i + 1]] = j
                    weights[starts[i + 1]] = links[i * parts + j]
                    starts[i + 1] += 1
        for i in range(size):
            node_of[i] = part[node_of[i]]
        degree, community = merged_degree, merged_community
    for i in range(size):
        node_of[i] = community[node_of[i]]
    _renumber(node_of)
    return node_of


@compiled()
def _move_nodes(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, degree: np.ndarray, cost: float, community: np.ndarray
) -> None:
    """Move each node to the neighbouring community that gains most, and revisit the neighbours it leaves behind."""
    n = len(degree)
    total, link, waiting = np.zeros(n), np.zeros(n), np.zeros(n)
    queue, seen = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        total[community[i]] += degree[i]
        queue[i], waiting[i] = i, 1
    head, tail = 0, n
    while head < tail:
        i = queue[head % n]
        head += 1
        waiting[i] = 0
        count = 0
        for e in range(starts[i], starts[i + 1]):
            other = community[targets[e]]
            if link[other] == 0:
                seen[count] = other
                count += 1
            link[other] += weights[e]
        best = community[i]
        total[best] -= degree[i]
        best_gain = link[best] - cost * degree[i] * total[best]
        for s in range(count):
            gain = link[seen[s]] - cost * degree[i] * total[seen[s]]
            link[seen[s]] = 0
            if gain > best_gain + 1e-9:
                best, best_gain = seen[s], gain
        total[best] += degree[i]
        if best != community[i]:
            community[i] = best
            for e in range(starts[i], starts[i + 1]):
                if waiting[targets[e]] == 0 and community[targets[e]] != best:
                    queue[tail % n], waiting[targets[e]] = targets[e], 1
                    tail += 1


@compiled()
def _refine(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, degree: np.ndarray, cost: float, community: np.ndarray
) -> np.ndarray:
    """Grow connected parts inside each community, by merging nodes that are still alone."""
    n = len(degree)
    total, link = np.zeros(n), np.zeros(n)
    part, seen = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        part[i], total[i] = i, degree[i]
    for i in range(n):
        if total[i] != degree[i]:
            continue
        count = 0
        for e in range(starts[i], starts[i + 1]):
            if community[targets[e]] == community[i]:
                other = part[targets[e]]
                if link[other] == 0:
                    seen[count] = other
                    count += 1
                link[other] += weights[e]
        best_gain = 0.0
        for s in range(count):
            gain = link[seen[s]] - cost * degree[i] * total[seen[s]]
            link[seen[s]] = 0
            if gain > best_gain:
                part[i], best_gain = seen[s], gain
        total[i] = 0
        total[part[i]] += degree[i]
    return part


@compiled()
def _renumber(labels: np.ndarray) -> int:
    """Number the labels from 0 in order of appearance, in place, and count them."""
    highest = 0
    for label in labels:
        if label > highest:
            highest = label
    number = np.empty(highest + 1, np.int64)
    for i in range(highest + 1):
        number[i] = -1
    count = 0
    for i in range(len(labels)):
        if number[labels[i]] < 0:
            number[labels[i]] = count
            count += 1
        labels[i] = number[labels[i]]
    return count
