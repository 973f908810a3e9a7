"""What `screening check` says of the files that belong to no plate."""

from collections.abc import Collection, Iterable
from pathlib import Path

from screening_assets.cli.console import printable
from screening_assets.errors import some
from screening_assets.ingest.listing import MAP_SUFFIXES, Listing, is_ignored
from screening_assets.study.checks import copy_problems
from screening_assets.study.folder import StudyFolder
from screening_assets.study.records import Partition


def check_inboxes(study: StudyFolder, plates: Collection[str], listings: Iterable[Listing]) -> int:
    """Print and count the copies and what lies outside every plate. `plates` are names in lower case."""
    problems = copy_problems(study, {listing.folder: listing for listing in listings})
    for assay in study.assays:
        for inbox in study.inboxes(assay):
            if not inbox.is_dir():
                if study.settings.of(assay).inbox:
                    problems.append(f"The inbox {inbox} is not there. Mount it, or correct `inbox` in study.toml.")
            elif loose := _visible(inbox, folders=False):
                problems.append(
                    f"{some(loose)} in {inbox} belong to no plate. Move them into a folder for their plate."
                )
    if strange := [
        name
        for name in _visible(study.root / "inbox", folders=True)
        if not any(
            study.root / "inbox" / name in (inbox, *inbox.parents)
            for assay in study.assays
            for inbox in study.inboxes(assay)
        )
        and name not in study.assays
    ]:
        problems.append(f"inbox/ has {some(strange)}, which no assay reads. Move plates under {some(study.assays)}.")
    maps = [Path(name) for name in _visible(study.root / "platemaps", folders=False) if not name.startswith("_")]
    archived = {
        record.name.casefold()
        for assay in study.assays
        for key in study.store.stored_keys(assay, "plate_map")
        if (record := study.store.record(Partition(assay, "plate_map", key)))
    }
    known = {*plates, *archived, *(entry.plate.casefold() for entry in study.settings.withdrawn)}
    if unused := [path for path in maps if path.suffix.lower() in MAP_SUFFIXES and path.stem.casefold() not in known]:
        problems.append(
            f"No plate in an inbox has the name of {some(unused)} in platemaps/. Name each like its folder."
        )
    for problem in problems:
        print(printable(f"Problem: {problem}"))
    return len(problems)


def _visible(folder: Path, *, folders: bool) -> list[str]:
    paths = (path for path in folder.glob("*") if path.is_dir() == folders)
    return sorted(path.name for path in paths if not is_ignored(path.name))
