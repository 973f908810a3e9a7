"""The bundled network's wiring, and its forward pass on the CPU.

Keras trains it and runs it on a GPU. On a CPU the same weights run faster here, without the seconds and the
memory that importing TensorFlow costs every worker.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from screening_assets.segmentation.convolution import Layer, convolve

NORM_EPSILON = 1e-3
_WIDTHS = (16, 32, 64, 80, 80)


def wire(image: Any, layer: Callable[[Any, str, int, int, int], Any], join: Callable[[Any, Any], Any]) -> Any:
    """A strided U-Net up to its head, from `layer(x, name, width, size, stride)` and `join(coarse, fine)`.

    `join` doubles the sides of `coarse`, and adds it to `fine`.
    """
    x = layer(layer(image, "down0", _WIDTHS[0], 4, 2), "encode0", _WIDTHS[0], 3, 1)
    skips = []
    for level, width in enumerate(_WIDTHS[1:], start=1):
        skips.append(x)
        x = layer(x, f"down{level}", width, 3, 2)
        x = x + layer(x, f"encode{level}", width, 3, 1)
    for level in reversed(range(len(skips))):
        x = join(layer(x, f"up{level}", _WIDTHS[level], 1, 1), skips[level])
        x = layer(x, f"decode{level}", _WIDTHS[level], 3, 1)
    return x


class SmallUnet:
    """The network with given weights, its normalisations folded into its kernels."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._layers = {"head": Layer.of(weights["head/kernel"], weights["head/bias"])}
        for name in (key.removesuffix("_norm/gamma") for key in weights if key.endswith("_norm/gamma")):
            gain = weights[f"{name}_norm/gamma"] / np.sqrt(weights[f"{name}_norm/moving_variance"] + NORM_EPSILON)
            bias = weights[f"{name}_norm/beta"] - gain * weights[f"{name}_norm/moving_mean"]
            self._layers[name] = Layer.of(weights[f"{name}/kernel"] * gain, bias)

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The output for each height × width × 2 input, whose sides are multiples of 32."""
        return [convolve(wire(x, self._layer, _join), self._layers["head"], rectify=False) for x in inputs]

    def _layer(self, x: np.ndarray, name: str, width: int, size: int, stride: int) -> np.ndarray:
        return convolve(x, self._layers[name], stride=stride)


def _join(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    pairs_of_rows = fine.reshape(len(coarse), 2, -1)
    pairs_of_rows += coarse.repeat(2, axis=1).reshape(len(coarse), 1, -1)
    return pairs_of_rows.reshape(fine.shape)
