"""A study's Dagster instance: opening it, sharing it with other studies, and ending our runs whose process died."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg
import yaml
from sqlalchemy.exc import SQLAlchemyError

from screening_assets import atomic
from screening_assets.defs.names import STUDY_TAG, TAKES_TAG, Names
from screening_assets.errors import ScreeningError, UsageError
from screening_assets.planning.locks import study_locks
from screening_assets.study.folder import StudyFolder
from screening_assets.study.keys import slug
from screening_assets.study.records import fingerprint

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
PLATE_TAG = "screening/plate"
_CONFIG: dict[str, Any] = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {
        "runs": {"max_concurrent_runs": 4, "tag_concurrency_limits": [{"key": PLATE_TAG, "limit": 3}]},
        "pools": {"default_limit": 1},
    },
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
}


@contextmanager
def open_instance(study: StudyFolder) -> Iterator[tuple[dg.DagsterInstance, Names, Path]]:
    """The study's instance, made if need be; the study's names in it; and a DAGSTER_HOME that leads to it."""
    home, creating = study.dagster_home, study.dagster_home / "creating"
    remedy = f"Check the disk or the database, and run again. The results do not depend on {home}: it may be deleted."
    with ExitStack() as stack:
        # Dagster reads the path of its settings as a glob, and finds none if the study's path has a `[` in it.
        plain = Path(stack.enter_context(TemporaryDirectory()))
        with study_locks(study.root).hold("history"):
            for half_made in ("history", "schedules") if creating.exists() else ():
                shutil.rmtree(home / half_made, ignore_errors=True)
            if not (home / "history").exists():
                atomic.write_bytes(creating, b"")
            try:
                (plain / "dagster.yaml").write_text(yaml.safe_dump(_settings(home)))
                instance = stack.enter_context(dg.DagsterInstance.from_config(str(plain)))
            except Exception as error:
                raise ScreeningError(f"The run history cannot be opened ({_first_line(error)}). {remedy}") from error
            for pattern in ("history", "schedules", "history/runs", "schedules/*.db"):
                for path in home.glob(pattern):
                    atomic.share(path)
            creating.unlink(missing_ok=True)
        try:
            stack.enter_context(kept_open(instance))
            yield instance, _names_in(instance, study.root), plain
        except (SQLAlchemyError, sqlite3.Error) as error:
            raise ScreeningError(f"The run history cannot be written ({_first_line(error)}). {remedy}") from error


def _settings(home: Path) -> dict[str, Any]:
    path = home / "dagster.yaml"
    given = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    if not _CONFIG.keys() <= given.keys():
        atomic.write_bytes(path, yaml.safe_dump(_CONFIG | given).encode())
    here = {"base_dir": str(home)}
    artifacts = {"module": "dagster._core.storage.root", "class": "LocalArtifactStorage", "config": here}
    implied: dict[str, Any] = {"local_artifact_storage": artifacts}
    if not given.keys() & {"run_storage", "event_log_storage", "schedule_storage"}:
        implied["storage"] = {"sqlite": here}
    if "run_coordinator" not in given:
        implied["run_queue"] = {"dequeue_interval_seconds": 1}
    return implied | _CONFIG | given


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _sqlite_file(instance: dg.DagsterInstance, run_id: str = "index") -> Path | None:
    find = getattr(instance.event_log_storage, "path_for_shard", None)
    return Path(find(run_id)) if find else None


def is_private(instance: dg.DagsterInstance, root: Path) -> bool:
    """Whether the history lies in the study's own folder."""
    return bool((path := _sqlite_file(instance)) and path.is_relative_to(root))


def _owner(instance: dg.DagsterInstance, names: Names) -> Path | None:
    root = instance.run_storage.get_cursor_values({names.location}).get(names.location)
    return Path(root) if root else None


def claim(instance: dg.DagsterInstance, names: Names, root: Path) -> None:
    """Refuse asset keys and partitions that are those of another study."""
    if is_private(instance, root) or (owner := _owner(instance, names)) == root:
        return
    if owner and owner.exists():
        raise UsageError(
            f"On this Dagster instance the study {owner} has the asset keys that {root} would use. "
            "Give it others, with `build_definitions(prefix=...)` or SCREENING_PREFIX."
        )
    instance.run_storage.set_cursor_values({names.location: str(root)})


def _names_in(instance: dg.DagsterInstance, root: Path) -> Names:
    """The first study on an instance has no prefix, and a later one its folder's name."""
    word = slug(root.name).replace("-", "_")[:24]
    choices = [Names(), Names(word), Names(f"{word}_{fingerprint(str(root))[:6]}")]
    if is_private(instance, root):
        return choices[0]
    owners = {names: _owner(instance, names) for names in choices}
    names = min(choices, key=lambda n: (owners[n] != root, bool((owner := owners[n]) and owner.exists())))
    claim(instance, names, root)
    return names


@contextmanager
def kept_open(instance: dg.DagsterInstance, run_id: str = "index") -> Iterator[None]:
    """Hold an idle connection to a SQLite history, which halves the cost of an event, and open it to the lab's group.

    Dagster connects for each statement, and SQLite syncs and deletes its log whenever the last connection closes.
    """
    events = _sqlite_file(instance, run_id)
    with ExitStack() as stack:
        for path in filter(Path.exists, (events, events.parents[1] / "runs.db") if events else ()):
            atomic.share(path)
            stack.enter_context(closing(sqlite3.connect(path))).execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield


def unfinished_runs(instance: dg.DagsterInstance, names: Names) -> list[dg.RunRecord]:
    """The study's runs that are queued or under way."""
    return list(instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED, tags={STUDY_TAG: names.location})))


def recover(instance: dg.DagsterInstance, root: Path, *, stopped: Names | None = None) -> None:
    """End the study's runs whose process was killed, and free their pool slots.

    A run holds a lock from its first step on. When its server has `stopped`, one that has none will never begin,
    unless it was launched by hand and is still in the queue.
    """

    def end(run_id: str) -> None:
        if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
            report = instance.report_run_canceled if stopped else instance.report_run_failed
            report(run, message="Its process ended before it did. Finished work is kept.")
        if instance.event_log_storage.supports_global_concurrency_limits:
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)

    living = "".join(study_locks(root).survey("run", lambda name: end(name.partition(".")[0])))
    for run in (record.dagster_run for record in unfinished_runs(instance, stopped)) if stopped else ():
        is_kept = run.status == dg.DagsterRunStatus.QUEUED and TAKES_TAG not in run.tags
        if run.status == dg.DagsterRunStatus.CANCELING or not (run.run_id in living or is_kept):
            end(run.run_id)
