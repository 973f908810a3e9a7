"""Why a curve or a hold cannot give a number that can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from screening_assets.ingest.curves import Curve
from screening_assets.mechanics.bins import Bins
from screening_assets.mechanics.models import Fit
from screening_assets.mechanics.options import FitOptions, Tip

MIN_HOLD_SAMPLES = 30
MAX_DRIFT_SHARE = 0.05
"""Of the indentation."""
MAX_REBOUND_SHARE = 0.075
"""Of the force that had relaxed. Means over stretches show about three quarters of a steady rise."""
NEGLIGIBLE_SHARE = 0.015
"""Of the load: a rise, or a misfit of the Maxwell model, that does not matter."""
MAX_POWER_LAW_MISFIT = 0.1
"""Of the load. With one parameter for the whole course, a power law is a summary, and is held to less."""
SOFTEST_PA = 3.0
HARD_PA, HARD_INDENTATION_M = 1e6, 20e-9
MIN_INDENTATION_SHARE = 0.1
"""Of the cantilever's deflection."""
MIN_EXPLAINED = 0.985
"""Of the variance in a pause, once noise and vibration are averaged out."""
MAX_APPROACH_MISFIT = 0.15
"""Of the load."""
_CLIPPED_SAMPLES = 8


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
    "The sample hardly gives way, like the bare dish. The tip missed the cell, or needs a stiffer cantilever.",
)
CREEP = Problem(
    "creep",
    "The pause holds the force constant, which measures creep. It gives a power law, but no Maxwell fit.",
)


def without_hold(curve: Curve) -> Problem:
    """What a curve with no hold has in its place."""
    if any(segment.kind == "creep" for segment in curve.segments):
        return CREEP
    return Problem("no_hold", "No pause at constant height follows an approach, so there is no relaxation to fit.")


def check_calibration(curve: Curve, options: FitOptions) -> Problem | None:
    """The indentation needs the force in newtons, the spring constant and the true height."""
    if curve.force_unit not in ("N", "m"):
        return Problem("no_calibration", "The deflection is in volts. Set sensitivity_nm_v under [afm].")
    if curve.spring_constant_n_m is None:
        return Problem("no_calibration", "The file has no spring constant. Set spring_constant (N/m) under [afm].")
    if curve.commanded_height and not options.commanded_height:
        return Problem(
            "commanded_height",
            "The file has only the height that the piezo was asked for, from which a modulus can be nearly twice too "
            "high. Save the measured height too. If the piezo is known to follow, set commanded_height = true.",
        )
    return None


def is_clipped(force: np.ndarray) -> bool:
    """Whether the samples end in a run of their highest value, to which they rose."""
    return bool(force[-1] > force[0] and (force[-_CLIPPED_SAMPLES:] == force[-1]).all() and force[-1] == force.max())


def is_rigid(depth_m: np.ndarray, force: np.ndarray, *, compliance_m_n: float, noise_variance: float) -> bool:
    """Whether the second half of the approach's rise in force bent the cantilever and hardly moved the tip."""
    rise = float(force[-1] - force.min())
    if rise**2 <= 100 * noise_variance:
        return False
    halfway = np.flatnonzero(force <= force[-1] - rise / 2)[-1]
    if halfway == len(force) - 2:
        # The tip met the surface within the last sample, so its travel is mostly that before the contact.
        return True
    return bool(depth_m[-1] - depth_m[halfway] < MIN_INDENTATION_SHARE * (force[-1] - force[halfway]) * compliance_m_n)


def check_modulus(modulus_pa: float, indentation_m: float) -> Problem | None:
    """A long wave in the baseline seems softer than any sample. A wrong sensitivity makes glass give way a little."""
    if not modulus_pa > SOFTEST_PA:
        return NO_CONTACT
    return TOO_STIFF if modulus_pa > HARD_PA and indentation_m < HARD_INDENTATION_M else None


class PauseCourse(NamedTuple):
    """A pause as means over equal stretches of time, which vibration does not reach."""

    indentation_m: np.ndarray
    force: np.ndarray
    """Above the baseline."""
    start_m: float
    load: float
    """The force at the start."""

    @property
    def is_creep(self) -> bool:
        """Whether the force stayed while the tip sank."""
        return bool(self.sinking > MAX_DRIFT_SHARE and abs(self.force - self.load).max() < 0.05 * self.load)

    @property
    def sinking(self) -> float:
        """How far the tip went on, as a share of the indentation."""
        return float(self.indentation_m[-1] / self.start_m - 1)


def check_pause(course: PauseCourse, *, exponent: float) -> Problem | None:
    """The Lee-Radok integral needs an indentation that does not fall, and a sample that does not stiffen."""
    if (fall_m := course.indentation_m.max() - course.indentation_m[-1]) > MAX_DRIFT_SHARE * course.start_m:
        return Problem("height_drift", f"The tip backs off by {fall_m * 1e9:.0f} nm in the hold. Use closed loop.")
    at_start_depth = course.force * np.minimum(course.start_m / course.indentation_m, 1) ** exponent
    lowest = at_start_depth.min()
    if at_start_depth[-1] - lowest > max(MAX_REBOUND_SHARE * (course.load - lowest), NEGLIGIBLE_SHARE * course.load):
        return Problem("force_rises", "The force rises in the hold, from drift or because the cell pushes back.")
    return None


def check_step(hold: Bins, *, indentation_m: float) -> Problem | None:
    """The step form needs a height that stays."""
    heights_m = hold.in_stretches(hold.height_m, 8)
    if (drift_m := abs(heights_m[-1] - heights_m[0])) > MAX_DRIFT_SHARE * indentation_m:
        reason = f'The height drifts by {drift_m * 1e9:.0f} nm in the hold, which only loading = "ramp" allows for.'
        return Problem("height_drift", reason)
    return None


def check_depth(indentation_m: float, *, tip: Tip, options: FitOptions) -> Problem | None:
    """The contact law holds only up to some indentation."""
    if not indentation_m > 0:
        return NO_CONTACT
    diameter_um = 2 * tip.radius_um if tip.shape == "sphere" and tip.radius_um else None
    for what, limit_um in (("thickness_um", options.thickness_um), ("the sphere's diameter", diameter_um)):
        if limit_um and indentation_m * 1e6 > limit_um:
            return Problem("too_deep", f"The indentation of {indentation_m * 1e6:.3g} µm exceeds {what}.")
    return None


def check_approach_fit(points: np.ndarray, fit: Fit, *, load: float) -> Problem | None:
    """The model must follow those of these first points of the fit that touch the sample."""
    touching = points[3] * (points[1] > fit.contact_m)
    residuals = points[2] - fit.force_n[: len(touching)]
    misfit = math.sqrt(touching @ residuals**2 / max(touching.sum(), 1)) / load
    if not misfit < MAX_APPROACH_MISFIT:
        return Problem("poor_fit", f"The model misses the approach by {misfit:.0%} of the load. Check the tip.")
    return None


def check_pause_fit(pause: Bins, fit: Fit, *, load: float, tolerance: float = NEGLIGIBLE_SHARE) -> Problem | None:
    """The model must follow the course of the force in the pause."""
    misfit = float(np.mean(pause.in_stretches(pause.force - fit.force_n[-len(pause.force) :], 8) ** 2))
    if misfit <= (tolerance * load) ** 2 or misfit <= (1 - MIN_EXPLAINED) * pause.variance:
        return None
    return Problem("poor_fit", f"The model misses the pause by {math.sqrt(misfit) / load:.0%} of the load.")
