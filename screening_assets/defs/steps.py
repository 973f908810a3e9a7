"""What a step does in any run: computing partitions with the run's resources, and reporting each by itself."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import dagster as dg

from screening_assets.defs.events import EventLog
from screening_assets.defs.history import recover
from screening_assets.defs.names import GPU_POOL
from screening_assets.defs.resources import SESSION, ComputeResource, SegmentationResource, StoreResource
from screening_assets.planning.asset import Output
from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.requests import entry_of

TURN_S = 30
"""After this long with the GPU, a plate lets those that wait for it go first."""
_MOST_PICTURES = 12


class StepWork:
    """One step of a run."""

    def __init__(
        self,
        context: dg.OpExecutionContext,
        store: StoreResource,
        compute: ComputeResource,
        segmentation: SegmentationResource,
    ) -> None:
        self.session, self.log = SESSION.get(), EventLog(context.instance, store.names)
        self.step = context.op.name
        self.problems: list[str] = []
        self._context, self._store, self._compute, self._segmentation = context, store, compute, segmentation
        self._slots, self._turn_ends = context.instance.event_log_storage, 0.0
        self._pictures: Counter[str] = Counter()

    def catch_up(self, wanted: Callable[[Planner], Iterable[Node]], own: str = "") -> Output | None:
        """Compute what is due among the wanted and their inputs. Report all but the asset `own`: return its output."""
        kept, read_maps = None, False
        for node in self.session.due(wanted, self._wait_for_partition):
            settings, on_gpu = self.session.study.settings.compute, needs_gpu(self.session.planner, node)
            tools = self._compute.cluster(settings), self._segmentation.options(settings)
            try:
                _, output = self.session.compute(node, *tools, self._keep_turn if on_gpu else lambda: None)
            finally:
                if on_gpu:
                    self._free_slot()
            if output and on_gpu:
                output = replace(output, run_notes={**output.run_notes, "batch_size": tools[1][1]})
            read_maps |= node.recipe.name == "plate_map"
            if node.recipe.path == own:
                kept = output
            elif node.key in self.session.planner.keys(node.recipe):
                self.report(self.session.planner.node(node.recipe, node.key), output)
        if read_maps:
            self.log.sync_partitions(self.session.planner, delete=False)
        return kept

    def report(self, node: Node, output: Output | None = None) -> None:
        """Tell Dagster that a partition is there, or why not."""
        planner = self.session.planner
        if node.pending:
            return
        # An asset without partitions takes its colour from the last run that planned it, even after a later result.
        if node.state != "current" or node.recipe.scope == "study":
            self.log.plan(node, self._context.run, self.step)
        if node.state == "current":
            self._pictures[node.recipe.path] += 1
            if output and self._pictures[node.recipe.path] > _MOST_PICTURES:
                output = replace(output, picture=None)
            self._context.log_event(self.log.materialization(planner, node, output))
            for evaluation in self.log.checks(planner, node):
                self._context.log_event(evaluation)  # type: ignore[arg-type]  # Accepted, though not in its annotation.
        else:
            self.problems.append(self.reason(node))

    def reason(self, node: Node) -> str:
        """Why a partition is not there."""
        failure = self.session.planner.failure(node.recipe, node.key)
        trace = failure.trace if failure and node.state == "failed" else ""
        return f"{node.recipe.path} {node.name}: {node.reason}\n{trace}".strip()

    def take_slot(self, step: str) -> None:
        """Wait for a slot in the pool. `pool=` cannot claim one in mid-step."""
        if not self._slots.supports_global_concurrency_limits:
            return
        if GPU_POOL not in self._slots.get_concurrency_keys():
            self._slots.initialize_concurrency_limit_to_default(GPU_POOL)
        self._store.at_end(partial(self._slots.free_concurrency_slot_for_step, self._context.run.run_id, step))
        waited = False
        while (
            GPU_POOL in self._slots.get_concurrency_keys()
            and not self._slots.claim_concurrency_slot(GPU_POOL, self._context.run.run_id, step).is_claimed
        ):
            if not waited:
                self._say_waiting(f"the pool `{GPU_POOL}`")
            waited = True
            time.sleep(1)
            recover(self._context.instance, self.session.study.root)

    def _keep_turn(self) -> None:
        if time.monotonic() > self._turn_ends:
            if self._turn_ends:
                self._free_slot()
            self.take_slot(self.step)
            self._turn_ends = time.monotonic() + TURN_S

    def _free_slot(self) -> None:
        self._turn_ends = 0.0
        if self._slots.supports_global_concurrency_limits:
            self._slots.free_concurrency_slot_for_step(self._context.run.run_id, self.step)

    def _wait_for_partition(self, what: str) -> None:
        # Whoever has the partition may be waiting for our slot.
        self._free_slot()
        self._say_waiting(what)

    def _say_waiting(self, what: str) -> None:
        self._context.log.info(f"Waiting for {what}, which another run has.")
        self.session.listener.waiting(what)


def needs_gpu(planner: Planner, node: Node) -> bool:
    """Whether a network runs. A plate that brings its own masks or features needs none."""
    recipe = node.recipe
    return recipe.segments and (recipe.scope != "plate" or entry_of(planner.plates[recipe.assay][node.key]) == "raw")
