"""One row and one sentence for each treatment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.stats.design import CONTROLS, SAMPLES
from screening_assets.stats.dose_response import EFFECT
from screening_assets.stats.effects import ACTED_ALREADY, SIGNIFICANT, UNEVEN
from screening_assets.stats.grouping import CONDITION, floats, fold, look_up, members
from screening_assets.stats.hits import with_verdicts
from screening_assets.stats.words import counted, describe_change, describe_potency, dose_text, number

Row = dict[str, Any]

_KEY = ["treatment", "group"]
_MOST_QUOTED = 3
_NEAR_MISS = 0.2
"""Beyond this q, a treatment's largest change is chance, and its summary gives the size or count instead."""
_AMOUNTS_COUNT = 3
_RATIO_OF_ONE_SD = 0.03
"""Ranks a measurement that has no true zero, and so no ratio, among those that have."""
_NEARLY_AS_LARGE = 0.8
"""The highest dose is the one described, unless its effect is under this share of the largest."""
_POTENCY = ("ec50", "ec50_low", "ec50_high", "ic50")
_NUMBERS = ("dose", "lowest_active_dose", "largest_change_percent", *_POTENCY, "effect", "n", "n_experiments")
_TEXTS = ("unit", "typed_unit", "readout", "measurement", "evidence", "summary")


