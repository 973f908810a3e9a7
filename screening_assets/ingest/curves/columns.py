"""From columns of time, height and force to segments, by their labels or else by the shape of the height."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.curve import MAX_SEGMENTS, Kind, Samples, Segment, check_curve_size, mark_holds

STILL_SPEED_SHARE = 0.02
"""A stretch that moves at less than this share of the approach's speed is a pause."""
MIN_PAUSE_SAMPLES = 20

Run = tuple[Kind, int]
"""A segment's kind and its first row."""


def split_segments(
    time_s: np.ndarray, height_m: np.ndarray, force: np.ndarray, runs: Sequence[Run] | None = None
) -> tuple[Segment, ...]:
    """Cut the columns into `runs`, or into those that the height shows. Time may restart in each segment."""
    check_curve_size(samples=len(time_s))
    if len(time_s) < 2:
        raise InputError("The file has a header but no curve. Copy or export it again.")
    if not all(np.abs(column).max() < 1e12 for column in (time_s, height_m, force)):
        raise InputError("The curve holds values that are not finite numbers. Export it again.")
    time_s = _continuous(time_s, runs)
    # Instruments differ in which way the height counts, but all start away from the sample.
    if height_m.max() - height_m[0] > height_m[0] - height_m.min():
        height_m = -height_m
    runs = runs or find_runs(time_s, height_m)
    check_curve_size(segments=len(runs))
    segments = []
    start_s = time_s[0] - (time_s[1] - time_s[0]) / 2
    for (kind, first), (_, stop) in pairwise([*runs, ("pause", len(time_s))]):
        times = time_s[first:stop] - start_s
        duration_s = float(times[-1] + _step_s(times) / 2)
        samples = Samples(times, height_m[first:stop], force[first:stop])
        segments.append(Segment(kind, stop - first, duration_s, lambda samples=samples: samples))  # type: ignore[misc]
        start_s += duration_s
    return mark_holds(segments)


def _step_s(time_s: np.ndarray) -> float:
    return float(time_s[-1] - time_s[0]) / max(len(time_s) - 1, 1)


def _continuous(time_s: np.ndarray, runs: Sequence[Run] | None) -> np.ndarray:
    restarts = (np.flatnonzero(np.diff(time_s) < 0) + 1).tolist()
    stray = sorted(set(restarts) - {first for _, first in runs}) if runs else restarts[MAX_SEGMENTS:]
    if stray or time_s.min() == time_s.max():
        where = f"at sample {stray[0] + 1}" if stray else "at all"
        raise InputError(f"The time does not increase {where}. Keep the rows in the order they were recorded.")
    pieces = np.split(time_s, restarts)
    for number in range(1, len(pieces)):
        before, piece = pieces[number - 1], pieces[number]
        pieces[number] = piece - piece[0] + before[-1] + (_step_s(before) + _step_s(piece)) / 2
    return np.concatenate(pieces)


def find_runs(time_s: np.ndarray, height_m: np.ndarray) -> list[Run]:
    """The segments that a height shows, or any other signal that falls towards the sample and rests in a pause."""
    noise_m = float(np.median(np.abs(np.diff(height_m, 2)))) * 0.6 if len(height_m) > 2 else 0.0
    tolerance_m = max(10 * noise_m, 5e-4 * float(np.ptp(height_m)))
    corners = _corners(time_s, height_m, tolerance_m)
    travel_m = np.diff(height_m[corners])
    speeds = np.abs(travel_m) / np.maximum(np.diff(time_s[corners]), 1e-12)
    still = speeds <= STILL_SPEED_SHARE * speeds[travel_m.argmin()]
    # The piezo settles before it sets off, which is no approach.
    still |= (height_m[corners[1:]] > height_m.max() - 0.05 * np.ptp(height_m)) & (travel_m < 0)
    runs: list[Run] = []
    for first, stop, moved_m, is_still in zip(corners[:-1], corners[1:], travel_m, still, strict=True):
        kind: Kind = "pause" if is_still else "approach" if moved_m < 0 else "retract"
        # The turn at the bottom of a plain curve is no pause, and a servo's overshoot is no retract.
        is_slight = stop - first < MIN_PAUSE_SAMPLES if is_still else abs(moved_m) < 4 * tolerance_m
        if not runs or (kind != runs[-1][0] and not is_slight):
            runs.append((kind, first + 1 if runs else 0))
    return runs


def _corners(time_s: np.ndarray, height_m: np.ndarray, tolerance_m: float) -> list[int]:
    """The vertices of a polyline that stays within the tolerance of the height (Douglas and Peucker 1973)."""
    corners, pending = [0], [len(time_s) - 1]
    while pending:
        if len(corners) + len(pending) > MAX_SEGMENTS:
            raise InputError("The height is too irregular to find the hold. Add a segment column.", "no_hold")
        first, last = corners[-1], pending[-1]
        span = slice(first, last + 1)
        distance_m = np.abs(height_m[span] - np.interp(time_s[span], time_s[[first, last]], height_m[[first, last]]))
        farthest = first + int(distance_m.argmax())
        if distance_m.max() > tolerance_m and first < farthest < last:
            pending.append(farthest)
        else:
            corners.append(pending.pop())
    return corners
