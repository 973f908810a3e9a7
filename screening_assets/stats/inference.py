"""Standard errors and t-tests of contrasts between the model's cells."""

from dataclasses import dataclass, fields, replace

import numpy as np
import scipy
from scipy import sparse

from screening_assets.stats.components import Components
from screening_assets.stats.grouping import MAD_TO_SD, group_codes, mean, median, ratio, total
from screening_assets.stats.layout import Layout, indicator
from screening_assets.stats.variance import ENOUGH_DF, Pooled, satterthwaite

PRIOR_DF = 2
"""The weight of the prior on a variance between experiments that has a single degree of freedom."""
_PRIOR_SD = 0.5
_SMALLEST_BULK = 10
_MAD_EFFICIENCY = 0.37


def two_sided(difference: np.ndarray, variance: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Student's p-value, NaN where there is no variance."""
    return 2 * scipy.special.stdtr(df, -np.abs(ratio(difference, np.sqrt(variance))))


@dataclass(frozen=True)
class Errors:
    """The variances of some contrasts, with their degrees of freedom.

    A condition that varies far more than the others gets Welch's test, so that one spoiled well or one odd day is no
    hit. It is also significant if its least moved well or experiment would be (an intersection-union test), so that a
    strong drug loses nothing by being variable. That second test is `least` against `null_variance`.
    """

    variance: np.ndarray
    df: np.ndarray
    least: np.ndarray
    null_variance: np.ndarray
    null_df: np.ndarray

    @classmethod
    def plain(cls, variance: np.ndarray, df: np.ndarray) -> "Errors":
        return cls(variance, df, np.zeros(len(df)), variance, df)

    def p_value(self, difference: np.ndarray) -> np.ndarray:
        least = np.where(self.least == 0, np.nan, self.least)
        return np.fmin(
            two_sided(difference, self.variance, self.df), two_sided(least, self.null_variance, self.null_df)
        )

    def where(self, mask: np.ndarray, other: "Errors") -> "Errors":
        """These where `mask` holds, and `other` elsewhere."""
        return Errors(*(np.where(mask, getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))

    def capped(self, df: np.ndarray) -> "Errors":
        return replace(self, df=np.minimum(self.df, df), null_df=np.minimum(self.null_df, df))


@dataclass(frozen=True)
class Contrasts:
    """Linear combinations of the cells' means, a row of `weights` each."""

    weights: sparse.csr_array
    difference: np.ndarray
    arm: np.ndarray
    """An arm of each one's treatment."""
    n_experiments: np.ndarray
    least_replicate: np.ndarray
    least_experiment: np.ndarray
    """The difference of the least moved replicate, and experiment. 0 if they lie on both sides."""

    @property
    def repeated(self) -> np.ndarray:
        return self.n_experiments > 1


def tails(layout: Layout, weights: sparse.csr_array, tail_df: float) -> np.ndarray:
    """The degrees of freedom of the t that has each contrast's excess kurtosis, if a replicate's has `tail_df`."""
    n = layout.cells.n
    return tail_df * ratio((weights.power(2) @ (1 / n)) ** 2, weights.power(4) @ (1 / n**3))


def errors_of(
    contrasts: Contrasts, layout: Layout, components: Components, *, dish_variance: float, tail_df: float
) -> tuple[Errors, np.ndarray]:
    """Each contrast's error from the stratum in which it is replicated, and whether that rests on `dish_variance`."""
    cells, weights, arm = layout.cells, contrasts.weights, contrasts.arm
    family, cap = layout.family[arm], tails(layout, weights, tail_df)
    level, first = group_codes(cells.experiment, cells.arm)
    sampled = weights.power(2) @ indicator(cells.arm, len(layout.family), components.cell_variance)
    daily = (weights @ indicator(level, len(first))).power(2)
    daily = daily @ indicator(cells.arm[first], len(layout.family), 1.0 * ~cells.is_bulk[first])
    both = sampled + daily * components.between_experiments[layout.family]

    within = _welch(sampled, components.error, arm, contrasts.least_replicate)
    across = _welch(both, components.interaction, arm, contrasts.least_experiment)
    error_df, interaction_df = components.error.common.df[arm], components.interaction.common.df[arm]

    # Two experiments of one condition say next to nothing. The prior has them differ half as much as replicates.
    replicate = (components.between_replicates + mean(cells.family, cells.inverse_items, layout.n_families))[family]
    prior = components.error.common.variance[arm] * (sampled.sum(axis=1) + _PRIOR_SD**2 * replicate * daily.sum(axis=1))
    moderated = Errors(
        variance=(PRIOR_DF * prior + across.variance) / (PRIOR_DF + 1),
        df=interaction_df + PRIOR_DF,
        least=contrasts.least_experiment * contrasts.repeated,
        null_variance=prior,
        null_df=np.full(len(arm), PRIOR_DF),
    )
    across = moderated.where((interaction_df == 1) & np.isfinite(prior), across).capped(cap)

    # A variance cannot be negative: experiments that happen to agree better than their replicates allow gain nothing.
    floor = replace(within, df=np.where(within.df < error_df, within.df, error_df + interaction_df)).capped(cap)
    floored = ~(across.p_value(contrasts.difference) >= floor.p_value(contrasts.difference))
    floored &= (components.error.quiet.df[family] >= ENOUGH_DF) & (floor.variance > 0)
    by_experiments = (interaction_df > 0) & (contrasts.repeated | (error_df < np.minimum(interaction_df, ENOUGH_DF)))
    errors = floor.where(floored, across).where(by_experiments, within.capped(cap))

    unknown, elsewhere = (error_df == 0) & (interaction_df == 0), components.elsewhere[family]
    errors = Errors.plain(elsewhere.variance * sampled.sum(axis=1), np.minimum(elsewhere.df, cap)).where(
        unknown, errors
    )
    assumed = unknown & (elsewhere.df == 0) & (components.items.df[family] >= ENOUGH_DF)
    if assumed.any():
        # The share between dishes is given rather than estimated, which leaves only the tails to allow for.
        errors = _from_items(weights, layout, components, dish_variance).capped(2 * cap).where(assumed, errors)
    return errors, assumed


def _welch(parts: sparse.csr_array, pooled: Pooled, arm: np.ndarray, least: np.ndarray) -> Errors:
    """`parts` holds each arm's share of each contrast's variance. An erratic arm gets its own mean square."""
    common = pooled.common[arm]
    if not pooled.erratic.any():
        return Errors.plain(common.variance * parts.sum(axis=1), common.df)
    odd = pooled.erratic[arm]
    usual = pooled.rest[arm].only(odd) + common.only(~odd)
    variance = np.where(pooled.erratic, pooled.own.variance, 0)
    apart, shared = parts @ variance, usual.variance * (parts @ (1.0 * ~pooled.erratic))
    apart_df = ratio(apart**2, parts.power(2) @ np.nan_to_num(ratio(variance**2, pooled.own.df)))
    # If the condition were inert it would vary as the others do, but an erratic comparator would stay erratic.
    own = odd * parts[np.arange(len(arm)), arm]
    null = (apart - own * variance[arm]).clip(0) + shared + own * usual.variance
    df = np.where(apart > 0, satterthwaite(apart, apart_df, shared, usual.df), usual.df)
    return Errors(apart + shared, df, np.where(odd, least, 0), null, usual.df)


def _from_items(weights: sparse.csr_array, layout: Layout, components: Components, dish_variance: float) -> Errors:
    """Each cell keeps its own variance: in a mixed population, a dish with more odd items has a larger spread."""
    cells, items = layout.cells, components.items[layout.cells.family]
    alone = (cells.n_items - cells.n >= ENOUGH_DF) & np.isfinite(cells.item_variance)
    between = np.full(layout.n_families, dish_variance / (1 - dish_variance))
    variance = np.nan_to_num(np.where(alone, cells.item_variance, items.variance)) * cells.variance(between)
    df = np.maximum(np.where(alone, cells.n_items - cells.n, items.df), 1)
    found = weights.power(2) @ variance
    return Errors.plain(found, ratio(found**2, weights.power(4) @ (variance**2 / df)))


def across_plates(errors: Errors, contrasts: Contrasts, layout: Layout, components: Components) -> Errors:
    """Add the variance between plates to contrasts whose controls are on other plates. NaN where it is unknown."""
    plate = layout.cells.plate
    part = (contrasts.weights @ indicator(plate, plate.max(initial=-1) + 1)).power(2).sum(axis=1)
    plates = components.plates[layout.family[contrasts.arm]]
    added = plates.variance * part
    wider = Errors.plain(errors.variance + added, satterthwaite(errors.variance, errors.df, added, plates.df))
    return wider.where(part > 1e-12, errors)


def against_the_bulk(
    errors: Errors, conditions: Contrasts, layout: Layout, *, is_sample: np.ndarray, tail_df: float
) -> tuple[Errors, np.ndarray]:
    """Give the typical sample of a library the variance that the samples have: an empirical null (Efron 2004).

    Also returns that variance, which is NaN for a condition that is on no library plate.
    """
    cells, weights, difference = layout.cells, conditions.weights, conditions.difference
    family, on_library = layout.family[conditions.arm], np.abs(weights @ (1.0 * cells.is_bulk))
    size = family.max(initial=-1) + 1
    bulk = is_sample & (on_library > 0) & np.isfinite(difference)
    distance, count = np.where(bulk, np.abs(difference), np.nan), total(family, bulk, size)
    sd = MAD_TO_SD * median(family, distance, size)
    # Where most samples tie, as rare counts do, the median deviation is 0 and the mean deviation stands in.
    sd = np.where(sd > 0, sd, np.sqrt(np.pi / 2) * mean(family, distance, size))
    # The polish fits an effect to each row and column, which draws a well that has no replicate towards the median.
    wells = np.maximum(abs(weights) @ (cells.n * cells.is_bulk), _SMALLEST_BULK)
    kept = np.where((weights > 0) @ cells.n == 1, (1 - 1 / np.sqrt(wells)) ** 2, 1)
    spread = np.where((count >= _SMALLEST_BULK)[family] & (on_library > 0), sd[family] ** 2 / kept, np.nan)
    typical = np.nan_to_num(median(family, np.where(bulk, errors.null_variance, np.nan), size))[family]

    def rescaled(variance: np.ndarray) -> np.ndarray:
        own = np.nan_to_num(variance) * np.fmin(ratio(spread, typical), 1)
        return own + on_library**2 * np.maximum(spread - np.where(np.isfinite(variance), typical, 0), 0)

    df = np.minimum(_MAD_EFFICIENCY * count[family], tails(layout, weights, tail_df))
    variance, null_variance = rescaled(errors.variance), rescaled(errors.null_variance)
    # Only an erratic condition's excess over the others rests on its own few degrees of freedom.
    excess = np.nan_to_num(np.maximum(variance - null_variance, 0))
    own_df = np.where(excess > 0, np.fmin(satterthwaite(null_variance, df, excess, errors.df), df), df)
    found = Errors(variance, own_df, errors.least, null_variance, df)
    return found.where(np.isfinite(spread), errors), spread