def summarise_treatments(
    tests: pd.DataFrame,
    hits: pd.DataFrame,
    changes: pd.DataFrame,
    fits: pd.DataFrame,
    *,
    typed_units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Give each treatment of `treatment_tests` that is among the conditions' `hits` its verdict and its `summary`.

    The treatments are corrected for their number by Benjamini and Hochberg's method, and the hits come first, the
    strongest on top. `typed_units` has the molar unit in which a treatment's doses were typed.
    """
    treatments = with_verdicts(tests[look_up(tests, hits, _KEY) >= 0].reset_index(drop=True))
    typed = {fold(name): unit for name, unit in (typed_units or {}).items()}
    hits = hits.assign(position=np.arange(len(hits)), hit=floats(hits, "hit") == 1)
    changes = changes.assign(position=look_up(changes, hits, CONDITION))
    described = ["treatment", "group", "time_h"]
    parts = zip(
        treatments.assign(hit=floats(treatments, "hit") == 1).to_dict("records"),
        _by_treatment(hits, treatments, _KEY),
        _by_treatment(changes, treatments, described),
        _by_treatment(fits[fits["p_value"].notna()], treatments, described),
        strict=True,
    )
    rows = [_describe(*own, typed.get(fold(own[0]["treatment"]))) for own in parts]
    found = treatments.assign(
        **{name: np.array([row.get(name) for row in rows], float) for name in _NUMBERS},
        **{name: np.array([row.get(name) for row in rows], object) for name in _TEXTS},
    )
    strength = np.nan_to_num(floats(found, "effect"), nan=-1)
    order = np.lexsort((-strength, found["p_value"].isna(), floats(found, "hit") != 1))
    return found.iloc[order].reset_index(drop=True)


def add_to_summary(treatments: pd.DataFrame, phrases: Sequence[str | None] | np.ndarray | pd.Series) -> pd.DataFrame:
    """Add a phrase, or nothing for None, to the end of each treatment's summary."""
    summaries = [
        summary if pd.isna(phrase) else f"{summary.removesuffix('.')}; {phrase}."
        for summary, phrase in zip(treatments["summary"], phrases, strict=True)
    ]
    return treatments.assign(summary=np.array(summaries, object))


def _by_treatment(table: pd.DataFrame, treatments: pd.DataFrame, key: list[str]) -> list[list[Row]]:
    owner = look_up(table, treatments, key)
    table, owner = table[owner >= 0], owner[owner >= 0]
    rows = [dict(zip(table, row, strict=True)) for row in zip(*(table[name].tolist() for name in table), strict=True)]
    return [[rows[index] for index in inside] for inside in members(owner, len(treatments))]


def _describe(test: Row, conditions: list[Row], changes: list[Row], fits: list[Row], typed: str | None) -> Row:
    untested = pd.isna(test["p_value"])
    at_time = [row for row in conditions if fold(row["time_h"]) == fold(test["time_h"])] or conditions
    condition = _to_describe(at_time, {change["position"] for change in changes}, test["hit"])
    own = [change for change in changes if change["position"] == condition["position"]]
    clearest = [change for change in own if change["readout"] == condition["readout"]]
    clear = _largest(own) if test["q_value"] <= _NEAR_MISS else []
    quoted = (clear or clearest) if test["hit"] else (clear or _amounts(own) or clearest or own)[:1]
    fit = _potency(quoted, fits) if test["hit"] or untested else None
    lead = next((row for row in [*quoted, *own] if fit is None or row["readout"] == fit["fitted_readout"]), None)
    lead = lead or next(iter(quoted), None)
    percents = [row["change_percent"] for row in changes if lead and row["readout"] == lead["readout"]]
    active = [row["dose"] for row in conditions if row["hit"] and row["dose"] > 0]
    evidence = f"{counted(condition['n'], condition['replicate'])}, {counted(condition['n_experiments'], 'experiment')}"

    phrases = [describe_change(change) for change in quoted]
    if test["hit"] and not phrases:
        phrases = [f"unlike its controls in {str(condition['readout']).replace('_', ' ')}, though no average moved"]
    if fit and (potency := describe_potency(fit, typed)):
        phrases.append(potency)
    if UNEVEN in str(test["reason"]):
        phrases.append("seeded unevenly, which is allowed for")
    if ACTED_ALREADY in str(test["reason"]):
        phrases.append("it may have acted before the first scan")
    where = [] if pd.isna(condition["dose"]) else [dose_text(condition["dose"], condition["unit"], typed)]
    where += [] if pd.isna(condition["time_h"]) else [f"{number(condition['time_h'], 4)} h"]
    opening = ["not tested" if untested else "" if test["hit"] else "no clear effect"]
    opening += [f"at {' and '.join(where)}"] * bool(where and phrases)
    opening += [f"against {condition['comparator']}"] * (condition["comparator"] not in (CONTROLS, SAMPLES))
    opening += [f"({evidence})"] * bool(condition["n_experiments"])
    head = " ".join(filter(None, opening))
    head = f"in {evidence}" if head.startswith("(") else head
    return {
        **{name: condition[name] for name in ("dose", "unit", "effect", "n", "n_experiments")},
        **({name: fit[name] for name in _POTENCY} if fit else {}),
        **({name: lead[name] for name in ("readout", "measurement")} if lead else {}),
        **({"readout": fit["fitted_readout"], "measurement": fit["measurement"]} if fit and fit["measurement"] else {}),
        "typed_unit": typed,
        "lowest_active_dose": min(active, default=None) if test["hit"] else None,
        "largest_change_percent": max((each for each in percents if not np.isnan(each)), key=abs, default=None),
        "evidence": evidence,
        "summary": head[0].upper() + head[1:] + (f": {'; '.join(phrases)}." if phrases else "."),
    }


def _to_describe(conditions: list[Row], compared: set[int], hit: bool) -> Row:
    """The highest dose that was compared, unless a lower one of a hit did clearly more."""
    conditions = sorted(
        conditions, key=lambda row: (row["effect"] >= 0, row["position"] in compared, np.nan_to_num(row["dose"]))
    )
    clear = [row for row in conditions if row["p_value"] <= SIGNIFICANT] if hit else []
    strongest = max((row["effect"] for row in clear if row["effect"] > 0), default=np.inf)
    return next((row for row in reversed(clear) if row["effect"] >= _NEARLY_AS_LARGE * strongest), conditions[-1])


def _amounts(changes: list[Row]) -> list[Row]:
    """Sizes, counts and signals, and losses if there were any."""
    amounts = [row for row in changes if row["amount"] and (row["transform"] != "share" or row["treated"] < 1)]
    return sorted(amounts, key=lambda row: row["transform"] == "share")


def _largest(changes: list[Row]) -> list[Row]:
    """Up to three changes that are significant among the condition's, the most important first."""
    tested = sorted((row for row in changes if row["p_value"] >= 0), key=lambda row: row["p_value"])
    passing = [at for at, row in enumerate(tested, 1) if row["p_value"] <= SIGNIFICANT * at / len(tested)]
    distinct: dict[str, Row] = {}
    for row in sorted(tested[: max(passing, default=0)], key=_importance, reverse=True):
        distinct.setdefault(row["readout"] if pd.isna(row["wording"]) else row["wording"], row)
    return list(distinct.values())[:_MOST_QUOTED]


def _importance(change: Row) -> float:
    """The size of the log ratio, counting for more in what the assay's test weighs more, and in an amount."""
    if change["transform"] == "share":
        size = change["treated"] - change["control"]
    elif np.isnan(change["change_percent"]):
        size = _RATIO_OF_ONE_SD * np.nan_to_num(change["shift"])
    else:
        size = np.log(max(1 + change["change_percent"] / 100, 0.01))
    return abs(size) * (1 + change["weight"]) * (_AMOUNTS_COUNT if change["amount"] else 1)


def _potency(quoted: list[Row], fits: list[Row]) -> Row | None:
    """The fit of the first quoted measurement that has a potency, else the clearest curve, else one with a bound."""
    by_readout = {fit["readout"]: fit for fit in fits}
    candidates = [by_readout[name] for name in (*(row["readout"] for row in quoted), EFFECT) if name in by_readout]
    for names in (("ec50", "ic50"), ("ec50_low", "ec50_high")):
        for fit in candidates:
            if any(fit[name] > 0 for name in names):
                return fit
    return None
