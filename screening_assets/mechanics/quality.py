"""Why a curve or a hold cannot give a number that can be trusted."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from screening_assets.ingest.curves import Curve
from screening_assets.mechanics.bins import Bins
from screening_assets.mechanics.options import FitOptions, Tip
from screening_assets.mechanics.relaxation import HoldFit

MIN_HOLD_SAMPLES = 30
MAX_DRIFT_SHARE = 0.05
"""Of the indentation."""
MIN_RELAXED_SHARE = 0.02
"""Of the load."""
MAX_REBOUND_SHARE = 0.1
"""Of the force that had relaxed."""
MIN_INDENTATION_SHARE = 0.1
"""Of the cantilever's deflection."""
MIN_EXPLAINED = 0.9
MAX_APPROACH_MISFIT = 0.15
"""Of the load."""
MAX_RELATIVE_ERROR = 0.5


class Problem(NamedTuple):
    """A row's status and reason."""

    status: str
    reason: str


SHORT_HOLD = Problem("no_hold", f"The hold has fewer than {MIN_HOLD_SAMPLES} samples. Record it at a higher rate.")
NO_CONTACT = Problem(
    "no_contact",
    "The approach shows no flat baseline followed by a rise in force: it began in contact or never touched the sample. "
    "Start farther away, and approach to a force well above the noise.",
)
NO_TIP = Problem(
    "no_tip",
    'The file does not record the tip. Set it under [afm], as in tip = { shape = "pyramid", half_angle_deg = 22 }.',
)
SATURATED = Problem("saturated", "The force is at the end of the detector's range. Centre the laser or lower the load.")
TOO_STIFF = Problem(
    "too_stiff",
    "The cantilever bends over ten times as far as the sample. The tip missed the cell, or needs a stiffer cantilever.",
)
_CREEP = Problem(
    "creep",
    "The pause holds the force constant, which measures creep. Stress relaxation needs a pause at constant height.",
)


def without_hold(curve: Curve) -> Problem:
    """What a curve with no hold has in its place."""
    if any(segment.kind == "creep" for segment in curve.segments):
        return _CREEP
    shown = ", ".join(f"{each.kind} ({each.samples} sample{'s' * (each.samples > 1)})" for each in curve.segments[:8])
    reason = f"No pause at constant height follows an approach, so there is no relaxation to fit. It has: {shown}."
    return Problem("no_hold", reason + " It also lacks a spring constant." * (curve.spring_constant_n_m is None))


def check_calibration(curve: Curve) -> Problem | None:
    """The indentation needs the force in newtons, and the spring constant."""
    if curve.force_unit not in ("N", "m"):
        return Problem("no_calibration", "The deflection is in volts. Save the curve again with its sensitivity.")
    if curve.spring_constant_n_m is None:
        return Problem("no_calibration", "The file has no spring constant. Set spring_constant (N/m) under [afm].")
    return None


def check_hold(hold: Bins, fit: HoldFit, *, load: float, indentation_m: float) -> Problem | None:
    """The height must stay, and the force must fall."""
    # The first moments are left to the servo, which overshoots.
    settled = int(np.argmax(hold.time_s >= hold.time_s[0] + 0.05 * hold.span_s))
    early, late = slice(settled, settled + 4), slice(-4, None)
    drift_m = _mean(hold.height_m, hold, early) - _mean(hold.height_m, hold, late)
    relaxed = -fit.amplitude1 * math.expm1(-hold.span_s / fit.tau1_s)
    relaxed -= fit.amplitude2 * math.expm1(-hold.span_s / fit.tau2_s)
    if abs(drift_m) > MAX_DRIFT_SHARE * indentation_m:
        if drift_m > 0 and abs(_mean(hold.force, hold, early) - _mean(hold.force, hold, late)) < 0.01 * load:
            return _CREEP
        reason = f"The height drifts by {abs(drift_m) * 1e9:.0f} nm in the hold, {abs(drift_m) / indentation_m:.0%} of "
        return Problem("height_drift", reason + "the indentation. Hold the height in closed loop.")
    lowest = float((hold.force + 3 * np.sqrt(hold.noise_variance / hold.samples)).min())
    if _mean(hold.force, hold, late) - lowest > MAX_REBOUND_SHARE * relaxed + 0.002 * load:
        return Problem("force_rises", "The force rises in the hold, from drift or because the cell pushes back.")
    if relaxed < MIN_RELAXED_SHARE * load:
        return Problem(
            "no_relaxation", "The force does not fall in the hold: the sample is elastic on this time scale."
        )
    return None


def _mean(values: np.ndarray, bins: Bins, part: slice) -> float:
    return float(values[part] @ bins.samples[part] / bins.samples[part].sum())


def is_rigid(depth_m: np.ndarray, force: np.ndarray, *, compliance_m_n: float, noise_variance: float) -> bool:
    """Whether the second half of the approach's rise in force bent the cantilever and hardly moved the tip."""
    rise = float(force[-1] - force.min())
    if rise**2 <= 100 * noise_variance:
        return False
    halfway = np.flatnonzero(force <= force[-1] - rise / 2)[-1]
    return bool(depth_m[-1] - depth_m[halfway] < MIN_INDENTATION_SHARE * (force[-1] - force[halfway]) * compliance_m_n)


def check_depth(indentation_m: float, *, tip: Tip, options: FitOptions) -> Problem | None:
    """The contact law holds only up to some indentation."""
    for what, limit_um in (("thickness_um", options.thickness_um), ("the sphere's radius", tip.radius_um)):
        if limit_um and indentation_m * 1e6 > limit_um and tip.shape != "punch":
            return Problem("too_deep", f"The indentation of {indentation_m * 1e6:.3g} µm exceeds {what}.")
    return None


def check_fit(row: Mapping[str, float], hold: Bins, *, explained: float, approach_misfit: float) -> Problem | None:
    """Both arms must show within the hold, and the model must follow the data."""
    if explained < MIN_EXPLAINED:
        return Problem("poor_fit", f"The model explains only {max(explained, 0):.0%} of the hold, noise aside.")
    if not approach_misfit < MAX_APPROACH_MISFIT:
        return Problem(
            "poor_fit", f"The model misses the approach by {approach_misfit:.0%} of the load. Check the tip."
        )
    if row["e2_pa"] > 0 and row["tau2_s"] > hold.span_s:
        return Problem("unresolved", "τ₂ is longer than the hold, so it cannot be told from drift. Hold for longer.")
    if row["e1_pa"] > 0 and row["tau1_s"] < 2 * hold.interval_s:
        return Problem("unresolved", "τ₁ is shorter than two samples. Record the hold at a higher rate.")
    if not all(row[f"se_{name}"] < MAX_RELATIVE_ERROR * row[name] for name in ("e1_pa", "e2_pa", "tau1_s", "tau2_s")):
        return Problem("unresolved", "The hold does not show two separate relaxation times above its noise.")
    return None
