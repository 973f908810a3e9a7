"""What each well contributes to the hit test.

Each score is given to the well's cells so that their mean is the well's value and their SD gives its sampling error.
The test can then weigh wells by their cell counts, and work with one well per condition.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from screening_assets.focus.unit_space import most_distant
from screening_assets.stats import Readout

FAR_OUT_SHARE = 0.01
RESPONDING = "responding_fraction"
DISTANCE_READOUTS = ("focused_distance", "far_out", RESPONDING)
_USUAL_SHARE = 0.75
_NEAREST = 0.05
_COUNT_FLOOR = 0.1
_LOOKED_AT = ("ok", "border", "debris", "empty", "missing_value", "other_unit")


def choose_readouts(parameters: Sequence[str]) -> list[Readout]:
    """Four equal shares of the test: focused distance, far-out cells, the parameters' means and the cell count."""
    return [
        Readout("focused_distance"),
        Readout("far_out"),
        Readout("cell_count", per_replicate=True),
        Readout(RESPONDING, weight=0),
        *(Readout(f"mean_{name}", weight=1 / len(parameters)) for name in parameters),
    ]


def distance_limits(reference_distances: np.ndarray) -> tuple[float, float]:
    """The distances beyond which a cell is outside the comparator's usual range, and far out."""
    usual, far = np.quantile(reference_distances, [_USUAL_SHARE, 1 - FAR_OUT_SHARE])
    return float(usual), float(far)


def distance_scores(distances: np.ndarray, limits: tuple[float, float], top_fraction: float) -> np.ndarray:
    """One well's cells' scores, a column for each of `DISTANCE_READOUTS`."""
    logs = np.log(np.maximum(distances, _NEAREST))
    top = most_distant(distances, top_fraction)
    cut = logs[top].min()
    focused = cut + (logs - cut) * top / top.mean()

    # A handful of far-out cells is a skewed count, whose variance grows with it. The arcsine root evens both out.
    far = distances > limits[1]
    share = (far.sum() + 0.375) / (len(far) + 0.75)
    far_out = np.arcsin(np.sqrt(share)) + (far - far.mean()) / (2 * np.sqrt(share * (1 - share)))

    # If responders leave the usual range and the other cells stay like the comparator's, this is their share.
    responding = 1 - (distances <= limits[0]) / _USUAL_SHARE
    return np.column_stack([focused, far_out, responding])


class CellCounter:
    """Cells per usable image. An empty image counts as none; a blurred or unreadable one does not count."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._seen = cells["status"].isin(_LOOKED_AT).to_numpy()
        self._is_cell = self._seen & ~cells["status"].isin(("debris", "empty")).to_numpy()
        self._source = pd.factorize(cells["source"])[0]

    def __call__(self, well: np.ndarray) -> float:
        images = len(np.unique(self._source[well[self._seen[well]]]))
        return self._is_cell[well].sum() / images if images else np.nan


def count_scores(counts: np.ndarray, reference_counts: np.ndarray) -> np.ndarray:
    """The log of the count relative to the comparator's. A floor keeps nearly empty wells from being the noisiest."""
    known = reference_counts[np.isfinite(reference_counts)]
    typical = max(known.mean(), 1.0) if len(known) else np.nan
    return np.log((counts / typical + _COUNT_FLOOR) / (1 + _COUNT_FLOOR))
