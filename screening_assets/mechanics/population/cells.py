"""From holds to cells: one row per cell, with the outliers of each condition flagged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from screening_assets import stats
from screening_assets.ingest.listing import is_curve_file
from screening_assets.mechanics.options import CURVE_PROPERTIES, PROPERTIES
from screening_assets.mechanics.population.protocols import PROTOCOL_NUMBERS, PROTOCOL_TEXTS
from screening_assets.stats.grouping import MAD_TO_SD, floats, group_rows, median, members

MEASURED = (*PROPERTIES, *CURVE_PROPERTIES)
ON_LOG_SCALE = tuple(name for name in MEASURED if name != "fluidity")

_ITEM = [
    "plate",
    "source",
    "file",
    "well",
    "experiment",
    *stats.CONDITION,
    "role",
    "versus",
    "dish",
    "specimen",
    "status",
    "reason",
]
_BOOKKEEPING = frozenset([*_ITEM, *PROTOCOL_TEXTS, *PROTOCOL_NUMBERS, "cell", "holds", "node", "cluster", "distance"])
_PARTS = ("e_inf_pa", "e1_pa", "e2_pa")
_MAY_BE_ZERO = (*_PARTS, "eta1_pa_s", "eta2_pa_s", "fluidity")
_SMALLEST_PART = 0.01
"""A fit cannot tell a modulus below this share of E_inst from zero."""

_OUTLIER_TAIL = 5e-5
_FEWEST_FOR_OUTLIERS = 6
_SUBPOPULATION_SHARE, _SUBPOPULATION_CELLS = 0.05, 3
_MAD_EFFICIENCY = 0.37


def collect_cells(fits: pd.DataFrame, *, further: Sequence[str] = ()) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Take the median of each cell's usable holds, and flag outliers.

    `fits` has a row per hold with its plate map, and any of the properties. `further` names other columns to
    analyse. Within a dish, rows are one cell if they share a `specimen` or, without one, a curve file.

    Returns the cells, and the holds with their `cell`. A cell with no usable hold has the status of its first.
    """
    values = _with_derived(fits, [*MEASURED, *(name for name in further if name not in _BOOKKEEPING)])
    protocol = fits.reindex(columns=PROTOCOL_NUMBERS).astype(float)
    fits = (
        fits.reindex(columns=[*_ITEM, *PROTOCOL_TEXTS, "curve", "hold"])
        .reset_index(drop=True)
        .astype({"reason": object})
    )
    position, first = group_rows(fits, [], stats.replicate_ids(fits), *_identity(fits))
    usable = (fits["status"] == "ok").to_numpy(copy=True)
    for name in values.columns.intersection(MEASURED):
        impossible = usable & (values[name] < 0 if name in _MAY_BE_ZERO else values[name] <= 0).to_numpy()
        fits.loc[impossible, ["status", "reason"]] = "impossible", f"Its {name} is not above zero."
        usable &= ~impossible
    absent = usable & ~np.isfinite(values.to_numpy()).any(axis=1)
    fits.loc[absent, ["status", "reason"]] = "missing", "It has no property that is a finite number."
    usable &= ~absent

    backwards = np.flatnonzero(usable)[::-1]
    first[position[backwards]] = backwards
    cells = fits[_ITEM].iloc[first].reset_index(drop=True)
    for name in PROTOCOL_TEXTS:
        cells[name] = fits[name].where(usable).groupby(position).first()
    cells["cell"] = cells.groupby("plate", dropna=False).cumcount() + 1
    cells["holds"] = np.bincount(position[usable], minlength=len(first))
    for name, column in (*values.items(), *protocol.items()):
        cells[name] = median(position[usable], column.to_numpy()[usable], len(first))
    _flag_outliers(cells)
    return cells, fits.drop(columns=list(PROTOCOL_TEXTS)).assign(cell=cells["cell"].to_numpy()[position])


