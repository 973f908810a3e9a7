"""Pooling variance over a plate, so that three wells can show an effect.

A drug can make its wells very variable, or (by killing them) very alike. Neither may set the yardstick for the other
conditions, so a comparison borrows only from conditions whose variance is in line with the plate's and with its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, fdtrc

from screening_assets.stats.grouping import median, ratio, total

# Tail probabilities of F tests.
_ODD_CONDITION = 0.005
_QUIETER_PLATE = 0.05
_NOISIER_PLATE = 0.01
_ERRATIC_CONDITION = 0.01
_MEDIAN_EFFICIENCY = 0.5


@dataclass(frozen=True)
class Spread:
    """Sums of squares with their degrees of freedom, element by element."""

    squares: np.ndarray
    df: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return ratio(self.squares, self.df)

    def __getitem__(self, index: np.ndarray) -> "Spread":
        return Spread(self.squares[index], self.df[index])

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.squares + other.squares, self.df + other.df)

    def __sub__(self, other: "Spread") -> "Spread":
        return Spread(np.maximum(self.squares - other.squares, 0), self.df - other.df)

    def only(self, mask: np.ndarray) -> "Spread":
        """The same where `mask` holds, and nothing elsewhere."""
        return Spread(np.where(mask, self.squares, 0), np.where(mask, self.df, 0))

    def summed(self, groups: np.ndarray) -> "Spread":
        """For each element, the total of its group."""
        return Spread(total(groups, self.squares, 0), total(groups, self.df, 0))[groups]

    def exceeds(self, other: "Spread", level: float) -> np.ndarray:
        """Whether this variance is significantly the larger one. False where either is unknown."""
        mine, theirs = self.variance, other.variance
        return ((theirs == 0) & (mine > 0)) | (fdtrc(self.df, other.df, ratio(mine, theirs)) < level)


@dataclass(frozen=True)
class Pooled:
    """The variances behind each comparison of a condition with its comparator."""

    own: Spread
    """The condition alone."""
    common: Spread
    """The condition, its comparator and what they borrow."""
    quiet: Spread
    """The same without the condition."""
    yardstick: Spread
    """The comparator and the whole plate: the same for every condition that has this comparator."""
    erratic: np.ndarray
    """The condition varies far more than `quiet`."""


def in_line(spread: Spread, block: np.ndarray) -> np.ndarray:
    """Which conditions have a variance that is typical of their block."""
    size = block.max(initial=-1) + 1
    unbiased = ratio(spread.squares, chdtri(spread.df, 0.5))
    # Wells that are exactly alike are saturated, and say nothing on the noise of the others.
    varying = spread.only(unbiased > 0)
    middle = median(block, np.where(unbiased > 0, unbiased, np.nan), size, np.ceil(np.sqrt(spread.df)))[block]
    df = varying.summed(block).df * _MEDIAN_EFFICIENCY
    kept = (varying.df > 0) & ~_differ(spread, Spread(middle * df, df))
    return (varying.df > 0) & ~_differ(spread, spread.only(kept).summed(block) - spread.only(kept))


def _differ(one: Spread, other: Spread) -> np.ndarray:
    return one.exceeds(other, _ODD_CONDITION) | other.exceeds(one, _ODD_CONDITION)


def pool(spread: Spread, *, block: np.ndarray, lends: np.ndarray, own: np.ndarray, comparator: np.ndarray) -> Pooled:
    """Pool `spread` for each pair of elements `own`, `comparator`, borrowing from those of the block that `lends`."""
    lent = spread.only(in_line(spread.only(lends), block))
    rest = lent.summed(block)[own] - lent[comparator]
    others = rest - lent[own]
    quiet = _borrow(spread[comparator], others)
    return Pooled(
        own=spread[own],
        common=_borrow(spread[own] + spread[comparator], others),
        quiet=quiet,
        yardstick=_borrow(spread[comparator], rest),
        erratic=spread[own].exceeds(quiet, _ERRATIC_CONDITION),
    )


def _borrow(base: Spread, others: Spread) -> Spread:
    unlike = base.exceeds(others, _QUIETER_PLATE) | (others.exceeds(base, _NOISIER_PLATE) & (base.squares > 0))
    return base + others.only(~unlike & (others.df > 0))


def satterthwaite(first: np.ndarray, first_df: np.ndarray, second: np.ndarray, second_df: np.ndarray) -> np.ndarray:
    """Degrees of freedom of the sum of two variance estimates."""
    return ratio((first + second) ** 2, ratio(first**2, first_df) + ratio(second**2, second_df))
