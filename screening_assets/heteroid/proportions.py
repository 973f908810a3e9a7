"""Cluster proportions across plates: their intervals, and their differences from controls and from each other."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlog1py, xlogy

from screening_assets import stats

MAX_PAIRWISE = 30
_Z = 1.959964
_KEY = [*stats.CONDITION, "level", "cluster"]
_DIFFERENCE = ["difference", "difference_low", "difference_high", "p_value"]
_OTHER = ["other_treatment", "other_dose", "other_unit"]


class _Sample(NamedTuple):
    """One condition's spheroids on one plate: how many are in the cluster, out of how many."""

    hits: int
    n: int
    design_effect: float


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
            record |= dict(zip(("proportion_low", "proportion_high"), _interval(samples), strict=True))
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
    roundest = {
        _key(row, stats.CONDITION): (row["proportion"], row["comparator_proportion"])
        for row in proportions.to_dict("records")
        if row["level"] == row["cluster"] == 1
    }
    shares = [roundest.get(_key(row, stats.CONDITION), (np.nan, np.nan)) for row in effects.to_dict("records")]
    own, comparator = np.reshape(shares, (-1, 2)).T
    return effects.assign(roundest_share=own, comparator_roundest_share=comparator)


def compare_treatments(counts: pd.DataFrame) -> pd.DataFrame:
    """Compare the cluster proportions of conditions of different treatments that share a plate, group and time.

    Where a group and time has more than `MAX_PAIRWISE` conditions, each is compared with all other treatments pooled.
    """
    records = []
    treated = counts[(counts["role"] != "control") & (counts["n"] > 0)]
    for rows in _grouped(treated, ["group", "time_h", "level", "cluster"]):
        conditions: dict[tuple, dict[str, dict[str, Any]]] = defaultdict(dict)
        for row in rows:
            conditions[_key(row, ["treatment", "dose", "unit"])][row["plate"]] = row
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
                pairs.append((_own(row), _Sample(int(hits), int(n), round(weighted / n, 9))))
        if pairs:
            records.append(row | _difference(pairs))
    return records


def _key(row: dict[str, Any], columns: Sequence[str]) -> tuple:
    """Sortable, and equal for spellings that differ in case, for doses that differ in the last bit and for nulls."""
    return tuple(
        (2, 0.0, value.casefold())
        if isinstance(value := row[name], str)
        else (0, 0.0, "")
        if pd.isna(value)
        else (1, float(f"{value:.9g}"), "")
        for name in columns
    )


def _grouped(counts: pd.DataFrame, columns: Sequence[str]) -> list[list[dict[str, Any]]]:
    groups = defaultdict(list)
    for row in counts.to_dict("records"):
        groups[_key(row, columns)].append(row)
    return [sorted(groups[key], key=lambda row: row["plate"]) for key in sorted(groups)]


def _own(row: dict[str, Any]) -> _Sample:
    return _Sample(int(row["count"]), int(row["n"]), row["design_effect"])


def _comparator(row: dict[str, Any]) -> _Sample:
    return _Sample(int(row["comparator_count"]), int(row["comparator_n"]), row["comparator_design_effect"])


@lru_cache(maxsize=4096)
def _interval(samples: tuple[_Sample, ...]) -> tuple[float, float]:
    """The percentile interval of a bootstrap within plates, widened by the design effect and to at least Wilson's.

    A resampled count is a sum of binomials, so its distribution is computed outright: the limit of ever more draws.
    Wilson's interval takes over near 0 and 1, where every draw is alike.
    """
    n = sum(sample.n for sample in samples)
    share = sum(sample.hits for sample in samples) / n
    design_effect = sum(sample.n * sample.design_effect for sample in samples) / n
    terms = []
    for hits, size, _ in samples:
        k = np.arange(size + 1)
        terms.append(_log_choose(size, k) + xlogy(k, hits / size) + xlog1py(size - k, -hits / size))
    lowest, chances = _sum_of(terms)
    ends = (lowest + np.searchsorted(np.cumsum(chances), [0.025, 0.975])) / n
    low, high = np.clip(share + (ends - share) * np.sqrt(design_effect), 0, 1)
    wilson = _wilson(share, n / design_effect)
    return float(min(low, wilson[0])), float(max(high, wilson[1]))


def _difference(pairs: list[tuple[_Sample, _Sample]]) -> dict[str, float]:
    return dict(zip(_DIFFERENCE, _compare(tuple(pairs)), strict=True)) if pairs else {}


@lru_cache(maxsize=4096)
def _compare(pairs: tuple[tuple[_Sample, _Sample], ...]) -> tuple[float, float, float, float]:
    """The Mantel-Haenszel difference with Newcombe's interval, and Fisher's exact test stratified by plate."""
    hits, n, design_effect = np.array(pairs, float).T
    weight = n.prod(axis=0) / n.sum(axis=0)
    weight /= weight.sum()
    (a, b), effective = (hits / n) @ weight, 1 / ((design_effect / n) @ weight**2)
    (a_low, a_high), (b_low, b_high) = _wilson(a, effective[0]), _wilson(b, effective[1])

    # The test counts only as many spheroids as would carry the same information if they were independent.
    sizes = np.maximum(np.rint(n / design_effect), 1).astype(int)
    inside = np.rint(hits / n * sizes).astype(int)
    terms = []
    for (first, second), total in zip(sizes.T, inside.sum(axis=0), strict=True):
        k = np.arange(first + 1)
        terms.append(_log_choose(first, k) + _log_choose(second, total - k))
    lowest, chances = _sum_of(terms)
    seen = inside[0].sum() - lowest
    tail = min(chances[: max(seen + 1, 0)].sum(), chances[max(seen, 0) :].sum())
    p_value = float(np.clip(2 * tail, 1e-30, 1))
    return a - b, a - b - np.hypot(a - a_low, b_high - b), a - b + np.hypot(a_high - a, b - b_low), p_value


def _wilson(share: float, n: float) -> tuple[float, float]:
    middle = share + _Z**2 / (2 * n)
    reach = _Z * np.sqrt(max(share * (1 - share), 0) / n + _Z**2 / (4 * n * n))
    low, high = (middle - reach) / (1 + _Z**2 / n), (middle + reach) / (1 + _Z**2 / n)
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    """Minus infinity where k is outside 0 to n."""
    return gammaln(n + 1) - gammaln(np.maximum(k + 1, 0)) - gammaln(np.maximum(n - k + 1, 0))


def _sum_of(log_chances: list[np.ndarray]) -> tuple[int, np.ndarray]:
    """The distribution of a sum of independent counts: its lowest likely value, and the chances from there up."""
    lowest, total = 0, np.ones(1)
    for term in log_chances:
        likely = np.flatnonzero(term > term.max() - 90)
        chances = np.exp(term[likely[0] : likely[-1] + 1] - term.max())
        lowest, total = lowest + likely[0], np.convolve(total, chances / chances.sum())
    return lowest, total
