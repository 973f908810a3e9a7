"""Whether two drugs together do more than expected: the excess over Bliss independence and over the stronger drug."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from screening_assets.ingest.doses import Part
from screening_assets.stats.grouping import floats, group_rows, largest, members, ratio, total
from screening_assets.stats.growth import NO_CONTROLS, Baseline, before_treatment, control_means, starting_sizes

NOT_ALONE = "One of the two drugs was not tested alone at this dose."
NO_REPLICATES = "Nothing was replicated, so there is no interval."

_PRIOR_DF = 4
"""How many degrees of freedom the neighbours' scatter counts for, beside a condition's own."""
_FEWEST_FOR_TREND = 4
_LEAST_QUOTED = 5
_DOSED = re.compile(r"(.+) (\d[\d.]*(?:e[-+]\d+)?)(?: (\D.*))?")


@dataclass(frozen=True)
class _Conditions:
    """The conditions of one group and time, as fractions of control. The controls come first."""

    mean: np.ndarray
    n: np.ndarray
    variance: np.ndarray
    """Of one replicate, moderated."""
    df: np.ndarray
    most_df: int
    by_experiment: np.ndarray
    """The mean in each experiment, or NaN."""


def estimate_synergy(sizes: pd.DataFrame, *, baseline: Baseline = "own") -> pd.DataFrame:
    """A row for each pair of doses, group and time. Excesses are in points of inhibition; positive is synergy.

    `sizes` is as for `growth_rates`, with the plate map's `combination`. Each size is corrected for its seeding,
    where time 0 was measured, and taken as a fraction f of its plate's controls. Bliss expects f_a × f_b and HSA the
    smaller of the two, from the means of the single drugs.
    """
    label = _labels(sizes)
    pairs = {text: parts for text in pd.unique(label) if len(parts := text.split(" + ")) == 2}
    # "A + B" with no dose may be any name. With one, the plate map has vouched for it.
    dosed, known = set(sizes["combination"].dropna()), {text.casefold() for text in pd.unique(label)}
    pairs = {t: parts for t, parts in pairs.items() if t in dosed or known >= {part.casefold() for part in parts}}
    if not pairs:
        return pd.DataFrame()
    start, control_start = starting_sizes(sizes, baseline)
    size = floats(sizes, "size") * np.where(np.isnan(control_start), 1, control_start / start)
    fraction = ratio(size, control_means(sizes, size, ["time_h"]))
    canonical = {text: " + ".join(sorted(parts, key=str.casefold)) for text, parts in pairs.items()}
    wanted = {"", *(name.casefold() for text, parts in pairs.items() for name in (canonical[text], *parts))}
    undosed = set(label[sizes["dose"].isna()])
    label = pd.Series(label).map(lambda text: canonical.get(text, text)).to_numpy()
    folded = pd.Series(label).str.casefold().to_numpy()
    used = np.flatnonzero(pd.Series(folded).isin(wanted) & np.isfinite(size) & ~before_treatment(sizes))
    experiment = group_rows(sizes, ["experiment"])[0]

    tables = []
    for at in members(group_rows(sizes.iloc[used], ["group", "time_h", "measurement"])[0], 0):
        rows = used[at]
        names, first, condition = np.unique(np.append("", folded[rows]), return_index=True, return_inverse=True)
        mixed = [(position, row) for position, row in enumerate(rows[first - 1]) if " + " in names[position]]
        if not mixed:
            continue
        halves = [label[row].split(" + ") for _, row in mixed]
        a, b = (pd.Index(names).get_indexer([half[side].casefold() for half in halves]) for side in (0, 1))
        both, examples = np.array(mixed).T
        table = sizes.iloc[examples][["treatment", "group", "time_h", "measurement"]].reset_index(drop=True)
        for side, suffix in enumerate("ab"):
            parts = [_part(half[side], undosed) for half in halves]
            table[[f"drug_{suffix}", f"dose_{suffix}", f"unit_{suffix}"]] = pd.DataFrame(parts)
        conditions = _summarise(condition[1:], fraction[rows], experiment[rows], len(names))
        tables.append(table.assign(**dict(_excesses(conditions, a, b, both))))
    order = ["group", "drug_a", "drug_b", "time_h", "dose_a", "dose_b"]
    return pd.concat(tables).sort_values(order, ignore_index=True) if tables else pd.DataFrame()


def departures(synergy: pd.DataFrame) -> pd.DataFrame:
    """A `phrase` for each combination, group and time at which most doses depart from Bliss in one direction."""
    tested, key = synergy[synergy["bliss_low"].notna()], ["treatment", "group", "time_h"]
    series, first = group_rows(tested, key)
    n_doses, excess = np.bincount(series, minlength=len(first)), floats(tested, "bliss_excess")
    phrases = np.full(len(first), None, object)
    for word, apart in (("more", floats(tested, "bliss_low") > 0), ("less", floats(tested, "bliss_high") < 0)):
        n_apart, most = total(series, apart, len(first)), largest(series, np.abs(excess) * apart, len(first))
        for at in np.flatnonzero((2 * n_apart > n_doses) & (most >= _LEAST_QUOTED)):
            where = f" at {n_apart[at]:.0f} of {n_doses[at]} doses, by up to" if n_doses[at] > 1 else ", by"
            phrases[at] = f"{word} inhibition than independent drugs{where} {most[at]:.0f} points"
    return tested.iloc[first][key].assign(phrase=phrases)


def _labels(sizes: pd.DataFrame) -> np.ndarray:
    """Each row's compounds and doses, as the plate map writes a combination. Empty for the controls."""
    condition, first = group_rows(sizes, ["treatment", "dose", "unit", "combination", "role"])
    labels = [
        ""
        if row.role == "control"
        else row.combination
        if pd.notna(row.combination)
        else str(Part(row.treatment, *(None if pd.isna(value) else value for value in (row.dose, row.unit))))
        for row in sizes.iloc[first].itertuples()
    ]
    return np.array(labels, object)[condition]


