"""The elapsed time, CPU time and peak memory of a command."""

import os
import subprocess
import time
from collections.abc import Sequence
from tempfile import TemporaryFile
from typing import NamedTuple


class Cost(NamedTuple):
    """What a command took, and what it printed."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str
    stderr: str


def measure_command(command: Sequence[object]) -> Cost:
    """Run a command that must succeed."""
    start = time.perf_counter()
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        child = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        stdout.seek(0), stderr.seek(0)
        cost = Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout.read(), stderr.read())
    if child.returncode:
        raise RuntimeError(f"{child.args} ended with status {child.returncode}: {cost.stderr}")
    return cost
