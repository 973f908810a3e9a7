"""From viscoelastic properties to maps, clusters and effects."""

from typing import TYPE_CHECKING

import pandas as pd

from screening_assets.assays.afm import ASSAY, calibration, curve_assets, tables
from screening_assets.assays.afm.curve_tables import FITTED, MAXWELL_FITS
from screening_assets.assays.afm.settings import MAP_KEYS
from screening_assets.assays.results.assets import result_recipes, scored_tables
from screening_assets.assays.results.extension import Extension, Tables, own_rows
from screening_assets.assays.results.tables import SCORING_KEYS
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.step import Step
from screening_assets.study.reading import further_columns

if TYPE_CHECKING:
    from screening_assets.mechanics.population import CellMap

_FITS = ["maxwell_fits", "plate_map"]


@asset("afm", "study", reads=_FITS, settings=[*MAP_KEYS, "grid", "restarts", "clusters"], reference=True, version=2)
def study_som(step: Step) -> Output:
    """A self-organizing map of all cells, on which mechanically similar cells lie together, divided into clusters."""
    from screening_assets.assays.afm import map_figures as afm_maps
    from screening_assets.mechanics import population

    cells, _ = _collect(step)
    options = step.settings.map_options(of="study")
    fitted = population.fit_cell_map(cells, rng=step.seed, options=options, mapper=step.cluster.map)
    fitted = population.cluster_map(fitted, cells, rng=step.seed, clusters=step.settings.clusters)
    saved = {tables.STUDY_SOM: fitted.nodes, tables.SOM_SCALING: fitted.scaling, tables.SOM_SUMMARY: fitted.summary}
    return Output(saved, _notes(fitted), None if fitted.nodes.empty else lambda: afm_maps.u_matrix(fitted).png)


@asset("afm", "treatment", reads=_FITS, settings=[*MAP_KEYS, "treatment_restarts"], pools=True, version=2)
def som_codebooks(step: Step) -> Output:
    """A map of this treatment's cells and their matched controls alone, showing where the two part ways."""
    from screening_assets.assays.afm import map_figures as afm_maps
    from screening_assets.mechanics import population

    plates = step.per_plate("afm cells", lambda plate: population.match_cells(_collect(step, plate)[0]))
    options = step.settings.map_options(of="treatment")
    fitted = population.fit_codebook(
        plates.values(), step.name, rng=step.seed, options=options, mapper=step.cluster.map
    )
    saved = {tables.SOM_CODEBOOKS: fitted.nodes, tables.CODEBOOK_SUMMARIES: fitted.summary}
    named = {table: frame.assign(treatment=step.name) for table, frame in saved.items()}
    return Output(named, _notes(fitted), None if fitted.nodes.empty else lambda: afm_maps.codebook(fitted).png)


@asset("afm", "plate", reads=[*_FITS, "study_som"], settings=SCORING_KEYS, version=4)
def cluster_assignments(step: Step) -> Output:
    """Each cell's node and cluster on the study's map, the plate's outliers, and each dish's mean properties."""
    from screening_assets.assays.afm import map_figures as afm_maps
    from screening_assets.mechanics import population

    saved = population.CellMap(*map(step.read, (tables.STUDY_SOM, tables.SOM_SCALING, tables.SOM_SUMMARY)))
    cells, holds = _collect(step)
    cells = saved.place(cells)
    replicates = population.score_replicates(cells, clusters=saved.nodes["cluster"])
    return Output(
        {
            tables.CLUSTER_ASSIGNMENTS: population.label_holds(holds, cells),
            tables.CELLS: cells,
            **scored_tables(step, replicates),
        },
        {"cells": len(cells), "outliers": int((cells["status"] == "outlier").sum())},
        None if saved.nodes.empty else lambda: afm_maps.counts(saved, cells).png,
    )


def _fold_changes(step: Step, found: Tables) -> Tables:
    from screening_assets.mechanics import population

    folds = population.fold_changes(own_rows(step, "readout_effects"))
    return {"effects": population.with_stiffness_fold(found["effects"], folds), "fold_changes": folds}


@asset("afm", "study", reads=["cluster_assignments", "plate_map"], settings=[], pools=True)
def properties_by_treatment(step: Step) -> Output:
    """The mean properties of each condition and of each cluster, and how the conditions' cells fall into clusters."""
    from screening_assets.mechanics import population

    cells = step.read(tables.CELLS)
    return Output(
        {
            tables.PROPERTIES_BY_TREATMENT: population.properties_by_treatment(cells),
            tables.CLUSTERS_BY_TREATMENT: population.clusters_by_treatment(cells),
            tables.PROPERTIES_BY_CLUSTER: population.properties_by_cluster(cells),
        }
    )


def _collect(step: Step, plate: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    from screening_assets.mechanics.population import collect_cells, join_fits

    holds, curves, shortened = (step.read(table, plate) for table in FITTED)
    return collect_cells(join_fits(holds, curves, shortened), further=further_columns(MAXWELL_FITS, holds))


def _notes(cell_map: "CellMap") -> dict[str, object]:
    return cell_map.summary.dropna(axis="columns").to_dict("records")[0]


RECIPES = [
    *curve_assets.RECIPES,
    study_som,
    som_codebooks,
    cluster_assignments,
    properties_by_treatment,
    *result_recipes(
        ASSAY, effects=[Extension(_fold_changes)], quality=[calibration.CALIBRATION], checks=calibration.CHECKS
    ),
]
