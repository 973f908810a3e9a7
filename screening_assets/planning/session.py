"""One process's work on a study: computing partitions, each under its lock, and saving them or their failures."""

import re
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from screening_assets import atomic
from screening_assets.errors import InputError, ScreeningError, UsageError
from screening_assets.planning.asset import Output
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.left_out import reconcile
from screening_assets.planning.locks import Locks, study_locks
from screening_assets.planning.memory import release_freed_memory
from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.step import Memo, Step
from screening_assets.study.arrow import to_arrow
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import MAP_COLUMNS
from screening_assets.study.records import Failure, Record

_DEATHS_ALLOWED = 2
_NO_ROWS = pd.DataFrame()
# TensorFlow, JAX, PyTorch and ONNX Runtime each have an error class of their own for a GPU that is full.
_NO_MEMORY = re.compile(r"resource.?exhausted|out.?of.?memory|failed to allocate", re.IGNORECASE)


class Listener:
    """Hears how a run is getting on. This one says nothing."""

    def waiting(self, what: str) -> None:
        """Another process has a partition, or the GPU."""

    def working(self, node: Node, done: int, total: int) -> None:
        """A partition has begun (0 of 0), or has got through some of its files."""

    def finished(self, node: Node, outcome: Record | Failure) -> None:
        """A partition was computed, or failed."""


@dataclass
class Session:
    """Others may work on the study at the same time. `plan` looks at it anew, when one of them has changed it."""

    planner: Planner
    plan: Callable[[], Planner]
    locks: Locks
    listener: Listener
    is_alone: Callable[[], bool]
    """Whether no other session has been open since this one began."""
    outcomes: dict[tuple[str, str], Record | Failure] = field(default_factory=dict)
    """What was computed, by asset and partition key."""
    memo: Memo = field(default_factory=Memo)

    @property
    def study(self) -> StudyFolder:
        """The study."""
        return self.planner.study

    def due(self, wanted: Callable[[Planner], Iterable[Node]], waiting: Callable[[str], None]) -> Iterator[Node]:
        """Each partition that is due among the wanted and their inputs, locked. The caller must compute it."""
        while todo := _due_in_order(self.planner, list(wanted(self.planner))):
            for path, key in todo:
                recipe = self.planner.graph.by_path[path]
                if key not in self.planner.keys(recipe) or (node := self.planner.node(recipe, key)).state != "due":
                    continue
                with self.locks.hold(f"{path}/{key}".replace("/", "."), partial(waiting, f"{path} {node.name}")):
                    if not self.is_alone() and self.study.store.record(recipe.partition(key)) != node.record:
                        self.planner, self.memo = self._plan_again(), Memo()
                        if key not in self.planner.keys(recipe):
                            continue
                    if (node := self.planner.node(recipe, key)).state == "due":
                        yield node

    def _plan_again(self) -> Planner:
        planner = self.plan()
        planner.forced = set(self.planner.forced)
        planner.reconsider()
        return planner

    def compute(
        self, node: Node, cluster: Cluster, segmentation: tuple[str, int], pause: Callable[[], None] = lambda: None
    ) -> tuple[Record | Failure, Output | None]:
        """Run a partition's body and save what it returns, or why it failed. `pause` is called between its files."""

        def progress(done: int, total: int) -> None:
            self.listener.working(node, done, total)
            pause()

        progress(0, 0)
        if node.recipe.scope != "treatment":
            release_freed_memory()
        if node.recipe.tolerant:
            self.reconcile()
        step = Step(self.planner, node, self.memo, cluster, progress, segmentation)
        try:
            if node.fault:
                raise InputError(node.fault)
            with self._guarded(node):
                output = node.recipe.body(step)
                record = self._save(node, output)
        except Exception as error:
            return self.fail(node, error), None
        self._learn(node, record)
        return record, replace(output, run_notes={**step.run_notes, **output.run_notes})

    def reconcile(self) -> None:
        """Have the tables pass over what no longer stands, in the light of the others' work too."""
        with self.locks.hold("left_out"):
            reconcile(self.planner if self.is_alone() else self._plan_again())

    def fail(self, node: Node, error: Exception) -> Failure:
        """Record that a partition could not be computed."""
        message, cause = _describe(error)
        trace = "".join(traceback.format_exception(error)) if cause == "fault" else ""
        failure = Failure(node.name, node.fingerprint, message, cause, time.time(), trace)
        # On a full disk the planner still knows, and the next run finds the partition due.
        with suppress(OSError):
            self.study.store.write_failure(node.recipe.partition(node.key), failure)
        self._learn(node, failure)
        return failure

    def _learn(self, node: Node, outcome: Record | Failure) -> None:
        self.planner.learn(node, outcome)
        self.outcomes[node.recipe.path, node.key] = outcome
        if node.recipe.scope != "treatment":
            self.memo = Memo()
        self.listener.finished(node, outcome)

    def _save(self, node: Node, output: Output) -> Record:
        recipe = node.recipe
        frames = {table.view: frame for table, frame in output.tables.items()}
        constants = {"plate": node.name} if recipe.scope == "plate" else {}
        tables = {}
        for table in self.planner.study.catalog.tables_of(recipe.assay, recipe.name):
            frame = frames.pop(table.view, _NO_ROWS)
            if table.per_item:
                frame = frame.drop(columns=MAP_COLUMNS, errors="ignore")
            tables[table] = to_arrow(table, frame, constants)
        if frames:
            raise LookupError(f"{recipe.path} declares no table {', '.join(frames)}")
        return self.study.store.write(
            recipe.partition(node.key),
            tables,
            name=node.name,
            inputs=node.fingerprint,
            notes=output.notes,
            stamp=node.stamp,
            files=output.files,
            method=node.method,
        )

    @contextmanager
    def _guarded(self, node: Node) -> Iterator[None]:
        """Count a plate's attempts on disk, so that one which kills every process cannot starve the others."""
        if not node.recipe.files:
            yield
            return
        marker = self.study.store.root / node.recipe.path / f"{node.key}.attempts"
        count = marker.read_bytes() if marker.exists() else b""
        deaths = int(count) if count.isdigit() else 0
        try:
            if deaths >= _DEATHS_ALLOWED and self.planner.unattended:
                raise MemoryError(f"the process died {deaths} times in a row while working on this plate")
            atomic.write_bytes(marker, str(deaths + 1).encode())
            yield
        finally:
            marker.unlink(missing_ok=True)


