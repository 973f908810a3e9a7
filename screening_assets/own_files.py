"""Commands replace only files that they wrote themselves, and that nobody has edited since.

An output folder has a hidden list of those files with their hashes.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from screening_assets import atomic
from screening_assets.errors import UsageError, some

LIST_FILE = ".screening-files.json"


@contextmanager
def writing(folder: Path, paths: Iterable[Path]) -> Iterator[None]:
    """Let the block write or replace any of `paths`, which lie under `folder`. Refuse at once if one is the user's."""
    names = [path.relative_to(folder).as_posix() for path in paths]
    listed = _read_list(folder)
    if foreign := [name for name in names if os.path.lexists(folder / name) and not _is_own(folder, name, listed)]:
        raise UsageError(
            f"{folder} already has {some(foreign, 3)}, which this command did not write, or which changed since. "
            "Nothing was replaced. Move what is there away, or name another place."
        )
    # Listed before they are written, so that the command can be repeated after a kill.
    _write_list(folder, listed | dict.fromkeys(names))
    try:
        yield
    finally:
        listed = {name: digest for name, digest in _read_list(folder).items() if (folder / name).is_file()}
        _write_list(folder, listed | {name: _hash(folder / name) for name in names if name in listed})


def is_own(folder: Path, path: Path) -> bool:
    """Whether `path`, under `folder`, is as a command wrote it."""
    return _is_own(folder, path.relative_to(folder).as_posix(), _read_list(folder))


def _is_own(folder: Path, name: str, listed: dict[str, str | None]) -> bool:
    return name in listed and (folder / name).is_file() and listed[name] in (None, _hash(folder / name))


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_list(folder: Path) -> dict[str, str | None]:
    try:
        return dict(json.loads((folder / LIST_FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return {}


def _write_list(folder: Path, listed: dict[str, str | None]) -> None:
    if listed:
        atomic.write_bytes(folder / LIST_FILE, json.dumps(listed, indent=0).encode())
    else:
        (folder / LIST_FILE).unlink(missing_ok=True)
