"""Growth-rate inhibition (Hafner et al. 2016, doi 10.1038/nmeth.3853)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from screening_assets.stats.baseline import first_scans
from screening_assets.stats.grouping import (
    CONDITION,
    floats,
    group_rows,
    largest,
    mean,
    members,
    ratio,
    smallest,
    total,
)

Baseline = Literal["own", "replicated", "controls"]

LEAST_CONTROL_GROWTH = 1.25
FEWEST_DOSES = 4
NO_START = "Nothing was measured at time 0, neither here nor in the controls of this experiment."
NO_CONTROLS = "Neither the plate nor its experiment has controls at this time."
NO_GROWTH = "The controls have grown by less than a quarter."

_HIGHEST_GR = 3.0
"""Twice the controls' rate of growth. More comes from a failed first scan, which must not decide a curve."""
_HILL_RANGE = (0.1, 5.0)
_REACH = np.log(100)
"""How far beyond the tested doses GEC50 is sought."""
_FIRST_GRID, _LATER_GRID, _PASSES = (33, 6), (7, 7), 5
_CHUNK = 500


def trimmed_means(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The mean of the middle half of each group's finite values."""
    usable = np.flatnonzero(np.isfinite(values))
    usable = usable[np.lexsort((values[usable], groups[usable]))]
    own, counts = groups[usable], np.bincount(groups[usable], minlength=size)
    rank = np.arange(len(usable)) - (np.cumsum(counts) - counts)[own]
    middle = (rank >= counts[own] // 4) & (rank < counts[own] - counts[own] // 4)
    return ratio(total(own[middle], values[usable][middle], size), total(own, middle, size))


def control_means(sizes: pd.DataFrame, values: np.ndarray, within: Sequence[str], *, trim: bool = False) -> np.ndarray:
    """For each row, the mean of `values` over its plate's controls or, if it has none, over its experiment's."""
    values = np.where(sizes["role"] == "control", values, np.nan)
    result = np.full(len(sizes), np.nan)
    for level in ("plate", "experiment"):
        groups, first = group_rows(sizes, [level, "group", "measurement", *within])
        means = (trimmed_means if trim else mean)(groups, values, len(first))
        result = np.where(np.isnan(result), means[groups], result)
    return result


def _replicates(sizes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return group_rows(sizes, ["plate", *CONDITION[:-1], "role", "replicate_id", "measurement"])


def before_treatment(sizes: pd.DataFrame) -> np.ndarray:
    """Which rows are of time 0 or earlier, whether or not their plate was measured again."""
    return first_scans(sizes) | (floats(sizes, "time_h") <= 0)


def starting_sizes(sizes: pd.DataFrame, baseline: Baseline) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the size at time 0 that it grew from, and that of its controls. NaN where there is none.

    The first is the replicate's `own` or the `controls`'; `replicated` takes its own where its plate has the condition
    twice or more. Controls count by the mean of their middle half.
    """
    size, time_h = floats(sizes, "size"), floats(sizes, "time_h")
    plate, plates = group_rows(sizes, ["plate"])
    at_start = time_h == largest(plate, np.where(before_treatment(sizes), time_h, np.nan), len(plates))[plate]
    initial = np.where(at_start & (size > 0), size, np.nan)
    of_controls = control_means(sizes, initial, [], trim=True)

    replicate, replicates = _replicates(sizes)
    condition = group_rows(sizes.iloc[replicates], ["plate", *CONDITION[:-1], "role", "measurement"])[0]
    is_replicated = np.bincount(condition)[condition] >= {"own": 1, "replicated": 2, "controls": np.inf}[baseline]
    # A well that was measured at time 0 and held nothing has not grown from the controls' size.
    was_seen = total(replicate, at_start & np.isfinite(size), len(replicates)) > 0
    own = largest(replicate, initial, len(replicates))
    return np.where((was_seen & is_replicated)[replicate], own[replicate], of_controls), of_controls


def growth_rates(sizes: pd.DataFrame, *, baseline: Baseline = "own") -> pd.DataFrame:
    """Add `relative_size`, `gr` and a `reason` to the rows of `sizes` that have a time.

    `sizes` has a row per replicate and time: plate, experiment, the condition, role, replicate_id, measurement, size.
    """
    sizes = sizes[sizes["time_h"].notna()].reset_index(drop=True)
    size, time_h, is_later = np.maximum(floats(sizes, "size"), 0), floats(sizes, "time_h"), ~before_treatment(sizes)
    start, control_start = starting_sizes(sizes, baseline)
    control = control_means(sizes, size, ["time_h"], trim=True)

    growth, control_growth = ratio(size, start), ratio(control, control_start)
    grew = is_later & (control_growth >= LEAST_CONTROL_GROWTH)
    gr = np.where(grew, growth ** (1 / np.log2(np.where(grew, control_growth, 2))) - 1, np.nan)

    replicate, replicates = _replicates(sizes)
    earliest = smallest(replicate, np.where(size > 0, time_h, np.nan), len(replicates))[replicate]
    first_size = largest(replicate, np.where(time_h == earliest, size, np.nan), len(replicates))[replicate]
    is_followed = np.bincount(replicate, minlength=len(replicates))[replicate] > 1
    relative = np.where(np.isfinite(start), growth, np.where(is_followed, ratio(size, first_size), np.nan))
    reason = np.select(
        [~is_later | np.isnan(size), np.isnan(start * control_start), np.isnan(control), ~grew],
        np.array([None, NO_START, NO_CONTROLS, NO_GROWTH], object)[:, None],
        np.array(None),
    )
    return sizes.assign(relative_size=relative, gr=gr, reason=reason)


def fit_gr(growth: pd.DataFrame) -> pd.DataFrame:
    """`gr50` and `gr_max` for each treatment, group and time, from the rows that `growth_rates` gave.

    GR = GR∞ + (1 − GR∞) / (1 + (c / GEC50)^h) is fitted to the replicates by least squares. GR50 is where it crosses
    0.5. It needs four doses and a curve that beats a flat line (F test, p < 0.05), and is never extrapolated.
    """
    rows = growth[(growth["role"] != "control") & (growth["dose"] > 0) & growth["gr"].notna()]
    keys = ["treatment", "group", "time_h", "measurement", "unit"]
    curve, curves = group_rows(rows, keys)
    point, points = group_rows(rows, [], curve, group_rows(rows, ["dose"])[0])
    gr, n = np.minimum(floats(rows, "gr"), _HIGHEST_GR), np.bincount(point, minlength=len(points))
    means = mean(point, gr, len(points))
    scatter = total(curve, (gr - means[point]) ** 2, len(curves))

    n_doses = np.bincount(curve[points], minlength=len(curves))
    ends = np.cumsum(n_doses)
    gr50 = np.full(len(curves), np.nan)
    for count, alike in enumerate(members(n_doses, 0)):
        for start in range(0, len(alike) * (count >= FEWEST_DOSES), _CHUNK):
            part = alike[start : start + _CHUNK]
            at = ends[part, None] - count + np.arange(count)
            gr50[part] = _gr50(np.log(floats(rows, "dose")[points][at]), means[at], n[at], scatter[part])
    gr_max = np.minimum(means[ends - 1], means[ends - np.minimum(n_doses, 2)])
    return rows.iloc[curves][keys].reset_index(drop=True).assign(gr50=gr50, gr_max=gr_max)


def _gr50(log_dose: np.ndarray, gr: np.ndarray, n: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Fit a curve to each row. It is linear in GR∞, so only GEC50 and h are searched, on a grid that closes in."""
    every = np.arange(len(gr))
    lowest = np.c_[log_dose[:, 0] - _REACH, np.full(len(gr), np.log(_HILL_RANGE[0]))]
    highest = np.c_[log_dose[:, -1] + _REACH, np.full(len(gr), np.log(_HILL_RANGE[1]))]
    low, high = lowest, highest
    for counts in (_FIRST_GRID, *[_LATER_GRID] * (_PASSES - 1)):
        step = (high - low) / (np.array(counts) - 1)
        grid = low[:, None] + step[:, None] * np.indices(counts).reshape(2, -1).T
        shape = 1 / (1 + np.exp(np.exp(grid[..., 1:]) * (grid[..., :1] - log_dose[:, None])))
        energy, overlap = (shape**2 @ n[..., None])[..., 0], (shape @ (n * (1 - gr))[..., None])[..., 0]
        depths = np.clip(overlap / energy, 0, 2)
        gains = depths * (2 * overlap - depths * energy)
        best = gains.argmax(axis=1)
        found, depth, gain = grid[every, best], depths[every, best], gains[every, best]
        low, high = np.maximum(found - 1.5 * step, lowest), np.minimum(found + 1.5 * step, highest)

    misfit = np.maximum((n * (1 - gr) ** 2).sum(axis=1) - gain, 0) + scatter
    flat = (n * (gr - np.average(gr, axis=1, weights=n, keepdims=True)) ** 2).sum(axis=1) + scatter
    df = n.sum(axis=1) - 3
    is_curve = (flat - misfit) / 2 > misfit / df * scipy.special.fdtri(2, df, 0.95)
    crosses = is_curve & (depth > 0.5)
    log_gr50 = found[:, 0] - np.log(np.where(crosses, 2 * depth - 1, 1)) / np.exp(found[:, 1])
    is_tested = (log_gr50 >= log_dose[:, 0]) & (log_gr50 <= log_dose[:, -1])
    return np.exp(np.where(crosses & is_tested, log_gr50, np.nan))
