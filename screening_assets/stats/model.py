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
import scipy
from scipy import sparse

from screening_assets.stats.baseline import match_scans
from screening_assets.stats.components import Components, estimate_components
from screening_assets.stats.grouping import (
    CONDITION,
    best,
    beyond_rounding,
    floats,
    group_codes,
    group_rows,
    largest,
    mean,
    ratio,
    smallest,
    total,
)
from screening_assets.stats.inference import Contrasts, Errors, across_plates, against_the_bulk, errors_of, tails
from screening_assets.stats.layout import Layout, indicator, lay_out
from screening_assets.stats.readouts import ABOUT, natural

NO_PLATE_VARIANCE = (
    "Its controls are on another plate, and nothing shows how much plates differ. Put controls on every plate."
)
_SMALLEST_SHARE_SD = 0.01
"""Controls that lose nothing have no spread by which to measure a loss."""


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


def fit_model(contrasts: pd.DataFrame, *, each_plate: bool = False, tail_df: float = 6) -> Model:
    """Fit the model to the contrasts of any number of plates or, with `each_plate`, to each plate alone.

    A replicate's score is taken to have tails as heavy as Student's t with `tail_df` degrees of freedom. Plates that a
    column `outdated` marks lend no controls to others.
    """
    contrasts = contrasts.reset_index(drop=True)
    if not each_plate:
        contrasts = _with_controls_offsets(contrasts.assign(time_h=match_scans(contrasts)))
    layout = lay_out(contrasts, each_plate=each_plate)
    cells, size, test = layout.cells, layout.n_tests, layout.test[layout.paired]
    about = contrasts.iloc[layout.first]
    components = estimate_components(layout, floats(about, "weight") > 0)
    options = {"dish_variance": float(np.max(floats(contrasts, "dish_variance"), initial=0)), "tail_df": tail_df}
    family, is_share = layout.family[:size], about["transform"].to_numpy() == "share"

    wanted, n_experiments, paired_t = _conditions(contrasts, layout, components)
    weights, difference = wanted.weights, wanted.difference
    errors, assumed = errors_of(wanted, layout, components, **options)
    borrowed = total(test, layout.borrowed, size) > 0
    if borrowed.any():
        errors = paired_t.where(borrowed & wanted.repeated, across_plates(errors, wanted, layout, components))
    unknown = borrowed & np.isnan(errors.variance)
    on_library, bulk_variance = np.abs(weights @ (1.0 * cells.is_bulk)), np.full(size, np.nan)
    if on_library.any():
        is_sample, cap = about["role"].to_numpy() == "sample", tails(layout, weights, tail_df)
        errors, bulk_variance = against_the_bulk(
            errors, difference, family, is_sample=is_sample, on_library=on_library, cap=cap
        )
    p_value = errors.p_value(difference)
    if is_share.any():
        exact = _fisher(weights, layout, is_share & ~unknown)
        errors = _binomial(errors, weights, layout).where(np.isfinite(exact), errors)
        p_value = np.where(is_share, np.maximum(np.nan_to_num(p_value), exact), p_value)

    scale, tested = _replicate_sd(layout, components, options["dish_variance"])[family], np.isfinite(p_value)
    scale = np.where(scale > 0, scale, np.sqrt(np.fmax(bulk_variance, np.where(tested, errors.variance, np.nan))))
    scale = np.where(is_share, np.fmax(_replicate_sd(layout, components, 0)[family], _SMALLEST_SHARE_SD), scale)
    rows = np.flatnonzero(layout.test >= 0)

    def summed(values: np.ndarray) -> np.ndarray:
        counted = np.where(
            total(test, np.ones(len(test)), size)[layout.test[rows]] > 0, np.isin(rows, layout.paired), 1
        )
        return total(layout.test[rows], values[rows] * counted, size).astype(np.int64)

    def if_tested(values: np.ndarray) -> np.ndarray:
        return np.where(tested, values, np.nan)

    role = about["role"].to_numpy()
    estimates = pd.DataFrame(
        {
            **{name: about[name].to_numpy() for name in (*CONDITION, "comparator", "replicate", *ABOUT)},
            "condition": group_codes(layout.condition[:size])[0],
            "role": np.where(summed(contrasts["role"].to_numpy() == "positive") > 0, "positive", role),
            "at_baseline": summed(~contrasts["at_baseline"].to_numpy(bool)) == 0,
            "n": summed(floats(contrasts, "n")),
            "n_items": summed(floats(contrasts, "n_items")),
            "n_plates": _distinct(test, pd.factorize(contrasts["plate"])[0][layout.paired], size),
            "n_experiments": n_experiments,
            "difference": difference,
            "se": if_tested(np.sqrt(errors.variance)),
            "df": if_tested(errors.df),
            "least_difference": np.where(errors.least != 0, errors.least, difference),
            "null_se": if_tested(np.sqrt(errors.null_variance)),
            "null_df": if_tested(errors.null_df),
            "scale": scale,
            "item_sd": np.sqrt(components.items.variance)[family],
            "assumed": assumed & tested & np.isnan(bulk_variance),
            "p_value": p_value,
            "bulk_z": ratio(difference, np.sqrt(bulk_variance)),
            "reason": _reasons(contrasts, layout, errors, tested, unknown),
        }
    )
    trends = _trends(estimates, wanted, layout, components, (on_library == 0) & ~(borrowed & wanted.repeated), options)
    variances = _variances(estimates, layout, components, bulk_variance)
    return Model(estimates, trends, variances, _with_comparators(contrasts, layout), layout.test)


