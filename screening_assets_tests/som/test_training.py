import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from minisom import MiniSom
from sklearn.metrics import adjusted_rand_score

from screening_assets import som
from screening_assets.som import Grid, Training

QUICK = Training(restarts=4, epochs=60)


def blobs(n, *, groups=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % groups
    return 8 * np.eye(9)[truth] + rng.normal(size=(n, 9)), truth


@pytest.mark.parametrize("run", [1, 2, 3])
def test_batch_training_reproduces_kohonen(real_data, run):
    folder, grid = real_data / "som", Grid(11, 18)
    data = np.loadtxt(folder / "input.csv", delimiter=",")
    start = data[np.loadtxt(folder / f"start_rows_{run}.csv", dtype=int)]
    codebook = som.train_batch(data, start, grid=grid, radii=som.radius_schedule(grid, 1000), precision=np.float64)
    np.testing.assert_allclose(codebook, np.loadtxt(folder / f"codebook_{run}.csv", delimiter=","), rtol=0, atol=1e-8)


@pytest.mark.parametrize("toroidal", [True, False])
@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize(("columns", "rows", "n"), [(3, 6, 61), (7, 2, 256), (1, 4, 9), (5, 10, 600)])
def test_batch_training_follows_the_rule_written_out(columns, rows, n, topology, toroidal):
    grid = Grid(columns, rows, topology, toroidal)
    data = np.random.default_rng(n).normal(3, 1, size=(n, 9))
    radii = som.radius_schedule(grid, 12)
    expected = data[: grid.size]
    for radius in radii:
        nearest = np.linalg.norm(data[:, None] - expected, axis=2).argmin(axis=1)
        weights = np.exp(-(grid.distances[:, nearest] ** 2) / (2 * radius**2))
        expected = weights @ data / weights.sum(axis=1, keepdims=True)
    codebook = som.train_batch(data, data[: grid.size], grid=grid, radii=radii, precision=np.float64)
    np.testing.assert_allclose(codebook, expected, atol=1e-10)


def test_a_node_with_no_weight_stays_put():
    data, _ = blobs(30)
    start = np.vstack([data[:3], np.full(9, 100.0)])
    codebook = som.train_batch(data, start, grid=Grid(2, 2), radii=np.array([0.01]))
    np.testing.assert_allclose(codebook, [*(data[k::3].mean(axis=0) for k in range(3)), start[3]])


def test_online_training_follows_the_rule_written_out():
    data, _ = blobs(50)
    grid = Grid(3, 6)
    radii = som.radius_schedule(grid, 300)
    expected = data[:18].copy()
    for step, row in enumerate(data[np.random.default_rng(7).integers(50, size=300)]):
        winner = np.linalg.norm(expected - row, axis=1).argmin()
        pull = (0.05 - 0.04 * step / 300) * np.exp(-(grid.distances[winner] ** 2) / (2 * radii[step] ** 2))
        expected += pull[:, None] * (row - expected)
    np.testing.assert_allclose(som.train_online(data, data[:18], grid=grid, radii=radii, seed=7), expected)


@pytest.mark.parametrize(
    "training", [QUICK, Training(restarts=2, epochs=60, decay="exponential"), Training("online", 2, steps=3000)]
)
def test_clusters_of_the_codebook_recover_planted_groups(training):
    data, truth = blobs(300)
    fitted = som.fit_map(data, rng=0, training=training)
    clusters = som.cluster_codebook(fitted.codebook, clusters=3, rng=0)
    assert adjusted_rand_score(truth, clusters[som.nearest_nodes(data, fitted.codebook)[0]]) == 1


@pytest.mark.parametrize("groups", [2, 5])
def test_the_silhouette_finds_the_number_of_groups(groups):
    codebook, truth = blobs(100, groups=groups)
    assert adjusted_rand_score(truth, som.cluster_codebook(codebook, clusters=None, rng=0)) == 1


def test_there_are_no_more_clusters_than_distinct_nodes():
    assert set(som.cluster_codebook(np.repeat(np.eye(2), 3, axis=0), clusters=5, rng=0)) == {0, 1}


def test_the_map_depends_on_the_seed_but_not_on_row_order_or_workers():
    def as_on_a_cluster(function, items):
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(pickle.loads(pickle.dumps(function)), pickle.loads(pickle.dumps(items))))

    data, _ = blobs(200)
    expected = som.fit_map(data, rng=1, training=QUICK, mapper=map).codebook
    np.testing.assert_array_equal(som.fit_map(data[::-1], rng=1, training=QUICK).codebook, expected)
    np.testing.assert_array_equal(som.fit_map(data, rng=1, training=QUICK, mapper=as_on_a_cluster).codebook, expected)
    assert not np.allclose(som.fit_map(data, rng=2, training=QUICK).codebook, expected)


def test_the_restart_with_the_lowest_quantization_error_is_kept():
    data, _ = blobs(200)
    errors = []

    def watch(function, items):
        for result in map(function, items):
            errors.append(som.quantization_error(data, result[1]))
            yield result

    fitted = som.fit_map(data, rng=0, training=Training(restarts=8, epochs=30), mapper=watch)
    assert len(errors) == 8
    assert errors[0] > min(errors) < errors[-1]
    assert fitted.quantization_error == pytest.approx(min(errors))


def test_the_quantization_error_equals_minisoms():
    data, _ = blobs(200)
    peer = MiniSom(4, 6, 9, random_seed=0)
    peer.train(data, 500)
    assert som.quantization_error(data, peer.get_weights().reshape(-1, 9)) == pytest.approx(
        peer.quantization_error(data)
    )


def test_topographic_error_and_u_matrix_on_a_folded_line():
    line, ring = Grid(4, 1, "rectangular", toroidal=False), Grid(4, 1, "rectangular")
    codebook, data = np.array([[0.0], [10], [11], [1]]), np.array([[0.2], [10.2], [10.7], [12]])
    assert som.topographic_error(data, codebook, grid=line) == 0.25
    assert som.topographic_error(data, codebook, grid=ring) == 0
    np.testing.assert_allclose(som.u_matrix(codebook, grid=line), [10, 5.5, 5.5, 10])
    np.testing.assert_allclose(som.u_matrix(codebook, grid=ring), 5.5)


def test_100000_rows_train_in_bounded_memory_and_all_shape_the_map():
    data, _ = blobs(100_000)
    som.fit_map(data[:50], rng=0, training=QUICK)
    tracemalloc.start()
    fitted = som.fit_map(data, rng=0, training=Training(restarts=1, epochs=100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # All distances at once would take 33 times the data's size.
    assert peak < 8 * data.nbytes
    nodes, _ = som.nearest_nodes(data, fitted.codebook)
    busiest = np.bincount(nodes).argmax()
    np.testing.assert_allclose(fitted.codebook[busiest], data[nodes == busiest].mean(axis=0), atol=0.05)


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.ones((50, 9)), "distinct rows"), (np.full((50, 9), np.nan), "finite"), (np.empty((0, 9)), "finite")],
)
def test_unusable_data_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        som.fit_map(data, rng=0)
