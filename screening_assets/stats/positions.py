"""Whether a well's place on the plate shows in its score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from screening_assets.ingest.wells import well_position
from screening_assets.stats.grouping import MAD_TO_SD, median, ratio, total

PLATE_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
_CLIP_SD = 4
_ERRATIC = 4
_FEWEST_DF = 4


@dataclass(frozen=True)
class Pattern:
    """How much a factor, such as the row, explains once the conditions are allowed for."""

    p_value: float
    level: int
    """The level that stands out most."""
    shift: float
    """By how much, in SDs of the remaining noise."""


def well_positions(wells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, from 0, of wells written like B03 or AF48."""
    rows, columns = np.array([well_position(well) for well in wells], int).reshape(-1, 2).T - 1
    return rows, columns


def plate_format(rows: np.ndarray, columns: np.ndarray) -> tuple[int, int]:
    """The smallest standard plate that has these wells."""
    needed = int(rows.max()) + 1, int(columns.max()) + 1
    return next((size for size in PLATE_FORMATS if size[0] >= needed[0] and size[1] >= needed[1]), needed)


def on_edge(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The wells on the plate's rim or, if the rim was left empty, the outermost that were used."""
    height, width = plate_format(rows, columns)
    rim = np.isin(rows, (0, height - 1)) | np.isin(columns, (0, width - 1))
    if rim.any():
        return rim
    return np.isin(rows, (rows.min(), rows.max())) | np.isin(columns, (columns.min(), columns.max()))


def robust_sd(scores: np.ndarray, peers: np.ndarray) -> float:
    """The spread of scores about the medians of their peers, unmoved by outliers. 0 if no score has a peer."""
    return _spread(_residuals(scores, peers))


def robust_residuals(scores: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """Each score's distance from the median of its peers, in units of `robust_sd`."""
    residuals = _residuals(scores, peers)
    return residuals / (_spread(residuals) or 1.0)


def _residuals(scores: np.ndarray, peers: np.ndarray) -> np.ndarray:
    return scores - pd.Series(scores).groupby(peers).transform("median").to_numpy()


def _spread(residuals: np.ndarray) -> float:
    # The middle well of an odd number is its own median, and so is a well without peers.
    distances = np.abs(residuals[np.isfinite(residuals) & (residuals != 0)])
    return MAD_TO_SD * float(np.median(distances)) if len(distances) else 0.0


def find_pattern(scores: np.ndarray, peers: np.ndarray, factor: np.ndarray) -> Pattern | None:
    """Test a factor by analysis of variance among peers, so that treatments laid out by row are no row effect.

    Returns None where the layout cannot tell the factor from the treatments.
    """
    residuals = robust_residuals(scores, peers)
    size = peers.max() + 1
    # Neither a drug whose wells scatter nor one spoiled well may pass for a pattern.
    scatter = median(peers, np.where(residuals != 0, np.abs(residuals), np.nan), size)[peers]
    used = np.isfinite(scores) & (scatter < _ERRATIC)
    if not used.any():
        return None
    peers, residuals = peers[used], np.clip(residuals[used], -_CLIP_SD, _CLIP_SD)
    levels, level = np.unique(factor[used], return_inverse=True)

    counts = np.bincount(peers, minlength=size)
    columns = np.column_stack([np.eye(len(levels))[level], residuals])
    columns -= np.column_stack([ratio(total(peers, column, size), counts)[peers] for column in columns.T])
    design, response = columns[:, :-1], columns[:, -1]
    shifts, _, rank, _ = np.linalg.lstsq(design, response, rcond=1e-8)
    df = int(len(response) - np.count_nonzero(counts) - rank)
    explained = design @ shifts
    variance = np.sum((response - explained) ** 2) / max(df, 1)
    if rank == 0 or df < _FEWEST_DF or variance < 1e-12:
        return None
    shifts = (shifts - (shifts[0] if len(levels) == 2 else np.median(shifts))) / np.sqrt(variance)
    worst = np.abs(shifts).argmax()
    p_value = scipy.special.fdtrc(rank, df, explained @ explained / rank / variance)
    return Pattern(float(p_value), int(levels[worst]), float(shifts[worst]))
