"""How well a segmentation agrees with the truth."""

import cv2
import numpy as np

METRICS = ("dice", "edge_dice", "iou", "f1")
_EDGE_BAND_PX = 10


def score_masks(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Dice, edge Dice and IoU of the foregrounds, and the objects' F1 at IoU 0.5. Two empty masks agree fully.

    Edge Dice is Dice within the true outline dilated by a 10 px square (Vaidyanathan et al. 2021).
    """
    true, predicted = truth > 0, found > 0
    outline = true & ~cv2.erode(true.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    band = cv2.dilate(outline.view(np.uint8), np.ones((_EDGE_BAND_PX, _EDGE_BAND_PX), np.uint8)).view(bool)
    dice = _dice(true, predicted)
    return {
        "dice": dice,
        "edge_dice": _dice(true[band], predicted[band]) if band.any() else dice,
        "iou": dice / (2 - dice),
        "f1": _object_f1(truth, found),
    }


def _dice(true: np.ndarray, predicted: np.ndarray) -> float:
    total = np.count_nonzero(true) + np.count_nonzero(predicted)
    return float(2 * np.count_nonzero(true & predicted) / total) if total else 1.0


def _object_f1(truth: np.ndarray, found: np.ndarray) -> float:
    """Above an IoU of 0.5 an object can match only one other, so no assignment is needed."""
    true_areas, found_areas = np.bincount(truth.ravel()), np.bincount(found.ravel())
    both = (truth > 0) & (found > 0)
    pairs, shared = np.unique(truth[both].astype(np.int64) * len(found_areas) + found[both], return_counts=True)
    union = true_areas[pairs // len(found_areas)] + found_areas[pairs % len(found_areas)] - shared
    total = np.count_nonzero(true_areas[1:]) + np.count_nonzero(found_areas[1:])
    return float(2 * np.count_nonzero(2 * shared > union) / total) if total else 1.0
