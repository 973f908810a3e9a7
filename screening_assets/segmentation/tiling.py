"""Running a network over inputs of any size, in tiles of bounded size."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

Runner = Callable[[list[np.ndarray]], list[np.ndarray]]
"""Takes network inputs of one shape, and returns their outputs."""

_STRIDE_PX = 32
_MARGIN_PX = 224


def run_tiled(run: Runner, inputs: Sequence[np.ndarray], *, tile_px: int, batch_size: int) -> list[np.ndarray]:
    """Each input's output, at the network's own resolution.

    Tiles start on the network's grid and overlap by the reach of its convolutions, so they leave no seams.
    """
    padded = [np.pad(x, [(0, -side % _STRIDE_PX) for side in x.shape[:2]] + [(0, 0)], "symmetric") for x in inputs]
    by_shape = defaultdict(list)
    for index, x in enumerate(padded):
        for (rows, own_rows), (columns, own_columns) in product(*(_spans(side, tile_px) for side in x.shape[:2])):
            by_shape[x[rows, columns].shape].append((index, (rows, columns), (own_rows, own_columns)))

    outputs: dict[int, np.ndarray] = {}
    for shape, tiles in by_shape.items():
        for start in range(0, len(tiles), batch_size):
            batch = tiles[start : start + batch_size]
            for (index, box, own), tile in zip(batch, run([padded[i][box] for i, box, _ in batch]), strict=True):
                step = shape[0] // tile.shape[0]
                if index not in outputs:
                    height, width, _ = padded[index].shape
                    outputs[index] = np.empty((height // step, width // step, tile.shape[2]), np.float32)
                target = tuple(slice(kept.start // step, kept.stop // step) for kept in own)
                source = tuple(
                    slice((kept.start - span.start) // step, (kept.stop - span.start) // step)
                    for kept, span in zip(own, box, strict=True)
                )
                outputs[index][target] = tile[source]
    return [outputs[i][: -(-x.shape[0] // step), : -(-x.shape[1] // step)] for i, x in enumerate(inputs)]


def _spans(length: int, tile_px: int) -> list[tuple[slice, slice]]:
    """Along one side: equally long tiles, each with the part of it that is kept."""
    if length <= tile_px:
        return [(slice(0, length), slice(0, length))]
    count = -(-(length - 2 * _MARGIN_PX) // (tile_px - 2 * _MARGIN_PX))
    step = -(-(length - 2 * _MARGIN_PX) // (count * _STRIDE_PX)) * _STRIDE_PX
    size = step + 2 * _MARGIN_PX
    starts = [min(number * step, length - size) for number in range(count)]
    cuts = [0, *(start + _MARGIN_PX for start in starts[1:]), length]
    return [(slice(start, start + size), slice(cuts[i], cuts[i + 1])) for i, start in enumerate(starts)]
