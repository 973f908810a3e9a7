"""The events that give each partition its colour in Dagster, and finding where they no longer tell the truth."""

import re
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

# The UI ignores a partition's check unless it has this, and Dagster exports no way to make one.
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

# Dagster shows red what a failed run had planned, and exports no way to plan a partition once the run has begun.
from dagster._core.events import AssetMaterializationPlannedData

from screening_assets.defs.metadata import describe
from screening_assets.defs.names import Names, lineage
from screening_assets.planning.asset import Output, Recipe
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.keys import STUDY
from screening_assets.study.records import fingerprint

_VERSION = "dagster/data_version"
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION


@dataclass
class EventLog:
    """One study's part of an instance's event log, for the length of a step or a tick."""

    instance: dg.DagsterInstance
    names: Names
    _latest: dict[Recipe, dg.EventLogRecord | None] = field(default_factory=dict)

    def sync_partitions(self, planner: Planner, *, delete: bool = True) -> None:
        """Give every plate and treatment its partition, and take away those of the ones that have left."""
        for recipe in {(r.assay, r.scope): r for r in planner.graph.order}.values():
            if partitions := self.names.partitions(recipe):
                name, wanted = str(partitions.name), set(planner.keys(recipe))
                known = set(self.instance.get_dynamic_partitions(name))
                if wanted - known:
                    self.instance.add_dynamic_partitions(name, sorted(wanted - known))
                if delete and not (recipe.scope == "treatment" and planner.unread_maps(recipe.assay)):
                    for key in known - wanted:
                        self.instance.delete_dynamic_partition(name, key)

    def misreported(self, planner: Planner, recipe: Recipe) -> list[Node]:
        """The partitions that are current but not green and synced, failed but not red, or blocked but green."""
        nodes = [node for node in planner.nodes(recipe) if not node.pending]
        if recipe.scope == "plate":
            nodes = [node for node in nodes if not planner.plates[recipe.assay][node.key].held]
        elif recipe.scope == "study" and not planner.keys(recipe):
            nodes = [Node(recipe, STUDY, STUDY, None).become("blocked", "No plate is left.")]
        if not nodes:
            return []
        colours, versions, ids = self._logged(recipe, [node.key for node in nodes])
        # Dagster takes an asset for unsynced after any change above it, also in a part that it does not read.
        shown = [p for p in lineage(planner.graph, recipe) if recipe.scope == "study" or p.name in recipe.shown_after]
        newest_input = max((latest.storage_id for p in shown if (latest := self._last(p))), default=0)

        def is_wrong(node: Node, colour: str) -> bool:
            if node.state != "current":
                return colour == "MATERIALIZED" or (node.state == "failed" and not colour)
            same = node.record and versions.get(node.key) == node.record.digest
            return colour != "MATERIALIZED" or not same or ids[node.key] < newest_input

        return [node for node in nodes if colours[node.key] != "IN_PROGRESS" and is_wrong(node, colours[node.key])]

    def _logged(self, recipe: Recipe, keys: list[str]) -> tuple[dict[str, str], dict[str, Any], dict[str, int]]:
        """By key: the colour, and the data version and the number of the latest materialization."""
        key, instance = self.names.key(recipe), self.instance
        if partitions := self.names.partitions(recipe):
            statuses = instance.get_status_by_partition(key, keys, partitions) or {}
            tags = instance.event_log_storage.get_latest_tags_by_partition(key, _MATERIALIZED, [_VERSION])
            ids = instance.get_latest_storage_id_by_partition(key, _MATERIALIZED)
            colours = {k: status.value if (status := statuses.get(k)) else "" for k in keys}
            return colours, {k: found[_VERSION] for k, found in tags.items()}, dict(ids)
        latest, planned = self._last_of(recipe, STUDY), instance.get_latest_planned_materialization_info(key)
        colour = "MATERIALIZED" if latest else ""
        if planned and planned.run_id != (latest and latest.run_id) and (run := instance.get_run_by_id(planned.run_id)):
            colour = "FAILED" if run.is_failure else colour if run.is_finished else "IN_PROGRESS"
        return {STUDY: colour}, {STUDY: _version(latest)}, {STUDY: latest.storage_id if latest else 0}

    def _last(self, recipe: Recipe) -> dg.EventLogRecord | None:
        if recipe not in self._latest:
            self._latest[recipe] = self._last_of(recipe, STUDY, any_partition=True)
        return self._latest[recipe]

    def _last_of(self, recipe: Recipe, key: str, *, any_partition: bool = False) -> dg.EventLogRecord | None:
        partitions = None if any_partition or recipe.scope == "study" else [key]
        wanted = dg.AssetRecordsFilter(self.names.key(recipe), asset_partitions=partitions)
        return next(iter(self.instance.fetch_materializations(wanted, limit=1).records), None)

    def materialization(self, planner: Planner, node: Node, output: Output | None) -> dg.AssetMaterialization:
        """The event for a current partition. Without `output` it is told again, and keeps its picture."""
        recipe, record = node.recipe, node.record
        assert record
        tags = {_VERSION: record.digest, "dagster/code_version": str(recipe.version)}
        for parent in lineage(planner.graph, recipe):
            latest, path = self._last(parent), self.names.key(parent).to_user_string()
            read = [n.record.digest for n in node.inputs.get(parent, ()) if n.record]
            version = _version(latest) if parent.scope == "study" else read[0] if len(read) == 1 else fingerprint(read)
            tags[f"dagster/input_data_version/{path}"] = version
            tags[f"dagster/input_event_pointer/{path}"] = str(latest.storage_id) if latest else "NULL"
        metadata = describe(planner, node, output, self.names)
        before = None if output else self._last_of(recipe, node.key)
        if before and before.asset_materialization and _version(before) == record.digest:
            metadata = {**before.asset_materialization.metadata, **metadata}
        self._latest.pop(recipe, None)
        return dg.AssetMaterialization(self.names.key(recipe), partition=_partition(node), metadata=metadata, tags=tags)

    def checks(self, planner: Planner, node: Node) -> list[dg.AssetCheckEvaluation]:
        """The stored verdicts on a plate, as events about its latest materialization."""
        recipe = node.recipe
        if not recipe.checks or not (r := self._last_of(recipe, node.key)):
            return []
        target = AssetCheckEvaluationTargetMaterializationData(
            storage_id=r.storage_id, run_id=r.run_id, timestamp=r.timestamp
        )
        verdicts = planner.study.store.read(planner.study.catalog.tables_of(recipe.assay, recipe.name)[0], node.key)
        return [
            dg.AssetCheckEvaluation(
                asset_key=self.names.key(recipe),
                check_name=check,
                passed=bool(passed),
                severity=dg.AssetCheckSeverity.WARN,
                # Some pages show it as Markdown and some as text. A space keeps a link or a tag from forming.
                description=re.sub(r"\](?=[(\[:])|<(?=\S)", r"\g<0> ", " ".join(f"{node.name}: {detail}".split())),
                partition=node.key,
                target_materialization_data=target,
            )
            for check, passed, detail in verdicts[["check", "passed", "detail"]].to_numpy()
        ]

    def plan(self, node: Node, run: dg.DagsterRun, step: str) -> None:
        """Make a partition the run's business: it turns red if the run fails without materializing it."""
        planned = AssetMaterializationPlannedData(self.names.key(node.recipe), _partition(node))
        event = dg.DagsterEvent.build_asset_materialization_planned_event(run.job_name, step, planned)
        self.instance.report_dagster_event(event, run.run_id)


def _partition(node: Node) -> str | None:
    return None if node.recipe.scope == "study" else node.key


def _version(record: dg.EventLogRecord | None) -> str:
    event = record.asset_materialization if record else None
    return (event.tags or {}).get(_VERSION, "INITIAL") if event else "NULL"
