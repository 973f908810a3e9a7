"""Per-file work that is done once: finished files are reused from the last result, or from an interrupted run."""

import shutil
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import ceil
from typing import Any

import pandas as pd
import pyarrow as pa

from screening_assets.errors import some
from screening_assets.parallel import cores
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.arrow import CONTENT_DIGITS, WORK_KEY, to_arrow
from screening_assets.study.methods import changes
from screening_assets.study.records import fingerprint
from screening_assets.study.rows import Rows, checkpointed, write_checkpoint
from screening_assets.study.schema import Table

Jobs = Mapping[str, tuple[str, Any]]
"""By source: its work key, and its job."""
CHECKPOINT_S = 3.0


def work_key(step: Step, *inputs: Any) -> str:
    """A hash of the asset's code version and of all that one file's rows depend on, besides the file itself."""
    return fingerprint([step.node.recipe.version, *inputs])


def per_file(step: Step, table: Table, jobs: Jobs, work: Callable[[Any], pd.DataFrame], **options: Any) -> pd.DataFrame:
    """`per_file_tables` for one table."""
    return per_file_tables(step, [table], jobs, work, **options)[table]


def per_file_tables(
    step: Step,
    tables: Sequence[Table],
    jobs: Jobs,
    work: Callable[[Any], Any],
    *,
    offline: Collection[str] = (),
    dropped: Collection[str] = (),
    **options: Any,
) -> dict[Table, pd.DataFrame]:
    """The rows of the sources in `jobs`, and the stored rows of files that have left, unless they are `dropped`.

    Of the files that have left, only the `offline` ones have jobs that can be done. `options` go to `each_file`.
    """
    contents, archived = step.inventory.contents, step.inventory.archived.difference(offline)
    keyed = {
        s: (f"{contents.get(s, '')[:CONTENT_DIGITS]}:{k}", job) for s, (k, job) in jobs.items() if s not in archived
    }
    stored, record = Rows.stored(step.study, tables, step.node.key), step.node.record
    wanted = archived.intersection({*jobs, *stored.measured}).difference(dropped)
    kept = stored.of_archived(wanted, contents, usable=not (record and changes(record.method, step.node.method)))
    stored.set_aside(step.study, step.node.key, archived - kept.measured, if_damaged=bool(archived))
    return each_file(step, tables, keyed, work, stored=stored, kept=kept, **options).frames()


def each_file(
    step: Step,
    tables: Sequence[Table],
    jobs: Jobs,
    work: Callable[[Any], Any],
    *,
    chunk: int,
    full_chunks: bool = False,
    holds_gil: bool = False,
    intact: Callable[[pa.Table], pa.Table] = lambda rows: rows,
    stored: Rows | None = None,
    kept: Rows | None = None,
) -> Rows:
    """Do the jobs whose keys no stored rows have.

    `work` turns up to `chunk` jobs into rows that have a `source`: a frame, or one for each table. A source is done if
    the first table has it, and `intact` picks which of that table's old rows may be reused.
    """
    keys = {source: key + fingerprint(source)[:12] for source, (key, _) in jobs.items()}
    checkpoints = step.study.store.checkpoints(step.node.recipe.partition(step.node.key))
    done, missing = [kept or Rows.none(tables)], set(keys.values())
    if step.forced:
        shutil.rmtree(checkpoints, ignore_errors=True)
    else:
        for earlier in (*checkpointed(checkpoints, tables), stored or Rows.stored(step.study, tables, step.node.key)):
            done.append(earlier.with_keys(missing, intact))
            missing -= done[-1].keys

    todo = [source for source in jobs if keys[source] in missing]
    step.run_notes["files computed"] = f"{len(todo):,} of {len(jobs):,}" + f": {some(todo)}" * bool(todo)
    size = chunk if full_chunks else max(1, min(chunk, ceil(len(todo) / (2 * cores()))))
    chunks = [todo[start : start + size] for start in range(0, len(todo), size)]
    tasks = [([jobs[source][1] for source in part], {source: keys[source] for source in part}) for part in chunks]
    spread = step.cluster.map_python if holds_gil else step.cluster.map
    saved, saved_at, count = len(done), time.monotonic(), 0
    step.progress(0, len(todo))
    try:
        for rows, part in zip(spread(partial(_do_chunk, tables, work), tasks) if todo else (), chunks, strict=True):
            done.append(rows)
            step.progress(count := count + len(part), len(todo))
            if time.monotonic() - saved_at > CHECKPOINT_S:
                write_checkpoint(checkpoints, done[saved:])
                saved, saved_at = len(done), time.monotonic()
    except BaseException:
        with suppress(OSError):
            write_checkpoint(checkpoints, done[saved:])
        raise
    return Rows.join(done)


def _do_chunk(tables: Sequence[Table], work: Callable[[Any], Any], task: tuple[Any, dict[str, str]]) -> Rows:
    jobs, keys = task
    made = retrying(lambda: work(jobs))
    frames = {tables[0]: made} if isinstance(made, pd.DataFrame) else made
    keyed = {t: f.assign(**{WORK_KEY: f["source"].map(keys)}) for t, f in frames.items() if len(f)}
    return Rows.join([Rows.none(tables), Rows({table: to_arrow(table, frame) for table, frame in keyed.items()})])
