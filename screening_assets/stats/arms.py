"""Sums over the replicates of each arm and readout: all that the test needs to know of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from screening_assets.stats.grouping import largest, ratio, smallest, total
from screening_assets.stats.variance import Spread

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Arms:
    """Usable replicates, each in one of `size` cells (an arm and a readout).

    A replicate's variance is proportional to `between + 1 / n`: what its items share, and what averages out.
    """

    cell: np.ndarray
    size: int
    score: np.ndarray
    n: np.ndarray
    sd: np.ndarray
    between: np.ndarray
    """For each cell, the variance between replicates over that within them."""

    def sum(self, values: np.ndarray) -> np.ndarray:
        return total(self.cell, values, self.size)

    @cached_property
    def weight(self) -> np.ndarray:
        return 1 / (self.between[self.cell] + 1 / self.n)

    @cached_property
    def count(self) -> np.ndarray:
        return np.bincount(self.cell, minlength=self.size)

    @cached_property
    def items(self) -> np.ndarray:
        return self.sum(self.n)

    @cached_property
    def precision(self) -> np.ndarray:
        return self.sum(self.weight)

    @cached_property
    def mean(self) -> np.ndarray:
        return ratio(self.sum(self.weight * self.score), self.precision)

    @cached_property
    def spread(self) -> Spread:
        """Of replicates about their arm's mean."""
        residual = self._beyond_rounding(self.score - self.mean[self.cell])
        return Spread(self.sum(self.weight * residual**2), np.maximum(self.count - 1.0, 0))

    @cached_property
    def within(self) -> Spread:
        """Of items about their replicate's mean."""
        df = np.where(np.isfinite(self.sd), self.n - 1, 0)
        return Spread(self.sum(df * self._beyond_rounding(np.nan_to_num(self.sd)) ** 2), self.sum(df))

    def nearest(self, cell: np.ndarray, level: np.ndarray) -> np.ndarray:
        """The signed distance from `level` to the closest replicate of `cell`; 0 if they lie on both sides."""
        low = smallest(self.cell, self.score, self.size)[cell] - level
        high = largest(self.cell, self.score, self.size)[cell] - level
        return np.clip(0, low, high)

    def expected_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """What a unit of variance between replicates, and one within them, add to `spread.squares`."""
        free = self.weight * (1 - self.weight / self.precision[self.cell])
        return self.sum(free), self.sum(free / self.n)

    def _beyond_rounding(self, deviation: np.ndarray) -> np.ndarray:
        return np.where(np.abs(deviation) > _ROUNDING * np.abs(self.score), deviation, 0)
