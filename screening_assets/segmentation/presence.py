"""Whether an image shows something that its outlines miss, judged without any network.

A network that fails draws nothing, and so does a lethal drug. They are told apart by looking for bodies: patches,
enclosed by edges, that are too wide for a speck of dirt and that do not run one way, as a rim or a fibre does.
"""

from typing import NamedTuple

import cv2
import numpy as np

from screening_assets.segmentation import scaling
from screening_assets.segmentation.framing import View
from screening_assets.simulate.optics import blur

_SIDE_PX = 768
"""Larger images are reduced to this. The lengths and areas below are in the reduced image."""
_SPECK_PX = 15
_SMALLEST_BODY_PX = 450
_FEW_OBJECTS_PX = 3600
_FEW_OBJECTS_SHARE = 0.07
_SMALLEST_WELL = 0.12
"""As a share of the field."""
_MOSTLY_MISSED = 15
"""Where something was outlined, bodies must cover this many times as much, and a tenth of the field."""


class _Detail(NamedTuple):
    """An image's fine structure. `floor` is that of its quietest parts, and `noise` what the camera alone gives."""

    smooth: np.ndarray
    strength: np.ndarray
    level: float
    floor: float
    noise: float


def is_missed(view: View, labels: np.ndarray, assay: str) -> bool:
    """Whether a field of view shows cells or spheroids of which the labels hold none, or next to none."""
    outlined = np.count_nonzero(labels) / labels.size
    if not outlined:
        return shows_objects(view, assay)
    # A spheroid is often the one thing to outline in a field of loose cells, but cells are all to be outlined.
    if assay != "cell" or outlined > 0.01 or (detail := _detail(view)) is None:
        return False
    return _textured_area_px(detail) > max(_MOSTLY_MISSED * outlined, 0.1) * detail.smooth.size


def shows_objects(view: View, assay: str) -> bool:
    """Whether a field of view holds more than dirt, rims and shadows."""
    if (detail := _detail(view)) is None:
        return False
    if assay == "spheroid" and _has_lump(detail):
        return True
    return _textured_area_px(detail) > min(_FEW_OBJECTS_PX, _FEW_OBJECTS_SHARE * detail.smooth.size)


def _detail(view: View) -> _Detail | None:
    image = scaling.resize(view.image, scaling.scaled_shape(view.image.shape, min(1, _SIDE_PX / max(view.image.shape))))
    smooth = blur(image, 0.8)
    level = scaling.percentiles(abs(smooth), [75])[0] or float(abs(smooth).max())
    if min(image.shape) < 32 or not level:
        return None
    strength = np.sqrt(cv2.blur((smooth - blur(smooth, 2.2)) ** 2, (3, 3)).clip(0))
    lit = abs(smooth[::4, ::4]) >= 0.5 * level
    if view.visible is not None:
        lit &= scaling.resize_labels(view.visible.view(np.uint8), lit.shape) > 0
    if not lit.any():
        return None
    floor = np.percentile(cv2.blur(strength, (9, 9))[::4, ::4][lit], 15)
    # Immerkær's (1996) estimate of white noise, of whose SD 0.29 is left in `strength`.
    second = np.array([1, -2, 1], np.float32)
    noise = 0.29 * np.median(abs(cv2.sepFilter2D(image, -1, second, second)[::4, ::4][lit])) / (6 * 0.6745)
    return _Detail(smooth, strength, level, float(floor), float(noise))


def _textured_area_px(detail: _Detail) -> int:
    """The area of the bodies whose edges run every way, as those of cells do."""
    # A confluent field has no quiet part, so the threshold is capped.
    threshold = min(2.5 * detail.floor, max(0.012 * detail.level, 1.8 * detail.noise))
    bodies, stats = _bodies(_enclosed(detail, max(threshold, 0.005 * detail.level)), width_px=13)
    areas, soft = stats[:, cv2.CC_STAT_AREA], blur(detail.smooth, 1.0)
    dx, dy = cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)
    xx, yy, xy = (cv2.blur(product, (21, 21)) for product in (dx * dx, dy * dy, dx * dy))
    coherence = _means(bodies, np.hypot(xx - yy, 2 * xy)) / (_means(bodies, xx + yy) + 1e-30)
    contrast = np.sqrt(_means(bodies, detail.strength**2))
    stands_out = (contrast > 0.02 * detail.level) | (contrast > max(0.012 * detail.level, 5 * detail.floor))
    return int(areas[1:][((areas > _SMALLEST_BODY_PX) & (coherence < 0.7) & stands_out)[1:]].sum())


