"""Spreading work over this machine's cores or over Dask, with results in order and few of them in flight."""

import hashlib
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from screening_assets import __version__
from screening_assets.errors import UsageError
from screening_assets.parallel import cores

T = TypeVar("T")
_CONNECT_TIMEOUT_S = 15
_WORKER_TIMEOUT_S = 120
_WORTH_PROCESSES_S = 8


@dataclass(frozen=True)
class Cluster:
    """A Dask scheduler's workers or, without an address, this machine's cores."""

    address: str | None = None

    def map(self, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """Like the built-in `map`. `work` must be picklable."""
        return _on_dask(self.address, work, items) if self.address else _on(ThreadPoolExecutor(cores()), work, items)

    def map_python(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """`map` for work that holds the GIL: on processes, once it is clear that they will repay their start-up."""
        if self.address or cores() == 1:
            yield from self.map(work, items)
            return
        for index, item in enumerate(items):
            start = time.thread_time()
            result = work(item)
            seconds_left = (time.thread_time() - start) * (len(items) - index - 1)
            yield result
            # The first item also pays for imports.
            if index and seconds_left > _WORTH_PROCESSES_S:
                from loky import ProcessPoolExecutor

                yield from _on(ProcessPoolExecutor(cores(), timeout=10), work, items[index + 1 :])
                return


def _in_order(
    submit: Callable[[Any], Any], result: Callable[[Any], T], items: Iterable[Any], width: int
) -> Iterator[T]:
    flying: deque[Any] = deque()
    try:
        for item in items:
            flying.append(submit(item))
            if len(flying) >= width:
                yield result(flying.popleft())
        while flying:
            yield result(flying.popleft())
    finally:
        for future in flying:
            future.cancel()


def _on(pool: Executor, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    with pool:
        yield from _in_order(lambda item: pool.submit(work, item), lambda future: future.result(), items, 4 * cores())


@cache
def code_version() -> str:
    """The package's version, and a hash of its source, which also tells two builds of one version apart."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return f"{__version__} ({hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:8]})"


def _on_dask(address: str, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UsageError('`dask_scheduler` needs Dask. Install the extra: pip install ".[dask]".') from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}. Start it, or remove `dask_scheduler`.") from error
    ours, pickled = code_version(), cloudpickle.dumps(work)

    # A nested function travels as code, so that it also runs on a worker whose package does not have it.
    def checked(item: Any) -> Any:
        try:
            from screening_assets.planning.cluster import code_version

            theirs = code_version()
        except ImportError:
            theirs = "an older one, or none"
        if theirs != ours:
            raise UsageError(
                f"A Dask worker at {address} has another version of screening_assets: {theirs}, not {ours}. "
                "Install this version on every machine, and restart the workers."
            )
        return pickle.loads(pickled)(item)

    def result(future: Any) -> T:
        while True:
            try:
                value: T = future.result(timeout=5)
                return value
            except KilledWorker as error:
                raise MemoryError("several Dask workers died on the same files") from error
            except TimeoutError:
                if future.done() and future.status == "error":
                    raise
                _await_worker(client, address)

    with client:
        try:
            _await_worker(client, address)
            width = 8 * max(2, sum(client.nthreads().values()))
            yield from _in_order(lambda item: client.submit(checked, item, pure=False), result, items, width)
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise ConnectionError(f"The Dask scheduler at {address} was lost") from error
            raise


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
    except TimeoutError as error:
        raise UsageError(f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}") from error
