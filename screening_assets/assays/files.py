"""Each assay's `files`: which raw files a plate has, or had."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from screening_assets.errors import InputError
from screening_assets.ingest.listing import FileStat, Listing, split_item
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.incremental import each_file
from screening_assets.planning.planner import Planner
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.arrow import CONTENT_DIGITS, WORK_KEY
from screening_assets.study.inventory import Inventory
from screening_assets.study.plates import ARCHIVED, Plate
from screening_assets.study.records import Partition, content_hash, fingerprint
from screening_assets.study.stored_map import MapFiles
from screening_assets.study.superseded import set_aside
from screening_assets.study.tables.inputs import files_table
from screening_assets.study.turnover import Outcome, Turnover

_HASHED_WHOLE_BYTES = 2**32
"""A larger file is known by its size and its two ends, so that one past a reader's limit is refused at once."""
_END_BYTES = 2**24


def files_of(assay: str) -> Recipe:
    """An assay's `files` asset."""

    def watched(planner: Planner, key: str) -> object:
        plate, settings = planner.plates[assay][key], planner.study.settings
        if plate.away:
            return ["archived", _has_map(plate)]
        # Only a plate that has lost files depends on anything but its folder.
        answers = [plate.exclusions, settings.keeps_archived(plate.name, assay)]
        answers += [plate.note("plate_map", "given up"), plate.folder and plate.folder.name]
        return answers if plate.note("files", "archived") else plate.folder and plate.folder.name

    @asset(assay, "plate", settings=[], files=["listed"], offline=lambda plate: plate.away == ARCHIVED, watches=watched)
    def files(step: Step) -> Output:
        """Every raw file of the plate, known by its content. One that leaves the inbox stays here, as archived."""
        plate = step.plate
        before = Inventory.recall(step.study.store, step.declared, plate.key)
        outcome = Outcome(before.all_archived()) if plate.away else _take_stock(step, before)
        inventory = outcome.inventory
        archived = sum(file.archived for file in inventory.files)
        closed = archived == len(inventory.files) or (archived > 0 and inventory.entry == "table")
        notes: dict[str, Any] = {
            "plate": plate.folder.name if plate.folder and not archived else plate.name,
            "entry": inventory.entry if inventory.files else plate.entry,
            "contents": (closed and inventory == before.all_archived() and plate.note("files", "contents"))
            or inventory.stamp(() if closed else plate.listing.metadata),
            "archived": archived,
            "closed": closed and ("whole" if archived == len(inventory.files) else "in part"),
            # A map that comes after the plate's own has gone may be the first file of another plate.
            "map gone": closed and bool(outcome.question or plate.note("files", "map gone") or not _has_map(plate)),
            "question": outcome.question,
            "inherited": plate.note("files", "inherited") if before.files else _inherited(step, inventory),
            "measured": closed and bool(plate.note("files", "measured") or plate.record(step.declared.items.asset)),
        }
        if outcome.replaced:
            whole = "table" in (before.entry, inventory.entry)
            sources = None if whole else _sources_of(before, outcome) | _earlier_names(step, outcome)
            folder = set_aside(step.study, assay, plate.key, sources)
            step.run_notes["superseded"] = str(folder)
            if outcome.is_wholesale:
                notes["superseded"] = folder.relative_to(step.study.root).as_posix()
        return Output({files_table(assay): inventory.frame()}, {name: note for name, note in notes.items() if note})

    return files


def _inherited(step: Step, inventory: Inventory) -> list[tuple[str, str]]:
    """What `exclude` says of a plate that has left, if this new one is that plate renamed."""
    entries, held = [], set(inventory.contents.values())
    for other in step.planner.plates[step.assay].values():
        if other is not step.plate and other.withdrawals and other.away == ARCHIVED:
            earlier = set(Inventory.recall(step.study.store, step.declared, other.key).contents.values())
            entries += other.withdrawals if 2 * len(held & earlier) > len(earlier) else []
    return sorted(set(entries))


def _has_map(plate: Plate) -> bool:
    return isinstance(plate.seen, Listing) and bool(plate.seen.maps)


