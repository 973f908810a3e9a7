"""How an assay adds its own columns and tables to the assets that all assays share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from screening_assets.planning.step import Step

Tables = Mapping[str, pd.DataFrame]
"""By their names within the assay."""


@dataclass(frozen=True)
class Extension:
    """`compute` gets the tables that the asset has made so far, and returns those that it replaces or adds."""

    compute: Callable[[Step, Tables], Tables]
    reads: Sequence[str] = ()
    """Any further assets that it reads."""
    settings: Sequence[str] = ()


def own_rows(step: Step, name: str) -> pd.DataFrame:
    """This treatment's rows of one of the tables of `model`, which is read and indexed once for all treatments."""
    return share_of(step, name, lambda: step.read(step.table(name)))


def share_of(step: Step, label: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """This treatment's rows of what `compute` gives, which is worked out once for all treatments."""

    def split() -> tuple[pd.DataFrame, dict[Any, Any]]:
        rows = compute()
        return rows, rows.groupby(rows["treatment"].str.casefold()).indices

    rows, positions = step.memo.get((step.assay, label, "by treatment"), split)
    return rows.take(positions.get(step.name.casefold(), [])).reset_index(drop=True)
