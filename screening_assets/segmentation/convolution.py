"""A convolution layer for the CPU, which keeps 6 pixels by 16 channels of its result in the processor's registers.

A matrix product would first have to copy each pixel's neighbourhood, which for so few channels costs as much as the
arithmetic. Numba's own vectoriser spills so large a block, so the vectors are spelt out, for LLVM to fit to any
processor.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from screening_assets.compiled import compiled

_LANES, _PIXELS = 16, 6
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)


class Layer(NamedTuple):
    """Weights in the order in which they are used: by blocks of output channels."""

    kernel: np.ndarray
    bias: np.ndarray
    size: int
    width: int

    @classmethod
    def of(cls, kernel: np.ndarray, bias: np.ndarray) -> "Layer":
        """From Keras's size × size × inputs × outputs."""
        size, _, _, width = kernel.shape
        spare = (0, -width % _LANES)
        blocks = np.pad(kernel.reshape(-1, width), [(0, 0), spare]).reshape(kernel.size // width, -1, _LANES)
        return cls(
            blocks.swapaxes(0, 1).astype(np.float32).ravel(), np.pad(bias, spare).astype(np.float32), size, width
        )


def convolve(x: np.ndarray, layer: Layer, *, stride: int = 1, rectify: bool = True) -> np.ndarray:
    """Keras's "same" convolution of a height × width × channels array whose sides are multiples of the stride."""
    height, width, channels = x.shape
    if layer.kernel.size != layer.size**2 * channels * len(layer.bias) or height % stride or width % stride:
        raise ValueError(f"The layer does not fit an input of the shape {x.shape}.")
    shape = (height // stride, width // stride, len(layer.bias))
    # A row's last block may run on into the next row, which is written later, or into these spare pixels.
    out = np.empty((shape[0] * shape[1] + _PIXELS) * shape[2], np.float32)
    rows = np.zeros((layer.size, (width + stride * _PIXELS + layer.size) * channels), np.float32)
    flat = np.require(x, np.float32, ["C", "W"]).reshape(height, -1)
    _convolve(flat, channels, layer.kernel, layer.bias, stride, np.float32(0 if rectify else -np.inf), rows, out)
    return out[: -_PIXELS * shape[2]].reshape(shape)[..., : layer.width]


class _Lanes(types.Type):
    """Sixteen floats, as one value."""


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes("Lanes")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first two arguments name: a contiguous array, and a place in its flat form."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))


@intrinsic
def _load(typing: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(address, align=4)

    return _lanes(array, types.intp), build


@intrinsic
def _add_product(typing: Any, array: Any, at: Any, weights: Any, total: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = _spread(builder, builder.load(_address(context, builder, signature, arguments)))
        fused = get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), "llvm.fmuladd.v16f32")
        return builder.call(fused, [value, *arguments[2:]])

    return _lanes(array, types.intp, weights, total), build


@intrinsic
def _store_at_least(typing: Any, array: Any, at: Any, values: Any, floor: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, floor = arguments[2], _spread(builder, arguments[3])
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(builder.select(builder.fcmp_ordered(">", values, floor), values, floor), address, align=4)

    return types.void(array, types.intp, values, floor), build


@compiled(error_model="numpy")
def _convolve(
    x: np.ndarray,
    channels: int,
    kernel: np.ndarray,
    bias: np.ndarray,
    stride: int,
    floor: float,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """`rows` holds the lines of `x` that one line of the result sees, between margins of zeros."""
    size, outputs, step = len(rows), len(bias), stride * channels
    margin, width, span = (size - stride) // 2, x.shape[1] // step, size * channels
    for y in range(len(x) // stride):
        top = y * stride - margin
        for line in range(top + (size - stride) * (y > 0), top + size):
            target = rows[(line + size) % size, margin * channels :]
            for k in range(x.shape[1]):
                target[k] = x[line, k] if 0 <= line < len(x) else 0
        for block in range(0, outputs, _LANES):
            for left in range(0, width, _PIXELS):
                a = b = c = d = e = f = _load(bias, block)
                for line in range(size):
                    start = (top + line + size) % size * rows.shape[1] + left * step
                    first = (block * size + line * _LANES) * span
                    for k in range(span):
                        weights, at = _load(kernel, first + k * _LANES), start + k
                        a = _add_product(rows, at, weights, a)
                        b = _add_product(rows, at + step, weights, b)
                        c = _add_product(rows, at + 2 * step, weights, c)
                        d = _add_product(rows, at + 3 * step, weights, d)
                        e = _add_product(rows, at + 4 * step, weights, e)
                        f = _add_product(rows, at + 5 * step, weights, f)
                at = (y * width + left) * outputs + block
                for pixel, values in enumerate((a, b, c, d, e, f)):
                    _store_at_least(out, at + pixel * outputs, values, floor)
