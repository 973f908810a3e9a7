"""The sensor, which turns what is due into run requests, and the definitions that it is part of."""

import json
import os
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from tzlocal import get_localzone_name

from screening_assets import atomic
from screening_assets.assays.registry import catalog
from screening_assets.defs.assets import IO_MANAGER, UPDATE_JOB, define_asset, define_jobs
from screening_assets.defs.events import EventLog
from screening_assets.defs.history import PLATE_TAG, claim, recover, unfinished_runs
from screening_assets.defs.names import STUDY_TAG, TAKES_TAG, Names
from screening_assets.defs.resources import (
    RETRY_AFTER_S,
    ComputeResource,
    SegmentationResource,
    StoreIOManager,
    StoreResource,
    open_as_last_valid,
)
from screening_assets.defs.steps import needs_gpu
from screening_assets.errors import UsageError, some
from screening_assets.planning.graph import asset_graph
from screening_assets.planning.planner import Planner
from screening_assets.planning.requests import Request, hold_unmeasured, plate_requests, pooled_requests, short_stamp
from screening_assets.study.folder import SETTINGS_FILE
from screening_assets.study.plates import SETTLING

REQUEST_TAG, WORK_TAG = "screening/request", "screening/work"
PATIENCE_S = 30
"""How long an analysis waits for a plate that is being measured, before it goes ahead with the others."""
PAUSE_S = 60
"""How long the sensor waits before it repeats a run that achieved nothing."""


def run_request(planner: Planner, request: Request, names: Names) -> dg.RunRequest:
    """A request in Dagster's terms."""
    stamps = " ".join(short_stamp(plate) for plate in request.plates if not plate.away)
    tags = {REQUEST_TAG: request.name, WORK_TAG: request.work, TAKES_TAG: stamps or "none"}
    if not (key := request.partition):
        return dg.RunRequest(job_name=request.job, tags=tags | {"dagster/priority": "1"})
    # As a step of its own, an asset that runs no network for this plate would still queue for the GPU.
    *first, last = request.nodes
    nodes = [*(node for node in first if node.recipe.segments == needs_gpu(planner, node)), last]
    selection = [names.key(node.recipe) for node in nodes]
    return dg.RunRequest(
        job_name=request.job, partition_key=key, asset_selection=selection, tags=tags | {PLATE_TAG: key}
    )


def hold_unsettled(planner: Planner, now: float) -> dict[str, float]:
    """Hold back each plate whose files have changed within `settle_seconds`. Gives the time when each will settle.

    Copies keep the time stamps of their originals, so only the time since a listing was first seen tells.
    """
    path = planner.study.dagster_home / "settling.json"
    before = json.loads(path.read_bytes() or b"{}") if path.exists() else {}
    seen: dict[str, list] = {}
    unsettled = {}
    for plate in (p for plates in planner.plates.values() for p in plates.values() if not (p.excluded or p.away)):
        name, stamp = f"{plate.assay}/{plate.key}", plate.stamp()
        seen[name] = before[name] if before.get(name, [None])[0] == stamp else [stamp, now]
        if now < (settled := seen[name][1] + planner.study.settings.settle_seconds):
            plate.held, unsettled[plate.name] = SETTLING, settled
    if seen != before:
        atomic.write_bytes(path, json.dumps(seen).encode())
    planner.reconsider()
    return unsettled


def _watch(context: dg.SensorEvaluationContext, root: Path, names: Names) -> dg.SensorResult:
    instance, now = context.instance, time.time()
    study, mistake = open_as_last_valid(root)
    claim(instance, names, root)
    recover(instance, root)
    busy = {r.dagster_run.tags.get(REQUEST_TAG, ""): r.create_timestamp for r in unfinished_runs(instance, names)}
    next_look, was_busy, said = json.loads(context.cursor or "[0, [], null]")
    if now < next_look and sorted(busy) == was_busy and not mistake:
        return dg.SensorResult(skip_reason=said)

    planner, log = Planner(study, retry_before=now - RETRY_AFTER_S), EventLog(instance, names)
    unsettled = hold_unsettled(planner, now)
    log.sync_partitions(planner)
    requests = [r for r in plate_requests(planner, busy) if _is_worth_a_run(instance, names, r)]
    runs = [run_request(planner, request, names) for request in requests]
    if mistake and not runs:
        raise UsageError(f"{mistake} Until then new plates are measured with the earlier settings, but not analysed.")
    if not mistake:
        given, copy = root / SETTINGS_FILE, study.dagster_home / SETTINGS_FILE
        if given.exists() and not (copy.exists() and copy.read_bytes() == given.read_bytes()):
            atomic.write_bytes(copy, given.read_bytes())
        hold_unmeasured(planner)
        ages = {name: now - since.timestamp() for name, since in busy.items()} | {r.name: 0 for r in requests}
        for request in pooled_requests(planner, partial(log.misreported, planner)):
            if not _must_wait(request, ages) and _is_worth_a_run(instance, names, request):
                runs.append(run_request(planner, request, names))

    said = f"Under way: {some(filter(None, busy)) or 'nothing'}. Not yet settled: {some(unsettled) or 'no plate'}."
    # Looking at a large study takes seconds, and is to take no more than a tenth of the time.
    next_look = 0 if runs else min(now + 10 * (time.time() - now), now + 30, *unsettled.values())
    return dg.SensorResult(runs, None if runs else said, cursor=json.dumps([next_look, sorted(busy), said]))


