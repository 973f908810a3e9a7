"""The continuous scores on which spheroid hits are called. They depend on no other plate and need no clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.heteroid.features import SIZES, length_units, transform

_AREAS = SIZES[:3]
# Keeps the logarithm from magnifying pixel noise among spheroids that are all but perfect discs.
_DISRUPTION_FLOOR = 0.15
_BRIGHTEST = 3
"""A supplied `intensity_mean` above this is a raw grey value, which follows the exposure, and no ratio."""
_PIECES = "in {treated} pieces against {control}"
_ROUNDEST = "{treated} in the roundest cluster against {control}"
_DESCRIBING = (
    stats.Readout("circularity", 0, measurement="circularity"),
    stats.Readout("solidity", 0, measurement="solidity"),
    stats.Readout("log_aspect_ratio", 0, measurement="length over width", transform="log"),
    stats.Readout("n_colonies", 0, measurement="pieces", more=_PIECES, less=_PIECES),
)
"""What `shape` is made of. They say how a spheroid changed, and have no part in the verdict."""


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
    others = items.reindex(columns=["total_area", "diameter", "volume"]).astype(float)
    others = np.log(others.where(others > 0))
    log_area = others["total_area"]
    for name in SIZES:
        log_area = log_area.fillna(values[name] * (1 if name in _AREAS else 2))
    diameter = others["diameter"].fillna((others["volume"] + np.log(6 / np.pi)) / 3)
    log_area = log_area.fillna(2 * diameter + np.log(np.pi / 4))
    units = length_units(items).where(log_area.notna())
    usual = units.groupby(items["plate"]).transform(lambda plate: next(iter(plate.mode()), None))
    return pd.DataFrame({"shape": np.log(_DISRUPTION_FLOOR + disruption), "log_area": log_area.where(units == usual)})


def summarise_plate(
    items: pd.DataFrame, *, cluster: pd.Series | None = None, further: Sequence[str] = (), count_objects: bool = False
) -> pd.DataFrame:
    """The table of replicates that `stats.compare_plate` tests.

    The hit test is on `shape`, `log_area`, `darkness`, any `further` columns, and on the share of images that still
    hold a spheroid or, with `count_objects`, on `log_count`, from the objects per image. With each spheroid's
    `cluster`, `roundest_share` is added, which never makes a hit.
    """
    scored = items.assign(**score_spheroids(items), log_aspect_ratio=transform(items)["aspect_ratio"])
    unit = next(iter(length_units(items)[scored["log_area"].notna()].mode()), "")
    # A change of size is what a few single-spheroid wells can show, so it gets the larger share of the test.
    readouts = [
        stats.Readout("shape"),
        stats.Readout("log_area", 2, measurement="area", unit=unit and f"{unit}²", transform="log", amount=True),
        *(stats.Readout(name, 1 / len(further), measurement=name.replace("_", " ")) for name in further),
    ]
    optional = list(_DESCRIBING)
    if "intensity_mean" in items and not items["intensity_mean"].astype(float).max() > _BRIGHTEST:
        # A logarithm would magnify the camera's offset in spheroids that are nearly black.
        scored = scored.assign(**{"darkness": 1 - items["intensity_mean"].astype(float)} | dict(items[list(further)]))
        optional.append(stats.Readout("darkness", 0.5, measurement="darkness"))
    readouts += [
        each
        for each in optional
        if each.name not in further and each.name in scored and scored[each.name].notna().any()
    ]
    if count_objects:
        replicate = stats.replicate_ids(items)
        objects = items["status"].isin(["ok", "on_border"])
        images = items["source"].where(objects | (items["status"] == "empty")).groupby(replicate).transform("nunique")
        scored["log_count"] = np.log1p(objects.groupby(replicate).transform("sum") / images.where(images > 0))
        count = {"measurement": "spheroids per image", "transform": "log", "offset": 1, "amount": True}
        readouts.append(stats.Readout("log_count", per_replicate=True, **count))  # type: ignore[arg-type]
    else:
        scored, intact = stats.with_loss(scored, lost=["empty"], present=["on_border"], measurement="spheroids left")
        readouts.append(intact)
    if cluster is not None:
        scored["roundest_share"] = (cluster.astype("Int64") == 1).to_numpy(float, na_value=np.nan)
        words = {"measurement": "round spheroids", "transform": "share", "more": _ROUNDEST, "less": _ROUNDEST}
        readouts.append(stats.Readout("roundest_share", 0, **words))  # type: ignore[arg-type]
    return stats.summarise_replicates(scored, readouts)
