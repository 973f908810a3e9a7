"""Progress bars for a run."""

import time

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from screening_assets.cli.console import stderr
from screening_assets.planning.planner import Node
from screening_assets.planning.session import Listener
from screening_assets.study.records import Failure, Record


def progress_bar() -> Progress:
    """A bar on stderr that leaves no trace."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(*columns, console=stderr, transient=True, redirect_stdout=False, disable=not stderr.is_terminal)


class ProgressListener(Listener):
    """A bar for the partition at work, and a line for each that took a second or more."""

    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("Looking at the study", total=None)
        self._node: Node | None = None
        self._began = 0.0

    def waiting(self, what: str) -> None:
        stderr.print(f"Waiting for {what}, which another run has.")

    def working(self, node: Node, done: int, total: int) -> None:
        if node is not self._node:
            self._node, self._began = node, time.monotonic()
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(_label(node), total=None)
        self._bar.update(self._task, completed=done, total=total or None)

    def finished(self, node: Node, outcome: Record | Failure) -> None:
        seconds = time.monotonic() - self._began
        if isinstance(outcome, Record) and seconds >= 1:
            stderr.print(f"{_label(node)}: {outcome.rows:,} rows in {seconds:.1f} s")


def _label(node: Node) -> str:
    return node.recipe.path if node.recipe.scope == "study" else f"{node.recipe.path} {node.name}"
