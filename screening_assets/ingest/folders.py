"""What the subfolders of a plate say: usually the treatment, then the dish."""

import re
from collections.abc import Sequence

from screening_assets.ingest.doses import split_dose
from screening_assets.ingest.images.conventions import Name, is_instrument_folder
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.text import clean
from screening_assets.ingest.wells import parse_well

FOLDER = "folder"
"""The carried column for subfolders that have no stated meaning."""

_STORAGE = re.compile(
    r"(?:raw|data|raw[ _]?data|img|exports?|exported|tiffs?|tifs?|pngs?|jpe?gs?|curves|force[ _]?curves)|"
    r".*__\d{4}-\d\d-\d\dT.*|VID\d+",
    re.IGNORECASE,
)
_DATE = re.compile(r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d")
_TIME = re.compile(r"day[ _-]?\d+|t?\d+(?:[.,]\d+)? ?(?:h|hrs?|hours?|min|days?)", re.IGNORECASE)


def read_folders(names: Sequence[Name], *, options: ReadOptions, mapped: bool) -> list[dict[str, str]]:
    """For each file, the columns that its folders give. Beside a plate map, they give a treatment only if told to."""
    paths = [tuple(_meaningful(name, told=options.folders is not None)) for name in names]
    distinct = set(paths)
    if options.folders is not None:
        read = {path: dict(zip(options.folders, path, strict=False)) for path in distinct}
        return [{key: value for key, value in read[path].items() if key not in ("", "_")} for path in paths]

    controls = {name.casefold() for name in options.controls}
    n_wrappers = _count_wrappers(distinct, controls, has_wells=all(name.well and name.site for name in names))
    read = {}
    for path in distinct:
        levels = [folder for folder in path[n_wrappers:] if not _TIME.fullmatch(folder)]
        read[path] = {"time": time} if (time := next(filter(_TIME.fullmatch, path), None)) else {}
        if mapped:
            read[path] |= {FOLDER: "/".join(levels)} if levels else {}
            continue
        dates = []
        while levels and _DATE.fullmatch(levels[0]):
            dates.append(levels.pop(0))
        if levels:
            read[path]["treatment"] = levels.pop(0)
        # "Rhosin/10 uM/dish1" gives the dose a level of its own.
        if levels and not split_dose(levels[0]).name:
            read[path]["treatment"] += " " + levels.pop(0)
        if dish := "/".join([*dates, *levels[:1]]):
            read[path]["dish"] = dish
    return [read[path] for path in paths]


def _meaningful(name: Name, *, told: bool) -> list[str]:
    folders = [clean(folder) for folder in name.file.split("/")[:-1] if not is_instrument_folder(folder)]
    if told:
        return folders
    return [
        folder
        for folder in folders
        if not _STORAGE.fullmatch(folder)
        and not (name.well and parse_well(folder) == name.well)
        and not (folder == name.channel and f"{folder}/" not in name.view)
    ]


def _count_wrappers(paths: set[tuple[str, ...]], controls: set[str], *, has_wells: bool) -> int:
    """How many leading folders only wrap the plate: all files share them, and the treatments or wells lie below."""

    def is_control(folder: str) -> bool:
        return split_dose(folder).name.casefold() in controls

    depth = 0
    while all(len(path) > depth for path in paths) and len(shared := {path[depth] for path in paths}) == 1:
        folder = shared.pop()
        if is_control(folder) or split_dose(folder).dose is not None:
            return depth
        depth += 1
    is_absolute = all(path and (path[0] == "" or path[0].endswith(":")) for path in paths)
    return (
        depth if has_wells or is_absolute or any(is_control(path[depth]) for path in paths if len(path) > depth) else 0
    )
