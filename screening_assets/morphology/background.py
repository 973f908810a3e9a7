"""Intensities relative to the background, so that lamp, exposure and vignetting leave no trace in a cell's values."""

import numpy as np

_BLOCKS = 12
_SAMPLES_PER_BLOCK_SIDE = 16
_DEGREE = 4


def flatten_background(image: np.ndarray, labels: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
    """Divide an image by a smooth surface fitted between its cells, less any `hidden` pixels. The background becomes 1.

    An image whose background was already subtracted has no level to divide by; its own SD is the unit instead.
    """
    image = np.asarray(image, dtype=np.float32)
    levels, weights = _block_medians(image, labels if hidden is None else labels + hidden)
    if levels.min() > 0 and image.min() >= 0:
        return image / np.exp(_surface(np.log(levels), weights, image.shape))
    return 1 + (image - _surface(levels, weights, image.shape)) / (image.std() or np.float32(1))


def _block_medians(image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's median outside cells, and its share of such pixels. A confluent block gives its plain median."""
    samples = _BLOCKS * _SAMPLES_PER_BLOCK_SIDE
    grid = np.ix_(*(((np.arange(samples) + 0.5) * side / samples).astype(int) for side in image.shape))
    values, free = (
        array.reshape((_BLOCKS, _SAMPLES_PER_BLOCK_SIDE) * 2).swapaxes(1, 2).reshape(_BLOCKS**2, -1)
        for array in (image[grid], labels[grid] <= 0)
    )
    share = free.mean(axis=1)
    used = free | (share == 0)[:, None]
    ordered = np.sort(np.where(used, values, np.inf), axis=1)
    return ordered[np.arange(len(ordered)), used.sum(axis=1) // 2].astype(np.float64), share + 0.01


def _surface(levels: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A polynomial through the blocks. Reweighting keeps a scale bar or a well rim from bending it."""

    def basis(points: int) -> np.ndarray:
        return np.polynomial.legendre.legvander((np.arange(points) + 0.5) * 2 / points - 1, _DEGREE)

    terms = np.add.outer(np.arange(_DEGREE + 1), np.arange(_DEGREE + 1)) <= _DEGREE
    design = np.kron(basis(_BLOCKS), basis(_BLOCKS))[:, terms.ravel()]
    trust = weights
    for _ in range(3):
        weighted = design.T * trust
        fitted = np.linalg.solve(weighted @ design, weighted @ levels)
        error = np.abs(levels - design @ fitted)
        trust = weights / np.clip(error / (3 * np.median(error) + 1e-9), 1, 100) ** 2
    coefficients = np.zeros(terms.shape)
    coefficients[terms] = fitted
    return (basis(shape[0]) @ coefficients).astype(np.float32) @ basis(shape[1]).T.astype(np.float32)