def _take_stock(step: Step, before: Inventory) -> Outcome:
    from screening_assets.ingest.images.items import open_images

    plate, listing, store = step.plate, retrying(lambda: open_images(step.plate.listing)), step.study.store
    if listing.entry == "empty":
        raise InputError(
            f"{step.name} holds no file that the {step.assay} assay reads, only others such as "
            f"{listing.unknown[0].path}. Export it in a format that docs/inputs.md lists."
        )
    place = Listing(listing.folder, listing.kind)
    jobs = {
        file.path: (fingerprint(file), (file, part, place))
        for part in (["tables"] if listing.tables else ["data", "masks"])
        for file in getattr(listing, part)
    }
    (rows,) = each_file(step, [files_table(step.assay)], jobs, _hash_files, chunk=64).tables.values()
    now = Inventory.of(file._replace(archived=False, facts=None) for file in Inventory.from_rows(rows).files)
    if step.node.record:
        was_archived = bool(before.files) and all(file.archived for file in before.files)
    else:
        was_archived = store.had_status(step.assay, plate.name, ARCHIVED[0])
    kept = MapFiles.kept_in(store.folder(Partition(step.assay, "plate_map", plate.key)))
    own = MapFiles(listing.folder, tuple(file.path for file in listing.maps))
    map_changed = bool(kept.names and own.names) and MapFiles(kept.folder, kept.names).hashes() != own.hashes()
    is_suspect = was_archived or listing.folder.name != plate.name
    turnover = Turnover(step.study, step.assay, plate.key, plate.name, listing, before, now, is_suspect, map_changed)
    outcome = turnover.outcome()
    return replace(outcome, inventory=_with_facts(step, outcome.inventory, before, listing))


def _hash_files(jobs: Sequence[tuple[FileStat, str, Listing]]) -> pd.DataFrame:
    return pd.DataFrame(
        [(file.path, part, *_size_and_hash(file, listing)) for file, part, listing in jobs],
        columns=["source", "part", "size_bytes", "content_hash"],
    )


def _size_and_hash(file: FileStat, listing: Listing) -> tuple[int, str]:
    from screening_assets.ingest.images.pixels import image_digest

    path = listing.folder / file.path
    if listing.kind == "images" and split_item(file.path)[1]:
        with suppress(InputError):
            return image_digest(path)
    if not path.is_file() and (path.is_dir() or split_item(file.path)[1]):
        # What cannot be opened has no content to be known by. The asset that reads it says why.
        return file.size, fingerprint(file)
    if file.size <= _HASHED_WHOLE_BYTES:
        return file.size, content_hash(path)
    with path.open("rb") as stream:
        digest = hashlib.sha256(str(file.size).encode() + stream.read(_END_BYTES))
        stream.seek(-_END_BYTES, os.SEEK_END)
        digest.update(stream.read())
    return file.size, digest.hexdigest()


def _with_facts(step: Step, inventory: Inventory, before: Inventory, listing: Listing) -> Inventory:
    """Add what naming the images learns by opening them, so that they can be named again when they have left."""
    from screening_assets.ingest.images.names import describe_images

    archived = {file.source for file in inventory.files if file.archived}
    if listing.facts is None or len(archived) == len(inventory.files):
        return inventory
    earlier = before.listing(listing.folder, listing.kind).facts or {}
    facts = {source: known for source, known in listing.facts.items() if source not in archived}
    facts |= {source: known for source, known in earlier.items() if source in archived}
    with suppress(InputError):
        options = step.study.settings.read_options(step.assay, step.name)
        describe_images(inventory.names("data"), options=options, listing=replace(listing, facts=facts))
    return Inventory.of(
        file._replace(facts=json.dumps(facts[file.source]) if facts.get(file.source) else None)
        for file in inventory.files
    )


def _earlier_names(step: Step, outcome: Outcome) -> set[str]:
    """The names under which the replaced files were measured. After a kill, the inventory may have newer ones."""
    rows = step.study.store.try_read(step.declared.items, step.plate.key, ["source", WORK_KEY])
    if rows is None or WORK_KEY not in rows:
        return set()
    contents = {file.content_hash[:CONTENT_DIGITS] for file in outcome.replaced}
    return {
        source for source, key in rows[["source", WORK_KEY]].dropna().to_numpy() if key[:CONTENT_DIGITS] in contents
    }


def _sources_of(before: Inventory, outcome: Outcome) -> set[str]:
    """The replaced files, and the images whose supplied masks they are."""
    replaced = {file.source for file in outcome.replaced}
    return replaced | {image for image, mask in before.mask_pairs.items() if mask in replaced}
