"""The work done on single curve files. It is the same in this process, in another and on a Dask worker."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from screening_assets.assays.afm.curve_tables import CURVE_FITS, FITTED, MAXWELL_FITS, SHORTENED_FITS
from screening_assets.mechanics.options import FitOptions
from screening_assets.study.reading import stack
from screening_assets.study.schema import Table

_ROWS_PER_FRAME = 1024


def inspect_curves(files: Sequence[tuple[str, Path]]) -> pd.DataFrame:
    """What each file's header says of its curves."""
    from screening_assets.ingest.curves import describe_file

    rows = []
    for source, path in files:
        rows += [row | {"source": source, "size_bytes": path.stat().st_size} for row in describe_file(path)]
    return pd.DataFrame(rows)


def fit_curves(
    files: Sequence[tuple[str, Path, tuple[float, ...]]], *, options: FitOptions
) -> dict[Table, pd.DataFrame]:
    """The rows of each of `FITTED`. Each file comes with the shorter pauses over which it is fitted too."""
    from screening_assets import mechanics

    rows = {table: _Rows() for table in FITTED}
    for source, path, shorter_s in files:
        for fit in mechanics.fit_curves(path, options):
            rows[CURVE_FITS].add([fit.row], source=source)
            rows[MAXWELL_FITS].add(fit.holds, source=source)
        for length_s in (each for each in shorter_s if each < (options.hold_s or math.inf)):
            for fit in mechanics.fit_curves(path, replace(options, hold_s=length_s)):
                power_law = {name: fit.row[name] for name in ("e_power_pa", "fluidity")}
                rows[SHORTENED_FITS].add(fit.holds, source=source, hold_s=length_s, **power_law)
    return {table: found.frame(table) for table, found in rows.items()}


class _Rows:
    """Packs rows into frames as they come, since a force map has too many to keep as dictionaries."""

    def __init__(self) -> None:
        self._frames: list[pd.DataFrame] = []
        self._loose: list[dict[str, Any]] = []

    def add(self, rows: list[dict[str, Any]], **shared: Any) -> None:
        self._loose += [row | shared for row in rows]
        if len(self._loose) >= _ROWS_PER_FRAME:
            self._frames.append(pd.DataFrame(self._loose))
            self._loose = []

    def frame(self, table: Table) -> pd.DataFrame:
        names = [column.name for column in table.columns if column.name != "plate"]
        return stack([*self._frames, pd.DataFrame(self._loose)]).reindex(columns=names)
