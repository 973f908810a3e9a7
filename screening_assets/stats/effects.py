"""From the model's estimates to one p-value for each condition, and one for each treatment."""

import numpy as np
import pandas as pd
import scipy

from screening_assets.stats.grouping import (
    CONDITION,
    best,
    floats,
    group_rows,
    largest,
    pick,
    ratio,
    smallest,
    text_where,
    total,
)
from screening_assets.stats.model import Model, fit_model

SIGNIFICANT = 0.05
TREND_SHARE = 0.75
"""The trend's share of a treatment's test. The single doses have the rest, for a response that is bell-shaped."""
ASSUMED = "Nothing in the study shows how much dishes or wells vary, so `dish_variance` was assumed."
BEFORE = "It was measured before treatment."
UNEVEN = "Uneven seeding: it differed from its controls before treatment, which later times allow for."
ACTED_ALREADY = (
    "At the first scan it already differed with the dose, so the drug may have acted by then. "
    "If so, set `baseline = false`."
)
_AT_START = 0.01
"""A difference before treatment is pointed out from this p-value down."""


def combine_readouts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Each condition's difference from its comparator on each readout, over all its plates, with a 95% interval."""
    return readout_effects(fit_model(contrasts))


def combine_plates(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Test each condition on all its plates and readouts at once: `condition_tests` of the fitted model."""
    return condition_tests(fit_model(contrasts))


def readout_effects(model: Model) -> pd.DataFrame:
    """A row per condition and readout, with the `difference`, its 95% interval, and its `shift` in SDs."""
    estimates = model.estimates
    margin = scipy.special.stdtrit(estimates["df"], 1 - SIGNIFICANT / 2) * estimates["se"]
    # An erratic condition can be significant by its least moved replicate, which settles the side that it is on.
    difference, significant = estimates["difference"], estimates["p_value"] <= SIGNIFICANT
    rose, fell = significant & (difference > 0), significant & (difference < 0)
    return estimates[[*CONDITION, "readout", "weight", "n", "difference"]].assign(
        low=np.where(rose, np.maximum(difference - margin, 0), difference - margin),
        high=np.where(fell, np.minimum(difference + margin, 0), difference + margin),
        shift=ratio(floats(estimates, "difference"), floats(estimates, "scale")),
        p_value=estimates["p_value"],
        bulk_z=estimates["bulk_z"],
    )


def condition_tests(model: Model) -> pd.DataFrame:
    """A row per condition. `p_value` is the weighted Simes combination of the readouts' p-values.

    `effect` is the largest shift among the significant readouts, or else among all, in SDs of one replicate;
    `readout` and `difference` say which it is. What was measured before treatment has no p-value.
    """
    estimates = model.estimates
    condition = estimates["condition"].to_numpy()
    first = np.unique(condition, return_index=True)[1]
    size, weight, p_values = len(first), floats(estimates, "weight"), floats(estimates, "p_value")
    counted = (weight > 0) & np.isfinite(p_values)
    p_value = simes(condition[counted], p_values[counted], weight[counted], size)
    shift = np.abs(ratio(floats(estimates, "difference"), floats(estimates, "scale")))
    standing = np.select([p_values <= SIGNIFICANT, estimates["transform"] == "share"], [2, 0], 1)
    lead = best(condition, size, np.where(counted, standing, np.nan), shift)

    # The readout with the most data has the most telling reason.
    has_score = np.where(weight > 0, estimates["transform"] != "share", np.nan)
    fullest = best(condition, size, has_score, floats(estimates, "difference") * 0, floats(estimates, "n_items"))
    reason = np.where(fullest >= 0, pick(estimates["reason"], fullest), "None of the readouts could be measured.")
    assumed = total(condition, counted & estimates["assumed"], size) > 0
    reason = np.where(np.isnan(p_value), reason, text_where(assumed, ASSUMED))
    before = (total(condition, estimates["at_baseline"] & (estimates["n"] > 0), size) > 0) & np.isfinite(p_value)

    def most(name: str) -> np.ndarray:
        return largest(condition, floats(estimates, name), size).astype(np.int64)

    return pd.DataFrame(
        {
            **{name: estimates[name].to_numpy()[first] for name in (*CONDITION, "role", "comparator", "replicate")},
            **{name: most(name) for name in ("n", "n_items", "n_plates", "n_experiments")},
            "effect": pick(shift, lead),
            **{name: pick(estimates[name], lead) for name in ("readout", "measurement", "difference")},
            "p_value": np.where(before, np.nan, p_value),
            "bulk_z": np.abs(pick(estimates["bulk_z"], lead)),
            "reason": np.where(before, np.where(p_value <= _AT_START, UNEVEN, BEFORE), reason),
        }
    )


def treatment_tests(model: Model) -> pd.DataFrame:
    """A row per treatment and group, with one p-value over its doses, times and readouts.

    It is the weighted Simes combination of the trends over the doses and of the single conditions. `time_h` is the
    last time at which the treatment is significant or, if it is at none, the last that could be compared.
    """
    estimates, conditions = model.estimates, condition_tests(model)
    condition, real = estimates["condition"].to_numpy(), conditions["role"].to_numpy() != "blank"
    treatment, first = group_rows(conditions, ["treatment", "group"], (~real).astype(int))
    scan, scans = group_rows(conditions, ["time_h"], treatment)

    trend_of = model.trends["estimate"].to_numpy()
    row = np.append(np.arange(len(estimates)), trend_of)
    p_values = np.append(estimates["p_value"], model.trends["p_value"])
    is_trend = np.arange(len(row)) >= len(estimates)
    weight = np.where(np.isfinite(p_values), floats(estimates, "weight")[row], 0)
    kind = 2 * scan[condition[row]] + is_trend
    weight = np.nan_to_num(ratio(weight, total(kind, weight, 0)[kind])) * np.where(
        is_trend, TREND_SHARE, 1 - TREND_SHARE
    )
    before = estimates["at_baseline"].to_numpy(bool)[row]

    def combined(groups: np.ndarray, size: int, among: np.ndarray) -> np.ndarray:
        among = among & (weight > 0)
        return simes(groups[condition[row[among]]], p_values[among], weight[among], size)

    p_value, at_time = combined(treatment, len(first), ~before), combined(scan, len(scans), ~before)
    compared = total(scan[condition], np.isfinite(floats(estimates, "difference")) & ~before[~is_trend], len(scans)) > 0
    standing = 1.0 * compared + np.isfinite(at_time) + (at_time <= SIGNIFICANT)
    chosen = best(treatment[scans], len(first), standing, floats(conditions, "time_h")[scans])

    reasons = conditions["reason"].to_numpy()
    at_start = np.isin(reasons, (BEFORE, UNEVEN))
    untested = np.where((scan == chosen[treatment]) & conditions["p_value"].isna(), floats(conditions, "n"), np.nan)
    reason = text_where(np.isnan(p_value), pick(reasons, best(treatment, len(first), untested)))
    reason[(total(treatment, reasons == ASSUMED, len(first)) > 0) & np.isfinite(p_value)] = ASSUMED
    seeding = text_where(combined(treatment, len(first), before) <= _AT_START, UNEVEN)
    seeding[combined(treatment, len(first), before & is_trend) <= _AT_START] = ACTED_ALREADY
    seeding[total(treatment, at_start, len(first)) == 0] = None
    sample = total(treatment, conditions["role"].to_numpy() == "sample", len(first)) > 0
    found = pd.DataFrame(
        {
            **{name: conditions[name].to_numpy()[first] for name in ("treatment", "group")},
            "role": np.where(sample, "sample", conditions["role"].to_numpy()[first]),
            "p_value": p_value,
            "time_h": floats(conditions, "time_h")[scans[chosen]],
            "reason": np.array(
                [" ".join(filter(None, both)) or None for both in zip(reason, seeding, strict=True)], object
            ),
        }
    )
    return found[real[first]].reset_index(drop=True)


def simes(groups: np.ndarray, p_values: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """Each group's weighted Simes p-value (Benjamini and Hochberg 1997): as safe as Bonferroni's, and less wasteful."""
    order = np.lexsort((p_values, groups))
    groups, share = groups[order], (weights / total(groups, weights, size)[groups])[order]
    # Each group's shares add up to one, so the running sum restarts at whole numbers.
    reached = np.cumsum(share) - np.unique(groups, return_inverse=True)[1]
    return np.minimum(smallest(groups, p_values[order] / reached, size), 1)
