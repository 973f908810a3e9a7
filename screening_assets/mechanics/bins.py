"""A segment's thousands of samples as about 150 weighted points, narrowest where the force changes fastest.

Least squares on the points, weighted by their counts, is least squares on every sample but for the slope within a
point. That carries about a five-thousandth of the information.
"""

from typing import NamedTuple

import numpy as np

from screening_assets.mechanics.kernels import average_bins


class Bins(NamedTuple):
    """Means over runs of neighbouring samples."""

    time_s: np.ndarray
    height_m: np.ndarray
    force: np.ndarray
    samples: np.ndarray
    squares_about_mean: np.ndarray
    squares_about_line: np.ndarray
    time_variance_s2: np.ndarray

    def points(self, depth_m: np.ndarray, *, is_hold: bool) -> np.ndarray:
        """The bins in the form that the kernels fit."""
        return np.array([self.time_s, depth_m, self.force, self.samples, self.time_variance_s2 * is_hold])

    @property
    def noise_variance(self) -> float:
        """The variance of one sample of the force, from the scatter within the bins."""
        return max(float(self.squares_about_line.sum()), 0.0) / max(float(np.maximum(self.samples - 2, 0).sum()), 1.0)

    def explained(self, fitted: np.ndarray) -> tuple[float, float]:
        """R² over every sample, and the same for the variance that is not noise."""
        total, noise = float(self.samples.sum()), self.noise_variance
        misfit = float(self.samples @ (self.force - fitted) ** 2)
        between = float(self.samples @ (self.force - self.samples @ self.force / total) ** 2)
        if between == 0:
            return 0.0, 0.0
        r2 = 1 - (misfit + noise * (total - len(fitted))) / (between + float(self.squares_about_mean.sum()))
        return r2, 1 - max(misfit - noise * len(fitted), 0.0) / between


def bin_samples(time_s: np.ndarray, height_m: np.ndarray, force: np.ndarray, *, from_end: bool = False) -> Bins:
    """Bins that widen from the segment's start or, for an approach, from its end."""
    columns = (np.require(column, np.float64, ["C", "W"]) for column in (time_s, height_m, force))
    return Bins(*average_bins(*columns, from_end))
