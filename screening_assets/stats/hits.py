"""From p-values to hits."""

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import CONDITION, floats, group_rows

FALSE_DISCOVERY_RATE = 0.05
BULK_DISTANCE = 3.0
"""On a library plate, how many robust SDs a hit must lie from the plate's samples."""


def adjust_fdr(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's q-values. A missing p-value is no test, and stays missing."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.full(len(p_values), np.nan)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q_values


def call_hits(effects: pd.DataFrame) -> pd.DataFrame:
    """Add `q_value` and `hit` to all the conditions of one assay, and put the hits first, strongest on top."""
    q_value = adjust_fdr(floats(effects, "p_value"))
    significant = q_value <= FALSE_DISCOVERY_RATE
    in_bulk = significant & (floats(effects, "bulk_z") < BULK_DISTANCE)
    hit = significant & ~in_bulk

    hits = effects.drop(columns="reason")
    after = hits.columns.get_loc("p_value") + 1
    hits.insert(after, "q_value", q_value)
    hits.insert(after + 1, "hit", pd.arrays.BooleanArray(hit, np.isnan(q_value)))
    like_the_rest = (
        f"It differs from the controls, but lies within {BULK_DISTANCE:g} robust SDs of the plate's samples."
    )
    hits.insert(after + 2, "reason", np.where(in_bulk, like_the_rest, effects["reason"].to_numpy(object)))
    strength = np.nan_to_num(floats(effects, "effect"), nan=-1)
    return hits.iloc[np.lexsort((group_rows(effects, CONDITION)[0], -strength, ~hit))].reset_index(drop=True)
