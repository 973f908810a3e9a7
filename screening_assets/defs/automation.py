"""The sensor and the schedule. Both ask the planner, and start the one job that does what is due."""

import json
import time
from collections.abc import Sequence

import dagster as dg
from tzlocal import get_localzone_name

from screening_assets import atomic
from screening_assets.assays.registry import open_study
from screening_assets.defs.history import UNFINISHED
from screening_assets.defs.materialize import asset_definitions
from screening_assets.defs.mirror import partition_changes
from screening_assets.defs.resources import StoreResource, study_root
from screening_assets.defs.update import finish
from screening_assets.errors import ScreeningError, UsageError
from screening_assets.planning.planner import Planner
from screening_assets.planning.plates import SETTLING, Plate
from screening_assets.study.records import Failure

RETRY_AFTER_S = 300
"""How long a failure of the system or the settings rests before the sensor tries it again."""
_LONGEST_TICK_S = 30
_QUIET: dict[str, dict] = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}


def hold_unsettled(planner: Planner, now: float) -> list[Plate]:
    """Hold back each plate whose files have changed within `settle_seconds`.

    Copies keep the time stamps of their originals, so only the time since a listing was first seen tells.
    """
    path = planner.study.dagster_home / "settling.json"
    before = json.loads(path.read_bytes()) if path.exists() else {}
    seen: dict[str, list] = {}
    unsettled = []
    for plate in (plate for plates in planner.plates.values() for plate in plates.values()):
        plate.held = None
        if plate.excluded or plate.away:
            continue
        name, stamp = f"{plate.assay}/{plate.key}", plate.stamp()
        seen[name] = before[name] if before.get(name, [None])[0] == stamp else [stamp, now]
        if now - seen[name][1] < planner.study.settings.settle_seconds:
            plate.held = SETTLING
            unsettled.append(plate)
    if seen != before:
        atomic.write_bytes(path, json.dumps(seen).encode())
    planner.unattended, planner.retry_before = True, now - RETRY_AFTER_S
    planner.reconsider()
    return unsettled


def work_to_do(planner: Planner, instance: dg.DagsterInstance) -> bool:
    """Whether a run would change anything."""
    return any(node.state == "due" for node in planner.all_nodes()) or bool(partition_changes(planner, instance))


class Rescan(dg.Config):
    """With `wait`, a plate that has not settled is given `settle_seconds` to do so."""

    wait: bool = False


@dg.op(description="Takes every settled plate, and brings all assets up to date.")
def update_what_is_due(context: dg.OpExecutionContext, config: Rescan, store: StoreResource) -> None:
    session = store.session
    if hold_unsettled(session.planner, time.time()) and config.wait:
        time.sleep(session.study.settings.settle_seconds)
        session.planner = Planner(session.study)
        hold_unsettled(session.planner, time.time())
    finish(session, context.instance)
    for (asset, key), outcome in session.outcomes.items():
        if isinstance(outcome, Failure):
            context.log.warning(f"{asset} failed for {key}: {outcome.message}")
    context.log.info(f"Computed {len(session.outcomes)} asset partitions.")


@dg.job(
    description="Brings the whole study up to date, as `screening run` does, but only takes settled plates.",
    resource_defs={"store": StoreResource()},
    config=_QUIET,
)
def update_study() -> None:
    update_what_is_due()


def _last_update(instance: dg.DagsterInstance) -> Sequence[dg.DagsterRun]:
    return instance.get_runs(dg.RunsFilter(job_name=update_study.name), limit=1)


def _watch(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    try:
        planner = Planner(open_study(study_root()))
    except ScreeningError as error:
        return dg.SkipReason(str(error))
    unsettled = hold_unsettled(planner, time.time())
    last = _last_update(context.instance)
    if last and last[0].status in UNFINISHED:
        return dg.SkipReason("An update is under way.")
    if work_to_do(planner, context.instance):
        # Dagster drops a run key that any earlier run had, even one that failed.
        return dg.RunRequest(run_key=f"after-{last[0].run_id}" if last else None)
    return dg.SkipReason(f"Nothing is due. Plates not yet settled: {', '.join(p.name for p in unsettled) or 'none'}.")


def definitions() -> dg.Definitions:
    """Everything that the Dagster UI and daemon load."""
    settings = open_study(study_root()).settings
    sensor = dg.sensor(
        name="watch_inboxes",
        description="Starts an update when a plate has settled, or when a map, a model or a setting has changed.",
        job=update_study,
        minimum_interval_seconds=int(min(_LONGEST_TICK_S, max(1, settings.settle_seconds / 2))),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )(_watch)
    try:
        schedule = dg.ScheduleDefinition(
            name="rescan",
            description="Looks at every plate, whether or not the sensor is on.",
            job=update_study,
            cron_schedule=settings.schedule,
            execution_timezone=get_localzone_name(),
            run_config=_QUIET | {"ops": {update_what_is_due.name: {"config": {"wait": True}}}},
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise UsageError(
            f'study.toml: `schedule` = "{settings.schedule}" is no cron line, such as "0 2 * * *".'
        ) from error
    return dg.Definitions.merge(
        asset_definitions(), dg.Definitions(jobs=[update_study], sensors=[sensor], schedules=[schedule])
    )
