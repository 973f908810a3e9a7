"""From a curve file to the nine viscoelastic properties of each hold.

After Weber, Vivanco and Toca-Herrera 2023, doi 10.1038/s41598-023-30156-3.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves import Curve, Segment, read_curves
from screening_assets.mechanics import quality
from screening_assets.mechanics.bins import Bins, bin_samples
from screening_assets.mechanics.contact import Contact, find_contact
from screening_assets.mechanics.kernels import CONTACT
from screening_assets.mechanics.maxwell import MaxwellFit, contact_law, fit_maxwell
from screening_assets.mechanics.options import PROPERTIES, FitOptions, Tip
from screening_assets.mechanics.quality import Problem
from screening_assets.mechanics.relaxation import HoldFit, fit_binned_hold, log_tau_limits

Row = dict[str, Any]

_ERRORS = tuple(f"se_{name}" for name in PROPERTIES)
_BLANK = dict.fromkeys((*PROPERTIES, *_ERRORS, "r2", "amplitude1_n", "amplitude2_n"), math.nan)


class Trace(NamedTuple):
    """A hold and its approach, less the baseline. Time counts from the hold's start; a missing fit is NaN."""

    time_s: np.ndarray
    force_n: np.ndarray
    fit_n: np.ndarray


def fit_file(path: Path | str, options: FitOptions) -> list[Row]:
    """A row for each hold of each curve, or for what is there in its place. Only an OSError is raised."""
    return [row for row, _ in trace_file(path, options)]


def trace_file(path: Path | str, options: FitOptions) -> Iterator[tuple[Row, Trace | None]]:
    """`fit_file`'s rows, each with the points that it was fitted to."""
    try:
        for curve in read_curves(path, spring_constant=options.spring_constant):
            yield from fit_curve(curve, options)
    except InputError as error:
        yield _row(None, None, Problem(error.status, str(error))), None


def fit_curve(curve: Curve, options: FitOptions) -> list[tuple[Row, Trace | None]]:
    """Fit each hold in turn, given everything that the tip did since it last retracted."""
    try:
        if curve.error is not None:
            raise curve.error
        # A fit that runs away ends as a status, so its overflow is no news.
        with np.errstate(all="ignore"):
            fits = [fit for segments in _loadings(curve.segments) for fit in _Loading(curve, options).fit(segments)]
    except InputError as error:
        return [(_row(curve.index, None, Problem(error.status, str(error))), None)]
    if not fits:
        return [(_row(curve.index, None, quality.without_hold(curve)), None)]
    return [(_row(curve.index, hold, problem) | found, trace) for hold, (problem, found, trace) in enumerate(fits, 1)]


def _row(curve: int | None, hold: int | None, problem: Problem | None) -> Row:
    status, reason = problem or ("ok", None)
    return {"status": status, "reason": reason, "curve": curve, "hold": hold, **_BLANK}


