"""Choosing and naming the conditions that a figure has room for."""

import numpy as np
import pandas as pd

from screening_assets.report.labels import condition_name
from screening_assets.stats.grouping import CONDITION, group_rows, largest

MOST_SHOWN = 24


def choose(table: pd.DataFrame, interest: np.ndarray | pd.Series, most: int = MOST_SHOWN) -> tuple[pd.DataFrame, str]:
    """The rows of the `most` interesting conditions and of their comparators, and a sentence if some were left out.

    Comparators are marked by `is_comparator` and `unit_space`, or else are the controls of the same group and time.
    Adds `place`, which numbers the conditions so that each comparator heads its own, and their names as `condition`.
    """
    role, marked = table.reindex(columns=["role"])["role"].to_numpy(object), "is_comparator" in table
    comparator = table["is_comparator"].to_numpy(bool) if marked else role == "control"
    space = group_rows(table, ["unit_space"] if "unit_space" in table else ["group", "time_h"])[0]
    order = ["group", "treatment", "unit", "dose", "time_h"]
    sample, first = group_rows(table, [], space, (~comparator).astype(int), group_rows(table, order)[0])
    score = np.nan_to_num(largest(sample, np.asarray(interest, float), len(first)), nan=-np.inf)
    targets = np.flatnonzero(~comparator[first])
    # Positives come first, but never crowd out the samples.
    ranked = targets[np.argsort(-score[targets], kind="stable")]
    positives = ranked[role[first[ranked]] == "positive"][: most // 3]
    kept = pd.unique(np.concatenate([positives, ranked]))[:most]
    needed = np.isin(space[first], space[first[kept]]) | (len(targets) <= most)
    references = np.flatnonzero(comparator[first] & needed)
    references = references[np.argsort(pd.Series(space[first[references]]).duplicated().to_numpy(), kind="stable")]
    kept = np.sort(np.concatenate([kept, references[:most]]))
    labels = [
        condition_name(row) + " (comparator)" * bool(marked and is_comparator)
        for row, is_comparator in zip(
            table[CONDITION].iloc[first[kept]].to_dict("records"), comparator[first[kept]], strict=True
        )
    ]
    inside = np.isin(sample, kept)
    place = np.searchsorted(kept, sample[inside])
    shown = table.loc[inside].assign(place=place, condition=np.array(_distinct(labels), object)[place])
    note = f" Of {len(targets):,} conditions, any positives and the most changed are shown; the tables have all."
    return shown.sort_values("place", kind="stable"), note * (len(targets) > most)


def _distinct(labels: list[str]) -> list[str]:
    """Figures have a line per name, so two conditions whose names are shortened alike must still differ."""
    earlier = [labels[:index].count(label) for index, label in enumerate(labels)]
    return [f"{label} ({count + 1})" if count else label for label, count in zip(labels, earlier, strict=True)]
