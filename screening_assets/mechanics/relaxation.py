"""Two exponentials and a plateau, fitted to the force in a hold with no starting values."""

import math
from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.bins import Bins, bin_samples
from screening_assets.mechanics.kernels import (
    E1,
    E2,
    E_INF,
    LOG_TAU1,
    LOG_TAU2,
    NO_MEMORY,
    PARAMETERS,
    best_pair,
    refine,
)

_GRID = np.linspace(0, 1, 20)
_UNIT_LOAD = np.zeros(1)


class HoldFit(NamedTuple):
    """F(t) = plateau + amplitude1·e^(−t/τ₁) + amplitude2·e^(−t/τ₂), with t from the first sample and τ₁ ≤ τ₂."""

    tau1_s: float
    tau2_s: float
    amplitude1: float
    amplitude2: float
    plateau: float
    r2: float


def fit_hold(time_s: np.ndarray, force: np.ndarray) -> HoldFit:
    """The unweighted least-squares fit to every sample (Weber et al. 2023). Neither amplitude is negative."""
    if len(time_s) != len(force) or len(force) < 6 or not time_s[-1] > time_s[0]:
        raise ValueError("A hold needs six or more samples, each with its time, in order of time.")
    return fit_binned_hold(bin_samples(time_s, force, force))


def log_tau_limits(hold: Bins) -> tuple[float, float]:
    """How far the search for τ goes. A fit that ends at a limit has not converged."""
    return math.log(hold.interval_s / 4), math.log(100 * hold.span_s)


def fit_binned_hold(hold: Bins) -> HoldFit:
    """`fit_hold` on bins. The amplitudes are linear, so a grid over the two τ finds the right valley."""
    low, high = log_tau_limits(hold)
    log_taus = (low + 2) + (high - low - 5) * _GRID
    decays = np.exp(np.outer(np.exp(-log_taus), hold.time_s[0] - hold.time_s).clip(-50))
    fast, slow, *linear = best_pair(decays, hold.force, hold.samples)
    apart = 0.2 if fast == slow else 0.0
    p = np.array([log_taus[int(fast)] - apart, log_taus[int(slow)] + apart, *linear, 0, 0, 0])
    bounds = np.array([[low, low, -np.inf, 0, 0, 0, 0, 0], [high, high, np.inf, np.inf, np.inf, 0, 0, 0]])
    out = np.empty((len(hold.force), PARAMETERS + 1))
    refine(hold.points(hold.height_m), _UNIT_LOAD, 2, NO_MEMORY, p, bounds, out)
    (tau1, first), (tau2, second) = sorted([(math.exp(p[LOG_TAU1]), p[E1]), (math.exp(p[LOG_TAU2]), p[E2])])
    return HoldFit(tau1, tau2, float(first), float(second), float(p[E_INF]), hold.r2(out[:, PARAMETERS]))


def converged_taus(fit: HoldFit, hold: Bins) -> dict[str, float]:
    """The fit's two τ, or NaN for one whose arm vanished or whose search ended at a limit."""
    low, high = log_tau_limits(hold)
    return {
        name: tau_s if amplitude > 0 and low + 1e-6 < math.log(tau_s) < high - 1e-6 else math.nan
        for name, tau_s, amplitude in zip(("tau1_s", "tau2_s"), fit[:2], fit[2:4], strict=True)
    }
