"""What a plate folder holds, from names and `stat` alone, so that a sensor can afford to ask."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

VENDOR_SUFFIXES = (".nd2", ".czi", ".lif", ".zarr")
STACK_SUFFIXES = (".tif", ".tiff", *VENDOR_SUFFIXES)
"""Of the files that can hold many positions or times."""
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *STACK_SUFFIXES)
CURVE_SUFFIXES = (
    *(".jpk-force", ".jpk-force-map", ".jpk-qi-data", ".jpk-qi-series"),
    *(".spm", ".ibw", ".txt", ".txt.gz", ".csv", ".tsv"),
)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".sqlite", ".db", ".csv.gz")
MAP_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".platemap", ".xml")
MASK_ENDINGS = ("_cp_masks", "_masks", "_mask")
WHOLE_FOLDER = "."
"""The path of the one image file of a plate folder that is itself a Zarr store."""

Kind = Literal["images", "curves", "wells"]
"""What an assay reads."""

_IGNORED = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
_MAP_NAME = re.compile(r"plate[ _-]?map\.")
_BY_PRODUCT = re.compile(r"plate[ _-]?map\.|readme|.*_cp_outlines\.")
_NO_PICTURE_OF_THE_PLATE = re.compile(
    r"_(?:cp_outlines|cp_output|flows|overlay|simple segmentation|probabilities|object (?:predictions|identities))\.|"
    r"^sc_.*_ch\d\d\.|^dc_.*_cam\d\.|(?<![^ _-])(?:shading|flat[ _-]?field|dark[ _-]?(?:current|frame))(?![a-z])"
)
_MADE_FROM_ANOTHER = re.compile(
    r"^(?:max|avg|min|sum|std|med)_|"
    r"[ _-](?:outlines?|seg|segmented|segmentation|labels?|prediction|mip|max|proj|projection|preview)$"
)
_IN_STORE = re.compile(r"(?!masks/).*/.*|zarr\.json")
_METADATA = re.compile(r"index(?:\.idx|\.ref)?\.xml|.*\.(?:companion\.ome|mrf|mlf|mes)")
_THUMBNAIL = re.compile(r"_thumb(?:nail)?(?:[0-9a-f]{8}-[0-9a-f-]+)?\.")
_COMPANION = re.compile(r"(?:.*_)?image\.(?:csv|tsv|txt)")


class FileStat(NamedTuple):
    """A file, by its POSIX path relative to the plate folder."""

    path: str
    size: int
    mtime_ns: int
    inode: int = 0
    ctime_ns: int = 0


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
    metadata: tuple[FileStat, ...] = ()
    """The instrument's own descriptions of the images."""
    by_products: tuple[FileStat, ...] = ()
    """Pictures that are no images of the plate: projections, shading files, outlines and the like."""
    facts: dict[str, dict[str, Any]] | None = field(default=None, compare=False)
    """What has been learnt by opening images, by source, as JSON can hold it. None before `open_images`."""

    @property
    def entry(self) -> Literal["raw", "masks", "table", "empty"]:
        """The depth at which the plate enters. Images with masks are `raw`; a feature table wins over both."""
        return "table" if self.tables else "raw" if self.data else "masks" if self.masks else "empty"


def list_plate(folder: Path, *, kind: Kind) -> Listing:
    """Sort a plate folder's files, at any depth, without opening one."""
    found: dict[str, list[FileStat]] = defaultdict(list)
    for file, readable in _join_stores(folder, _walk(folder)):
        purpose = _purpose(file.path.lower(), kind) if readable else "unknown"
        if kind == "wells" and purpose == "tables" and not file.size:
            purpose = "unknown"
        if purpose:
            found[purpose].append(file)

    if kind == "images" and (derived := _derived(found["data"])):
        found["by_products"] += derived
        found["data"] = [file for file in found["data"] if file not in derived]

    # Beside features.*, only CellProfiler's image table matters. With nothing else to read, any table is meant.
    spare = [file for file in found["unknown"] if _is_spare_table(file)]
    if found["tables"]:
        spare = [file for file in spare if _COMPANION.fullmatch(file.path.lower())]
    elif found["data"] or found["masks"]:
        spare = []
    found["tables"] += spare
    found["unknown"] = [file for file in found["unknown"] if file not in spare]
    parts: dict[str, Any] = {purpose: tuple(sorted(files)) for purpose, files in found.items()}
    return Listing(folder, kind, **parts)


def split_item(source: str) -> tuple[str, str]:
    """The file that holds a source, and the name of the item in it: "" if the source is the whole file."""
    file, _, item = source.rpartition("/")
    if "." in item or (file and not file.lower().endswith(STACK_SUFFIXES)):
        return source, ""
    return file or WHOLE_FOLDER, item


def _join_stores(folder: Path, files: Iterable[tuple[FileStat, bool]]) -> Iterator[tuple[FileStat, bool]]:
    """The files, with each Zarr store as one: its total size and its latest time stamp."""
    is_store = folder.suffix.lower() == ".zarr"
    stores: dict[str, FileStat] = {}
    for file, readable in files:
        end = file.path.lower().find(".zarr/")
        if end >= 0 and "/masks/" not in f"/{file.path[:end].lower()}":
            store = file.path[: end + len(".zarr")]
        elif is_store and _IN_STORE.fullmatch(file.path):
            store = WHOLE_FOLDER
        else:
            yield file, readable
            continue
        so_far = stores.get(store, FileStat(store, 0, 0))
        stores[store] = FileStat(store, so_far.size + file.size, max(so_far.mtime_ns, file.mtime_ns))
    yield from ((store, True) for store in stores.values())


def _derived(images: Sequence[FileStat]) -> set[FileStat]:
    """The pictures that are named as made from another that is there too. Alone, MAX_B02.tif is the well's image."""
    stems = [file.path.lower().rpartition("/")[2].partition(".ome.")[0].rsplit(".", 1)[0] for file in images]
    there = set(stems)
    return {
        file
        for file, stem in zip(images, stems, strict=True)
        if (original := _MADE_FROM_ANOTHER.sub("", stem)) != stem and original in there
    }


def is_ignored(name: str) -> bool:
    """Whether a file or folder is one that operating systems and office programs leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _IGNORED


def is_curve_file(name: str) -> bool:
    """Whether a name is that of a force curve's file. Nanoscope numbers its files: cell.000, cell.001."""
    return name.lower().endswith(CURVE_SUFFIXES) or bool(re.search(r"\.\d{3}$", name))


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
    is_picture = kind == "images" and name.endswith(IMAGE_SUFFIXES)
    if is_picture and _NO_PICTURE_OF_THE_PLATE.search(name):
        return "by_products"
    if kind == "images" and path == WHOLE_FOLDER:
        return "data"
    if kind == "images" and not is_picture and _METADATA.fullmatch(name):
        return "metadata"
    if _BY_PRODUCT.match(name):
        return "unknown"
    if kind == "wells":
        return "tables" if name.endswith((*TABLE_SUFFIXES, ".tsv.gz", ".txt.gz")) else "unknown"
    if kind == "curves":
        return "data" if is_curve_file(name) else "unknown"
    if not is_picture:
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
                    yield FileStat(path, stat.st_size, stat.st_mtime_ns, stat.st_ino, stat.st_ctime_ns), True
