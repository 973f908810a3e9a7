"""The five-element Maxwell model, fitted together with the contact point and the baseline."""

import math
from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.contact import Contact
from screening_assets.mechanics.kernels import (
    CONTACT,
    E1,
    E2,
    E_INF,
    LOG_TAU1,
    LOG_TAU2,
    OFFSET,
    PARAMETERS,
    TILT,
    predict,
    refine,
)
from screening_assets.mechanics.options import FitOptions, Tip
from screening_assets.mechanics.relaxation import HoldFit

_OTHER_ARM_FIRST = [LOG_TAU2, LOG_TAU1, E_INF, E2, E1, CONTACT, OFFSET, TILT]


class MaxwellFit(NamedTuple):
    """The parameters in the order of `kernels`, their covariance, and the fitted force at each point."""

    parameters: np.ndarray
    covariance: np.ndarray
    force_n: np.ndarray

    def baseline_n(self, depth_m: np.ndarray) -> np.ndarray:
        """The force that the detector would show with no sample."""
        return self.parameters[OFFSET] + self.parameters[TILT] * depth_m

    def properties(self, depth_m: float) -> tuple[list[float], list[float]]:
        """The nine properties of a hold that starts at this depth, and their standard errors."""
        log_tau1, log_tau2, e_inf, e1, e2, contact_m, _, _ = self.parameters.tolist()
        tau1, tau2 = math.exp(log_tau1), math.exp(log_tau2)
        values = [depth_m - contact_m, e_inf, e1, e2, e_inf + e1 + e2, tau1, tau2, e1 * tau1, e2 * tau2]
        slopes = np.zeros((len(values), PARAMETERS))
        slopes[0, CONTACT] = slopes[1, E_INF] = slopes[2, E1] = slopes[3, E2] = slopes[4, E_INF : E2 + 1] = 1
        slopes[5, LOG_TAU1] = slopes[7, E1] = tau1
        slopes[6, LOG_TAU2] = slopes[8, E2] = tau2
        slopes[7, LOG_TAU1], slopes[8, LOG_TAU2] = values[7:]
        return values, np.sqrt(np.abs((slopes @ self.covariance * slopes).sum(axis=1))).tolist()


def contact_law(tip: Tip, options: FitOptions) -> np.ndarray:
    """Force per unit modulus as a function of the indentation, in the form that `kernels.predict` takes."""
    coefficient = tip.coefficient(options.poisson_ratio)
    return np.array([tip.exponent, *(coefficient * term for term in tip.substrate_terms(options.thickness_um))])


def fit_maxwell(
    points: np.ndarray, law: np.ndarray, *, hold: HoldFit, log_taus: tuple[float, float], surface: Contact | MaxwellFit
) -> MaxwellFit:
    """Fit the Lee-Radok integral to the points of `Bins.points`, starting from the hold's own fit.

    A `surface` that is a first estimate is refined. One from an earlier fit is kept, and its uncertainty passed on.
    """
    earlier = surface if isinstance(surface, MaxwellFit) else None
    place = surface.parameters[CONTACT:] if isinstance(surface, MaxwellFit) else surface[:3]
    p = np.array([math.log(hold.tau1_s), math.log(hold.tau2_s), 0, 0, 0, *place])
    out = np.empty((points.shape[1], PARAMETERS + 1))
    predict(points, law, p, out)
    loaded = int(out[:, E2].argmax())
    forces = hold.plateau - out[-1, PARAMETERS], hold.amplitude1, hold.amplitude2
    p[E_INF:CONTACT] = np.maximum(forces, 0) / np.maximum(out[loaded, E_INF:CONTACT], 0.01 * out[loaded, E_INF])

    bounds = np.array([[log_taus[0]] * 2 + [0] * 3 + [-np.inf] * 3, [log_taus[1]] * 2 + [np.inf] * 6])
    if earlier is not None:
        bounds[:, CONTACT:] = place
    chi2 = refine(points, law, p, bounds, out)
    order = _OTHER_ARM_FIRST if p[LOG_TAU1] > p[LOG_TAU2] else list(range(PARAMETERS))
    return MaxwellFit(p[order], _covariance(out[:, order], points[3], chi2, earlier), out[:, PARAMETERS])


def _covariance(slopes: np.ndarray, weights: np.ndarray, chi2: float, earlier: MaxwellFit | None) -> np.ndarray:
    """The variance comes from the bins' residuals, so slow noise and a misfit widen the errors as they should."""
    free = PARAMETERS if earlier is None else CONTACT
    normal = slopes.T * weights @ slopes
    scale = 1 / np.sqrt(np.maximum(normal.diagonal()[:free], 1e-200))
    scales = scale[:, None] * scale
    # The ridge turns a parameter that the data do not fix into a huge error, in place of a singular matrix.
    inverse = np.linalg.inv(normal[:free, :free] * scales + 1e-13 * np.eye(free)) * scales
    own = inverse * chi2 / max(np.count_nonzero(weights) - free, 1)
    if earlier is None:
        return own
    response = np.vstack([-inverse @ normal[:free, free:], np.eye(PARAMETERS - free)])
    covariance = response @ earlier.covariance[free:, free:] @ response.T
    covariance[:free, :free] += own
    return covariance
