import numpy as np
import pytest
from scipy import ndimage, special
from skimage import measure

from screening_assets.assays.spheroid import tables
from screening_assets.morphology import BOX
from screening_assets.morphology.spheroids import FEATURES, measure_spheroids


def ellipse(a, b, *, at=(150.3, 149.6), angle=0.0, size=300):
    y, x = np.indices((size, size)) - np.reshape(at, (2, 1, 1))
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (u / a) ** 2 + (v / b) ** 2 <= 1


def one(mask, **options):
    (row,) = measure_spheroids(mask.astype(np.int32), **options).itertuples()
    return row


@pytest.mark.parametrize("radius", [10, 11.5, 17, 40, 140])
def test_a_disc_has_circularity_one(radius):
    row = one(ellipse(radius, radius))
    assert row.circularity == pytest.approx(1, abs=0.02)
    assert row.actual_equivalent_diameter == pytest.approx(2 * radius, rel=0.01)
    assert (row.n_holes, row.n_colonies, row.status) == (0, 1, "ok")


@pytest.mark.parametrize("angle", [0, 0.4, np.pi / 4])
def test_an_ellipse_matches_its_closed_forms(angle):
    a, b = 120, 50
    row = one(ellipse(a, b, angle=angle))
    box = 4 * np.hypot(a * np.cos(angle), b * np.sin(angle)) * np.hypot(a * np.sin(angle), b * np.cos(angle))
    expected = {
        "area": np.pi * a * b,
        "convex_area": np.pi * a * b,
        "perimeter": 4 * a * special.ellipe(1 - (b / a) ** 2),
        "major_axis_length": 2 * a,
        "minor_axis_length": 2 * b,
        "eccentricity": np.sqrt(1 - (b / a) ** 2),
        "aspect_ratio": a / b,
        "extent": np.pi * a * b / box,
    }
    assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, rel=0.012)


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes_agree_with_scikit_image(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(120, 150)), 4)
    labels = measure.label(np.pad(field > -0.02, 2))
    largest = max(measure.regionprops(labels), key=lambda region: region.area)
    (filled,) = measure.regionprops(ndimage.binary_fill_holes(labels == largest.label).astype(int))
    row = one(labels, min_area_px=1)
    expected = {
        "object": largest.label,
        "area": filled.area,
        "actual_area": largest.area,
        "actual_equivalent_diameter": largest.equivalent_diameter_area,
        "major_axis_length": filled.axis_major_length,
        "minor_axis_length": filled.axis_minor_length,
        "eccentricity": filled.eccentricity,
        "solidity": filled.solidity,
        "extent": filled.extent,
        "convex_area": filled.area_convex,
        "n_holes": 1 - largest.euler_number,
        "n_colonies": labels.max(),
    }
    assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, rel=1e-9)
    assert row.perimeter == pytest.approx(filled.perimeter_crofton, rel=0.04)


def test_specks_and_pinholes_do_not_count_unless_the_limit_says_so():
    mask = ellipse(80, 80) & ~ellipse(30, 30) & ~ellipse(5, 5, at=(150, 205))
    mask |= ellipse(20, 20, at=(40, 40)) | ellipse(5, 5, at=(280, 280))
    row = one(mask)
    assert (row.n_colonies, row.n_holes) == (2, 1)
    assert row.actual_area == pytest.approx(np.pi * (80**2 - 30**2), rel=0.005)
    assert row.actual_circularity == pytest.approx(1 - (30 / 80) ** 2, abs=0.01)
    assert [getattr(row, name) for name in BOX] == [20, 20, 231, 230]
    assert row.total_area == pytest.approx(np.pi * (80**2 - 30**2 + 20**2), rel=0.005)
    strict = one(mask, min_area_px=20)
    assert (strict.n_colonies, strict.n_holes) == (3, 2)


def test_the_pixel_size_scales_lengths_and_areas_only():
    pixels, microns = one(ellipse(60, 30)), one(ellipse(60, 30), pixel_size_um=2.0)
    powers = {"length_unit": 1, "length_unit²": 2, "length_unit³": 3, "": 0}
    for column in tables.MEASUREMENTS:
        np.testing.assert_equal(getattr(microns, column.name), getattr(pixels, column.name) * 2 ** powers[column.unit])
    assert (pixels.length_unit, microns.length_unit) == ("px", "µm")
    assert tables.FEATURE_NAMES[:15] == FEATURES


def test_each_label_gets_a_row_and_cut_ones_are_flagged():
    labels = 7 * ellipse(60, 60) + 300 * ellipse(10, 10, at=(40, 40)) + 9 * ellipse(20, 20, at=(295, 100))
    rows = measure_spheroids(labels, objects="each").set_index("object")
    assert rows.status.to_dict() == {7: "ok", 9: "on_border", 300: "ok"}
    assert rows.loc[9, list(FEATURES)].isna().all()
    assert rows.n_colonies.dropna().tolist() == [1, 1]
    assert one(labels).status == "ok"


@pytest.mark.parametrize("mask", [np.zeros((50, 50)), ellipse(1, 1)])
def test_an_image_without_a_spheroid_keeps_one_row(mask):
    assert one(mask).status == "empty"


def test_a_line_has_finite_features():
    mask = np.zeros((9, 40))
    mask[4, 5:35] = 1
    assert np.isfinite([getattr(one(mask), name) for name in FEATURES]).all()
