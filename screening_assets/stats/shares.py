"""Shares of items, such as those that were lost. Wells that are all or nothing have no variance, so counts stand in."""

from dataclasses import replace

import numpy as np
import scipy
from scipy import sparse

from screening_assets.stats.grouping import ratio
from screening_assets.stats.inference import Contrasts, Errors
from screening_assets.stats.layout import Layout

SMALLEST_SD = 0.01
"""Controls that lose nothing have no spread by which to measure a loss."""


def no_less_than_counting(errors: Errors, weights: sparse.csr_array, layout: Layout) -> Errors:
    """The errors, or the binomial one of counting the items where that is larger."""
    cells, involved = layout.cells, (weights != 0).astype(float)
    n_items = involved @ cells.n_items
    share = np.clip(ratio(involved @ (cells.n_items * cells.score), n_items), 0, 1)
    counting = Errors.plain(share * (1 - share) * (weights.power(2) @ (1 / cells.n_items)), n_items)
    null = errors.where(errors.null_variance >= counting.variance, counting)
    found = errors.where(errors.variance >= counting.variance, counting)
    return replace(found, least=errors.least, null_variance=null.null_variance, null_df=null.null_df)


def compare_shares(
    errors: Errors, contrasts: Contrasts, layout: Layout, is_share: np.ndarray
) -> tuple[Errors, np.ndarray]:
    """The errors and p-values of all `contrasts`. A share's p-value is the larger of the model's and Fisher's."""
    if not is_share.any():
        return errors, errors.p_value(contrasts.difference)
    exact = _fisher(contrasts.weights, layout, is_share)
    counted = no_less_than_counting(errors, contrasts.weights, layout).where(np.isfinite(exact), errors)
    p_value = replace(counted, variance=errors.variance, df=errors.df).p_value(contrasts.difference)
    return counted, np.where(is_share, np.maximum(np.where(errors.variance > 0, p_value, 0), exact), p_value)


def _fisher(weights: sparse.csr_array, layout: Layout, is_share: np.ndarray) -> np.ndarray:
    """The mid-p of Fisher's exact test on the items of all plates. NaN where all are alike, or for a single item."""
    cells = layout.cells
    inside = np.rint(cells.n_items * np.clip(cells.score, 0, 1))
    (n, k), (m, j) = ((side @ cells.n_items, side @ inside) for side in (1.0 * (weights > 0), 1.0 * (weights < 0)))
    rows, p_value = np.flatnonzero(is_share & (n > 1) & (k + j > 0) & (k + j < n + m)), np.full(len(n), np.nan)
    if len(rows):
        counts, position = np.unique(np.array([k, n + m, k + j, n])[:, rows], axis=1, return_inverse=True)
        law, seen = scipy.stats.hypergeom(*counts[1:]), counts[0]
        p_value[rows] = (2 * np.minimum(law.cdf(seen - 1), law.sf(seen)) + law.pmf(seen)).clip(max=1)[position.ravel()]
    return p_value
