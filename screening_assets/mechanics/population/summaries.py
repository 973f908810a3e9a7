"""The three tables of Weber et al. 2023. They describe cells; for tests and intervals, dishes are the replicates."""

import numpy as np
import pandas as pd

from screening_assets import stats
from screening_assets.mechanics.population.cells import measured, properties_of
from screening_assets.stats.grouping import floats, group_rows, ratio, total

_CONDITION = [*stats.CONDITION, "role"]


def properties_by_treatment(cells: pd.DataFrame) -> pd.DataFrame:
    """Table 1: a row per condition and property, with the number of cells, their mean and its standard error."""
    return _means(cells[measured(cells)], _CONDITION)


def clusters_by_treatment(cells: pd.DataFrame) -> pd.DataFrame:
    """Table 2: a row per condition and cluster, with its cells as a number and as shares of both."""
    cells = _clustered(cells)
    condition, first = group_rows(cells, _CONDITION)
    clusters, cluster = np.unique(floats(cells, "cluster").astype(int), return_inverse=True)
    counts = np.zeros((len(first), len(clusters)), int)
    np.add.at(counts, (condition, cluster), 1)
    return _repeated(cells[_CONDITION], first, len(clusters)).assign(
        cluster=np.tile(clusters, len(first)),
        n_cells=counts.ravel(),
        share_of_condition=(counts / counts.sum(axis=1, keepdims=True)).ravel(),
        share_of_cluster=(counts / counts.sum(axis=0)).ravel(),
    )


def properties_by_cluster(cells: pd.DataFrame) -> pd.DataFrame:
    """Table 3: a row per cluster and property, with the number of cells, their mean and its standard error."""
    return _means(_clustered(cells), ["cluster"]).astype({"cluster": int})


def _clustered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[measured(cells) & cells["cluster"].notna().to_numpy()]


def _repeated(keys: pd.DataFrame, first: np.ndarray, times: int) -> pd.DataFrame:
    return keys.iloc[np.repeat(first, times)].reset_index(drop=True)


def _means(cells: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    group, first = group_rows(cells, by)
    names = properties_of(cells)
    n, mean, se = np.empty((3, len(first), len(names)))
    for column, name in enumerate(names):
        values = floats(cells, name)
        at, values = group[np.isfinite(values)], values[np.isfinite(values)]
        n[:, column] = count = np.bincount(at, minlength=len(first))
        mean[:, column] = ratio(total(at, values, len(first)), count)
        se[:, column] = np.sqrt(ratio(total(at, (values - mean[at, column]) ** 2, len(first)), count * (count - 1)))
    return _repeated(cells[by], first, len(names)).assign(
        property=np.tile(np.array(names, object), len(first)),
        n_cells=n.ravel().astype(int),
        mean=mean.ravel(),
        se=se.ravel(),
    )
