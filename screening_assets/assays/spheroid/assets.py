"""The spheroid assay's analysis: from features to clusters and effects."""

from typing import TYPE_CHECKING

from screening_assets.assays.imaging.assets import imaging_recipes
from screening_assets.assays.results import tables as results
from screening_assets.assays.results.assets import result_recipes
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
_REPLICATES, _CONTRASTS = results.replicates("spheroid"), results.contrasts("spheroid")


@asset(
    "spheroid",
    "study",
    reads=["features", "plate_map"],
    settings=["seed", "reference_plates", "noncircular_clusters", "resolution", "repeats"],
    reference=True,
)
def cluster_model(step: Step) -> Output:
    """The kinds of shape that the study's spheroids take, and the finer kinds among those that are not round."""
    from screening_assets import heteroid
    from screening_assets.assays.spheroid import figures

    items, settings = step.read(tables.FEATURES), step.settings
    model = heteroid.fit_clusters(
        items,
        further=further_columns(tables.FEATURES, items),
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


@asset("spheroid", "study", reads=["cluster_model"], settings=["seed", "umap"])
def embedding(step: Step) -> Output:
    """A map (UMAP) on which spheroids of like shape lie close together. It is for looking at: no result rests on it."""
    from screening_assets import heteroid
    from screening_assets.assays.spheroid import figures

    layout = heteroid.embed(_model(step), method=step.settings.umap, seed=step.seed)
    return Output(
        {tables.EMBEDDING: layout}, picture=(lambda: figures.umap(layout, level=1).png) if len(layout) else None
    )


@asset("spheroid", "plate", reads=["features", "plate_map", "cluster_model"], settings=["dish_variance", "objects"])
def cluster_assignments(step: Step) -> Output:
    """Which kind of shape each spheroid has, and how each condition compares with the plate's controls."""
    from screening_assets import heteroid, stats
    from screening_assets.assays.spheroid import figures

    items, model, dish_variance = step.read(tables.FEATURES), _model(step), step.settings.dish_variance
    assigned = heteroid.assign_clusters(items, model)
    counts = heteroid.count_clusters(
        items.join(assigned[["cluster", "subcluster"]]), model.clusters, dish_variance=dish_variance
    )
    replicates = heteroid.summarise_plate(
        items,
        cluster=assigned["cluster"] if len(counts) else None,
        further=further_columns(tables.FEATURES, items),
        count_objects=step.settings.objects == "each",
    )
    return Output(
        {
            tables.CLUSTER_ASSIGNMENTS: assigned,
            tables.CLUSTER_COUNTS: counts,
            _REPLICATES: replicates,
            _CONTRASTS: stats.compare_plate(replicates, dish_variance=dish_variance),
        },
        picture=lambda: figures.cluster_sizes(assigned).png,
    )


@asset("spheroid", "treatment", reads=["plate_map", "cluster_assignments"], settings=[])
def effects(step: Step) -> Output:
    """How far the treatment changed the spheroids' shape and size at each dose, and into which kinds of shape."""
    from screening_assets import heteroid, stats
    from screening_assets.report.figures.treatment import treatment_picture

    contrasts = step.own_rows(_CONTRASTS)
    proportions = heteroid.estimate_proportions(step.own_rows(tables.CLUSTER_COUNTS))
    tested = heteroid.add_roundest_shares(stats.combine_plates(contrasts), proportions)
    return Output(
        {
            tables.EFFECTS: tested,
            tables.READOUT_EFFECTS: stats.combine_readouts(contrasts),
            tables.PROPORTIONS: proportions,
        },
        picture=lambda: treatment_picture(tested).png,
    )


def _model(step: Step) -> "ClusterModel":
    from screening_assets.heteroid import ClusterModel

    return ClusterModel(**{field: step.read(table) for field, table in _MODEL_TABLES.items()})


RECIPES = [
    *imaging_recipes("spheroid", measuring_keys=("objects", "min_area_px"), masks_suffice=True),
    cluster_model,
    embedding,
    cluster_assignments,
    effects,
    *result_recipes(ASSAY),
]
