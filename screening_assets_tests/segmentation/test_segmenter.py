import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from screening_assets.errors import InputError, UsageError
from screening_assets.ingest.images.pixels import read_image
from screening_assets.segmentation import Segmenter, bundled_model, devices, load_segmenter, score_masks
from screening_assets.segmentation.evaluation import score_models
from screening_assets.segmentation.labelled import find_examples
from screening_assets.segmentation.model import WEIGHTS_FILE, read_weights, write_weights
from screening_assets.segmentation.onnx_runner import OnnxRunner
from screening_assets.segmentation.overlay import draw_overlay
from screening_assets.segmentation.scaling import clean
from screening_assets.segmentation.tiling import run_tiled
from screening_assets.simulate.spheroid_images import Look, render_spheroids
from screening_assets_tests.segmentation.scenes import ASSAYS, cells, sample, segmenter, spheroid


@pytest.mark.parametrize(("diameter", "side"), [(15, 150), (20, 900), (120, 150), (300, 1100), (2000, 2400)])
def test_a_spheroid_of_any_size_is_found(diameter, side):
    image, truth = spheroid(diameter, side)
    found = segmenter("spheroid").segment(image)
    assert found.max() == 1
    assert score_masks(truth, found)["dice"] > (0.85 if diameter < 50 else 0.97)


def solidity(labels):
    return np.count_nonzero(labels) / cv2.contourArea(cv2.convexHull(np.argwhere(labels)))


@pytest.mark.parametrize("form", [{}, {"buds": 9, "roughness": 0.05}, {"lobes": 0.25}])
def test_an_outline_keeps_its_solidity(form):
    image, truth = spheroid(300, 900, **form)
    assert solidity(segmenter("spheroid").segment(image)) == pytest.approx(solidity(truth), abs=0.02)


@pytest.mark.parametrize(("diameter", "side", "spikes"), [(350, 900, 20), (200, 600, 16), (90, 260, 14)])
def test_thin_spikes_are_followed_to_their_tips(diameter, side, spikes):
    image, truth = spheroid(diameter, side, spikes=spikes)
    assert solidity(truth) < 0.75
    assert solidity(segmenter("spheroid").segment(image)) == pytest.approx(solidity(truth), abs=0.05)


@pytest.mark.parametrize("width", [0.03, 0.2, 0.5, 0.9, 1.15])
def test_a_plain_disc_of_any_size_is_found(width):
    truth = cv2.circle(np.zeros((1000, 1000), np.int32), (500, 500), round(500 * width), 1, -1)
    found = segmenter("spheroid").segment(np.where(truth, 60, 190))
    assert found.max() == 1
    assert score_masks(truth, found)["dice"] > 0.93


@pytest.mark.parametrize("seed", range(4))
def test_an_elongated_aggregate_with_a_waist_is_one_object(seed):
    image, truth = spheroid(100, 400, seed=seed, elongation=4, waist=0.3, bend=0.2)
    assert score_masks(truth, segmenter("spheroid").segment(image))["f1"] == 1


def test_a_bright_spheroid_on_a_dark_field_is_found():
    image, truth = spheroid(150, 500, Look(absorption=-1.5, core=0, rim=0, halo=0))
    assert score_masks(truth, segmenter("spheroid").segment(image))["dice"] > 0.95


@pytest.mark.parametrize("occupied", [True, False])
def test_a_well_rim_and_a_scale_bar_are_no_objects(occupied):
    image, truth = spheroid(110, 700)
    if not occupied:
        truth[:] = 0
        image = render_spheroids(truth, rng=np.random.default_rng(0))
    image *= 0.05 + 0.95 * cv2.circle(np.zeros_like(image), (350, 350), 335, 1, -1)
    image[670:680, 20:120] = 1
    assert score_masks(truth, segmenter("spheroid").segment(image))["f1"] == 1


@pytest.mark.parametrize("zoom", [0.5, 1, 2, 4])
def test_touching_cells_are_separated_at_any_magnification(zoom):
    image, truth = cells()
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    truth = cv2.resize(truth, image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    assert score_masks(truth, segmenter("cell").segment(image))["f1"] > 0.85


@pytest.mark.parametrize("assay", ASSAYS)
def test_frames_with_nothing_in_them_give_no_objects(assay):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(400, 520))
    vignette = np.outer(np.hanning(800)[200:600], np.hanning(1040)[260:780])
    frames = {
        "blank": np.zeros((400, 520)),
        "noise": noise,
        "saturated": np.minimum(noise + 258, 255).round(),
        "dark": rng.poisson(0.05, (400, 520)),
        "vignette": (200 * vignette + noise).round(),
        "clean vignette": (200 * vignette).round(),
        "hot pixel": np.pad([[4095]], 150),
        "missing": np.full((50, 50), np.nan),
        "tiny": noise[:1, :3],
        "sliver": noise[:2],
    }
    assert [name for name, frame in frames.items() if segmenter(assay).segment(frame).any()] == []


def test_fine_detail_that_averages_out_is_not_taken_for_noise():
    detail = np.random.default_rng(0).normal(size=(320, 320)) * np.where(cells()[1], 1, 0.1)
    assert clean(detail.astype(np.float32)).any()


@pytest.mark.parametrize("assay", ASSAYS)
def test_bit_depth_gain_and_offset_change_nothing(assay):
    image = (sample(assay)[0] * 255).astype(np.uint8)
    expected = segmenter(assay).segment(image)
    assert expected.dtype == np.int32 and expected.any()
    for variant in (image.astype(np.uint16) * 257, image.astype(np.uint16) * 16 + 100, image / 256):
        np.testing.assert_array_equal(segmenter(assay).segment(variant), expected)