def label_holds(holds: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Give each usable hold its cell's status and its place on the map."""
    labels = ["status", "reason", "node", "cluster", "distance"]
    of_cell = holds[["plate", "cell"]].merge(cells[["plate", "cell", *labels]], how="left", on=["plate", "cell"])
    usable = (holds["status"] == "ok").to_numpy()
    return holds.assign(**{name: np.where(usable, of_cell[name], holds.get(name, np.nan)) for name in labels})


def properties_of(cells: pd.DataFrame) -> list[str]:
    """The properties that some cell has: the fitted ones in their order, then any others by name."""
    names = [*MEASURED, *sorted(set(cells.columns) - _BOOKKEEPING - set(MEASURED))]
    return [name for name in names if name in cells and np.isfinite(floats(cells, name)).any()]


def measured(cells: pd.DataFrame) -> np.ndarray:
    """Which rows describe cells and may enter statistics. A blank is bare substrate or medium."""
    return (cells["status"].to_numpy() == "ok") & (cells["role"].to_numpy() != "blank")


def log_scale(cells: pd.DataFrame, name: str) -> np.ndarray:
    """The natural logarithm of a fitted property; the fluidity or any other column as it is.

    A part of E_inst counts as at least 1% of it. Any other zero is missing.
    """
    values = floats(cells, name)
    if name not in ON_LOG_SCALE:
        return values
    if name in _PARTS and "e_inst_pa" in cells:
        values = np.maximum(values, np.nan_to_num(_SMALLEST_PART * floats(cells, "e_inst_pa")))
    return np.log(np.where(values > 0, values, np.nan))


def _with_derived(fits: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The named columns, with E_inst and the viscosities worked out where a supplied table has only their parts."""
    values = fits.reindex(columns=list(dict.fromkeys(names))).astype(float).replace([np.inf, -np.inf], np.nan)
    derived = {
        "e_inst_pa": values["e_inf_pa"] + values["e1_pa"] + values["e2_pa"],
        "eta1_pa_s": values["e1_pa"] * values["tau1_s"],
        "eta2_pa_s": values["e2_pa"] * values["tau2_s"],
    }
    for name, value in derived.items():
        values[name] = np.where(values[name].isna(), value, values[name])
    return values


def _identity(fits: pd.DataFrame) -> list[np.ndarray]:
    """Keys that are equal for the rows of one cell."""
    specimen = pd.factorize(fits["specimen"].to_numpy(), sort=True)[0] + 1
    file, names = pd.factorize(fits["file"].to_numpy(), sort=True)
    holds_many_cells = np.array([*(not _is_curve_file(name.lower()) for name in names), True])[file]
    unmarked = specimen == 0
    return [specimen, unmarked * (file + 1), (unmarked & holds_many_cells) * np.arange(1, len(fits) + 1)]


def _is_curve_file(name: str) -> bool:
    """The rows of a supplied table have the table as their file, unless it names their curves."""
    return is_curve_file(name) and not name.startswith("features.")


def _flag_outliers(cells: pd.DataFrame) -> None:
    """Flag within each condition of each plate: a rule over all cells would remove those that a drug stiffened."""
    usable = np.flatnonzero(cells["status"] == "ok")
    condition, first = group_rows(cells.iloc[usable], ["plate", *stats.CONDITION, "role"])
    conditions = [usable[rows] for rows in members(condition, len(first))]
    for name in reversed([name for name in properties_of(cells) if name in ON_LOG_SCALE]):
        logs = log_scale(cells, name)
        finite = [rows[np.isfinite(logs[rows])] for rows in conditions]
        far = [row for rows in finite if len(rows) >= _FEWEST_FOR_OUTLIERS for row in rows[_outlying(logs[rows])]]
        if far:
            cells.loc[far, ["status", "reason"]] = "outlier", f"Its {name} lies far from the rest of its condition."


def _outlying(values: np.ndarray) -> np.ndarray:
    """Beyond about four robust SDs, or more in a small sample, whose SD is uncertain.

    Many cells that lie beyond on one side are a sub-population, and only what lies as far beyond them is flagged.
    """
    offsets = values - np.median(values)
    sd = MAD_TO_SD * np.median(np.abs(offsets))
    fence = -stdtrit(_MAD_EFFICIENCY * len(values), _OUTLIER_TAIL) * sd if sd > 0 else np.inf
    far = np.zeros(len(values), bool)
    for outward in (offsets, -offsets):
        beyond = outward > fence
        if beyond.sum() >= max(_SUBPOPULATION_CELLS, _SUBPOPULATION_SHARE * len(values)):
            beyond = outward > np.median(outward[beyond]) + fence
        far |= beyond
    return far
