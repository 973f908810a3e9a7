"""Choosing and naming the conditions that a figure has room for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from screening_assets.report.labels import condition_name, plain, printable
from screening_assets.stats.grouping import CONDITION, group_rows, largest

MOST_SHOWN = 24


def choose(table: pd.DataFrame, interest: np.ndarray | pd.Series, most: int = MOST_SHOWN) -> tuple[pd.DataFrame, str]:
    """The rows of the `most` interesting conditions and of their comparators, and a sentence if some were left out.

    Comparators are marked by `is_comparator` and `unit_space`, or else are the controls of the same group and time.
    Adds `place`, which numbers the conditions so that each comparator heads its own, and `label`.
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
        printable(condition_name(row), width=38) + " (comparator)" * bool(marked and is_comparator)
        for row, is_comparator in zip(
            table[CONDITION].iloc[first[kept]].to_dict("records"), comparator[first[kept]], strict=True
        )
    ]
    inside = np.isin(sample, kept)
    place = np.searchsorted(kept, sample[inside])
    shown = table.loc[inside].assign(place=place, label=np.array(labels, object)[place])
    note = f" Of {len(targets):,} conditions, any positives and the most changed are shown; the tables have all."
    return shown.sort_values("place", kind="stable"), note * (len(targets) > most)


def labels_of(shown: pd.DataFrame) -> pd.Series:
    """The chosen conditions' labels, by place."""
    return shown.groupby("place")["label"].first()


def tick_labels(labels: Sequence[str] | pd.Series) -> list[str]:
    """Labels as matplotlib must be given them."""
    return [plain(label, width=len(label)) for label in labels]


def name_rows(axes: Any, labels: Sequence[str] | pd.Series) -> None:
    """Give each label a line of the axes, from the top."""
    axes.set_yticks(range(len(labels)), tick_labels(labels))
    axes.set_ylim(len(labels) - 0.5, -0.5)
