"""From p-values to hits."""

import numpy as np
import pandas as pd
import scipy

from screening_assets.stats.effects import BEFORE, UNEVEN
from screening_assets.stats.grouping import CONDITION, floats, group_rows

FALSE_DISCOVERY_RATE = 0.05


def adjust_fdr(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's q-values. A missing p-value is no test, and stays missing."""
    q_values = np.array(p_values, float)
    if (tested := np.isfinite(q_values)).any():
        q_values[tested] = scipy.stats.false_discovery_control(q_values[tested])
    return q_values


def with_verdicts(tests: pd.DataFrame) -> pd.DataFrame:
    """Add `q_value` and `hit` after `p_value`. What was measured before treatment is no hit, rather than null."""
    q_value = adjust_fdr(floats(tests, "p_value"))
    untested = np.isnan(q_value) & ~tests["reason"].isin((BEFORE, UNEVEN)).to_numpy()
    found, after = tests.copy(), tests.columns.get_loc("p_value") + 1
    found.insert(after, "q_value", q_value)
    found.insert(after + 1, "hit", pd.arrays.BooleanArray(q_value <= FALSE_DISCOVERY_RATE, untested))
    return found


def call_hits(effects: pd.DataFrame) -> pd.DataFrame:
    """Add `q_value` and `hit` to all the conditions of one assay, and put the hits first, strongest on top."""
    hits = with_verdicts(effects)
    strength, hit = np.nan_to_num(floats(hits, "effect"), nan=-1), floats(hits, "hit") == 1
    return hits.iloc[np.lexsort((group_rows(hits, CONDITION)[0], -strength, ~hit))].reset_index(drop=True)
