"""Settings that name something which is not there, and so would silently do nothing; and copies, before any run."""

import os
import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from screening_assets.errors import InputError
from screening_assets.ingest.listing import Listing
from screening_assets.study.exclusions import withdrawn
from screening_assets.study.folder import PlateFolder, StudyFolder
from screening_assets.study.inventory import Inventory
from screening_assets.study.reading import object_column
from screening_assets.study.records import LOST, LeftOut, Partition, content_hash
from screening_assets.study.settings.base import nearest
from screening_assets.study.tables.inputs import sources_table

_SAMPLE_BYTES = 4096


def misnamed(study: StudyFolder, plates: Mapping[tuple[str, str], str]) -> list[LeftOut]:
    """Absent inboxes, and entries of `exclude` for no plate or object. `plates` are the names, by assay and key."""
    entries = [
        LeftOut(assay, None, None, None, "no_inbox", f"The inbox {inbox} is not there. Mount it, or correct `inbox`.")
        for assay in study.assays
        for inbox in study.inboxes(assay)
        if study.settings.of(assay).inbox and not os.path.isdir(inbox)
    ]
    for entry in dict.fromkeys(entry._replace(part="") for entry in study.settings.withdrawn):
        if not any(entry.names(assay, name) for (assay, _), name in plates.items()):
            known = [
                f"{assay}:{name}" if ":" in entry.plate or entry.assay else name for (assay, _), name in plates.items()
            ]
            said = f"{entry.assay}:{entry.plate}".lstrip(":")
            hint = f' Did you mean "{nearest(said, known)}"?' if known else ""
            reason = f"`exclude` names {said}, but the study has no such plate.{hint}"
            entries.append(LeftOut(entry.assay, entry.plate, None, None, "no_such_plate", reason))
    if any("#" in entry for entry in study.settings.exclude):
        for (assay, key), name in plates.items():
            entries += [
                LeftOut(assay, name, None, None, "no_such_object", r) for r in _absent_objects(study, assay, key, name)
            ]
    return entries


def _absent_objects(study: StudyFolder, assay: str, key: str, plate: str) -> list[str]:
    entries, table = (
        [entry for entry in study.settings.exclusions(plate, assay) if "#" in entry],
        study.assays[assay].items,
    )
    sources = study.store.try_read(sources_table(assay), key) if entries else None
    if sources is None or (items := study.store.try_read(table, key)) is None:
        return []
    number, items = object_column(items.columns), items[items["status"] != LOST]
    return [
        f'`exclude` has "{plate}/{source}#{each}", but nothing there has that number. See its overlay.'
        for row, numbers in withdrawn(sources, plate, entries).objects.items()
        for source in [sources["source"].iloc[row]]
        for each in sorted(numbers)
        if not number or each not in set(items.loc[items["source"] == source, number])
    ]


def exclusion_problems(study: StudyFolder) -> list[str]:
    """For `screening check`: each entry of `exclude` that names no plate, well, file or object."""
    if not study.settings.exclude:
        return []
    folders = {(assay, folder.key): folder for assay in study.assays for folder in study.plates(assay)}
    stored = {
        (assay, key): record.name
        for assay in study.assays
        for key in study.store.stored_keys(assay, "plate_map")
        if (record := study.store.record(Partition(assay, "plate_map", key)))
    }
    plates = stored | {at: folder.name for at, folder in folders.items()}
    problems = [entry.reason for entry in misnamed(study, plates) if entry.status != "no_inbox"]
    for (assay, key), name in plates.items():
        if entries := [entry for entry in study.settings.exclusions(name, assay) if entry]:
            found = [study.store.try_read(sources_table(assay), key)]
            with suppress(InputError, OSError):
                found += (
                    [study.layout(assay, name, folders[assay, key].listing()).sources]
                    if (assay, key) in folders
                    else []
                )
            is_table = Inventory.recall(study.store, study.assays[assay], key).entry == "table"
            each = [
                set(withdrawn(rows, name, entries, is_table=is_table).problems) for rows in found if rows is not None
            ]
            problems += sorted(set.intersection(*each)) if each else []
    return problems


def copy_problems(study: StudyFolder, listings: Mapping[Path, Listing] = {}) -> list[str]:
    """For `screening check`: the plates that hold the same files as another, or one file twice.

    `listings` are those that are at hand, by folder.
    """
    problems = []
    for assay in study.assays:
        plates = [plate for plate in study.plates(assay) if "" not in study.settings.exclusions(plate.name, assay)]
        pairs = defaultdict(list)
        for (first, original), *others in _identical_files(plates, listings):
            for plate, copy in others:
                pairs[first, plate].append((original, copy))
        problems += [
            f"{plate}/{files[0][1]} is the same file as {first}/{files[0][0]}"
            + f", and so are {len(files) - 1:,} more of its files" * (len(files) > 1)
            + ". Unless they are blank, they count once. Delete the copies."
            for (first, plate), files in pairs.items()
        ]
    return problems


def _identical_files(plates: list[PlateFolder], listings: Mapping[Path, Listing]) -> list[list[tuple[str, str]]]:
    """Groups of plates and files. Only files that agree in size and in a sample of their bytes are read whole."""
    groups: dict[tuple, list[tuple[str, str, str]]] = defaultdict(list)
    for plate in sorted(plates, key=lambda plate: (len(plate.name), plate.name)):
        with suppress(InputError, OSError):
            listing, root = listings.get(plate.path) or plate.listing(), str(plate.path)
            # One table may hold the rows of several plates, so tables are compared only by a run.
            files = () if listing.tables else listing.data or listing.masks
            for file in sorted(files, key=lambda file: (len(file.path), file.path)):
                groups[file.size,].append((plate.name, file.path, f"{root}/{file.path}"))
    for tell in (_sample, lambda path, size: content_hash(Path(path))):
        coarse, groups = groups, defaultdict(list)
        for known, alike in coarse.items():
            for entry in alike if len(alike) > 1 and known[0] else ():
                with suppress(OSError):
                    groups[*known, tell(entry[2], known[0])].append(entry)
    return [[(plate, name) for plate, name, _ in alike] for alike in groups.values() if len(alike) > 1]


def _sample(path: str, size: int) -> int:
    with open(path, "rb", buffering=0) as file:
        file.seek(max(0, size - _SAMPLE_BYTES) // 2)
        return zlib.crc32(file.read(_SAMPLE_BYTES))
