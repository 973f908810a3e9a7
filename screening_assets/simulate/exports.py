"""What microscopes and their software do to an exported image: frames, field stops, captions and zoom.

Each function takes an image and its labels, and returns both as they then are.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from screening_assets.simulate.optics import radius_from

Labelled = tuple[np.ndarray, np.ndarray]


def _white(image: np.ndarray) -> float:
    """The highest value of the type that would hold the image."""
    return next(value for value in (1, 255, 65535, float(image.max())) if value >= image.max())


def framed(image: np.ndarray, labels: np.ndarray, *, white: bool = False) -> Labelled:
    """Within a black or white frame of 6% of each side."""
    margins = [(round(0.06 * side),) * 2 for side in image.shape]
    return np.pad(image, margins, constant_values=_white(image) * white), np.pad(labels, margins)


def stopped(image: np.ndarray, labels: np.ndarray, *, softness: float = 0.0) -> Labelled:
    """Behind a round field stop that touches the longer sides. `softness` is its penumbra's share of the radius."""
    radius = min(image.shape) / 2
    outside = radius_from(image.shape, *((np.array(image.shape) - 1) / 2)) - radius
    light = 0.03 + 0.97 * np.clip(0.5 - outside / (softness * radius), 0, 1) if softness else outside < 0
    return image * light, labels * (outside < 0)


def captioned(image: np.ndarray, labels: np.ndarray, *, white: bool = True) -> Labelled:
    """With a time stamp in one corner, and a scale bar and its length in another."""
    height, width = image.shape
    ink, size = np.zeros(image.shape, np.uint8), width / 900
    lines = {"2024-03-08 14:20:55": (0.03, 0.07), "100 um": (0.8, 0.91)}
    for text, (x, y) in lines.items():
        place, weight = (int(x * width), int(y * height)), max(1, round(2 * size))
        cv2.putText(ink, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, 255, weight, cv2.LINE_AA)
    ink[int(0.93 * height) : int(0.945 * height), int(0.78 * width) : int(0.95 * width)] = 255
    return image + (_white(image) * white - image) * (ink / np.float32(255)), labels


def zoomed(image: np.ndarray, labels: np.ndarray, *, zoom: float) -> Labelled:
    """With more or fewer pixels."""
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    return image, cv2.resize(labels, image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


EXPORTS: dict[str, Callable[[np.ndarray, np.ndarray], Labelled]] = {
    "black frame": framed,
    "white frame": partial(framed, white=True),
    "field stop": stopped,
    "soft field stop": partial(stopped, softness=0.03),
    "white caption": captioned,
    "black caption": partial(captioned, white=False),
    "zoom 0.5": partial(zoomed, zoom=0.5),
    "zoom 2": partial(zoomed, zoom=2),
    "zoom 4": partial(zoomed, zoom=4),
}
