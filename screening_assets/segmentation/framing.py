"""Taking out of an image what is no part of the specimen: a frame, a field stop, and burnt-in text and scale bars.

Their contrast is far beyond any cell's, so left in they would set the scale of grey and flatten everything else.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from screening_assets.errors import InputError
from screening_assets.segmentation.captions import without_captions
from screening_assets.segmentation.scaling import paint_over
from screening_assets.simulate.optics import radius_from

_COARSE_SIDE_PX = 320
_SMALLEST_FIELD = 0.2


@dataclass(frozen=True)
class View:
    """An image's field of view.

    `image` is the part `box` of the whole, as float32, with whatever was taken out painted over from its surroundings.
    `visible` says which of its pixels lie within the frame or field stop, if there is one. The `penumbra_px`
    around those are half lit.
    """

    whole: np.ndarray
    image: np.ndarray
    box: tuple[slice, slice]
    visible: np.ndarray | None = None
    penumbra_px: int = 0

    def place(self, labels: np.ndarray) -> np.ndarray:
        """Labels that were drawn on `image`, in the whole image."""
        if self.visible is None:
            return labels
        placed = np.zeros(self.whole.shape, labels.dtype)
        placed[self.box] = labels
        return placed

    def extend(self, labels: np.ndarray) -> np.ndarray:
        """The whole image's labels, with those that reach the penumbra carried on through it."""
        if not self.penumbra_px or (hidden := self.hidden()) is None:
            return labels
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * self.penumbra_px + 1,) * 2)
        return np.where(hidden, cv2.dilate(labels.astype(np.float32), disc).astype(labels.dtype), labels)

    def painted_over(self) -> np.ndarray:
        """`image` at the whole image's size."""
        margins = [(span.start, side - span.stop) for span, side in zip(self.box, self.whole.shape, strict=True)]
        return self.image if self.visible is None else np.pad(self.image, margins, "symmetric")

    def hidden(self) -> np.ndarray | None:
        """The whole image's pixels that lie beyond the frame or the field stop, if there is one."""
        return None if self.visible is None else ~self.place(self.visible)

    def cut_objects(self, labels: np.ndarray) -> list[int]:
        """Those of the whole image's labels that reach the frame or the field stop."""
        if self.visible is None:
            return []
        clear = cv2.erode(self.place(self.visible.view(np.uint8)), np.ones((3, 3), np.uint8))
        return [label for label in np.unique(labels[clear == 0]).tolist() if label]


