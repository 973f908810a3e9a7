"""Each condition beside its comparator on one plate: all that the model needs to know of their replicates."""

from difflib import get_close_matches

import numpy as np
import pandas as pd

from screening_assets.stats.baseline import first_scans, subtract_baselines
from screening_assets.stats.design import CONTROLS, SAMPLES, Design, read_design
from screening_assets.stats.grouping import (
    CONDITION,
    beyond_rounding,
    floats,
    group_rows,
    largest,
    mean,
    pick,
    ratio,
    smallest,
    text_where,
    total,
)
from screening_assets.stats.layout import USUAL_RATIO
from screening_assets.stats.library import correct_positions
from screening_assets.stats.model import TAIL_DF, fit_each_plate
from screening_assets.stats.readouts import ABOUT

_MEDIAN_EFFICIENCY = 2 / np.pi
_OF_THE_TEST = ("difference", "se", "df", "least_difference", "null_se", "null_df", "scale", "assumed", "p_value")


def compare_plate(
    replicates: pd.DataFrame,
    *,
    dish_variance: float = 0.1,
    baseline: bool = True,
    libraries: bool = True,
    tail_df: float = TAIL_DF,
) -> pd.DataFrame:
    """Compare every non-control condition with its comparator, on each readout, plate by plate.

    `dish_variance` is the share of the items' variance that is taken to lie between dishes or wells where nothing
    shows it. With `baseline`, what was also measured before treatment is compared by its change since then.
    With `libraries`, a plate of many treatments has its samples as the reference.

    Returns a row per plate, condition and readout, with the test that the plate alone gives, or a `reason`. Controls
    with which nothing on their plate is compared have rows too, since their experiment's other plates may need them.
    """
    if not 0 <= dish_variance < 1:
        raise ValueError(f"dish_variance is a share, from 0 to below 1, not {dish_variance}.")
    columns = _side_by_side(replicates, read_design(replicates, libraries=libraries), baseline=baseline)
    columns["dish_variance"] = np.full(len(columns["plate"]), float(dish_variance))
    tests = fit_each_plate(pd.DataFrame(columns, copy=False), tail_df=tail_df)
    tests["assumed"] = tests["assumed"] == 1
    return pd.DataFrame(columns | {name: tests[name] for name in (*_OF_THE_TEST, "bulk_z", "reason")})


def adjust_scores(replicates: pd.DataFrame, *, baseline: bool = True) -> np.ndarray:
    """The scores as they are tested: less their baselines and, on library plates, their rows' and columns' effects."""
    return _adjusted(replicates, read_design(replicates), baseline=baseline)["score"]


def _adjusted(replicates: pd.DataFrame, design: Design, *, baseline: bool) -> dict[str, np.ndarray]:
    score, since = floats(replicates, "score"), np.zeros(len(replicates), bool)
    if baseline:
        score, since = subtract_baselines(replicates)
    score, level, method = correct_positions(replicates, score, design.on_library[design.condition])
    return {"score": score, "since": since, "level": level, "method": method}


