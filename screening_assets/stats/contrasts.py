"""Each condition against its comparator on one plate: a t-test per readout, on replicates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from screening_assets.stats.arms import Arms
from screening_assets.stats.design import Design, read_design
from screening_assets.stats.grouping import floats, group_rows, median, ratio, total
from screening_assets.stats.variance import Lenders, Spread, pool, satterthwaite

ENOUGH_DF = 4
"""With fewer degrees of freedom between replicates, their variance is assumed rather than estimated."""
LIBRARY_TREATMENTS = 50
MAD_TO_SD = 1.4826
_SMALLEST_BULK = 10
_MOVED_ERRORS = 4


def compare_plate(replicates: pd.DataFrame, *, dish_variance: float = 0.1, tail_df: float = 6) -> pd.DataFrame:
    """Compare every non-control condition with its comparator, on each readout.

    `dish_variance` is the share of the items' variance that is taken to lie between dishes or wells where there are
    too few of them to tell. A replicate's score is taken to have tails as heavy as Student's t with `tail_df` degrees
    of freedom. Plates in one table are independent of each other.

    Returns a row per plate, condition and readout. One that cannot be tested has a `reason`.
    """
    if not 0 <= dish_variance < 1:
        raise ValueError(f"dish_variance is a share, from 0 to below 1, not {dish_variance}.")
    design = read_design(replicates)
    readout, first_of_readout = group_rows(replicates, ["readout"])
    width, weight = len(first_of_readout), floats(replicates, "weight")[first_of_readout]

    arms = _collect(replicates, design, readout, width, between=dish_variance / (1 - dish_variance))

    tested = np.flatnonzero(~design.is_control)
    matched = np.repeat(design.comparator[tested] >= 0, width)
    target = np.where(design.comparator >= 0, design.comparator, design.controls)[tested]
    # A control that `versus` picks out by name has the variance of all its fellow controls.
    kin = np.arange(design.n_arms)
    kin[np.flatnonzero(design.is_control)] = design.controls[design.is_control]
    own, comparator = _cells(tested, width), _cells(target, width)
    test = _t_tests(
        arms,
        _lenders(design, arms, weight),
        own=own,
        comparator=comparator,
        kin=_cells(kin[target], width),
        tail_df=tail_df,
    )
    reason = _reasons(arms, own, comparator, np.repeat(design.reason[tested], width), test)
    for name in ("se", "df", "null_se", "null_df", "scale"):
        test[name] = np.where(pd.isna(reason), test[name], np.nan)
    for name in ("difference", "least_difference"):
        test[name] = np.where(matched, test[name], np.nan)

    in_wells = total(design.condition, replicates["replicate"].to_numpy() == "well", len(design.controls)) > 0
    keys = design.conditions.iloc[np.repeat(tested, width)]
    columns = {
        **{name: keys[name].to_numpy() for name in keys},
        "comparator": np.repeat(design.label[tested], width),
        "replicate": np.repeat(np.where(in_wells[tested], "well", "dish"), width).astype(object),
        "readout": np.tile(replicates["readout"].to_numpy()[first_of_readout], len(tested)),
        "weight": np.tile(weight, len(tested)),
        "n": arms.count[own],
        "n_items": arms.items[own].astype(np.int64),
        "n_comparator": arms.count[comparator] * matched,
        "comparator_score": np.where(matched, arms.mean[comparator], np.nan),
        **test,
        "p_value": np.fmin(
            two_sided(test["difference"], test["se"], test["df"]),
            two_sided(test["least_difference"], test["null_se"], test["null_df"]),
        ),
        "bulk_z": _bulk_z(design, arms.mean, width)[own],
        "precision": arms.precision[own],
        "squares": arms.spread.squares[own],
        "comparator_precision": arms.precision[comparator] * matched,
        "comparator_squares": arms.spread.squares[comparator] * matched,
        "reason": reason,
    }
    return pd.DataFrame(columns)


def two_sided(difference: np.ndarray, se: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Student's p-value, NaN where there is no standard error."""
    return 2 * scipy.special.stdtr(df, -np.abs(ratio(difference, se)))


