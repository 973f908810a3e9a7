import cv2
import numpy as np
import pytest

from screening_assets.morphology.blur import flag_blurred, focus_score
from screening_assets.simulate.cell_images import render_cells
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells

ROUNDED = Phenotype(18, 1.1, tips=0, irregularity=0.02)


def photograph(seed, cells=25, form=None, blur_px=0):
    rng = np.random.default_rng(seed)
    image = render_cells(arrange_cells(rng, (256, 256), [form or Phenotype()] * cells), rng=rng)
    return (cv2.GaussianBlur(image, (0, 0), blur_px) if blur_px else image) + rng.normal(0, 0.004, image.shape)


def test_blur_is_flagged_but_not_empty_sparse_rounded_or_brighter_wells():
    sharp = [photograph(seed) for seed in range(5)]
    sharp += [photograph(5, 0), photograph(6, 1), photograph(7, 3, ROUNDED), photograph(8, 40, ROUNDED)]
    sharp += [2 * sharp[0], np.zeros((256, 256)), np.full((256, 256), 255), np.ones((5, 5))]
    blurred = [photograph(9, blur_px=blur_px) for blur_px in (3, 5, 10)]
    assert flag_blurred([focus_score(image) for image in sharp + blurred]).tolist() == [False] * 13 + [True] * 3


def test_the_score_ignores_exposure():
    assert focus_score(4000 * photograph(0)) == pytest.approx(focus_score(photograph(0)), rel=1e-3)


def test_a_plate_with_nothing_to_judge_has_no_flags():
    assert flag_blurred([np.nan, np.nan]).tolist() == [False, False]


@pytest.mark.parametrize(("folder", "blur_px"), [("livecell", 2), ("usiigaci/test", 4), ("bbbc030/test", 4)])
def test_among_real_images_only_the_blurred_one_is_flagged(real_data, folder, blur_px):
    paths = sorted((real_data / "cell" / folder / "images").iterdir())
    images = [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths]
    scores = [focus_score(image) for image in (*images, cv2.GaussianBlur(images[0], (0, 0), blur_px))]
    assert np.flatnonzero(flag_blurred(scores)).tolist() == [len(images)]
