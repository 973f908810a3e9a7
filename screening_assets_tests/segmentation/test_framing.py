import cv2
import numpy as np
import pytest

from screening_assets.assays.imaging.measuring import ImageJob, measure_images, outline_images
from screening_assets.segmentation import score_masks
from screening_assets.segmentation.framing import find_view
from screening_assets.simulate.exports import EXPORTS, captioned, framed, stopped
from screening_assets.simulate.optics import radius_from
from screening_assets_tests.segmentation.scenes import ASSAYS, cells, sample, segmenter, spheroid


def faint(image):
    """As a 12-bit camera gives a specimen of little contrast."""
    return (2000 + 300 * (image - np.median(image))).round()


@pytest.mark.parametrize("export", [name for name in EXPORTS if "zoom" not in name])
@pytest.mark.parametrize("assay", ASSAYS)
def test_frames_stops_and_captions_cost_next_to_nothing(assay, export):
    image, truth = sample(assay)
    _, found = EXPORTS[export](image, segmenter(assay).segment(faint(image)))
    image, truth = EXPORTS[export](faint(image), truth)
    plain = score_masks(truth, found)
    assert score_masks(truth, segmenter(assay).segment(image))["dice"] > plain["dice"] - 0.03


@pytest.mark.parametrize("side", [300, 700, 1400])
@pytest.mark.parametrize("white", [True, False])
def test_a_caption_of_any_size_is_painted_over(side, white):
    image = np.random.default_rng(0).normal(120, 2, (side, side)).astype(np.float32)
    assert abs(find_view(captioned(image, image, white=white)[0]).image - 120).max() < 25


def test_a_frame_that_was_saved_as_jpeg_is_cut_off():
    image = (framed(*cells())[0] * 255).astype(np.uint8)
    image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_GRAYSCALE)
    assert find_view(image).image.shape == pytest.approx((320, 320), abs=8)


def test_what_belongs_to_the_specimen_is_left_alone():
    field, large = cells()[0], spheroid(260, 300)[0]
    images = {
        "cells": field,
        "saturated halos": np.minimum(field, np.percentile(field, 98)),
        "vignette": field * np.exp(-((radius_from(field.shape, 160, 160) / 130) ** 2)),
        "spheroid on white": np.minimum(large, 0.45),
        "bright spheroid on black": np.maximum(0.45 - spheroid(220, 300, lobes=0.08)[0], 0),
    }
    assert [name for name, image in images.items() if not np.array_equal(find_view(image).image, image)] == []


def test_behind_a_field_stop_cut_cells_are_not_measured_and_the_rest_keep_their_values(tmp_path):
    def measured(name, image, labels):
        job = ImageJob(name, *(tmp_path / f"{name}{end}" for end in (".tif", "_mask.png")))
        cv2.imwrite(str(job.image), (image * 4000).astype(np.uint16))
        cv2.imwrite(str(job.supplied_mask), labels.astype(np.uint16))
        job = ImageJob(name, job.image, job.supplied_mask, mask=tmp_path / "m.png", overlay=tmp_path / "o.jpg")
        outline_images([job], assay="cell", model=None, device="cpu", batch_size=1)
        return measure_images([job], assay="cell").query("status == 'ok'").set_index("object")

    plain, behind = measured("plain", *cells()), measured("stop", *stopped(*cells()))
    assert 20 < len(behind) < len(plain)
    np.testing.assert_array_equal(behind["area"], plain.loc[behind.index, "area"])
    np.testing.assert_allclose(behind["intensity_mean"], plain.loc[behind.index, "intensity_mean"], rtol=0.05)