def _side_by_side(replicates: pd.DataFrame, design: Design, *, baseline: bool) -> dict[str, np.ndarray]:
    adjusted = _adjusted(replicates, design, baseline=baseline)
    part, parts = group_rows(replicates, ["experiment", "protocol", "readout", "transform"])
    rows, arm = design.arm_rows()
    if design.on_library.any():
        # There the samples are the reference, even where there are controls.
        pooled = arm >= len(design.conditions)
        keep = ~(pooled & design.on_library[design.condition[rows]])
        bulk = np.flatnonzero(design.on_library[design.condition] & (replicates["role"] == "sample").to_numpy())
        rows, arm = np.append(rows[keep], bulk), np.append(arm[keep], design.controls[design.condition[bulk]])
    keys, first, cell = np.unique(arm * len(parts) + part[rows], return_index=True, return_inverse=True)
    sums = _summarise(
        cell, len(keys), adjusted["score"][rows], floats(replicates, "n")[rows], floats(replicates, "sd")[rows]
    )
    # A change since the baseline has the sampling errors of two scans.
    since_baseline = total(cell, adjusted["since"][rows], len(keys)) > 0
    sums["inverse_items"] *= 1 + since_baseline
    row, arm = rows[first], arm[first]
    condition, pooled = design.condition[row], arm >= len(design.conditions)
    for_bulk = pooled & design.on_library[condition]
    sums["score"] = np.where(for_bulk, adjusted["level"][row], sums["score"])
    sums["precision"] = np.where(for_bulk, _MEDIAN_EFFICIENCY, 1) * sums["precision"]

    target = np.where(pooled, arm, design.comparator[condition])
    other = np.where(target >= 0, pd.Index(keys).get_indexer(target * len(parts) + part[row]), -1)
    tested = ~pooled & ~design.is_control[condition]
    label = np.where(pooled, CONTROLS, design.label[condition])
    versus_bulk = (other >= 0) & for_bulk[other] & (target == design.controls[condition])
    unused = pooled & ~for_bulk & ~np.isin(np.arange(len(keys)), other[tested & (label == CONTROLS)])
    shown = np.flatnonzero(tested | unused)

    reason = text_where(~pooled, design.reason[condition])
    protocol = replicates["protocol"].to_numpy()[row]
    for index in np.flatnonzero(tested & (target >= 0) & (other < 0)):
        reason[index] = _unlike(protocol[index], protocol[arm == target[index]])
    columns = {
        **{name: replicates[name].to_numpy()[row] for name in ("plate", "experiment", *CONDITION, "replicate")},
        "role": design.conditions["role"].to_numpy()[condition],
        "comparator": np.where(versus_bulk, SAMPLES, label),
        "protocol": protocol,
        **{name: replicates[name].to_numpy()[row] for name in ABOUT},
        **sums,
        "n_comparator": np.nan_to_num(pick(sums["n"], other)).astype(np.int64),
        **{f"comparator_{name}": pick(sums[name], other) for name in sums if name not in ("n", "lowest", "highest")},
        "at_baseline": first_scans(replicates)[row] & baseline,
        "since_baseline": since_baseline,
        "library": text_where((other >= 0) & for_bulk[other], adjusted["method"][row]),
        "reason": reason,
    }
    return {name: values[shown] for name, values in columns.items()}


def _unlike(protocol: str | None, others: np.ndarray) -> str:
    theirs = sorted({str(other) for other in others if not pd.isna(other)} - {protocol})
    if nearest := get_close_matches(str(protocol), theirs, n=1, cutoff=0):
        return (
            f"It was measured with another protocol ({protocol}) than what it is compared with ({nearest[0]}), "
            "which alone could make them differ."
        )
    return "What it is compared with is not in the same experiment."


def _summarise(cell: np.ndarray, size: int, score: np.ndarray, n: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    """Sums over each cell's replicates, in which one with few items weighs less.

    With variances `between` replicates and `within` them, the mean's is (between + within × inverse_items) / precision.
    """
    usable = np.isfinite(score) & (n > 0)
    cell, score, n, sd = cell[usable], score[usable], n[usable], sd[usable]
    weight, count = 1 / (USUAL_RATIO + 1 / n), np.bincount(cell, minlength=size)
    centre, weights = mean(cell, score, size, weight), total(cell, weight, size)
    residual = beyond_rounding(score - centre[cell], score)
    inverse_items = mean(cell, 1 / n, size, weight**2)
    return {
        "n": count,
        "n_items": total(cell, n, size).astype(np.int64),
        "score": centre,
        "lowest": smallest(cell, score, size),
        "highest": largest(cell, score, size),
        "precision": ratio(weights**2, total(cell, weight**2, size)),
        "inverse_items": inverse_items,
        "squares": total(cell, weight * residual**2, size) * (USUAL_RATIO + inverse_items),
        "item_variance": mean(cell, beyond_rounding(sd, score) ** 2, size, n - 1),
    }
