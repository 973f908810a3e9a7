"""The four-parameter logistic curve, fitted by least squares with a profile interval for its midpoint.

Given the midpoint and the slope, the curve is linear in its two levels. So those two are searched on a grid that
closes in on the best fit, which needs no starting values and cannot fail to converge. A measurement that is tested as
a logarithm has its curve on the ratio scale and its errors on the log scale, by one Gauss-Newton step.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from screening_assets.stats.variance import ENOUGH_DF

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
    """The score less the comparator's."""
    weight: np.ndarray
    plate: np.ndarray
    """Numbered from 0."""
    squares: float
    n: int
    log: bool = False
    """The curve is fitted to exp(response)."""
    zero: float = np.nan
    """Where the measurement is 0, on the curve's scale."""
    may_be_negative: bool = True
    repeated: bool = False
    """The plates are of several experiments."""


@dataclass(frozen=True)
class Curve:
    """A fit. An end of an interval that the data leave open is NaN."""

    midpoint: float
    low: float
    high: float
    hill: float
    bottom: float
    top: float
    p_value: float
    halved: tuple[float, float, float] = (np.nan, np.nan, np.nan)
    """The dose at which the measurement is half of `bottom`, with its 95% interval."""


def logistic(dose: np.ndarray, midpoint: float | np.ndarray, hill: float | np.ndarray) -> np.ndarray:
    """The share of the full effect that a dose gives."""
    with np.errstate(divide="ignore"):
        return scipy.special.expit(hill * (np.log(dose) - np.log(midpoint)))


@dataclass(frozen=True)
class Levels:
    """The doses' means, with the plates' baselines removed. A curve's misfit is a quadratic form in its distance."""

    doses: np.ndarray
    mean: np.ndarray
    information: np.ndarray
    scatter: float
    """The misfit that no curve can remove."""
    flat: float
    """The misfit of a level line."""

    @classmethod
    def of(cls, means: Means) -> "Levels":
        doses, level = np.unique(means.dose, return_inverse=True)
        on_plate, at_dose = np.eye(means.plate.max() + 1)[means.plate], np.eye(len(doses))[level]
        averaging = (on_plate * means.weight[:, None] / (means.weight @ on_plate)).T
        design, response = (each - on_plate @ (averaging @ each) for each in (at_dose, means.response))
        weights, moment = means.weight @ at_dose, design.T * means.weight @ response
        # The plates' baselines average to nothing, which fixes the level that they would leave open.
        information = design.T * means.weight @ design + np.outer(weights, weights) / weights.sum()
        overall = weights * np.average(means.response, weights=means.weight)
        found = np.linalg.lstsq(information, moment + overall, rcond=None)[0]
        flat = float(means.weight @ response**2)
        return cls(doses, found, information, max(flat - moment @ found, 0), flat)


def fit_logistic(means: Means, levels: Levels) -> Curve | None:
    """The best curve and its 95% interval, or None if the data leave no degree of freedom for the noise."""
    doses = levels.doses
    fit_df, pure_df = len(means.dose) - means.plate.max() - 4, means.n - len(means.dose)
    if fit_df + pure_df < 1:
        return None
    if np.ptp(means.response) == 0:
        return Curve(np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, p_value=1.0)

    def noise(misfit: float) -> tuple[float, int]:
        # Means that stray from the curve by more than their replicates explain are the better measure of the error.
        if fit_df > 0 and means.squares > 0:
            excess = misfit / fit_df / (means.squares / pure_df)
            if (means.repeated and excess > 1) or scipy.special.fdtrc(fit_df, pure_df, excess) < _POOR_FIT:
                return misfit / fit_df, max(fit_df, ENOUGH_DF)
        return (misfit + means.squares) / (fit_df + pure_df), fit_df + pure_df

    limits = np.log(doses[doses > 0][[0, -1]]) + np.array([-_REACH, _REACH])
    box = [tuple(limits), tuple(np.log(HILL_RANGE))]
    axes, shape = _grid(box, doses)
    target, information, floor = levels.mean, levels.information, -np.inf if means.may_be_negative else means.zero
    if means.log:
        seen = np.exp(levels.mean)
        bottom, height, misfit = _solve(shape, seen, information / np.outer(seen, seen), floor)
        best = misfit.argmin()
        near = np.clip(bottom[best] + height[best] * shape[:, best], seen / np.e, seen * np.e)
        target, information = near * (1 + np.log(seen / near)), information / np.outer(near, near)
    for remaining in reversed(range(_PASSES)):
        bottom, height, misfit = _solve(shape, target, information, floor)
        best = misfit.argmin()
        variance, df = noise(levels.scatter + misfit[best])
        limit = misfit[best] + variance * scipy.special.fdtri(1, df, 0.95)
        if not remaining or np.count_nonzero(misfit <= limit) > _RESOLVED * len(misfit):
            break
        inside = np.nonzero(misfit.reshape(_GRID) <= max(limit, np.partition(misfit, _NEAR_BEST)[_NEAR_BEST]))
        box = [
            (axis[max(at.min() - 1, 0)], axis[min(at.max() + 1, len(axis) - 1)])
            for axis, at in zip(axes, inside, strict=True)
        ]
        axes, shape = _grid(box, doses)

    ends = axes[0][(misfit.reshape(_GRID) <= limit).any(axis=1)][[0, -1]]
    half_step = (axes[0][1] - axes[0][0]) / 2
    low, high = np.where(np.abs(ends - limits) < half_step, np.nan, np.exp(ends + np.array([-half_step, half_step])))
    midpoint, hill = (float(np.exp(axis[at])) for axis, at in zip(axes, divmod(best, _GRID[1]), strict=True))
    start, rise = float(bottom[best]), float(height[best])

    # Whether there is a response at all does not hang on its being exactly logistic.
    fitted = start + rise * shape[:, best]
    distance = (np.log(np.maximum(fitted, 1e-300)) if means.log else fitted) - levels.mean
    left = levels.scatter + distance @ levels.information @ distance
    error, error_df = noise(left) if means.repeated else ((left + means.squares) / (fit_df + pure_df), fit_df + pure_df)
    explained = max(levels.flat - left, 0)
    p_value = scipy.special.fdtrc(3, error_df, explained / 3 / error) if error > 0 else float(explained == 0)
    margin = scipy.special.stdtrit(df, 0.975) * np.sqrt(variance)
    halved = _halved(doses, information, (start - means.zero, rise, midpoint, hill), margin)
    return Curve(midpoint, low, high, hill, start, start + rise, float(p_value), halved)


