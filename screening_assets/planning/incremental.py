"""Per-file work that is done once: finished files are reused from the last result, or from an interrupted run."""

import shutil
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from screening_assets import atomic
from screening_assets.parallel import cores
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.arrow import WORK_KEY, declared_schema, to_arrow, to_frame
from screening_assets.study.records import fingerprint
from screening_assets.study.schema import Table

Job = TypeVar("Job")
CHECKPOINT_S = 3.0


def work_key(step: Step, *inputs: Any) -> str:
    """A hash of the asset's code version and of all that one file's rows depend on."""
    return fingerprint([step.node.recipe.version, *inputs])


def per_file(
    step: Step,
    table: Table,
    jobs: Mapping[str, tuple[str, Job]],
    work: Callable[[Sequence[Job]], pd.DataFrame],
    *,
    chunk: int,
    holds_gil: bool = False,
    intact: Callable[[pa.Table], pa.Table] = lambda rows: rows,
) -> pd.DataFrame:
    """The rows of every source in `jobs`, which gives each its work key and its job, sorted by source.

    `work` turns up to `chunk` jobs into rows that have a `source`. `intact` picks the old rows that may be reused.
    """
    keys = {source: fingerprint([source, key]) for source, (key, _) in jobs.items()}
    store, key = step.study.store, step.node.key
    checkpoints = store.checkpoints(step.node.recipe.partition(key))
    done: list[pa.Table] = [declared_schema(table).append(pa.field(WORK_KEY, pa.string())).empty_table()]
    missing = set(keys.values())
    if step.forced:
        shutil.rmtree(checkpoints, ignore_errors=True)
    for path in [] if step.forced else [*sorted(checkpoints.glob("*.checkpoint")), store.path(table, key)]:
        with suppress(FileNotFoundError, pa.ArrowInvalid), path.open("rb") as file:
            rows = pq.ParquetFile(file).read(use_threads=False).replace_schema_metadata()
            if rows.schema.equals(done[0].schema):
                done.append(intact(rows.filter(pc.is_in(rows[WORK_KEY], pa.array(missing, pa.string())))))
                missing -= set(pc.unique(done[-1][WORK_KEY]).to_pylist())

    todo = [source for source in jobs if keys[source] in missing]
    size = max(1, min(chunk, ceil(len(todo) / (2 * cores()))))
    chunks = [todo[start : start + size] for start in range(0, len(todo), size)]
    tasks = [([jobs[source][1] for source in part], {source: keys[source] for source in part}) for part in chunks]
    spread = step.cluster.map_python if holds_gil else step.cluster.map
    saved, saved_at, count = len(done), time.monotonic(), 0
    step.progress(0, len(todo))
    try:
        for rows, part in zip(spread(partial(_do_chunk, table, work), tasks) if todo else (), chunks, strict=True):
            done.append(rows)
            step.progress(count := count + len(part), len(todo))
            if time.monotonic() - saved_at > CHECKPOINT_S:
                _checkpoint(checkpoints, done[saved:])
                saved, saved_at = len(done), time.monotonic()
    except BaseException:
        with suppress(OSError):
            _checkpoint(checkpoints, done[saved:])
        raise
    return to_frame(pa.concat_tables(done).sort_by("source"))


def _do_chunk(table: Table, work: Callable[[Any], pd.DataFrame], task: tuple[Any, dict[str, str]]) -> pa.Table:
    jobs, keys = task
    rows = retrying(lambda: work(jobs))
    return to_arrow(table, rows.assign(**{WORK_KEY: rows["source"].map(keys)}))


def _checkpoint(folder: Path, parts: list[pa.Table]) -> None:
    if parts:
        with atomic.replacing(folder / f"{uuid.uuid4().hex}.checkpoint") as temporary, temporary.open("wb") as file:
            pq.write_table(pa.concat_tables(parts), file)
