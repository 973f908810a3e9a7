"""Recipes as Dagster assets and jobs, and the runs that bring them up to date."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.defs.batches import Batch, next_batches
from screening_assets.defs.checks import check_evaluations, check_specs
from screening_assets.defs.history import GPU_POOL, LOCK_TAG
from screening_assets.defs.metadata import column_schema, describe
from screening_assets.defs.mirror import materialization, sync_partitions
from screening_assets.defs.partitions import asset_key, partition_key, partitions_of
from screening_assets.defs.resources import ComputeResource, SegmentationResource, StoreResource
from screening_assets.planning.asset import Output, Recipe
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.graph import asset_graph
from screening_assets.planning.planner import Node
from screening_assets.planning.session import Session
from screening_assets.study.keys import STUDY
from screening_assets.study.records import Failure, Record

PLANNED_TAG = "screening/planned"


class Partitions(dg.Config):
    """An asset's key, and the keys of some of its partitions."""

    asset: str
    keys: list[str]


def _job_name(recipe: Recipe) -> str:
    return "study" if recipe.scope == "study" else f"{recipe.assay}_{recipe.scope}"


def _dependency(recipe: Recipe, parent: Recipe) -> dg.AssetDep:
    # No mapping can say "the plates that hold this treatment". An empty one draws the edge and blocks nothing.
    across = parent.scope not in ("study", recipe.scope)
    mapping = dg.SpecificPartitionsPartitionMapping([]) if across and recipe.scope != "study" else None
    return dg.AssetDep(asset_key(parent.path), partition_mapping=mapping)


def _define(recipe: Recipe) -> dg.AssetsDefinition:
    graph = asset_graph(catalog())
    parents = [*graph.parents[recipe], *(graph.by_path[path] for path in recipe.qualified(recipe.shown_after))]
    if recipe.tolerant:
        above_others = {path for other in graph.order for path in other.qualified(other.shown_after)}
        parents = [p for p in parents if graph.descendants[p] == {recipe} and p.path not in above_others]
    spec = dg.AssetSpec(
        asset_key(recipe.path),
        deps=[_dependency(recipe, parent) for parent in parents],
        description=recipe.description,
        group_name=recipe.assay or "study",
        code_version=str(recipe.version),
        partitions_def=partitions_of(recipe),
        metadata={"dagster/column_schema": column_schema(catalog().tables_of(recipe.assay, recipe.name)[0])},
        skippable=True,
    )

    @dg.multi_asset(
        name=recipe.path.replace("/", "__"),
        specs=[spec],
        check_specs=check_specs(recipe),
        can_subset=True,
        pool=GPU_POOL if recipe.segments else None,
        required_resource_keys={"store", "compute", *["segmentation"] * recipe.segments},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[Any]:
        session: Session = context.resources.store.session
        key = STUDY if recipe.scope == "study" else context.partition_key
        by_hand = PLANNED_TAG not in context.run.tags
        if by_hand:
            # Whatever someone launches is first given current inputs, and another try if it has failed.
            session.planner.forgive(recipe, key)
            bring_up_to_date(session, context.instance, lambda: _inputs_of(session, recipe, key))
            if key not in session.planner.keys(recipe):
                context.log.info(f"The study has nothing for {recipe.path} {key}.")
                return
        node = session.planner.node(recipe, key)
        if node.state == "due":
            network = context.resources.segmentation if recipe.segments else SegmentationResource()
            record, output = _compute(session, node, context.resources.compute, network)
        elif not by_hand:
            return
        elif node.state == "current" and node.record:
            record, output = node.record, None
        else:
            raise dg.Failure(f"{node.name}: {node.reason}", allow_retries=False)
        if by_hand and recipe.name == "plate_map":
            sync_partitions(session.planner, context.instance)
        if spec.key in context.selected_asset_keys:
            metadata = describe(session.planner, node, record, output)
            yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(record.digest))
        yield from check_evaluations(context.instance, session.study.store, node)

    return materialize


@dg.op(description="Computes many partitions of one asset. Each is reported on its own, and may fail on its own.")
def compute_partitions(
    context: dg.OpExecutionContext, config: Partitions, store: StoreResource, compute: ComputeResource
) -> None:
    session, problems = store.session, []
    recipe = session.planner.graph.by_path[config.asset]
    for key in config.keys:
        node = session.planner.node(recipe, key)
        if node.state != "due":
            continue
        try:
            record, output = _compute(session, node, compute, SegmentationResource())
        except dg.Failure as failure:
            problems.append(str(failure.description))
            continue
        context.log_event(materialization(session.planner, node, record, output))
        for evaluation in check_evaluations(context.instance, session.study.store, node):
            context.log_event(evaluation)  # type: ignore[arg-type]  # Accepted, though not in its annotation.
    if problems:
        raise dg.Failure("\n".join(problems), allow_retries=False)


@dg.job(description="Started by an update when many partitions of one asset are due.")
def batch_of_partitions() -> None:
    compute_partitions()


def _compute(
    session: Session, node: Node, compute: ComputeResource, network: SegmentationResource
) -> tuple[Record, Output | None]:
    settings = session.study.settings.compute
    outcome, output = session.compute(node, Cluster(compute.address(settings)), network.options(settings))
    if isinstance(outcome, Failure):
        raise dg.Failure(f"{node.name}: {outcome.message}\n{outcome.trace}".strip(), allow_retries=False)
    return outcome, output


def _inputs_of(session: Session, recipe: Recipe, key: str) -> set[Node]:
    planner = session.planner
    if key in planner.keys(recipe):
        return planner.pending_inputs([planner.node(recipe, key)])
    return set(planner.unread_maps(recipe.assay)) if recipe.scope == "treatment" else set()


@cache
def asset_definitions() -> dg.Definitions:
    """The assets, their resources, and a job for each set of partitions."""
    recipes = asset_graph(catalog()).order
    jobs = [
        dg.define_asset_job(name, [asset_key(recipe.path) for recipe in recipes if _job_name(recipe) == name])
        for name in dict.fromkeys(map(_job_name, recipes))
    ]
    return dg.Definitions(
        assets=[_define(recipe) for recipe in recipes],
        jobs=[*jobs, batch_of_partitions],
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
    target: dict[str, Any] = {}
    if len(batch.keys) > 1:
        job = batch_of_partitions.name
        run_config["ops"] = {compute_partitions.name: {"config": {"asset": first.path, "keys": list(batch.keys)}}}
    else:
        job = _job_name(first)
        target["partition_key"] = partition_key(first, batch.keys[0])
        target["asset_selection"] = [asset_key(recipe.path) for recipe in batch.recipes]
    tags = {PLANNED_TAG: first.path, LOCK_TAG: "true"}
    execute = asset_definitions().resolve_job_def(job).execute_in_process
    with warnings.catch_warnings():
        # In a notebook, Dagster cannot close its own unused event loop inside the running one.
        warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'", RuntimeWarning)
        result = execute(run_config=run_config, instance=instance, tags=tags, raise_on_error=False, **target)
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    if any(error and "Interrupt" in str(error.cls_name) for error in errors):
        raise KeyboardInterrupt
    # A run that Dagster itself could not carry out must not be started again for ever.
    if all(planner.node(first, node.key) is node for node in due):
        detail = next(((error.cause or error).message.strip() for error in errors if error), "it did not start")
        for node in due:
            session.fail(node, OSError(f"Dagster's run {result.run_id} failed: {detail}"))
