"""A segment's thousands of samples as about 150 weighted points, narrowest where the force changes fastest.

Each run of samples becomes two points on its own regression line, one standard deviation of time either side of its
middle. That is Gauss's two-point rule: weighted least squares on the points is least squares on every sample for any
model that is straight within a run, and nearly so for one that bends.
"""

from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.kernels import average_bins


class Bins(NamedTuple):
    """Points in order of time."""

    time_s: np.ndarray
    height_m: np.ndarray
    force: np.ndarray
    samples: np.ndarray
    scatter: np.ndarray
    """The sum of squares of the force about its run's line."""

    def points(self, depth_m: np.ndarray) -> np.ndarray:
        """The form that the kernels fit."""
        return np.array([self.time_s, depth_m, self.force, self.samples])

    @property
    def span_s(self) -> float:
        """From the first point to the last."""
        return float(self.time_s[-1] - self.time_s[0])

    @property
    def interval_s(self) -> float:
        """The mean time between samples."""
        return self.span_s / float(self.samples.sum())

    @property
    def noise_variance(self) -> float:
        """The variance of one sample of the force."""
        return max(float(self.scatter.sum()), 0.0) / max(float(self.samples.sum()) - len(self.samples), 1.0)

    @property
    def variance(self) -> float:
        """The variance of the force between the points."""
        samples = self.samples.sum()
        return float(self.samples @ (self.force - self.samples @ self.force / samples) ** 2 / samples)

    def r2(self, fitted: np.ndarray) -> float:
        """The share of the force's variance, over every sample, that these values at the points explain."""
        between, misfit = self.variance * self.samples.sum(), self.samples @ (self.force - fitted) ** 2
        return float((between - misfit) / (between + max(self.scatter.sum(), 0.0))) if between else 0.0

    def in_stretches(self, values: np.ndarray, count: int) -> np.ndarray:
        """The mean of values at the points in each of `count` equally long stretches."""
        samples = self.samples.cumsum()
        length = samples[-1] / count
        sums = np.interp(np.arange(1, count + 1) * length, samples, (self.samples * values).cumsum())
        sums[1:] -= sums[:-1].copy()
        return sums / length


def bin_samples(time_s: np.ndarray, height_m: np.ndarray, force: np.ndarray, *, from_end: bool = False) -> Bins:
    """Points that spread out from the segment's start or, for an approach, from its end."""
    columns = (np.require(column, np.float64, ["C", "W"]) for column in (time_s, height_m, force))
    return Bins(*average_bins(*columns, from_end)[:, :: -1 if from_end else 1].copy())
