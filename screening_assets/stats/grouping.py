"""Numbering the groups of a table's rows, and summing over them.

Missing keys form groups of their own, and the numbering does not depend on the order of the rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

CONDITION = ["treatment", "dose", "unit", "group", "time_h"]
"""The columns that name a condition."""

MAD_TO_SD = 1.4826
_CASELESS = ("treatment", "group", "experiment", "comparator")
_ROUNDING, _NOTHING = 1e-9, 1e-14


def group_rows(frame: pd.DataFrame, columns: Sequence[str], *more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and each group's first row. `more` are further keys, as non-negative integers."""
    return group_codes(
        np.zeros(len(frame), np.int64), *(_codes(frame[name].to_numpy(), name) for name in columns), *more
    )


def group_codes(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for keys that are all non-negative integers."""
    groups, span = np.zeros(len(keys[0]), np.int64), 1
    for codes in keys:
        size = int(codes.max(initial=0)) + 1
        if span * size >= 2**62:
            groups, distinct = pd.factorize(groups, sort=True)
            span = len(distinct)
        groups, span = groups * size + codes, span * size
    groups = pd.factorize(groups, sort=True)[0]
    first = np.zeros(groups.max(initial=-1) + 1, np.int64)
    first[groups[::-1]] = np.arange(len(groups))[::-1]
    return groups, first


def look_up(frame: pd.DataFrame, other: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """For each row of `frame`, the position of the first row of `other` with the same keys, or -1."""
    both = pd.DataFrame({name: np.concatenate([other[name], frame[name]]) for name in columns})
    groups, first = group_rows(both, columns)
    found = first[groups[len(other) :]]
    return np.where(found < len(other), found, -1)


def values_at(frame: pd.DataFrame, columns: Sequence[str], positions: np.ndarray) -> np.ndarray:
    """Numeric columns at the positions that `look_up` gave, with NaN for -1. The result has a row per column."""
    return np.array([pick(floats(frame, name), positions) for name in columns])


def fullest_columns(present: np.ndarray) -> np.ndarray:
    """Where rows have different columns: the set of columns whose complete rows hold the most numbers."""
    present = present[present.any(axis=1)]
    if not len(present):
        return np.zeros(present.shape[1], bool)
    sets = np.unique(np.vstack([present, present.all(axis=0)]), axis=0)
    return max(sets, key=lambda wanted: present[:, wanted].all(axis=1).sum() * wanted.sum())


def _codes(values: np.ndarray, name: str) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    if len(distinct) < 2:
        return codes + 1
    if name in _CASELESS:
        distinct = np.array([fold(value) for value in distinct], object)
    elif name in ("dose", "time_h"):
        # 0.1 µM and 100 nM can differ in the last bit once converted.
        distinct = np.array([float(f"{value:.9g}") for value in distinct])
    rank = np.unique(distinct, return_inverse=True)[1]
    return np.append(rank + 1, 0)[codes]


def fold(name: object) -> str:
    """A name as it is compared: without regard to case or spacing. A missing name is empty."""
    return " ".join(str(name).split()).casefold() if isinstance(name, str) or not pd.isna(name) else ""


def floats(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A numeric or boolean column, nullable or not, with NaN for what is missing."""
    series = frame[column]
    plain = isinstance(series.dtype, np.dtype) and series.dtype != object
    return series.to_numpy().astype(float) if plain else series.to_numpy(float, na_value=np.nan)


def members(groups: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows of each group, in their order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.cumsum(np.bincount(groups, minlength=size)))[:-1]


def total(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of each group's values."""
    return np.bincount(groups, values, size).astype(float, copy=False)


def mean(groups: np.ndarray, values: np.ndarray, size: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The mean of each group's finite values. NaN for a group with none."""
    weights = np.where(np.isfinite(values), weights, 0)
    return ratio(total(groups, np.where(weights > 0, values * weights, 0), size), total(groups, weights, size))


def best(groups: np.ndarray, size: int, *values: np.ndarray) -> np.ndarray:
    """The position of each group's largest value, or -1 if all are NaN. Later `values` break ties, then the order."""
    rows = np.flatnonzero(~np.isnan(values[0]))[::-1]
    rows = rows[np.lexsort([np.nan_to_num(each[rows], nan=-np.inf) for each in reversed(values)])]
    found = np.full(size, -1)
    found[groups[rows]] = rows
    return found


def pick(values: np.ndarray | pd.Series, positions: np.ndarray) -> np.ndarray:
    """The values at these positions, and NaN or None for -1."""
    values = np.asarray(values)
    return np.append(values, np.array([None if values.dtype == object else np.nan]))[positions]


def text_where(mask: np.ndarray, text: str | np.ndarray) -> np.ndarray:
    """The text where `mask` holds, and None elsewhere."""
    return np.where(mask, np.asarray(text, object), np.array(None))


def smallest(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The minimum of each group's values, ignoring NaN. NaN for a group with none."""
    result = np.full(size, np.nan)
    np.fmin.at(result, groups, values)
    return result


def largest(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The maximum of each group's values, ignoring NaN. NaN for a group with none."""
    return -smallest(groups, -values, size)


def median(groups: np.ndarray, values: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The median of each group's finite values. Weights are whole numbers."""
    usable = np.flatnonzero(np.isfinite(values))
    usable = usable[np.lexsort((values[usable], groups[usable]))]
    if weights is not None:
        usable = np.repeat(usable, weights[usable].astype(int))
    counts = np.bincount(groups[usable], minlength=size)
    ordered = np.append(values[usable], np.nan)
    starts = np.cumsum(counts) - counts
    return np.where(counts > 0, (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2, np.nan)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and NaN where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom > 0)


def beyond_rounding(deviation: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The deviations, with 0 for those that rounding could have caused in numbers of this `level`."""
    return np.where(np.abs(deviation) <= _ROUNDING * np.abs(level) + _NOTHING, 0, deviation)
