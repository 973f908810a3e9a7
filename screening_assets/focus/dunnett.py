"""Dunnett's test of each pD value, with wells as the replicates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtr, stdtr

from screening_assets.focus.pds import families, value_columns
from screening_assets.stats import CONDITION
from screening_assets.stats.grouping import group_rows, members, ratio

_NORMAL_NODES, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
# Equal steps in the normal score of the pooled SD reach the far tail, where small p-values come from.
_SCORES = np.linspace(-7, 7, 43)
_SCORE_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def dunnett(control: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each group's difference from the control and its two-sided p-value, adjusted for the groups.

    Arrays have a row per replicate; each column is tested on its own. The integral is by quadrature, so unlike SciPy's
    it is quick and the same every time.
    """
    n = np.array([len(group) for group in groups])
    df = len(control) + n.sum() - len(groups) - 1
    difference = np.array([group.mean(axis=0) for group in groups]) - control.mean(axis=0)
    if df < 1:
        return difference, np.full_like(difference, np.nan)
    variance = sum(len(part) * part.var(axis=0) for part in (control, *groups)) / df
    t = np.abs(ratio(difference, np.sqrt(variance * (1 / n + 1 / len(control))[:, None])))
    alone = 2 * stdtr(df, -t)
    if len(groups) == 1:
        return difference, alone

    bound = t[..., None, None] * np.sqrt(chdtri(df, ndtr(_SCORES)) / df)[:, None]
    inside = 1.0
    for size, count in zip(*np.unique(n, return_counts=True), strict=True):
        shared = size / (size + len(control))
        shift, spread = np.sqrt(shared) * _NORMAL_NODES, np.sqrt(1 - shared)
        inside = inside * (ndtr((shift + bound) / spread) - ndtr((shift - bound) / spread)) ** count
    p_value = (1 - inside) @ (_NORMAL_WEIGHTS / _NORMAL_WEIGHTS.sum()) @ _SCORE_WEIGHTS
    return difference, np.clip(p_value, alone, np.minimum(len(groups) * alone, 1))


def compare_values(relative: pd.DataFrame) -> pd.DataFrame:
    """Test each treatment's doses against their comparator on each plate, on the wells' `relative_pds`.

    Returns a row per plate, condition, `kind` (raw or focused) and `value`, with `difference` and `p_value`.
    """
    wells = relative.loc[relative["draw"].isna()]
    wells = wells.assign(kind=families(wells))
    columns = value_columns(wells)
    values, is_comparator = wells[columns].to_numpy(float), wells["is_comparator"].to_numpy(bool)
    stratum, strata = group_rows(wells, ["plate", "unit_space", "kind"])
    controls = [values[rows[is_comparator[rows]]] for rows in members(stratum, len(strata))]
    condition = group_rows(wells, CONDITION)[0]
    family, first = group_rows(wells, ["treatment", "group"], stratum, is_comparator.astype(int))

    tested: list[int] = []
    results = [np.empty((2, 0, len(columns)))]
    for rows in members(family, len(first)):
        if not is_comparator[rows[0]]:
            doses = [rows[condition[rows] == dose] for dose in np.unique(condition[rows])]
            tested += [dose[0] for dose in doses]
            results.append(np.array(dunnett(controls[stratum[rows[0]]], [values[dose] for dose in doses])))
    difference, p_value = np.concatenate(results, axis=1)
    keys = wells[["plate", *CONDITION, "role", "unit_space", "kind"]].iloc[np.repeat(tested, len(columns))]
    names = np.tile(np.array(columns, object), len(tested))
    table = keys.assign(value=names, difference=difference.ravel(), p_value=p_value.ravel())
    return table.dropna(subset="difference").reset_index(drop=True)
