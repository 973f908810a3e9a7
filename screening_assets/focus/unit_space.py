"""The unit space, and each cell's Mahalanobis distance from it (Imai et al. 2022, step 2)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from screening_assets.focus.cells import Plate, arrange

FEWEST_CELLS = 20
_COLUMNS = ["unit_space", "parameter", "used", "log", "centre", "scale", "n_cells", "n_replicates", "reason"]
_WILD_SHARE = 0.005
_SKEWED = 0.5
_FITTED_LIMIT_SD = 8.0
_SCORED_LIMIT_SD = 50.0
_NO_VARIANCE = 1e-4
_FOLDS_OF_ONE_WELL = 5


def fit_unit_spaces(cells: pd.DataFrame) -> pd.DataFrame:
    """Decide how each parameter is standardised, for each comparator of one plate's annotated cells.

    Returns a row per comparator and parameter. A parameter that is constant in the comparator is not `used`, and
    `reason` says so.
    """
    return fit_scalings(arrange(cells))


def fit_scalings(plate: Plate) -> pd.DataFrame:
    rows = []
    for stratum in plate.strata:
        wells = [plate.usable_rows(well) for well in stratum.reference_wells]
        values = plate.values[np.concatenate(wells)]
        counts = {"n_cells": len(values), "n_replicates": sum(len(well) > 0 for well in wells)}
        for parameter, column in zip(plate.parameters, values.T, strict=True):
            rows.append({"unit_space": stratum.name, "parameter": parameter, **_fit_scaling(column), **counts})
    return pd.DataFrame(rows, columns=_COLUMNS)


def _fit_scaling(values: np.ndarray) -> dict[str, object]:
    unused = {"used": False, "log": False, "centre": np.nan, "scale": np.nan}
    if len(values) < FEWEST_CELLS:
        return unused | {"reason": f"The comparator has {len(values)} usable cells; {FEWEST_CELLS} are needed."}
    low, high = np.quantile(values, [_WILD_SHARE, 1 - _WILD_SHARE], method="lower")
    low = max(low, np.partition(values, 1)[1])
    if high - low <= 1e-9 * max(abs(low), abs(high)):
        return unused | {"reason": "The parameter is constant in the comparator's cells."}
    # One wild cell must not set the scale.
    tame = np.clip(values, low, high)
    skew = _skewness(tame)
    log = bool(low > 0 and skew > _SKEWED and abs(_skewness(np.log(tame))) < skew)
    tame = np.log(tame) if log else tame
    return {"used": True, "log": log, "centre": tame.mean(), "scale": tame.std(), "reason": None}


def _skewness(values: np.ndarray) -> float:
    z = (values - values.mean()) / values.std()
    return float((z * z * z).mean())


class Standardiser:
    """Turns a plate's values into z-scores, by one unit space's rows of `fit_unit_spaces`."""

    def __init__(self, space: pd.DataFrame, parameters: Sequence[str]) -> None:
        used = space[space["used"].to_numpy(bool)]
        self.parameters: list[str] = used["parameter"].tolist()
        self._columns = pd.Index(parameters).get_indexer(self.parameters)
        self._log = used["log"].to_numpy(bool)
        self._centre, self._scale = used["centre"].to_numpy(float), used["scale"].to_numpy(float)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = values[:, self._columns]
        values[:, self._log] = np.log(np.maximum(values[:, self._log], np.finfo(float).tiny))
        return np.clip((values - self._centre) / self._scale, -_SCORED_LIMIT_SD, _SCORED_LIMIT_SD)


def tame(z: np.ndarray) -> np.ndarray:
    """Z-scores as they enter means and covariances, where one wild cell would otherwise outweigh a well."""
    return np.clip(z, -_FITTED_LIMIT_SD, _FITTED_LIMIT_SD)


def held_out_distances(
    references: Sequence[np.ndarray], targets: Sequence[Sequence[np.ndarray]]
) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """The distance D = sqrt(z′R⁻¹z / k) of each cell of each well, given as its z-scores.

    A reference well is scored against all the others. The wells of each target condition take turns at those same
    spaces, so with no effect the two have one distribution, however few the wells or many the parameters. A single
    reference well is split into parts instead.
    """
    own = [np.empty(len(well)) for well in references]
    other = [[np.empty(len(well)) for well in condition] for condition in targets]
    step = 1 if len(references) > 1 else _FOLDS_OF_ONE_WELL
    folds = [(i, slice(start, None, step)) for i in range(len(references)) for start in range(step)]
    for turn, (centre, axes) in enumerate(_spaces_without_each([references[i][part] for i, part in folds])):
        i, part = folds[turn]
        own[i][part] = _norm((references[i][part] - centre) @ axes)
        for condition, distances in zip(targets, other, strict=True):
            for j in range(turn, len(condition), len(folds)):
                distances[j] = _norm((condition[j] - centre) @ axes)
    return own, other


def _spaces_without_each(parts: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    pooled = tame(np.concatenate(parts))
    total, squares = pooled.sum(axis=0), pooled.T @ pooled
    for part in map(tame, parts):
        n = len(pooled) - len(part)
        centre = (total - part.sum(axis=0)) / n
        yield centre, whitening((squares - part.T @ part) / n - np.outer(centre, centre), n)


def whitening(covariance: np.ndarray, n: int) -> np.ndarray:
    """Axes along which the squared length of a training cell averages 1.

    Directions without variance (collinear parameters) are dropped. The rest are shrunk towards equal variance, by an
    amount that vanishes as cells outnumber parameters.
    """
    variances, directions = np.linalg.eigh(covariance)
    k = len(variances)
    shrinkage = min((k / n) ** 2, 1.0)
    kept = (variances > _NO_VARIANCE) | (n <= 2 * k)
    shrunk = (1 - shrinkage) * variances[kept] + shrinkage
    return directions[:, kept] / np.sqrt(shrunk * max((variances[kept] / shrunk).sum(), 1.0))


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.minimum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), _SCORED_LIMIT_SD)


def most_distant(distances: np.ndarray, fraction: float) -> np.ndarray:
    """Which cells are the anomaly iDs: the top `fraction` by distance (step 3)."""
    chosen = np.zeros(len(distances), bool)
    if len(distances):
        rest = len(distances) - int(np.ceil(fraction * len(distances)))
        chosen[np.argpartition(distances, rest)[rest:]] = True
    return chosen
