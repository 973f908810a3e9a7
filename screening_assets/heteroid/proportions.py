"""Cluster proportions across plates: their intervals, and their differences from controls and from each other."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.heteroid.binomial import Sample, compare_shares, share_interval
from screening_assets.stats.grouping import group_rows, look_up, members, values_at

MAX_PAIRWISE = 30
_KEY = [*stats.CONDITION, "level", "cluster"]
_DIFFERENCE = ["difference", "difference_low", "difference_high", "p_value"]
_OTHER = ["other_treatment", "other_dose", "other_unit"]


def estimate_proportions(counts: pd.DataFrame) -> pd.DataFrame:
    """Combine the plates' `count_clusters` into a row per condition, level and cluster.

    Gives the proportion with its 95% interval, and its difference from the comparator on the plates that hold both.
    """
    records = []
    for rows in _grouped(counts, [*_KEY, "role"]):
        samples = tuple(sorted(_own(row) for row in rows if row["n"]))
        pairs = [(_own(row), _comparator(row)) for row in rows if row["n"] and row["comparator_n"]]
        hits, n = sum(sample.hits for sample in samples), sum(sample.n for sample in samples)
        record = {name: rows[0][name] for name in (*_KEY, "role", "comparator")} | {"count": hits, "n": n}
        if n:
            record |= dict(zip(("proportion_low", "proportion_high"), share_interval(samples), strict=True))
            record |= {"proportion": hits / n} | _difference(pairs)
        if pairs:
            record["comparator_proportion"] = sum(b.hits for _, b in pairs) / sum(b.n for _, b in pairs)
        elif not n:
            record["reason"] = "No spheroid of this condition has a cluster at this level."
        elif record["role"] != "control":
            reasons = (row["reason"] for row in rows if isinstance(row["reason"], str))
            record["reason"] = next(reasons, "No spheroid of the comparator has a cluster at this level.")
        records.append(record)
    columns = [*_KEY, "role", "count", "n", "proportion", "proportion_low", "proportion_high", "comparator"]
    return pd.DataFrame(records, columns=[*columns, "comparator_proportion", *_DIFFERENCE, "reason"])


def add_roundest_shares(effects: pd.DataFrame, proportions: pd.DataFrame) -> pd.DataFrame:
    """Give each condition of `effects` the share of cluster 1, in itself and in its comparator."""
    roundest = proportions[(proportions["level"] == 1) & (proportions["cluster"] == 1)]
    positions = look_up(effects, roundest, stats.CONDITION)
    own, comparator = values_at(roundest, ["proportion", "comparator_proportion"], positions)
    return effects.assign(roundest_share=own, comparator_roundest_share=comparator)


def compare_treatments(counts: pd.DataFrame) -> pd.DataFrame:
    """Compare the cluster proportions of conditions of different treatments that share a plate, group and time.

    Where a group and time has more than `MAX_PAIRWISE` conditions, each is compared with all other treatments pooled.
    """
    records = []
    treated = counts[(counts["role"] != "control") & (counts["n"] > 0)]
    treated = treated.assign(arm=group_rows(treated, ["treatment", "dose", "unit"])[0])
    for rows in _grouped(treated, ["group", "time_h", "level", "cluster"]):
        conditions: dict[int, dict[str, dict[str, Any]]] = defaultdict(dict)
        for row in rows:
            conditions[row["arm"]][row["plate"]] = row
        arms = [conditions[key] for key in sorted(conditions)]
        records += _pairwise(arms) if len(arms) <= MAX_PAIRWISE else _against_the_rest(arms, rows)
    table = pd.DataFrame(records, columns=[*stats.CONDITION, *_OTHER, "level", "cluster", *_DIFFERENCE])
    return table.assign(q_value=stats.adjust_fdr(table["p_value"].to_numpy(float)))


def _pairwise(arms: list[dict[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    records = []
    for first, second in combinations(arms, 2):
        plates = sorted(first.keys() & second.keys())
        if plates and first[plates[0]]["treatment"].casefold() != second[plates[0]]["treatment"].casefold():
            other = {name: second[plates[0]][name.removeprefix("other_")] for name in _OTHER}
            records.append(first[plates[0]] | other | _difference([(_own(first[p]), _own(second[p])) for p in plates]))
    return records


def _against_the_rest(arms: list[dict[str, dict[str, Any]]], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    totals: dict[tuple[str, str | None], np.ndarray] = defaultdict(lambda: np.zeros(3))
    for row in rows:
        for treatment in (None, row["treatment"]):
            totals[row["plate"], treatment] += row["count"], row["n"], row["n"] * row["design_effect"]
    records = []
    for arm in arms:
        pairs = []
        for plate, row in arm.items():
            hits, n, weighted = totals[plate, None] - totals[plate, row["treatment"]]
            if n:
                pairs.append((_own(row), Sample(int(hits), int(n), round(weighted / n, 9))))
        if pairs:
            records.append(row | _difference(pairs))
    return records


def _grouped(counts: pd.DataFrame, columns: Sequence[str]) -> list[list[dict[str, Any]]]:
    counts = counts.sort_values("plate", kind="stable")
    groups, first = group_rows(counts, columns)
    rows = counts.to_dict("records")
    return [[rows[position] for position in inside] for inside in members(groups, len(first))]


def _own(row: dict[str, Any]) -> Sample:
    return Sample(int(row["count"]), int(row["n"]), row["design_effect"])


def _comparator(row: dict[str, Any]) -> Sample:
    return Sample(int(row["comparator_count"]), int(row["comparator_n"]), row["comparator_design_effect"])


def _difference(pairs: list[tuple[Sample, Sample]]) -> dict[str, float]:
    return dict(zip(_DIFFERENCE, compare_shares(tuple(pairs)), strict=True)) if pairs else {}
