"""Conditions whose controls are on other plates of their experiment."""

import numpy as np
import pandas as pd

from screening_assets.stats.grouping import beyond_rounding, floats, group_rows, mean
from screening_assets.stats.layout import Layout
from screening_assets.stats.readouts import natural

NO_PLATE_VARIANCE = (
    "Its controls are on another plate, and nothing shows how much plates differ. Put controls on every plate."
)


def with_controls_offsets(contrasts: pd.DataFrame) -> pd.DataFrame:
    """Give the logarithms on a plate without controls the offset that its experiment's controls have."""
    offset, matched = floats(contrasts, "offset"), floats(contrasts, "n_comparator") > 0
    lacking = ~matched & (offset > 0) & contrasts["experiment"].notna().to_numpy()
    if not lacking.any():
        return contrasts
    group = group_rows(contrasts, ["experiment", "readout"])[0]
    theirs = mean(group, np.where(matched, offset, np.nan), 0)[group]
    lacking &= theirs > 0
    found, rows = contrasts.copy(), contrasts[lacking]
    for name in ("score", "lowest", "highest"):
        found.loc[lacking, name] = np.log(natural(floats(rows, name), rows) + theirs[lacking])
    found["squares"] *= np.exp(2 * (contrasts["score"] - found["score"]))
    return found.assign(offset=np.where(lacking, theirs, offset))


def with_comparators(contrasts: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add `paired` and `borrowed`, and fill in the comparators that are on other plates."""
    cells, rows, other = layout.cells, layout.paired[layout.borrowed], layout.other[np.flatnonzero(layout.borrowed)]
    found = contrasts.assign(paired=False, borrowed=False)
    found.loc[layout.paired, "paired"] = True
    if len(rows):
        involved = 1.0 * (other != 0)
        found.loc[rows, "borrowed"] = True
        found.loc[rows, "n_comparator"] = (involved @ cells.n).astype(np.int64)
        for name, weights in {
            "score": other,
            "inverse_items": other,
            "precision": involved,
            "squares": involved,
        }.items():
            found.loc[rows, f"comparator_{name}"] = weights @ getattr(cells, name)
    difference = floats(found, "score") - floats(found, "comparator_score")
    return found.assign(difference=np.where(found["paired"], beyond_rounding(difference, found["score"]), np.nan))
