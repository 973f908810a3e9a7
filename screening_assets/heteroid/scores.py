"""The continuous scores on which spheroid hits are called. They depend on no other plate and need no clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.heteroid.features import SIZES, length_units, transform

_AREAS = SIZES[:3]
# Keeps the logarithm from magnifying pixel noise among spheroids that are all but perfect discs.
_DISRUPTION_FLOOR = 0.15


def score_spheroids(items: pd.DataFrame) -> pd.DataFrame:
    """Each spheroid's `shape`, which rises as it departs from one solid disc, and its `log_area`.

    Both are made from whichever features there are. Sizes in a unit other than the plate's commonest are left out.
    """
    values = transform(items)
    elongation = (1 - np.exp(-values["aspect_ratio"])).fillna(1 - np.sqrt((1 - values["eccentricity"] ** 2).clip(0)))
    departures = [
        1 - values["circularity"].fillna(values["actual_circularity"]).fillna(values["extent"] / (np.pi / 4)),
        1 - values["solidity"],
        elongation / 2,
        1 - np.exp(values["actual_area"] - values["area"]),
        (values["n_colonies"] - np.log(2)) / 2,
    ]
    disruption = pd.concat(departures, axis=1).clip(lower=0).sum(axis=1, min_count=1)

    # A spheroid in pieces has not shrunk, so all its colonies count where they were measured.
    total_area = items.reindex(columns=["total_area"])["total_area"].astype(float)
    log_area = np.log(total_area.where(total_area > 0))
    for name in SIZES:
        log_area = log_area.fillna(values[name] * (1 if name in _AREAS else 2))
    units = length_units(items).where(log_area.notna())
    usual = units.groupby(items["plate"]).transform(lambda plate: next(iter(plate.mode()), None))
    return pd.DataFrame({"shape": np.log(_DISRUPTION_FLOOR + disruption), "log_area": log_area.where(units == usual)})


def summarise_plate(
    items: pd.DataFrame, *, cluster: pd.Series | None = None, further: Sequence[str] = (), count_objects: bool = False
) -> pd.DataFrame:
    """The table of replicates that `stats.compare_plate` tests.

    The hit test is on `shape`, `log_area`, any `further` columns and, with `count_objects`, on `log_count`, from the
    objects per image. With each spheroid's `cluster`, `roundest_share` is added, for dose-response only.
    """
    scored = items.assign(**score_spheroids(items))
    # A change of size is what a few single-spheroid wells can show, so it gets the larger share of the test.
    readouts = [stats.Readout("shape"), stats.Readout("log_area", weight=2)]
    readouts += [stats.Readout(name, weight=1 / len(further)) for name in further]
    if count_objects:
        replicate = stats.replicate_ids(items)
        objects = items["status"].isin(["ok", "on_border"])
        images = items["source"].where(objects | (items["status"] == "empty")).groupby(replicate).transform("nunique")
        scored["log_count"] = np.log1p(objects.groupby(replicate).transform("sum") / images.where(images > 0))
        readouts.append(stats.Readout("log_count", per_replicate=True))
    if cluster is not None:
        scored["roundest_share"] = (cluster.astype("Int64") == 1).to_numpy(float, na_value=np.nan)
        readouts.append(stats.Readout("roundest_share", weight=0))
    return stats.summarise_replicates(scored, readouts)
