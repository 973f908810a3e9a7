import numpy as np
import pytest

from screening_assets.simulate import cell_images, spheroid_images
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells
from screening_assets.simulate.spheroid_shapes import spheroid_shape


@pytest.mark.parametrize("simulator", [spheroid_images, cell_images])
def test_random_scenes_are_valid_varied_and_repeatable(simulator):
    scenes = [simulator.random_scene(np.random.default_rng(seed)) for seed in range(60)]
    for image, labels in scenes:
        assert image.shape == labels.shape and image.dtype == np.float32
        assert -1e-6 <= image.min() <= image.max() <= 1 + 1e-6
    counts = [len(np.unique(labels)) - 1 for _, labels in scenes]
    assert min(counts) == 0 and max(counts) > 15
    np.testing.assert_equal(simulator.random_scene(np.random.default_rng(3)), scenes[3])


def test_a_spheroid_has_the_size_and_elongation_asked_for():
    shape = spheroid_shape(np.random.default_rng(0), 200, elongation=2, lobes=0, roughness=0)
    minor, major = np.sqrt(np.linalg.eigvalsh(np.cov(np.argwhere(shape).T)))
    assert (shape.sum(), major / minor) == pytest.approx((np.pi * 100**2, 2), rel=0.02)


def test_cells_have_the_size_asked_for():
    labels = arrange_cells(np.random.default_rng(0), (500, 500), [Phenotype(30), Phenotype(60)] * 10)
    diameters = 2 * np.sqrt(np.bincount(labels.ravel())[1:] / np.pi)
    assert (np.median(diameters[::2]), np.median(diameters[1::2])) == pytest.approx((30, 60), rel=0.08)