def _cells(arms: np.ndarray, width: int) -> np.ndarray:
    return (arms[:, None] * width + np.arange(width)).ravel()


def _lenders(design: Design, arms: Arms, weight: np.ndarray) -> Lenders:
    width = len(weight)
    size = len(design.conditions)
    scan = np.zeros(design.n_arms, int)
    scan[:size] = scan[design.controls] = group_rows(design.conditions, ["plate", "time_h"])[0]
    controls = _cells(np.concatenate([design.controls, np.arange(size, design.n_arms)]), width)
    lends = np.ones(design.n_arms, bool)
    lends[:size] = design.conditions["role"].isin(["sample", "positive"])
    lenders = Lenders(_cells(scan, width), controls, np.repeat(lends, width), np.ones(arms.size, bool))

    # Strong drugs may be most of the plate, and inflate its variance: the controls' own then shows that they moved.
    typical = arms.spread.only(lenders.in_line(arms.spread)).summed(lenders.block).variance
    variance = np.fmin(typical, np.fmax(arms.spread.variance[controls], typical / _MOVED_ERRORS))
    error = np.sqrt(ratio(variance, arms.precision) + ratio(variance, arms.precision[controls]))
    moved = (np.abs(arms.mean - arms.mean[controls]) > _MOVED_ERRORS * error).reshape(design.n_arms, width)
    return replace(lenders, moved=np.repeat(moved[:, weight > 0].any(axis=1), width))


def _collect(replicates: pd.DataFrame, design: Design, readout: np.ndarray, width: int, *, between: float) -> Arms:
    rows, arm = design.arm_rows()
    score, n, sd = (floats(replicates, name)[rows] for name in ("score", "n", "sd"))
    usable = np.isfinite(score) & (n > 0)
    size = design.n_arms * width
    cell = arm * width + readout[rows]
    return Arms(cell[usable], size, score[usable], n[usable], sd[usable], np.full(size, between))


def _t_tests(
    assuming: Arms, lenders: Lenders, *, own: np.ndarray, comparator: np.ndarray, kin: np.ndarray, tail_df: float
) -> dict[str, np.ndarray]:
    """The difference between cells `own` and `comparator`, its error, and its error if there is no effect."""
    arms = replace(assuming, between=_estimate_between(assuming, lenders))
    seen = pool(arms.spread, lenders, own=own, comparator=kin)
    inside = pool(arms.within, lenders, own=own, comparator=kin)
    own_share, other_share = (ratio(np.ones(len(own)), arms.precision[cell]) for cell in (own, comparator))
    difference = arms.mean[own] - arms.mean[comparator]
    tails = tail_df * _thinning(arms.count[own], arms.count[comparator])

    variance = seen.common.variance * (own_share + other_share)
    df = np.minimum(seen.common.df, tails)

    assumed = (seen.common.df < ENOUGH_DF) & (inside.common.df >= ENOUGH_DF) & (inside.common.squares > 0)
    # Each side keeps its own variance: in a mixed population, a dish with more odd items has a larger mean and spread.
    alone = inside.own.df >= ENOUGH_DF
    own_items, other_items = (
        inside.own.choose(alone, inside.common),
        inside.quiet.choose(alone & (inside.quiet.df >= ENOUGH_DF), inside.common),
    )
    own_part = ratio(own_items.variance, assuming.precision[own])
    other_part = ratio(other_items.variance, assuming.precision[comparator])
    expected = own_part + other_part
    # The share between dishes is given rather than estimated, which leaves only the tails to allow for.
    expected_df = np.fmin(
        satterthwaite(own_part, own_items.df, other_part, other_items.df), np.minimum(inside.common.df, 2 * tails)
    )
    # Replicates that differ by more than is assumed are believed, with the uncertainty of that excess.
    excess_df = ratio(seen.common.df, 1 - ratio(expected, variance))
    variance = np.where(assumed, np.fmax(variance, expected), variance)
    df = np.where(assumed, np.fmin(expected_df, excess_df), df)

    # Erratic wells get Welch's test, so that one spoiled well is no hit. They are also significant if the least
    # moved of them is, so that a strong drug loses nothing by being variable.
    erratic = seen.erratic & ~assumed & (seen.quiet.squares > 0)
    own_part, other_part = seen.own.variance * own_share, seen.quiet.variance * other_share
    welch_df = satterthwaite(own_part, seen.own.df, other_part, seen.quiet.df)

    yardstick = np.where(assumed, np.fmax(seen.yardstick.variance, inside.yardstick.variance), seen.yardstick.variance)
    scale = np.sqrt(yardstick * other_share * arms.count[comparator])
    return {
        "difference": difference,
        "se": np.sqrt(np.where(erratic, own_part + other_part, variance)),
        "df": np.where(erratic, np.fmin(welch_df, tails), df),
        "least_difference": np.where(erratic, arms.nearest(own, arms.mean[comparator]), difference),
        "null_se": np.sqrt(np.where(erratic, seen.quiet.variance * (own_share + other_share), variance)),
        "null_df": np.where(erratic, np.minimum(seen.quiet.df, tails), df),
        "scale": np.where(scale > 0, scale, np.sqrt(ratio(variance * arms.count[own], 1 + other_share / own_share))),
        "assumed": assumed,
    }


