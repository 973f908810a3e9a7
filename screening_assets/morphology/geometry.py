"""Shape measurements of labelled objects, in pixels. Each object is measured within its own bounding box."""

import numpy as np

from screening_assets.compiled import compiled

_GAUSSIAN = np.exp(-0.5 * (np.arange(-12, 13) / 2.0) ** 2) / (2.0 * np.sqrt(2 * np.pi))
_SMOOTHING = 2 * np.pad(_GAUSSIAN, 12) - np.convolve(_GAUSSIAN, _GAUSSIAN)
"""A Gaussian of 2 px. Smoothing the residual too, and adding it back, undoes the shrinkage of curved stretches."""


def measure_shapes(labels: np.ndarray) -> dict[str, np.ndarray]:
    """Measure every positive label of a 2-D image, with scikit-image's definitions.

    Returns arrays in order of label: `label`; the bounding box `top`, `left`, `bottom`, `right` (the last two are
    exclusive); `area`, `centroid_y`, `centroid_x`, `major_axis_length`, `minor_axis_length`, `eccentricity`,
    `perimeter` and `convex_area`. That perimeter runs through pixel centres; see `outline_length` for an unbiased one.
    """
    labels = np.ascontiguousarray(labels, dtype=np.int32)
    highest = int(labels.max(initial=0))
    if highest > labels.size:
        # Tables are indexed by label, so sparse numbering would otherwise set the memory used.
        names = np.unique(labels[labels > 0])
        shapes = measure_shapes(np.searchsorted(names, labels, side="right"))
        return shapes | {"label": names.astype(np.int64)}
    boxes = _bounding_boxes(labels, highest)
    present = np.flatnonzero(boxes[:, 2] > 0)
    boxes = boxes[present]
    area, y, x, yy, xx, xy, perimeter, convex_area = _measure(labels, present, boxes).T
    middle, spread = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    major, minor = middle + spread, np.maximum(middle - spread, 0)
    return {
        "label": present,
        **dict(zip(("top", "left", "bottom", "right"), boxes.T, strict=True)),
        "area": area,
        "centroid_y": y,
        "centroid_x": x,
        "major_axis_length": 4 * np.sqrt(major),
        "minor_axis_length": 4 * np.sqrt(minor),
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones_like(major), where=major > 0)),
        "perimeter": perimeter,
        "convex_area": convex_area,
    }


def outline_length(contour: np.ndarray) -> float:
    """The length of the smooth outline that a contour's pixel staircase samples.

    `contour` is every boundary pixel in order, as `cv2.findContours` gives it with `CHAIN_APPROX_NONE`, for an object
    or for a hole. A disc's circularity, 4π × pixel count / length², is within 0.02 of 1 from a radius of 10 px up.
    """
    points = np.ascontiguousarray(contour, np.float64).view(np.complex128).ravel()
    # Round the closed outline, and one point further.
    reach = len(_SMOOTHING) // 2
    smooth = np.convolve(points.take(np.arange(-reach, len(points) + reach + 1), mode="wrap"), _SMOOTHING, "valid")
    length = np.abs(smooth[1:] - smooth[:-1]).sum()
    # Boundary pixels' centres lie on average √2/π px from the true edge. OpenCV winds holes the other way round.
    is_hole = np.vdot(smooth[:-1], smooth[1:]).imag > 1e-6
    return float(length + (-1 if is_hole else 1) * 2 * np.sqrt(2))


@compiled()
def _bounding_boxes(labels: np.ndarray, highest: int) -> np.ndarray:
    boxes = np.zeros((highest + 1, 4), np.int64)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label <= 0:
                continue
            if boxes[label, 2] == 0:
                boxes[label, 0] = y
                boxes[label, 1] = x
            boxes[label, 1] = min(boxes[label, 1], x)
            boxes[label, 2] = y + 1
            boxes[label, 3] = max(boxes[label, 3], x + 1)
    return boxes


