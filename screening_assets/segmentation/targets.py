"""What the small network learns to draw for each object, computed from a label image."""

import cv2
import numpy as np
from scipy import ndimage

from screening_assets.compiled import compiled

UNIT_DIAMETER_PX = 32.0
"""The size channel holds log2(diameter / this)."""

CORE, FLOW_Y, FLOW_X, SIZE = range(4)
_CORE_DEPTHS = (0.3, 0.2, 0.12)


def diameters_px(labels: np.ndarray) -> np.ndarray:
    """Each label's equivalent diameter, indexed by label. The background's is 0."""
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    return 2 * np.sqrt(areas / np.pi)


def without_contacts(labels: np.ndarray) -> np.ndarray:
    """The foreground, less the pixels at which one object touches another."""
    highest = ndimage.maximum_filter(labels, 3)
    lowest = ndimage.minimum_filter(np.where(labels > 0, labels, highest.max()), 3)
    return (labels > 0) & (highest == lowest)


def object_maps(labels: np.ndarray, *, flows: bool) -> np.ndarray:
    """Per pixel: whether it is in its object's core, the direction to the object's centre, and the object's size.

    The direction is up the gradient of heat spreading from the centre (Stringer et al. 2021, Cellpose), so it
    follows bends and processes.
    """
    maps = np.zeros((*labels.shape, 4), np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is None:
            continue
        inside = labels[box] == label
        padded = cv2.copyMakeBorder(inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)
        own = maps[box]
        own[..., CORE][_core(depth)[1:-1, 1:-1]] = 1
        if flows:
            _write_flow(depth, own)
    sizes = np.log2(np.maximum(diameters_px(labels), 1) / UNIT_DIAMETER_PX).astype(np.float32)
    maps[..., SIZE] = sizes[labels] * (labels > 0)
    return maps


def _core(depth: np.ndarray) -> np.ndarray:
    """An object's inner part, widened until it is in one piece, so that a waist does not make two objects of one."""
    for share in _CORE_DEPTHS:
        core = depth > share * depth.max()
        if cv2.connectedComponents(core.view(np.uint8))[0] <= 2:
            break
    return core


@compiled()
def _write_flow(depth: np.ndarray, maps: np.ndarray) -> None:
    rows, columns = np.nonzero(depth)
    middle_y, middle_x = rows.mean(), columns.mean()
    centre, best = 0, -np.inf
    for i in range(len(rows)):
        merit = depth[rows[i], columns[i]] - 0.5 * np.hypot(rows[i] - middle_y, columns[i] - middle_x)
        if merit > best:
            centre, best = i, merit
    heat = np.zeros(depth.shape)
    for sweep in range(10 + max(depth.shape) // 2):
        for step in range(len(rows)):
            i = step if sweep % 2 else len(rows) - 1 - step
            y, x = rows[i], columns[i]
            sides = heat[y - 1, x] + heat[y + 1, x] + heat[y, x - 1] + heat[y, x + 1]
            corners = heat[y - 1, x - 1] + heat[y - 1, x + 1] + heat[y + 1, x - 1] + heat[y + 1, x + 1]
            heat[y, x] = (sides + corners) / 8 + (i == centre)
    for i in range(len(rows)):
        y, x = rows[i], columns[i]
        down, right = heat[y + 1, x] - heat[y - 1, x], heat[y, x + 1] - heat[y, x - 1]
        length = np.hypot(down, right) + 1e-300
        maps[y - 1, x - 1, FLOW_Y] = down / length
        maps[y - 1, x - 1, FLOW_X] = right / length
