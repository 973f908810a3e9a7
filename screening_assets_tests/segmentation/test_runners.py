import errno

import numpy as np
import pytest

from screening_assets.segmentation import Segmenter, bundled_model
from screening_assets.segmentation.keras_runner import KerasRunner
from screening_assets.segmentation.model import read_weights
from screening_assets.segmentation.onnx_runner import OnnxRunner
from screening_assets_tests.segmentation.scenes import ASSAYS, sample

INPUTS = list(np.random.default_rng(0).standard_normal((5, 64, 96, 2), np.float32))


@pytest.mark.parametrize("assay", ASSAYS)
def test_keras_in_batches_gives_the_masks_of_the_cpu_path(assay):
    image, _ = sample(assay)
    images = [image, image[::-1], image[:200, :250]]
    on_cpu, in_keras = (Segmenter(bundled_model(assay), device="cpu") for _ in range(2))
    in_keras._run = KerasRunner("small", read_weights(bundled_model(assay)), device="cpu", batch_size=3)
    in_keras._batch_size = 3
    for found, expected in zip(in_keras.segment_many(images), on_cpu.segment_many(images), strict=True):
        assert found.max() == expected.max() > 0
        assert np.count_nonzero(found != expected) <= 5


def test_a_stored_model_without_the_refining_layers_runs_alike_on_both_paths():
    weights = {name: value for name, value in read_weights(bundled_model("cell")).items() if "refine" not in name}
    in_keras = KerasRunner("small", weights, device="cpu", batch_size=8)
    np.testing.assert_allclose(in_keras(INPUTS), OnnxRunner(weights)(INPUTS), atol=1e-3)


def test_the_batch_shrinks_while_memory_is_short_and_then_grows_back():
    weights = read_weights(bundled_model("cell"))
    runner = KerasRunner("small", weights, device="cpu", batch_size=4)
    room, sizes, on_cpu = 2, [], OnnxRunner(weights)

    def cramped(batch):
        if len(batch) > room:
            raise RuntimeError("RESOURCE_EXHAUSTED: out of memory")
        sizes.append(len(batch))
        return on_cpu(list(batch))

    runner.network.predict_on_batch = cramped
    np.testing.assert_equal(runner(INPUTS), on_cpu(INPUTS))
    assert sizes == [2, 2, 1]

    room = 0
    with pytest.raises(OSError, match="out of memory") as raised:
        runner(INPUTS)
    assert raised.value.errno == errno.ENOMEM

    room = 4
    for _ in range(100):
        runner(INPUTS[:1])
    runner(INPUTS)
    assert sizes[-2:] == [4, 1]
