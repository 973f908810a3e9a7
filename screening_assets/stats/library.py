"""Library plates, where the samples are the reference: the B-score (Brideau et al. 2003)."""

import numpy as np
import pandas as pd

from screening_assets.ingest.wells import parse_well
from screening_assets.stats.grouping import floats, group_codes, group_rows, mean, median, ratio, total
from screening_assets.stats.positions import well_positions
from screening_assets.stats.profiles import column_medians

POLISHED, CENTRED = "B-score", "median"
_SWEEPS, _TOLERANCE = 200, 1e-5
_FEWEST_IN_LINE = 3
_IN_LINES = 0.1
"""A label runs along the rows if two wells of a row share it this much more often than any two wells do."""


def correct_positions(
    replicates: pd.DataFrame, score: np.ndarray, on_library: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores without their rows' and columns' effects, the level of each plate's samples, and the method used.

    Rows that are not `on_library` keep their scores, and have neither a level nor a method.
    """
    score, level, method = score.copy(), np.full(len(score), np.nan), np.full(len(score), None, object)
    if not on_library.any():
        return score, level, method
    wells, values = replicates[on_library], score[on_library]
    plate, first = group_rows(wells, ["plate", "experiment", "protocol", "group", "time_h", "readout"])
    bulk = (wells["role"] == "sample").to_numpy() & np.isfinite(values)
    share = (wells["transform"] == "share").to_numpy()
    of_bulk = np.where(bulk, values, np.nan)
    centre = np.where(share, mean(plate, of_bulk, len(first))[plate], median(plate, of_bulk, len(first))[plate])

    codes, names = pd.factorize(wells["replicate_id"].where(wells["replicate"] == "well", ""))
    names = np.array([parse_well(name) or "" for name in names], object)
    placed = total(plate, (names == "")[codes], len(first))[plate] == 0
    rows, columns = (positions[codes] for positions in well_positions(np.where(names == "", "A01", names)))
    polish = placed & ~share
    for label in (group_rows(wells, ["treatment"])[0], np.unique(floats(wells, "dose"), return_inverse=True)[1]):
        anywhere = _agreement(plate[bulk], 0 * rows[bulk], label[bulk], len(first))
        for line in (rows, columns):
            polish &= ~(_agreement(plate[bulk], line[bulk], label[bulk], len(first)) - anywhere > _IN_LINES)[plate]
    if polish.any():
        parts = (part[polish] for part in (values, rows, columns, bulk))
        values[polish] = centre[polish] + median_polish(*parts, plates=plate[polish])
    score[on_library], level[on_library], method[on_library] = values, centre, np.where(polish, POLISHED, CENTRED)
    return score, level, method


def _agreement(plate: np.ndarray, line: np.ndarray, label: np.ndarray, size: int) -> np.ndarray:
    """On each plate, the share of the pairs of wells in one line that have the same label."""

    def pairs(*keys: np.ndarray) -> np.ndarray:
        groups = group_codes(plate, *keys)[0]
        return total(plate, np.bincount(groups)[groups] - 1, size)

    return ratio(pairs(line, label), pairs(line))


def median_polish(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, fit: np.ndarray, *, plates: np.ndarray | None = None
) -> np.ndarray:
    """The residuals of Tukey's median polish, fitted to the wells in `fit` and applied to all.

    Rows and columns are numbered from 0. One with under three fitted wells gets the median effect of the others.
    """
    plate = np.zeros(len(values), int) if plates is None else np.unique(plates, return_inverse=True)[1]
    left = np.full((plate.max() + 1, rows.max() + 1, columns.max() + 1), np.nan)
    left[plate[fit], rows[fit], columns[fit]] = values[fit]
    known = {axis: np.isfinite(left).sum(axis, keepdims=True) >= _FEWEST_IN_LINE for axis in (2, 1)}
    left[~(known[1] & known[2])] = np.nan
    effects = {axis: np.zeros(known[axis].shape) for axis in known}
    active, size = np.arange(len(left)), np.zeros(len(left))
    for _ in range(_SWEEPS):
        for axis in (2, 1):
            step = np.nan_to_num(_median_along(left, axis))
            left -= step
            effects[axis][active] += step
        size, before = np.nansum(np.abs(left), axis=(1, 2)), size
        moving = (size > 0) & (np.abs(size - before) >= _TOLERANCE * size)
        left, active, size = left[moving], active[moving], size[moving]
        if not len(active):
            break
    for axis, effect in effects.items():
        typical = _median_along(np.where(known[axis], effect, np.nan), 3 - axis)
        effects[axis] = np.where(known[axis], effect, typical)
    return values - effects[2][plate, rows, 0] - effects[1][plate, 0, columns]


def _median_along(values: np.ndarray, axis: int) -> np.ndarray:
    return np.expand_dims(column_medians(np.moveaxis(values, axis, 0)), axis)
