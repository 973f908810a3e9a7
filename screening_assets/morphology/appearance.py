"""A spheroid's brightness and texture, relative to the background around it, so that exposure leaves no trace."""

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.morphology.texture import measure_interiors

APPEARANCE = (
    "intensity_mean",
    "intensity_deviation",
    "texture_contrast",
    "texture_correlation",
    "texture_energy",
    "texture_homogeneity",
)
_RING_RADII = (0.25, 0.7)
"""The background is read this far beyond the outline, in the spheroid's radii: past its halo, but in the same light."""
_SAMPLED_RADIUS_PX = 16
_FEWEST_SAMPLES = 12


def measure_appearance(image: np.ndarray, labels: np.ndarray) -> dict[int, list[float]]:
    """Each label's `APPEARANCE`. The two intensities are NaN where the background is hidden, zero or saturated."""
    if labels.max() <= 0:
        return {}
    boxes = {label: box for label, box in enumerate(ndimage.find_objects(labels), start=1) if box is not None}
    sides = np.array([(label, y.start, x.start, y.stop, x.stop) for label, (y, x) in boxes.items()]).T
    inside = measure_interiors(
        image, labels, dict(zip(("label", "top", "left", "bottom", "right"), sides, strict=True))
    )
    white = float(image.max())
    levels = np.array([_background(image, labels, label, box, white) for label, box in boxes.items()])
    values = np.column_stack([inside[name] / (levels if name.startswith("intensity") else 1) for name in APPEARANCE])
    return dict(zip(boxes, values.tolist(), strict=True))


def _background(image: np.ndarray, labels: np.ndarray, label: int, box: tuple[slice, slice], white: float) -> float:
    """The median of a ring around one object, less any other objects."""
    radius = max(8.0, float(np.sqrt(np.count_nonzero(labels[box] == label) / np.pi)))
    step, reach = max(1, int(radius / _SAMPLED_RADIUS_PX)), int(_RING_RADII[1] * radius) + 1
    around = tuple(slice(max(0, span.start - reach), span.stop + reach, step) for span in box)
    near = labels[around]
    distance = cv2.distanceTransform((near != label).view(np.uint8), cv2.DIST_L2, 3) * (step / radius)
    ring = image[around][(near == 0) & (distance > _RING_RADII[0]) & (distance < _RING_RADII[1])]
    if len(ring) < _FEWEST_SAMPLES:
        return np.nan
    level = float(np.partition(ring, len(ring) // 2)[len(ring) // 2])
    # Where the background is clipped at a camera's highest value, a longer exposure would brighten the spheroid alone.
    saturated = level == white and np.log2(max(white, 0) + 1) in (1, 8, 10, 12, 14, 16)
    return level if level > 0 and not saturated else np.nan