def _loadings(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Each run from an approach to the last hold before a retract."""
    run: list[Segment] = []
    for segment in (*segments, None):
        if segment is None or segment.kind == "retract":
            holds = [number for number, each in enumerate(run) if each.kind == "hold"]
            if holds:
                yield run[: holds[-1] + 1]
            run = []
        elif run or segment.kind == "approach":
            run.append(segment)


_Outcome = tuple[Problem | None, Row, Trace | None]


class _Loading:
    """One descent into the sample. Its holds share a contact point and a baseline, which the first of them fixes."""

    def __init__(self, curve: Curve, options: FitOptions) -> None:
        self._curve, self._options = curve, options
        self._tip = Tip("sphere", radius_um=max(curve.tip_radius_m * 1e6, 0.001)) if curve.tip_radius_m else options.tip
        self._uncalibrated = quality.check_calibration(curve)
        self._compliance = 0.0 if self._uncalibrated else 1 / (curve.spring_constant_n_m or math.inf)
        self._history = np.empty((4, 0))
        """The points of every segment so far, from the stretch of baseline on."""
        self._origin_m = 0.0
        self._surface: Contact | MaxwellFit | None = None
        self._no_surface = quality.NO_CONTACT

    def fit(self, segments: Sequence[Segment]) -> Iterator[_Outcome]:
        start_s, noise_variance, last_force, approach_points = 0.0, 0.0, math.nan, 0
        for segment in segments:
            time_s, height_m, force = segment.decode()
            bins = bin_samples(time_s + start_s, height_m, force, from_end=segment.kind == "approach")
            if not np.isfinite(np.sum(bins)):
                raise InputError("The curve holds values that are not finite numbers. Export it again.")
            if segment.kind == "hold" and self._surface is None:
                self._find_surface(noise_variance)
            depth_m = self._origin_m - bins.height_m - bins.force * self._compliance
            self._history = np.hstack([self._history, bins.points(depth_m)])
            if segment.kind != "hold":
                noise_variance, last_force, approach_points = bins.noise_variance, force[-1], len(bins.force)
            elif len(force) < quality.MIN_HOLD_SAMPLES or bins.span_s < 1e-9:
                yield quality.SHORT_HOLD, {}, None
            elif self._surface is not None and (force[:10] == last_force).all() and last_force == force.max():
                yield quality.SATURATED, {}, None
            else:
                problem, found, trace = self._fit_hold(bins)
                shown = slice(-approach_points - len(bins.force), None)
                yield problem, found, trace and Trace(*(each[shown] for each in trace))
            start_s += segment.duration_s

    def _find_surface(self, noise_variance: float) -> None:
        depth_m = self._history[1]
        self._origin_m -= depth_m[-1]
        depth_m -= depth_m[-1]
        exponent = self._tip.exponent if self._tip else 2.0
        # Holds before the contact add nothing, and hundreds of them would make the search slow.
        self._history = self._history[:, -1000:]
        if quality.is_rigid(*self._history[1:3], compliance_m_n=self._compliance, noise_variance=noise_variance):
            self._no_surface = quality.TOO_STIFF
            return
        contact = find_contact(*self._history[1:], exponent=exponent, noise_variance=noise_variance)
        if contact is not None:
            self._surface, self._history = contact, self._history[:, contact.first :]

    def _fit_hold(self, bins: Bins) -> _Outcome:
        hold = fit_binned_hold(bins)
        found = self._from_hold(hold, bins)
        size = len(bins.force)
        time_s, depth_m, force = self._history[:3]
        surface = self._surface
        contact_m, offset, tilt = (
            surface.parameters[CONTACT:] if isinstance(surface, MaxwellFit) else surface[:3] if surface else (0, 0, 0)
        )
        force = force - offset - tilt * depth_m
        trace = Trace(time_s - bins.time_s[0], force, force * np.nan) if self._curve.force_unit == "N" else None
        load, indentation_m = float(force[-size : 5 - size].mean()), float(depth_m[-size] - contact_m)
        if surface is None or indentation_m <= 0 or load <= 0:
            return self._no_surface, found, trace
        problem = quality.check_hold(bins, hold, load=load, indentation_m=indentation_m) or self._uncalibrated
        if problem is None and self._tip is not None:
            return self._fit_moduli(bins, hold, found, surface=surface, tip=self._tip, load=load)
        if self._tip is not None and not self._uncalibrated:
            found["indentation_m"] = indentation_m
        return problem or quality.NO_TIP, found, trace

    def _from_hold(self, hold: HoldFit, bins: Bins) -> Row:
        """What needs neither a contact point nor a tip."""
        found = _converged_taus(hold[:2], hold[2:4], bins) | {"r2": hold.r2}
        if self._curve.force_unit == "N":
            found |= {"amplitude1_n": hold.amplitude1, "amplitude2_n": hold.amplitude2}
        return found

    def _fit_moduli(
        self, bins: Bins, hold: HoldFit, found: Row, *, surface: Contact | MaxwellFit, tip: Tip, load: float
    ) -> _Outcome:
        size = len(bins.force)
        law, log_taus = contact_law(tip, self._options), log_tau_limits(bins)
        points = self._history.copy()
        start_m = float(points[1, -size])
        if isinstance(surface, MaxwellFit):
            points[3, :-size] = 0
        fit = fit_maxwell(points, law, hold=hold, log_taus=log_taus, surface=surface)
        touching = points[3, :-size] * (points[1, :-size] > fit.parameters[CONTACT])
        misfit = math.sqrt(touching @ (points[2] - fit.force_n)[:-size] ** 2 / max(touching.sum(), 1)) / load
        if isinstance(surface, Contact) and np.isfinite(fit.covariance).all():
            self._surface = fit
        baseline_n = fit.baseline_n(points[1])
        trace = Trace(points[0] - bins.time_s[0], points[2] - baseline_n, fit.force_n - baseline_n)
        if self._options.loading == "step":
            points = points[:, -size:].copy()
            points[1] = start_m
            fit = fit_maxwell(points, law, hold=hold, log_taus=log_taus, surface=fit)
            trace.fit_n[:-size], trace.fit_n[-size:] = np.nan, fit.force_n - baseline_n[-size:]

        values, errors = fit.properties(start_m)
        fitted = dict(zip((*PROPERTIES, *_ERRORS), values + errors, strict=True))
        found["r2"], explained = bins.explained(fit.force_n[-size:])
        problem = quality.check_depth(values[0], tip=tip, options=self._options)
        problem = problem or quality.check_fit(fitted, bins, explained=explained, approach_misfit=misfit)
        if problem is not None:
            fitted = _converged_taus(values[5:7], values[2:4], bins) | {"indentation_m": values[0]}
        return problem, found | fitted, trace


def _converged_taus(taus_s: Sequence[float], strengths: Sequence[float], hold: Bins) -> Row:
    low, high = log_tau_limits(hold)
    return {
        name: tau_s if strength > 0 and low + 1e-6 < math.log(tau_s) < high - 1e-6 else math.nan
        for name, tau_s, strength in zip(("tau1_s", "tau2_s"), taus_s, strengths, strict=True)
    }
