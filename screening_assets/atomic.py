"""Writing a file so that readers see the old one or the new one, never a part, even after a power cut."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden temporary path beside `path`, and rename it into place if the block succeeds."""
    make_folder(path.parent)
    temporary = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        share(temporary)
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary, path)
        _sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def make_folder(path: Path) -> None:
    """Make a folder and those above it, each as open to the group as its parent."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        share(path)


def share(path: Path) -> None:
    """Where a folder's group may write to it, let that group write to `path` in it too, whatever the umask."""
    parent = path.parent.stat()
    # A sticky folder, such as /tmp, is open to many who are to leave each other's files alone.
    if os.name != "posix" or not parent.st_mode & stat.S_IWGRP or parent.st_mode & stat.S_ISVTX:
        return
    own = path.stat()
    for_group = stat.S_IRWXG | stat.S_ISGID if stat.S_ISDIR(own.st_mode) else stat.S_IRGRP | stat.S_IWGRP
    # Shares often have fixed permissions, and refuse.
    with suppress(OSError):
        if own.st_gid != parent.st_gid:
            os.chown(path, -1, parent.st_gid)
        path.chmod(stat.S_IMODE(own.st_mode) | for_group)


def _sync_folder(folder: Path) -> None:
    """Make a renaming last. Windows and some shares cannot sync a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
