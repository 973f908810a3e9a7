"""Finding out-of-focus images by comparing each with the others of its plate."""

from collections.abc import Sequence

import cv2
import numpy as np

_TILE_PX = 16
_BLURRED_BELOW = 0.5
_PLAINLY_SHARP = 1.0
_FEWEST_TILES = 6
_LEAST_CONTRAST = 0.003


def focus_score(image: np.ndarray) -> float:
    """Fine detail divided by coarse detail, where the image shows something. Blur lowers it.

    Being a ratio within the same patches, it does not depend on exposure or on how many cells there are. It is NaN
    where there is nothing to judge by, as in an empty well.
    """
    image = np.asarray(image, dtype=np.float32)
    tiles = (image.shape[1] // _TILE_PX, image.shape[0] // _TILE_PX)
    if min(tiles) == 0:
        return np.nan
    image = image[: tiles[1] * _TILE_PX, : tiles[0] * _TILE_PX]
    half = cv2.pyrDown(image)
    fine, coarse = _energy(image, 0.8, 1.6, tiles), _energy(half, 1.2, 3.0, tiles)
    noise = np.percentile(fine, 5)
    shown = coarse > max(noise, (_LEAST_CONTRAST * half.mean()) ** 2, 0.05 * np.percentile(coarse, 98))
    if shown.sum() < _FEWEST_TILES:
        return np.nan
    return float(np.sqrt(np.median(np.maximum(fine[shown] - noise, 0) / coarse[shown])))


def flag_blurred(scores: Sequence[float] | np.ndarray) -> np.ndarray:
    """Which of one plate's images are out of focus: those with under half the score of its sharper images.

    The reference is the upper quartile, so that a plate can be mostly blurred. A NaN score is never flagged, nor one
    above 1: such detail is only seen in focus, however much more granular the other cells are.
    """
    scores = np.asarray(scores, dtype=float)
    judged = scores[np.isfinite(scores)]
    if not len(judged):
        return np.zeros(len(scores), dtype=bool)
    return scores < min(_BLURRED_BELOW * np.percentile(judged, 75), _PLAINLY_SHARP)


def _energy(image: np.ndarray, narrow_px: float, wide_px: float, tiles: tuple[int, int]) -> np.ndarray:
    band = cv2.GaussianBlur(image, (0, 0), narrow_px)
    band -= cv2.GaussianBlur(image, (0, 0), wide_px)
    band *= band
    return cv2.resize(band, tiles, interpolation=cv2.INTER_AREA)