def _estimate_between(arms: Arms, lenders: Lenders) -> np.ndarray:
    """The variance between replicates over that within, by the method of moments. It weighs unequal counts."""
    block, typical = lenders.block, lenders.in_line(arms.spread)
    spread = arms.spread.only(typical).summed(block)
    within = arms.within.only(lenders.in_line(arms.within)).summed(block)
    shared, sampled = (Spread(part, typical).only(typical).summed(block).squares for part in arms.expected_squares())
    estimate = np.maximum(ratio(ratio(spread.squares, within.variance) - sampled, shared), 0)
    known = (spread.df >= ENOUGH_DF) & (within.df >= ENOUGH_DF) & np.isfinite(estimate)
    return np.where(known, estimate, arms.between)


def _thinning(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many times less excess kurtosis the difference of two means has than one of their scores."""
    a, b = 1 / np.maximum(first, 1), 1 / np.maximum(second, 1)
    return (a + b) ** 2 / (a**3 + b**3)


def _reasons(
    arms: Arms, own: np.ndarray, comparator: np.ndarray, of_design: np.ndarray, test: dict[str, np.ndarray]
) -> np.ndarray:
    reason = np.full(len(own), None, object)
    reason[~(test["se"] > 0)] = "The replicates do not vary at all, so there is no measure of noise."
    reason[~(test["df"] > 0)] = "The plate has no replicates from which to estimate the noise."
    reason[arms.count[comparator] == 0] = "Nothing usable was measured in what this condition is compared with."
    reason[arms.count[own] == 0] = "Nothing usable was measured in this condition."
    return np.where(pd.isna(of_design), reason, of_design)


def _bulk_z(design: Design, means: np.ndarray, width: int) -> np.ndarray:
    """On library plates, each condition's distance from the median sample, in robust SDs. Elsewhere NaN."""
    conditions = design.conditions
    sample = conditions["role"].to_numpy() == "sample"
    plate = group_rows(conditions, ["plate"])[0]
    one_each = group_rows(conditions, ["treatment"], plate, sample.astype(int))[1]
    library = total(plate[one_each], sample[one_each], 0)[plate] >= LIBRARY_TREATMENTS

    means = means[: len(conditions) * width]
    stratum = _cells(design.controls, width)
    size = design.n_arms * width
    bulk = np.where(np.repeat(sample & library, width), means, np.nan)
    centre = median(stratum, bulk, size)[stratum]
    distance = np.abs(bulk - centre)
    count = total(stratum, np.isfinite(bulk), size)
    sd = MAD_TO_SD * median(stratum, distance, size)
    # Where most samples tie, as rare counts do, the median deviation is 0 and the mean deviation stands in.
    sd = np.where(sd > 0, sd, np.sqrt(np.pi / 2) * ratio(total(stratum, np.nan_to_num(distance), size), count))
    return ratio(means - centre, np.where(count >= _SMALLEST_BULK, sd, np.nan)[stratum])
