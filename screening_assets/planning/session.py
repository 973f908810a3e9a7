"""Work on a study under its lock: computing a partition, saving it, and keeping the books."""

import json
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from screening_assets import atomic
from screening_assets.errors import InputError, ScreeningError, UsageError
from screening_assets.planning.asset import Output
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.left_out import reconcile
from screening_assets.planning.memory import release_freed_memory
from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.step import Memo, Step
from screening_assets.study.arrow import to_arrow
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import MAP_COLUMNS
from screening_assets.study.records import Failure, Record

_ACTIVE: ContextVar["Session | None"] = ContextVar("session", default=None)
_DEATHS_ALLOWED = 2
_NO_ROWS = pd.DataFrame()


class Listener:
    """Hears how a run is getting on. This one says nothing."""

    def waiting_for_lock(self) -> None:
        """Another command is working on the study."""

    def working(self, node: Node, done: int, total: int) -> None:
        """A partition has begun (0 of 0), or has got through some of its files."""

    def finished(self, node: Node, outcome: Record | Failure) -> None:
        """A partition was computed, or failed."""


@dataclass
class Session:
    """The holder of a study's lock. Dagster runs started inside it share its planner."""

    planner: Planner
    listener: Listener = field(default_factory=Listener)
    outcomes: dict[tuple[str, str], Record | Failure] = field(default_factory=dict)
    """What was computed, by asset and partition key."""
    memo: Memo = field(default_factory=Memo)

    @property
    def study(self) -> StudyFolder:
        """The study."""
        return self.planner.study

    def compute(
        self, node: Node, cluster: Cluster, segmentation: tuple[str, int]
    ) -> tuple[Record | Failure, Output | None]:
        """Run a partition's body and save what it returns, or why it failed."""
        self.listener.working(node, 0, 0)
        if node.recipe.scope != "treatment":
            release_freed_memory()
        if node.recipe.tolerant:
            reconcile(self.planner)
        step = Step(self.planner, node, self.memo, cluster, lambda *n: self.listener.working(node, *n), segmentation)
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
        deaths = json.loads(marker.read_bytes()) if marker.exists() else 0
        try:
            if deaths >= _DEATHS_ALLOWED and self.planner.unattended:
                raise MemoryError(f"the process died {deaths} times in a row while working on this plate")
            atomic.write_bytes(marker, json.dumps(deaths + 1).encode())
            yield
        finally:
            marker.unlink(missing_ok=True)


def _describe(error: Exception) -> tuple[str, str]:
    if isinstance(error, ScreeningError):
        return str(error), "settings" if isinstance(error, UsageError) else "input"
    if isinstance(error, MemoryError):
        return f"Out of memory: {error}. Free some memory, or split the plate, and run again.", "system"
    if isinstance(error, OSError):
        return f"{error}. Check the disk or the share, and run again: finished work is kept.", "system"
    return f"Unexpected {type(error).__name__}: {error}. The run's page in the Dagster UI has the details.", "fault"


def active_session() -> Session | None:
    """The session that this thread is in."""
    return _ACTIVE.get()


@contextmanager
def study_lock(root: Path, listener: Listener) -> Iterator[None]:
    """Wait for any other command on the study. The system releases the lock of a process that is killed."""
    (root / "results").mkdir(exist_ok=True)
    lock = FileLock(root / "results" / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        listener.waiting_for_lock()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_session(
    root: Path, catalog: Catalog, plan: Callable[[StudyFolder], Planner], listener: Listener
) -> Iterator[Session]:
    """Lock the study, and plan only then, since whoever held the lock has changed it."""
    # Work is spread over files, so BLAS threads would only compete, and could change the last digits of a result.
    with study_lock(root, listener), threadpool_limits(1, user_api="blas"):
        session = Session(plan(StudyFolder.open(root, catalog)), listener)
        session.study.store.sweep("", "")
        for recipe in session.planner.graph.order:
            session.study.store.sweep(recipe.assay, recipe.name)
        _ACTIVE.set(session)
        try:
            yield session
            reconcile(session.planner)
        finally:
            _ACTIVE.set(None)


def run_due(root: Path, catalog: Catalog, listener: Listener | None = None) -> Session:
    """Compute all that is due, as `screening run` does, but with no Dagster and so with no run history."""
    with open_session(root, catalog, lambda s: Planner(s, retry_before=time.time()), listener or Listener()) as session:
        planner = session.planner
        while due := [node for node in planner.all_nodes() if node.state == "due"]:
            for recipe, key in [(node.recipe, node.key) for node in due]:
                if key in planner.keys(recipe) and (node := planner.node(recipe, key)).state == "due":
                    session.compute(node, Cluster(), ("cpu", 8))
        return session
