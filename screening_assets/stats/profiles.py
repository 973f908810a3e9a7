"""Wells as profiles of many features, measured against the controls' own scatter."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import CONDITION, group_rows, members

FEWEST_FEATURES = 3
FEWEST_CONTROLS = 3
"""On a plate with fewer, all wells stand in for the controls."""

_LINEAR_SD = 3.0
_SHRINKAGE = 0.5
_FOLDS = 5
_EVEN_WELLS = 50
"""How many wells' worth of weight is spread evenly over all directions."""
_CHUNK = 8192


@dataclass(frozen=True)
class Profiles:
    """A row of `values` for each row of `keys`, and a column for each of `features`."""

    keys: pd.DataFrame
    values: np.ndarray
    features: list[str]

    def take(self, rows: np.ndarray) -> "Profiles":
        """Some of the rows, in their order."""
        if len(rows) == len(self.keys):
            return self
        return Profiles(self.keys.iloc[rows].reset_index(drop=True), self.values[rows], self.features)


@dataclass(frozen=True)
class ControlSpace:
    """The coordinates in which the controls of every plate are a round cloud about the origin."""

    used: np.ndarray
    """Which features vary among the controls."""
    centres: np.ndarray
    """Each plate's median."""
    sd: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, plate: np.ndarray, n_plates: int) -> "ControlSpace":
        """The controls' SD is pooled over plates, and their covariance is shrunk halfway to a sphere."""
        centres = np.array([column_medians(values[rows]) for rows in members(plate, n_plates)])
        centred = values - centres[plate]
        df = np.isfinite(centred).sum(axis=0) - np.isfinite(centres).sum(axis=0)
        np.nan_to_num(centred, copy=False)
        sd = np.sqrt(np.einsum("ij,ij->j", centred, centred, dtype=float) / np.maximum(df, 1))
        # Single precision leaves a constant feature with this much scatter.
        used = sd > 1e-6 * np.abs(np.nan_to_num(centres)).max(axis=0)
        sd = sd[used].astype(np.float32)
        z = _compress(centred[:, used] / sd)
        covariance = (z.T @ z).astype(float) / len(z)
        shrunk = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.trace(covariance) / max(len(sd), 1) * np.eye(len(sd))
        return cls(used, centres[:, used], sd, _inverse_root(shrunk).astype(np.float32))

    def transform(self, values: np.ndarray, plate: np.ndarray) -> np.ndarray:
        """Profiles centred, scaled, compressed and whitened. A missing value counts as no change."""
        z = (values[:, self.used] - self.centres[plate]) / self.sd
        return _compress(np.nan_to_num(z, copy=False)) @ self.whitening


def _compress(z: np.ndarray) -> np.ndarray:
    """Leave values within about 3 SD as they are, and take a logarithm beyond, so that no one feature decides."""
    return _LINEAR_SD * np.arcsinh(z / _LINEAR_SD)


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric (ZCA) whitening matrix, under which a column still stands for its own feature."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances) @ axes.T


