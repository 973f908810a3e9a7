"""Our assets as Dagster assets, and the jobs that compute them."""

import warnings
from typing import Any

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.defs.metadata import column_schema
from screening_assets.defs.names import GPU_POOL, STUDY_TAG, TAKES_TAG, Names, lineage, step_name
from screening_assets.defs.resources import ComputeResource, SegmentationResource, StoreResource, is_by_hand
from screening_assets.defs.steps import StepWork
from screening_assets.planning.asset import Recipe
from screening_assets.planning.graph import Graph
from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.requests import REPORT_JOB
from screening_assets.study.keys import STUDY, treatment_key
from screening_assets.study.settings.base import nearest

IO_MANAGER = "store_io_manager"
UPDATE_JOB = "update_study"


def define_asset(graph: Graph, recipe: Recipe, names: Names) -> dg.AssetsDefinition:
    """An asset whose step computes one partition, after any of its inputs that are stale."""
    key, partitions = names.key(recipe), names.partitions(recipe)
    # No mapping can say "the plates that hold this treatment". An empty one draws the edge and blocks nothing.
    empty = dg.SpecificPartitionsPartitionMapping([])
    across = {"plate": "treatment", "treatment": "plate"}.get(recipe.scope)
    spec = dg.AssetSpec(
        key,
        deps=[
            dg.AssetDep(names.key(parent), partition_mapping=empty if parent.scope == across else None)
            for parent in lineage(graph, recipe)
        ],
        description=recipe.description,
        group_name="_".join(filter(None, (names.prefix, recipe.assay or "study"))),
        code_version=str(recipe.version),
        partitions_def=partitions,
        metadata={"dagster/column_schema": column_schema(catalog().tables_of(recipe.assay, recipe.name)[0])},
        skippable=True,
    )
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        checks = [
            dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=partitions)
            for name, text in recipe.checks.items()
        ]

    @dg.multi_asset(
        name=step_name(recipe),
        specs=[spec.with_io_manager_key(IO_MANAGER)],
        check_specs=checks,
        can_subset=True,
        pool=GPU_POOL if recipe.segments else None,
        op_tags=_in_order(graph, recipe),
    )
    def materialize(  # type: ignore[no-untyped-def]  # noqa: ANN202  # Dagster reads an annotation as the outputs.
        context: dg.AssetExecutionContext,
        store: StoreResource,
        compute: ComputeResource,
        segmentation: SegmentationResource,
    ):
        work = StepWork(context.op_execution_context, store, compute, segmentation)
        partition, by_hand = context.partition_key if partitions else STUDY, is_by_hand(context.run)

        def wanted(planner: Planner) -> list[Node]:
            if partition in planner.keys(recipe):
                return [planner.node(recipe, partition)]
            return planner.unread_maps(recipe.assay) if recipe.scope == "treatment" else []

        if by_hand:
            work.session.planner.forgive(recipe, partition)
        output, planner = work.catch_up(wanted, own=recipe.path), work.session.planner
        if partition not in planner.keys(recipe):
            if by_hand or not partitions:
                raise dg.Failure(_no_such(planner, recipe, partition), allow_retries=False)
            return
        node = planner.node(recipe, partition)
        if node.state == "blocked" and recipe.scope == "plate" and planner.plates[recipe.assay][partition].held:
            return
        if node.state != "current":
            raise dg.Failure(work.reason(node), allow_retries=False)
        if key in context.selected_asset_keys:
            event = work.log.materialization(planner, node, output)
            yield dg.MaterializeResult(metadata=event.metadata, tags=event.tags, data_version=_data_version(node))
        yield from work.log.checks(planner, node)
        for child in (r for r in graph.order if r.segments and recipe in graph.parents[r][-1:]):
            # Dagster would wait for the next step's slot in a busy loop, on a core that the slot's holder needs.
            steps = context.run.step_keys_to_execute or [node.name for node in context.job_def.nodes]
            if step_name(child) in steps and child.scope == recipe.scope:
                work.take_slot(step_name(child))

    return materialize


def _data_version(node: Node) -> dg.DataVersion | None:
    return dg.DataVersion(node.record.digest) if node.record else None


def _in_order(graph: Graph, recipe: Recipe) -> dict[str, Any]:
    return {"dagster/priority": -graph.order.index(recipe)}


def _no_such(planner: Planner, recipe: Recipe, key: str) -> str:
    if recipe.scope == "study" or not (keys := planner.keys(recipe)):
        return f"The study has no plate for {recipe.path}."
    meant = treatment_key(key) if treatment_key(key) in keys else nearest(key, keys)
    return f'The study has no {recipe.scope} with the key "{key}". Did you mean "{meant}"?'


def _define_update(graph: Graph, recipe: Recipe) -> dg.OpDefinition:
    """A step for all of an asset's partitions. It depends on no other, so that one failure stops nothing else."""

    @dg.op(name=f"update_{step_name(recipe)}", out=dg.Out(dg.Nothing), tags=_in_order(graph, recipe))
    def update(
        context: dg.OpExecutionContext,
        store: StoreResource,
        compute: ComputeResource,
        segmentation: SegmentationResource,
    ) -> None:
        work = StepWork(context, store, compute, segmentation)
        for key in work.session.planner.keys(recipe) if is_by_hand(context.run) else ():
            work.session.planner.forgive(recipe, key)
        work.catch_up(lambda planner: planner.nodes(recipe))
        if recipe.name == "plate_map":
            work.log.sync_partitions(work.session.planner, delete=context.job_name == UPDATE_JOB)
        for node in work.log.misreported(work.session.planner, recipe):
            work.report(node)
        if work.problems:
            raise dg.Failure("\n".join(work.problems), allow_retries=False)

    return update


def define_jobs(graph: Graph, names: Names, resources: dict[str, Any]) -> list[Any]:
    """For each assay, jobs for plates, for a treatment and for the analysis; the report's; and one for all."""
    updates = {recipe: _define_update(graph, recipe) for recipe in graph.order}
    tags = {STUDY_TAG: names.location}

    def of_assets(name: str, assay: str, scope: str, text: str) -> Any:
        selection = [names.key(recipe) for recipe in graph.order if (recipe.assay, recipe.scope) == (assay, scope)]
        return dg.define_asset_job(
            name, selection, description=text, executor_def=dg.in_process_executor, run_tags=tags
        )

    def of_updates(name: str, ops: list[dg.OpDefinition], text: str, **more: str) -> dg.JobDefinition:
        steps = dg.GraphDefinition(name=name, node_defs=ops, description=text)
        return steps.to_job(resource_defs=resources, executor_def=dg.in_process_executor, run_tags=tags | more)

    everything = "Brings the whole study up to date in one run, with the plates that have settled."
    jobs = [
        of_updates(UPDATE_JOB, list(updates.values()), everything, **{TAKES_TAG: "settled"}),
        of_assets(REPORT_JOB, "", "study", "Writes the report."),
    ]
    for assay in catalog().assays:
        ops = [op for recipe, op in updates.items() if recipe.assay == assay]
        reading = [op for recipe, op in updates.items() if recipe.assay == assay and recipe.files]
        jobs += [
            of_assets(f"{assay}_plate", assay, "plate", "Reads and measures one plate."),
            of_updates(f"{assay}_plates", reading, "Reads the tables or the maps of many plates."),
            of_assets(f"{assay}_treatment", assay, "treatment", "Tests one treatment."),
            of_updates(f"{assay}_analysis", ops, "Computes all that is due from the measured plates, up to the hits."),
        ]
    return jobs
