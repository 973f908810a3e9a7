"""What figures show of a plate's cells: the distributions of their distances, and examples to look at."""

import numpy as np
import pandas as pd

from screening_assets.focus.cells import SAMPLE
from screening_assets.focus.scoring import ScoredPlate
from screening_assets.morphology import BOX

_PERCENTILES = (5, 25, 50, 75, 95, 99)
_EXAMPLES = 8
# The very farthest cells are mostly clumps and dirt, in any well.
_ANOMALOUS, _TYPICAL = (0.99, 0.85), (0.2, 0.5)


def distance_percentiles(scored: ScoredPlate) -> pd.DataFrame:
    """A row per condition and unit space, with its number of cells and the percentiles `p5` to `p99`."""
    names = [f"p{p}" for p in _PERCENTILES]
    rows = []
    for sample in scored.samples:
        distances = np.concatenate(sample.distances)
        percentiles = dict(zip(names, np.percentile(distances, _PERCENTILES), strict=True))
        rows.append(sample.key | {"n": len(distances)} | percentiles)
    return pd.DataFrame(rows, columns=[*SAMPLE, "n", *names])


def example_cells(scored: ScoredPlate) -> pd.DataFrame:
    """Cells at fixed percentiles of distance: high ones for each condition, middling ones for each comparator.

    Cells that were measured elsewhere have no place in an image, and give no examples.
    """
    cells = scored.plate.cells
    columns = ["source", "object", *BOX]
    rows = []
    if set(columns) <= set(cells) and cells[BOX[0]].notna().any():
        places = cells[columns].to_numpy(object)
        for sample in scored.samples:
            pool, distances = np.concatenate(sample.rows), np.concatenate(sample.distances)
            shares = np.linspace(*(_TYPICAL if sample.key["is_comparator"] else _ANOMALOUS), _EXAMPLES)
            for i in np.argsort(distances)[pd.unique((shares * len(pool)).astype(int))]:
                rows.append(sample.key | dict(zip(columns, places[pool[i]], strict=True)) | {"distance": distances[i]})
    return pd.DataFrame(rows, columns=[*SAMPLE, *columns, "distance"])
