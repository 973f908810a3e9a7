"""From a well's numbers to the scores on which conditions are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from screening_assets.assays.well.settings import WellSettings
from screening_assets.assays.well.words import find_size, plain_words, worth_quoting
from screening_assets.errors import UsageError
from screening_assets.ingest.platemaps.columns import find_header, nearest_header
from screening_assets.stats.grouping import floats, group_rows, median
from screening_assets.stats.readouts import Readout

MOST_TESTED = 12
"""A plate with more measurements holds profiles, which are tested as a whole."""

_OFFSET_SHARES = (0.05, 0.1, 0.2, 0.4)
_NEAR_ZERO = 0.002
_DISTANCE_WEIGHT = 3.0


@dataclass(frozen=True)
class Chosen:
    """The columns of one plate that become readouts, the size first."""

    names: list[str]
    size: str | None
    is_profile: bool


def check_names(headers: Sequence[str], settings: WellSettings) -> None:
    """Refuse a setting that names no column of any plate."""
    for key, names in (("size", [settings.size] if settings.size else []), ("report", settings.report or [])):
        for name in names:
            if not find_header(headers, name):
                raise UsageError(
                    f'study.toml: `{key}` under [well] names "{name}", which no plate has. '
                    f'Did you mean "{nearest_header(headers, name)}"?'
                )


def choose_columns(headers: Sequence[str], settings: WellSettings) -> Chosen:
    """All of a few columns; of a profile, its size and those that are to be quoted."""
    is_profile = len(headers) > MOST_TESTED
    size = (settings.size and find_header(headers, settings.size)) or find_size(headers)
    others = headers
    if is_profile:
        named = [header for name in settings.report or () if (header := find_header(headers, name))]
        others = worth_quoting(headers) if settings.report is None else named
    return Chosen(list(dict.fromkeys([*filter(None, [size]), *others])), size, is_profile)


def _medians(wells: pd.DataFrame, values: np.ndarray, role: str, by: Sequence[str]) -> np.ndarray:
    groups, first = group_rows(wells, by)
    return median(groups, np.where(wells["role"] == role, values, np.nan), len(first))[groups]


def _control_levels(wells: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """For each well, the median of its group's controls at its time or, without any, of the samples."""
    controls, samples = (_medians(wells, values, role, ["group", "time_h"]) for role in ("control", "sample"))
    return np.where(np.isnan(controls), samples, controls)


def net_values(wells: pd.DataFrame, name: str, *, subtract_blanks: bool) -> np.ndarray:
    """One plate's usable values of a column, less its blanks. "Blanks" with half the controls' signal hold cells."""
    values = np.where(wells["status"] == "ok", floats(wells, name), np.nan)
    values[np.isinf(values)] = np.nan
    if subtract_blanks and (wells["role"] == "blank").any():
        blank = _medians(wells, values, "blank", ["time_h"])
        if (np.abs(blank) < _control_levels(wells, values) / 2).any():
            values = values - np.nan_to_num(blank)
    return np.where(wells["role"] == "blank", np.nan, values)


def relative_values(wells: pd.DataFrame, values: np.ndarray) -> tuple[np.ndarray, float]:
    """A plate's finite values as multiples of its lowest positive control level, and that level.

    Without such a level no ratio has a meaning, and every value is given as −∞.
    """
    levels = _control_levels(wells, values)
    level = float(levels[levels > 0].min()) if (levels > 0).any() else np.nan
    finite = values[np.isfinite(values)]
    return finite / level if level > 0 else np.full(len(finite), -np.inf), level


def choose_scale(relative: np.ndarray) -> tuple[str, float]:
    """The transform for a measurement, and its offset as a share of the controls, from all plates' relative values.

    Noise mostly scales with the signal, which calls for a logarithm. Near zero it does not, which calls for an offset.
    """
    # A few failed wells must not change the scale of a campaign.
    lowest = np.quantile(relative, 0.002, method="lower") if len(relative) else 1.0
    if lowest > _NEAR_ZERO and relative.min(initial=1) > 0:
        return "log", 0.0
    share = next((share for share in _OFFSET_SHARES if lowest >= -share / 2), None)
    return ("log", share) if share else ("linear", 0.0)


def score_wells(
    wells: pd.DataFrame, chosen: Chosen, scales: pd.DataFrame, distances: Mapping[str, float], *, subtract_blanks: bool
) -> tuple[pd.DataFrame, list[Readout]]:
    """One plate's wells with a column for each readout in place of their measurements, and those readouts."""
    scale_of = {row.readout.casefold(): row for row in scales.itertuples()}
    scores, readouts = {}, []
    if chosen.is_profile:
        scores["distance"] = np.log(np.maximum(wells["source"].map(distances).to_numpy(float), 1e-6))
        readouts.append(Readout("distance", _DISTANCE_WEIGHT))
    for name in chosen.names:
        scale, is_size = scale_of[name.casefold()], name == chosen.size
        values, offset = net_values(wells, name, subtract_blanks=subtract_blanks and is_size), 0.0
        if scale.transform == "log":
            level = relative_values(wells, values)[1]
            offset = scale.offset_share * (level if level > 0 else 1.0)
            values = np.log(np.maximum(values + offset, offset / 8))
        scores[scale.readout] = values
        measurement, unit = plain_words(scale.readout)
        readouts.append(
            Readout(
                scale.readout,
                float(is_size or not chosen.is_profile),
                measurement=measurement,
                unit=unit,
                transform=scale.transform,
                offset=offset,
                amount=is_size and scale.transform == "log",
            )
        )
    about = wells.loc[:, :"reason"].assign(replicate=np.where(wells["well"].isna(), "replicate", "well"))
    return about.assign(**scores), readouts
