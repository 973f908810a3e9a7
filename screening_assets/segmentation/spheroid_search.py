"""Finding the scale at which the network sees an image's spheroids best, and outlining them there."""

from collections.abc import Generator
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.segmentation import instances, scaling
from screening_assets.segmentation.framing import View
from screening_assets.segmentation.presence import shows_objects
from screening_assets.segmentation.scaling import Procedure
from screening_assets.segmentation.targets import CORE, diameters_px

_FIRST_SIDE_PX = 176
_LEAST_SIDE_PX = 448
"""Small objects are looked for at least this closely, unless a large one forbids it."""
_TYPICAL_PX = 28.0
_LARGEST_PX = 130.0
_OUTLINE_DIAMETER_PX = 260.0
_MOST_ZOOM = 2.0
_MAGNIFIED_SIDE_PX = 1024
"""No image is magnified beyond this."""
_MOST_OF_FRAME = 0.3
_MARGIN_PX = 16
_SMALLEST_SPIKY_PX = 60
_PASSES, _SIGHTINGS = 4, 3
_FEW_OBJECTS = 8


class _Look(NamedTuple):
    """One pass: its labels at the output's resolution, and their diameters in the image's pixels."""

    scale: float
    output: np.ndarray
    labels: np.ndarray
    diameters: np.ndarray


def first_scale(shape: tuple[int, ...]) -> float:
    """Where the search starts: far enough off for a spheroid that fills the frame."""
    return min(1.0, _FIRST_SIDE_PX / max(shape))


def working_scale(shape: tuple[int, ...], diameters: np.ndarray) -> float:
    """The scale at which objects of these diameters, in image pixels, are segmented."""
    return min(_scale_for_most(shape, diameters), _LARGEST_PX / float(diameters.max()))


def outline_scale(working: float, diameter_px: float) -> float:
    """The scale of the closer look at a large spheroid's outline."""
    return min(1.0, _OUTLINE_DIAMETER_PX / float(diameter_px), 2.5 * working)


def outline(image: np.ndarray, view: View) -> Procedure:
    """The labels of `image`, which is the field of `view` after cleaning."""
    look = yield from _settle(image, first_scale(image.shape))
    if look is None or _may_be_the_well(look):
        if not shows_objects(view, "spheroid"):
            return np.zeros(image.shape, np.int32)
        look = look or (yield from _try_harder(image))
    if look and np.mean(look.labels > 0) > _MOST_OF_FRAME:
        look = (yield from _look_from_outside(image, look.scale)) or look
    if look is None:
        return np.zeros(image.shape, np.int32)

    logits = instances.full_size_logits(look.output, image.shape)
    boxes = (yield from _sharpen_outlines(image, look, logits)) if len(look.diameters) <= _FEW_OBJECTS else []
    labels = instances.paint(look.labels, logits)
    for box in boxes:
        labels[box] = instances.grow(np.ascontiguousarray(labels[box]), logits[box] > 0)
    closer = _scale_for_most(image.shape, look.diameters)
    if len(look.diameters) > 2 and closer > 1.5 * look.scale and closer * look.diameters.max() > 1.3 * _LARGEST_PX:
        _add_small_objects(labels, (yield from _look(image, scaling.on_ladder(closer))))
    # In a field of organoids, what looks like a hole is a lumen.
    return instances.tidy(labels, fill_holes=len(look.diameters) > 3)


def _scale_for_most(shape: tuple[int, ...], diameters: np.ndarray) -> float:
    # With a plain median, each closer look would find more specks, and so ask for a closer one still.
    ordered = np.sort(diameters)
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    most = float(np.clip(_MAGNIFIED_SIDE_PX / max(shape), 1, _MOST_ZOOM))
    return min(max(min(1.0, _LEAST_SIDE_PX / max(shape)), _TYPICAL_PX / float(typical)), most)


def _look(image: np.ndarray, scale: float, sure: float | None = None) -> Generator[np.ndarray, np.ndarray, _Look]:
    return _read((yield scaling.network_input(image, scale)), scale, sure)


def _read(output: np.ndarray, scale: float, sure: float | None = None) -> _Look:
    labels = instances.spheroids(output, sure=sure)
    diameters = diameters_px(labels)
    return _Look(scale, output, labels, 2 * diameters[diameters > 0] / scale)


def _settle(image: np.ndarray, scale: float) -> Generator[np.ndarray, np.ndarray, _Look | None]:
    """Look, measure what was seen, and look again at the scale that suits it, until the scale settles."""
    tried: list[float] = []
    best: _Look | None = None
    sightings = 0
    while True:
        # Magnify an empty well enough, and some speck of dirt will look like a spheroid.
        look = yield from _look(image, scale, 0.95 if best is None and len(tried) >= 2 else None)
        tried.append(scale)
        if best and _area(look) < 0.25 * _area(best) and best.diameters.max() * best.scale > 24:
            # What was plain at the last scale is lost at this one.
            return best
        if best and len(look.diameters) > 3 and best.scale < scale:
            look = _with_large_objects(look, best)
        if not len(look.diameters):
            best, wanted = None, min(1.0, 2.6 * scale)
        else:
            best, wanted = look, working_scale(image.shape, look.diameters)
        sightings += best is not None
        # The closer the look, the more a further one costs and the less it adds.
        slack = 1.5 if scale * max(image.shape) > 1.5 * _LEAST_SIDE_PX else 1.3
        if len(tried) == _PASSES or sightings == _SIGHTINGS or 0.72 < wanted / scale < slack:
            return best
        scale = scaling.on_ladder(wanted)


