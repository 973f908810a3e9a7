"""A plate's cells, arranged by comparator, condition and replicate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.morphology import BOX
from screening_assets.stats.design import CONTROLS, SAMPLES
from screening_assets.stats.grouping import group_rows, members

SAMPLE = [*stats.CONDITION, "role", "unit_space", "is_comparator"]
"""The columns that name a condition of one plate, as it is seen from one unit space."""

_NOT_PARAMETERS = {"object", *BOX, *stats.CONDITION, "plate", "source", "well", "dish", "specimen", "experiment"}
_BULK_WELLS = 48


@dataclass(frozen=True)
class Sample:
    """One condition's wells, as targets or as a comparator. A well is an array of rows, of any status."""

    key: dict[str, Any]
    wells: list[np.ndarray]


@dataclass(frozen=True)
class Stratum:
    """A comparator with the conditions that are compared with it."""

    name: str
    table: str
    """Strata that are tested together: all the plate's controls, or one `versus` at all times."""
    references: list[Sample]
    targets: list[Sample] = field(default_factory=list)

    @property
    def reference_wells(self) -> list[np.ndarray]:
        return [well for sample in self.references for well in sample.wells]

    @property
    def bulk_wells(self) -> list[np.ndarray]:
        """On a library plate, enough of the sample wells to stand for them all."""
        return _some_wells([well for sample in self.targets if sample.key["role"] == "sample" for well in sample.wells])


@dataclass(frozen=True)
class Plate:
    """A plate's annotated cells in a standard order, so that nothing depends on the order they came in."""

    cells: pd.DataFrame
    parameters: list[str]
    values: np.ndarray
    usable: np.ndarray
    strata: list[Stratum]

    def usable_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.usable[rows]]


def arrange(cells: pd.DataFrame) -> Plate:
    """Find one plate's parameters, its usable cells, and what each condition is compared with."""
    if cells["plate"].nunique() > 1:
        raise ValueError("Cells are scored within their plate: pass one plate at a time.")
    numbers = cells["object"].to_numpy(float, na_value=np.nan) if "object" in cells else np.zeros(len(cells))
    cells = cells.iloc[np.lexsort((numbers, group_rows(cells, ["source"])[0]))].reset_index(drop=True)
    ok = (cells["status"] == "ok").to_numpy()
    numeric = [name for name in cells if cells[name].dtype.kind in "fiu" and name not in _NOT_PARAMETERS]
    parameters = [name for name in numeric if cells[name].notna().to_numpy()[ok].any()]
    values = cells[parameters].to_numpy(float, na_value=np.nan)

    _flag(cells, ok & ~np.isfinite(values).all(axis=1), "missing_value", "A parameter of this cell is not a number.")
    if "length_unit" in cells and ok.any():
        units = cells["length_unit"].fillna("")
        usual = units[ok].mode()[0]
        reason = f"Most of the plate is in {usual or 'another unit'}. Set pixel_size_um, so that all of it is."
        _flag(cells, ok & (units != usual).to_numpy(), "other_unit", reason)
    usable = (cells["status"] == "ok").to_numpy()
    return Plate(cells, parameters, values, usable, _strata(cells))


def _flag(cells: pd.DataFrame, rows: np.ndarray, status: str, reason: str) -> None:
    if rows.any():
        cells["status"] = np.where(rows, status, cells["status"])
        cells["reason"] = np.where(rows, reason, cells["reason"])


def _strata(cells: pd.DataFrame) -> list[Stratum]:
    replicate = stats.replicate_ids(cells)
    condition = group_rows(cells, stats.CONDITION)[0]
    columns = {name: cells[name].to_numpy() for name in (*stats.CONDITION, "role")}
    strata: dict[tuple[int, int], Stratum] = {}

    def key_of(row: int) -> dict[str, Any]:
        return {name: column[row] for name, column in columns.items()}

    def sample(rows: np.ndarray, space: str, *, is_comparator: bool, **overrides: str) -> Sample:
        key = key_of(rows[0]) | {"unit_space": space, "is_comparator": is_comparator} | overrides
        return Sample(key, _split(rows, replicate))

    def stratum(rows: np.ndarray, *, controls: bool, bulk: bool = False) -> Stratum:
        identity = (rows.min(), len(rows))
        if identity not in strata:
            key = key_of(rows[0])
            key |= {"treatment": SAMPLES if bulk else CONTROLS, "dose": None} if controls else {}
            name = describe(key)
            references = [sample(own, name, is_comparator=True) for own in _split(rows, condition)]
            if bulk:
                key |= {"unit": None, "role": "control", "unit_space": name, "is_comparator": True}
                references = [Sample(key, _some_wells(_split(rows, replicate)))]
            strata[identity] = Stratum(name, CONTROLS if controls else describe(key | {"time_h": None}), references)
        return strata[identity]

    # Controls are scored even where nothing is compared with them, since quality control looks at them.
    for rows in _split(np.flatnonzero(columns["role"] == "control"), group_rows(cells, ["group", "time_h"])[0]):
        stratum(rows, controls=True)
    for comparison in stats.comparisons(cells):
        if len(comparison.comparator_rows):
            bulk = comparison.comparator == SAMPLES
            found = stratum(comparison.comparator_rows, controls=bulk, bulk=bulk)
            found.targets.append(sample(comparison.rows, found.name, is_comparator=False, role=comparison.key["role"]))
    return list(strata.values())


def _some_wells(wells: list[np.ndarray]) -> list[np.ndarray]:
    return wells[:: max(len(wells) // _BULK_WELLS, 1)]


def _split(rows: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    distinct, numbers = np.unique(groups[rows], return_inverse=True)
    return [rows[positions] for positions in members(numbers, len(distinct))]


def describe(condition: Mapping[str, Any]) -> str:
    """A condition as `versus` would name it, such as `AR-97Q: DHT 0.01 µM`, then its time."""
    group, dose, unit, time_h = (condition[name] for name in ("group", "dose", "unit", "time_h"))
    return (
        ("" if pd.isna(group) else f"{group}: ")
        + condition["treatment"]
        + ("" if pd.isna(dose) else f" {dose:.9g}" + ("" if pd.isna(unit) else f" {unit}"))
        + ("" if pd.isna(time_h) else f", {time_h:.9g} h")
    )
