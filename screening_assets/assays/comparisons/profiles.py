"""An assay's items as a profile for each well or dish."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from screening_assets.stats.baseline import match_scans
from screening_assets.stats.grouping import CONDITION, group_rows, look_up, members
from screening_assets.stats.profiles import Profiles, condition_profiles
from screening_assets.stats.replicates import replicate_ids

KEYS = ["plate", *CONDITION, "role"]


def replicate_medians(items: pd.DataFrame, features: Sequence[str], *, last_only: bool = False) -> Profiles:
    """The median of each feature over each replicate's usable items, at every time or only at the plate's last.

    The keys are those of `KEYS`, and the `source` of the replicate's first item.
    """
    keys = items.drop(columns=list(features))
    usable = ((keys["status"] == "ok") & keys["role"].notna() & (keys["role"] != "blank")).to_numpy()
    if last_only:
        usable = usable & ~(keys["time_h"] < keys["time_h"][usable].max()).to_numpy()
    keys, values = keys[usable], items[list(features)].to_numpy(np.float32)[usable]
    replicate = replicate_ids(keys)
    first = np.unique(replicate, return_index=True)[1]
    medians = values[first] if len(first) == len(keys) else pd.DataFrame(values).groupby(replicate).median().to_numpy()
    return Profiles(keys.iloc[first][[*KEYS, "source"]].reset_index(drop=True), medians, list(features))


def active_profiles(wells: Profiles, active: pd.DataFrame) -> Iterator[Profiles]:
    """For each group with two active treatments, the profiles of the doses that are `active` at any time."""
    wells = Profiles(wells.keys.assign(time_h=match_scans(wells.keys)), wells.values, wells.features)
    for rows in members(group_rows(wells.keys, ["group"])[0], 0):
        conditions = condition_profiles(wells.take(rows))
        conditions = conditions.take(np.flatnonzero(look_up(conditions.keys, active, CONDITION[:-1]) >= 0))
        if len(group_rows(conditions.keys, ["treatment"])[1]) > 1:
            yield conditions
