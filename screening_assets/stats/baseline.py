"""Time courses: which scan was before treatment, changes since then, and which scans of two plates are one time."""

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import CONDITION, floats, group_rows, largest, mean, members, smallest

BASELINE_WITHIN_H = 3.0
SAME_SCAN_H = 1.0
_SHARE_OF_COURSE = 0.05


def first_scans(rows: pd.DataFrame) -> np.ndarray:
    """Which rows were measured before the treatment could act, on a plate that was also measured later.

    Those are the scans up to time 0 or, without any, a first scan within 3 h and the first 5% of the time course.
    """
    time_h = floats(rows, "time_h")
    if np.isnan(time_h).all():
        return np.zeros(len(rows), bool)
    plate, first = group_rows(rows, ["plate"])
    start, end = smallest(plate, time_h, len(first))[plate], largest(plate, time_h, len(first))[plate]
    early = (time_h == start) & (start <= np.minimum(BASELINE_WITHIN_H, _SHARE_OF_COURSE * end))
    return (end > 0) & ((time_h <= 0) | early)


def partners_at_baseline(identity: np.ndarray, at_start: np.ndarray) -> np.ndarray:
    """For each later element, the position of the last one `at_start` with its `identity`. Otherwise -1."""
    codes = pd.factorize(identity)[0]
    found = np.full(codes.max(initial=-1) + 1, -1)
    np.maximum.at(found, codes[at_start], np.flatnonzero(at_start))
    return np.where(at_start, -1, found[codes])


def subtract_baselines(replicates: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each score less how far its replicate lay from the controls before treatment, and where that was known.

    A replicate without a baseline takes its condition's. One that was empty from the start cannot be lost later.
    """
    score, before = floats(replicates, "score"), floats(replicates, "baseline")
    if np.isnan(before).all():
        return score, np.zeros(len(score), bool)
    share = replicates["transform"].to_numpy() == "share"
    scan, first = group_rows(replicates, ["plate", "experiment", "group", "time_h", "readout"])
    condition, one_each = group_rows(replicates, [*CONDITION, "role"], scan)
    usual = mean(scan, np.where(replicates["role"] == "control", before, np.nan), len(first))
    ahead = before - np.where(np.isnan(usual), mean(scan, before, len(first)), usual)[scan]
    ahead = np.where(np.isnan(ahead), mean(condition, ahead, len(one_each))[condition], ahead)
    adjusted = np.where(share, np.where(before == 0, np.nan, score), score - np.nan_to_num(ahead))
    return adjusted, np.isfinite(ahead) & ~share


def match_scans(rows: pd.DataFrame) -> np.ndarray:
    """Each row's time, with one time for scans of a group that are within an hour and on different plates.

    They must also lie within a quarter of the time since treatment or, for the first scans, all be baselines.
    """
    time_h = floats(rows, "time_h").copy()
    if np.isnan(time_h).all():
        return time_h
    scan, first = group_rows(rows, ["group", "time_h", "plate"])
    scans = rows.iloc[first]
    times, plate, at_start = time_h[first], group_rows(scans, ["plate"])[0], first_scans(scans)
    for inside in members(group_rows(scans, ["group"])[0], 0):
        together: list[list[int]] = []
        for index in inside[np.isfinite(times[inside])]:
            last = together[-1] if together else []
            gap = times[index] - times[last[0]] if last else np.inf
            near = gap <= SAME_SCAN_H and (gap <= abs(times[index]) / 4 or at_start[[index, last[0]]].all())
            if near and plate[index] not in plate[last]:
                last.append(index)
            else:
                together.append([index])
        for same in together:
            times[same] = times[same[(len(same) - 1) // 2]]
    return times[scan]
