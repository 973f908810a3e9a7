"""The five-element Maxwell model, or as many of its arms as a hold resolves."""

import math
from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.bins import Bins
from screening_assets.mechanics.contact import Contact
from screening_assets.mechanics.kernels import (
    CONTACT,
    E1,
    E2,
    E_INF,
    LOG_TAU1,
    LOG_TAU2,
    NO_MEMORY,
    OFFSET,
    PARAMETERS,
    TILT,
    predict,
    refine,
)
from screening_assets.mechanics.models import Fit
from screening_assets.mechanics.options import PROPERTIES
from screening_assets.mechanics.relaxation import HoldFit, log_tau_limits

MAX_RELATIVE_ERROR = 0.5
MIN_ARM_SHARE = 0.02
"""Of E_inst. A weaker arm cannot be told from drift."""
ERRORS = tuple(f"se_{name}" for name in PROPERTIES)

_OTHER_ARM_FIRST = [LOG_TAU2, LOG_TAU1, E_INF, E2, E1, CONTACT, OFFSET, TILT]


class MaxwellFit(NamedTuple):
    """The fit that a hold supports, and the nine properties with their errors. What it does not resolve is NaN."""

    fit: Fit
    arms: int
    """How many relaxation times are resolved."""
    properties: dict[str, float]


def fit_maxwell(
    points: np.ndarray, law: np.ndarray, bins: Bins, *, start: HoldFit, surface: Contact | Fit
) -> MaxwellFit:
    """Fit the Lee-Radok integral to `points`, which end with the hold `bins`, starting from the hold's own fit.

    A `surface` that is a first estimate is refined. One from an earlier fit is kept, and its uncertainty passed on.
    """
    start_m = float(points[1, -len(bins.force)])
    resolvable = math.log(2 * bins.interval_s), math.log(bins.span_s)
    earlier = surface if isinstance(surface, Fit) else None

    def attempt(p: np.ndarray, arms: int, log_taus: tuple[float, float]) -> tuple[MaxwellFit, bool]:
        fit = _refined(points, law, p, arms=arms, log_taus=log_taus, earlier=earlier)
        found = _properties(fit, start_m)
        timed = [resolvable[0] < log_tau < resolvable[1] for log_tau in fit.parameters[:arms].tolist()]
        shown = all(_is_resolved(found, arm, timed=is_timed) for arm, is_timed in enumerate(timed, 1))
        for arm in (1, 2):
            if arm > arms or not timed[arm - 1]:
                names = (f"tau{arm}_s", f"eta{arm}_pa_s", *[f"e{arm}_pa"] * (arm > arms))
                found |= {prefix + name: math.nan for name in names for prefix in ("", "se_")}
        return MaxwellFit(fit, sum(timed), found), shown

    free, shown = attempt(_starting_values(points, law, start, surface), 2, log_tau_limits(bins))
    if shown and free.arms == 2:
        return free
    p = free.fit.parameters
    if resolvable[0] < p[LOG_TAU1] < resolvable[1] <= p[LOG_TAU2]:
        # An arm that outlasts the hold has no τ to report, but leaving it out would distort the fast arm.
        bounded, shown = attempt(p, 2, resolvable)
        if shown and bounded.arms:
            return bounded
    single = p.copy()
    single[[LOG_TAU1, E1, E2]] = p[LOG_TAU1] if p[E1] > p[E2] else p[LOG_TAU2], p[E1] + p[E2], 0
    one, shown = attempt(single, 1, resolvable)
    if shown:
        return one
    single[[E_INF, E1]] = p[E_INF:CONTACT].sum(), 0
    return attempt(single, 0, resolvable)[0]


def _is_resolved(found: dict[str, float], arm: int, *, timed: bool) -> bool:
    names = (f"e{arm}_pa", *[f"tau{arm}_s"] * timed)
    is_strong = found[f"e{arm}_pa"] > MIN_ARM_SHARE * found["e_inst_pa"]
    return is_strong and all(found[f"se_{name}"] < MAX_RELATIVE_ERROR * found[name] for name in names)


