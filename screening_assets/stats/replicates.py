"""From scores of items to scores of replicates: the well, else the dish."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets.stats.baseline import first_scans, partners_at_baseline
from screening_assets.stats.grouping import CONDITION, floats, group_rows, mean, ratio, total
from screening_assets.stats.readouts import ABOUT, Readout

_KEY = ["plate", "experiment", *CONDITION, "role", "versus", "protocol"]


def replicate_ids(items: pd.DataFrame) -> np.ndarray:
    """For each row, the number of its replicate at its time point."""
    return _group_replicates(items)[0]


def _group_replicates(items: pd.DataFrame, *, also: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    dish = pd.factorize(items["dish"].to_numpy(), sort=True)[0] + 1
    keys = ["plate", *CONDITION, "role", "well", *(name for name in ("experiment", *also) if name in items)]
    return group_rows(items, keys, np.where(items["well"].isna(), dish, 0))


def summarise_replicates(items: pd.DataFrame, readouts: Sequence[Readout]) -> pd.DataFrame:
    """Average each readout over each replicate's usable items, a specimen's measurements counting once.

    Returns a row per replicate, time point and readout, with the number of items `n`, their mean `score` and their
    `sd`, and the `baseline` that the same specimens, or else the same well, had before treatment. A replicate with
    nothing usable keeps its rows, with n = 0. Items that differ in a column `protocol` are never averaged.
    """
    mapped = items["role"].notna().to_numpy() & items["treatment"].notna().to_numpy()
    items = items if mapped.all() else items[mapped]
    replicate, first = _group_replicates(items, also=["protocol"])
    specimen, owner = specimen_ids(items, replicate)
    keys = {
        name: items[name].to_numpy()[first] if name in items else np.full(len(first), None)
        for name in (*_KEY, "well", "dish", "replicate")
    }
    same_well, same_specimen = _earlier(items, pd.DataFrame(keys, copy=False), specimen, owner)
    ok, size = (items["status"] == "ok").to_numpy(), len(first)

    summaries = np.full((4, size, len(readouts)), np.nan)
    for column, readout in enumerate(readouts):
        values = floats(items, readout.name) if readout.name in items else np.full(len(items), np.nan)
        if readout.per_replicate:
            score = mean(replicate, values, size)
            summaries[:2, :, column] = np.isfinite(score), score
        else:
            values = mean(
                specimen, values if readout.transform == "share" else np.where(ok, values, np.nan), len(owner)
            )
            n, score = total(owner, np.isfinite(values), size), mean(owner, values, size)
            spread = mean(owner, (values - score[owner]) ** 2, size)
            summaries[:3, :, column] = n, score, np.sqrt(ratio(spread * n, n - 1))
            if readout.transform != "share":
                summaries[3, :, column] = score - mean(owner, values - np.append(values, np.nan)[same_specimen], size)
        paired = summaries[3, :, column]
        summaries[3, :, column] = np.where(np.isnan(paired), np.append(score, np.nan)[same_well], paired)

    in_well = pd.notna(keys["well"])
    keys["replicate"] = np.where(pd.notna(keys["replicate"]), keys["replicate"], np.where(in_well, "well", "dish"))
    keys["replicate_id"] = np.where(in_well, keys.pop("well"), keys.pop("dish"))
    about = pd.DataFrame([readout.about() for readout in readouts], columns=ABOUT)
    return pd.DataFrame(
        {name: np.repeat(values, len(readouts)) for name, values in keys.items()}
        | {name: np.tile(about[name].to_numpy(), size) for name in ABOUT}
        | {"n": summaries[0].ravel().astype(np.int64)}
        | {name: values.ravel() for name, values in zip(("score", "sd", "baseline"), summaries[1:], strict=True)}
    )


def _earlier(
    items: pd.DataFrame, keys: pd.DataFrame, specimen: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each replicate and for each specimen, the position of the same one before treatment, or -1."""
    at_start = first_scans(keys)
    if not at_start.any():
        return np.full(len(keys), -1), np.full(len(owner), -1)
    dish = np.where(keys["well"].isna(), group_rows(keys, ["dish", "treatment", "dose"])[0], 0)
    place = group_rows(keys, ["plate", "experiment", "group", "well"], dish)[0]
    marks = np.zeros(len(owner), np.int64)
    marks[specimen] = pd.factorize(items["specimen"].to_numpy())[0] + 1
    return (
        np.where(keys["well"].notna(), partners_at_baseline(place, at_start), -1),
        np.where(marks > 0, partners_at_baseline(place[owner] * (marks.max() + 1) + marks, at_start[owner]), -1),
    )


def specimen_ids(items: pd.DataFrame, replicate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's specimen, and each specimen's replicate. An unmarked row is a specimen of its own."""
    marks = pd.factorize(items["specimen"].to_numpy())[0]
    if (marks < 0).all():
        return np.arange(len(items)), replicate
    specimen, first = group_rows(items, [], replicate, np.where(marks < 0, len(items) + np.arange(len(items)), marks))
    return specimen, replicate[first]
