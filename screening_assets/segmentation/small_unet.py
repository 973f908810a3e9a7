"""The bundled network's wiring, and its forward pass in NumPy.

Keras trains it and runs it on a GPU. On a CPU the same weights run as fast here, without the seconds and the
memory that importing TensorFlow costs every worker.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

NORM_EPSILON = 1e-3
_WIDTHS = (16, 32, 64, 80, 80)
_CACHED_VALUES = 96_000


def wire(image: Any, convolve: Callable[[Any, str, int, int, int], Any], upsample: Callable[[Any], Any]) -> Any:
    """A strided U-Net up to its head, from `convolve(x, name, width, size, stride)` and a 2× `upsample`."""
    x = convolve(convolve(image, "down0", _WIDTHS[0], 4, 2), "encode0", _WIDTHS[0], 3, 1)
    skips = []
    for level, width in enumerate(_WIDTHS[1:], start=1):
        skips.append(x)
        x = convolve(x, f"down{level}", width, 3, 2)
        x = x + convolve(x, f"encode{level}", width, 3, 1)
    for level in reversed(range(len(skips))):
        x = upsample(convolve(x, f"up{level}", _WIDTHS[level], 1, 1)) + skips[level]
        x = convolve(x, f"decode{level}", _WIDTHS[level], 3, 1)
    return x


def forward(weights: Mapping[str, np.ndarray], image: np.ndarray) -> np.ndarray:
    """The network's output for one height × width × 2 input whose sides are multiples of 32."""

    def convolve(x: np.ndarray, name: str, width: int, size: int, stride: int) -> np.ndarray:
        gain = weights[f"{name}_norm/gamma"] / np.sqrt(weights[f"{name}_norm/moving_variance"] + NORM_EPSILON)
        x = _convolve(x, weights[f"{name}/kernel"] * gain, stride)
        x += weights[f"{name}_norm/beta"] - gain * weights[f"{name}_norm/moving_mean"]
        return np.maximum(x, 0, out=x)

    features = wire(image, convolve, lambda x: x.repeat(2, axis=1).repeat(2, axis=0))
    return _convolve(features, weights["head/kernel"], 1) + weights["head/bias"]


def _convolve(x: np.ndarray, kernel: np.ndarray, stride: int) -> np.ndarray:
    """Keras's "same" convolution, as matrix products over strips of rows that fit in the processor's cache."""
    size, _, channels, width = kernel.shape
    padding = size - stride
    x = np.pad(x, [(padding // 2, padding - padding // 2)] * 2 + [(0, 0)])
    windows = sliding_window_view(x, (size, size, channels))[::stride, ::stride, 0]
    matrix = kernel.reshape(-1, width)
    result = np.empty((*windows.shape[:2], width), np.float32)
    rows = max(1, max(_CACHED_VALUES // len(matrix), 256) // windows.shape[1])
    for top in range(0, len(result), rows):
        strip = np.ascontiguousarray(windows[top : top + rows]).reshape(-1, len(matrix))
        np.matmul(strip, matrix, out=result[top : top + rows].reshape(-1, width))
    return result
