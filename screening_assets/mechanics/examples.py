"""A few curves with their fits, small enough to store, so that the report needs no raw files."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets.mechanics.fitting import fit_curves
from screening_assets.mechanics.options import FitOptions

_KEYS = ["source", "status", "reason", "curve", "hold"]
_VALUES = ["time_s", "indentation_m", "force_n", "hertz_n", "power_n", "fit_n"]
_FILES_PER_PLATE = 24
_MIN_FILES_PER_FOLDER = 2
_CURVES_SEARCHED = 64


def trace_examples(folder: Path, fits: pd.DataFrame, options: FitOptions) -> pd.DataFrame:
    """Measured and fitted force for evenly spread files of each subfolder, and for one file of each other status.

    `fits` has the `source` and the `status` of each curve.
    """
    traces = []
    for source, status in _choose(fits):
        for row, holds, trace in islice(fit_curves(folder / source, options), _CURVES_SEARCHED):
            if row["status"] == status and (columns := trace()):
                keys = source, status, row["reason"], row["curve"], holds[0]["hold"]
                traces += [(*keys, *point) for point in np.array([columns[name] for name in _VALUES]).T[::2]]
                break
    return pd.DataFrame(traces, columns=[*_KEYS, *_VALUES])


def _choose(fits: pd.DataFrame) -> list[tuple[str, str]]:
    files = fits[["source", "status"]].drop_duplicates().sort_values(["source", "status"])
    chosen = list(files[files["status"] != "ok"].drop_duplicates("status").itertuples(index=False, name=None))
    folders: dict[str, list[str]] = {}
    for source in files.loc[files["status"] == "ok", "source"]:
        folders.setdefault(source.rpartition("/")[0], []).append(source)
    for sources in folders.values():
        count = min(max(_FILES_PER_PLATE // len(folders), _MIN_FILES_PER_FOLDER), len(sources))
        chosen += [(sources[number * len(sources) // count], "ok") for number in range(count)]
    return chosen
