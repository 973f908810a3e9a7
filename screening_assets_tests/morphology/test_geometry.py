import cv2
import numpy as np
import pytest
from skimage.measure import regionprops_table

from screening_assets.morphology.geometry import measure_shapes, outline_length

IN_SCIKIT_IMAGE = {
    "label": "label",
    "top": "bbox-0",
    "left": "bbox-1",
    "bottom": "bbox-2",
    "right": "bbox-3",
    "area": "area",
    "centroid_y": "centroid-0",
    "centroid_x": "centroid-1",
    "major_axis_length": "axis_major_length",
    "minor_axis_length": "axis_minor_length",
    "eccentricity": "eccentricity",
    "perimeter": "perimeter",
    "convex_area": "area_convex",
}


def contours(mask):
    return cv2.findContours(mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)[0]


def radii(size, centre=(0, 0)):
    y, x = np.ogrid[-size : size + 1, -size : size + 1]
    return np.hypot(y - centre[0], x - centre[1])


@pytest.mark.parametrize("seed", range(6))
def test_ragged_split_and_one_pixel_objects_have_scikit_images_values(seed):
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(60, 80)), (0, 0), 0.5 + seed / 2)
    labels = cv2.connectedComponents((field > 0.3 * field.std()).astype(np.uint8), connectivity=4)[1] % 40 * 3
    expected = regionprops_table(labels, properties={name.split("-")[0] for name in IN_SCIKIT_IMAGE.values()})
    shapes = measure_shapes(labels)
    for ours, theirs in IN_SCIKIT_IMAGE.items():
        np.testing.assert_allclose(shapes[ours], expected[theirs], atol=1e-6, err_msg=ours)


def test_no_objects_give_empty_columns():
    assert {len(column) for column in measure_shapes(np.zeros((5, 5), int)).values()} == {0}


def test_sparse_labels_keep_their_numbers():
    shapes = measure_shapes(np.array([[2_000_000_000, 0, 7, 7]]))
    assert shapes["label"].tolist() == [7, 2_000_000_000]
    assert shapes["area"].tolist() == [2, 1]


def test_a_disc_has_circularity_one_at_any_radius_and_offset():
    rng = np.random.default_rng(0)
    for radius in [*np.arange(10, 30, 0.25), 50, 100, 300, 1000]:
        for centre in [(0, 0), (0.5, 0.5), (0, 0.5), rng.random(2)]:
            disc = radii(int(radius) + 3, centre) <= radius
            circularity = 4 * np.pi * disc.sum() / outline_length(contours(disc)[0]) ** 2
            assert circularity == pytest.approx(1, abs=0.02), (radius, centre)


def test_a_rings_two_outlines_have_their_circumferences():
    ring = (radii(50) <= 40.3) & (radii(50) > 15.3)
    assert sorted(map(outline_length, contours(ring))) == pytest.approx([2 * np.pi * 15.3, 2 * np.pi * 40.3], rel=0.01)


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45])
def test_a_squares_outline_does_not_depend_on_its_angle(degrees):
    y, x = np.ogrid[-80:81, -80:81]
    turned = (x + 0.3 + 1j * (y + 0.1)) * np.exp(1j * np.radians(degrees))
    square = np.maximum(abs(turned.real), abs(turned.imag)) < 50
    assert outline_length(contours(square)[0]) == pytest.approx(400, rel=0.015)
