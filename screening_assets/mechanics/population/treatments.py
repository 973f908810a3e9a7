"""What a treatment did to the cells: fold changes, and a map of its own."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from screening_assets import som, stats
from screening_assets.mechanics.population.cells import ON_LOG_SCALE, measured
from screening_assets.mechanics.population.maps import CellMap, MapOptions, fit_cell_map
from screening_assets.mechanics.population.scores import LOG
from screening_assets.stats.grouping import floats, fold, look_up, values_at


def fold_changes(readout_effects: pd.DataFrame) -> pd.DataFrame:
    """The ratio of each property's geometric mean to the comparator's, with its 95% interval.

    `readout_effects` comes from `stats.combine_readouts`.
    """
    order = {LOG + name: index for index, name in enumerate(ON_LOG_SCALE)}
    logs = readout_effects[readout_effects["readout"].isin(order)]
    ratios = {"fold_change": "difference", "low": "low", "high": "high"}
    # An interval with next to no degrees of freedom may be too wide for a float.
    with np.errstate(over="ignore"):
        return pd.DataFrame(
            {name: logs[name].to_numpy() for name in stats.CONDITION}
            | {"property": np.array([name.removeprefix(LOG) for name in logs["readout"]], object)}
            | {name: np.exp(floats(logs, column)) for name, column in ratios.items()}
            | {name: logs[name].to_numpy() for name in ("n", "p_value")}
        )


def with_stiffness_fold(effects: pd.DataFrame, folds: pd.DataFrame) -> pd.DataFrame:
    """Add to each condition its fold change of E_inst, which says whether the cells stiffened or softened."""
    folds = folds[folds["property"] == "e_inst_pa"]
    fold_change, low, high = values_at(folds, ["fold_change", "low", "high"], look_up(effects, folds, stats.CONDITION))
    return effects.assign(e_inst_fold=fold_change, e_inst_fold_low=low, e_inst_fold_high=high)


class MatchedCells(NamedTuple):
    """Cells, and the comparisons among them by treatment."""

    cells: pd.DataFrame
    comparisons: dict[str, list[stats.Comparison]]


def match_cells(cells: pd.DataFrame) -> MatchedCells:
    """Find what each treatment is compared with, once for all treatments of a plate."""
    comparisons: dict[str, list[stats.Comparison]] = {}
    for comparison in stats.comparisons(cells):
        comparisons.setdefault(fold(comparison.key["treatment"]), []).append(comparison)
    return MatchedCells(cells, comparisons)


def fit_codebook(
    plates: Iterable[MatchedCells],
    treatment: str,
    *,
    rng: int | np.random.Generator,
    options: MapOptions | None = None,
    mapper: som.Mapper = som.map_in_threads,
) -> CellMap:
    """A map of one treatment's cells, at all doses, and of those they are compared with. Nodes count `n_treated`."""
    parts = []
    for cells, comparisons in plates:
        if found := comparisons.get(fold(treatment)):
            own = np.concatenate([each.rows for each in found])
            rows = np.union1d(own, np.concatenate([each.comparator_rows for each in found]))
            parts.append((cells.iloc[rows], np.isin(rows, own)))
    if not any((measured(cells) & treated).any() for cells, treated in parts):
        return CellMap.absent("The treatment has no usable cell.")
    cells = pd.concat([cells for cells, _ in parts], ignore_index=True)
    cell_map = fit_cell_map(cells, rng=rng, options=options, mapper=mapper)
    if cell_map.nodes.empty:
        return cell_map
    treated = cells[np.concatenate([treated for _, treated in parts])]
    return replace(cell_map, nodes=cell_map.nodes.assign(n_treated=cell_map.count(cell_map.place(treated))))
