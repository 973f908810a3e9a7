"""Pooling variance over a plate, so that three wells can show an effect.

A drug can make its wells very variable, or (by killing them) very alike. Neither may set the yardstick for the other
conditions. So a comparison borrows freely only from conditions that resemble its controls; from those that moved, and
from other groups, it borrows only when that does not lower its variance, nor raise it implausibly.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from screening_assets.stats.grouping import median, ratio, total

# Tail probabilities of F tests.
_ODD_IF_MOVED = 0.01
_ODD_IF_UNMOVED = 1e-4
_QUIETER_LENDERS = 0.05
_NOISIER_LENDERS = 0.02
_ERRATIC_CONDITION = 0.01
_MEDIAN_EFFICIENCY = 0.5
_LEAST_VOTE_DF = 4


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

    def choose(self, mask: np.ndarray, other: "Spread") -> "Spread":
        """The same where `mask` holds, and `other` elsewhere."""
        return self.only(mask) + other.only(~mask)

    def summed(self, groups: np.ndarray) -> "Spread":
        """For each element, the total of its group."""
        return Spread(total(groups, self.squares, 0), total(groups, self.df, 0))[groups]

    def exceeds(self, other: "Spread", level: float | np.ndarray) -> np.ndarray:
        """Whether this variance is significantly the larger one. False where either is unknown."""
        mine, theirs = self.variance, other.variance
        return ((theirs == 0) & (mine > 0)) | (scipy.special.fdtrc(self.df, other.df, ratio(mine, theirs)) < level)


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


@dataclass(frozen=True)
class Lenders:
    """Where each element may find more degrees of freedom."""

    block: np.ndarray
    """Its readout, plate and time."""
    stratum: np.ndarray
    """The same, and its group."""
    lends: np.ndarray
    moved: np.ndarray
    """On some readout, its mean is clearly not that of its controls."""

    def in_line(self, spread: Spread) -> np.ndarray:
        """Which lenders have a variance that is typical of their block."""
        # Wells that are exactly alike are saturated, and say nothing on the noise of the others.
        varying = self.lends & (spread.squares > 0)
        unbiased = np.where(varying, ratio(spread.squares, scipy.special.chdtri(spread.df, 0.5)), np.nan)
        middle = median(self.block, unbiased, self.block.max(initial=-1) + 1, np.ceil(np.sqrt(spread.df)))[self.block]
        df = spread.only(varying).summed(self.block).df * _MEDIAN_EFFICIENCY
        # Scores have heavy tails, so an odd variance in a condition that did not move is more likely chance.
        level = np.where(self.moved, _ODD_IF_MOVED, _ODD_IF_UNMOVED)

        def like(other: Spread) -> np.ndarray:
            return varying & ~spread.exceeds(other, level) & ~other.exceeds(spread, level)

        kept = spread.only(like(Spread(middle * df, df)))
        return like(kept.summed(self.block) - kept)


def pool(spread: Spread, lenders: Lenders, *, own: np.ndarray, comparator: np.ndarray) -> Pooled:
    """Pool `spread` for each pair of elements `own` and `comparator`."""
    lent = spread.only(lenders.in_line(spread))
    unmoved = lent.only(~lenders.moved)
    together = lenders.stratum[own] == lenders.stratum[comparator]
    near = unmoved.summed(lenders.stratum)[comparator] - unmoved[comparator]
    far = lent.summed(lenders.block)[comparator] - lent[comparator] - near
    own_near = unmoved[own].only(together)
    other_near, other_far = near - own_near, far - (lent[own] - own_near)
    quiet = _borrow(spread[comparator], other_near, other_far)
    return Pooled(
        own=spread[own],
        common=_borrow(spread[own] + spread[comparator], other_near, other_far),
        quiet=quiet,
        yardstick=_borrow(spread[comparator], near, far),
        erratic=spread[own].exceeds(quiet, _ERRATIC_CONDITION),
    )


def _borrow(base: Spread, near: Spread, far: Spread) -> Spread:
    base = base + near.only((near.df > 0) & ~base.exceeds(near, _QUIETER_LENDERS))
    unlike = (far.variance < base.variance) | (far.exceeds(base, _NOISIER_LENDERS) & (base.squares > 0))
    # A variance that only happens to look alike must not outvote the comparison's own.
    vote = np.fmin(ratio(np.maximum(base.df, _LEAST_VOTE_DF), far.df), 1)
    return base + Spread(far.squares * vote, far.df * vote).only((far.df > 0) & ~unlike)


def satterthwaite(first: np.ndarray, first_df: np.ndarray, second: np.ndarray, second_df: np.ndarray) -> np.ndarray:
    """Degrees of freedom of the sum of two variance estimates."""
    return ratio((first + second) ** 2, ratio(first**2, first_df) + ratio(second**2, second_df))
