"""Finding the scale at which the network sees an image's cells best, and outlining them there."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from screening_assets.segmentation import instances, scaling
from screening_assets.segmentation.framing import View
from screening_assets.segmentation.presence import is_missed, shows_objects
from screening_assets.segmentation.scaling import Procedure
from screening_assets.segmentation.targets import SIZE, UNIT_DIAMETER_PX

CELL_DIAMETER_PX = 34.0
_MOST_ZOOM = 4.0
_MOST_PIXELS = 30e6
"""Of an image after magnifying it."""
_LENIENCE = 0.5
"""Added to the foreground's logit: a faint rim of cytoplasm is more often missed than imagined."""
_PASSES = 4
_FEW_CELLS = 10
_SPECK_AREA_PX = 120


class _Look(NamedTuple):
    """One pass, and the diameter in the image's pixels that the network gives each pixel of a cell."""

    scale: float
    shown: np.ndarray
    output: np.ndarray
    diameters: np.ndarray


def first_scale(shape: tuple[int, ...]) -> float:
    """Where the search starts. A cell is a small part of the frame."""
    return min(1.0, 768 / max(shape))


def working_scale(shape: tuple[int, ...], diameters: np.ndarray) -> float:
    """The scale at which cells of these diameters, in image pixels, are segmented."""
    return min(CELL_DIAMETER_PX / float(np.median(diameters)), _most_zoom(shape))


def outline(image: np.ndarray, view: View) -> Procedure:
    """The labels of `image`, which is the field of `view` after cleaning."""
    first = first_scale(image.shape)
    look = yield from _settle(image, first)
    labels = yield from _outline_at(image, view, look)
    if np.count_nonzero(labels) > 0.02 * labels.size:
        return labels
    if not is_missed(view, labels, "cell"):
        # Cells that are few and small show only at the image's own resolution.
        if labels.any() or first > 0.7:
            return labels
        return (yield from _outline_at(image, view, (yield from _settle(image, min(1.0, 2.6 * first)))))
    # The image shows cells, so the search began too far from their size to tell it.
    for factor in (2.2, 0.45, 4.5, 0.2):
        if factor * first <= _most_zoom(image.shape):
            other = yield from _outline_at(image, view, (yield from _settle(image, scaling.on_ladder(factor * first))))
            labels = max(labels, other, key=np.count_nonzero)
            if not is_missed(view, labels, "cell"):
                break
    return labels


def _most_zoom(shape: tuple[int, ...]) -> float:
    return min(_MOST_ZOOM, max(1.0, (_MOST_PIXELS / (shape[0] * shape[1])) ** 0.5))


def _settle(image: np.ndarray, scale: float) -> Generator[np.ndarray, np.ndarray, _Look | None]:
    """Look, measure what was seen, and look again at the scale that suits it, until the scale settles."""
    best, tried = None, []
    while True:
        shown = scaling.network_input(image, scale)
        output = yield shown
        look = _Look(scale, shown, output, _diameters_px(output) / scale)
        if not len(look.diameters):
            return best
        best, wanted = look, working_scale(image.shape, look.diameters)
        tried.append(scale)
        if len(tried) == _PASSES or any(0.84 < wanted / earlier < 1.19 for earlier in tried):
            return look
        scale = scaling.on_ladder(wanted)


def _outline_at(image: np.ndarray, view: View, look: _Look | None) -> Procedure:
    if look is None:
        return np.zeros(image.shape, np.int32)
    # Two views of a crowd make different mistakes.
    output = (look.output + instances.turned_back((yield look.shown[::-1, ::-1]))) / 2
    logits = instances.full_size_logits(output, image.shape) + _LENIENCE
    labels = instances.tidy(instances.paint(instances.cells(output), logits), fill_holes=True)
    # At some scale, the dirt in an empty well, or the well itself, looks like a few cells.
    if count := int(labels.max()):
        area = np.count_nonzero(labels) / count
        is_unsure = count <= _FEW_CELLS and instances.certainty(output) < 0.88
        if (is_unsure or not _SPECK_AREA_PX < area < 0.15 * labels.size) and not shows_objects(view, "cell"):
            return np.zeros_like(labels)
    return labels


def _diameters_px(output: np.ndarray) -> np.ndarray:
    """At a wrong scale cells are merged or split, but the network still tells their size from their texture."""
    seen = output[..., 4] > 1
    # Sampling by pixel favours large cells, by about a fifth.
    sizes = UNIT_DIAMETER_PX * 2 ** output[..., SIZE][seen] / 1.2
    return sizes if len(sizes) > 10 else sizes[:0]
