"""HETEROID's shape features (Vaidyanathan et al. 2021), measured on a label image."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
import pandas as pd

from screening_assets.morphology import BOX
from screening_assets.morphology.appearance import APPEARANCE
from screening_assets.morphology.geometry import measure_shapes, outline_length

# Each feature, with the power of length that it carries.
_DIMENSIONS = {
    "area": 2,
    "major_axis_length": 1,
    "minor_axis_length": 1,
    "eccentricity": 0,
    "solidity": 0,
    "extent": 0,
    "perimeter": 1,
    "convex_area": 2,
    "circularity": 0,
    "aspect_ratio": 0,
    "actual_area": 2,
    "actual_equivalent_diameter": 1,
    "actual_circularity": 0,
    "n_holes": 0,
    "n_colonies": 0,
}
FEATURES = tuple(_DIMENSIONS)
_MEASURED = _DIMENSIONS | {"total_area": 2, "diameter": 1, "volume": 3} | dict.fromkeys(APPEARANCE, 0)
SPECK_SHARE = 0.025
_SMALLEST_PX = 12


class _Colony(NamedTuple):
    label: int
    top: int
    left: int
    pixels: np.ndarray
    area: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.top + self.pixels.shape[0], self.left + self.pixels.shape[1]


def measure_spheroids(
    labels: np.ndarray,
    *,
    pixel_size_um: float | None = None,
    objects: Literal["largest", "each"] = "largest",
    min_area_px: float | None = None,
    appearance: Mapping[int, Sequence[float]] | None = None,
    cut: Collection[int] = (),
) -> pd.DataFrame:
    """Measure the image's largest colony or, with `objects="each"`, the largest piece of every label.

    A colony is a connected piece of one label. Pieces and holes under `min_area_px` are specks and pinholes, and are
    ignored. The default is 2.5% of the largest colony's area (of the mean area, for specks with `objects="each"`).

    `appearance` is what `measure_appearance` found in the image, and `cut` the labels that reach a field stop.

    Returns a row per spheroid: `object` (its label), `status`, `reason`, the 15 `FEATURES`, `diameter`, `volume`, the
    `APPEARANCE`, `length_unit`, and the `total_area` and the `BOX` (in pixels) of all its colonies. A spheroid cut by
    the frame is `on_border` and has no features. An image with no spheroid gives one `empty` row.
    """
    if objects not in ("largest", "each"):
        raise ValueError(f'objects must be "largest" or "each", not {objects!r}.')
    if labels.ndim != 2:
        raise ValueError(f"A label image has two dimensions, not {labels.ndim}.")
    colonies = _find_colonies(labels, min_area_px, np.max if objects == "largest" else np.mean)
    spheroids: dict[int, list[_Colony]] = {}
    for colony in colonies:
        spheroids.setdefault(colony.label if objects == "each" else 0, []).append(colony)
    rows = [_describe(pieces, labels.shape, min_area_px, cut) for pieces in spheroids.values()]
    for row in rows:
        if appearance and row["status"] == "ok":
            row.update(zip(APPEARANCE, appearance[row["object"]], strict=True))
    rows = rows or [{"status": "empty", "reason": "No spheroid was found in the image."}]

    def column(name: str, missing: object = np.nan) -> list[Any]:
        return [row.get(name, missing) for row in rows]

    return pd.DataFrame(
        {
            "object": pd.array(column("object", None), dtype="Int64"),
            "status": column("status"),
            "reason": column("reason", None),
            **{name: np.array(column(name)) * (pixel_size_um or 1.0) ** power for name, power in _MEASURED.items()},
            "length_unit": "µm" if pixel_size_um else "px",
            **{name: pd.array(column(name, None), dtype="Int64") for name in BOX},
        }
    )


def _find_colonies(
    labels: np.ndarray, min_area_px: float | None, typical: Callable[[list[int]], float]
) -> list[_Colony]:
    floor = _SMALLEST_PX if min_area_px is None else min_area_px
    shapes = measure_shapes(labels)
    colonies = []
    for i in np.flatnonzero(shapes["area"] >= floor):
        label, top, left, bottom, right = (int(shapes[key][i]) for key in ("label", "top", "left", "bottom", "right"))
        _, pieces, stats, _ = cv2.connectedComponentsWithStats((labels[top:bottom, left:right] == label).view(np.uint8))
        for piece in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= floor) + 1:
            x, y, width, height, area = stats[piece].tolist()
            colonies.append(_Colony(label, top + y, left + x, pieces[y : y + height, x : x + width] == piece, area))
    if min_area_px is None and colonies:
        floor = SPECK_SHARE * typical([colony.area for colony in colonies])
    return [colony for colony in colonies if colony.area >= floor]


def _describe(
    colonies: list[_Colony], frame: tuple[int, ...], min_area_px: float | None, cut: Collection[int]
) -> dict[str, Any]:
    main = max(colonies, key=lambda colony: colony.area)
    boxes = np.array([colony.box for colony in colonies])
    row = {"object": main.label, **dict(zip(BOX, (*boxes[:, :2].min(0), *boxes[:, 2:].max(0)), strict=True))}
    if 0 in main.box[:2] or main.box[2] == frame[0] or main.box[3] == frame[1] or main.label in cut:
        return row | {"status": "on_border", "reason": "The spheroid touches the edge of the image, so it may be cut."}
    features = _measure(main.pixels, min_area_px)
    total_area = features["actual_area"] + sum(colony.area for colony in colonies if colony is not main)
    return row | features | {"status": "ok", "n_colonies": len(colonies), "total_area": total_area}


def _measure(pixels: np.ndarray, min_area_px: float | None) -> dict[str, float]:
    # With a margin, the outside is one piece, numbered 1, and every further piece of background is a hole.
    background = cv2.copyMakeBorder((~pixels).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    count, gaps = cv2.connectedComponents(background, connectivity=4)
    filled = (gaps != 1).view(np.uint8)
    shape = {name: float(values[0]) for name, values in measure_shapes(filled).items()}
    area = shape["area"]
    holes = np.bincount(gaps.ravel())[2:] if count > 2 else np.zeros(0)
    holes = holes[holes >= (max(SPECK_SHARE * area, _SMALLEST_PX) if min_area_px is None else min_area_px)]
    actual_area = area - holes.sum()
    (contour,), _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    perimeter = outline_length(contour)
    # A row of single pixels has no second moment across it, but is still one pixel wide.
    aspect_ratio = max(shape["major_axis_length"], 1) / max(shape["minor_axis_length"], 1)
    diameter = np.sqrt(4 * area / np.pi)
    return {name: shape[name] for name in _DIMENSIONS if name in shape} | {
        "perimeter": perimeter,
        "solidity": area / shape["convex_area"],
        "extent": area / pixels.size,
        "circularity": 4 * np.pi * area / perimeter**2,
        "aspect_ratio": aspect_ratio,
        "actual_area": actual_area,
        "actual_equivalent_diameter": np.sqrt(4 * actual_area / np.pi),
        "actual_circularity": 4 * np.pi * actual_area / perimeter**2,
        "n_holes": len(holes),
        "diameter": diameter,
        # π/6 × length × width², for the ellipse of this area and these proportions.
        "volume": np.pi / 6 * diameter**3 / np.sqrt(aspect_ratio),
    }
