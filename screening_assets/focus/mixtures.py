"""Whether a drug moved all of the cells or only some, along the direction in which it moved them.

Two models of the treated cells are compared by their likelihoods. Both are made from the comparator's own
distribution, so that skewed cells are no sub-population. In one it is shifted and stretched as a whole. In the other,
a mixture, it stays where it is and a share of it lies further along.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from screening_assets.focus.unit_space import FEWEST_CELLS, tame, whitening

_STEP = 0.125
_BINS = np.arange(-16, 32, _STEP)
_SMOOTHING_SD = 0.25
_DISTANCES = np.concatenate([np.arange(1.5, 6, _STEP), np.arange(6, 30, 0.5)])
"""How far a sub-population may lie, in SDs. Any nearer, and it cannot be told from a small shift of all cells."""
_WIDER = 1.5
"""Responders may also be this much more varied."""
_WIDER_AS_EVIDENCE, _WIDER_AS_FRACTION = 2.5, 25
"""What that costs in log likelihood. Wider responders take in unmoved cells, so a fraction needs far more proof."""
_OFFSETS = np.linspace(-2.5, 2.5, 7)
_STRETCHES = np.geomspace(0.5, 3, 25)
_MOST_CELLS = 6000
_TURNS = 6


class Mixture(NamedTuple):
    """The share of responders, its standard error, and the log likelihood of that mixture less that of a shift."""

    fraction: float
    fraction_se: float
    mixture_evidence: float


class Reference:
    """A comparator's cells, given well by well as z-scores, on axes along which they have an SD of 1."""

    def __init__(self, wells: Sequence[np.ndarray]) -> None:
        means, cells = np.array([tame(well).mean(axis=0) for well in wells]), tame(np.concatenate(wells))
        self._centre = np.median(means, axis=0) if len(wells) > 12 else cells.mean(axis=0)
        cells = cells[:: -(-len(cells) // _MOST_CELLS)] - self._centre
        axes = whitening(cells.T @ cells / len(cells), len(cells))
        self._axes = axes / np.sqrt(np.mean((cells @ axes) ** 2))
        self._cells, self._wells = cells @ self._axes, (means - self._centre) @ self._axes

    def compare(self, wells: Sequence[np.ndarray]) -> Mixture:
        """Fit both models to a condition's wells. All NaN for too few cells."""
        treated = (np.concatenate(wells) - self._centre) @ self._axes
        if len(treated) < FEWEST_CELLS or not treated.any():
            return Mixture(np.nan, np.nan, np.nan)
        direction = self._direction(treated)
        direction /= (self._cells @ direction).std()
        along, counts = treated @ direction, _histogram(treated @ direction)
        density = _histogram(self._cells @ direction) / len(self._cells)
        # The comparator has too few cells to show how rare its rarest are.
        density += _STEP / np.pi / (1 + _BINS**2) / min(len(self._cells), 1000)
        seen = counts > 1e-3
        place, counts = _BINS[seen], counts[seen]

        def at(shift: np.ndarray, stretch: np.ndarray | float) -> np.ndarray:
            return np.interp((place - shift) / stretch, _BINS, density) / stretch

        # The cells that did not respond may lie a little apart from the comparator's, as any wells do.
        well_sd = (self._wells @ direction).std(ddof=1) if len(self._wells) > 2 else 0.2
        offsets = _OFFSETS[:, None] * well_sd * np.sqrt(1 / len(wells) + 1 / len(self._wells))
        distances = _DISTANCES[max(along.max(), _DISTANCES[0]) >= _DISTANCES][:, None, None]
        usual = at(offsets, 1)
        moved = np.array([at(offsets + distances, stretch) for stretch in (1, _WIDER)])
        share, variance = _best_shares(usual, moved, counts)
        mixed = np.log(usual + share[..., None] * (moved - usual)) @ counts - _OFFSETS**2 / 2
        is_wider = np.array([0, 1])[:, None, None]

        centres = np.median(along) - np.median(self._cells @ direction) + np.linspace(-0.6, 0.6, 25)
        shifted = np.log(at(centres[:, None, None], _STRETCHES[:, None])) @ counts
        weight = scipy.special.softmax(mixed - _WIDER_AS_FRACTION * is_wider)
        fraction = np.sum(weight * share)
        se = np.sqrt(np.sum(weight * (variance + (share - fraction) ** 2)))
        return Mixture(float(fraction), float(se), float((mixed - _WIDER_AS_EVIDENCE * is_wider).max() - shifted.max()))

    def _direction(self, treated: np.ndarray) -> np.ndarray:
        """The change of the mean, sharpened by looking at the cells that lie furthest along it."""
        direction = treated.mean(axis=0) - self._cells.mean(axis=0)
        for _ in range(_TURNS):
            direction /= np.linalg.norm(direction)
            ahead, behind = (
                scipy.special.expit(3 * (cells @ direction - 1.5)) @ cells / len(cells)
                for cells in (treated, self._cells)
            )
            if (ahead - behind) @ direction > 0:
                direction = ahead - behind
        return direction


def _histogram(values: np.ndarray) -> np.ndarray:
    bins = np.clip(np.rint((values - _BINS[0]) / _STEP), 0, len(_BINS) - 1).astype(int)
    return scipy.ndimage.gaussian_filter1d(np.bincount(bins, minlength=len(_BINS)) * 1.0, _SMOOTHING_SD / _STEP)


def _best_shares(usual: np.ndarray, moved: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of densities, the likeliest share of `moved`, by bisection, and its variance."""
    gap, share = moved - usual, np.full(moved.shape[:-1], 0.5)
    for halving in range(2, 11):
        slope = gap / (usual + share[..., None] * gap)
        share += np.sign(slope @ counts) / 2**halving
    return share, np.minimum(1 / (slope**2 @ counts), 0.25)
