"""What the model found, in the measurements' own units."""

import numpy as np
import pandas as pd

from screening_assets.stats.baseline import match_scans
from screening_assets.stats.contrasts import adjust_scores
from screening_assets.stats.design import CONTROLS, SAMPLES
from screening_assets.stats.effects import readout_effects
from screening_assets.stats.grouping import CONDITION, best, floats, group_rows, look_up, mean, pick, ratio, total
from screening_assets.stats.model import Model
from screening_assets.stats.readouts import natural

_CLEAR_OF_ZERO = 2
"""A percentage needs a true zero. A measurement is taken to have one if its controls lie this many SDs above it."""
_DESCRIBED = ["readout", "measurement", "measurement_unit", "amount"]
_PLACE = ["plate", "experiment", "protocol", "group", "time_h", "readout"]


def measured_changes(model: Model) -> pd.DataFrame:
    """A row per condition and measurement: the comparator's level, the condition's, and the change in percent.

    The levels come from the plates that have the condition's commonest unit and are not `outdated`. Means of
    logarithms become geometric means. The 95% interval is the model's.
    """
    estimates, effects, size = model.estimates, readout_effects(model), len(model.estimates)
    paired = model.contrasts["paired"].to_numpy()
    rows, estimate = model.contrasts[paired], model.estimate_of[paired]
    current = ~rows["outdated"].to_numpy(bool) if "outdated" in rows else np.ones(len(rows), bool)
    kind = group_rows(rows, ["measurement_unit"], estimate, current.astype(int))[0]
    chosen = best(estimate, size, 1.0 * current, total(kind, floats(rows, "n"), 0)[kind], -1.0 * kind)
    alike = 1.0 * (kind == kind[chosen[estimate]])
    level, offset = (mean(estimate, floats(rows, name), size, alike) for name in ("comparator_score", "offset"))
    units = estimates[["transform"]].assign(offset=offset)
    control = natural(level, units)
    base = np.where(_has_zero(estimates, control), control, np.nan)
    found = estimates[[*CONDITION, *_DESCRIBED, "weight", "transform", "wording", "n", "n_experiments"]].assign(
        measurement_unit=pick(rows["measurement_unit"], chosen),
        control=control,
        treated=natural(level + floats(effects, "difference"), units),
        **{
            name: 100 * ratio(natural(level + floats(effects, column), units), base) - 100
            for name, column in {"change_percent": "difference", "change_low": "low", "change_high": "high"}.items()
        },
        shift=effects["shift"],
        p_value=effects["p_value"],
    )
    return found[found["measurement"].notna() & np.isfinite(level)].reset_index(drop=True)


def _has_zero(estimates: pd.DataFrame, control: np.ndarray) -> np.ndarray:
    spread = np.nan_to_num(np.fmax(floats(estimates, "scale"), floats(estimates, "item_sd")))
    by_nature = (estimates["transform"] != "linear").to_numpy() | estimates["amount"].to_numpy(bool)
    return by_nature | (control > _CLEAR_OF_ZERO * spread)


def percent_levels(model: Model) -> np.ndarray:
    """For each of the model's contrasts, what 100% is in the measurement's unit. NaN where there is no such thing."""
    rows, estimate = model.contrasts, model.estimate_of
    level = natural(floats(rows, "comparator_score"), rows)
    has_zero = _has_zero(model.estimates, mean(estimate[estimate >= 0], level[estimate >= 0], len(model.estimates)))
    return np.where((pick(has_zero, estimate) != 0) & (level > 0) & rows["measurement"].notna(), level, np.nan)


def replicate_responses(replicates: pd.DataFrame, model: Model, *, baseline: bool = True) -> pd.DataFrame:
    """A row per replicate and measurement: its `value` as measured, and as it is tested in `percent_of_control`."""
    score = adjust_scores(replicates, baseline=baseline)
    replicates = replicates.assign(time_h=match_scans(replicates))
    replicate = group_rows(replicates, ["plate", "experiment", *CONDITION, "role", "replicate_id"])[0]
    all_lost = (replicates["transform"] == "share") & replicates["amount"] & (replicates["score"] == 0)
    gone = (total(replicate, all_lost, 0)[replicate] > 0) & replicates["amount"] & replicates["score"].isna()

    measured = replicates["measurement"].notna().to_numpy()
    rows, score, gone = replicates[measured], score[measured], gone.to_numpy(bool)[measured]
    contrasts = model.contrasts.assign(level=percent_levels(model))
    contrasts = contrasts[contrasts["n_comparator"] > 0]
    of_controls = contrasts[contrasts["comparator"].isin((CONTROLS, SAMPLES))]
    is_control = (rows["role"] == "control").to_numpy()
    own, shared = look_up(rows, contrasts, [*_PLACE, "treatment", "dose", "unit"]), look_up(rows, of_controls, _PLACE)
    level, comparator = (
        np.where(is_control, pick(of_controls[name], shared), pick(contrasts[name], own))
        for name in ("level", "comparator")
    )
    return rows[["plate", "experiment", *CONDITION, "role", "replicate_id", *_DESCRIBED, "transform", "n"]].assign(
        comparator=comparator,
        value=np.where(gone, 0, natural(floats(rows, "score"), rows, floor=-np.inf)),
        percent_of_control=100 * np.where(gone, 0, natural(score, rows, floor=-np.inf)) / level,
    )
