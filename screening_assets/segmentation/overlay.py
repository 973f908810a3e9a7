"""A picture by which to judge a segmentation."""

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.segmentation import scaling

_COLOURS = ((255, 200, 0), (0, 210, 255), (255, 90, 160), (90, 240, 110), (255, 130, 40), (175, 140, 255))
_SMALLEST_NUMBERED_PX = 14


def draw_overlay(image: np.ndarray, labels: np.ndarray, *, max_side: int = 1024) -> np.ndarray:
    """The image as RGB uint8, at most `max_side` across, with each object outlined and numbered by its label."""
    scale = min(1.0, max_side / max(image.shape))
    shape = tuple(max(1, round(side * scale)) for side in image.shape)
    grey = scaling.resize(np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0), shape)
    low, high = np.percentile(grey[::2, ::2], [0.1, 99.9]).tolist()
    grey = np.clip((grey - low) / (high - low), 0, 1) if high > low else np.full_like(grey, 0.5)
    picture = cv2.cvtColor((grey * 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    labels = scaling.resize_labels(labels.astype(np.int32), shape)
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
