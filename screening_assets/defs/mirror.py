"""Making Dagster's partitions and event log say what results/ says."""

import dagster as dg

from screening_assets.defs.checks import check_evaluations
from screening_assets.defs.metadata import describe
from screening_assets.defs.partitions import PARTITIONS, asset_key, partition_key
from screening_assets.planning.asset import Output
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.records import Record

DATA_VERSION_TAG = "dagster/data_version"


def materialization(planner: Planner, node: Node, record: Record, output: Output | None) -> dg.AssetMaterialization:
    """The event that says a partition is there."""
    return dg.AssetMaterialization(
        asset_key(node.recipe.path),
        partition=partition_key(node.recipe, node.key),
        metadata=describe(planner, node, record, output),
        tags={DATA_VERSION_TAG: record.digest},
    )


def partition_changes(planner: Planner, instance: dg.DagsterInstance) -> dict[str, tuple[list[str], list[str]]]:
    """For each set of partitions that is out of date, the keys to add and those to delete."""
    changes = {}
    for (assay, scope), partitions in PARTITIONS.items():
        wanted = planner.keys(planner.graph.by_path[f"{assay}/{'plate_map' if scope == 'plate' else 'effects'}"])
        known = instance.get_dynamic_partitions(str(partitions.name))
        gone = [] if scope == "treatment" and planner.unread_maps(assay) else sorted(set(known).difference(wanted))
        if (new := sorted(set(wanted).difference(known))) or gone:
            changes[str(partitions.name)] = new, gone
    return changes


def sync_partitions(planner: Planner, instance: dg.DagsterInstance) -> None:
    """Give every plate and treatment its partition, and take away those of the ones that have left."""
    for name, (new, gone) in partition_changes(planner, instance).items():
        instance.add_dynamic_partitions(name, new)
        for key in gone:
            instance.delete_dynamic_partition(name, key)


def mirror(planner: Planner, instance: dg.DagsterInstance) -> None:
    """Report the current results that the log lacks: after a kill, or when the history was deleted."""
    sync_partitions(planner, instance)
    for recipe in planner.graph.order:
        current = [node for node in planner.nodes(recipe) if node.state == "current"]
        if not current:
            continue
        key = asset_key(recipe.path)
        if recipe.scope == "study":
            logged = {current[0].key} if instance.get_latest_materialization_event(key) else set()
        else:
            logged = instance.get_materialized_partitions(key)
        for node in current:
            if node.key not in logged and node.record:
                instance.report_runless_asset_event(materialization(planner, node, node.record, None))
                for evaluation in check_evaluations(instance, planner.study.store, node):
                    instance.report_runless_asset_event(evaluation)
