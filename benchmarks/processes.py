"""The elapsed time, CPU time and peak memory of a command."""

import subprocess
import sys
from collections.abc import Sequence
from tempfile import NamedTemporaryFile
from typing import NamedTuple

# A child's peak memory starts at its parent's, so the parent is this small process and not the benchmark.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    """What a command took, and what it printed. The memory is that of its largest process."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str = ""
    stderr: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mb:,.0f} MB"


def measure_command(command: Sequence[object]) -> Cost:
    """Run a command that must succeed."""
    with NamedTemporaryFile("r") as usage:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} ended with status {done.returncode}: {done.stderr}")
        return Cost(*map(float, usage.read().split()), done.stdout, done.stderr)
