"""The one model behind every verdict, for each group, time and readout:

    replicate's score ~ condition + plate + (1 | experiment : condition) + error

It is fitted as the analysis of variance of a randomised block design, one stratum at a time. A condition's difference
from its comparator is averaged over the plates of each experiment, and then over the experiments. It is tested against
the mean square of `experiment : condition` or, with one experiment, against that of the error. In a balanced design
these are the estimates and tests of REML with Satterthwaite's degrees of freedom. docs/statistics.md has the whole.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from screening_assets.stats.baseline import match_scans
from screening_assets.stats.components import Components, estimate_components
from screening_assets.stats.elsewhere import NO_PLATE_VARIANCE, with_comparators, with_controls_offsets
from screening_assets.stats.estimands import condition_contrasts, paired_errors, trend_contrasts
from screening_assets.stats.grouping import (
    CONDITION,
    best,
    floats,
    group_codes,
    largest,
    mean,
    pick,
    ratio,
    text_where,
    total,
)
from screening_assets.stats.inference import Contrasts, Errors, across_plates, against_the_bulk, errors_of
from screening_assets.stats.layout import Layout, lay_out
from screening_assets.stats.readouts import ABOUT
from screening_assets.stats.shares import SMALLEST_SD, compare_shares, no_less_than_counting

TAIL_DF = 6
"""A replicate's score is taken to have tails as heavy as those of Student's t with this many degrees of freedom."""


@dataclass(frozen=True)
class Model:
    """A fitted study."""

    estimates: pd.DataFrame
    """A row per condition and readout, in the order of the conditions."""
    trends: pd.DataFrame
    """A row per dose series and readout: `estimate`, the position of one of its estimates, and `p_value`."""
    variances: pd.DataFrame
    """A row per comparator, group, time and readout."""
    contrasts: pd.DataFrame
    """Those that were given, with matched times and with any controls from other plates filled in."""
    estimate_of: np.ndarray
    """For each of `contrasts`, the position of its estimate, or -1."""


def fit_model(contrasts: pd.DataFrame) -> Model:
    """Fit the model to the contrasts of any number of plates.

    Plates that a column `outdated` marks lend no controls to others, and give no absolute values.
    """
    contrasts = with_controls_offsets(contrasts.assign(time_h=match_scans(contrasts)).reset_index(drop=True))
    fit = _Fit(contrasts, lay_out(contrasts), TAIL_DF)
    tests = fit.test_conditions()
    estimates = pd.DataFrame(_describe(contrasts, fit.layout) | tests)
    variances = _variances(estimates, fit.layout, fit.components)
    return Model(estimates, fit.test_trends(), variances, with_comparators(contrasts, fit.layout), fit.layout.test)


def fit_each_plate(contrasts: pd.DataFrame, *, tail_df: float = TAIL_DF) -> dict[str, np.ndarray]:
    """For each of the contrasts, the columns of the test that its plate gives alone."""
    layout = lay_out(contrasts, each_plate=True)
    return {
        name: pick(values, layout.test) for name, values in _Fit(contrasts, layout, tail_df).test_conditions().items()
    }


class _Fit:
    """The variance components of some contrasts, and the tests that follow from them."""

    def __init__(self, contrasts: pd.DataFrame, layout: Layout, tail_df: float) -> None:
        self.contrasts, self.layout, self.tail_df = contrasts, layout, tail_df
        self.dish_variance = float(np.max(floats(contrasts, "dish_variance"), initial=0))
        self.components = estimate_components(layout, floats(contrasts, "weight")[layout.first] > 0)
        self.conditions = condition_contrasts(contrasts, layout, self.components)
        self.is_share = contrasts["transform"].to_numpy()[layout.first] == "share"
        self.borrowed = total(layout.test[layout.paired], layout.borrowed, layout.n_tests) > 0
        self.on_library = np.abs(self.conditions.weights @ (1.0 * layout.cells.is_bulk))

    def _errors(self, wanted: Contrasts) -> tuple[Errors, np.ndarray]:
        return errors_of(wanted, self.layout, self.components, dish_variance=self.dish_variance, tail_df=self.tail_df)

    def test_conditions(self) -> dict[str, np.ndarray]:
        layout, components, conditions = self.layout, self.components, self.conditions
        family, difference = layout.family[: layout.n_tests], conditions.difference
        errors, assumed = self._errors(conditions)
        if self.borrowed.any():
            errors = across_plates(errors, conditions, layout, components)
            errors = paired_errors(conditions, layout, components).where(self.borrowed & conditions.repeated, errors)
        unknown, bulk = self.borrowed & np.isnan(errors.variance), np.full(layout.n_tests, np.nan)
        if self.on_library.any():
            is_sample = self.contrasts["role"].to_numpy()[layout.first] == "sample"
            errors, bulk = against_the_bulk(errors, conditions, layout, is_sample=is_sample, tail_df=self.tail_df)
        errors, p_value = compare_shares(errors, conditions, layout, self.is_share & ~unknown)

        tested, scale = np.isfinite(p_value), _replicate_sd(layout, components, self.dish_variance)[family]
        stand_in = np.sqrt(np.fmax(bulk, np.where(tested, errors.variance, np.nan)))
        of_the_test = {
            "se": np.sqrt(errors.variance),
            "df": errors.df,
            "null_se": np.sqrt(errors.null_variance),
            "null_df": errors.null_df,
        }
        return {
            "n_experiments": conditions.n_experiments,
            "difference": difference,
            "least_difference": np.where(errors.least != 0, errors.least, difference),
            **{name: np.where(tested, values, np.nan) for name, values in of_the_test.items()},
            "scale": np.select([self.is_share, scale > 0], [np.fmax(scale, SMALLEST_SD), scale], stand_in),
            "item_sd": np.sqrt(components.items.variance)[family],
            "bulk_sd": np.sqrt(bulk),
            "assumed": assumed & tested & np.isnan(bulk),
            "p_value": p_value,
            "bulk_z": ratio(difference, np.sqrt(bulk)),
            "reason": _reasons(self.contrasts, layout, errors, tested, unknown),
        }

    def test_trends(self) -> pd.DataFrame:
        """Conditions whose errors come from the bulk of a library, or from a paired t-test, have no part in a trend."""
        layout, components = self.layout, self.components
        apart = (self.on_library > 0) | (self.borrowed & self.conditions.repeated)
        dose = np.where(apart, np.nan, floats(self.contrasts, "dose")[layout.first])
        if not (slopes := trend_contrasts(self.conditions, dose, layout, components)):
            return pd.DataFrame({"estimate": np.zeros(0, int), "p_value": np.zeros(0)})
        errors = self._errors(slopes)[0]
        errors = no_less_than_counting(errors, slopes.weights, layout).where(self.is_share[slopes.arm], errors)
        errors = across_plates(errors, slopes, layout, components)
        return pd.DataFrame({"estimate": slopes.arm, "p_value": errors.p_value(slopes.difference)})


def _describe(contrasts: pd.DataFrame, layout: Layout) -> dict[str, np.ndarray]:
    """What each test is of, and how much it rests on: its paired rows or, if it has none, all its rows."""
    size, test = layout.n_tests, layout.test
    unpaired = (test >= 0) & ~np.isin(test, test[layout.paired])
    rows = np.append(layout.paired, np.flatnonzero(unpaired))

    def summed(values: np.ndarray) -> np.ndarray:
        return total(test[rows], values[rows], size).astype(np.int64)

    role, plate = contrasts["role"].to_numpy(), pd.factorize(contrasts["plate"])[0]
    one_per_plate = layout.paired[group_codes(test[layout.paired], plate[layout.paired])[1]]
    fullest = rows[best(test[rows], size, floats(contrasts, "n")[rows])]
    return {
        **{name: contrasts[name].to_numpy()[layout.first] for name in CONDITION},
        **{name: contrasts[name].to_numpy()[fullest] for name in ("comparator", "replicate", *ABOUT)},
        "condition": group_codes(layout.condition[:size])[0],
        "role": np.where(summed(role == "positive") > 0, "positive", role[layout.first]),
        "at_baseline": summed(~contrasts["at_baseline"].to_numpy(bool)) == 0,
        "n": summed(floats(contrasts, "n")),
        "n_items": summed(floats(contrasts, "n_items")),
        "n_plates": np.bincount(test[one_per_plate], minlength=size),
    }


def _replicate_sd(layout: Layout, components: Components, dish_variance: float) -> np.ndarray:
    """For each family, the SD of one replicate of the comparator."""
    cells = layout.cells
    inverse_items = mean(cells.family, np.where(cells.is_comparator, cells.inverse_items, np.nan), layout.n_families)
    variance = components.items.variance * (dish_variance / (1 - dish_variance) + inverse_items)
    for spread in (components.elsewhere, components.interaction.whole, components.error.whole):
        variance = np.where(spread.df > 0, spread.variance * (components.between_replicates + inverse_items), variance)
    return np.sqrt(variance)


def _reasons(
    contrasts: pd.DataFrame, layout: Layout, errors: Errors, tested: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    reason = np.full(layout.n_tests, "The replicates do not vary at all, so there is no measure of noise.", object)
    reason[~(errors.df > 0)] = "There are no replicates from which to estimate the noise."
    reason[unknown] = NO_PLATE_VARIANCE
    rows = np.flatnonzero(layout.test >= 0)
    # The plate with the most data has the most telling reason.
    fullest = rows[best(layout.test[rows], layout.n_tests, floats(contrasts, "n_items")[rows])]
    paired = np.bincount(layout.test[layout.paired], minlength=layout.n_tests) > 0
    return text_where(~tested, np.where(paired, reason, layout.reason[fullest]))


def _variances(estimates: pd.DataFrame, layout: Layout, components: Components) -> pd.DataFrame:
    family = layout.family[: layout.n_tests]
    first = best(family, layout.n_families, np.where(np.isfinite(floats(estimates, "difference")), 1.0, np.nan))
    kept, size = first >= 0, layout.n_families
    error, interaction = components.error.whole, components.interaction.whole
    columns = {
        "item_sd": np.sqrt(components.items.variance),
        "replicate_sd": largest(family, floats(estimates, "scale"), size),
        "replicate_df": error.df,
        "experiment_sd": np.sqrt(np.where(interaction.df > 0, components.between_experiments, np.nan) * error.variance),
        "experiment_df": interaction.df,
        "plate_sd": np.sqrt(components.plates.variance),
        "bulk_sd": largest(family, floats(estimates, "bulk_sd"), size),
        "assumed": total(family, floats(estimates, "assumed"), size) > 0,
    }
    keys = estimates[["group", "time_h", "comparator", "readout", "weight", "measurement"]].iloc[first[kept]]
    return keys.reset_index(drop=True).assign(**{name: values[kept] for name, values in columns.items()})
