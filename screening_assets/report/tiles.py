"""Small pictures cut from the stored overlays, as JPEG data addresses."""

import base64
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

_OUTLINE = (255, 200, 0)
_FADES_BELOW = 0.8
_QUALITY = 68


class Crop(NamedTuple):
    """A part of an image, and the size at which to show it."""

    overlay: Path
    mask: Path
    image_width: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the image's pixels. What lies outside the image is white."""
    size: tuple[int, int]


def cut(crop: Crop) -> str | None:
    """The picture, or None if the overlay cannot be read."""
    try:
        with Image.open(crop.overlay) as overlay:
            zoom = crop.size[0] / (crop.box[2] - crop.box[0])
            stored_zoom = overlay.width / crop.image_width
            overlay.draft("RGB", (round(crop.image_width * zoom), round(overlay.height * zoom / stored_zoom)))
            picture = _window(overlay.convert("RGB"), crop, Image.Resampling.BICUBIC, "white")
        if zoom < _FADES_BELOW * stored_zoom:
            # The overlay's outlines are one pixel wide, and shrinking it washes them out.
            with Image.open(crop.mask) as mask:
                labels = np.asarray(_window(mask, crop, Image.Resampling.NEAREST, 0))
            picture.paste(_OUTLINE, mask=Image.fromarray(_edges(labels)))
    except OSError:
        return None
    picture.save(encoded := io.BytesIO(), "JPEG", quality=_QUALITY, subsampling="4:4:4")
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _window(image: Image.Image, crop: Crop, resampling: Image.Resampling, outside: str | int) -> Image.Image:
    box = np.reshape(crop.box, (2, 2)) * image.width / crop.image_width
    inside = box.clip(0, image.size)
    corners = np.rint((inside - box[0]) / (box[1] - box[0]) * crop.size).astype(int)
    width, height = np.maximum(corners[1] - corners[0], 1).tolist()
    window = Image.new(image.mode, crop.size, outside)
    window.paste(image.resize((width, height), resampling, tuple(inside.ravel().tolist())), tuple(corners[0].tolist()))
    return window


def _edges(labels: np.ndarray) -> np.ndarray:
    edges = np.zeros(labels.shape, bool)
    edges[1:] = labels[1:] != labels[:-1]
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return edges
