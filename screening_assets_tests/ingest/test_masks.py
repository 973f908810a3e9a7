import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from screening_assets.errors import InputError
from screening_assets.ingest.images.masks import pair_masks, read_mask

LABELS = np.zeros((80, 120), np.uint8)
cv2.circle(LABELS, (30, 30), 18, 1, -1)
cv2.circle(LABELS, (85, 50), 22, 2, -1)
INSIDE = LABELS > 0
WHITE = INSIDE.astype(np.uint8) * 255
OPAQUE = np.full_like(LABELS, 255)


def read(folder, values, name="mask.png"):
    if name.endswith(".tif"):
        tifffile.imwrite(folder / name, values)
    else:
        (values if isinstance(values, Image.Image) else Image.fromarray(values)).save(folder / name)
    return read_mask(folder / name)


def with_palette():
    image = Image.fromarray(LABELS).convert("P")
    image.putpalette([9, 9, 9, 255, 0, 0, 255, 0, 0])
    return image


MASKS = {
    "labels.png": LABELS,
    "0-255.png": WHITE,
    "0-1.png": INSIDE.astype(np.uint8),
    "1-bit.png": INSIDE,
    "1-bit.tif": INSIDE,
    "black on white.png": 255 - WHITE,
    "classes 2 and 1.png": 2 - INSIDE.astype(np.uint8),
    "opaque alpha.png": np.dstack([WHITE] * 3 + [OPAQUE]),
    "grey and alpha.png": np.dstack([WHITE, OPAQUE]),
    "alpha only.png": np.dstack([WHITE * 0] * 3 + [WHITE]),
    "white on clear.png": np.dstack([OPAQUE] * 3 + [WHITE]),
    "one colour.png": np.dstack([WHITE, WHITE * 0, WHITE * 0]),
    "colours.png": np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255]])[LABELS],
    "colours on white.png": np.uint8([[255, 255, 255], [0, 0, 0], [0, 0, 255]])[LABELS],
    "palette.png": with_palette(),
    "float.tif": LABELS.astype(np.float32),
    "huge labels.tif": LABELS.astype(np.uint32) * 2_000_000_000,
    "background -1.tif": np.where(INSIDE, LABELS.astype(np.int16), -1),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_read_as_meant(tmp_path, name):
    labels = read(tmp_path, MASKS[name], name)
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, LABELS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.jpg", WHITE),
        ("a.png", cv2.GaussianBlur(WHITE, (0, 0), 0.7)),
        ("a.tif", cv2.GaussianBlur(INSIDE.astype(np.float32), (0, 0), 2)),
    ],
)
def test_soft_edges_are_not_hundreds_of_objects(tmp_path, name, values):
    labels = read(tmp_path, values, name)
    assert labels.max() == 2
    assert np.count_nonzero(labels != LABELS) < 0.02 * INSIDE.sum()


@pytest.mark.parametrize("name", ["mask.png", "mask.tif"])
@pytest.mark.parametrize("side", [1, 2, 5])
def test_more_than_255_touching_labels_keep_their_numbers(tmp_path, name, side):
    labels = np.kron(np.arange(900).reshape(30, 30), np.ones((side, side))).astype(np.uint16)
    np.testing.assert_array_equal(read(tmp_path, labels, name), labels)


def test_an_object_on_the_border_is_not_taken_for_background(tmp_path):
    values = np.zeros((40, 40), np.uint8)
    values[:, :25] = 255
    np.testing.assert_array_equal(read(tmp_path, values), values // 255)


@pytest.mark.parametrize("value", [0, 255])
def test_a_blank_mask_has_no_objects(tmp_path, value):
    assert not read(tmp_path, np.full((20, 20), value, np.uint8)).any()


def test_a_photograph_is_no_mask(tmp_path):
    photograph = np.random.default_rng(0).normal(150 - 60 * INSIDE, 10).astype(np.uint8)
    with pytest.raises(InputError, match="shades of grey"):
        read(tmp_path, photograph)


def test_masks_are_paired_by_name():
    pairs = {
        "a.tif": "masks/a.png",
        "images/b.ome.tif": "masks/b_masks.tif",
        "DMSO/c.jpg": "masks/DMSO/c_cp_masks.png",
        "drug/c.jpg": "drug/masks/c.png",
        "drug/d.1.tif": "masks/d.1.png",
    }
    assert pair_masks([*pairs, "e.tif", "x/f.tif", "y/f.tif"], [*pairs.values(), "masks/f.png"]) == pairs
    with pytest.raises(InputError, match="two masks"):
        pair_masks(["a.tif"], ["masks/a.png", "masks/a_masks.tif"])


@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("centres", [[(30, 30)], [(30, 30), (58, 30), (90, 55)]])
def test_interiors_and_rims_become_objects(tmp_path, centres, background):
    classes = np.full((80, 120), background, np.uint8)
    for radius, shade in ((15, 3), (12, 2)):
        for centre in centres:
            cv2.circle(classes, centre, radius, shade, -1)
    labels = read(tmp_path, classes)
    np.testing.assert_array_equal(labels > 0, classes > 1)
    assert np.bincount(labels.ravel())[1:] == pytest.approx([np.pi * 15**2] * len(centres), rel=0.04)


def test_kinds_of_cell_become_objects_but_a_cut_object_stays_one(tmp_path):
    kinds = np.kron(
        np.uint8([[0, 0, 0, 0, 0], [0, 1, 0, 2, 0], [0, 0, 0, 0, 0], [0, 2, 0, 1, 0]]), np.ones((9, 9), np.uint8)
    )
    assert read(tmp_path, kinds).max() == 4
    cut = LABELS.copy()
    cut[:, 30] = 0
    np.testing.assert_array_equal(read(tmp_path, cut), cut)
