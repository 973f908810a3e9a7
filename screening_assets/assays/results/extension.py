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
    table = step.table(name)

    def split() -> tuple[pd.DataFrame, dict[Any, Any]]:
        rows = step.read(table)
        return rows, rows.groupby(rows["treatment"].str.casefold()).indices

    rows, positions = step.memo.get((table.view, "by treatment"), split)
    return rows.take(positions.get(step.name.casefold(), [])).reset_index(drop=True)