def _part(text: str, undosed: set[str]) -> tuple[str, float, str | None]:
    match = None if text in undosed else _DOSED.fullmatch(text)
    return (match[1], float(match[2]), match[3]) if match else (text, np.nan, None)


def _summarise(condition: np.ndarray, fraction: np.ndarray, experiment: np.ndarray, size: int) -> _Conditions:
    """One more condition than `size` is returned, with no data, so that the position -1 means "absent"."""
    usable = np.isfinite(fraction)
    condition, fraction, experiment = condition[usable], fraction[usable], pd.factorize(experiment[usable])[0]
    n_experiments = max(experiment.max(initial=0) + 1, 1)
    n = np.bincount(condition, minlength=size + 1)
    mean = ratio(total(condition, fraction, size + 1), n)
    squares, df = total(condition, (fraction - mean[condition]) ** 2, size + 1), np.maximum(n - 1, 0)
    variance = (_PRIOR_DF * _variance_trend(mean, squares, df) + squares) / (_PRIOR_DF + df)
    cell, n_cells = condition * n_experiments + experiment, (size + 1) * n_experiments
    by_experiment = ratio(total(cell, fraction, n_cells), np.bincount(cell, minlength=n_cells))
    return _Conditions(mean, n, variance, _PRIOR_DF + df, int(df.sum()), by_experiment.reshape(size + 1, -1))


def _variance_trend(mean: np.ndarray, squares: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The variance expected at each mean: a constant, plus a part that grows with the mean's square."""
    known = (df > 0) & (squares > 0)
    if np.count_nonzero(known) < _FEWEST_FOR_TREND:
        # Too little to tell how far the noise falls with the signal, so it is taken not to fall.
        return ratio(squares.sum(), df.sum()) * np.maximum(mean**2, 1)
    design, observed = np.c_[np.ones(len(mean)), mean**2], squares[known] / df[known]
    trend = np.ones(len(mean))
    for _ in range(4):
        weight = np.sqrt(df[known]) / trend[known]
        fitted = scipy.optimize.nnls(design[known] * weight[:, None], observed * weight)[0]
        trend = np.maximum(design @ fitted, 1e-4 * observed.mean())
    return trend


def _excesses(
    conditions: _Conditions, a: np.ndarray, b: np.ndarray, both: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    f_a, f_b, f_both = conditions.mean[[a, b, both]]
    yield "n", conditions.n[both]
    yield "n_experiments", np.isfinite(conditions.by_experiment[both]).sum(axis=1)
    yield from (("percent_a", 100 * f_a), ("percent_b", 100 * f_b), ("percent_of_control", 100 * f_both))
    for model, expected, slopes in (
        ("bliss", f_a * f_b, (f_b, f_a)),
        ("hsa", np.minimum(f_a, f_b), (f_a <= f_b, f_a > f_b)),
    ):
        margin = _margin(conditions, np.array([a, b, both]), np.array([*slopes, -np.ones(len(both))]))
        for suffix, sign in (("excess", 0), ("low", -1), ("high", 1)):
            yield f"{model}_{suffix}", 100 * (expected - f_both + (sign * margin if sign else 0))
    reasons = np.array([NO_CONTROLS, NOT_ALONE, NO_REPLICATES], object)[:, None]
    yield "reason", np.select([np.isnan(f_both), np.isnan(f_a * f_b), np.isnan(margin)], reasons, np.array(None))


def _margin(conditions: _Conditions, terms: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Half the 95% interval of an excess, by the delta method. `slopes` are its derivatives by the three means.

    Within one experiment the error comes from the wells, the controls' included. Over several, it comes from how
    much the excess differs between them. Each variance is moderated towards that of the other doses (Smyth 2004).
    """
    on_controls = (slopes * conditions.mean[terms]).sum(axis=0, keepdims=True)
    sources = np.vstack([terms, np.zeros_like(terms[:1])])
    shares = np.vstack([slopes, on_controls]) ** 2 * ratio(conditions.variance, conditions.n)[sources]
    within = shares.sum(axis=0)
    df = np.minimum(ratio(within**2, (shares**2 / conditions.df[sources]).sum(axis=0)), conditions.most_df)

    repeats = (slopes[..., None] * conditions.by_experiment[terms]).sum(axis=0)
    k = np.isfinite(repeats).sum(axis=1)
    repeated = (k > 1) & (within > 0)
    if repeated.any():
        between = np.nanvar(repeats[repeated], axis=1, ddof=1) / k[repeated]
        own_df = k[repeated] - 1
        prior = within[repeated] * np.average(between / within[repeated], weights=own_df)
        # Pairs that share a single drug share its error, so the prior rests on few independent values.
        n_singles = len(np.unique(terms[:2, repeated]))
        prior_df = min(_PRIOR_DF, max(n_singles - 2, 0) * own_df.min() / 3)
        within[repeated] = (prior_df * prior + own_df * between) / (prior_df + own_df)
        df[repeated] = prior_df + own_df
    return scipy.special.stdtrit(df, 0.975) * np.sqrt(within)
