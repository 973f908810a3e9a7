"""The store, the compute cluster and segmentation as Dagster resources, and the IO manager that reads the store."""

import time
import uuid
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd
from pydantic import Field, PrivateAttr

from screening_assets.assays.registry import catalog, open_study
from screening_assets.defs.history import claim, kept_open, recover
from screening_assets.defs.names import STUDY_TAG, TAKES_TAG, Names
from screening_assets.errors import UsageError
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.locks import study_locks
from screening_assets.planning.planner import Planner
from screening_assets.planning.requests import hold_unmeasured, short_stamp, unmeasured
from screening_assets.planning.session import Listener, Session, open_session
from screening_assets.study.folder import SETTINGS_FILE, StudyFolder
from screening_assets.study.reading import concatenate, read_partition
from screening_assets.study.settings import load_settings
from screening_assets.study.settings.study import ComputeSettings

RETRY_AFTER_S = 300
"""How long a failure of the system or the settings rests before it is tried again unasked."""
SESSION: ContextVar[Session] = ContextVar("session")
"""Set for the length of a run, or by `screening run` for all its runs."""


def open_as_last_valid(root: Path) -> tuple[StudyFolder, UsageError | None]:
    """The study or, while study.toml has a mistake, the study with the last settings that the sensor could read."""
    try:
        return open_study(root), None
    except UsageError as error:
        if not (last := root / ".dagster" / SETTINGS_FILE).exists():
            raise
        return StudyFolder(root, load_settings(last, catalog().settings), catalog()), error


def is_by_hand(run: dg.DagsterRun) -> bool:
    """Whether someone launched or re-executed the run."""
    return TAKES_TAG not in run.tags or run.parent_run_id is not None


class StoreResource(dg.ConfigurableResource):
    """The study: its inboxes, settings and results."""

    path: str = Field(description="The study folder.")
    prefix: str = Field(default="", description="Of its asset keys and partitions, on an instance with other studies.")
    _until_end: ExitStack = PrivateAttr()

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Generator["StoreResource", None, None]:
        instance, run, root = context.instance, context.run, Path(self.path)
        assert instance and run
        with ExitStack() as stack:
            self._until_end = stack
            stack.enter_context(kept_open(instance, run.run_id))
            if not SESSION.get(None):
                stack.enter_context(kept_open(instance))
                stack.enter_context(study_locks(root).alive(f"{run.run_id}.{uuid.uuid4().hex}", "run"))
                claim(instance, self.names, root)
                instance.add_run_tags(run.run_id, {STUDY_TAG: self.names.location})
                recover(instance, root)
                stack.callback(SESSION.reset, SESSION.set(stack.enter_context(_session_of(run, root))))
            yield self

    def at_end(self, callback: Callable[[], object]) -> None:
        """Have something done when the run ends, however it does."""
        self._until_end.callback(callback)

    @property
    def names(self) -> Names:
        """What the study's assets are called."""
        return Names(self.prefix)


def _session_of(run: dg.DagsterRun, root: Path) -> AbstractContextManager[Session]:
    """A run launched by hand takes every plate as it is. Any other takes only the files that its tag names."""
    start, stamps = time.time(), run.tags.get(TAKES_TAG, "").split()
    if "settled" in stamps and not is_by_hand(run):
        study = open_study(root)
        stamps = [short_stamp(plate) for plate, _ in unmeasured(Planner(study))]
        time.sleep(study.settings.settle_seconds if stamps else 0)

    def plan() -> Planner:
        if is_by_hand(run):
            return Planner(open_study(root), retry_before=start)
        study = open_as_last_valid(root)[0] if run.job_name.endswith(("_plate", "_plates")) else open_study(root)
        planner = Planner(study, retry_before=start - RETRY_AFTER_S)
        planner.unattended = True
        hold_unmeasured(planner, but=stamps)
        return planner

    return open_session(root, plan, Listener())


class ComputeResource(dg.ConfigurableResource):
    """Where per-file work and map restarts run. By default, as study.toml says."""

    dask_scheduler: str | None = None

    def cluster(self, settings: ComputeSettings) -> Cluster:
        """The Dask scheduler's workers, or this machine's cores."""
        return Cluster(self.dask_scheduler or settings.dask_scheduler)


class SegmentationResource(dg.ConfigurableResource):
    """How the networks run. By default, as study.toml says."""

    device: str | None = None
    batch_size: int | None = Field(default=None, ge=1)

    def options(self, settings: ComputeSettings) -> tuple[str, int]:
        """The device and the batch size."""
        return self.device or settings.device, self.batch_size or settings.batch_size


class StoreIOManager(dg.ConfigurableIOManager):
    """Loads one of our assets as a DataFrame. The input's metadata `table` can name another of the asset's tables."""

    path: str

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        raise UsageError("This IO manager only reads. Give your own assets another.")

    def load_input(self, context: dg.InputContext) -> pd.DataFrame:
        study, (*_, assay, asset) = open_study(self.path), ("", *context.asset_key.path)
        tables = {table.name: table for table in study.catalog.tables_of(assay if asset != "report" else "", asset)}
        if (name := (context.definition_metadata or {}).get("table", asset)) not in tables:
            raise UsageError(f'{assay}/{asset} has no table "{name}", only {", ".join(tables)}.')
        table = tables[name]
        keys = set(study.store.keys(table))
        if table.per_item:
            keys &= set(study.store.keys(study.catalog.tables[f"{assay}_sources"]))
        if context.has_partition_key and context.has_asset_partitions:
            keys &= set(context.asset_partition_keys)
        return concatenate(table, (read_partition(study.store, table, key) for key in sorted(keys)))
