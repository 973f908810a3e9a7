"""What an assay says of each score that it supplies."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

ABOUT = ["readout", "weight", "measurement", "measurement_unit", "transform", "offset", "amount", "wording"]
"""The columns that describe a readout, in the replicates and in the tables that are made from them."""

INTACT = "intact_share"


@dataclass(frozen=True)
class Readout:
    """A column of scores on which conditions are compared."""

    name: str
    weight: float = 1.0
    """Its share of the hit test, relative to the other readouts. At 0 it is reported but never makes a hit."""
    per_replicate: bool = False
    """The score belongs to the whole well, as a cell count does, and is repeated on its rows of any status."""
    measurement: str | None = None
    """Plain words for what was measured. A score without them is tested, but is never quoted as a change."""
    unit: str | None = None
    transform: Literal["linear", "log", "share"] = "linear"
    """What the column holds: the value itself, ln(value + offset), or 0 or 1 for each item."""
    offset: float = 0.0
    amount: bool = False
    """A size, a count or a signal. It comes first in a summary, and is 0 where every item was lost."""
    more: str = ""
    """How a rise is said, with any of {percent}, {fold}, {treated} and {control}: "{fold} times as stiff"."""
    less: str = ""
    """How a fall is said. Of several readouts with the same words, a summary quotes one."""

    def about(self) -> dict[str, object]:
        """The values of the columns in `ABOUT`."""
        wording = f"{self.more}|{self.less}" if self.more or self.less else None
        values = (self.name, float(self.weight), self.measurement, self.unit or None, self.transform)
        return dict(zip(ABOUT, (*values, float(self.offset), self.amount, wording), strict=True))


def with_loss(
    items: pd.DataFrame, *, lost: Collection[str], present: Collection[str] = (), measurement: str, weight: float = 1.0
) -> tuple[pd.DataFrame, Readout]:
    """Add a column that is 1 for an item that is `ok` or `present` and 0 for one that is `lost`, and give its readout.

    Any other status, such as that of an unreadable file, is no evidence either way.
    """
    intact = np.select([items["status"].isin(["ok", *present]), items["status"].isin(lost)], [1.0, 0.0], np.nan)
    words = f"{{treated}} of {measurement} against {{control}}"
    readout = Readout(INTACT, weight, measurement=measurement, transform="share", amount=True, more=words, less=words)
    return items.assign(**{INTACT: intact}), readout


def natural(scores: np.ndarray, rows: pd.DataFrame, *, floor: float = 0) -> np.ndarray:
    """Scores in their measurements' own units. `rows` has the columns `transform` and `offset`."""
    transform = rows["transform"].to_numpy()
    # The end of an interval with next to no degrees of freedom may be too large for a float.
    unlogged = np.maximum(np.exp(np.minimum(scores, 700)) - rows["offset"].to_numpy(float), floor)
    return np.select([transform == "log", transform == "share"], [unlogged, np.clip(scores, 0, 1)], scores)
