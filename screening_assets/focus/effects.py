"""A condition's test over all its plates, with which of its cells responded and the parameters that moved."""

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.errors import some
from screening_assets.focus.readouts import COUNT
from screening_assets.stats.baseline import SAME_SCAN_H
from screening_assets.stats.effects import SIGNIFICANT
from screening_assets.stats.grouping import floats, group_rows, look_up, mean, members, ratio, text_where, total

ALL_CELLS, SOME_CELLS, FEWER_CELLS, UNCLEAR = "all cells", "sub-population", "fewer cells", "unclear"
FRACTION = ["responding_fraction", "responding_low", "responding_high"]

_MOST_LISTED = 8
_CLEAR_EVIDENCE = 2.0
"""The log likelihood by which a mixture must beat a shift, or a shift a mixture."""
_NEARLY_ALL = 0.9
_MISFIT_SE = 0.02
"""Responders are never exactly a shifted copy of the comparator, which costs a fraction about this much."""
_Z = 1.96


def estimate_effects(contrasts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fit the model to the plates' `contrasts`: a row per condition, and a row per condition and readout.

    Beside the columns of `stats.combine_plates`, a condition gets those of `describe_responses`.
    """
    model = stats.fit_model(contrasts)
    by_readout = stats.readout_effects(model)
    return describe_responses(stats.condition_tests(model), by_readout, contrasts), by_readout


def describe_responses(effects: pd.DataFrame, by_readout: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """Give each significant condition its `response` and the parameters that `moved`.

    A sub-population also gets `responding_fraction`, with `responding_low` and `responding_high`.
    """
    significant, size = floats(effects, "p_value") <= SIGNIFICANT, len(effects)
    moved = np.full(size, None, object)
    if not significant.any():
        return effects.assign(response=moved, **dict.fromkeys(FRACTION, np.nan), moved=moved)
    means = by_readout[by_readout["readout"].str.startswith("mean_")]
    owner = look_up(means, effects, stats.CONDITION)
    columns = [means[name].to_numpy()[owner >= 0] for name in ("readout", "difference", "p_value")]
    for index, rows in enumerate(members(owner[owner >= 0], size)):
        if significant[index]:
            moved[index] = _list_moved(*(column[rows] for column in columns))

    fraction, se, evidence = _mixtures(effects, contrasts)
    fewer = (effects["readout"] == COUNT).to_numpy() & (floats(effects, "difference") < 0)
    response = np.select(
        [fewer, effects["readout"] == COUNT, (fraction >= _NEARLY_ALL) | (evidence < -_CLEAR_EVIDENCE)],
        [FEWER_CELLS, UNCLEAR, ALL_CELLS],
        np.where((evidence > _CLEAR_EVIDENCE) & (fraction > _Z * se), SOME_CELLS, UNCLEAR),
    )
    response = text_where(significant, response)
    limits = np.clip([fraction, fraction - _Z * se, fraction + _Z * se], 0, 1)
    shares = dict(zip(FRACTION, np.where(response == SOME_CELLS, limits, np.nan), strict=True))
    return effects.assign(response=response, **shares, moved=moved)


def _mixtures(effects: pd.DataFrame, contrasts: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each condition's fraction over its plates, that fraction's error, and the summed evidence for a mixture."""
    rows = contrasts[(contrasts["readout"] == COUNT) & contrasts["fraction"].notna()]
    rows = rows.iloc[group_rows(rows, ["plate", *stats.CONDITION])[1]]
    owner, size = look_up(rows, effects, stats.CONDITION), len(effects)
    # The model gives one time to scans of different plates that lie close together.
    series, times = group_rows(effects, ["treatment", "dose", "unit", "group"])[0], floats(effects, "time_h")
    kin = look_up(rows, effects, ["treatment", "dose", "unit", "group"])
    for index in np.flatnonzero((owner < 0) & (kin >= 0)):
        gaps = np.where(series == series[kin[index]], np.abs(times - floats(rows, "time_h")[index]), np.inf)
        owner[index] = gaps.argmin() if gaps.min() <= SAME_SCAN_H else -1
    rows, owner = rows[owner >= 0], owner[owner >= 0]
    fractions, precision = floats(rows, "fraction"), 1 / floats(rows, "fraction_se") ** 2
    weight, plates = floats(rows, "n"), np.bincount(owner, minlength=size)
    fraction, share = mean(owner, fractions, size, weight), weight / total(owner, weight, size)[owner]
    scatter = ratio(plates * total(owner, (share * (fractions - fraction[owner])) ** 2, size), plates - 1.0)
    se = np.sqrt(np.fmax(total(owner, share**2 / precision, size), scatter) + _MISFIT_SE**2)
    return fraction, se, total(owner, floats(rows, "mixture_evidence"), size)


def _list_moved(names: np.ndarray, difference: np.ndarray, p_value: np.ndarray) -> str | None:
    found = np.flatnonzero(stats.adjust_fdr(p_value) <= SIGNIFICANT)
    found = found[np.argsort(p_value[found], kind="stable")]
    moved = (f"{names[i].removeprefix('mean_')} {'↑' if difference[i] > 0 else '↓'}" for i in found)
    return some(moved, _MOST_LISTED) or None


def say_responses(hits: pd.DataFrame, treatments: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Leave a response to the conditions that are hits, and say it in the summaries of their treatments."""
    hit = floats(hits, "hit") == 1
    hits = hits.assign(
        **{name: text_where(hit, hits[name].to_numpy()) for name in ("response", "moved")},
        **{name: np.where(hit, floats(hits, name), np.nan) for name in FRACTION},
    )
    phrases = [
        {
            ALL_CELLS: "all cells moved",
            SOME_CELLS: "{:.0%} of the cells respond ({:.0%} to {:.0%})".format(*shares),
        }.get(response)
        for response, shares in zip(hits["response"], hits[FRACTION].to_numpy(float), strict=True)
    ]
    described = np.where(floats(treatments, "hit") == 1, look_up(treatments, hits, stats.CONDITION), -1)
    return hits, stats.add_to_summary(treatments, np.array([*phrases, None], object)[described])
