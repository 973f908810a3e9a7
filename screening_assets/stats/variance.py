"""The residual mean squares of an analysis of variance, and which conditions they are pooled over.

The textbook pools over all conditions. But a drug that works can make its wells erratic or, by killing them, all
alike, and neither says how an inert drug varies. So each treatment is tested against the mean square of its
comparator, its own doses and the conditions that did not respond, less those whose variance is an outlier.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from screening_assets.stats.grouping import beyond_rounding, mean, median, ratio, total

ENOUGH_DF = 4
"""A variance with fewer degrees of freedom than this is too uncertain to stand alone."""

# Tail probabilities of F tests.
_OUTLIER = 0.001
_UNLIKE_RESPONDER = 0.005
_UNLIKE_RESPONDERS = 0.05
_ERRATIC = 0.01

_MEDIAN_EFFICIENCY = 0.5
_BACKFITS = 8


@dataclass(frozen=True)
class Spread:
    """Sums of squares with their degrees of freedom, element by element."""

    squares: np.ndarray
    df: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return ratio(self.squares, self.df)

    def __getitem__(self, index: np.ndarray | slice) -> "Spread":
        return Spread(self.squares[index], self.df[index])

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.squares + other.squares, self.df + other.df)

    def __sub__(self, other: "Spread") -> "Spread":
        df = np.round(self.df - other.df, 9)
        squares = self.squares - other.squares
        return Spread(np.where(squares > 1e-12 * self.squares, squares, 0), df).only(df > 0)

    def only(self, mask: np.ndarray) -> "Spread":
        """The same where `mask` holds, and nothing elsewhere."""
        return Spread(np.where(mask, self.squares, 0), np.where(mask, self.df, 0))

    def summed(self, groups: np.ndarray, size: int) -> "Spread":
        """The total of each group."""
        return Spread(total(groups, self.squares, size), np.round(total(groups, self.df, size), 9))

    def exceeds(self, other: "Spread", level: float) -> np.ndarray:
        """Whether this variance is significantly the larger one. False where either is unknown."""
        mine, theirs = self.variance, other.variance
        found = (theirs == 0) & (mine > 0)
        ask = np.flatnonzero((mine > theirs) & (theirs > 0))
        found[ask] = scipy.special.fdtrc(self.df[ask], other.df[ask], mine[ask] / theirs[ask]) < level
        return found

    def unlike(self, other: "Spread", level: float) -> np.ndarray:
        """Whether either variance exceeds the other."""
        return self.exceeds(other, level) | other.exceeds(self, level)

    def typical(self, groups: np.ndarray, size: int) -> np.ndarray:
        """Each group's variance, from the median of its elements' so that outliers do not count."""
        distinct, position = np.unique(np.round(self.df, 3), return_inverse=True)
        unbiased = ratio(self.squares, scipy.special.chdtri(distinct, 0.5)[position])
        return median(groups, unbiased, size, np.ceil(np.sqrt(self.df)))


@dataclass(frozen=True)
class Residuals:
    """Residuals from `arm + block`, where the blocks' effects were fitted to the arms of a *base* alone.

    Other arms are added to the sum of squares by least squares' updating formula, which is exact in a balanced design.
    """

    arm: np.ndarray
    block: np.ndarray
    weight: np.ndarray
    residual: np.ndarray
    df: np.ndarray
    base_weight: np.ndarray
    """The base's weight in each residual's block."""
    base: Spread
    """For each family."""
    within: Spread
    """For each arm, the squares within its cells, which no block's effect touches."""

    def added(self, sets: np.ndarray) -> Spread:
        """What the arms of each set add to the base. `sets` has a number for each arm, or -1 for none."""
        size, rows = len(sets), np.flatnonzero(sets[self.arm] >= 0)
        within = self.within.only(sets >= 0).summed(np.maximum(sets, 0), size)
        if not len(rows):
            return within
        owner, weighted = sets[self.arm[rows]], (self.weight * self.residual)[rows]
        group = np.unique(owner * (self.block.max() + 1) + self.block[rows], return_inverse=True)[1]
        refit = total(group, weighted, 0)[group] / (total(group, self.weight[rows], 0)[group] + self.base_weight[rows])
        return within + Spread(weighted * (self.residual[rows] - refit), self.df[rows]).summed(owner, size)

    def of_each_arm(self, in_base: np.ndarray) -> Spread:
        """What each arm adds to the base, or to the rest of the base."""
        others = self.base_weight - np.where(in_base[self.arm], self.weight, 0)
        factor = np.where(in_base[self.arm], ratio(self.base_weight, others), others / (others + self.weight))
        spread = Spread(self.weight * self.residual**2 * factor, self.df).only(others > 1e-9 * self.base_weight)
        return self.within + spread.summed(self.arm, len(in_base))


