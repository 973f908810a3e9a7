"""File locks by name. The system releases those of a process that is killed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from screening_assets import atomic


class Locks:
    """The locks in one folder."""

    def __init__(self, folder: Path) -> None:
        atomic.make_folder(folder)
        self.folder = folder

    @contextmanager
    def hold(self, name: str, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Hold a lock. `waiting` is called first if another holds it."""
        lock = FileLock(path := self.folder / f".{name}")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            waiting()
            lock.acquire()
        try:
            atomic.share(path)
            yield
        finally:
            lock.release()

    @contextmanager
    def alive(self, name: str, kind: str) -> Iterator[None]:
        """Count among the living of a kind in `survey`, or among the dead if the process is killed in the block."""
        with ExitStack() as stack:
            with self.hold(kind):
                stack.enter_context(self.hold(f"{name}.{kind}"))
            try:
                yield
            finally:
                with self.hold(kind):
                    stack.close()
                    (self.folder / f".{name}.{kind}").unlink(missing_ok=True)

    def survey(self, kind: str, bury: Callable[[str], None] = lambda name: None) -> list[str]:
        """The names of the living. Each of the dead is given to `bury`, and then forgotten."""
        living = []
        with self.hold(kind):
            for path in sorted(self.folder.glob(f".*.{kind}")):
                try:
                    with FileLock(path, timeout=0):
                        bury(path.stem[1:])
                    path.unlink(missing_ok=True)
                except Timeout:
                    living.append(path.stem[1:])
        return living


def study_locks(root: Path) -> Locks:
    """The locks of the study at `root`."""
    return Locks(root / "results" / ".locks")
