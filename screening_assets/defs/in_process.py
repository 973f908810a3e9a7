"""The runs that the sensor would ask for, carried out one after another in this process for `screening run`."""

import uuid
import warnings
from functools import lru_cache
from pathlib import Path

import dagster as dg

# The UI can re-execute only a run that names its code location, and `execute_in_process` has no way to name one.
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from screening_assets.defs.automation import asset_definitions, run_request
from screening_assets.defs.events import EventLog
from screening_assets.defs.history import open_instance, recover
from screening_assets.defs.names import Names
from screening_assets.defs.resources import SESSION
from screening_assets.planning.asset import Recipe
from screening_assets.planning.planner import Node
from screening_assets.planning.requests import Request, plate_requests, pooled_requests
from screening_assets.planning.session import Session

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def carry_out(session: Session) -> bool:
    """Compute what is due, and correct Dagster's colours. Gives whether nothing is left."""
    with open_instance(session.study) as (instance, names, _):
        recover(instance, session.study.root)
        tried: dict[tuple[str, str], str | None] = {}
        analysed: set[str] = set()

        def misreported(recipe: Recipe) -> list[Node]:
            # An analysis corrects its assay's colours as it goes.
            return [] if recipe.assay in analysed else log.misreported(planner, recipe)

        while True:
            planner, log = session.planner, EventLog(instance, names)
            log.sync_partitions(planner)
            found = plate_requests(planner) or pooled_requests(planner, misreported)
            if not (requests := [r for r in found if (r.name, r.work) not in tried]):
                break
            for request in requests:
                tried[request.name, request.work] = _execute(session, instance, names, request)
                if assay := request.nodes[0].recipe.assay:
                    (analysed.discard if request.plates else analysed.add)(assay)
    for (name, _), fault in tried.items():
        if fault:
            raise OSError(f"The run {name} broke off. {fault} Run again: finished work is kept.")
    return not found


@lru_cache(maxsize=1)
def _definitions(root: Path, names: Names) -> dg.Definitions:
    return asset_definitions(root, names, {})


def _execute(session: Session, instance: dg.DagsterInstance, names: Names, request: Request) -> str | None:
    """Gives what went wrong with the run itself, if anything did. A partition that fails is no such thing."""
    asked, run_id = run_request(session.planner, request, names), str(uuid.uuid4())
    job = _definitions(session.study.root, names).resolve_job_def(request.job)
    token = SESSION.set(session)
    try:
        with session.locks.alive(run_id, "run"), warnings.catch_warnings():
            # In a notebook, Dagster cannot close its own unused event loop inside the running one.
            warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'", RuntimeWarning)
            result = job.execute_in_process(
                _QUIET,
                instance,
                asked.partition_key,
                raise_on_error=False,
                asset_selection=asked.asset_selection,
                run_id=run_id,
                tags={**asked.tags, "screening/command": "screening run"},
            )
    finally:
        SESSION.reset(token)
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(names.location), "__repository__")
    instance.run_storage.replace_job_origin(result.dagster_run, RemoteJobOrigin(repository, request.job))
    errors = [error for event in result.get_step_failure_events() if (error := event.step_failure_data.error)]
    if any("Interrupt" in str(error.cls_name) for error in errors):
        raise KeyboardInterrupt
    unexpected = [(error.cause or error).message.strip() for error in errors if error.cls_name != "Failure"]
    return None if result.success or (errors and not unexpected) else next(iter(unexpected), "It did not start.")