def _with_controls_offsets(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Give the logarithms on a plate without controls the offset that its experiment's controls have."""
    offset, matched = floats(contrasts, "offset"), floats(contrasts, "n_comparator") > 0
    if not (lacking := ~matched & (offset > 0) & contrasts["experiment"].notna().to_numpy()).any():
        return contrasts
    group = group_rows(contrasts, ["experiment", "readout"])[0]
    theirs = mean(group, np.where(matched, offset, np.nan), 0)[group]
    lacking &= np.isfinite(theirs)
    moved = {
        name: np.where(
            lacking,
            np.log(natural(floats(contrasts, name), contrasts) * lacking + np.where(lacking, theirs, 1)),
            contrasts[name],
        )
        for name in ("score", "lowest", "highest")
    }
    squares = floats(contrasts, "squares") * np.exp(2 * (floats(contrasts, "score") - moved["score"]))
    return contrasts.assign(**moved, squares=squares, offset=np.where(lacking, theirs, offset))


def _conditions(
    contrasts: pd.DataFrame, layout: Layout, components: Components
) -> tuple[Contrasts, np.ndarray, Errors]:
    """Each condition less its comparator, its number of experiments, and the paired t-test over those."""
    each, size = components.experiments, layout.n_tests
    precision = 1 / (2 * components.between_experiments[layout.family[each.test]] + each.variance)
    share = precision / total(each.test, precision, size)[each.test]
    difference, count = mean(each.test, each.difference, size, share), np.bincount(each.test, minlength=size)
    scatter = total(
        each.test, (share * beyond_rounding(each.difference - difference[each.test], each.difference)) ** 2, size
    )

    test, level = layout.test[layout.paired], layout.other @ layout.cells.score
    lowest, highest = (floats(contrasts, name)[layout.paired] - level for name in ("lowest", "highest"))
    wanted = Contrasts(
        weights=indicator(each.test, size, share).T.tocsr() @ each.contrast,
        difference=difference,
        arm=np.arange(size),
        repeated=count > 1,
        least_replicate=np.clip(0, smallest(test, lowest, size), largest(test, highest, size)),
        least_experiment=np.clip(
            0, smallest(each.test, each.difference, size), largest(each.test, each.difference, size)
        ),
    )
    return wanted, count, Errors.plain(ratio(scatter * count, count - 1.0), count - 1.0)


def _trends(
    estimates: pd.DataFrame,
    conditions: Contrasts,
    layout: Layout,
    components: Components,
    eligible: np.ndarray,
    options: dict[str, float],
) -> pd.DataFrame:
    """The slope of the weighted regression on the doses' ranks, with the comparator at rank 0."""
    cells, dose = layout.cells, floats(estimates, "dose")
    dosed = eligible & (dose > 0) & np.isfinite(conditions.difference)
    rows = np.flatnonzero(dosed & (total(layout.series[: len(dose)], dosed, 0)[layout.series[: len(dose)]] > 1))
    if not len(rows):
        return pd.DataFrame({"estimate": rows, "p_value": np.zeros(0)})
    rows = rows[np.lexsort((dose[rows], layout.series[rows]))]
    _, first, series = np.unique(layout.series[rows], return_index=True, return_inverse=True)
    rank, weights = np.arange(len(rows)) - first[series] + 1, conditions.weights[rows]

    def precision(side: np.ndarray) -> np.ndarray:
        daily = components.between_experiments[layout.family[rows]] / floats(estimates, "n_experiments")[rows]
        return 1 / (weights.power(2) @ (components.cell_variance * side) + daily)

    own, other = precision(~cells.is_comparator), largest(series, precision(cells.is_comparator), len(first))
    centre = total(series, own * rank, 0) / (total(series, own, 0) + other)
    slope = own * (rank - centre[series])
    slope = indicator(series, len(first), slope / total(series, slope * rank, 0)[series]).T.tocsr()
    repeated, nothing = total(series, conditions.repeated[rows], 0) > 0, np.zeros(len(first))
    wanted = Contrasts(slope @ weights, slope @ conditions.difference[rows], rows[first], repeated, nothing, nothing)
    errors = errors_of(wanted, layout, components, **options)[0]
    is_share = estimates["transform"].to_numpy()[wanted.arm] == "share"
    errors = across_plates(
        _binomial(errors, wanted.weights, layout).where(is_share, errors), wanted, layout, components
    )
    return pd.DataFrame({"estimate": wanted.arm, "p_value": errors.p_value(wanted.difference)})


def _binomial(errors: Errors, weights: sparse.csr_array, layout: Layout) -> Errors:
    """No less than the variance of counting alone, which is all that there is where every well is all or nothing."""
    cells, involved = layout.cells, (weights != 0).astype(float)
    share = np.clip(ratio(involved @ (cells.n_items * cells.score), involved @ cells.n_items), 0, 1)
    counting = share * (1 - share) * (weights.power(2) @ (1 / cells.n_items))
    return Errors.plain(counting, involved @ cells.n_items).where(~(errors.variance >= counting), errors)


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


def _replicate_sd(layout: Layout, components: Components, dish_variance: float) -> np.ndarray:
    """For each family, the SD of one replicate of the comparator."""
    cells = layout.cells
    inverse_items = mean(cells.family, np.where(cells.is_comparator, cells.inverse_items, np.nan), layout.n_families)
    variance = components.items.variance * (dish_variance / (1 - dish_variance) + inverse_items)
    for spread in (components.elsewhere, components.interaction.whole, components.error.whole):
        variance = np.where(spread.df > 0, spread.variance * (components.between_replicates + inverse_items), variance)
    return np.sqrt(variance)


def _distinct(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(groups[group_codes(groups, values)[1]], minlength=size)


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
    return np.where(tested, None, np.where(paired, reason, layout.reason[fullest]))


def _variances(estimates: pd.DataFrame, layout: Layout, components: Components, bulk: np.ndarray) -> pd.DataFrame:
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
        "bulk_sd": np.sqrt(largest(family, bulk, size)),
        "assumed": total(family, floats(estimates, "assumed"), size) > 0,
    }
    keys = estimates[["group", "time_h", "comparator", "readout", "weight", "measurement"]].iloc[first[kept]]
    return keys.reset_index(drop=True).assign(**{name: values[kept] for name, values in columns.items()})


def _with_comparators(contrasts: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add `paired` and `borrowed`, and fill in the comparators that are on other plates."""
    cells, rows, other = layout.cells, layout.paired[layout.borrowed], layout.other[np.flatnonzero(layout.borrowed)]
    found = contrasts.assign(paired=False, borrowed=False)
    found.loc[layout.paired, "paired"] = True
    if len(rows):
        involved = 1.0 * (other != 0)
        found.loc[rows, "borrowed"] = True
        found.loc[rows, "n_comparator"] = (involved @ cells.n).astype(np.int64)
        for name, weights in {
            "score": other,
            "inverse_items": other,
            "precision": involved,
            "squares": involved,
        }.items():
            found.loc[rows, f"comparator_{name}"] = weights @ getattr(cells, name)
    difference = floats(found, "score") - floats(found, "comparator_score")
    return found.assign(difference=np.where(found["paired"], beyond_rounding(difference, found["score"]), np.nan))
