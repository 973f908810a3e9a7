import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from screening_assets.segmentation.convolution import Layer, convolve


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (3, 2), (4, 2)])
def test_any_shape_gives_the_sum_over_each_window(size, stride):
    rng = np.random.default_rng([size, stride])
    for _ in range(40):
        height, width, inputs, outputs = rng.integers(1, [6, 15, 20, 40])
        x = rng.normal(size=(height * stride, width * stride, inputs)).astype(np.float32)
        kernel, bias = rng.normal(size=(size, size, inputs, outputs)), rng.normal(size=outputs)
        before = (size - stride) // 2
        padded = np.pad(x, [(before, size - stride - before)] * 2 + [(0, 0)])
        windows = sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]
        expected = np.einsum("yxcij,ijco->yxo", windows, kernel) + bias
        layer = Layer.of(kernel, bias)
        np.testing.assert_allclose(convolve(x, layer, stride=stride, rectify=False), expected, atol=1e-4)
        np.testing.assert_allclose(convolve(x, layer, stride=stride), expected.clip(0), atol=1e-4)


@pytest.mark.parametrize("shape", [(4, 4, 3), (4, 5, 2), (3, 4, 2)])
def test_an_input_that_does_not_fit_the_layer_is_refused(shape):
    with pytest.raises(ValueError, match="does not fit"):
        convolve(np.zeros(shape), Layer.of(np.zeros((3, 3, 2, 16)), np.zeros(16)), stride=2)
