"""Recipes as Dagster assets and jobs, and the runs that bring them up to date."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import dagster as dg

from screening_assets.defs.asset import Recipe
from screening_assets.defs.batches import Batch, next_batches
from screening_assets.defs.checks import check_evaluations, check_specs
from screening_assets.defs.cluster import Cluster
from screening_assets.defs.graph import asset_graph
from screening_assets.defs.history import GPU_POOL, LOCK_TAG
from screening_assets.defs.metadata import column_schema, describe
from screening_assets.defs.mirror import materialization, sync_partitions
from screening_assets.defs.partitions import asset_key, partitions_of
from screening_assets.defs.planner import Node
from screening_assets.defs.resources import ComputeResource, SegmentationResource, StoreResource
from screening_assets.defs.session import Session
from screening_assets.study.keys import STUDY
from screening_assets.study.records import Failure
from screening_assets.study.tables.catalog import tables_of

PLANNED_TAG = "screening/planned"


class Partitions(dg.Config):
    """Many partitions in one run, each reported on its own. Without keys, the run's own partition is meant."""

    keys: list[str] | None = None


def _op_name(recipe: Recipe) -> str:
    return recipe.path.replace("/", "__")


def _job_name(recipe: Recipe) -> str:
    return "study" if recipe.scope == "study" else f"{recipe.assay}_{recipe.scope}"


def _dependency(recipe: Recipe, parent: Recipe) -> dg.AssetDep:
    # No mapping can say "the plates that hold this treatment". An empty one draws the edge and blocks nothing.
    across = parent.scope not in ("study", recipe.scope)
    mapping = dg.SpecificPartitionsPartitionMapping([]) if across and recipe.scope != "study" else None
    return dg.AssetDep(asset_key(parent.path), partition_mapping=mapping)


def _define(recipe: Recipe) -> dg.AssetsDefinition:
    graph = asset_graph()
    parents = [*graph.parents[recipe], *(graph.by_path[path] for path in recipe.qualified(recipe.shown_after))]
    if recipe.tolerant:
        parents = [parent for parent in parents if not (graph.descendants[parent] - {recipe})]
    spec = dg.AssetSpec(
        asset_key(recipe.path),
        deps=[_dependency(recipe, parent) for parent in parents],
        description=recipe.description,
        group_name=recipe.assay or "study",
        code_version=str(recipe.version),
        partitions_def=partitions_of(recipe),
        metadata={"dagster/column_schema": column_schema(tables_of(recipe.assay, recipe.name)[0])},
        skippable=True,
    )

    @dg.multi_asset(
        name=_op_name(recipe),
        specs=[spec],
        check_specs=check_specs(recipe),
        can_subset=True,
        pool=GPU_POOL if recipe.segments else None,
        required_resource_keys={"store", "compute", *["segmentation"] * recipe.segments},
    )
    def materialize(context: dg.AssetExecutionContext, config: Partitions) -> Iterator[Any]:
        keys = config.keys or [STUDY if recipe.scope == "study" else context.partition_key]
        problems: list[str] = []
        for key in keys:
            yield from _materialize(context, recipe, key, problems, alone=not config.keys)
        if problems:
            raise dg.Failure("\n".join(problems), allow_retries=False)

    return materialize


def _materialize(
    context: dg.AssetExecutionContext, recipe: Recipe, key: str, problems: list[str], *, alone: bool
) -> Iterator[Any]:
    session: Session = context.resources.store.session
    planner, settings = session.planner, session.study.settings.compute
    by_hand = PLANNED_TAG not in context.run.tags
    if by_hand:
        # Whatever someone launches is first given current inputs, and another try if it has failed.
        planner.forgive(recipe, key)
        bring_up_to_date(session, context.instance, lambda: _inputs_of(session, recipe, key))
        if key not in planner.keys(recipe):
            context.log.info(f"The study has nothing for {recipe.path} {key}.")
            return
    node = planner.node(recipe, key)
    outcome, output = node.record, None
    if node.state == "due":
        network = context.resources.segmentation if recipe.segments else SegmentationResource()
        cluster = Cluster(context.resources.compute.address(settings))
        computed, output = session.compute(node, cluster, network.options(settings))
        if isinstance(computed, Failure):
            problems.append(f"{node.name}: {computed.message}\n{computed.trace}".strip())
            return
        outcome = computed
    elif not by_hand:
        return
    elif node.state != "current":
        problems.append(f"{node.name}: {node.reason}")
        return
    assert outcome
    if by_hand and recipe.name == "plate_map":
        sync_partitions(planner, context.instance)
    if not alone:
        yield materialization(planner, node, outcome, output)
    elif asset_key(recipe.path) in context.selected_asset_keys:
        metadata = describe(planner, node, outcome, output)
        yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(outcome.digest))
    yield from check_evaluations(session.study.store, node)


def _inputs_of(session: Session, recipe: Recipe, key: str) -> set[Node]:
    planner = session.planner
    if key in planner.keys(recipe):
        return planner.pending_inputs([planner.node(recipe, key)])
    return set(planner.unread_maps(recipe.assay)) if recipe.scope == "treatment" else set()


@cache
def asset_definitions() -> dg.Definitions:
    """The assets, their resources, and a job for each set of partitions."""
    recipes = asset_graph().order
    jobs = [
        dg.define_asset_job(name, [asset_key(recipe.path) for recipe in recipes if _job_name(recipe) == name])
        for name in dict.fromkeys(map(_job_name, recipes))
    ]
    return dg.Definitions(
        assets=[_define(recipe) for recipe in recipes],
        jobs=jobs,
        resources={"store": StoreResource(), "compute": ComputeResource(), "segmentation": SegmentationResource()},
        executor=dg.in_process_executor,
    )


def bring_up_to_date(session: Session, instance: dg.DagsterInstance, wanted: Callable[[], Iterable[Node]]) -> None:
    """Start Dagster runs in this process until nothing that `wanted()` returns is due."""
    while batches := next_batches(session.planner, wanted()):
        sync_partitions(session.planner, instance)
        for batch in batches:
            _run(session, instance, batch)


def _run(session: Session, instance: dg.DagsterInstance, batch: Batch) -> None:
    planner, first = session.planner, batch.recipes[0]
    due = [node for key in batch.keys if (node := planner.node(first, key)).state == "due"]
    run_config: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    if len(batch.keys) > 1:
        run_config["ops"] = {_op_name(first): {"config": {"keys": list(batch.keys)}}}
    result = (
        asset_definitions()
        .resolve_job_def(_job_name(first))
        .execute_in_process(
            run_config=run_config,
            instance=instance,
            partition_key=batch.keys[0] if len(batch.keys) == 1 and first.scope != "study" else None,
            asset_selection=[asset_key(recipe.path) for recipe in batch.recipes],
            tags={PLANNED_TAG: "true", LOCK_TAG: "true"},
            raise_on_error=False,
        )
    )
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    if any(error and "Interrupted" in str(error.cls_name) for error in errors):
        raise KeyboardInterrupt
    # A run that Dagster itself could not carry out must not be started again for ever.
    if all(planner.node(first, node.key) is node for node in due):
        detail = next((str(error.cause or error).strip() for error in errors if error), "it did not start")
        for node in due:
            session.fail(node, OSError(f"Dagster's run {result.run_id} failed: {detail}"))