def _describe(error: Exception) -> tuple[str, str]:
    if isinstance(error, ScreeningError):
        return str(error), "settings" if isinstance(error, UsageError) else "input"
    if isinstance(error, MemoryError) or _NO_MEMORY.search(f"{type(error).__name__} {error}"):
        return f"Out of memory: {error}. Free some memory, or split the plate, and run again.", "system"
    if isinstance(error, OSError):
        return f"{error}. Check the disk or the share, and run again: finished work is kept.", "system"
    return f"Unexpected {type(error).__name__}: {error}. The run's page in the Dagster UI has the details.", "fault"


def _due_in_order(planner: Planner, wanted: list[Node]) -> list[tuple[str, str]]:
    nodes = {*wanted, *planner.pending_inputs(wanted)}
    for path in {path for node in nodes for path in node.recipe.qualified(node.recipe.shown_after)}:
        nodes.update(planner.nodes(planner.graph.by_path[path]))
    due = {(node.recipe, node.key) for node in nodes if node.state == "due"}
    recipes = {recipe for recipe, _ in due}
    return [(r.path, key) for r in planner.graph.order if r in recipes for key in planner.keys(r) if (r, key) in due]


@contextmanager
def open_session(root: Path, plan: Callable[[], Planner], listener: Listener) -> Iterator[Session]:
    """Begin work on the study at `root`."""
    locks, name = study_locks(root), uuid.uuid4().hex
    newest = locks.folder / ".newest"
    # Work is spread over files, so BLAS threads would only compete, and could change the last digits of a result.
    with locks.alive(name, "session"), threadpool_limits(1, user_api="blas"):
        with locks.hold("opening"):
            atomic.write_bytes(newest, name.encode())
            first = locks.survey("session") == [name]
            session = Session(plan(), plan, locks, listener, lambda: first and newest.read_text() == name)
            if first:
                for assay, asset in [("", ""), *((r.assay, r.name) for r in session.planner.graph.order)]:
                    session.study.store.sweep(assay, asset)
        yield session
        session.reconcile()


def run_due(root: Path, catalog: Catalog, listener: Listener | None = None) -> Session:
    """Compute all that is due, as `screening run` does, but with no Dagster and so with no run history."""
    start = time.time()

    def plan() -> Planner:
        return Planner(StudyFolder.open(root, catalog), retry_before=start)

    with open_session(root, plan, listener or Listener()) as session:
        for node in session.due(Planner.all_nodes, session.listener.waiting):
            session.compute(node, Cluster(), ("cpu", 8))
        return session
