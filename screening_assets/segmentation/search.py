"""Segmenting one image: finding the scale at which the network sees its objects best, and outlining them there.

Each procedure is a generator that yields a network input and is sent the output, so that the passes of several
images can share a batch.
"""

from collections.abc import Generator

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.segmentation import instances, scaling
from screening_assets.segmentation.framing import View
from screening_assets.segmentation.targets import SIZE, UNIT_DIAMETER_PX, diameters_px

Procedure = Generator[np.ndarray, np.ndarray, np.ndarray]

CELL_DIAMETER_PX = 34.0
_LARGEST_SPHEROID_PX = 130.0
_TYPICAL_SPHEROID_PX = 32.0
_OUTLINE_DIAMETER_PX = 260.0
_MOST_ZOOM = 2.5
_CELL_LENIENCE = 0.5
"""Added to the foreground's logit: a faint rim of cytoplasm is more often missed than imagined."""
_PASSES = 4
_FEW_OBJECTS = 12


def first_scale(assay: str, shape: tuple[int, ...]) -> float:
    """Where the search starts. A spheroid may fill the frame; a cell is a small part of it."""
    return min(1.0, (176 if assay == "spheroid" else 768) / max(shape))


def working_scale(assay: str, shape: tuple[int, ...], diameters: np.ndarray) -> float:
    """The scale at which objects of these diameters, in image pixels, are segmented."""
    if assay == "cell":
        return min(CELL_DIAMETER_PX / float(np.median(diameters)), _MOST_ZOOM)
    wanted = max(min(1.0, 448 / max(shape)), _TYPICAL_SPHEROID_PX / float(np.median(diameters)))
    return min(wanted, _LARGEST_SPHEROID_PX / float(diameters.max()), 1.5)


def outline_scale(working: float, diameter_px: float) -> float:
    """The scale of the closer look at a large spheroid's outline."""
    return min(1.0, _OUTLINE_DIAMETER_PX / float(diameter_px), 2.5 * working)


def outline(view: View, assay: str, *, small: bool) -> Procedure:
    """The whole image's labels, from the small network or from one of the paper's."""
    image = scaling.clean(view.image)
    if not image.any():
        return np.zeros(view.whole.shape, np.int32)
    labels = yield from (with_small_network if small else with_paper_network)(image, assay)
    if view.visible is not None and not view.visible.all():
        labels = instances.tidy(labels * view.visible, fill_holes=False)
    return view.place(labels)


def with_small_network(image: np.ndarray, assay: str) -> Procedure:
    """Look, measure what was seen, and look again at the scale that suits it, until the scale settles."""
    scale = first_scale(assay, image.shape)
    tried: list[float] = []
    empty_passes = 0
    while True:
        view = _network_input(image, scale)
        output = yield view
        if assay == "spheroid":
            # Magnify an empty well enough, and some speck of dirt will look like a spheroid.
            labels = instances.spheroids(output, wary=empty_passes >= 2)
            diameters = 2 * diameters_px(labels)[np.unique(labels[labels > 0])] / scale
        else:
            diameters = _cell_diameters_px(output) / scale
        tried.append(scale)
        empty_passes = 0 if len(diameters) else empty_passes + 1
        wanted = working_scale(assay, image.shape, diameters) if len(diameters) else min(1.0, 2.6 * scale)
        if len(tried) == _PASSES or any(0.84 < wanted / earlier < 1.19 for earlier in tried):
            break
        # Scales come from a ladder, so that the images of one plate tend to share a shape and hence a batch.
        scale = 2 ** (round(4 * np.log2(wanted)) / 4)

    if not len(diameters):
        return np.zeros(image.shape, np.int32)
    if assay == "cell":
        # Two views of a crowd make different mistakes.
        output = (output + instances.turned_back((yield view[::-1, ::-1]))) / 2
        logits = _full_size_logits(output, image.shape) + _CELL_LENIENCE
        return instances.tidy(instances.paint(instances.cells(output), logits), fill_holes=True)

    logits = _full_size_logits(output, image.shape)
    boxes = (yield from _sharpen_outlines(image, labels, logits, scale)) if len(diameters) <= _FEW_OBJECTS else []
    labels = instances.paint(labels, logits)
    for box in boxes:
        labels[box] = instances.grow(np.ascontiguousarray(labels[box]), logits[box] > 0)
    return instances.tidy(labels, fill_holes=False)


def with_paper_network(image: np.ndarray, assay: str) -> Procedure:
    """One pass at the image's own resolution, and the paper's threshold of 50 in 255."""
    output = yield scaling.as_imagenet(image)
    labels = cv2.connectedComponents((output[..., 0] > np.log(50 / 205)).view(np.uint8))[1]
    return instances.tidy(labels * (diameters_px(labels) >= 5)[labels], fill_holes=assay == "cell")


def _network_input(image: np.ndarray, scale: float) -> np.ndarray:
    return scaling.with_detail(scaling.standardise(scaling.resize(image, scaling.scaled_shape(image.shape, scale))))


def _full_size_logits(output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(instances.foreground_logits(output), shape[::-1], interpolation=cv2.INTER_LINEAR)


def _cell_diameters_px(output: np.ndarray) -> np.ndarray:
    """At a wrong scale cells are merged or split, but the network still tells their size from their texture."""
    seen = instances.foreground_logits(output)[::2, ::2] > 1
    # Sampling by pixel favours large cells, by about a fifth.
    sizes = UNIT_DIAMETER_PX * 2 ** output[..., SIZE][seen] / 1.2
    return sizes if len(sizes) > 10 else sizes[:0]


def _sharpen_outlines(
    image: np.ndarray, labels: np.ndarray, logits: np.ndarray, scale: float
) -> Generator[np.ndarray, np.ndarray, list[tuple]]:
    """Redraw the edges of the largest objects from a closer look, in place, and return the boxes redrawn.

    Close up, the network no longer sees a whole object, so it only has a say near the outline already found.
    """
    diameters = 2 * diameters_px(labels) / scale
    boxes, redrawn = ndimage.find_objects(labels), []
    for label in np.argsort(-diameters, kind="stable")[:3]:
        closer = outline_scale(scale, diameters.max())
        if closer < 1.3 * scale or diameters[label] < diameters.max() / 2:
            break
        box = tuple(
            slice(max(0, int((span.start - 10) * side / coarse)), int((span.stop + 10) * side / coarse))
            for span, side, coarse in zip(boxes[label - 1], image.shape, labels.shape, strict=True)
        )
        output = yield _network_input(image[box], closer)
        fine = _full_size_logits(output, logits[box].shape)
        depth = cv2.distanceTransform((logits[box] > 0).view(np.uint8), cv2.DIST_L2, 3) * scale
        logits[box] = np.where(depth > 4, logits[box], 0.6 * logits[box] + np.clip(0.8 * fine, -3, 3))
        redrawn.append(box)
    return redrawn
