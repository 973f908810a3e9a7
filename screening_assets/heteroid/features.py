"""Which features each level uses, and the scale on which they are compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets.errors import UsageError
from screening_assets.morphology.spheroids import FEATURES

ROUNDNESS = ("circularity", "extent", "solidity", "eccentricity", "n_colonies")
SIZES = (
    "area",
    "actual_area",
    "convex_area",
    "actual_equivalent_diameter",
    "major_axis_length",
    "minor_axis_length",
    "perimeter",
)
COUNTS = ("n_colonies", "n_holes")
_OUR_COLUMNS = {
    *("level", "cluster", "subcluster", "silhouette", "consistency", "typical_rank", "quantile"),
    *("shape", "log_area", "log_count", "roundest_share"),
}


def transform(items: pd.DataFrame, *, further: Sequence[str] = ()) -> pd.DataFrame:
    """The 15 features and any `further` ones, with sizes, counts and the aspect ratio as logarithms.

    A feature that is absent or impossible, such as an area of 0, is NaN.
    """
    if taken := _OUR_COLUMNS.intersection(further):
        raise UsageError(f"`features` names the column {min(taken)!r}, a name that the results use. Rename the column.")
    values = items.reindex(columns=[*FEATURES, *further]).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        for name in SIZES:
            values[name] = np.log(values[name])
        for name in COUNTS:
            values[name] = np.log1p(values[name])
        # Some programs report long over short, and others short over long.
        values["aspect_ratio"] = np.abs(np.log(values["aspect_ratio"]))
    return values.where(np.isfinite(values))


def length_units(items: pd.DataFrame) -> pd.Series:
    """Each row's unit of length, with "" where it is not known."""
    units = items.reindex(columns=["length_unit"])["length_unit"].astype(object)
    return units.where(units.notna(), "")


def smallest_scale(feature: str) -> float:
    """The spread under which a feature is noise, which standardising must not magnify."""
    return 0.2 if feature in COUNTS else 0.01 if feature in FEATURES else 1e-12


def roundness(values: pd.DataFrame) -> float:
    """How round a cluster is: its circularity, or the best stand-in. Fragments rank just behind whole spheroids."""
    means = values.mean()
    stand_ins = [
        means["circularity"],
        means["solidity"],
        means["extent"],
        -means["eccentricity"],
        -means["aspect_ratio"],
    ]
    fragmented = (values["n_colonies"] > np.log1p(1)).mean()
    return float(next((value for value in stand_ins if not np.isnan(value)), 0.0) - 0.05 * fragmented)