def column_medians(values: np.ndarray) -> np.ndarray:
    """Along the first axis, ignoring NaN. Several times as fast as `np.nanmedian`."""
    if not len(values):
        return np.full(values.shape[1:], np.nan, values.dtype)
    ordered, n = np.sort(values, axis=0), np.isfinite(values).sum(axis=0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, at, axis=0)[0] for at in (np.maximum(n - 1, 0) // 2, n // 2))
    return (lower + upper) / 2


def stack_profiles(plates: Iterable[Profiles]) -> Profiles:
    """Plates' profiles as one, with NaN where a plate lacks a feature. Letter case does not tell features apart."""
    position: dict[str, tuple[int, str]] = {}
    kept = []
    for plate in plates:
        at = [position.setdefault(name.casefold(), (len(position), name))[0] for name in plate.features]
        kept.append((plate.keys, plate.values.astype(np.float32, copy=False), at))
    names = kept[0][0] if kept else ["plate", *CONDITION, "role"]
    keys = pd.DataFrame({name: np.concatenate([each[0][name] for each in kept] or [[]]) for name in names})
    values, start = np.full((len(keys), len(position)), np.nan, np.float32), 0
    for _, own, at in kept:
        values[start : start + len(own), at] = own
        start += len(own)
    values[np.isinf(values)] = np.nan
    return Profiles(keys, values, [name for _, name in position.values()])


def _reference(keys: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each well's plate, and whether it is one of those that define the control space."""
    plate, is_control = group_rows(keys, ["plate"])[0], (keys["role"] == "control").to_numpy()
    return plate, is_control | (np.bincount(plate, is_control)[plate] < FEWEST_CONTROLS)


def condition_profiles(wells: Profiles) -> Profiles:
    """The median of each treated condition's wells in the control space. The wells are of one group and time.

    `keys` need `plate`, `role` and the condition. With under three features that vary, no condition is returned.
    """
    plate, reference = _reference(wells.keys)
    space = ControlSpace.fit(wells.values[reference], plate[reference], plate.max() + 1)
    features = [name for name, used in zip(wells.features, space.used, strict=True) if used]
    treated = np.flatnonzero((wells.keys["role"] != "control") & (len(features) >= FEWEST_FEATURES))
    condition, first = group_rows(wells.keys.iloc[treated], CONDITION)
    by_condition, counts = treated[np.argsort(condition, kind="stable")], np.bincount(condition)
    starts = np.cumsum(counts) - counts
    medians = np.empty((len(first), len(features)), np.float32)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for part in np.array_split(alike, min(len(alike), len(alike) * count // _CHUNK + 1)):
            rows = by_condition[(starts[part] + np.arange(count)[:, None]).ravel()]
            white = space.transform(wells.values[rows], plate[rows])
            medians[part] = column_medians(white.reshape(count, len(part), len(features)))
    return Profiles(wells.keys.iloc[treated[first]][CONDITION].reset_index(drop=True), medians, features)


def profile_distances(wells: Profiles) -> np.ndarray:
    """Each well's distance from the controls of its group and time, in their control space.

    Directions in which treated wells lie count for more: a weak drug is seen because its replicates, or other drugs,
    point the same way. A well would stand out in a space that was fitted to it. So the wells of each plate are dealt
    into five folds, and each fold is scored in the space of the other four, controls and treated wells alike.
    """
    distances = np.full(len(wells.keys), np.nan)
    for rows in members(group_rows(wells.keys, ["group", "time_h"])[0], 0):
        distances[rows] = _cross_fitted_distances(wells.take(rows))
    return distances


def _cross_fitted_distances(wells: Profiles) -> np.ndarray:
    plate, reference = _reference(wells.keys)
    fold, n_dealt = np.zeros(len(plate), np.int64), 0
    for rows in members(plate, 0):
        own, others = rows[reference[rows]], rows[~reference[rows]]
        fold[own] = (n_dealt + np.arange(len(own))) % _FOLDS
        fold[others] = np.resize(fold[own], len(others))
        n_dealt += len(own)
    distances = np.full(len(plate), np.nan)
    for held_out in np.unique(fold):
        fitted = reference & (fold != held_out)
        if np.count_nonzero(fitted) < 2:
            continue
        space = ControlSpace.fit(wells.values[fitted], plate[fitted], plate.max() + 1)
        treated = np.flatnonzero((wells.keys["role"] != "control") & (fold != held_out))
        treated = treated[:: len(treated) // _CHUNK + 1]
        metric = _metric(space.transform(wells.values[treated], plate[treated]))
        scored = np.flatnonzero((fold == held_out) & np.isin(plate, plate[fitted]) & space.used.any())
        for rows in np.array_split(scored, len(scored) // _CHUNK + 1):
            white = space.transform(wells.values[rows], plate[rows])
            distances[rows] = np.sqrt(np.einsum("ij,ij->i", white @ metric, white))
    return distances


def _metric(treated: np.ndarray) -> np.ndarray:
    """The mean outer product of the treated wells' directions, shrunk towards equal weights. Its trace is 1."""
    directions, n_features = unit_length(treated), treated.shape[1]
    prior = np.eye(n_features, dtype=np.float32) * _EVEN_WELLS / max(n_features, 1)
    return (directions.T @ directions + prior) / (len(directions) + _EVEN_WELLS)


def unit_length(values: np.ndarray) -> np.ndarray:
    """Each row divided by its length."""
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), np.finfo(np.float32).tiny)
