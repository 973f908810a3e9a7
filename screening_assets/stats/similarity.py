"""Which conditions change the cells in the same way: the cosine of their whitened profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from screening_assets.ingest.doses import split_dose
from screening_assets.stats.grouping import CONDITION, group_rows
from screening_assets.stats.profiles import Profiles, unit_length

N_NEAREST = 10
MOST_IN_MATRIX = 120
CLEAR_SIMILARITY = 0.6
CLEAR_LEAD = 0.1

_CHUNK = 1024
_OTHER = {"treatment": "other", "dose": "other_dose", "unit": "other_unit", "time_h": "other_time_h"}


def _pairs(keys: pd.DataFrame, rows: np.ndarray, others: np.ndarray, similarity: np.ndarray) -> pd.DataFrame:
    own = {name: keys[name].to_numpy()[rows] for name in CONDITION}
    other = {theirs: keys[name].to_numpy()[others] for name, theirs in _OTHER.items()}
    return pd.DataFrame(own | other | {"similarity": np.clip(similarity.astype(float), -1, 1)})


def nearest_conditions(conditions: Profiles, *, most: int = N_NEAREST) -> pd.DataFrame:
    """For each condition, the most similar conditions of other treatments, with their `similarity` and `rank`."""
    unit, treatment = unit_length(conditions.values), group_rows(conditions.keys, ["treatment"])[0]
    most = min(most, len(unit))
    others, cosines = np.zeros((len(unit), most), np.int64), np.zeros((len(unit), most), np.float32)
    for start in range(0, len(unit), _CHUNK):
        part = slice(start, start + _CHUNK)
        distance = -unit[part] @ unit.T
        distance[treatment[part, None] == treatment] = np.inf
        best = np.argpartition(distance, most - 1, axis=1)[:, :most]
        order = np.argsort(np.take_along_axis(distance, best, axis=1), axis=1, kind="stable")
        others[part] = np.take_along_axis(best, order, axis=1)
        cosines[part] = -np.take_along_axis(distance, others[part], axis=1)
    rows, ranks = np.nonzero(np.isfinite(cosines))
    return _pairs(conditions.keys, rows, others[rows, ranks], cosines[rows, ranks]).assign(rank=ranks + 1)


def similarity_matrix(conditions: Profiles, *, most: int = MOST_IN_MATRIX) -> pd.DataFrame:
    """Every pair of the strongest conditions, with `row` and `column` in the order of an average-linkage tree."""
    strongest = np.sort(np.argsort(-np.linalg.norm(conditions.values, axis=1), kind="stable")[:most])
    unit = unit_length(conditions.values[strongest]).astype(float)
    cosines = unit @ unit.T
    order = np.arange(len(unit))
    if len(unit) > 2:
        distances = np.maximum(1 - cosines[np.triu_indices(len(unit), 1)], 0)
        tree = scipy.cluster.hierarchy.linkage(distances, "average", optimal_ordering=True)
        order = scipy.cluster.hierarchy.leaves_list(tree)
    row, column = np.indices(cosines.shape).reshape(2, -1)
    pairs = _pairs(conditions.keys, strongest[order[row]], strongest[order[column]], cosines[order[row], order[column]])
    return pairs.assign(row=row, column=column)


def resemblances(similarity: pd.DataFrame) -> pd.DataFrame:
    """The drug that each treatment most `resembles` in a group, where that is clear.

    Over all doses of both, its best cosine is at least 0.6, and 0.1 above that of any third drug. A combination does
    not resemble its own compounds.
    """
    pairs = similarity.groupby(["treatment", "group", "other"], dropna=False, as_index=False)["similarity"].max()
    own = [
        bool(set(_compounds(one)) & set(_compounds(other)))
        for one, other in zip(pairs["treatment"], pairs["other"], strict=True)
    ]
    pairs = pairs[~np.array(own, bool)].sort_values("similarity", ascending=False, kind="stable")
    following = pairs.groupby(["treatment", "group"], dropna=False)["similarity"].shift(-1).fillna(0)
    clear = (pairs["similarity"] >= CLEAR_SIMILARITY) & (pairs["similarity"] - following >= CLEAR_LEAD)
    best = pairs[clear & ~pairs.duplicated(["treatment", "group"])]
    return best.rename(columns={"other": "resembles"}).reset_index(drop=True)


def _compounds(treatment: str) -> Iterator[str]:
    return (split_dose(part).name.casefold() for part in treatment.split(" + "))
