"""What a plate folder holds, from names and `stat` alone, so that a sensor can afford to ask."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp")
CURVE_SUFFIXES = (".jpk-force", ".jpk-force-map", ".jpk-qi-data", ".jpk-qi-series", ".txt", ".txt.gz", ".csv", ".tsv")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".sqlite", ".db", ".csv.gz")
MAP_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".platemap", ".xml")
MASK_ENDINGS = ("_cp_masks", "_masks", "_mask")

Kind = Literal["images", "curves", "wells"]
"""What an assay reads."""

_IGNORED = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
_MAP_NAME = re.compile(r"plate[ _-]?map\.")
_BY_PRODUCT = re.compile(r"plate[ _-]?map\.|readme|.*_(?:cp_outlines|cp_output|flows|overlay)\.")
_THUMBNAIL = re.compile(r"_thumb(?:nail)?(?:[0-9a-f]{8}-[0-9a-f-]+)?\.")
_COMPANION = re.compile(r"(?:.*_)?image\.(?:csv|tsv|txt)")


class FileStat(NamedTuple):
    """A file, by its POSIX path relative to the plate folder."""

    path: str
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class Listing:
    """A plate folder's files by what they are for, each sorted by path."""

    folder: Path
    kind: Kind = "images"
    data: tuple[FileStat, ...] = ()
    masks: tuple[FileStat, ...] = ()
    tables: tuple[FileStat, ...] = ()
    maps: tuple[FileStat, ...] = ()
    unknown: tuple[FileStat, ...] = ()

    @property
    def entry(self) -> Literal["raw", "masks", "table", "empty"]:
        """The depth at which the plate enters. Images with masks are `raw`; a feature table wins over both."""
        return "table" if self.tables else "raw" if self.data else "masks" if self.masks else "empty"


def list_plate(folder: Path, *, kind: Kind) -> Listing:
    """Sort a plate folder's files, at any depth, without opening one."""
    found: dict[str, list[FileStat]] = {"data": [], "masks": [], "tables": [], "maps": [], "unknown": []}
    for file, readable in _walk(folder):
        purpose = _purpose(file.path.lower(), kind) if readable else "unknown"
        if kind == "wells" and purpose == "tables" and not file.size:
            purpose = "unknown"
        if purpose:
            found[purpose].append(file)

    # Beside features.*, only CellProfiler's image table matters. With nothing else to read, any table is meant.
    spare = [file for file in found["unknown"] if _is_spare_table(file)]
    if found["tables"]:
        spare = [file for file in spare if _COMPANION.fullmatch(file.path.lower())]
    elif found["data"] or found["masks"]:
        spare = []
    found["tables"] += spare
    found["unknown"] = [file for file in found["unknown"] if file not in spare]
    return Listing(folder, kind, **{purpose: tuple(sorted(files)) for purpose, files in found.items()})


def is_ignored(name: str) -> bool:
    """Whether a file or folder is one that operating systems and office programs leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _IGNORED


def _is_spare_table(file: FileStat) -> bool:
    name = file.path.lower()
    return file.size > 0 and "/" not in name and name.endswith(TABLE_SUFFIXES) and not _BY_PRODUCT.match(name)


def _purpose(path: str, kind: str) -> str | None:
    parents, _, name = path.rpartition("/")
    if not parents:
        if name.endswith(".platemap") or (_MAP_NAME.match(name) and name.endswith(MAP_SUFFIXES)):
            return "maps"
        if name.startswith("features.") and name.endswith(TABLE_SUFFIXES):
            return "tables"
    if _BY_PRODUCT.match(name):
        return "unknown"
    if kind == "wells":
        return "tables" if name.endswith((*TABLE_SUFFIXES, ".tsv.gz", ".txt.gz")) else "unknown"
    if kind == "curves":
        return "data" if name.endswith(CURVE_SUFFIXES) else "unknown"
    if not name.endswith(IMAGE_SUFFIXES):
        return "unknown"
    if "_thumb" in name and _THUMBNAIL.search(name):
        return None
    if "mask" in path and (
        "/masks/" in f"/{parents}/" or name.partition(".ome.")[0].rsplit(".", 1)[0].endswith(MASK_ENDINGS)
    ):
        return "masks"
    return "data"


def _walk(folder: Path) -> Iterator[tuple[FileStat, bool]]:
    """Every file, and whether it can be read. A folder that links lead to twice is visited once, by its own name."""
    seen = set()
    pending = [(os.fspath(folder), "")]
    linked: list[tuple[str, str]] = []
    while pending or linked:
        directory, prefix = pending.pop() if pending else linked.pop(linked.index(min(linked)))
        identity = os.path.realpath(directory)
        # A link to a folder above the plate would pull in every other plate.
        if identity in seen or (prefix and Path(os.path.realpath(folder)).is_relative_to(identity)):
            continue
        seen.add(identity)
        with os.scandir(directory) as entries:
            for entry in entries:
                name = entry.name
                if is_ignored(name):
                    continue
                path = prefix + name
                printable = path if path.isascii() else path.encode(errors="replace").decode()
                if printable != path or (entry.is_symlink() and not os.path.exists(entry.path)):
                    yield FileStat(printable, 0, 0), False
                elif entry.is_dir():
                    (linked if entry.is_symlink() else pending).append((entry.path, path + "/"))
                elif entry.is_file():
                    stat = entry.stat()
                    yield FileStat(path, stat.st_size, stat.st_mtime_ns), True
