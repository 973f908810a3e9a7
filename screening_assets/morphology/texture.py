"""Pixel-by-pixel measurements of labelled objects: intensity, co-occurrence texture and the inscribed circle."""

import numpy as np

from screening_assets.compiled import compiled

GREY_LEVELS = 16


def measure_interiors(image: np.ndarray, labels: np.ndarray, shapes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Measure the pixels of each object that `geometry.measure_shapes` found.

    The co-occurrence matrix is symmetric, pools the four directions at a distance of 1 px, and counts only pairs inside
    the object. Its grey levels span the object's own range, so texture does not depend on brightness or contrast.
    `inner_radius` is the greatest distance from a pixel of the object to one outside it.
    """
    boxes = np.column_stack([shapes[side] for side in ("label", "top", "left", "bottom", "right")])
    values = _measure(np.ascontiguousarray(image, np.float32), np.ascontiguousarray(labels, np.int32), boxes)
    names = ("contrast", "correlation", "energy", "homogeneity")
    columns = ("inner_radius", "intensity_mean", "intensity_deviation", *(f"texture_{name}" for name in names))
    return dict(zip(columns, values.T, strict=True))


@compiled()
def _measure(image: np.ndarray, labels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    out = np.empty((len(boxes), 7))
    for i in range(len(boxes)):
        label, top, left = boxes[i, 0], boxes[i, 1], boxes[i, 2]
        height, width = boxes[i, 3] - top, boxes[i, 4] - left
        n, total, low, high = 0, 0.0, np.inf, -np.inf
        for y in range(top, top + height):
            for x in range(left, left + width):
                if labels[y, x] == label:
                    value = np.float64(image[y, x])
                    n += 1
                    total += value
                    low, high = min(low, value), max(high, value)
        mean, squares, span = total / n, 0.0, high - low if high > low else 1.0
        # Levels count from 1, with a margin of 0 for outside.
        levels = np.zeros((height + 2, width + 2), np.uint8)
        for y in range(height):
            for x in range(width):
                if labels[top + y, left + x] == label:
                    value = np.float64(image[top + y, left + x])
                    squares += (value - mean) * (value - mean)
                    levels[y + 1, x + 1] = 1 + min(int((value - low) / span * GREY_LEVELS), GREY_LEVELS - 1)
        out[i, 0], out[i, 1], out[i, 2] = _inner_radius(levels), mean, np.sqrt(squares / n)
        out[i, 3], out[i, 4], out[i, 5], out[i, 6] = _cooccurrence(levels)
    return out


@compiled()
def _cooccurrence(levels: np.ndarray) -> tuple[float, float, float, float]:
    counts = np.zeros((GREY_LEVELS + 1, GREY_LEVELS + 1), np.int64)
    for y in range(1, levels.shape[0] - 1):
        for x in range(1, levels.shape[1] - 1):
            level = levels[y, x]
            if level:
                counts[level, levels[y, x + 1]] += 1
                counts[level, levels[y + 1, x - 1]] += 1
                counts[level, levels[y + 1, x]] += 1
                counts[level, levels[y + 1, x + 1]] += 1
    n = first = second = contrast = energy = homogeneity = 0.0
    for a in range(1, GREY_LEVELS + 1):
        for b in range(1, GREY_LEVELS + 1):
            pairs = float(counts[a, b] + counts[b, a])
            n += pairs
            first += pairs * a
            second += pairs * a * a
            contrast += pairs * (a - b) * (a - b)
            energy += pairs * pairs
            homogeneity += pairs / (1 + (a - b) * (a - b))
    if n == 0:
        return 0.0, 1.0, 1.0, 1.0
    variance = second / n - (first / n) * (first / n)
    correlation = 1 - contrast / n / (2 * variance) if variance > 1e-12 else 1.0
    return contrast / n, correlation, np.sqrt(energy) / n, homogeneity / n


@compiled()
def _inner_radius(inside: np.ndarray) -> float:
    """The maximum of the exact distance transform. A pixel is dropped as soon as it cannot beat the best so far."""
    height, width = inside.shape
    vertical = np.zeros((height, width), np.int64)
    for y in range(1, height - 1):
        for x in range(width):
            if inside[y, x]:
                vertical[y, x] = vertical[y - 1, x] + 1
    best = 0
    for y in range(height - 2, 0, -1):
        for x in range(width):
            vertical[y, x] = min(vertical[y, x], vertical[y + 1, x] + 1)
        for x in range(1, width - 1):
            nearest, step = vertical[y, x] * vertical[y, x], 1
            while nearest > best and step * step < nearest:
                rise = min(vertical[y, x - step], vertical[y, x + step])
                nearest = min(nearest, step * step + rise * rise)
                step += 1
            best = max(best, nearest)
    return np.sqrt(best)
