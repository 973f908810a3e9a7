"""What the report's look-up shows of each treatment and plate."""

from typing import Any

import numpy as np
import pandas as pd

from screening_assets.report.labels import condition_name
from screening_assets.report.results import AssayResults
from screening_assets.report.summary import records
from screening_assets.stats.grouping import CONDITION, group_rows

MOST_ROWS = 10_000
"""Of each of an assay's two lists. Beyond that the earlier time points, then the last plates, are left to SQL."""

_MOST_READOUTS = 8


def well_list(results: AssayResults) -> dict[str, Any]:
    """Each well or dish at each time, with its scores on the readouts that weigh most."""
    replicates = results.stored("replicates")
    well, first = group_rows(replicates, ["plate", "time_h", "replicate_id", *CONDITION[:-1], "role"])
    readouts = replicates.sort_values("weight", ascending=False, kind="stable")["readout"].unique()[:_MOST_READOUTS]
    column = pd.Index(readouts).get_indexer(replicates["readout"])
    scores = np.full((len(first), len(readouts)), np.nan)
    scores[well[column >= 0], column[column >= 0]] = replicates["score"].to_numpy()[column >= 0]
    wells = replicates.iloc[first].reset_index(drop=True).assign(n=replicates["n"].groupby(well).max())
    kept = _kept(wells)
    rows = [
        [*_about(row), row["replicate_id"], row["role"], row["n"], *map(_rounded, values)]
        for row, values in zip(records(wells.iloc[kept]), scores[kept], strict=True)
    ]
    header = ["Plate", "Treatment", "Condition", "Well or dish", "Role", "Items", *readouts]
    return {"header": header, "rows": rows, "omitted": len(wells) - len(rows)}


def file_list(results: AssayResults) -> dict[str, Any]:
    """Each file, with how much of it was usable and its overlay."""
    items = results.measured
    items = items.loc[items["file"].notna(), ["plate", "source", "file", "well", "status", *CONDITION]]
    source, first = group_rows(items, ["plate", "source"])
    usable = np.bincount(source, items["status"] == "ok", len(first)).astype(int)
    files = items.iloc[first].assign(usable=usable)
    rows = [
        [
            *_about(row),
            row["well"],
            row["file"],
            row["usable"],
            "ok" if row["usable"] else row["status"],
            row["overlay"],
        ]
        for row in records(results.with_overlays(files.iloc[_kept(files)]))
    ]
    header = ["Plate", "Treatment", "Condition", "Well", "File", "Usable", "Status", "Overlay"]
    return {"header": header, "rows": rows, "omitted": len(files) - len(rows)}


def _kept(rows: pd.DataFrame) -> np.ndarray:
    age = rows.groupby("plate")["time_h"].rank(method="dense", ascending=False).fillna(0)
    return np.sort(np.argsort(age.to_numpy(), kind="stable")[:MOST_ROWS])


def _about(row: dict[str, Any]) -> list[Any]:
    return [row["plate"], row["treatment"], condition_name(row, treatment=False)]


def _rounded(value: float) -> float | None:
    return float(f"{value:.4g}") if np.isfinite(value) else None