def find_view(image: np.ndarray) -> View:
    """An image's field of view."""
    if image.ndim != 2 or not image.size:
        raise InputError(f"Segmentation needs one grey plane, and this image has the shape {image.shape}.")
    whole = np.ascontiguousarray(image, np.float32)
    if not cv2.checkRange(whole)[0]:
        finite = np.isfinite(whole)
        whole = np.where(finite, whole, np.median(whole[finite]) if finite.any() else np.float32(0))
    if min(whole.shape) < 48 or (surrounded := _within_surround(whole)) is None:
        return View(whole, without_captions(whole), np.s_[0 : whole.shape[0], 0 : whole.shape[1]])
    visible, penumbra_px = surrounded
    left, top, width, height = cv2.boundingRect(visible.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    visible = np.ascontiguousarray(visible[box])
    return View(whole, without_captions(paint_over(whole[box], visible)), box, visible, penumbra_px)


def _within_surround(image: np.ndarray) -> tuple[np.ndarray, int] | None:
    """The pixels inside a flat black or white surround whose edge is a circle or a polygon, and half its penumbra."""
    step = -(-max(image.shape) // _COARSE_SIDE_PX)
    coarse = cv2.medianBlur(np.ascontiguousarray(image[step // 2 :: step, step // 2 :: step]), 3)
    if min(coarse.shape) < 16:
        return None
    rim = np.sort(np.r_[coarse[0], coarse[-1], coarse[:, 0], coarse[:, -1]])
    low, high = np.percentile(coarse[::3, ::3], [20, 80])
    for sign, level in ((1, rim[len(rim) // 12]), (-1, rim[-len(rim) // 12])):
        if sign * level > sign * (low if sign > 0 else high):
            continue
        away = sign * (coarse - level)
        middle = away[len(away) // 4 : -len(away) // 4 : 2, away.shape[1] // 4 : -away.shape[1] // 4 : 2]
        contrast = float(np.median(middle))
        # A surround is darker or brighter than nearly all that it surrounds, and by more than uneven light explains.
        if contrast <= 0.12 * abs(level + sign * contrast) or (edge := _regular_edge(away, contrast)) is None:
            continue
        hull, depth = edge
        beyond = cv2.dilate((depth > 0).view(np.uint8), np.ones((7, 7), np.uint8)) == 0
        if not beyond.any() or np.median(abs(away[beyond])) > 0.06 * contrast:
            continue
        if sign < 0 and not _is_field(away[depth > 4], away[beyond], hull):
            continue
        if (penumbra_px := _penumbra_px(away, depth, contrast)) is not None:
            return _refine(image, sign, level, contrast, depth, penumbra_px, step), (
                penumbra_px + 1
            ) * step // 2 * bool(penumbra_px)
    return None


def _regular_edge(away: np.ndarray, contrast: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The outline of what stands out from the surround, and the depth within it, if it is regular."""
    for share in (0.1, 0.4):
        lit = cv2.morphologyEx((away > share * contrast).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if not outlines:
            return None
        outline = max(outlines, key=cv2.contourArea)
        hull = cv2.convexHull(outline)
        area = cv2.contourArea(hull)
        if not _SMALLEST_FIELD * away.size < area < 0.99 * (away.shape[0] - 1) * (away.shape[1] - 1):
            continue
        if cv2.contourArea(outline) < 0.93 * area:
            continue
        drawn = cv2.fillConvexPoly(np.zeros(away.shape, np.uint8), hull, 1)
        edge = cv2.findContours(drawn, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][:, 0]
        x, y = edge[((edge > 0) & (edge < np.array(away.shape[::-1]) - 1)).all(axis=1)].T.astype(float)
        if len(x) < 20:
            continue
        a, b, _ = np.linalg.lstsq(np.c_[2 * x, 2 * y, np.ones_like(x)], x * x + y * y)[0]
        radii, corners = np.hypot(x - a, y - b), len(cv2.approxPolyDP(hull, 1.5, True))
        if radii.std() < 0.8 and corners > 5:
            return hull, (radii.mean() + 0.5 - radius_from(away.shape, b, a)).clip(0).astype(np.float32)
        if corners <= 8:
            return hull, cv2.distanceTransform(drawn, cv2.DIST_L2, 3)
    return None


def _is_field(inside: np.ndarray, beyond: np.ndarray, hull: np.ndarray) -> bool:
    """Whether a white surround was drawn around a picture, rather than being the background of a dark object."""
    drawn = np.mean(beyond == 0) > 0.8
    return bool(drawn and np.ptp(inside) > 0) or len(cv2.approxPolyDP(hull, 1.5, True)) <= 4


def _penumbra_px(away: np.ndarray, depth: np.ndarray, contrast: float) -> int | None:
    """How far within the edge, in coarse pixels, the light is still rising. None for the slow rise of a vignette."""
    profile = np.array(
        [np.median(away[(depth > ring) & (depth <= ring + 1)]) for ring in range(min(16, int(depth.max()) - 1))]
    )
    if len(profile) < 4:
        return None
    rising = np.diff(profile) > 0.025 * contrast
    width = int(rising.argmin())
    return None if rising.all() or profile[width] < max(0.25 * contrast, 0.7 * profile[-1]) else width


def _refine(
    image: np.ndarray, sign: int, level: float, contrast: float, depth: np.ndarray, penumbra_px: int, step: int
) -> np.ndarray:
    """The visible pixels at full resolution: exactly where the edge is sharp, and short of a soft edge's shadow."""

    def enlarged(region: np.ndarray) -> np.ndarray:
        full = cv2.resize(region.astype(np.uint8) * 255, None, fx=step, fy=step) > 127
        missing = [(0, max(0, side - have)) for side, have in zip(image.shape, full.shape, strict=True)]
        return np.pad(full, missing, "edge")[: image.shape[0], : image.shape[1]]

    if penumbra_px:
        return enlarged(depth > penumbra_px)
    near = enlarged(cv2.dilate((depth > 0).view(np.uint8), np.ones((5, 5), np.uint8)))
    lit = enlarged(depth > 2) | (near & (sign * (image - level) > 0.1 * contrast))
    square = np.ones((3, 3), np.uint8)
    # The last pixel of a smoothed edge is partly surround.
    return cv2.erode(cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_CLOSE, square), square).view(bool)
