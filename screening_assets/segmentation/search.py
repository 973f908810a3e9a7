"""Segmenting one image.

Each procedure is a generator that yields a network input and is sent the output, so that the passes of several
images can share a batch.
"""

import cv2
import numpy as np

from screening_assets.segmentation import cell_search, instances, scaling, spheroid_search
from screening_assets.segmentation.framing import View
from screening_assets.segmentation.scaling import Procedure
from screening_assets.segmentation.targets import diameters_px


def outline(view: View, assay: str, *, small: bool) -> Procedure:
    """The whole image's labels, from the small network or from one of the paper's."""
    image = scaling.clean(view.image)
    if not image.any():
        return np.zeros(view.whole.shape, np.int32)
    if small:
        labels = yield from (cell_search if assay == "cell" else spheroid_search).outline(image, view)
    else:
        labels = yield from _with_paper_network(image, assay)
    if view.visible is not None and not view.visible.all():
        labels = instances.tidy(labels * view.visible, fill_holes=False)
    return view.extend(view.place(labels))


def _with_paper_network(image: np.ndarray, assay: str) -> Procedure:
    """One pass at the image's own resolution, and the paper's threshold of 50 in 255."""
    output = yield scaling.as_imagenet(image)
    labels = cv2.connectedComponents((output[..., 0] > np.log(50 / 205)).view(np.uint8))[1]
    return instances.tidy(labels * (diameters_px(labels) >= 5)[labels], fill_holes=assay == "cell")
