"""Populations of cells, from their properties: maps, clusters, tables and scores. See docs/afm.md."""

from screening_assets.mechanics.population.cells import collect_cells, label_holds
from screening_assets.mechanics.population.maps import CellMap, MapOptions, cluster_map, fit_cell_map
from screening_assets.mechanics.population.protocols import join_fits, shorter_holds
from screening_assets.mechanics.population.scores import score_replicates
from screening_assets.mechanics.population.summaries import (
    clusters_by_treatment,
    properties_by_cluster,
    properties_by_treatment,
)
from screening_assets.mechanics.population.treatments import (
    fit_codebook,
    fold_changes,
    match_cells,
    with_stiffness_fold,
)

__all__ = [
    "CellMap",
    "MapOptions",
    "cluster_map",
    "clusters_by_treatment",
    "collect_cells",
    "fit_cell_map",
    "fit_codebook",
    "fold_changes",
    "join_fits",
    "label_holds",
    "match_cells",
    "properties_by_cluster",
    "properties_by_treatment",
    "score_replicates",
    "shorter_holds",
    "with_stiffness_fold",
]