def _grid(box: list[tuple[float, float]], doses: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """`logistic` for each dose on a grid of log midpoints and log slopes."""
    axes = [start + (stop - start) * steps for (start, stop), steps in zip(box, _STEPS, strict=True)]
    hill, centre = np.exp(axes[1]), axes[0].mean()
    with np.errstate(divide="ignore"):
        log_doses = np.log(doses) - centre
    # The exponential is split into a factor per dose and one per midpoint.
    odds = np.exp(np.outer(-log_doses, hill))[:, None] * np.exp(np.outer(axes[0] - centre, hill))
    return axes, 1 / (1 + odds.reshape(len(doses), -1))


def _solve(
    shape: np.ndarray, target: np.ndarray, information: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bottom, height and misfit of `bottom + height * shape` for each column, with no plateau below `floor`."""
    weights = information.sum(axis=0)
    whole = weights.sum()
    centred = information - np.outer(weights, weights) / whole
    energy, overlap = np.einsum("dg,dg->g", centred @ shape, shape), target @ centred @ shape
    # Far beyond the tested doses they all look alike, and only rounding errors are left to fit.
    energy = np.where(energy > 1e-12 * centred.trace() * shape[-1] ** 2, energy, np.inf)
    height, share = overlap / energy, weights @ shape / whole
    bottom = weights @ target / whole - height * share
    misfit = np.maximum(target @ centred @ target - height * overlap, 0)
    if (lift := np.maximum(floor - bottom - height, 0)).any():
        # Least squares under one linear constraint: the level and the height give way by their variances.
        step = lift / (1 / whole + (1 - share) ** 2 / energy)
        steeper = step * (1 - share) / energy
        return bottom + step / whole - steeper * share, height + steeper, misfit + step * lift
    return bottom, height, misfit


def _halved(
    doses: np.ndarray, information: np.ndarray, curve: tuple[float, float, float, float], margin: float
) -> tuple[float, float, float]:
    """Where a curve that starts at a level and rises by a height is at half that level. The delta method."""
    level, height, midpoint, hill = curve
    if not (level > 0 and height < -level / 2):
        return np.nan, np.nan, np.nan
    share = -level / 2 / height
    logit = np.log(share / (1 - share))
    shape = logistic(doses, midpoint, hill)
    slope, beyond = height * shape * (1 - shape), np.log(np.where(doses > 0, doses, midpoint) / midpoint)
    jacobian = np.column_stack([np.ones(len(doses)), shape, -hill * slope, beyond * slope])
    along = 1 / (hill * (1 - share))
    gradient = np.array([along / level, -along / height, 1, -logit / hill**2])
    precision = jacobian.T @ information @ jacobian
    size = np.sqrt(np.maximum(precision.diagonal(), 1e-300))
    spread = np.linalg.solve(precision / np.outer(size, size) + 1e-12 * np.eye(4), gradient / size) @ (gradient / size)
    reach = min(margin * np.sqrt(max(spread, 0)), 100)
    dose = midpoint * np.exp(min(logit / hill, 100))
    return float(dose), float(dose / np.exp(reach)), float(dose * np.exp(reach))
