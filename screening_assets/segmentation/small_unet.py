"""The bundled network's wiring, which Keras and ONNX Runtime both follow."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

NORM_EPSILON = 1e-3
_WIDTHS = (16, 32, 64, 80, 80)


def is_refined(weights: Mapping[str, np.ndarray]) -> bool:
    """Whether the weights hold the decoder's residual layers, which not every model has."""
    return "refine1/kernel" in weights


def wire(
    image: Any,
    *,
    layer: Callable[[Any, str, int, int, int], Any],
    add: Callable[[Any, Any], Any],
    double: Callable[[Any], Any],
    refined: bool,
) -> Any:
    """A strided U-Net up to its head, from `layer(x, name, width, size, stride)`, a sum and a doubling of the sides."""
    x = layer(layer(image, "down0", _WIDTHS[0], 4, 2), "encode0", _WIDTHS[0], 3, 1)
    skips = []
    for level, width in enumerate(_WIDTHS[1:], start=1):
        skips.append(x)
        x = layer(x, f"down{level}", width, 3, 2)
        x = add(x, layer(x, f"encode{level}", width, 3, 1))
    for level in reversed(range(len(skips))):
        if refined:
            x = add(x, layer(x, f"refine{level + 1}", _WIDTHS[level + 1], 3, 1))
        x = add(double(layer(x, f"up{level}", _WIDTHS[level], 1, 1)), skips[level])
        x = layer(x, f"decode{level}", _WIDTHS[level], 3, 1)
    return x
