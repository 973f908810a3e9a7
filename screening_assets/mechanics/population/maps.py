"""Self-organizing maps of cells' properties (Weber et al. 2023), their clusters, and new cells placed on them."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from screening_assets import som, stats
from screening_assets.mechanics.options import CURVE_PROPERTIES, PROPERTIES
from screening_assets.mechanics.population.cells import ON_LOG_SCALE, log_scale, measured, properties_of
from screening_assets.mechanics.population.protocols import COVERAGE
from screening_assets.stats.grouping import floats, fullest_columns, group_rows

Scale = Literal["linear", "log"]

FEWEST_CELLS = 20
STIFFNESS = ("e_inst_pa", "e_hertz_pa", "e_power_pa", "e_inf_pa", "e1_pa", "e2_pa")
"""The first of these that cells have stands for their stiffness."""


class NoMapError(ValueError):
    """The cells cannot give a map. The message says why."""


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    """How a map is laid out and trained. `shape` is columns and rows; without it, the data choose."""

    shape: tuple[int, int] | None = None
    topology: som.Topology = "hexagonal"
    toroidal: bool = True
    scale: Scale = "linear"
    training: som.Training = field(default_factory=som.Training)


@dataclass(frozen=True, eq=False)
class CellMap:
    """A trained map. Its three tables are all there is to save."""

    nodes: pd.DataFrame
    """A row per node: its place, its cluster if there are any, its cells and its codebook in the properties' units."""
    scaling: pd.DataFrame
    """A row per property: the mean and SD that turn it into z-scores."""
    summary: pd.DataFrame
    """One row: the grid, the scale, the number of cells and the two errors; or the `reason` why there is no map."""

    @classmethod
    def absent(cls, reason: str) -> Self:
        """Stands in where there is no map: it places no cell, and gives this reason."""
        return cls(pd.DataFrame(), pd.DataFrame(), pd.DataFrame({"reason": [reason]}))

    @property
    def grid(self) -> som.Grid:
        """The nodes' lattice."""
        row = self.summary.iloc[0]
        return som.Grid(int(row["n_columns"]), int(row["n_rows"]), row["topology"], bool(row["toroidal"]))

    def z_scores(self, table: pd.DataFrame) -> np.ndarray:
        """Cells, or the nodes themselves, in the space that the map was trained in."""
        values = _on_scale(table, list(self.scaling["property"]), self.summary["scale"].iloc[0])
        return (values - floats(self.scaling, "mean")) / floats(self.scaling, "sd")

    def place(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Add each usable cell's nearest `node`, that node's `cluster`, and the `distance` to it in z-scores.

        A cell that cannot be placed stays usable for the hit test, and gets a `reason`.
        """
        placed = cells.assign(node=np.nan, cluster=np.nan, distance=np.nan)
        usable = (cells["status"] == "ok").to_numpy()
        if self.nodes.empty:
            placed.loc[usable, "reason"] = self.summary["reason"].iloc[0]
            return placed
        scores = self.z_scores(cells)
        lacking = ~np.isfinite(scores)
        incomplete, complete = usable & lacking.any(axis=1), usable & ~lacking.any(axis=1)
        needed = self.scaling["property"].to_numpy()[lacking[incomplete].argmax(axis=1)]
        placed.loc[incomplete, "reason"] = [f"The map needs {name}, which this cell lacks." for name in needed]
        nearest, distance = som.nearest_nodes(scores[complete], self.z_scores(self.nodes))
        found = self.nodes.reindex(columns=["node", "cluster"]).to_numpy(float)[nearest]
        placed.loc[complete, ["node", "cluster", "distance"]] = np.column_stack([found, distance])
        return placed

    def count(self, placed: pd.DataFrame) -> np.ndarray:
        """How many of the cells that `place` returned lie on each node, blanks apart."""
        nodes = floats(placed, "node")[measured(placed)]
        return np.bincount(nodes[np.isfinite(nodes)].astype(int) - 1, minlength=len(self.nodes))


def fit_cell_map(
    cells: pd.DataFrame,
    *,
    rng: int | np.random.Generator,
    options: MapOptions | None = None,
    mapper: som.Mapper = som.map_in_threads,
) -> CellMap:
    """Train a map on the z-scored properties of the usable cells. With too few, the map is `absent`."""
    options = options or MapOptions()
    try:
        names, values = _training_values(cells[measured(cells)], options)
    except NoMapError as error:
        return CellMap.absent(str(error))
    mean, sd = values.mean(axis=0), values.std(axis=0, ddof=1)
    scores = (values - mean) / sd
    if options.shape:
        grid = som.Grid(*options.shape, options.topology, options.toroidal)
    else:
        grid = som.Grid.for_data(scores, topology=options.topology, toroidal=options.toroidal)
    fitted = som.fit_map(scores, rng=rng, grid=grid, training=options.training, mapper=mapper)

    codebook = dict(zip(names, (fitted.codebook * sd + mean).T, strict=True))
    if options.scale == "log":
        codebook |= {name: np.exp(codebook[name]) for name in names if name in ON_LOG_SCALE}
    nodes = {
        "node": np.arange(1, grid.size + 1),
        "x": grid.positions[:, 0],
        "y": grid.positions[:, 1],
        "n_cells": np.bincount(som.nearest_nodes(scores, fitted.codebook)[0], minlength=grid.size),
        "neighbour_distance": som.u_matrix(fitted.codebook, grid=grid),
    }
    summary = {
        "n_columns": grid.columns,
        "n_rows": grid.rows,
        "topology": grid.topology,
        "toroidal": grid.toroidal,
        "scale": options.scale,
        "n_cells": len(scores),
        "quantization_error": fitted.quantization_error,
        "topographic_error": fitted.topographic_error,
        "reason": None,
    }
    scaling = pd.DataFrame({"property": names, "mean": mean, "sd": sd})
    return CellMap(pd.DataFrame(nodes | codebook), scaling, pd.DataFrame([summary]))


def cluster_map(
    cell_map: CellMap, cells: pd.DataFrame, *, rng: int | np.random.Generator, clusters: int | None = None
) -> CellMap:
    """Add k-means clusters of the codebook, numbered from the softest.

    By default there are as many as `cells` has conditions, as in the paper. With one condition or more than eight,
    the silhouette chooses.
    """
    if cell_map.nodes.empty:
        return cell_map
    conditions = len(group_rows(cells[measured(cells)], stats.CONDITION)[1])
    clusters = clusters or (conditions if 2 <= conditions <= som.MOST_CLUSTERS else None)
    labels = som.cluster_codebook(cell_map.z_scores(cell_map.nodes), clusters=clusters, rng=rng)
    name = next(name for name in (*STIFFNESS, *cell_map.scaling["property"]) if name in cell_map.nodes)
    stiffness = cell_map.nodes[name].groupby(labels).mean() * (-1 if name == "indentation_m" else 1)
    number = stiffness.rank(method="first").astype(int)
    return replace(cell_map, nodes=cell_map.nodes.assign(cluster=number.loc[labels].to_numpy()))


def _on_scale(table: pd.DataFrame, names: list[str], scale: Scale) -> np.ndarray:
    table = table.reindex(columns=list(dict.fromkeys([*names, *STIFFNESS])))
    return np.array([(log_scale if scale == "log" else floats)(table, name) for name in names]).T.reshape(
        -1, len(names)
    )


def _mapped_properties(cells: pd.DataFrame) -> list[str]:
    """The paper's nine where most cells of every condition have them. Otherwise, whatever those all have."""
    names = properties_of(cells)
    condition = group_rows(cells, stats.CONDITION)[0]
    coverage = cells[names].notna().groupby(condition).mean().min()
    shared = [name for name in names if coverage[name] >= COVERAGE]
    if set(PROPERTIES) <= set(shared):
        return [name for name in names if name not in CURVE_PROPERTIES]
    return shared if "e_hertz_pa" in shared else names


def _training_values(cells: pd.DataFrame, options: MapOptions) -> tuple[list[str], np.ndarray]:
    """The properties to map, and the cells that have them all, in an order that does not depend on the table's."""
    if len(cells) < FEWEST_CELLS:
        raise NoMapError(f"A map needs {FEWEST_CELLS} usable cells, and there are {len(cells)}.")
    names = np.array(_mapped_properties(cells))
    values = _on_scale(cells, list(names), options.scale)
    has = np.isfinite(values)
    used = fullest_columns(has)
    values = values[has[:, used].all(axis=1)][:, used]
    needed = max(FEWEST_CELLS, options.shape[0] * options.shape[1] if options.shape else 0)
    if (distinct := len(np.unique(values, axis=0))) < needed:
        remedy = " Choose a smaller `grid`." if needed > FEWEST_CELLS else ""
        raise NoMapError(f"The map needs {needed} cells with distinct properties, and there are {distinct}.{remedy}")
    varies = np.ptp(values, axis=0) > 0
    return names[used][varies].tolist(), values[np.lexsort(values.T)][:, varies]
