"""Telling a damaged result file from a sound one."""

import hashlib
import json
import os
import struct
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from screening_assets import atomic
from screening_assets.study.arrow import WORK_KEY
from screening_assets.study.records import fingerprint

FOOTER = b"screening_assets"
"""The key of our record among a Parquet file's metadata."""
_ENDINGS = {".jpg": b"\xff\xd9"}
_CHECKED: dict[str, tuple[int, int, int]] = {}
"""The files that this process wrote or found sound, as they then were."""


class DamagedError(OSError):
    """A stored file does not hold what was written to it."""


def read_parquet(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """A Parquet file, or those of `columns` that it has, with every page checked against its checksum."""
    with path.open("rb") as file:
        try:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            arrow = parquet.read(columns, use_threads=False)
            if arrow.num_rows == parquet.metadata.num_rows or not arrow.num_columns:
                return arrow
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            # The disk's own errors, which may pass, have a number. Arrow's complaints about content have none.
            if getattr(error, "errno", None) or isinstance(error, MemoryError):
                raise
    raise DamagedError(f"{path} is damaged. `screening run` makes it again, or says what is lost")


def is_sound(path: Path) -> bool:
    """Whether a table or picture is there and whole, found by reading all of it."""
    try:
        if path.suffix == ".parquet":
            return _has_its_digest(path, read_parquet(path))
        content = path.read_bytes()
    except (DamagedError, FileNotFoundError):
        return False
    if path.suffix == ".png":
        return _png_is_whole(content)
    return content.rstrip().endswith(_ENDINGS.get(path.suffix, b"")) and bool(content.strip(b"\0"))


def digest_of(notes: Mapping[str, Any], files: Collection[str], tables: Iterable[pa.Table]) -> str:
    """A hash of a result: its notes, the names of its files, and its tables, the main one first."""
    return fingerprint([notes, sorted(files), *map(_digest, tables)])


def _digest(arrow: pa.Table) -> str:
    """Hash the values alone: buffers also hold padding and slices that differ from run to run."""
    digest = hashlib.sha256()
    for name, column in zip(arrow.column_names, arrow.columns, strict=True):
        if name == WORK_KEY:
            continue
        digest.update(name.encode())
        if column.type in (pa.string(), pa.bool_()):
            encoded = column.combine_chunks().dictionary_encode()
            digest.update(json.dumps(encoded.dictionary.to_pylist()).encode())
            column = encoded.indices
        digest.update(column.to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest()


def _has_its_digest(path: Path, arrow: pa.Table) -> bool:
    """Format 1 has no checksums, but a main table's footer has the digest of the result."""
    with suppress(KeyError, TypeError, ValueError, OSError):
        footer = json.loads(arrow.schema.metadata[FOOTER])
        record = footer["record"]
        sides = {path.with_suffix(f".{name}.parquet"): size for name, size in sorted(record["tables"].items())}
        can_tell = footer["format_version"] == 1 and "." not in path.stem and not record["files"]
        if can_tell and not path.with_suffix(".writing").exists() and all(s.stat().st_size == sides[s] for s in sides):
            return bool(digest_of(record["notes"], (), [arrow, *map(read_parquet, sides)]) == record["digest"])
    return True


def _png_is_whole(content: bytes) -> bool:
    """Each chunk is a length, a type, the data, and a CRC of those two (ISO/IEC 15948)."""
    at, view = 8, memoryview(content)
    with suppress(struct.error):
        while content.startswith(b"\x89PNG"):
            end = at + 8 + struct.unpack_from(">I", content, at)[0]
            if zlib.crc32(view[at + 4 : end]) != struct.unpack_from(">I", content, end)[0]:
                break
            if content[at + 4 : at + 8] == b"IEND":
                return True
            at = end + 4
    return False


class Verifier:
    """Reads a result file in full only if the file system says that it changed since the last run ended."""

    def __init__(self, root: Path) -> None:
        self._marker = root / ".verified"
        self.damaged: set[Path] = set()
        self._has_news = False
        try:
            self._verified_ns = self._marker.stat().st_mtime_ns
        except FileNotFoundError:
            self._verified_ns = 0

    def identity(self, path: str) -> tuple[int, int, int] | None:
        """A sound file's size, inode and time of change. None if it is missing or damaged."""
        try:
            stat = os.stat(path)
        except FileNotFoundError:
            return None
        if stat.st_ctime_ns >= self._verified_ns and _CHECKED.get(path) != _identity(stat):
            if not is_sound(Path(path)):
                self.damaged.add(Path(path))
                return None
            _CHECKED[path] = _identity(stat)
        return _identity(stat)

    def size(self, path: str) -> int | None:
        """A sound file's size. None if it is missing or damaged."""
        return found[0] if (found := self.identity(path)) else None

    def trust(self, path: Path) -> None:
        """Take a file that was just written as sound."""
        _CHECKED[str(path)] = _identity(path.stat())

    def distrust(self, path: Path) -> None:
        """A file was damaged without the file system noticing, so all are to be read in full again."""
        if path not in self.damaged:
            self.damaged.add(path)
            self._verified_ns, self._has_news = 0, True
            _CHECKED.clear()
            with suppress(OSError):
                self._marker.unlink()

    def news(self) -> bool:
        """Whether reading has met such a file since this was last asked."""
        news, self._has_news = self._has_news, False
        return news

    def finish(self) -> None:
        """Note that all files so far have been verified."""
        atomic.write_bytes(self._marker, b"")


def _identity(stat: os.stat_result) -> tuple[int, int, int]:
    return stat.st_size, stat.st_ino, stat.st_ctime_ns