def _has_lump(detail: _Detail) -> bool:
    """Whether there is a compact body that is far darker or brighter than the field, or that has a strong outline."""
    smooth = detail.smooth
    dark, bright = smooth < 0.72 * detail.level, smooth > 1.5 * scaling.percentiles(smooth, [50])[0] + 10 * detail.noise
    # A lit well in a dark plate is a bright body too, but a large one.
    for region, largest in ((dark, 1.0), (bright, _SMALLEST_WELL)):
        bodies, stats = _bodies(region, width_px=19)
        areas, inside = stats[:, cv2.CC_STAT_AREA], _means(bodies, smooth)
        grown = cv2.dilate(bodies.astype(np.float32), np.ones((21, 21), np.uint8)).astype(np.int32)
        around = _means(np.where(region, 0, grown), smooth, len(stats))
        stands_out = abs(inside - around) > 0.2 * np.maximum(abs(inside), abs(around))
        fits = (areas > 2 * _SMALLEST_BODY_PX * min(1, smooth.size / 1e5)) & (areas < largest * smooth.size)
        if (_is_compact(bodies, stats, 6) & stands_out & fits).any():
            return True
    # A dark body that fills the frame sets the level itself, and leaves only the corners lit.
    middle = smooth[tuple(slice(side // 4, -side // 4) for side in smooth.shape)]
    if np.mean(middle < 0.6 * smooth[np.ix_([2, -3], [2, -3])].min()) > 0.9:
        return True
    bodies, stats = _bodies(_enclosed(detail, max(2.5 * detail.floor, 0.004 * detail.level)), width_px=25)
    strong = np.sqrt(_means(bodies, detail.strength**2)) > max(0.022 * detail.level, 3.5 * detail.floor)
    return bool((_is_compact(bodies, stats, 3) & strong & (stats[:, cv2.CC_STAT_AREA] > 3 * _SMALLEST_BODY_PX)).any())


def _enclosed(detail: _Detail, threshold: float) -> np.ndarray:
    """The edges that are no specks, and what they enclose unless that is as large as a well."""
    # In a clean image the faint skirt of a stark speck would be above the threshold, and make it look wide.
    nearby = cv2.dilate(detail.strength, np.ones((11, 11), np.uint8))
    edges = (detail.strength > threshold) & (detail.strength > 0.09 * nearby)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(edges.view(np.uint8))
    free = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) <= _SPECK_PX
    free[0] = True
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(free[pieces].view(np.uint8), connectivity=4)
    filled = (stats[:, cv2.CC_STAT_AREA] < _SMALLEST_WELL * gaps.size) & (_sides_touched(stats, gaps.shape) == 0)
    filled[0] = True
    return filled[gaps]


def _bodies(region: np.ndarray, *, width_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and OpenCV's statistics, of the parts of a region that are at least `width_px` wide."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width_px, width_px))
    return cv2.connectedComponentsWithStats(
        cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, disc, borderValue=0)
    )[1:3]


def _is_compact(bodies: np.ndarray, stats: np.ndarray, most_discs: float) -> np.ndarray:
    """Which bodies are clear of the image's edge, and at most `most_discs` times as large as their inner disc."""
    inside, radii = bodies > 0, np.zeros(len(stats), np.float32)
    np.maximum.at(radii, bodies[inside], cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)[inside])
    clear = _sides_touched(stats, bodies.shape) == 0
    return clear & (stats[:, cv2.CC_STAT_AREA] < most_discs * np.pi * radii**2)


def _sides_touched(stats: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    left, top, width, height, _ = stats.T
    return np.sum([left == 0, top == 0, left + width == shape[1], top + height == shape[0]], axis=0)


def _means(labels: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """Each label's mean, from every other row and column."""
    sampled, count = labels[::2, ::2].ravel(), count or int(labels.max()) + 1
    return np.bincount(sampled, values[::2, ::2].ravel(), count) / np.maximum(np.bincount(sampled, None, count), 1)
