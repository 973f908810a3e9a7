"""Plate offsets: how far a plate's controls lie from the study's controls of the same group and time."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from screening_assets.heteroid.features import COUNTS
from screening_assets.stats.grouping import fold

_QUANTILES = np.linspace(0, 1, 41)
_FEW_CONTROLS = 5
_CHANCE = 0.005


def describe_controls(items: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """Quantiles of each feature in the controls of each group and hour, with differences between plates taken out."""
    names = [name for name in values if name not in COUNTS and values[name].notna().any()]
    is_control = (items["role"] == "control").to_numpy()
    controls, plates = values.loc[is_control, names], items.loc[is_control, "plate"]
    frames = []
    for (group, time_h), rows in _strata(items[is_control]).items():
        stratum = controls.iloc[rows]
        by_plate = stratum.groupby(plates.iloc[rows])
        centre = stratum.median()
        own_centre = by_plate.transform("median").where(by_plate.transform("count") >= _FEW_CONTROLS).fillna(centre)
        quantiles = (stratum - own_centre + centre).quantile(_QUANTILES)
        # A handful of controls says too little about their spread to call any offset real.
        quantiles.loc[:, stratum.count() < _FEW_CONTROLS] = np.nan
        frames.append(quantiles.rename_axis("quantile").reset_index().assign(group=group or None, time_h=time_h))
    columns = ["group", "time_h", "quantile", *names]
    table = pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    return table.assign(time_h=table["time_h"].astype(float).replace(-np.inf, np.nan))


def remove_offsets(items: pd.DataFrame, values: pd.DataFrame, controls: pd.DataFrame) -> pd.DataFrame:
    """Subtract from each plate as much of its controls' offset as is beyond chance.

    Controls are themselves a mixture of shapes, so the median of a few can lie far from the study's. Subtracting
    that would move every spheroid of the plate. The offset is therefore shrunk, to nothing while it is within the
    range that the median of so many controls takes by chance.
    """
    names = list(controls.columns.intersection(values.columns))
    reference = {key: controls.iloc[rows].sort_values("quantile")[names] for key, rows in _strata(controls).items()}
    is_control = (items["role"] == "control").to_numpy()
    plates = items["plate"].to_numpy()
    corrected = values[names].to_numpy(float, copy=True)
    for key, stratum in _strata(items).items():
        if key not in reference:
            continue
        for plate in pd.unique(plates[stratum]):
            rows = stratum[plates[stratum] == plate]
            own = corrected[rows[is_control[rows]]]
            for j, quantiles in enumerate(reference[key].to_numpy(float).T):
                corrected[rows, j] -= _offset(own[:, j], quantiles)
    return values.assign(**dict(zip(names, corrected.T, strict=True)))


def _offset(own: np.ndarray, quantiles: np.ndarray) -> float:
    own = own[np.isfinite(own)]
    if not len(own) or np.isnan(quantiles).any():
        return 0.0
    centre = quantiles[len(quantiles) // 2]
    offset = np.median(own) - centre
    # The median of n draws falls at a quantile that is Beta((n + 1) / 2, (n + 1) / 2).
    tail = betaincinv((len(own) + 1) // 2, len(own) // 2 + 1, _CHANCE)
    chance = np.interp(tail if offset < 0 else 1 - tail, _QUANTILES, quantiles) - centre
    return float(offset * (1 - (chance / offset) ** 4)) if abs(offset) > abs(chance) else 0.0


def _strata(rows: pd.DataFrame) -> dict[tuple[str, float], np.ndarray]:
    """Row positions by group and hour. Plates are scanned minutes apart, so times are rounded."""
    group = rows["group"].map(fold).astype(object)
    return rows.groupby([group, rows["time_h"].astype(float).round().fillna(-np.inf)]).indices