def _starting_values(points: np.ndarray, law: np.ndarray, hold: HoldFit, surface: Contact | Fit) -> np.ndarray:
    place = surface.parameters[CONTACT:] if isinstance(surface, Fit) else surface[:3]
    p = np.array([math.log(hold.tau1_s), math.log(hold.tau2_s), 0, 0, 0, *place])
    out = np.empty((points.shape[1], PARAMETERS + 1))
    predict(points, law, 2, NO_MEMORY, p, out)
    loaded = int(out[:, E2].argmax())
    forces = hold.plateau - out[-1, PARAMETERS], hold.amplitude1, hold.amplitude2
    p[E_INF:CONTACT] = np.maximum(forces, 0) / np.maximum(out[loaded, E_INF:CONTACT], 0.01 * out[loaded, E_INF])
    return p


def _refined(
    points: np.ndarray,
    law: np.ndarray,
    start: np.ndarray,
    *,
    arms: int,
    log_taus: tuple[float, float],
    earlier: Fit | None,
) -> Fit:
    bounds = np.array([[log_taus[0]] * 2 + [0] * 3 + [-np.inf] * 3, [log_taus[1]] * 2 + [np.inf] * 6])
    for arm in range(arms, 2):
        bounds[:, [LOG_TAU1 + arm, E1 + arm]] = 0
    if earlier is not None:
        bounds[:, CONTACT:] = earlier.parameters[CONTACT:]
    p, out = start.clip(*bounds), np.empty((points.shape[1], PARAMETERS + 1))
    chi2 = refine(points, law, arms, NO_MEMORY, p, bounds, out)
    for log_tau in (LOG_TAU1, LOG_TAU2):
        # A τ at its limit was not estimated, so it adds nothing to the errors of the rest.
        if p[log_tau] in log_taus:
            out[:, log_tau] = 0
    order = _OTHER_ARM_FIRST if arms == 2 and p[LOG_TAU1] > p[LOG_TAU2] else list(range(PARAMETERS))
    return Fit(p[order], out[:, PARAMETERS], _covariance(out[:, order], points[3], chi2, earlier))


def _properties(fit: Fit, depth_m: float) -> dict[str, float]:
    """The nine properties of a hold that starts at this depth, and their standard errors."""
    log_tau1, log_tau2, e_inf, e1, e2, contact_m, _, _ = fit.parameters.tolist()
    tau1, tau2 = math.exp(log_tau1), math.exp(log_tau2)
    values = [depth_m - contact_m, e_inf, e1, e2, e_inf + e1 + e2, tau1, tau2, e1 * tau1, e2 * tau2]
    slopes = np.zeros((len(values), PARAMETERS))
    slopes[0, CONTACT] = slopes[1, E_INF] = slopes[2, E1] = slopes[3, E2] = slopes[4, E_INF : E2 + 1] = 1
    slopes[5, LOG_TAU1] = slopes[7, E1] = tau1
    slopes[6, LOG_TAU2] = slopes[8, E2] = tau2
    slopes[7, LOG_TAU1], slopes[8, LOG_TAU2] = values[7:]
    errors = np.sqrt(np.abs((slopes @ fit.covariance * slopes).sum(axis=1))).tolist()
    return dict(zip((*PROPERTIES, *ERRORS), values + errors, strict=True))


def _covariance(slopes: np.ndarray, weights: np.ndarray, chi2: float, earlier: Fit | None) -> np.ndarray:
    """The variance comes from the bins' residuals, so slow noise and a misfit widen the errors as they should."""
    free = PARAMETERS if earlier is None else CONTACT
    normal = slopes.T * weights @ slopes
    diagonal = normal.diagonal()[:free]
    scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    scales = scale[:, None] * scale
    # The ridge turns a parameter that the data do not fix into a huge error, in place of a singular matrix.
    inverse = np.linalg.inv(normal[:free, :free] * scales + 1e-13 * np.eye(free)) * scales
    own = inverse * chi2 / max(int(np.count_nonzero(weights)) - free, 1)
    if earlier is None:
        return own
    response = np.vstack([-inverse @ normal[:free, free:], np.eye(PARAMETERS - free)])
    covariance = response @ earlier.covariance[free:, free:] @ response.T
    covariance[:free, :free] += own
    return covariance
