"""A few curves with their fits, small enough to store, so that the report needs no raw files."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets.mechanics.fitting import trace_file
from screening_assets.mechanics.options import FitOptions

_COLUMNS = ["source", "status", "reason", "curve", "hold", "time_s", "force_n", "fit_n"]
_FILES_PER_PLATE = 24
_MIN_FILES_PER_FOLDER = 2
_HOLDS_SEARCHED = 64


def trace_examples(folder: Path, fits: pd.DataFrame, options: FitOptions) -> pd.DataFrame:
    """Measured and fitted force for evenly spread files of each subfolder, and for one file of each other status."""
    traces = []
    for source, status in _choose(fits):
        for row, trace in islice(trace_file(folder / source, options), _HOLDS_SEARCHED):
            if trace is not None and row["status"] == status:
                traces += [(source, *(row[name] for name in _COLUMNS[1:5]), *point) for point in np.array(trace).T[::2]]
                break
    return pd.DataFrame(traces, columns=_COLUMNS)


def _choose(fits: pd.DataFrame) -> list[tuple[str, str]]:
    held = fits.loc[fits["hold"].notna(), ["source", "status"]].drop_duplicates().sort_values(["source", "status"])
    chosen = list(held[held["status"] != "ok"].drop_duplicates("status").itertuples(index=False, name=None))
    folders: dict[str, list[str]] = {}
    for source in held.loc[held["status"] == "ok", "source"]:
        folders.setdefault(source.rpartition("/")[0], []).append(source)
    for sources in folders.values():
        count = min(max(_FILES_PER_PLATE // len(folders), _MIN_FILES_PER_FOLDER), len(sources))
        chosen += [(sources[number * len(sources) // count], "ok") for number in range(count)]
    return chosen
