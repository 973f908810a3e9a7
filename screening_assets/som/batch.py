"""Batch training, by the rule of R's kohonen, in compiled loops."""

import numpy as np
from numba import uint64
from numpy.typing import DTypeLike

from screening_assets.compiled import compiled
from screening_assets.som.grid import Grid

_BLOCK = 256
"""Rows searched together: they and their running minima stay in the first-level cache."""
_LANES = 8
_compiled = compiled(fastmath={"contract", "nnan", "nsz"}, error_model="numpy")


def train_batch(
    data: np.ndarray, start: np.ndarray, *, grid: Grid, radii: np.ndarray, precision: DTypeLike = np.float32
) -> np.ndarray:
    """The codebook after one epoch per radius, beginning with the codebook `start`.

    In each epoch every node becomes the mean of the data weighted by exp(−d²/2r²), where d is the distance on the grid
    to a row's nearest node. A node whose weights are all zero stays put. `precision` is that of the search for the
    nearest node; the means are always taken in float64.
    """
    n, width = data.shape
    if start.shape != (grid.size, width):
        raise ValueError(f"The start must have {grid.size} rows of {width} values, not the shape {start.shape}.")
    if not (np.isfinite(data).all() and np.isfinite(start).all()):
        raise ValueError("A map cannot be trained on missing or infinite values.")
    # Centred, so that the search keeps its precision while a wide radius holds every node close to the mean.
    centre = data.mean(axis=0, dtype=float)
    codebook = np.ascontiguousarray(start - centre)
    # The column of ones makes the sum of a node's rows carry their count.
    rows = np.ones((n, width + 1))
    rows[:, :width] = data - centre
    padded = np.zeros((n + -n % _BLOCK, width), precision)
    padded[:n] = rows[:, :width]
    blocks = padded.reshape(-1, _BLOCK, width).transpose(0, 2, 1).copy().reshape(-1, width * _BLOCK)

    # The Gaussian is the product of one in x, tabulated by half columns, and one in y, tabulated by rows.
    decay = -0.5 / np.asarray(radii, float)[:, None] ** 2
    along = np.exp(decay * grid.shortest(np.arange(2 * grid.columns) / 2, axis=0) ** 2)
    across = np.exp(decay * grid.shortest(np.arange(grid.rows) * grid.row_pitch, axis=1) ** 2)

    # The search takes nodes four at a time. Those that fill up the last four can never win.
    probes = np.zeros((grid.size + -grid.size % 4, width + 1), precision)
    probes[grid.size :, width] = np.finfo(probes.dtype).max
    search = probes, np.empty(_BLOCK, precision), np.empty(_BLOCK, np.int32)
    sums, lines = np.empty((grid.rows, grid.columns * (width + 1))), np.empty((3, grid.columns * (width + 1)))
    # A tuple's length is known to the compiler, which can then unroll the loops over features.
    _train(rows, blocks, codebook, along, across, int(grid.hexagonal), search, sums, lines, (0,) * width)
    return codebook + centre


@_compiled
def _train(
    rows: np.ndarray,
    blocks: np.ndarray,
    codebook: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    hexagonal: int,
    search: tuple[np.ndarray, np.ndarray, np.ndarray],
    sums: np.ndarray,
    lines: np.ndarray,
    features: tuple[int, ...],
) -> None:
    """One function, with no allocation and no slices, because each of those adds to the time numba takes to compile."""
    probes, lowest, nearest = search
    width = len(features)
    stride = width + 1
    columns = along.shape[1] // 2
    for epoch in range(len(along)):
        # The nearest node w to x has the lowest |w|²/2 − x·w.
        for node in range(len(codebook)):
            norm = 0.0
            for f in range(width):
                probes[node, f] = -codebook[node, f]
                norm += codebook[node, f] * codebook[node, f]
            probes[node, width] = norm / 2
        for k in range(sums.size):
            sums.flat[k] = 0

        # Add each row of data to the sum of its nearest node.
        for block in range(len(blocks)):
            count = min(_BLOCK, len(rows) - block * _BLOCK)
            for i in range(_BLOCK):
                lowest[i] = np.inf
            for j in range(0, len(probes), 4):
                for i in range(count + -count % _LANES):
                    a, b, c, d = probes[j, width], probes[j + 1, width], probes[j + 2, width], probes[j + 3, width]
                    for f in range(width):
                        x = blocks[block, f * _BLOCK + i]
                        a += x * probes[j, f]
                        b += x * probes[j + 1, f]
                        c += x * probes[j + 2, f]
                        d += x * probes[j + 3, f]
                    low, best = lowest[i], nearest[i]
                    best, low = np.int32(j) if a < low else best, min(a, low)
                    best, low = np.int32(j + 1) if b < low else best, min(b, low)
                    best, low = np.int32(j + 2) if c < low else best, min(c, low)
                    nearest[i], lowest[i] = np.int32(j + 3) if d < low else best, min(d, low)
            for i in range(count):
                for f in range(stride):
                    sums.flat[uint64(nearest[i] * stride + f)] += rows[block * _BLOCK + i, f]

        for row in range(len(sums)):
            # Blur the sums in y: line 0 takes the rows that are aligned with this one, line 1 the shifted ones.
            for k in range(lines.size):
                lines.flat[k] = 0
            for other in range(len(sums)):
                weight, side = across[epoch, abs(row - other)], (row + other) & hexagonal
                for k in range(columns * stride):
                    lines[side, k] += weight * sums[other, k]
            # Blur both in x, into line 2. Unsigned indices spare the test for negative ones, which bars vectorising.
            for side in range(1 + hexagonal):
                for offset in range(1 - columns, columns):
                    weight = along[epoch, abs(2 * offset + side * (1 - 2 * (row & 1)))]
                    to, origin = uint64(max(offset, 0) * stride), uint64(max(-offset, 0) * stride)
                    for step in range(uint64((columns - abs(offset)) * stride)):
                        lines[2, to + step] += weight * lines[side, origin + step]
            for column in range(columns):
                total = lines[2, column * stride + width]
                if total > 0:
                    for f in range(width):
                        codebook[row * columns + column, f] = lines[2, column * stride + f] / total
