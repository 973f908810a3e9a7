"""Painting over the text and scale bars that a microscope burns into its images."""

from collections.abc import Iterator

import cv2
import numpy as np

from screening_assets.segmentation.scaling import paint_over

_SHORTEST_PX = 19
_FEWEST_STROKES = 5
_MOST_INK, _MOST_TEXT = 0.15, 0.04
"""As shares of the image. More than this is the specimen."""
_MARGIN_PX = 6

_Box = tuple[int, int, int, int]


def without_captions(image: np.ndarray) -> np.ndarray:
    """Paint over level bars and lines of text in the image's whitest or blackest value. With none, `image` itself."""
    step = 1 + max(image.shape) // 100
    median = float(np.median(image[::step, ::step]))
    covered, boxes = np.zeros(image.shape, np.uint8), []
    for ink in cv2.minMaxLoc(image)[:2]:
        # Thin, smoothed strokes get only part of the way from the background to the ink.
        solid, faint = (_within(image, ink, share * abs(ink - median)) for share in (0.12, 0.6))
        if ink == median or not _FEWEST_STROKES <= cv2.countNonZero(solid) <= _MOST_INK * image.size:
            continue
        for line in (line for marked in (faint, solid) for line in _lines_of_text(marked)):
            around = _around(line, 2 + line[3] // 3)
            strokes, rest = image[around][faint[around] > 0], image[around][faint[around] == 0]
            if len(rest) and abs(strokes.mean() - np.median(rest)) > 0.45 * abs(ink - median):
                covered[around] |= faint[around]
                boxes.append(line)
        for bar in dict.fromkeys(_bars(solid, faint)):
            covered[_around(bar, 0)], faint[_around(bar, 1)] = 1, 0
            boxes.append(bar)
            for letter in _letters_beside(bar, faint, solid):
                covered[_around(letter, 0)] |= faint[_around(letter, 0)]
                boxes.append(letter)
    painted = image.copy() if boxes else image
    covered = cv2.dilate(covered, np.ones((5, 5), np.uint8)) if boxes else covered
    for box in boxes:
        around = _around(box, _MARGIN_PX + box[3] // 3)
        painted[around] = paint_over(painted[around], covered[around] == 0)
    return painted


def _within(image: np.ndarray, value: float, tolerance: float) -> np.ndarray:
    return cv2.inRange(image, value - tolerance, value + tolerance) & 1


def _around(box: _Box, margin: int) -> tuple[slice, slice]:
    left, top, width, height = box
    return np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]


def _level_runs(marked: np.ndarray, height_px: int) -> list[np.ndarray]:
    """The outlines of the parts that are at least this high, and as long as the shortest caption."""
    if cv2.countNonZero(marked) < _SHORTEST_PX:
        return []
    runs = cv2.morphologyEx(marked, cv2.MORPH_OPEN, np.ones((height_px, _SHORTEST_PX), np.uint8), borderValue=0)
    return list(cv2.findContours(runs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _row(marked: np.ndarray, y: int, box: _Box) -> float:
    """The marked share of one row, along a box."""
    return float(marked[min(max(y, 0), len(marked) - 1), box[0] : box[0] + box[2]].mean())


def _bars(solid: np.ndarray, faint: np.ndarray) -> Iterator[_Box]:
    """Exact rectangles of ink, with any text on them, that end more abruptly than a lens allows."""
    if not (runs := _level_runs(solid, 1)):
        return
    # Text can cut the box that it is on into several runs.
    for outline in (*runs, *cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        left, top, width, height = cv2.boundingRect(outline)
        if width < _SHORTEST_PX:
            continue
        # Text may also stand on the bar itself.
        full = top + np.flatnonzero(solid[top : top + height, left : left + width].mean(axis=1) > 0.88)
        if not len(full) or (len(full) == 1 and width <= 40):
            continue
        top, bottom = int(full[0]), int(full[-1])
        box = left, top, width, bottom - top + 1
        ends = faint[top : bottom + 1, [max(left - 3, 0), min(left + width + 2, faint.shape[1] - 1)]].mean(axis=0)
        sides = [(_row(solid, y + way, box), _row(faint, y + 2 * way, box)) for y, way in ((top, -1), (bottom, 1))]
        # A spheroid that is pressed against a wall has one straight side too.
        is_flat_side = len(full) < 0.3 * height and max(next_to for next_to, _ in sides) > 0.75
        if ends.min() < 0.3 and not is_flat_side and any(next_to < 0.03 and beyond < 0.3 for next_to, beyond in sides):
            yield box


def _letters_beside(bar: _Box, faint: np.ndarray, solid: np.ndarray) -> Iterator[_Box]:
    """The small, thin marks just above and below a bar, which give its length."""
    rows, columns = zone = _around(bar, 8 + bar[2] // 3)
    _, marks, stats, _ = cv2.connectedComponentsWithStats(faint[zone])
    depth = cv2.distanceTransform(faint[zone], cv2.DIST_C, 3)
    if len(stats) > 60:
        return
    for mark, (left, top, width, height, _) in enumerate(stats[1:].tolist(), start=1):
        own = marks == mark
        is_whole = top > 0 and top + height < len(marks)
        if is_whole and depth[own].max() <= 1 + 0.17 * height and (height < 12 or solid[zone][own].any()):
            yield columns.start + left, rows.start + top, width, height


def _lines_of_text(marked: np.ndarray) -> Iterator[_Box]:
    """Rows of many separate strokes that stand on one level line, with clear space under it."""
    if not _SHORTEST_PX <= cv2.countNonZero(marked) <= _MOST_TEXT * marked.size:
        return
    gap = max(11, max(marked.shape) // 50) | 1
    for outline in _level_runs(cv2.morphologyEx(marked, cv2.MORPH_CLOSE, np.ones((1, gap), np.uint8)), 3):
        left, top, width, height = box = cv2.boundingRect(outline)
        if (
            width < 2 * height
            or top < 1
            or top + height >= len(marked)
            or cv2.contourArea(outline) < 0.55 * (width - 1) * (height - 1)
        ):
            continue
        letters = marked[top : top + height, left : left + width]
        strokes = np.count_nonzero(letters[:, 1:] > letters[:, :-1], axis=1)
        if np.sort(strokes)[height // 2] < max(_FEWEST_STROKES, 0.5 * width / max(height, 8)):
            continue
        # Nearly every letter reaches down to the line, and next to none beyond it.
        rows = letters.mean(axis=1)
        line = top + int(np.flatnonzero(rows > 0.5 * np.median(rows))[-1])
        feet = marked[max(top, line - max(1, height // 8)) : line + 1, left : left + width].max(axis=0)
        clear = max(_row(marked, line + 2, box), _row(marked, top - 2, box)) < 0.2 * np.median(rows)
        if clear and feet.mean() > 0.6 * letters.max(axis=0).mean():
            yield box
