"""Random training patches for the small network, cut from labelled scenes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from screening_assets.segmentation import scaling
from screening_assets.segmentation.targets import FLOW_X, FLOW_Y, SIZE, object_maps
from screening_assets.simulate.optics import blur, log_uniform, slope, sometimes, texture


@dataclass(frozen=True)
class Scene:
    """A standardised image with its targets, at about the scale at which it is to be learned."""

    image: np.ndarray
    foreground: np.ndarray
    maps: np.ndarray
    object_pixels: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, labels: np.ndarray, *, flows: bool, scale: float = 1.0) -> "Scene":
        shape = scaling.scaled_shape(image.shape, scale)
        foreground = scaling.resize((labels > 0).astype(np.float32), shape)
        labels = scaling.resize_labels(labels, shape)
        image = scaling.standardise(scaling.resize(image, shape))
        return cls(image, foreground, object_maps(labels, flows=flows), np.flatnonzero(labels)[::7])


def placement(rng: Generator, centre: np.ndarray, side_px: int, *, angle: float, zoom: float = 1.0) -> np.ndarray:
    """The affine map from a patch's (x, y) to its image's, turned by `angle` and flipped at random."""
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * rng.choice([-1, 1], 2) / zoom
    return np.c_[linear, centre - linear @ np.full(2, (side_px - 1) / 2)]


def cut(image: np.ndarray, affine: np.ndarray, side_px: int, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    """The square patch that `placement` describes."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, affine, (side_px, side_px), flags=flags, borderMode=border)


def random_patch(rng: Generator, scene: Scene, side_px: int, *, distortion: float) -> tuple[np.ndarray, np.ndarray]:
    """A network input and its truth. `distortion`, from 0 to 1, is how far the optics may be altered."""
    height, width = scene.image.shape
    zoom = log_uniform(rng, 0.8, 1.3)
    extent = np.array([width, height]) - 1
    centre = rng.uniform(0, extent)
    if len(scene.object_pixels) and rng.random() < 0.6:
        centre = np.array(divmod(rng.choice(scene.object_pixels), width))[::-1] + rng.normal(0, side_px / 4, 2)
    margin = np.minimum(side_px / zoom / 2, extent / 2)
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    affine = placement(rng, np.clip(centre, margin, extent - margin), side_px, angle=angle, zoom=zoom)

    half = side_px // 2
    coarse = affine @ np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    maps = cut(scene.maps, coarse, half)
    maps[..., [FLOW_X, FLOW_Y]] = maps[..., [FLOW_X, FLOW_Y]] @ (affine[:, :2] * zoom)
    maps[..., SIZE] += np.log2(zoom)
    foreground = cut(scene.foreground, affine, side_px).reshape(half, 2, half, 2).swapaxes(1, 2).reshape(half, half, 4)
    known = cut(np.ones(scene.image.shape, np.uint8), coarse, half)
    image = _distort(rng, cut(scene.image, affine, side_px, cv2.BORDER_REFLECT), distortion)
    return scaling.with_detail(image), np.dstack([maps, foreground, known * _emphasis(foreground)])


def _emphasis(foreground: np.ndarray) -> np.ndarray:
    """Each pixel's weight in the loss. Spikes and neurites hold few pixels, but much of what a shape measures."""
    thin = cv2.morphologyEx(foreground.mean(axis=-1), cv2.MORPH_TOPHAT, np.ones((3, 3), np.uint8))
    return 1 + 2 * cv2.dilate(thin, np.ones((2, 2), np.uint8)) * (thin > 0)


def _distort(rng: Generator, image: np.ndarray, strength: float) -> np.ndarray:
    if rng.random() < 0.4 * strength:
        # Taking out the low frequencies is what a thinner phase ring, or a camera's own flattening, does.
        flat = image - rng.uniform(0.6, 1) * blur(image, log_uniform(rng, 1.2, 8))
        image = flat * float((image.std() + 1e-3) / (flat.std() + 1e-3)) ** rng.uniform(0.3, 1)
    if rng.random() < 0.15 * strength:
        # Oblique light turns any contrast into relief.
        relief = slope(image, rng.uniform(0, 2 * np.pi))
        image = rng.uniform(0, 0.6) * image + relief * rng.uniform(0.4, 0.9) * float(
            image.std() / (relief.std() + 1e-3)
        )
    if rng.random() < 0.15 * strength:
        image = -image
    image = blur(image, sometimes(rng, 0.25 * strength, 0.3, 1.2))
    image = image + rng.uniform(-0.2, 0.2) * image * np.tanh(image)
    image *= log_uniform(rng, 0.55, 1.5) * (0.4 if rng.random() < 0.08 else 1)
    image += rng.normal(0, 0.08) + sometimes(rng, 0.4 * strength, 0, 0.25) * texture(rng, image.shape, 100)
    # Small objects are seen magnified, and their image's pixels and noise with them.
    shape = image.shape
    if rng.random() < 0.22:
        image = scaling.resize(image, scaling.scaled_shape(shape, log_uniform(rng, 0.36, 0.85)))
        image = image + sometimes(rng, 0.5, 0, 1.5) * (image - blur(image, 1))
    image = image + sometimes(rng, 0.5, 0, 0.015 + 0.05 * strength) * texture(rng, image.shape, 1)
    return scaling.resize(image, shape)
