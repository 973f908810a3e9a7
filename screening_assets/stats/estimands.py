"""What is asked of the model: each condition less its comparator, and each dose series' trend."""

import numpy as np
import pandas as pd

from screening_assets.stats.components import Components
from screening_assets.stats.grouping import beyond_rounding, floats, largest, mean, ratio, smallest, total
from screening_assets.stats.inference import Contrasts, Errors
from screening_assets.stats.layout import Layout, indicator


def condition_contrasts(contrasts: pd.DataFrame, layout: Layout, components: Components) -> Contrasts:
    """Each condition less its comparator: the mean of its experiments, each weighted by its precision."""
    each, size, share = components.experiments, layout.n_tests, _shares(layout, components)
    test, level = layout.test[layout.paired], layout.other @ layout.cells.score
    lowest, highest = (floats(contrasts, name)[layout.paired] - level for name in ("lowest", "highest"))
    least, most = smallest(each.test, each.difference, size), largest(each.test, each.difference, size)
    return Contrasts(
        weights=indicator(each.test, size, share).T.tocsr() @ each.contrast,
        difference=mean(each.test, each.difference, size, share),
        arm=np.arange(size),
        n_experiments=np.bincount(each.test, minlength=size),
        least_replicate=np.clip(0, smallest(test, lowest, size), largest(test, highest, size)),
        least_experiment=np.clip(0, least, most),
    )


def _shares(layout: Layout, components: Components) -> np.ndarray:
    each = components.experiments
    precision = 1 / (2 * components.between_experiments[layout.family[each.test]] + each.variance)
    return precision / total(each.test, precision, layout.n_tests)[each.test]


def paired_errors(conditions: Contrasts, layout: Layout, components: Components) -> Errors:
    """Those of a paired t-test over each condition's own experiments, which hold whatever else differs."""
    each, count = components.experiments, conditions.n_experiments
    residual = beyond_rounding(each.difference - conditions.difference[each.test], each.difference)
    scatter = total(each.test, (_shares(layout, components) * residual) ** 2, layout.n_tests)
    return Errors.plain(ratio(scatter * count, count - 1.0), count - 1.0)


def trend_contrasts(
    conditions: Contrasts, dose: np.ndarray, layout: Layout, components: Components
) -> Contrasts | None:
    """For each series of two or more doses, the slope of the weighted regression on their ranks.

    The comparator has rank 0, and a condition whose `dose` is NaN has no part. None if there is no such series.
    """
    cells, of_test = layout.cells, layout.series[: layout.n_tests]
    dosed = (dose > 0) & np.isfinite(conditions.difference)
    rows = np.flatnonzero(dosed & (total(of_test, dosed, 0)[of_test] > 1))
    if not len(rows):
        return None
    rows = rows[np.lexsort((dose[rows], of_test[rows]))]
    _, first, series = np.unique(of_test[rows], return_index=True, return_inverse=True)
    rank, weights = np.arange(len(rows)) - first[series] + 1, conditions.weights[rows]
    daily = components.between_experiments[layout.family[rows]] / conditions.n_experiments[rows]
    own, other = (
        1 / (weights.power(2) @ (components.cell_variance * side) + daily)
        for side in (~cells.is_comparator, cells.is_comparator)
    )
    centre = total(series, own * rank, 0) / (total(series, own, 0) + largest(series, other, len(first)))
    leverage = own * (rank - centre[series])
    slope = indicator(series, len(first), leverage / total(series, leverage * rank, 0)[series]).T.tocsr()
    return Contrasts(
        weights=slope @ weights,
        difference=slope @ conditions.difference[rows],
        arm=rows[first],
        n_experiments=largest(series, conditions.n_experiments[rows], len(first)),
        least_replicate=np.zeros(len(first)),
        least_experiment=np.zeros(len(first)),
    )
