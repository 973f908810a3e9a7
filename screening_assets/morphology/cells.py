"""The 14 parameters of each cell: the individual data (iD) of Imai et al. 2022."""

from collections.abc import Collection

import cv2
import numpy as np
import pandas as pd

from screening_assets.errors import InputError
from screening_assets.morphology import BOX
from screening_assets.morphology.background import flatten_background
from screening_assets.morphology.geometry import measure_shapes
from screening_assets.morphology.texture import measure_interiors

PARAMETERS = (
    "area",
    "perimeter",
    "length",
    "width",
    "length_width_ratio",
    "compactness",
    "solidity",
    "inner_radius",
    "intensity_mean",
    "intensity_deviation",
    "texture_contrast",
    "texture_correlation",
    "texture_energy",
    "texture_homogeneity",
)
_BOX = {name: name.removeprefix("box_") for name in BOX}
_SMALLEST_AREA_PX = 16
_SMALLEST_SHARE_OF_MEDIAN_AREA = 0.05
_REASONS = {
    "ok": None,
    "border": "The cell is cut by the image's border.",
    "debris": "The object is too small or too thin to be a cell.",
    "empty": "No cell was found in the image.",
}


def measure_cells(
    image: np.ndarray,
    labels: np.ndarray,
    *,
    pixel_size_um: float | None = None,
    cut: Collection[int] = (),
    hidden: np.ndarray | None = None,
) -> pd.DataFrame:
    """Measure each labelled cell of a grey image, with its holes filled.

    Where there is a frame or a field stop, `hidden` are the pixels beyond it and `cut` the labels that reach it.

    Returns a row per label: `object`, `status` (`ok`, `border` or `debris`), `reason`, the bounding box in pixels
    (`box_top`, `box_left`, `box_bottom`, `box_right`), `PARAMETERS` (NaN unless `ok`) and `length_unit`. An image with
    no labels gives one row with status `empty`.
    """
    if image.shape != labels.shape:
        sizes = [" × ".join(map(str, array.shape[::-1])) for array in (labels, image)]
        raise InputError(f"The mask is {sizes[0]} px but its image is {sizes[1]} px. Save them at the same size.")
    labels = fill_holes(labels)
    shapes = measure_shapes(labels)
    unit = "px" if pixel_size_um is None else "µm"
    if not len(shapes["label"]):
        nothing = dict.fromkeys(_BOX, pd.array([None], dtype="Int64")) | dict.fromkeys(PARAMETERS, np.nan)
        row = {"object": nothing["box_top"], "status": "empty", "reason": _REASONS["empty"], **nothing}
        return pd.DataFrame(row | {"length_unit": unit})

    status = _status(shapes, labels.shape, cut)
    values = shapes | measure_interiors(flatten_background(image, labels, hidden), labels, shapes)
    values = {name: np.where(status == "ok", column, np.nan) for name, column in values.items()}
    scale = pixel_size_um or 1.0
    values |= {
        "area": values["area"] * scale**2,
        "perimeter": values["perimeter"] * scale,
        "length": values["major_axis_length"] * scale,
        "width": values["minor_axis_length"] * scale,
        "length_width_ratio": values["major_axis_length"] / values["minor_axis_length"],
        "compactness": values["perimeter"] ** 2 / (4 * np.pi * values["area"]),
        "solidity": values["area"] / values["convex_area"],
        "inner_radius": values["inner_radius"] * scale,
    }
    return pd.DataFrame(
        {
            "object": pd.array(shapes["label"], dtype="Int64"),
            "status": status,
            "reason": [_REASONS[code] for code in status],
            **{name: pd.array(shapes[side], dtype="Int64") for name, side in _BOX.items()},
            **{name: values[name] for name in PARAMETERS},
            "length_unit": unit,
        }
    )


def fill_holes(labels: np.ndarray) -> np.ndarray:
    """Give a patch of background to the cell that alone surrounds it. Gaps between several cells stay background."""
    labels = np.ascontiguousarray(labels, dtype=np.int32)
    # The margin joins all background that reaches the border into patch 1.
    count, patches = cv2.connectedComponents(np.pad(labels <= 0, 1, constant_values=True).view(np.uint8), None, 4)
    y, x = np.divmod(np.flatnonzero(patches[1:-1, 1:-1] > 1), labels.shape[1])
    around = np.stack([labels[y - 1, x], labels[y + 1, x], labels[y, x - 1], labels[y, x + 1]])
    patch, none = patches[y + 1, x + 1], np.iinfo(np.int32).max
    lowest, highest = np.full(count, none, np.int32), np.zeros(count, np.int32)
    np.minimum.at(lowest, patch, np.where(around > 0, around, none).min(axis=0))
    np.maximum.at(highest, patch, around.max(axis=0))
    filled = labels.copy()
    filled[y, x] = np.where(lowest == highest, highest, 0)[patch]
    return filled


def _status(shapes: dict[str, np.ndarray], size: tuple[int, ...], cut: Collection[int]) -> np.ndarray:
    area = shapes["area"]
    on_border = (shapes["top"] == 0) | (shapes["left"] == 0) | (shapes["bottom"] == size[0])
    on_border |= (shapes["right"] == size[1]) | np.isin(shapes["label"], list(cut))
    debris = (area < _SMALLEST_AREA_PX) | (shapes["minor_axis_length"] < 1) | (shapes["perimeter"] == 0)
    if not debris.all():
        debris |= area < _SMALLEST_SHARE_OF_MEDIAN_AREA * np.median(area[~debris])
    return np.select([on_border, debris], ["border", "debris"], "ok").astype(object)
