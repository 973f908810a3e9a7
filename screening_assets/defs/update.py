"""`screening run`: bringing a study, or the part of it that was asked for, up to date."""

import time
from contextlib import suppress
from pathlib import Path

from screening_assets import atomic
from screening_assets.assays.registry import open_study
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.planner import Planner
from screening_assets.planning.selection import Selection
from screening_assets.planning.session import Listener, Session, open_session
from screening_assets.study.records import fingerprint

_HISTORY = (
    "dagster.yaml",
    "history/runs.db",
    "history/runs.db-wal",
    "history/runs/index.db",
    "history/runs/index.db-wal",
)


def update(root: Path, selection: Selection, listener: Listener) -> Session:
    """Compute what is due, and have Dagster's history say so."""
    start = time.time()

    def plan() -> Planner:
        return selection.restrict(Planner(open_study(root), retry_before=start, retry_all=selection.retry_failed))

    with open_session(root, plan, listener) as session:
        if selection.treatments:
            for node in session.due(lambda p: [n for a in p.study.assays for n in p.unread_maps(a)], listener.waiting):
                session.compute(node, Cluster(), ("cpu", 1))
            selection.restrict(session.planner)
        if selection.force:
            selection.apply_force(session.planner)
        agreed = session.study.dagster_home / "agreed"
        if not (agreed.exists() and agreed.read_bytes() == _state(session.planner)):
            # Importing Dagster would be half of a run that has nothing to do.
            from screening_assets.defs.in_process import carry_out

            if carry_out(session) and session.is_alone() and (state := _state(session.planner)):
                atomic.write_bytes(agreed, state)
    return session


def _state(planner: Planner) -> bytes | None:
    """A hash of the results and of the history's files. None if the history is elsewhere."""
    paths = [planner.study.dagster_home / name for name in _HISTORY]
    history = []
    for path in paths:
        with suppress(FileNotFoundError):
            history.append((path.name, (stat := path.stat()).st_size, stat.st_mtime_ns))
    results = [(n.recipe.path, n.key, n.state, n.record and n.record.digest) for n in planner.all_nodes()]
    return fingerprint([history, results]).encode() if len(history) > 1 else None
