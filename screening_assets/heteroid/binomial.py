"""Exact intervals and tests for a share that is counted on several plates."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

_Z = 1.959964


class Sample(NamedTuple):
    """One condition's spheroids on one plate: how many are in the cluster, out of how many."""

    hits: int
    n: int
    design_effect: float


@lru_cache(maxsize=4096)
def share_interval(samples: tuple[Sample, ...]) -> tuple[float, float]:
    """The percentile interval of a bootstrap within plates, widened by the design effect and to at least Wilson's.

    A resampled count is a sum of binomials, so its distribution is computed outright: the limit of ever more draws.
    Wilson's interval takes over near 0 and 1, where every draw is alike.
    """
    n = sum(sample.n for sample in samples)
    share = sum(sample.hits for sample in samples) / n
    design_effect = sum(sample.n * sample.design_effect for sample in samples) / n
    terms = []
    for hits, size, _ in samples:
        k = np.arange(size + 1)
        terms.append(_log_choose(size, k) + xlogy(k, hits / size) + xlog1py(size - k, -hits / size))
    lowest, chances = _sum_of(terms)
    ends = (lowest + np.searchsorted(np.cumsum(chances), [0.025, 0.975])) / n
    low, high = np.clip(share + (ends - share) * np.sqrt(design_effect), 0, 1)
    wilson = _wilson(share, n / design_effect)
    return float(min(low, wilson[0])), float(max(high, wilson[1]))


@lru_cache(maxsize=4096)
def compare_shares(pairs: tuple[tuple[Sample, Sample], ...]) -> tuple[float, float, float, float]:
    """The Mantel-Haenszel difference with Newcombe's interval, and Fisher's exact test stratified by plate."""
    hits, n, design_effect = np.array(pairs, float).T
    weight = n.prod(axis=0) / n.sum(axis=0)
    weight /= weight.sum()
    (a, b), effective = (hits / n) @ weight, 1 / ((design_effect / n) @ weight**2)
    (a_low, a_high), (b_low, b_high) = _wilson(a, effective[0]), _wilson(b, effective[1])

    # The test counts only as many spheroids as would carry the same information if they were independent.
    sizes = np.maximum(np.rint(n / design_effect), 1).astype(int)
    inside = np.rint(hits / n * sizes).astype(int)
    terms = []
    for (first, second), total in zip(sizes.T, inside.sum(axis=0), strict=True):
        k = np.arange(first + 1)
        terms.append(_log_choose(first, k) + _log_choose(second, total - k))
    lowest, chances = _sum_of(terms)
    seen = inside[0].sum() - lowest
    tail = min(chances[: max(seen + 1, 0)].sum(), chances[max(seen, 0) :].sum())
    p_value = float(np.clip(2 * tail, 1e-30, 1))
    return a - b, a - b - np.hypot(a - a_low, b_high - b), a - b + np.hypot(a_high - a, b - b_low), p_value


def _wilson(share: float, n: float) -> tuple[float, float]:
    middle = share + _Z**2 / (2 * n)
    reach = _Z * np.sqrt(max(share * (1 - share), 0) / n + _Z**2 / (4 * n * n))
    low, high = (middle - reach) / (1 + _Z**2 / n), (middle + reach) / (1 + _Z**2 / n)
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    """Minus infinity where k is outside 0 to n."""
    return gammaln(n + 1) - gammaln(np.maximum(k + 1, 0)) - gammaln(np.maximum(n - k + 1, 0))


def _sum_of(log_chances: list[np.ndarray]) -> tuple[int, np.ndarray]:
    """The distribution of a sum of independent counts: its lowest likely value, and the chances from there up."""
    lowest, total = 0, np.ones(1)
    for term in log_chances:
        likely = np.flatnonzero(term > term.max() - 90)
        chances = np.exp(term[likely[0] : likely[-1] + 1] - term.max())
        lowest, total = lowest + likely[0], np.convolve(total, chances / chances.sum())
    return lowest, total
