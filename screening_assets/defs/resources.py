"""The store, the compute cluster and segmentation, as Dagster resources."""

import os
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.defs.history import holding_lock, kept_open, recover
from screening_assets.planning.planner import Planner
from screening_assets.planning.session import Listener, Session, active_session, open_session
from screening_assets.study.settings.study import ComputeSettings

STUDY_VARIABLE = "SCREENING_STUDY"


def study_root() -> Path:
    """The study that this code location serves."""
    return Path(os.environ.get(STUDY_VARIABLE, "data")).expanduser().resolve()


class StoreResource(dg.ConfigurableResource):
    """The study's results, locked for the whole run.

    The lock is taken before any step claims a pool slot, so no run can hold a slot and wait for the lock.
    """

    path: str | None = None

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Generator["StoreResource", None, None]:
        with ExitStack() as stack:
            assert context.instance and context.run
            stack.enter_context(kept_open(context.instance, context.run.run_id))
            if active_session() is None:
                stack.enter_context(kept_open(context.instance))
                root = Path(self.path) if self.path else study_root()
                stack.enter_context(
                    open_session(root, catalog(), lambda s: Planner(s, retry_before=time.time()), Listener())
                )
                recover(context.instance)
                stack.enter_context(holding_lock(context.instance, context.run.run_id))
            yield self

    @property
    def session(self) -> Session:
        """The work in progress under the lock."""
        session = active_session()
        assert session
        return session


class ComputeResource(dg.ConfigurableResource):
    """Where per-file work and map restarts run. By default, as study.toml says."""

    dask_scheduler: str | None = None

    def address(self, settings: ComputeSettings) -> str | None:
        """The Dask scheduler, or None for this machine's cores."""
        return self.dask_scheduler or settings.dask_scheduler


class SegmentationResource(dg.ConfigurableResource):
    """How the networks run. By default, as study.toml says."""

    device: str | None = None
    batch_size: int | None = None

    def options(self, settings: ComputeSettings) -> tuple[str, int]:
        """The device and the batch size."""
        return self.device or settings.device, self.batch_size or settings.batch_size