@dataclass(frozen=True)
class TwoWay:
    """Differences from the comparator, classed by level and by block. Every block holds the comparator, as a 0."""

    difference: np.ndarray
    weight: np.ndarray
    arm: np.ndarray
    level: np.ndarray
    block: np.ndarray
    is_comparator: np.ndarray
    within: Spread
    family: np.ndarray
    """Each arm's."""

    def residuals(self, in_base: np.ndarray) -> Residuals:
        """Fit the two factors in turn. In a balanced design, the first round is already the least-squares fit."""
        n_families = self.family.max(initial=-1) + 1
        base = self.within.only(in_base).summed(self.family, n_families)
        # A level that is in a single block fits exactly.
        rows = np.flatnonzero(np.bincount(self.level)[self.level] > 1)
        values, weight, arm, level, block = (
            each[rows] for each in (self.difference, self.weight, self.arm, self.level, self.block)
        )
        fitting, effect = weight * in_base[arm], np.zeros(len(rows))
        for _ in range(_BACKFITS if len(rows) else 0):
            effect = mean(block, values - mean(level, values - effect, 0, weight)[level], 0, fitting)[block]
        residual = beyond_rounding(values - effect - mean(level, values - effect, 0, weight)[level], values)
        df = 1 - 1 / np.bincount(level)[level]
        # The blocks' effects cost as many degrees of freedom as the comparator has.
        counted = Spread(weight * residual**2, df * ~self.is_comparator[rows]).only(in_base[arm])
        base += counted.summed(self.family[arm], n_families)
        return Residuals(arm, block, weight, residual, df, total(block, fitting, 0)[block], base, self.within)


@dataclass(frozen=True)
class Pooled:
    """The mean squares behind each arm's test."""

    common: Spread
    own: Spread
    rest: Spread
    """`common` without the arm."""
    erratic: np.ndarray
    """The arm varies far more than `rest`."""
    quiet: Spread
    """For each family, its comparator and the conditions that did not respond."""
    whole: Spread
    """For each family, all its arms but the outliers."""


def pool(
    residuals_from: Callable[[np.ndarray], Residuals],
    *,
    family: np.ndarray,
    series: np.ndarray,
    responds: np.ndarray,
    is_comparator: np.ndarray,
    enough_df: float,
) -> Pooled:
    """Pool the mean squares for each arm, as the module says.

    Where that leaves under `enough_df` degrees of freedom, the other responders join, unless their variance differs.
    """
    in_base = ~responds
    residuals = residuals_from(in_base)
    own, n_families = residuals.of_each_arm(in_base), len(residuals.base.df)
    df = _MEDIAN_EFFICIENCY * residuals.base.df
    typical = Spread(own.only(in_base).typical(family, n_families) * df, df)[family]
    if (outlier := in_base & ~is_comparator & own.exceeds(typical, _OUTLIER)).any():
        in_base = in_base & ~outlier
        residuals = residuals_from(in_base)
        own = residuals.of_each_arm(in_base)

    quiet = residuals.base[family]
    joins = responds & ~own.unlike(quiet, _UNLIKE_RESPONDER)
    common = quiet + residuals.added(np.where(joins, series, -1))[series]
    whole = residuals.base + residuals.added(np.where(joins, family, -1))[:n_families]
    others = whole[family] - common
    at_hand = common + own.only(~(in_base | joins))
    common += others.only((at_hand.df < enough_df) & ~others.unlike(at_hand, _UNLIKE_RESPONDERS))
    rest = common - own.only(in_base | joins)
    return Pooled(common, own, rest, own.exceeds(rest, _ERRATIC), residuals.base, whole)


def satterthwaite(first: np.ndarray, first_df: np.ndarray, second: np.ndarray, second_df: np.ndarray) -> np.ndarray:
    """Degrees of freedom of the sum of two variance estimates."""
    parts = (np.where(part == 0, 0, ratio(part**2, df)) for part, df in ((first, first_df), (second, second_df)))
    return ratio((first + second) ** 2, sum(parts))  # type: ignore[arg-type]
