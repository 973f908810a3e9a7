"""From a curve file to each curve's Hertz modulus and power law, and each hold's Maxwell model.

The Maxwell model follows Weber, Vivanco and Toca-Herrera 2023, doi 10.1038/s41598-023-30156-3.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves import Curve, Segment, read_curves
from screening_assets.mechanics import quality
from screening_assets.mechanics.descent import Descent, Outcome, Row
from screening_assets.mechanics.maxwell import ERRORS
from screening_assets.mechanics.options import CURVE_PROPERTIES, PROPERTIES, FitOptions, Tip
from screening_assets.mechanics.quality import Problem

_BLANK_HOLD = {"arms": None} | dict.fromkeys(
    ("hold_s", *PROPERTIES, *ERRORS, "r2", "amplitude1_n", "amplitude2_n"), math.nan
)
_BLANK_CURVE = dict.fromkeys(("tip", "pause", "pause_reason")) | dict.fromkeys(
    (
        *CURVE_PROPERTIES,
        "indentation_m",
        "x_m",
        "y_m",
        "speed_m_s",
        "load_n",
        "pause_s",
        "spring_constant_n_m",
        "sensitivity_nm_v",
    ),
    math.nan,
)


class CurveFit(NamedTuple):
    """A curve's row of `afm_curve_fits`, and its rows of `afm_maxwell_fits`."""

    row: Row
    holds: list[Row]
    """One for each hold, or one that says what is there in its place."""
    trace: Callable[[], dict[str, np.ndarray] | None] = lambda: None
    """The points that were fitted, with each model's force."""


def fit_curves(path: Path | str, options: FitOptions) -> Iterator[CurveFit]:
    """The fits of each curve of a file, one curve at a time. Only an OSError is raised."""
    calibration = {"spring_constant": options.spring_constant, "sensitivity_nm_v": options.sensitivity_nm_v}
    try:
        for curve in read_curves(path, **calibration, recalibrate=options.recalibrate):
            yield fit_curve(curve, options)
    except InputError as error:
        yield _unread(None, error)


def fit_file(path: Path | str, options: FitOptions) -> list[Row]:
    """The Maxwell fit of each hold of each curve, or what is there in its place. Only an OSError is raised."""
    return [hold for fit in fit_curves(path, options) for hold in fit.holds]


def fit_curve(curve: Curve, options: FitOptions) -> CurveFit:
    """Fit every model that the curve allows. Of several descents, the first usable one gives the curve's row."""
    tip = Tip("sphere", radius_um=max(curve.tip_radius_m * 1e6, 0.001)) if curve.tip_radius_m else options.tip
    try:
        if curve.error is not None:
            raise curve.error
        # A fit that runs away ends as a status, so its overflow is no news.
        with np.errstate(all="ignore"):
            descents = [Descent(curve, segments, options, tip) for segments in _descents(curve.segments)]
    except InputError as error:
        return _unread(curve.index, error)
    holds = [
        _row(curve.index, outcome, _BLANK_HOLD) | {"hold": number}
        for number, outcome in enumerate((hold for descent in descents for hold in descent.holds), 1)
    ] or [_row(curve.index, Outcome(quality.without_hold(curve), {"hold": None}), _BLANK_HOLD)]
    x_m, y_m = curve.position_m or (math.nan, math.nan)
    facts = {
        "x_m": x_m,
        "y_m": y_m,
        "tip": tip and str(tip),
        "spring_constant_n_m": curve.spring_constant_n_m or math.nan,
        "sensitivity_nm_v": (curve.sensitivity_m_v or math.nan) * 1e9,
    }
    if not descents:
        return CurveFit(_row(curve.index, Outcome(quality.NO_CONTACT, facts), _BLANK_CURVE), holds)
    best = min(descents, key=lambda descent: descent.problem is not None)
    return CurveFit(_row(curve.index, Outcome(best.problem, best.found | facts), _BLANK_CURVE), holds, best.trace)


def _row(curve: int | None, outcome: Outcome, blank: Row) -> Row:
    status, reason = outcome.problem or ("ok", None)
    return {"status": status, "reason": reason, "curve": curve, **blank, **outcome.found}


def _unread(curve: int | None, error: InputError) -> CurveFit:
    outcome = Outcome(Problem(error.status, str(error)), {})
    return CurveFit(_row(curve, outcome, _BLANK_CURVE), [_row(curve, outcome, _BLANK_HOLD) | {"hold": None}])


def _descents(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Each run from an approach to the last segment that is fitted before a retract."""
    run: list[Segment] = []
    for segment in (*segments, None):
        if segment is None or segment.kind == "retract":
            if run:
                last = max(number for number, each in enumerate(run) if each.kind in ("approach", "hold", "creep"))
                yield run[: last + 1]
            run = []
        elif run or segment.kind == "approach":
            run.append(segment)
