"""Painting over the text and scale bars that a microscope burns into its images."""

import cv2
import numpy as np

from screening_assets.segmentation.scaling import paint_over

_LEAST_INK_PX = 20
_SHORTEST_BAR_PX = 19


def without_captions(image: np.ndarray) -> np.ndarray:
    """Paint over strokes and boxes in the image's whitest or blackest value, with edges sharper than a lens gives."""
    step = 1 + max(image.shape) // 100
    median = float(np.median(image[::step, ::step]))
    painted = image
    for ink in cv2.minMaxLoc(image)[:2]:
        tolerance = 0.15 * abs(ink - median)
        solid = cv2.inRange(image, ink - tolerance, ink + tolerance)
        if not tolerance or not _LEAST_INK_PX <= cv2.countNonZero(solid) <= 0.1 * image.size:
            continue
        # Letters are joined into lines of text.
        gap = max(9, max(image.shape) // 60) | 1
        lines = cv2.findContours(
            cv2.dilate(solid, np.ones((5, gap), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        for left, top, width, height in map(cv2.boundingRect, lines[0]):
            box = np.s_[max(0, top - 3) : top + height + 3, left : left + width]
            if max(width - gap, height - 5) < 14:
                continue
            covered = _caption((image[box] - median) / (ink - median), solid[box] > 0)
            if covered is not None:
                painted = image.copy() if painted is image else painted
                painted[box] = paint_over(painted[box], ~covered)
    return painted


def _caption(inkiness: np.ndarray, solid: np.ndarray) -> np.ndarray | None:
    """The pixels to paint over, if `solid` holds a line of text, a bar or a box. `inkiness` is 0 for the background."""
    core, square = solid.view(np.uint8), np.ones((3, 3), np.uint8)
    if np.count_nonzero(core) < _LEAST_INK_PX:
        return None
    # Ink ends within a pixel or two. A halo that saturates the camera fades more slowly.
    marked = (inkiness > 0.6).view(np.uint8)
    near, nearer, far = (cv2.dilate(core, square, iterations=reach) for reach in (2, 1, 3))
    if not (near > nearer).any() or np.mean(marked[near > nearer]) > 0.25:
        return None
    boxes, letters = _bars(core, marked), []
    for outline in cv2.findContours(marked & nearer, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        _, top, _, height = cv2.boundingRect(outline)
        if height >= 5:
            letters.append((top + height, height))
    feet, heights = np.array(letters).reshape(-1, 2).T
    alike = (abs(feet[:, None] - feet) <= np.maximum(1, 0.06 * heights)) & (heights > 0.55 * heights.max(initial=0))
    is_text = alike.sum(axis=1).max(initial=0) >= max(3, 0.55 * len(letters))
    is_drawn = len(letters) > 1 and np.mean(inkiness[solid] > 0.999) > 0.97 and np.mean(marked[nearer > core]) < 0.02
    thin = 2 * cv2.distanceTransform(core & ~boxes, cv2.DIST_C, 3).max() <= 0.5 * heights.max(initial=0) + 2
    strokes = marked & far if thin and (is_text or is_drawn or boxes.any()) else 0
    covered = cv2.dilate(boxes | strokes, square, iterations=2) > 0
    return covered if covered.any() else None


def _bars(core: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The upright rectangles of ink, with any text on them: those that end abruptly at three sides or more."""
    bars, inked, around = np.zeros_like(core), np.pad(core, 1), np.pad(marked, 2)
    straight = cv2.morphologyEx(core, cv2.MORPH_OPEN, np.ones((1, _SHORTEST_BAR_PX), np.uint8), borderValue=0)
    for outline in cv2.findContours(straight, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        beside = around[top : top + height + 4, left : left + width + 4]
        above, below, *ends = (side[2:-2].mean() < 0.1 for side in (beside[0], beside[-1], *beside.T[[0, -1]]))
        is_rectangle = cv2.contourArea(outline) >= 0.97 * (width - 1) * (height - 1)
        is_level = inked[[top, top + height + 1], left + 1 : left + width + 1].mean(axis=1).min() < 0.03
        if is_rectangle and is_level and all(ends) and (above or below) and (height > 1 or width > 40):
            bars[top : top + height, left : left + width] = 1
    return bars
