"""An elastic and a power-law sample, each fitted together with the contact point and the baseline."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.contact import Contact
from screening_assets.mechanics.kernels import (
    CONTACT,
    E_INF,
    FLUIDITY,
    NO_MEMORY,
    OFFSET,
    PARAMETERS,
    TILT,
    fading,
    refine,
)
from screening_assets.mechanics.options import FitOptions, Tip

MIN_FLUIDITY, MAX_FLUIDITY = 1e-5, 0.95
_TYPICAL_FLUIDITY = 0.15

_ELASTIC_BOUNDS = np.array([[0, 0, 0, 0, 0, -np.inf, -np.inf, -np.inf], [0, 0, np.inf, 0, 0, np.inf, np.inf, np.inf]])
_POWER_LAW_BOUNDS = _ELASTIC_BOUNDS.copy()
_POWER_LAW_BOUNDS[:, FLUIDITY] = MIN_FLUIDITY, MAX_FLUIDITY


class Fit(NamedTuple):
    """The parameters in the order of `kernels`, the fitted force at each point, and the parameters' covariance."""

    parameters: np.ndarray
    force_n: np.ndarray
    covariance: np.ndarray = np.empty((0, 0))

    @property
    def contact_m(self) -> float:
        """The depth at which the tip meets the sample."""
        return float(self.parameters[CONTACT])

    def baseline_n(self, depth_m: np.ndarray) -> np.ndarray:
        """The force that the detector would show with no sample."""
        return self.parameters[OFFSET] + self.parameters[TILT] * depth_m


@lru_cache(maxsize=64)
def contact_law(tip: Tip, options: FitOptions) -> np.ndarray:
    """Force per unit modulus as a function of the indentation, in the form that `kernels.predict` takes."""
    terms = np.array([tip.coefficient(options.poisson_ratio)])
    for polynomial, scale in tip.corrections(options.thickness_um):
        terms = np.convolve(terms, polynomial * scale ** np.arange(len(polynomial)))
    return np.r_[tip.exponent, terms]


def fit_hertz(points: np.ndarray, law: np.ndarray, contact: Contact) -> Fit:
    """The elastic sample that best explains an approach. Its modulus is the parameter E_INF."""
    modulus = contact.load / (law[1] * (-contact.depth_m) ** law[0])
    p = np.array([0, 0, modulus, 0, 0, *contact[:3]])
    out = np.empty((points.shape[1], PARAMETERS + 1))
    refine(points, law, 0, NO_MEMORY, p, _ELASTIC_BOUNDS, out)
    return Fit(p, out[:, PARAMETERS])


def fit_power_law(points: np.ndarray, law: np.ndarray, hertz: Fit) -> Fit:
    """E(t) = E·(t / 1 s)^−β over the approach that gave `hertz` and the pause after it, whatever that held constant.

    The two count equally. By its samples, a long pause that is no exact power law would bend the baseline to its will.
    """
    approach, points = len(hertz.force_n), points.copy()
    points[3, :approach] *= points[3, approach:].sum() / points[3, :approach].sum()
    loading_s = points[0, approach] - points[0, (points[1] > hertz.contact_m).argmax()]
    p = hertz.parameters.copy()
    p[FLUIDITY] = _TYPICAL_FLUIDITY
    p[E_INF] *= max(loading_s / 4, 1e-6) ** _TYPICAL_FLUIDITY
    out = np.empty((points.shape[1], PARAMETERS + 1))
    refine(points, law, 0, fading(points[0]), p, _POWER_LAW_BOUNDS, out)
    return Fit(p, out[:, PARAMETERS])
