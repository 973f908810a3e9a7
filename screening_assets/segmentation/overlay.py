"""A picture by which to judge a segmentation."""

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.segmentation import scaling

_COLOURS = ((255, 200, 0), (0, 210, 255), (255, 90, 160), (90, 240, 110), (255, 130, 40), (175, 140, 255))
_SMALLEST_NUMBERED_PX = 14


def draw_overlay(
    image: np.ndarray, labels: np.ndarray, *, max_side: int = 1024, contrast_from: np.ndarray | None = None
) -> np.ndarray:
    """The image as RGB uint8, at most `max_side` across, with each object outlined and numbered by its label.

    Black and white are set by `contrast_from`, such as the part within a frame, or else by the image.
    """
    scale = min(1.0, max_side / max(image.shape))
    shape = tuple(max(1, round(side * scale)) for side in image.shape)
    grey = scaling.resize(image.astype(np.float32, copy=False), shape)
    low, high = scaling.percentiles(grey if contrast_from is None else contrast_from, [0.1, 99.9])
    gain, offset = (255 / (high - low), -255 * low / (high - low)) if high > low else (0, 128)
    picture = cv2.cvtColor(cv2.addWeighted(grey, gain, grey, 0, offset, dtype=cv2.CV_8U), cv2.COLOR_GRAY2RGB)
    labels = scaling.resize_labels(labels.astype(np.int32, copy=False), shape)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is None:
            continue
        own, colour = (labels[box] == label).view(np.uint8), _COLOURS[(label - 1) % len(_COLOURS)]
        corner = (box[1].start, box[0].start)
        outlines = cv2.findContours(own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)[0]
        cv2.drawContours(picture, outlines, -1, colour, 1)
        if max(own.shape) >= _SMALLEST_NUMBERED_PX:
            size = 0.3 if max(own.shape) < 60 else 0.5
            (width, height), _ = cv2.getTextSize(str(label), cv2.FONT_HERSHEY_SIMPLEX, size, 1)
            place = (corner[0] + (own.shape[1] - width) // 2, corner[1] + (own.shape[0] + height) // 2)
            cv2.putText(picture, str(label), place, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return picture
