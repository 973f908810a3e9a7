"""Comparing like with like. A cell's apparent mechanics depend on how hard, how fast and how long it was pressed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.mechanics.options import CURVE_PROPERTIES, PROPERTIES
from screening_assets.stats.grouping import MAD_TO_SD, floats, group_rows, median

PROTOCOL_TEXTS, PROTOCOL_NUMBERS = ("tip", "pause"), ("speed_m_s", "load_n", "pause_s", "spring_constant_n_m")
FROM_PAUSE = (*PROPERTIES[1:], *CURVE_PROPERTIES[1:])
"""The properties that depend on the pause's length."""
COVERAGE = 0.8
"""The share of a condition's cells that must have a property for it to be compared."""

# The largest ratios that still count as one setting.
_SAME_LENGTH, _SAME_SPEED, _SAME_LOAD, _SAME_DEPTH = 1.05, 1.2, 1.3, 1.15
# Standard deviations of natural logarithms.
_PRECISE_SD, _LOOSEST_LOAD_SD, _INDISTINCT_SD = 0.08, 0.3, 0.02
_SHORTEST_PAUSE_S, _MOST_LENGTHS, _FEWEST_CURVES = 0.05, 4, 3
_OF_BOTH_ARMS = [name for name in PROPERTIES if name not in ("indentation_m", "e_inf_pa", "e_inst_pa")]
_CURVE = ["plate", "source", "curve"]
_ROUND_NUMBERS = np.log10([1, 1.5, 2, 3, 5, 7, 10])


