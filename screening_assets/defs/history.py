"""Dagster's run history for a study: creating it, and clearing what killed processes left in it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from sqlalchemy.exc import SQLAlchemyError

from screening_assets import atomic
from screening_assets.errors import ScreeningError
from screening_assets.study.folder import StudyFolder

GPU_POOL = "gpu"
LOCK_TAG = "screening/holds_lock"
STARTED = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *STARTED]
_CONFIG: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    # Runs take turns at the study's lock; a second one only gets its start-up out of the way.
    "concurrency": {"runs": {"max_concurrent_runs": 2}, "pools": {"default_limit": 1}},
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
}


@contextmanager
def open_instance(study: StudyFolder) -> Iterator[dg.DagsterInstance]:
    """The study's Dagster instance, made if need be. The caller holds the study's lock."""
    home = study.dagster_home
    config_file, creating = home / "dagster.yaml", home / "creating"
    if creating.exists():
        for half_made in ("history", "schedules"):
            shutil.rmtree(home / half_made, ignore_errors=True)
    if not (home / "history").exists():
        atomic.write_bytes(creating, b"")
    given = (yaml.safe_load(config_file.read_bytes()) if config_file.exists() else None) or {}
    if not _CONFIG.keys() <= given.keys():
        atomic.write_bytes(config_file, yaml.safe_dump(_CONFIG | given).encode())
    remedy = f"Check the disk or the database, and run again. The results do not depend on {home}: it may be deleted."
    try:
        instance = dg.DagsterInstance.from_config(str(home))
    except Exception as error:
        raise ScreeningError(f"The run history cannot be opened ({_first_line(error)}). {remedy}") from error
    try:
        with instance, kept_open(instance):
            creating.unlink(missing_ok=True)
            yield instance
    except (SQLAlchemyError, sqlite3.Error) as error:
        raise ScreeningError(f"The run history cannot be written ({_first_line(error)}). {remedy}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def kept_open(instance: dg.DagsterInstance, run_id: str = "index") -> Iterator[None]:
    """Hold an idle connection to a SQLite history, which halves the cost of an event.

    Dagster connects for each statement, and SQLite syncs and deletes its log whenever the last connection closes.
    """
    history = Path(instance.root_directory) / "history"
    with ExitStack() as stack:
        for path in filter(Path.exists, (history / "runs.db", history / "runs" / f"{run_id}.db")):
            stack.enter_context(closing(sqlite3.connect(path))).execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield


@contextmanager
def holding_lock(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Mark a run as the lock's holder, so that the next holder can tell if it died."""
    instance.add_run_tags(run_id, {LOCK_TAG: "true"})
    try:
        yield
    finally:
        instance.add_run_tags(run_id, {LOCK_TAG: "false"})


def recover(instance: dg.DagsterInstance, *, server_is_down: bool = False) -> None:
    """End dead runs and free their pool slots. The caller has just taken the study's lock.

    Whatever still claims to hold that lock is dead. While no server is up, so is every run that has started.
    """
    dead = list(instance.get_runs(dg.RunsFilter(statuses=UNFINISHED, tags={LOCK_TAG: "true"})))
    if server_is_down:
        dead += instance.get_runs(dg.RunsFilter(statuses=STARTED))
    for run in {run.run_id: run for run in dead}.values():
        instance.report_run_canceled(run, message="Its process ended before it did. Finished work is kept.")
    slots = instance.event_log_storage
    if slots.supports_global_concurrency_limits:
        pool = slots.get_concurrency_info(GPU_POOL)
        for run_id in pool.active_run_ids | pool.pending_run_ids:
            slots.free_concurrency_slots_for_run(run_id)
