import cv2
import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import distance_transform_edt
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops

from screening_assets.errors import InputError
from screening_assets.morphology.background import flatten_background
from screening_assets.morphology.cells import PARAMETERS, fill_holes, measure_cells


def field(seed=0):
    rng = np.random.default_rng(seed)
    labels = np.zeros((240, 300), np.int32)
    for label in range(1, 25):
        centre, axes = rng.integers(30, [270, 210]).tolist(), rng.integers(5, 22, 2).tolist()
        cv2.ellipse(labels, centre, axes, rng.uniform(0, 180), 0, 360, label, -1)
    grain = cv2.GaussianBlur(rng.normal(size=labels.shape), (0, 0), 1.2)
    return (100 + (labels > 0) * (60 * grain - 20)).astype(np.float32), labels


def scikit_image_parameters(region):
    pixels = region.image_intensity[region.image].astype(float)
    levels = np.zeros(region.image.shape, np.uint8)
    levels[region.image] = 1 + np.minimum((pixels - pixels.min()) / np.ptp(pixels) * 16, 15).astype(int)
    pairs = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, levels=17, symmetric=True)
    pairs = pairs[1:, 1:].sum(axis=3, keepdims=True)
    return [
        region.area,
        region.perimeter,
        region.axis_major_length,
        region.axis_minor_length,
        region.axis_major_length / region.axis_minor_length,
        region.perimeter**2 / (4 * np.pi * region.area),
        region.solidity,
        distance_transform_edt(np.pad(region.image, 1)).max(),
        pixels.mean(),
        pixels.std(),
        *(graycoprops(pairs, name).item() for name in ("contrast", "correlation", "energy", "homogeneity")),
    ]


def assert_scikit_images_values(image, labels):
    cells = measure_cells(image, labels).query("status == 'ok'").set_index("object")
    labels = fill_holes(labels)
    regions = [r for r in regionprops(labels, flatten_background(image, labels)) if r.label in cells.index]
    assert len(regions) > 15
    np.testing.assert_allclose(cells[list(PARAMETERS)], [scikit_image_parameters(r) for r in regions], rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_the_parameters_are_scikit_images(seed):
    assert_scikit_images_values(*field(seed))


def test_the_parameters_of_real_cells_are_scikit_images(real_data):
    name = "SHSY5Y_Phase_A10_1_01d08h00m_2"
    image = cv2.imread(str(real_data / f"cell/livecell/images/{name}.tif"), cv2.IMREAD_UNCHANGED)
    labels = cv2.imread(str(real_data / f"cell/livecell/masks/{name}.png"), cv2.IMREAD_UNCHANGED)
    assert_scikit_images_values(image, labels)


def test_exposure_and_vignetting_change_no_parameter():
    image, labels = field()
    y, x = np.indices(image.shape)
    lamp = 2.7 * (1 - ((y - 90) ** 2 + (x - 170) ** 2) / 400**2)
    plain, lit = (measure_cells(version, labels).dropna(subset="area") for version in (image, image * lamp))
    np.testing.assert_allclose(lit[list(PARAMETERS)], plain[list(PARAMETERS)], rtol=0.02)
    assert plain.intensity_mean.median() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("offset", [0, -100, -500])
def test_doubling_every_pixel_changes_nothing_even_with_the_background_subtracted(offset):
    image, labels = field()
    cells = measure_cells(image + offset, labels)
    pd.testing.assert_frame_equal(measure_cells(2 * (image + offset), labels), cells, rtol=1e-4)
    assert np.isfinite(cells.loc[cells.status == "ok", list(PARAMETERS)]).all(axis=None)


def test_the_pixel_size_scales_lengths_and_areas_only():
    in_px, in_um = (measure_cells(*field(), pixel_size_um=size) for size in (None, 0.5))
    ratios = (in_um[list(PARAMETERS)] / in_px[list(PARAMETERS)]).median()
    assert ratios[ratios != 1].to_dict() == {
        "area": 0.25,
        **dict.fromkeys(["perimeter", "length", "width", "inner_radius"], 0.5),
    }
    assert (in_px.length_unit[0], in_um.length_unit[0]) == ("px", "µm")


def test_border_cells_and_debris_keep_their_rows_without_measurements():
    labels = np.zeros((80, 80), np.int32)
    labels[10:30, 10:30], labels[60:, 10:30], labels[40:42, 40:42], labels[50, 20:70] = 1, 2, 3, 400
    labels[15:18, 15:18] = 0
    cells = measure_cells(np.full(labels.shape, 9.0), labels).set_index("object")
    assert cells.status.to_dict() == {1: "ok", 2: "border", 3: "debris", 400: "debris"}
    assert cells.area[1] == 400
    assert cells.loc[2:, list(PARAMETERS)].isna().all(axis=None)


def test_a_gap_between_two_cells_is_not_a_hole():
    labels = np.ones((9, 10), np.int32)
    labels[:, 5:], labels[4, 4:6], labels[2, 2] = 2, 0, 0
    assert np.argwhere(fill_holes(labels) == 0).tolist() == [[4, 4], [4, 5]]


def test_an_image_without_cells_is_one_empty_row_with_the_same_columns():
    image, labels = field()
    empty = measure_cells(image, labels * 0)
    assert empty.status.tolist() == ["empty"]
    pd.testing.assert_series_equal(empty.dtypes, measure_cells(image, labels).dtypes)


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match="mask is 5 × 4 px but its image is 7 × 6 px"):
        measure_cells(np.ones((6, 7)), np.ones((4, 5), int))