def shorter_holds(curves: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """For each `source` of a plate's curves, the shorter pauses that others have, over which it must be fitted too.

    A length counts if three curves have it or half of a folder's do, so that a hold that was broken off does not.
    """
    sources, lengths_s = curves["source"].to_numpy(), pd.Series(floats(curves, "pause_s"))
    folders = [source.rpartition("/")[0] for source in sources]
    usual = lengths_s == lengths_s.groupby(np.array(folders)).transform("quantile", 0.5, "lower")
    found = lengths_s[lengths_s >= _SHORTEST_PAUSE_S]
    shared: list[float] = []
    while len(found) and len(shared) < _MOST_LENGTHS:
        alike = found <= found.min() * _SAME_LENGTH
        if alike.sum() >= _FEWEST_CURVES or usual[alike.index[alike]].any():
            shared.append(float(f"{found[alike].median():.3g}"))
        found = found[~alike]
    longest = lengths_s.groupby(sources).max()
    return {str(name): tuple(each for each in shared if each * _SAME_LENGTH < own) for name, own in longest.items()}


def join_fits(holds: pd.DataFrame, curves: pd.DataFrame, shortened: pd.DataFrame) -> pd.DataFrame:
    """A row per hold with its curve's fits, all over the pause that its plate's conditions share.

    A row is usable if its curve or its hold is. A supplied table has no rows in `curves`.
    """
    fits = _usable_only(holds.reset_index(drop=True))
    if curves.empty:
        return fits
    added = [*CURVE_PROPERTIES, *PROTOCOL_TEXTS, *PROTOCOL_NUMBERS]
    curve = _matched(fits, curves, _CURVE)
    # A stored plate may have holds from before curves were fitted, and a supplied table its own Hertz modulus.
    fits = fits.assign(**{name: curve[name].where(curve[name].notna(), fits.get(name)) for name in added})
    stands = (fits["status"] == "ok") | curve["status"].isna()
    fits = fits.assign(
        **{name: fits[name].where(stands, curve[name]) for name in ("status", "reason", "indentation_m")}
    )
    return _over_shared_pause(fits, _usable_only(shortened))


def _usable_only(holds: pd.DataFrame) -> pd.DataFrame:
    """A failed fit still reports its τ, and a lone arm is neither the fast nor the slow one."""
    holds = holds.reindex(columns=list(dict.fromkeys([*holds, *PROPERTIES, "arms", "hold_s"])))
    whole = (holds["status"] == "ok").to_numpy() & ~(floats(holds, "arms") < 2)
    return holds.assign(**{name: np.where(whole, floats(holds, name), np.nan) for name in _OF_BOTH_ARMS})


def _matched(rows: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each of `rows`, the first row of `other` with its keys."""
    numbers = dict.fromkeys({"curve", "hold"}.intersection(keys), float)
    return rows[keys].astype(numbers).merge(other.astype(numbers).drop_duplicates(keys), how="left", on=keys)


def _over_shared_pause(fits: pd.DataFrame, shortened: pd.DataFrame) -> pd.DataFrame:
    pause_s = floats(fits, "pause_s")
    compared = pd.Series(np.where((fits["status"] == "ok") & (fits["role"] != "blank"), pause_s, np.nan))
    condition = group_rows(fits, ["plate", *stats.CONDITION, "role"])[0]
    of_most = compared.groupby(condition).transform("quantile", 1 - COVERAGE, "lower")
    shared_s = of_most.groupby(fits["plate"]).transform("min")
    length_s = np.where(np.isnan(floats(fits, "hold_s")), pause_s, floats(fits, "hold_s"))
    unlike = np.abs(np.log(length_s / shared_s.to_numpy())) > np.log(_SAME_LENGTH)
    if unlike.any():
        wanted_s = shortened["plate"].map(shared_s.groupby(fits["plate"]).first()).to_numpy(float)
        fitting = shortened[np.abs(np.log(floats(shortened, "hold_s") / wanted_s)) <= np.log(_SAME_LENGTH)]
        cut = _matched(fits, fitting, [*_CURVE, "hold"]).reindex(columns=FROM_PAUSE)
        fits = fits.assign(**{name: np.where(unlike, floats(cut, name), floats(fits, name)) for name in FROM_PAUSE})
    return fits.assign(pause_s=np.where(np.isnan(pause_s), np.nan, shared_s))


def name_protocols(cells: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Words for each cell's approach, and for its approach and pause. Within a plate, like protocols get equal words.

    A cell without a modulus shows no protocol, and takes that of its dish, its condition or else its controls.
    """
    cells = cells.reindex(columns=list(dict.fromkeys([*cells, *PROTOCOL_TEXTS, *PROTOCOL_NUMBERS, "indentation_m"])))
    named = pd.DataFrame(None, cells.index, ["approach", "whole"], object)
    for _, plate in cells[cells["tip"].notna() & cells["load_n"].notna()].groupby("plate", dropna=False):
        speeds = _in_words(floats(plate, "speed_m_s") * 1e6, "at {} µm/s", gap=_SAME_SPEED)
        approaches = [
            " ".join(filter(None, words)) for words in zip(plate["tip"], speeds, _setpoints(plate), strict=True)
        ]
        pauses = map(_pause_in_words, plate["pause"], floats(plate, "pause_s"))
        named.loc[plate.index] = [
            (words, f"{words}, with {pause}") for words, pause in zip(approaches, pauses, strict=True)
        ]
    everyone = pd.Series(True, cells.index)
    for lenders, group in (
        (everyone, stats.replicate_ids(cells)),
        (everyone, group_rows(cells, ["plate", *stats.CONDITION])[0]),
        (cells["role"] == "control", group_rows(cells, ["plate", "group"])[0]),
    ):
        named = named.where(named.notna(), named.where(lenders, axis=0).groupby(group).transform("first"))
    return named["approach"], named["whole"]


def _pause_in_words(kind: str | None, length_s: float) -> str:
    return f"a {kind} of {_rounded(length_s)} s" if length_s > 0 else "no pause"


def _setpoints(cells: pd.DataFrame) -> list[str]:
    """Words for how hard each cell was pressed.

    Files seldom say whether the approach ended at a force, a depth or a height. It is whichever varies least within the
    conditions, and the other two follow from the cells' stiffness. A ramp of fixed length sets none of them.
    """
    load_n, indentation_m = floats(cells, "load_n"), floats(cells, "indentation_m")
    travel_m = indentation_m + load_n / floats(cells, "spring_constant_n_m")
    candidates = (
        ("to {} nN", load_n * 1e9, _SAME_LOAD, _LOOSEST_LOAD_SD),
        ("to a depth of {} µm", indentation_m * 1e6, _SAME_DEPTH, _PRECISE_SD),
        ("to {} µm past the contact", travel_m * 1e6, _SAME_DEPTH, _PRECISE_SD),
    )
    condition, dish = group_rows(cells, [*stats.CONDITION, "role"])[0], stats.replicate_ids(cells)
    found = []
    for words, values, gap, loosest in candidates:
        logs = np.log(np.where(values > 0, values, np.nan))
        spread = MAD_TO_SD * float(np.median(np.nan_to_num(np.abs(logs - _medians(logs, condition)))))
        # A noisy setpoint can be told only from a whole dish.
        typical = logs if spread <= _PRECISE_SD else _medians(logs, dish)
        found.append((spread, loosest, _in_words(np.exp(typical), words, gap=gap)))
    least = min(spread for spread, _, _ in found)
    fixed = [words for spread, loosest, words in found if spread <= min(least + _INDISTINCT_SD, loosest)]
    return min(fixed, key=lambda words: len(set(words)), default=[""] * len(cells))


def _medians(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return median(groups, values, int(groups.max()) + 1)[groups]


def _in_words(values: np.ndarray, template: str, *, gap: float) -> list[str]:
    """Values fall into groups wherever one is `gap` times the next. Each is named after its group's median."""
    known = np.sort(values[values > 0])
    groups = np.split(known, np.flatnonzero(known[1:] > gap * known[:-1]) + 1) if len(known) else []
    names = _distinct_names(float(np.median(group)) for group in groups)
    places = np.searchsorted([group[-1] for group in groups], values)
    return [template.format(names[place]) if value > 0 else "" for value, place in zip(values, places, strict=True)]


def _distinct_names(values: Iterable[float]) -> list[str]:
    """Round numbers where those tell the values apart, so that other plates with the same protocol agree."""
    values = list(values)
    logs = np.log10(values)
    nearest = _ROUND_NUMBERS[np.abs(logs[:, None] % 1 - _ROUND_NUMBERS).argmin(axis=1)] + np.floor(logs)
    names = [f"about {_rounded(10**log)}" for log in nearest]
    return names if len(set(names)) == len(names) else [_rounded(value) for value in values]


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
