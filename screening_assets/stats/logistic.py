"""The four-parameter logistic curve, fitted by least squares with a profile interval for its midpoint.

Given the midpoint and the slope, the curve is linear in its two levels. So those two are searched on a grid that
closes in on the best fit, which needs no starting values and cannot fail to converge.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from screening_assets.stats.contrasts import ENOUGH_DF

HILL_RANGE = (0.5, 6.0)
_REACH = np.log(100)
"""How far beyond the tested doses the midpoint is sought."""
_GRID = (81, 17)
_STEPS = [np.linspace(0, 1, size) for size in _GRID]
_PASSES = 4
_RESOLVED = 0.2
"""The search ends once this share of the grid lies inside the interval."""
_NEAR_BEST = 40
_POOR_FIT = 0.01


@dataclass(frozen=True)
class Means:
    """Replicates, as their weighted means and the scatter about those. Each plate has its own baseline."""

    dose: np.ndarray
    response: np.ndarray
    weight: np.ndarray
    plate: np.ndarray
    """Numbered from 0."""
    squares: float
    n: int


@dataclass(frozen=True)
class Curve:
    """A fit. An end of the interval that the data leave open is NaN."""

    midpoint: float
    low: float
    high: float
    hill: float
    bottom: float
    top: float
    p_value: float


def logistic(dose: np.ndarray, midpoint: float | np.ndarray, hill: float | np.ndarray) -> np.ndarray:
    """The share of the full effect that a dose gives."""
    with np.errstate(divide="ignore"):
        return scipy.special.expit(hill * (np.log(dose) - np.log(midpoint)))


def fit_logistic(means: Means) -> Curve | None:
    """The best curve and its 95% interval, or None if the data leave no degree of freedom for the noise."""
    doses, level = np.unique(means.dose, return_inverse=True)
    on_plate = np.eye(means.plate.max() + 1)[means.plate]
    averaging = (on_plate * means.weight[:, None] / (means.weight @ on_plate)).T
    centre = np.eye(len(level)) - on_plate @ averaging
    design, response = centre @ np.eye(len(doses))[level], centre @ means.response
    gram, moment = design.T * means.weight @ design, design.T * means.weight @ response
    flat = float(means.weight @ response**2)

    fit_df, pure_df = len(level) - on_plate.shape[1] - 3, means.n - len(level)
    if fit_df + pure_df < 1:
        return None

    def noise(misfit: float) -> tuple[float, int]:
        # Means that stray from the curve by more than their replicates explain are the better measure of the error.
        strays = fit_df > 0 and means.squares > 0
        if strays and scipy.special.fdtrc(fit_df, pure_df, misfit / fit_df / (means.squares / pure_df)) < _POOR_FIT:
            return misfit / fit_df, max(fit_df, ENOUGH_DF)
        return (misfit + means.squares) / (fit_df + pure_df), fit_df + pure_df

    limits = np.log(doses[doses > 0][[0, -1]]) + np.array([-_REACH, _REACH])
    box = [tuple(limits), tuple(np.log(HILL_RANGE))]
    with np.errstate(divide="ignore"):
        log_doses = np.log(doses) - limits.mean()
    for _ in range(_PASSES):
        axes = [start + (stop - start) * steps for (start, stop), steps in zip(box, _STEPS, strict=True)]
        hill = np.exp(axes[1])
        # `logistic` on the whole grid, with its exponential split into a factor per dose and one per midpoint.
        odds = np.exp(np.outer(-log_doses, hill))[:, None] * np.exp(np.outer(axes[0] - limits.mean(), hill))
        shape = 1 / (1 + odds.reshape(len(doses), -1))
        energy, overlap = np.einsum("dg,dg->g", gram @ shape, shape), moment @ shape
        # Far beyond the tested doses they all look alike, and only rounding errors are left to fit.
        height = overlap / np.where(energy > 1e-12 * gram.trace() * shape[-1] ** 2, energy, np.inf)
        misfit = np.maximum(flat - height * overlap, 0)
        best = misfit.argmin()
        variance, df = noise(misfit[best])
        limit = misfit[best] + variance * scipy.special.fdtri(1, df, 0.95)
        if np.count_nonzero(misfit <= limit) > _RESOLVED * len(misfit):
            break
        near = np.nonzero(misfit.reshape(_GRID) <= max(limit, np.partition(misfit, _NEAR_BEST)[_NEAR_BEST]))
        box = [
            (axis[max(at.min() - 1, 0)], axis[min(at.max() + 1, len(axis) - 1)])
            for axis, at in zip(axes, near, strict=True)
        ]

    inside = axes[0][(misfit.reshape(_GRID) <= limit).any(axis=1)][[0, -1]]
    half_step = (axes[0][1] - axes[0][0]) / 2
    low, high = np.where(
        np.abs(inside - limits) < half_step, np.nan, np.exp(inside + np.array([-half_step, half_step]))
    )
    bottom = float(np.average(means.response - height[best] * shape[level, best], weights=means.weight))
    # Whether there is a response at all does not hang on its being exactly logistic.
    explained, df = flat - misfit[best], fit_df + pure_df
    variance = (misfit[best] + means.squares) / df
    return Curve(
        midpoint=float(np.exp(axes[0][best // _GRID[1]])),
        low=low,
        high=high,
        hill=float(hill[best % _GRID[1]]),
        bottom=bottom,
        top=bottom + height[best],
        p_value=float(scipy.special.fdtrc(3, df, explained / 3 / variance)) if variance > 0 else float(explained <= 0),
    )