def _with_large_objects(look: _Look, farther: _Look) -> _Look:
    """Blend in what a farther look made of the large objects, which it saw whole."""
    large = (2 * diameters_px(farther.labels) > 16)[farther.labels]
    if not large.any():
        return look
    size = look.labels.shape[::-1]
    weight = cv2.resize(cv2.erode(large.astype(np.float32), np.ones((3, 3), np.uint8)), size) / 2
    output = look.output.copy()
    blended = weight > 0
    for channels, logit in ((np.s_[4:], farther.output[..., 4:].mean(axis=-1)), (np.s_[:1], farther.output[..., CORE])):
        own = output[blended, channels]
        output[blended, channels] = own + weight[blended, None] * (cv2.resize(logit, size)[blended, None] - own)
    return _read(output, look.scale)


def _area(look: _Look) -> float:
    return float(np.square(look.diameters).sum())


def _may_be_the_well(look: _Look) -> bool:
    """Whether all that was found is one or two large patches, which may be the well itself, or a shadow in it."""
    return (
        len(look.diameters) < 3 and float(np.mean(look.labels > 0)) > 0.06 and instances.certainty(look.output) < 0.97
    )


def _try_harder(image: np.ndarray) -> Generator[np.ndarray, np.ndarray, _Look | None]:
    """The image shows something. It may all but fill the frame, or be seen best at a scale that was passed over."""
    for side_px in (128, 64):
        if look := (yield from _look_from_outside(image, min(1.0, side_px / max(image.shape)))):
            return look
    for side_px in (96, 288, 720):
        look = yield from _look(image, min(side_px / max(image.shape), _MOST_ZOOM))
        if len(look.diameters) and look.diameters.max() * look.scale > 20:
            return look
    return None


def _look_from_outside(image: np.ndarray, scale: float) -> Generator[np.ndarray, np.ndarray, _Look | None]:
    """Look for a dark object so large that the median grey is its own, within a margin of the corners' grey."""
    reduced = scaling.resize(image, scaling.scaled_shape(image.shape, scale))
    background = float(np.median(reduced[np.ix_([0, 1, -2, -1], [0, 1, -2, -1])]))
    if background - np.median(reduced) < 0.15:
        return None
    padded = np.pad(reduced, 2 * _MARGIN_PX, constant_values=background)
    output = (yield scaling.network_input(padded, 1.0, background))[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
    look = _read(output, scale)
    return look if np.mean(look.labels > 0) > _MOST_OF_FRAME else None


def _add_small_objects(labels: np.ndarray, closer: _Look) -> None:
    """Add, in place, the objects that a closer look found clear of the others."""
    found = instances.paint(closer.labels, instances.full_size_logits(closer.output, labels.shape))
    areas = np.bincount(found.ravel())
    is_new = np.bincount(found[labels > 0], minlength=len(areas)) < 0.2 * areas
    is_new[0] = False
    added = is_new[found] & (labels == 0)
    labels[added] = found[added] + labels.max()


def _sharpen_outlines(image: np.ndarray, look: _Look, logits: np.ndarray) -> Generator[np.ndarray, np.ndarray, list]:
    """Redraw the edges of the largest objects from a closer look, in place, and return the boxes redrawn.

    Close up, the network no longer sees a whole object, so it has no say deep inside one. Outside it has the last
    word, since spikes that were too thin to be seen from afar are plain now.
    """
    diameters = 2 * diameters_px(look.labels) / look.scale
    boxes, redrawn = ndimage.find_objects(look.labels), []
    closer = outline_scale(look.scale, diameters.max())
    for label in np.argsort(-diameters, kind="stable")[:3]:
        if diameters[label] < max(diameters.max() / 2, _SMALLEST_SPIKY_PX):
            break
        margin = 4 + 0.1 * diameters[label] * look.scale
        box = tuple(
            slice(max(0, int((span.start - margin) * side / coarse)), int((span.stop + margin) * side / coarse))
            for span, side, coarse in zip(boxes[label - 1], image.shape, look.labels.shape, strict=True)
        )
        coarse = logits[box]
        if closer < 1.3 * look.scale:
            fine = scaling.resize(coarse, scaling.scaled_shape(coarse.shape, look.scale))
        else:
            around = image[box][::3, ::3][coarse[::3, ::3] < 0]
            background = float(np.median(around)) if len(around) else None
            fine = instances.foreground_logits((yield scaling.network_input(image[box], closer, background)))
        fine = cv2.resize(_lift_ridges(fine), coarse.shape[::-1])
        depth = cv2.distanceTransform((coarse > 0).view(np.uint8), cv2.DIST_L2, 3) * look.scale
        # A close look that loses the object itself, as it may a featureless one, is of no use.
        if np.count_nonzero((band := (depth > 2) & (depth < 5)) & (fine > 0)) > 0.8 * np.count_nonzero(band):
            logits[box] = np.where(depth > 4, coarse, 0.5 * np.maximum(coarse, -1) + np.clip(fine, -4, 4))
            redrawn.append(box)
    return redrawn


def _lift_ridges(logits: np.ndarray) -> np.ndarray:
    """Raise thin ridges. Towards a spike's tip the network's certainty fades, but stays above that on either side."""
    return logits + 2 * cv2.morphologyEx(np.clip(logits, -5, 1), cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
