"""Timing for the benchmarks: every figure is a ratio of two times taken in one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """Our cost beside a peer's for the same work. `peer / ours` should reach `target`."""

    what: str
    ours: float
    peer_name: str
    peer: float
    target: float
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.peer / self.ours
        verdict = "met" if ratio >= self.target else "MISSED"
        return (
            f"| {self.what} | {self.ours:.3g} {self.unit} | {self.peer_name} | {self.peer:.3g} {self.unit} "
            f"| {ratio:.3g}× | {self.target:.3g}× {verdict} |"
        )


def best_time(work: Callable[[], object], *, repeats: int = 3, warm_up: bool = True, wall: bool = False) -> float:
    """The shortest of `repeats` runs, in this process's CPU seconds or, with `wall`, in elapsed seconds."""
    clock = time.perf_counter if wall else time.process_time
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)
