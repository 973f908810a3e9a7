import math
import pickle

import numpy as np
import pytest

from screening_assets.som import Grid, radius_schedule


def test_the_papers_grid_is_laid_out_as_in_kohonen():
    grid = Grid(11, 18)
    np.testing.assert_allclose(grid.positions[[0, 1, 11, 22]], [[0.5, 0], [1.5, 0], [0, 0.75**0.5], [0.5, 3**0.5]])
    np.testing.assert_allclose(radius_schedule(grid, 4), math.sqrt(37) * np.array([1, 0.75, 0.5, 0.25]))


def test_an_exponential_radius_falls_by_a_constant_factor():
    radii = radius_schedule(Grid(11, 18), 100, decay="exponential")
    assert radii[0] == pytest.approx(math.sqrt(37))
    np.testing.assert_allclose(radii[1:] / radii[:-1], (0.25 / math.sqrt(37)) ** 0.01)


@pytest.mark.parametrize(("topology", "neighbours"), [("hexagonal", 6), ("rectangular", 4)])
def test_a_torus_has_no_edge(topology, neighbours):
    torus, plane = Grid(5, 8, topology), Grid(5, 8, topology, toroidal=False)
    assert (torus.adjacent.sum(axis=1) == neighbours).all()
    np.testing.assert_allclose(np.ptp(np.sort(torus.distances, axis=1), axis=0), 0, atol=1e-12)
    assert plane.adjacent[0].sum() == neighbours / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((4, 5), "even number"), ((0, 4), "2 to"), ((-2, -4), "2 to"), ((1000, 1000), "2 to"), ((4, 4, "x"), "hexagonal")],
)
def test_impossible_grids_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Grid(*arguments)


def test_the_sides_follow_the_first_two_principal_components():
    data = np.random.default_rng(0).normal(size=(1036, 3)) * [18, 11, 1]
    assert Grid.for_data(data) == Grid(10, 18)


@pytest.mark.parametrize("width", [1, 2, 9])
def test_an_automatic_grid_always_has_enough_distinct_rows_to_start_from(width):
    rng = np.random.default_rng(width)
    for n in [*range(4, 60), 5000]:
        data = np.repeat(rng.normal(size=(n, width)) * rng.lognormal(size=width), 3, axis=0)
        assert 4 <= Grid.for_data(data).size <= min(max(4, n / 2), 300)


def test_a_grid_travels_without_its_matrices():
    grid = Grid(20, 20)
    distances = grid.distances
    assert len(pickle.dumps(grid)) < 500
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(grid)).distances, distances)
