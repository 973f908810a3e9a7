"""What each well contributes to the hit test.

Each score is given to the well's cells so that their mean is the well's value and their SD gives its sampling error.
The test can then weigh wells by their cell counts, and work with one well per condition.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets.focus.cells import Plate
from screening_assets.focus.unit_space import most_distant
from screening_assets.focus.words import words_for
from screening_assets.stats import CONDITION, Readout
from screening_assets.stats.grouping import group_rows, mean, members, ratio, total

FAR_OUT_SHARE = 0.01
COUNT = "cell_count"
DISTANCE_READOUTS = (Readout("focused_distance"), Readout("far_out"))
"""They have a quarter of the test each. The cell count has a quarter, and the parameters' means share the last."""

_NEAREST = 0.05
_COUNT_FLOOR = 0.1
_WILD_SHARE = 0.01
_LOOKED_AT = ("ok", "border", "debris", "empty", "missing_value", "other_unit")


def distance_scores(distances: np.ndarray, far_limit: float, top_fraction: float) -> np.ndarray:
    """One well's cells' scores, a column for each of `DISTANCE_READOUTS`."""
    logs = np.log(np.maximum(distances, _NEAREST))
    top = most_distant(distances, top_fraction)
    cut = logs[top].min()
    focused = cut + (logs - cut) * top / top.mean()

    # A handful of far-out cells is a skewed count, whose variance grows with it. The arcsine root evens both out.
    far = distances > far_limit
    share = (far.sum() + 0.375) / (len(far) + 0.75)
    far_out = np.arcsin(np.sqrt(share)) + (far - far.mean()) / (2 * np.sqrt(share * (1 - share)))
    return np.column_stack([focused, far_out])


def count_scores(cells: pd.DataFrame, replicate: np.ndarray) -> tuple[Readout, np.ndarray]:
    """The log of each well's cells per usable image. An empty image counts as none; a blurred one does not count.

    A tenth of the controls' count is added first, which keeps nearly empty wells from being the noisiest.
    """
    seen, size = cells["status"].isin(_LOOKED_AT).to_numpy(), replicate.max(initial=-1) + 1
    one_per_image = group_rows(cells, ["source"], replicate, seen.astype(int))[1]
    is_cell = seen & ~cells["status"].isin(("debris", "empty")).to_numpy()
    counts = ratio(total(replicate, is_cell, size), total(replicate[one_per_image], seen[one_per_image], size))
    controls = (total(replicate, cells["role"] == "control", size) > 0) & np.isfinite(counts)
    typical = counts[controls if controls.any() else np.isfinite(counts)]
    offset = _COUNT_FLOOR * max(typical.mean() if len(typical) else 0, 1.0)
    readout = Readout(COUNT, per_replicate=True, measurement="cell count", transform="log", offset=offset, amount=True)
    return readout, np.log(counts + offset)[replicate]


def mean_scores(plate: Plate, replicate: np.ndarray, parameters: Sequence[str]) -> dict[Readout, np.ndarray]:
    """Each well's mean of each parameter, as its logarithm if the parameter is positive throughout the plate."""
    rows = np.flatnonzero(plate.usable)
    values, well = plate.values[rows][:, [plate.parameters.index(name) for name in parameters]], replicate[rows]
    for inside in members(group_rows(plate.cells, [*CONDITION, "role"])[0][rows], 0):
        if len(inside) > 3:
            # One wild cell must not outweigh a well, so values are held to about 7 SDs from their own condition.
            at = max(int(_WILD_SHARE * len(inside)), 1)
            low, high = np.sort(values[inside], axis=0)[[at, -1 - at]]
            reach = np.where(high > low, high - low, np.inf)
            values[inside] = np.clip(values[inside], low - reach, high + reach)
    length_unit = (
        next(iter(plate.cells["length_unit"].iloc[rows[:1]].dropna()), None) if "length_unit" in plate.cells else None
    )
    found = {}
    for name, column in zip(parameters, values.T, strict=True):
        log, words = bool((column > 0).all()), words_for(name, length_unit)._asdict()
        centre, scores = mean(well, column, 0)[well], np.full(len(replicate), np.nan)
        scores[rows] = np.log(centre) + column / centre - 1 if log else column
        found[Readout(f"mean_{name}", 1 / len(parameters), transform="log" if log else "linear", **words)] = scores
    return found
