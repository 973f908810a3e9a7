import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples
from sklearn.neighbors import kneighbors_graph

from screening_assets.heteroid.leiden import converge, find_communities, mutual_ranks, neighbour_graph, seeded_igraph
from screening_assets.heteroid.partitions import silhouettes


def cloud(seed, n=200):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)) + 2 * rng.normal(size=(4, 3))[rng.integers(4, size=n)]


def test_the_graph_is_scikit_learns_made_symmetric():
    points = cloud(0)
    graph = neighbour_graph(mutual_ranks(cdist(points, points)), 7)
    expected = kneighbors_graph(points, 7).toarray()
    np.testing.assert_array_equal(graph.get_adjacency().data, np.maximum(expected, expected.T))


@pytest.mark.parametrize(("k", "resolution"), [(5, 1.0), (20, 1.0), (10, 0.2), (50, 0.6)])
def test_communities_are_connected_and_as_modular_as_leidenalgs(k, resolution):
    shortfalls = []
    for seed in range(6):
        points = cloud(seed)
        graph = neighbour_graph(mutual_ranks(cdist(points, points)), k)
        start = np.arange(len(points))
        with seeded_igraph(seed):
            ours = find_communities(graph, resolution, start)
        theirs = converge(graph, resolution, start, seed=0)
        shortfalls.append(
            graph.modularity(theirs, resolution=resolution) - graph.modularity(ours, resolution=resolution)
        )
        assert all(graph.subgraph(np.flatnonzero(ours == label)).is_connected() for label in set(ours))
    assert np.mean(shortfalls) < 0.01


def test_silhouettes_are_scikit_learns():
    points = cloud(1)
    labels = np.r_[3, np.random.default_rng(0).integers(3, size=199)]
    np.testing.assert_allclose(
        silhouettes(cdist(points, points), labels), silhouette_samples(points, labels), atol=1e-9
    )
