"""Showing how far training or scoring has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

Progress = Callable[[str, float], None]
"""Is told what is going on, and the share of it that is done."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on stderr. In a log file, where a bar cannot move, there is a line for every tenth."""
    console = rich.console.Console(stderr=True, markup=False)
    with rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task, tenth = bar.add_task("Preparing", total=1), -1

        def show(what: str, done: float) -> None:
            nonlocal tenth
            bar.update(task, description=what, completed=done)
            if not console.is_terminal and tenth != (tenth := int(10 * done)):
                console.print(f"{what}: {done:.0%}")

        yield show