def _must_wait(request: Request, ages: Mapping[str, float]) -> bool:
    """Both wait a while for their plates, and the report also for every analysis. `ages` are of runs, by name."""
    assay = request.nodes[0].recipe.assay
    plates = [age for name, age in ages.items() if f"{assay}_plate" in name.partition(" ")[0]]
    analyses = not assay and any(name.endswith("_analysis") and " " not in name for name in ages)
    return request.name in ages or analyses or max(plates, default=PATIENCE_S) < PATIENCE_S


def _is_worth_a_run(instance: dg.DagsterInstance, names: Names, request: Request) -> bool:
    same = dg.RunsFilter(tags={STUDY_TAG: names.location, REQUEST_TAG: request.name})
    return not any(
        last.dagster_run.tags.get(WORK_TAG) == request.work
        and last.dagster_run.status != dg.DagsterRunStatus.CANCELED
        and time.time() < (last.end_time or 0) + PAUSE_S
        for last in instance.get_run_records(same, limit=1)
    )


def asset_definitions(root: Path, names: Names, resources: Mapping[str, Any]) -> dg.Definitions:
    """The assets, jobs and resources of one study."""
    graph = asset_graph(catalog())
    ours = {
        "store": StoreResource(path=str(root), prefix=names.prefix),
        "compute": ComputeResource(),
        "segmentation": SegmentationResource(),
    }
    assets = [define_asset(graph, recipe, names) for recipe in graph.order]
    jobs = define_jobs(graph, names, {key: resources.get(key, default) for key, default in ours.items()})
    return dg.Definitions(
        assets, jobs=jobs, resources={**ours, IO_MANAGER: StoreIOManager(path=str(root)), **resources}
    )


def build_definitions(study: Any, *, resources: Mapping[str, Any] | None = None, prefix: str = "") -> dg.Definitions:
    """The Dagster definitions of a study (a `Study` or its folder), to load as they are or to merge with your own.

    `resources` replace ours, `segmentation` and `compute`, or add to them. `prefix` goes before every asset key and
    partition set, so that several studies can share one instance, each in a code location of its own.
    """
    root, names = (
        Path(study if isinstance(study, str | os.PathLike) else study.path).expanduser().resolve(),
        Names(prefix),
    )
    if prefix and not (prefix.isascii() and f"_{prefix}".isidentifier()):
        raise UsageError(f'The prefix "{prefix}" may hold only letters, digits and `_`.')
    cron = open_as_last_valid(root)[0].settings.schedule
    definitions = asset_definitions(root, names, resources or {})
    jobs: dict[str, Any] = {job.name: job for job in definitions.jobs or ()}

    @dg.sensor(
        jobs=[job for name, job in jobs.items() if name != UPDATE_JOB and not name.endswith("_treatment")],
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Launches what is due when a plate has settled, or a map, a model or a setting has changed.",
    )
    def watch_inboxes(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        return _watch(context, root, names)

    try:
        rescan = dg.ScheduleDefinition(
            name="rescan",
            description="Looks at every plate, whether or not the sensor is on.",
            job=jobs[UPDATE_JOB],
            cron_schedule=cron,
            execution_timezone=get_localzone_name(),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise UsageError(f'study.toml: `schedule` = "{cron}" is no cron line, such as "0 2 * * *".') from error
    return dg.Definitions.merge(definitions, dg.Definitions(sensors=[watch_inboxes], schedules=[rescan]))