@compiled()
def _measure(labels: np.ndarray, present: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    out = np.empty((len(present), 8))
    for i in range(len(present)):
        top, left = boxes[i, 0], boxes[i, 1]
        height, width = boxes[i, 2] - top, boxes[i, 3] - left
        inside = np.zeros((height + 2, width + 2), np.uint8)
        # Per row, the first column and minus the last, so that both sides of the hull are lower envelopes.
        ends = np.empty((2, height), np.int64)
        n = sy = sx = syy = sxx = sxy = 0.0
        for y in range(height):
            count = total = squares = 0
            first, last = width, -width
            for x in range(width):
                if labels[top + y, left + x] == present[i]:
                    inside[y + 1, x + 1] = 1
                    count += 1
                    total += x
                    squares += x * x
                    first = min(first, x)
                    last = x
            ends[0, y], ends[1, y] = first, -last
            n += count
            sy += count * y
            sx += total
            syy += count * y * y
            sxx += squares
            sxy += total * y
        sy, sx = sy / n, sx / n
        out[i, 0], out[i, 1], out[i, 2] = n, top + sy, left + sx
        out[i, 3], out[i, 4], out[i, 5] = syy / n - sy * sy, sxx / n - sx * sx, sxy / n - sx * sy
        out[i, 6] = _perimeter(inside)
        out[i, 7] = height - _envelope_sum(ends[0], width) - _envelope_sum(ends[1], width)
    return out


@compiled()
def _perimeter(inside: np.ndarray) -> float:
    """Benkrid and Crookes's estimate, which weights each edge pixel by its neighbours on the edge."""
    edge = np.zeros(inside.shape, np.uint8)
    for y in range(1, inside.shape[0] - 1):
        for x in range(1, inside.shape[1] - 1):
            edge[y, x] = inside[y, x] & ~(inside[y - 1, x] & inside[y + 1, x] & inside[y, x - 1] & inside[y, x + 1])
    length = 0.0
    for y in range(1, inside.shape[0] - 1):
        for x in range(1, inside.shape[1] - 1):
            if edge[y, x]:
                straight = edge[y - 1, x] + edge[y + 1, x] + edge[y, x - 1] + edge[y, x + 1]
                diagonal = edge[y - 1, x - 1] + edge[y - 1, x + 1] + edge[y + 1, x - 1] + edge[y + 1, x + 1]
                if 2 <= straight <= 3 and diagonal <= 2:
                    length += 1.0
                elif (straight == 0 and diagonal == 2) or (straight == 1 and diagonal == 3):
                    length += 2**0.5
                elif straight == 1 and 1 <= diagonal <= 2:
                    length += (1 + 2**0.5) / 2
    return length


@compiled()
def _envelope_sum(ends: np.ndarray, absent: int) -> int:
    """Sum, over rows, the first column whose centre is inside the hull of the pixels' edge midpoints.

    Coordinates are doubled, which keeps the arithmetic in exact integers.
    """
    ys, xs = np.empty(2 * len(ends) + 1, np.int64), np.empty(2 * len(ends) + 1, np.int64)
    n = 0
    for y in range(-1, 2 * len(ends)):
        end = min(ends[max(y // 2, 0)], ends[min((y + 1) // 2, len(ends) - 1)])
        if end == absent:
            continue
        x = 2 * end - (1 - y % 2)
        while n >= 2 and (xs[n - 1] - xs[n - 2]) * (y - ys[n - 2]) >= (x - xs[n - 2]) * (ys[n - 1] - ys[n - 2]):
            n -= 1
        ys[n], xs[n] = y, x
        n += 1
    total = k = 0
    for y in range(0, 2 * len(ends), 2):
        while ys[k + 1] < y:
            k += 1
        rise = ys[k + 1] - ys[k]
        total -= -(xs[k] * rise + (xs[k + 1] - xs[k]) * (y - ys[k])) // (2 * rise)
    return total
