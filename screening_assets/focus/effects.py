"""A condition's test over all its plates, with the share of cells that responded and the parameters that moved."""

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.errors import some
from screening_assets.focus.readouts import RESPONDING
from screening_assets.stats.grouping import group_rows, members
from screening_assets.stats.hits import FALSE_DISCOVERY_RATE

_MOST_LISTED = 8
_OUTSIDE_THE_BULK = 2.0


def estimate_effects(contrasts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Combine the plates' `contrasts` into a row per condition, and a row per condition and readout.

    Beside the columns of `stats.combine_plates`, a condition gets `responding_fraction` with `responding_low` and
    `responding_high`, and `moved`.
    """
    effects, by_readout = stats.combine_plates(contrasts), stats.combine_readouts(contrasts)
    # Both are in the order of their conditions. Blanks, which may share a condition's name, have no tests.
    owner = group_rows(by_readout, stats.CONDITION)[0]
    rows = members(owner, owner.max(initial=-1) + 1)
    names = by_readout["readout"].to_numpy()
    estimates = by_readout[["difference", "low", "high", "p_value", "bulk_z"]].to_numpy(float)
    tested = np.isfinite(estimates[:, 3])
    responding = np.full((len(effects), 3), np.nan)
    moved = np.full(len(effects), None, object)
    condition = group_rows(effects, stats.CONDITION)[0]
    for index in np.flatnonzero(effects["p_value"].notna()):
        own = rows[condition[index]][tested[rows[condition[index]]]]
        for row in own[names[own] == RESPONDING]:
            responding[index] = np.clip(estimates[row, :3], 0, 1)
        means = own[[name.startswith("mean_") for name in names[own]]]
        moved[index] = _list_moved(names[means], *estimates[means][:, [0, 3, 4]].T)
    columns = dict(zip((RESPONDING, "responding_low", "responding_high"), responding.T, strict=True))
    return effects.assign(**columns, moved=moved), by_readout


def _list_moved(names: np.ndarray, difference: np.ndarray, p_value: np.ndarray, bulk_z: np.ndarray) -> str | None:
    """As with hits, a parameter must be significant after adjustment and, on a library plate, stand out."""
    found = np.flatnonzero((stats.adjust_fdr(p_value) <= FALSE_DISCOVERY_RATE) & ~(np.abs(bulk_z) < _OUTSIDE_THE_BULK))
    found = found[np.argsort(p_value[found], kind="stable")]
    moved = (f"{names[i].removeprefix('mean_')} {'↑' if difference[i] > 0 else '↓'}" for i in found)
    return some(moved, _MOST_LISTED) or None
