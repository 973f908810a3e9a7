"""From plates to conditions: one estimate per readout, then one p-value for the condition."""

import numpy as np
import pandas as pd
import scipy

from screening_assets.stats.contrasts import ENOUGH_DF, two_sided
from screening_assets.stats.grouping import CONDITION, floats, fold, group_rows, largest, ratio, smallest, total

_SIGNIFICANT = 0.05


def combine_readouts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Each condition's difference from its comparator on each readout, over all its plates, with a 95% interval."""
    cell, first = group_rows(contrasts, [*CONDITION, "readout"], _is_blank(contrasts))
    combined = _combine(contrasts, cell, len(first))
    margin = scipy.special.stdtrit(combined["df"], 1 - _SIGNIFICANT / 2) * combined["se"]
    return pd.DataFrame(
        {
            **{name: contrasts[name].to_numpy()[first] for name in (*CONDITION, "readout", "weight")},
            "n": combined["n"].astype(np.int64),
            "difference": combined["difference"],
            "low": combined["difference"] - margin,
            "high": combined["difference"] + margin,
            **{name: combined[name] for name in ("shift", "p_value", "bulk_z")},
        }
    )


def combine_plates(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Test each condition on all its plates and readouts at once.

    Returns a row per condition. `p_value` is the weighted Simes combination of the readouts' p-values. `effect` is the
    largest shift among them, in SDs of one replicate, and `readout` and `difference` say which it is.
    """
    contrasts = contrasts.iloc[np.argsort(group_rows(contrasts, ["plate"])[0], kind="stable")]
    condition, first = group_rows(contrasts, CONDITION, _is_blank(contrasts))
    cell, first_of_cell = group_rows(contrasts, ["readout"], condition)
    size, owner = len(first), condition[first_of_cell]
    combined = _combine(contrasts, cell, len(first_of_cell))

    weight = floats(contrasts, "weight")[first_of_cell]
    counted = (weight > 0) & np.isfinite(combined["p_value"])
    p_value = simes(owner[counted], combined["p_value"][counted], weight[counted], size)
    lead = _best(owner, np.where(counted, np.abs(combined["shift"]), np.nan), size)
    # The library rule asks that a readout that is itself significant stands out from the bulk.
    stands_out = np.where(combined["p_value"] <= _SIGNIFICANT, np.abs(combined["bulk_z"]), 0 * combined["bulk_z"])

    measured = (floats(contrasts, "weight") > 0) & np.isfinite(floats(contrasts, "se"))
    reason, conflict = _reasons(contrasts, condition, measured, size)
    p_value[conflict] = np.nan
    lead[conflict] = -1
    positive = total(condition, contrasts["role"].to_numpy() == "positive", size) > 0
    one_per_plate = group_rows(contrasts, ["plate"], condition, measured.astype(int))[1]
    return pd.DataFrame(
        {
            **{name: contrasts[name].to_numpy()[first] for name in CONDITION},
            "role": np.where(positive, "positive", contrasts["role"].to_numpy()[first]),
            **{name: contrasts[name].to_numpy()[first] for name in ("comparator", "replicate")},
            **{name: largest(owner, combined[name], size).astype(np.int64) for name in ("n", "n_items")},
            "n_plates": total(condition[one_per_plate], measured[one_per_plate], size).astype(np.int64),
            "effect": np.abs(np.append(combined["shift"], np.nan)[lead]),
            "readout": np.append(contrasts["readout"].to_numpy()[first_of_cell], np.array([None]))[lead],
            "difference": np.append(combined["difference"], np.nan)[lead],
            "p_value": p_value,
            "bulk_z": largest(owner[counted], stands_out[counted], size),
            "reason": reason,
        }
    )


def simes(groups: np.ndarray, p_values: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """Each group's weighted Simes p-value (Benjamini and Hochberg 1997): as safe as Bonferroni's, and less wasteful."""
    order = np.lexsort((p_values, groups))
    groups, share = groups[order], (weights / total(groups, weights, size)[groups])[order]
    # Each group's shares add up to one, so the running sum restarts at whole numbers.
    reached = np.cumsum(share) - np.unique(groups, return_inverse=True)[1]
    return np.minimum(smallest(groups, p_values[order] / reached, size), 1)


def _is_blank(contrasts: pd.DataFrame) -> np.ndarray:
    return (contrasts["role"].to_numpy() == "blank").astype(int)


def _best(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The position of each group's largest value, or -1."""
    position = np.where(values == largest(groups, values, size)[groups], np.arange(len(values)), np.nan)
    return np.nan_to_num(smallest(groups, position, size), nan=-1).astype(int)


def _combine(contrasts: pd.DataFrame, cell: np.ndarray, size: int) -> dict[str, np.ndarray]:
    """Average each cell's plates, weighted by how much they hold and not by their own noisy errors."""
    tested = np.isfinite(floats(contrasts, "se"))
    # Where no plate gives a test, the difference is still worth showing.
    used = np.where(total(cell, tested, size)[cell] > 0, tested, True)
    counts = {name: total(cell[used], floats(contrasts, name)[used], size) for name in ("n", "n_items")}
    used &= np.isfinite(floats(contrasts, "difference"))
    cell = cell[used]
    # One scale for all doses of a treatment, whichever plates they are on, keeps their effects comparable.
    series = group_rows(contrasts, ["treatment", "group", "time_h", "readout", "comparator"])[0][used]

    def column(name: str) -> np.ndarray:
        return floats(contrasts, name)[used]

    def summed(values: np.ndarray) -> np.ndarray:
        return np.where(plates > 0, total(cell, values, size), np.nan)

    def error(se: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = (share * se) ** 2
        return summed(parts), ratio(summed(parts) ** 2, summed(parts**2 / df))

    plates = np.bincount(cell, minlength=size)
    share = 1 / (1 / column("precision") + 1 / column("comparator_precision"))
    share /= summed(share)[cell]
    difference = summed(share * column("difference"))
    variance, df = error(column("se"), column("df"))

    # Plates that disagree by more than their errors allow widen the error.
    disagreement = ratio(plates * summed((share * (column("difference") - difference[cell])) ** 2), plates - 1.0)
    # Where the variance between dishes was assumed, the plates are the only evidence on it; enough of them replace it.
    assumed, among_plates = summed(column("assumed")) > 0, plates - 1.0
    excess = np.where(assumed & (among_plates >= ENOUGH_DF), disagreement > variance, 1 - ratio(variance, disagreement))
    excess_df = ratio(np.where(assumed, among_plates, np.maximum(among_plates, ENOUGH_DF)), excess)
    se, df = np.sqrt(np.where(disagreement > variance, disagreement, variance)), np.fmin(df, excess_df)

    # But an effect that is clear on the weakest plate is not put in doubt by being stronger on the others.
    least = column("least_difference")
    weakest = np.clip(0, smallest(cell, least, size), largest(cell, least, size))
    null_variance, null_df = error(column("null_se"), column("null_df"))

    scaled = np.isfinite(column("scale"))
    scale = ratio(total(series, np.nan_to_num(column("scale")) ** 2, 0), total(series, scaled, 0))[series]
    on_library = np.isfinite(column("bulk_z"))
    return {
        **counts,
        "difference": difference,
        "se": se,
        "df": df,
        "p_value": np.fmin(two_sided(difference, se, df), two_sided(weakest, np.sqrt(null_variance), null_df)),
        "shift": ratio(difference, np.sqrt(summed(share * scale))),
        "bulk_z": ratio(summed(share * np.nan_to_num(column("bulk_z"))), summed(share * on_library)),
    }


def _reasons(
    contrasts: pd.DataFrame, condition: np.ndarray, measured: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Why a condition has no test or what to know about its test, and where plates use different comparators."""
    reason = np.full(size, None, object)
    assumed = total(condition, measured & (floats(contrasts, "assumed") > 0), size) > 0
    reason[assumed] = "Too few replicates to estimate how much they vary, so `dish_variance` was assumed."

    untested = total(condition, measured, size) == 0
    reason[untested] = "None of the readouts could be measured."
    rows = np.flatnonzero(untested[condition] & (floats(contrasts, "weight") > 0))
    # The readout with the most data has the most telling reason.
    rows = rows[np.argsort(floats(contrasts, "n_items")[rows], kind="stable")]
    reason[condition[rows]] = contrasts["reason"].to_numpy()[rows]

    labels = np.array([fold(label) for label in contrasts["comparator"].to_numpy()[measured]], object)
    kinds = pd.factorize(labels)[0].astype(float)
    conflict = largest(condition[measured], kinds, size) > smallest(condition[measured], kinds, size)
    reason[conflict] = "Its plates compare it with different things. Give it the same `versus` on all of them."
    return reason, conflict
