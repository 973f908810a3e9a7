"""The model's variance components, by the analysis of variance of each of its strata."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

from screening_assets.stats.grouping import beyond_rounding, group_codes, largest, mean, ratio, total
from screening_assets.stats.layout import USUAL_RATIO, Layout, indicator
from screening_assets.stats.variance import ENOUGH_DF, Pooled, Spread, TwoWay, pool

_RESPONDS = 0.005
"""A condition responds if it differs from its comparator at this p, corrected for the number of readouts."""
_ENOUGH_ACROSS = 12
"""Experiments are few, and a drug that works seldom varies less between them than one that does not."""
_QUIETEST = 1 / 4
"""In looking for responders, the comparator's variance may stand in for the typical one down to this share of it."""


@dataclass(frozen=True)
class Experiments:
    """Each test's contrast in each experiment: its plates' differences, weighted by their precision."""

    test: np.ndarray
    experiment: np.ndarray
    contrast: sparse.csr_array
    difference: np.ndarray
    variance: np.ndarray
    """In units of the error variance."""
    borrowed: np.ndarray


@dataclass(frozen=True)
class Components:
    """What was estimated. Arrays have a value per family, unless they say otherwise."""

    cell_variance: np.ndarray
    """Of each cell's mean, in units of the error variance."""
    between_replicates: np.ndarray
    """The variance between replicates, over that between their items."""
    between_experiments: np.ndarray
    """The variance of `experiment : condition`, over the error variance."""
    error: Pooled
    interaction: Pooled
    """The mean square of `experiment : condition`."""
    elsewhere: Spread
    """The error variance of the study's other groups and times, for a family that has no estimate of its own."""
    items: Spread
    plates: Spread
    """Between the plates of one experiment."""
    experiments: Experiments


def estimate_components(layout: Layout, tested: np.ndarray) -> Components:
    """Estimate the variances by moments, as weights need them, and then the mean squares with those weights.

    `tested` says of each test whether its readout has a part in the verdict.
    """
    cells, size = layout.cells, layout.n_families
    is_comparator = np.arange(len(layout.family)) >= layout.n_tests
    between, none = np.full(size, USUAL_RATIO), np.zeros(size)
    variance = cells.variance(between)
    experiments = _by_experiment(layout, variance)
    error, interaction = _error(layout, between), _interaction(layout, experiments, variance, none)
    responds = _responders(layout, experiments, error, interaction, tested)

    def pooled(table: TwoWay, enough_df: float = ENOUGH_DF) -> Pooled:
        arms = {"family": layout.family, "series": layout.series, "is_comparator": is_comparator}
        return pool(table.residuals, responds=responds, enough_df=enough_df, **arms)

    def unless_few(first: Spread, second: Spread) -> Spread:
        enough = first.df >= np.minimum(second.df, ENOUGH_DF)
        return first.only(enough) + second.only(~enough)

    item_df = np.where(np.isfinite(cells.item_variance), cells.n_items - cells.n, 0)
    per_cell = Spread(np.nan_to_num(cells.item_variance) * item_df, item_df)
    items = per_cell.only(~responds[cells.arm]).summed(cells.family, size)
    by_error, by_interaction = pooled(error), pooled(interaction, _ENOUGH_ACROSS)
    seen = unless_few(unless_few(by_error.quiet, by_error.whole), by_interaction.whole)
    typical = USUAL_RATIO + mean(cells.family, np.where(responds[cells.arm], np.nan, cells.inverse_items), size)
    moments = USUAL_RATIO + (ratio(seen.variance, items.variance) - 1) * typical
    if (known := (seen.df >= ENOUGH_DF) & (items.df >= ENOUGH_DF) & np.isfinite(moments)).any():
        between = np.where(known, np.maximum(moments, 0), between)
        variance = cells.variance(between)
        experiments = _by_experiment(layout, variance)
        by_error = pooled(_error(layout, between))
        by_interaction = pooled(interaction := _interaction(layout, experiments, variance, none), _ENOUGH_ACROSS)

    excess = ratio(by_interaction.whole.variance, by_error.whole.variance) - 1
    usual = mean(layout.family[interaction.arm], 1 / interaction.weight, size)
    between_experiments = np.maximum(np.nan_to_num(excess * usual), 0)
    if between_experiments.any():
        by_interaction = pooled(_interaction(layout, experiments, variance, between_experiments), _ENOUGH_ACROSS)
    return Components(
        cell_variance=variance,
        between_replicates=between,
        between_experiments=between_experiments,
        error=by_error,
        interaction=by_interaction,
        elsewhere=seen.summed(layout.readout, 0)[layout.readout],
        items=per_cell.summed(cells.family, size),
        plates=_between_plates(layout),
        experiments=experiments,
    )


