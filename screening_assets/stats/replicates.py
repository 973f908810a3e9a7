"""From scores of items to scores of replicates: the well, else the dish."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import CONDITION, floats, group_rows, ratio, total

_KEY = ["plate", *CONDITION, "role", "versus"]


@dataclass(frozen=True)
class Readout:
    """A column of scores on which conditions are compared."""

    name: str
    weight: float = 1.0
    """Its share of the hit test, relative to the other readouts. At 0 it is reported but never makes a hit."""
    per_replicate: bool = False
    """The score belongs to the whole well, as a cell count does, and is repeated on its rows of any status."""


def replicate_ids(items: pd.DataFrame) -> np.ndarray:
    """For each row, the number of its replicate at its time point."""
    return _group_replicates(items)[0]


def _group_replicates(items: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    dish = pd.factorize(items["dish"].to_numpy(), sort=True)[0] + 1
    return group_rows(items, ["plate", *CONDITION, "role", "well"], np.where(items["well"].isna(), dish, 0))


def summarise_replicates(items: pd.DataFrame, readouts: Sequence[Readout]) -> pd.DataFrame:
    """Average each readout over each replicate's usable items, a specimen's measurements counting once.

    Returns a row per replicate, time point and readout, with the number of items `n`, their mean `score` and their
    `sd`. A replicate with nothing usable keeps its rows, with n = 0.
    """
    mapped = items["role"].notna().to_numpy() & items["treatment"].notna().to_numpy()
    items = items if mapped.all() else items[mapped]
    replicate, first = _group_replicates(items)
    specimen, replicate_of_specimen = specimen_ids(items, replicate)
    ok = (items["status"] == "ok").to_numpy()

    summaries = np.empty((3, len(first), len(readouts)))
    for column, readout in enumerate(readouts):
        values = floats(items, readout.name) if readout.name in items else np.full(len(items), np.nan)
        if readout.per_replicate:
            n, score = _average(replicate, values, len(first))
            summaries[:, :, column] = np.minimum(n, 1), score, np.full(len(first), np.nan)
        else:
            values = _average(specimen, np.where(ok, values, np.nan), len(replicate_of_specimen))[1]
            n, score = _average(replicate_of_specimen, values, len(first))
            spread = _average(replicate_of_specimen, (values - score[replicate_of_specimen]) ** 2, len(first))[1]
            summaries[:, :, column] = n, score, np.sqrt(ratio(spread * n, n - 1))

    keys = items[[*_KEY, "well", "dish"]].iloc[np.repeat(first, len(readouts))].reset_index(drop=True)
    in_well = keys["well"].notna().to_numpy()
    return keys[_KEY].assign(
        replicate=np.where(in_well, "well", "dish").astype(object),
        replicate_id=np.where(in_well, keys["well"], keys["dish"]),
        readout=np.tile(np.array([readout.name for readout in readouts], object), len(first)),
        weight=np.tile([float(readout.weight) for readout in readouts], len(first)),
        n=summaries[0].ravel().astype(np.int64),
        score=summaries[1].ravel(),
        sd=summaries[2].ravel(),
    )


def specimen_ids(items: pd.DataFrame, replicate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's specimen, and each specimen's replicate. An unmarked row is a specimen of its own."""
    marks = pd.factorize(items["specimen"].to_numpy())[0]
    if (marks < 0).all():
        return np.arange(len(items)), replicate
    specimen, first = group_rows(items, [], replicate, np.where(marks < 0, len(items) + np.arange(len(items)), marks))
    return specimen, replicate[first]


def _average(groups: np.ndarray, values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    usable = np.isfinite(values)
    n = total(groups, usable, size)
    return n, ratio(total(groups, np.where(usable, values, 0), size), n)
