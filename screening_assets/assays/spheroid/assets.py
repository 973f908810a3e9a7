"""The spheroid assay's analysis: from features to clusters and effects."""

from typing import TYPE_CHECKING

import pandas as pd

from screening_assets.assays.imaging.assets import imaging_recipes
from screening_assets.assays.results.assets import result_recipes, scored_tables
from screening_assets.assays.results.extension import Extension, Tables
from screening_assets.assays.results.tables import SCORING_KEYS
from screening_assets.assays.spheroid import ASSAY, tables
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.step import Step
from screening_assets.study.reading import further_columns

if TYPE_CHECKING:
    from screening_assets.heteroid import ClusterModel

_MODEL_TABLES = {
    "clusters": tables.CLUSTER_MODEL,
    "search": tables.CLUSTER_SEARCH,
    "scaling": tables.CLUSTER_SCALING,
    "controls": tables.CLUSTER_CONTROLS,
    "members": tables.CLUSTER_MEMBERS,
}


@asset(
    "spheroid",
    "study",
    reads=["features", "plate_map"],
    settings=["seed", "reference_plates", "noncircular_clusters", "resolution", "repeats", "features"],
    version=2,
    reference=True,
)
def cluster_model(step: Step) -> Output:
    """The kinds of shape that the study's spheroids take, and the finer kinds among those that are not round."""
    from screening_assets import heteroid
    from screening_assets.assays.spheroid import figures

    items, settings = step.read(tables.FEATURES), step.settings
    model = heteroid.fit_clusters(
        items,
        further=_further(step, items),
        noncircular=settings.noncircular_clusters,
        resolution=settings.resolution,
        repeats=settings.repeats,
        seed=step.seed,
    )
    counts = model.clusters.groupby("level")["cluster"].count()
    return Output(
        {table: getattr(model, field) for field, table in _MODEL_TABLES.items()},
        {"clusters": int(counts.get(1, 0)), "subclusters": int(counts.get(2, 0))},
        picture=lambda: figures.silhouettes(model.search, model.members, model.clusters, level=1).png,
    )


@asset("spheroid", "study", reads=["cluster_model"], settings=["seed", "umap"], version=2)
def embedding(step: Step) -> Output:
    """A map (UMAP) on which spheroids of like shape lie close together. It is for looking at: no result rests on it."""
    from screening_assets import heteroid
    from screening_assets.assays.spheroid import figures

    layout = heteroid.embed(_model(step), method=step.settings.umap, seed=step.seed)
    return Output(
        {tables.EMBEDDING: layout}, picture=(lambda: figures.umap(layout, level=1).png) if len(layout) else None
    )


@asset(
    "spheroid",
    "plate",
    reads=["features", "plate_map", "cluster_model"],
    settings=[*SCORING_KEYS, "objects", "features"],
    version=2,
)
def cluster_assignments(step: Step) -> Output:
    """Which kind of shape each spheroid has, and how each condition compares with the plate's controls."""
    from screening_assets import heteroid
    from screening_assets.assays.spheroid import figures

    items, model, dish_variance = step.read(tables.FEATURES), _model(step), step.settings.dish_variance
    assigned = heteroid.assign_clusters(items, model)
    counts = heteroid.count_clusters(
        items.join(assigned[["cluster", "subcluster"]]), model.clusters, dish_variance=dish_variance
    )
    replicates = heteroid.summarise_plate(
        items,
        cluster=assigned["cluster"] if len(counts) else None,
        further=_further(step, items),
        count_objects=step.settings.objects == "each",
    )
    return Output(
        {
            tables.CLUSTER_ASSIGNMENTS: assigned,
            tables.CLUSTER_COUNTS: counts,
            **scored_tables(step, replicates),
        },
        picture=lambda: figures.cluster_sizes(assigned).png,
    )


def _proportions(step: Step, found: Tables) -> Tables:
    from screening_assets import heteroid

    proportions = heteroid.estimate_proportions(step.own_rows(tables.CLUSTER_COUNTS))
    return {"effects": heteroid.add_roundest_shares(found["effects"], proportions), "proportions": proportions}


def _treatment_differences(step: Step, found: Tables) -> Tables:
    from screening_assets import heteroid

    return {"treatment_differences": heteroid.compare_treatments(step.read(tables.CLUSTER_COUNTS))}


def _further(step: Step, items: pd.DataFrame) -> list[str]:
    """What is clustered and tested beside the paper's features, because `features` names it."""
    named = {column.name for column in tables.NOT_CLUSTERED}.intersection(step.settings.features or ())
    return sorted({*further_columns(tables.FEATURES, items), *(name for name in named if items[name].notna().any())})


def _model(step: Step) -> "ClusterModel":
    from screening_assets.heteroid import ClusterModel

    return ClusterModel(**{field: step.read(table) for field, table in _MODEL_TABLES.items()})


RECIPES = [
    *imaging_recipes("spheroid", measuring_keys=("objects", "min_area_px"), masks_suffice=True),
    cluster_model,
    embedding,
    cluster_assignments,
    *result_recipes(
        ASSAY,
        effects=[Extension(_proportions, reads=["cluster_assignments"])],
        hits=[Extension(_treatment_differences, reads=["cluster_assignments"])],
    ),
]
