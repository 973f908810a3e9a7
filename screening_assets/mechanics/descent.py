"""One descent into the sample: an approach, and any pauses and further approaches up to the retract."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves import Curve, Samples, Segment
from screening_assets.mechanics import quality
from screening_assets.mechanics.bins import Bins, bin_samples
from screening_assets.mechanics.contact import Contact, find_contact
from screening_assets.mechanics.kernels import CONTACT, E_INF, FLUIDITY
from screening_assets.mechanics.maxwell import fit_maxwell
from screening_assets.mechanics.models import MIN_FLUIDITY, Fit, contact_law, fit_hertz, fit_power_law
from screening_assets.mechanics.options import FitOptions, Tip
from screening_assets.mechanics.quality import PauseCourse, Problem
from screening_assets.mechanics.relaxation import HoldFit, converged_taus, fit_binned_hold

Row = dict[str, Any]

_STRETCHES = 5


class Outcome(NamedTuple):
    """What was found, and why it is not to be used, if so."""

    problem: Problem | None
    found: Row


class Descent:
    """Fits its segments in turn. The first approach that meets the sample gives the Hertz modulus, and with the pause
    after it the power law. Each hold gives a Maxwell fit; they share the contact point and baseline of the first.
    """

    def __init__(self, curve: Curve, segments: Sequence[Segment], options: FitOptions, tip: Tip | None) -> None:
        self.problem: Problem | None = quality.NO_CONTACT
        """Why there is no Hertz modulus."""
        self.found: Row = {}
        self.holds: list[Outcome] = []
        self._curve, self._options, self._tip = curve, options, tip
        self._uncalibrated = quality.check_calibration(curve, options)
        spring_constant = curve.spring_constant_n_m if curve.force_unit == "N" else None
        self._compliance = 1 / spring_constant if spring_constant else 0.0
        self._history = np.empty((4, 0))
        """The points of every segment so far, from the stretch of baseline on."""
        self._origin_m = self._approach_end_s = 0.0
        self._surface: Contact | Fit | None = None
        self._hertz: Fit | None = None
        self._traced = self._history
        self._fits: dict[str, Fit] = {}
        self._follow(segments)

    def trace(self) -> dict[str, np.ndarray] | None:
        """The measured and fitted forces up to the end of the first pause, less the baseline."""
        if self._curve.force_unit != "N" or not self._traced.size:
            return None
        time_s, depth_m, force_n, _ = self._traced
        reference = self._fits.get("fit_n") or self._hertz
        baseline_n = reference.baseline_n(depth_m) if reference else np.full(len(force_n), force_n[0])
        columns = {
            "time_s": time_s - self._approach_end_s,
            "indentation_m": depth_m - (reference.contact_m if reference else np.nan),
            "force_n": force_n - baseline_n,
        }
        for name in ("hertz_n", "power_n", "fit_n"):
            fitted_n = self._fits[name].force_n if name in self._fits else np.empty(0)
            columns[name] = np.pad(fitted_n, (0, len(time_s) - len(fitted_n)), constant_values=np.nan) - baseline_n
        return columns

    def _follow(self, segments: Sequence[Segment]) -> None:
        start_s, last_force, is_first_pause = 0.0, math.nan, False
        for number, segment in enumerate(segments):
            samples = segment.decode()
            bins = _binned(samples, start_s, from_end=segment.kind == "approach")
            if segment.kind in ("hold", "creep"):
                clipped = (samples.force[:10] == last_force).all() and samples.force.min() < last_force
                self._fit_pause(segment, samples, bins, start_s, clipped=bool(clipped), is_first=is_first_pause)
            self._history = np.concatenate([self._history, self._points(bins)], axis=1)
            start_s, last_force, is_first_pause = start_s + segment.duration_s, samples.force[-1], False
            goes_on = number + 1 < len(segments) and segments[number + 1].kind == "approach"
            if segment.kind == "approach" and not goes_on and self._surface is None:
                self._approach_end_s, is_first_pause = start_s, True
                self.problem = self._fit_approach(samples, bins)
                self._traced = self._history

    def _points(self, bins: Bins) -> np.ndarray:
        return bins.points(self._origin_m - bins.height_m - bins.force * self._compliance)

    def _fit_approach(self, samples: Samples, bins: Bins) -> Problem | None:
        depth_m, noise_variance = self._history[1], bins.noise_variance
        self._origin_m -= depth_m[-1]
        depth_m -= depth_m[-1]
        # Holds before the contact add nothing, and hundreds of them would make the search slow.
        points = self._history = np.ascontiguousarray(self._history[:, -1000:])
        if quality.is_clipped(samples.force):
            return quality.SATURATED
        if quality.is_rigid(*points[1:3], compliance_m_n=self._compliance, noise_variance=noise_variance):
            return self._uncalibrated or quality.TOO_STIFF
        contact = find_contact(points, exponent=self._exponent, noise_variance=noise_variance)
        if contact is None:
            return quality.NO_CONTACT
        self._surface, points = contact, np.ascontiguousarray(points[:, contact.first :])
        self._history = points
        if self._uncalibrated or self._tip is None:
            return self._uncalibrated or quality.NO_TIP

        self._fits["hertz_n"] = hertz = fit_hertz(points, contact_law(self._tip, self._options), contact)
        indentation_m, load_n = -hertz.contact_m, float(hertz.force_n[-1] - hertz.baseline_n(points[1, -1]))
        if problem := quality.check_modulus(hertz.parameters[E_INF] if load_n > 0 else 0, indentation_m):
            return problem
        self._hertz = hertz
        self.found = {"indentation_m": indentation_m} | self._protocol(points, hertz)
        problem = quality.check_depth(indentation_m, tip=self._tip, options=self._options)
        if problem := problem or quality.check_approach_fit(points, hertz, load=load_n):
            return problem
        self.found["e_hertz_pa"] = float(hertz.parameters[E_INF])
        return None

    @property
    def _exponent(self) -> float:
        return self._tip.exponent if self._tip else 2.0

    def _protocol(self, points: np.ndarray, hertz: Fit) -> Row:
        """How hard and how fast the tip pressed."""
        time_s, depth_m, force_n, _ = points
        touched = min(int((depth_m > hertz.contact_m).argmax()), len(time_s) - 2)
        load_n = float(force_n.max() - hertz.baseline_n(depth_m)[touched])
        time_s, depth_m, piezo_m = time_s[touched:], depth_m[touched:], (depth_m + force_n * self._compliance)[touched:]
        speed_m_s = min(_ramp(time_s, piezo_m), _ramp(time_s, depth_m))[1] if self._curve.timed else math.nan
        return {"load_n": load_n, "speed_m_s": speed_m_s}

    def _fit_pause(
        self, segment: Segment, samples: Samples, bins: Bins, start_s: float, *, clipped: bool, is_first: bool
    ) -> None:
        """`is_first` says that the pause follows the approach that met the sample."""
        length_s = min(segment.duration_s, self._options.hold_s or math.inf)
        if length_s < segment.duration_s:
            kept = max(int(samples.time_s.searchsorted(length_s)), 1)
            bins = _binned(Samples(*(column[:kept] for column in samples)), start_s, from_end=False)
        is_hold = segment.kind == "hold"
        if bins.samples.sum() < quality.MIN_HOLD_SAMPLES or bins.span_s < 1e-9:
            self.holds += [Outcome(quality.SHORT_HOLD, {})] * is_hold
            return
        points = np.concatenate([self._history, self._points(bins)], axis=1)
        course = self._course(points, bins)
        problem: Problem | None = self.problem or quality.NO_CONTACT
        if course is not None and self._hertz is not None:
            problem = quality.SATURATED if clipped else quality.check_pause(course, exponent=self._exponent)
        is_creep = not is_hold or (course is not None and course.is_creep)
        if is_first:
            self._traced = points
            self.found |= {"pause": "creep" if is_creep else "hold", "pause_s": length_s}
            if self.problem is None and course is not None:
                unfitted = problem or self._fit_power_law(points, bins, load=course.load)
                self.found["pause_reason"] = unfitted and unfitted.reason
        if is_hold:
            problem = problem or (quality.CREEP if is_creep else None)
            outcome = self._fit_hold(points, bins, course, problem=problem, is_first=is_first)
            self.holds.append(Outcome(outcome.problem, outcome.found | {"hold_s": length_s}))

    def _course(self, points: np.ndarray, bins: Bins) -> PauseCourse | None:
        """None where the tip is not pressing on the sample."""
        if (surface := self._surface) is None:
            return None
        contact_m, offset, tilt = surface.parameters[CONTACT:] if isinstance(surface, Fit) else surface[:3]
        _, depth_m, force, _ = points[:, -len(bins.force) :]
        force, indentation_m = force - offset - tilt * depth_m, depth_m - contact_m
        depths_m, forces = (bins.in_stretches(values, _STRETCHES) for values in (indentation_m, force))
        course = PauseCourse(depths_m, forces, float(indentation_m[0]), float(force[:5].mean()))
        return course if min(course.start_m, course.load, course.indentation_m.min()) > 0 else None

    def _fit_power_law(self, points: np.ndarray, bins: Bins, *, load: float) -> Problem | None:
        assert self._tip is not None and self._hertz is not None
        self._fits["power_n"] = fit = fit_power_law(points, contact_law(self._tip, self._options), self._hertz)
        problem = quality.check_depth(float(points[1, -1]) - fit.contact_m, tip=self._tip, options=self._options)
        problem = problem or quality.check_approach_fit(self._history, fit, load=load)
        if problem := problem or quality.check_pause_fit(bins, fit, load=load, tolerance=quality.MAX_POWER_LAW_MISFIT):
            return problem
        fluidity = float(fit.parameters[FLUIDITY])
        self.found |= {"e_power_pa": float(fit.parameters[E_INF]), "fluidity": fluidity * (fluidity > MIN_FLUIDITY)}
        return None

    def _fit_hold(
        self, points: np.ndarray, bins: Bins, course: PauseCourse | None, *, problem: Problem | None, is_first: bool
    ) -> Outcome:
        hold = fit_binned_hold(bins)
        found: Row = converged_taus(hold, bins) | {"r2": hold.r2}
        if self._curve.force_unit == "N":
            found |= {"amplitude1_n": hold.amplitude1, "amplitude2_n": hold.amplitude2}
        if course is None or self._hertz is None:
            return Outcome(problem, found)
        found["indentation_m"] = course.start_m
        if problem is None and self._options.loading == "step":
            problem = quality.check_step(bins, indentation_m=course.start_m)
        if problem is not None:
            return Outcome(problem, found)
        if course.sinking > quality.MAX_DRIFT_SHARE:
            hold = self._at_constant_depth(points, bins)
        return self._fit_maxwell(points, bins, found, start=hold, load=course.load, is_first=is_first)

    def _at_constant_depth(self, points: np.ndarray, bins: Bins) -> HoldFit:
        """Where the tip sinks in the hold, the force alone would give the Maxwell fit a bad start."""
        assert self._hertz is not None
        depth_m = points[1, -len(bins.force) :]
        baseline_n, indentation_m = self._hertz.baseline_n(depth_m), (depth_m - self._hertz.contact_m).clip(1e-12)
        force_n = baseline_n + (bins.force - baseline_n) * (indentation_m[0] / indentation_m) ** self._exponent
        return fit_binned_hold(bins._replace(force=force_n))

    def _fit_maxwell(
        self, points: np.ndarray, bins: Bins, found: Row, *, start: HoldFit, load: float, is_first: bool
    ) -> Outcome:
        assert self._tip is not None and self._surface is not None
        size, law = len(bins.force), contact_law(self._tip, self._options)
        if isinstance(self._surface, Fit):
            points = points.copy()
            points[3, :-size] = 0
        fit, arms, properties = fit_maxwell(points, law, bins, start=start, surface=self._surface)
        approach_problem = quality.check_approach_fit(points[:, :-size], fit, load=load)
        if isinstance(self._surface, Contact) and np.isfinite(fit.covariance).all():
            self._surface = fit
        if self._options.loading == "step":
            held = points[:, -size:].copy()
            held[1] = held[1, 0]
            fit, arms, properties = fit_maxwell(held, law, bins, start=start, surface=fit)
            fit = fit._replace(force_n=np.pad(fit.force_n, (points.shape[1] - size, 0), constant_values=np.nan))
            if arms < 2:
                properties |= {name: found[name] for name in ("tau1_s", "tau2_s")}
        if is_first:
            self._fits["fit_n"] = fit
        found |= {"r2": bins.r2(fit.force_n[-size:]), "indentation_m": properties["indentation_m"]}
        problem = quality.check_depth(properties["indentation_m"], tip=self._tip, options=self._options)
        problem = problem or quality.check_pause_fit(bins, fit, load=load) or approach_problem
        return Outcome(problem, found if problem else found | properties | {"arms": arms})


def _ramp(time_s: np.ndarray, position_m: np.ndarray) -> tuple[float, float]:
    """How far a motion strays from a constant speed, as a share of its length, and that speed."""
    speed_m_s = (position_m[-1] - position_m[0]) / (time_s[-1] - time_s[0])
    strayed_m = np.abs(position_m - position_m[0] - speed_m_s * (time_s - time_s[0])).max()
    return float(abs(strayed_m / (position_m[-1] - position_m[0]))), float(speed_m_s)


def _binned(samples: Samples, start_s: float, *, from_end: bool) -> Bins:
    bins = bin_samples(samples.time_s + start_s, samples.height_m, samples.force, from_end=from_end)
    if not math.isfinite(bins.time_s.sum() + bins.height_m.sum() + bins.force.sum() + bins.scatter.sum()):
        raise InputError("The curve holds values that are not finite numbers. Export it again.")
    return bins
