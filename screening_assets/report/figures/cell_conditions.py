"""Choosing and naming the conditions that a cell figure has room for."""

import numpy as np
import pandas as pd

from screening_assets.report.style import condition_label
from screening_assets.stats.grouping import CONDITION, group_rows, largest

MOST_SHOWN = 24


def choose(table: pd.DataFrame, interest: np.ndarray | pd.Series, most: int = MOST_SHOWN) -> tuple[pd.DataFrame, str]:
    """The rows of the `most` interesting conditions and of their comparators, and a sentence if some were left out.

    Adds `place`, which numbers the conditions so that each comparator heads its own, and `label`.
    """
    table = table.assign(
        **{"is_comparator": False, "unit_space": ""} | dict(table.filter(["is_comparator", "unit_space"]))
    )
    comparator = table["is_comparator"].to_numpy(bool)
    space = group_rows(table, ["unit_space"])[0]
    order = ["group", "treatment", "unit", "dose", "time_h"]
    sample, first = group_rows(table, [], space, (~comparator).astype(int), group_rows(table, order)[0])
    score = np.nan_to_num(largest(sample, np.asarray(interest, float), len(first)), nan=-np.inf)
    targets = np.flatnonzero(~comparator[first])
    # Positives come first, but never crowd out the samples.
    ranked = targets[np.argsort(-score[targets], kind="stable")]
    positives = ranked[table["role"].to_numpy()[first[ranked]] == "positive"][: most // 3]
    kept = pd.unique(np.concatenate([positives, ranked]))[:most]
    references = np.flatnonzero(comparator[first] & (np.isin(space[first], space[first[kept]]) | (not len(kept))))
    references = references[np.argsort(pd.Series(space[first[references]]).duplicated().to_numpy(), kind="stable")]
    kept = np.sort(np.concatenate([kept, references[:most]]))

    labels = np.array([_label(row) for row in table.iloc[first[kept]].to_dict("records")], object)
    inside = np.isin(sample, kept)
    place = np.searchsorted(kept, sample[inside])
    note = (
        f" Of {len(targets)} conditions, the positives and the most changed are shown." if len(targets) > most else ""
    )
    return table.loc[inside].assign(place=place, label=labels[place]).sort_values("place", kind="stable"), note


def _label(row: dict[str, object]) -> str:
    return condition_label({name: row[name] for name in CONDITION}, width=36) + " (comparator)" * bool(
        row["is_comparator"]
    )