@pytest.mark.parametrize("assay", ASSAYS)
def test_a_few_hot_pixels_change_little(assay):
    image, _ = sample(assay)
    spoilt = image.copy()
    spoilt[[5, 100, 250], [7, 20, 280]] = 60
    assert score_masks(segmenter(assay).segment(image), segmenter(assay).segment(spoilt))["dice"] > 0.98


def test_batches_and_threads_give_the_result_of_one_by_one():
    images = [spheroid(60, 200)[0], np.zeros((30, 30)), spheroid(200, 450)[0], spheroid(40, 200)[0]]
    expected = [segmenter("spheroid").segment(image) for image in images]
    batched = Segmenter(bundled_model("spheroid"), device="cpu")
    batched._batch_size = 3
    with ThreadPoolExecutor(3) as pool:
        for results in (batched.segment_many(images), pool.map(batched.segment, images)):
            for found, wanted in zip(results, expected, strict=True):
                np.testing.assert_array_equal(found, wanted)


def test_images_are_read_only_a_little_ahead_and_their_errors_come_through():
    drawn = []

    def images():
        for number in range(10):
            drawn.append(number)
            yield np.zeros((8, 8))
        raise InputError("truncated")

    results = segmenter("cell").segment_many(images())
    next(results)
    assert len(drawn) <= 2
    with pytest.raises(InputError, match="truncated"):
        list(results)


def test_tiles_leave_no_seams():
    weights = read_weights(bundled_model("cell"))
    image = np.random.default_rng(0).normal(size=(700, 800, 2)).astype(np.float32)
    sides = []

    def run(inputs):
        sides.append(max(inputs[0].shape))
        return OnnxRunner(weights)(inputs)

    (tiled,) = run_tiled(run, [image], tile_px=640, batch_size=2)
    assert max(sides) <= 640
    np.testing.assert_allclose(tiled, run_tiled(run, [image], tile_px=1024, batch_size=1)[0], atol=1e-3)


def test_a_changed_model_is_loaded_again(tmp_path):
    model = shutil.copytree(bundled_model("spheroid"), tmp_path / "model")
    image, _ = sample("spheroid")
    assert load_segmenter(model) is load_segmenter(model)
    assert load_segmenter(model).segment(image).any()
    weights = read_weights(model)
    write_weights(model, weights | {"head/bias": weights["head/bias"] - 100})
    assert not load_segmenter(model).segment(image).any()


def test_threads_that_ask_for_a_model_at_once_share_one_network(tmp_path, monkeypatch):
    built = []

    def slowly(weights):
        built.append(weights)
        time.sleep(0.05)

    monkeypatch.setattr("screening_assets.segmentation.segmenter.OnnxRunner", slowly)
    model = shutil.copytree(bundled_model("cell"), tmp_path / "model")
    with ThreadPoolExecutor(8) as pool:
        loaded = set(pool.map(lambda _: load_segmenter(model, device="cpu"), range(8)))
    assert len(built) == len(loaded) == 1


def test_a_missing_or_damaged_model_is_named(tmp_path):
    with pytest.raises(UsageError, match="is not a model"):
        load_segmenter(tmp_path)
    model = shutil.copytree(bundled_model("cell"), tmp_path / "model")
    (model / WEIGHTS_FILE).write_bytes(b"half")
    with pytest.raises(UsageError, match="missing or damaged"):
        Segmenter(model)


def test_asking_for_an_absent_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(devices, "_has_driver", lambda: False)
    assert Segmenter(bundled_model("cell")).device == "cpu"
    with pytest.raises(UsageError, match="no GPU"):
        Segmenter(bundled_model("cell"), device="gpu")


def test_the_bundled_networks_are_small_and_need_no_tensorflow_on_a_cpu():
    assert all((bundled_model(assay) / WEIGHTS_FILE).stat().st_size < 5e6 for assay in ASSAYS)
    script = (
        "import sys, numpy; from screening_assets.segmentation import *;"
        "Segmenter(bundled_model('cell'), device='cpu').segment(numpy.eye(40)); print('keras' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_an_overlay_colours_the_outline_and_fits_its_limit():
    labels = np.zeros((400, 800), np.int32)
    labels[100:300, 200:600] = 5
    picture = draw_overlay(np.zeros((400, 800)), labels, max_side=200)
    coloured = np.argwhere(np.ptp(picture, axis=2) > 0)
    assert picture.shape == (100, 200, 3)
    assert (*coloured.min(axis=0), *coloured.max(axis=0)) == (25, 50, 74, 149)


@pytest.mark.parametrize(
    ("assay", "name", "metric", "least"),
    [
        ("spheroid", "organoid_id", "dice", 0.80),
        ("cell", "usiigaci/test", "f1", 0.75),
        ("cell", "bbbc030/test", "f1", 0.90),
        ("cell", "livecell", "f1", 0.50),
    ],
)
def test_public_test_sets(real_data, assay, name, metric, least):
    scores = score_models(assay, {"bundled": bundled_model(assay)}, find_examples(real_data / assay / name))
    assert not scores["trained_on"].any()
    assert scores[metric].mean() >= least


def test_real_single_spheroids_are_the_main_object_in_their_frames(real_data):
    def centred(path):
        labels = segmenter("spheroid").segment(read_image(path))
        main = labels == np.bincount(labels.ravel(), labels.ravel() > 0).argmax()
        return labels.any() and abs(np.argwhere(main).mean(axis=0) / labels.shape - 0.5).max() < 0.25

    assert sum(map(centred, (real_data / "spheroid/droplet").glob("*.tiff"))) >= 48
    assert sum(map(centred, (real_data / "spheroid/brain").iterdir())) == 6