def _by_experiment(layout: Layout, variance: np.ndarray) -> Experiments:
    cells, on_plate = layout.cells, layout.own - layout.other
    test, experiment = layout.test[layout.paired], cells.experiment[layout.own.indices]
    group, first = group_codes(test, experiment)
    precision = 1 / (on_plate.power(2) @ variance)
    contrast = indicator(group, len(first), precision / total(group, precision, 0)[group]).T.tocsr() @ on_plate
    difference = beyond_rounding(contrast @ cells.score, abs(contrast) @ np.abs(cells.score))
    borrowed = total(group, layout.borrowed, len(first)) > 0
    return Experiments(test[first], experiment[first], contrast, difference, contrast.power(2) @ variance, borrowed)


def _error(layout: Layout, between: np.ndarray) -> TwoWay:
    """Replicates about their cell's mean, and cells about `condition + plate` within an experiment."""
    cells, variance = layout.cells, layout.cells.variance(between)
    within = Spread(cells.squares / (variance * cells.precision), cells.df).only(cells.df > 0)
    level = np.zeros(cells.plate.max(initial=-1) + 1)
    level[cells.plate[cells.is_comparator]] = cells.score[cells.is_comparator]
    kept = cells.beside_comparator
    return TwoWay(
        difference=beyond_rounding(cells.score - level[cells.plate], cells.score)[kept],
        weight=1 / variance[kept],
        arm=cells.arm[kept],
        level=group_codes(cells.experiment, cells.arm)[0][kept],
        block=cells.plate[kept],
        is_comparator=cells.is_comparator[kept],
        within=within.summed(cells.arm, len(layout.family)),
        family=layout.family,
    )


def _interaction(layout: Layout, experiments: Experiments, variance: np.ndarray, between: np.ndarray) -> TwoWay:
    """Each experiment's means about `condition + experiment`."""
    cells, kept, size = layout.cells, ~experiments.borrowed, layout.cells.experiment.max(initial=-1) + 1
    test, experiment = experiments.test[kept], experiments.experiment[kept]
    of_comparator = ratio(np.ones(size), total(cells.experiment, cells.is_comparator / variance, size))
    is_bulk = total(cells.experiment, cells.is_bulk, size) > 0
    blocks, first = np.unique(experiment, return_index=True)
    family = layout.family[test]
    own = np.maximum(experiments.variance[kept] - of_comparator[experiment], 1e-9 * of_comparator[experiment])
    variances = np.append(own + between[family], of_comparator[blocks] + between[family[first]] * ~is_bulk[blocks])
    arm, nothing = np.append(test, layout.n_tests + family[first]), np.zeros(len(layout.family))
    return TwoWay(
        difference=np.append(experiments.difference[kept], np.zeros(len(blocks))),
        weight=1 / variances,
        arm=arm,
        level=arm,
        block=np.append(experiment, blocks),
        is_comparator=arm >= layout.n_tests,
        within=Spread(nothing, nothing),
        family=layout.family,
    )


def _responders(
    layout: Layout, experiments: Experiments, error: TwoWay, interaction: TwoWay, tested: np.ndarray
) -> np.ndarray:
    """The arms of the conditions that clearly differ from their comparator on some tested readout."""
    everyone, size = np.ones(len(layout.family), bool), layout.n_families
    noise = np.full(size, np.nan)
    for table in (interaction, error):
        own = table.residuals(everyone).of_each_arm(everyone)
        typical = own.typical(layout.family, size)
        # Strong drugs may be most of the study, and inflate the typical variance.
        typical = np.minimum(
            typical, np.fmax(np.nan_to_num(own.variance[layout.n_tests :], nan=np.inf), typical * _QUIETEST)
        )
        noise = np.where(np.isnan(typical), noise, typical)
    precision = total(experiments.test, 1 / experiments.variance, layout.n_tests)
    difference = mean(experiments.test, experiments.difference, layout.n_tests, 1 / experiments.variance)
    condition, n_conditions = layout.condition[: layout.n_tests], layout.condition.max(initial=-1) + 1
    chances = np.maximum(total(condition, tested & (precision > 0), n_conditions), 1)[condition]
    limit = scipy.special.ndtri(_RESPONDS / 2 / chances) ** 2 * noise[layout.family[: layout.n_tests]]
    moved = difference**2 * precision > limit
    anywhere = total(condition, moved & tested, n_conditions) > 0
    return np.append(anywhere[condition] | moved, np.zeros(size, bool))


def _between_plates(layout: Layout) -> Spread:
    """From what lies on several plates of an experiment. It includes the cells' own errors, to be on the safe side."""
    cells = layout.cells
    level, first = group_codes(cells.experiment, cells.arm)
    residual = cells.score - mean(level, cells.score, len(first))[level]
    df = np.bincount(level, minlength=len(first)) - 1.0
    family, experiment = cells.family[first], cells.experiment[first]
    scatter = Spread(total(level, residual**2, len(first)), df).summed(family, layout.n_families)
    # All that shares two plates shows the same one difference between them.
    _, one_each = np.unique(experiment, return_index=True)
    df = total(family[one_each], largest(experiment, df, len(one_each)), layout.n_families)
    return Spread(np.nan_to_num(scatter.variance) * df, df)
