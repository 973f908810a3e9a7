"""The plates that a study knows: those in its inboxes, and those of which only results are left."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from screening_assets.errors import InputError
from screening_assets.ingest.listing import Listing
from screening_assets.study.folder import PlateFolder, StudyFolder
from screening_assets.study.inventory import CONTENTS
from screening_assets.study.methods import archived_sources, changes, method_of
from screening_assets.study.records import Record, fingerprint

ARCHIVED = ("archived", "Its files are no longer in the inbox. Its stored results still count.")
NO_FILES = ("no_files", "The folder holds no images, curves or feature table yet.")
SETTLING = ("settling", "Its files are still arriving, or have not been still for `settle_seconds` yet.")


class Prospect(NamedTuple):
    """What can become of one of a plate's measurements, given which of its raw files are there."""

    must_stand: bool
    """It cannot be made now, so what is stored stays as it is."""
    method: dict[str, Any]
    stamp: str
    outdated: dict[str, Any] = {}  # noqa: RUF012
    """What it was made with and cannot change, where that is not what is wanted now."""


@dataclass
class Plate:
    """One plate, as seen at one moment. Its folder is listed when first needed, and only once."""

    study: StudyFolder
    assay: str
    key: str
    folder: PlateFolder | None
    stored_name: str | None
    """Its name in results/, if anything of it was measured or mapped."""
    record: Callable[[str], Record | None]
    """The stored record of one of its assets."""
    list_files: Callable[[PlateFolder], Listing]
    held: tuple[str, str] | None = None
    """A status and a reason, if this run is not to look at the folder."""

    def note(self, asset: str, name: str) -> Any:
        """One of the notes of a stored result."""
        return record.notes.get(name) if (record := self.record(asset)) else None

    @property
    def name(self) -> str:
        """As its results spell it. Its folder may differ in case."""
        return self.note("files", "plate") or self.stored_name or (self.folder.name if self.folder else self.key)

    @property
    def withdrawals(self) -> list[tuple[str, str]]:
        """The plate and part of each entry of `exclude` that is about it, or was so under an earlier name."""
        settings = self.study.settings
        if not settings.exclude:
            return []
        earlier = [
            (n, part) for n, part in self.note("files", "inherited") or () if part in settings.exclusions(n, self.assay)
        ]
        return [*((self.name, part) for part in settings.exclusions(self.name, self.assay)), *earlier]

    @property
    def exclusions(self) -> list[str]:
        """What is withdrawn of it: wells, files and objects, or the empty string for all."""
        return [part for _, part in self.withdrawals]

    @property
    def excluded(self) -> bool:
        """Whether the whole plate is withdrawn."""
        return "" in self.exclusions

    @cached_property
    def seen(self) -> Listing | Exception:
        """The folder's files, or what kept it from being listed."""
        try:
            return self.list_files(self.folder) if self.folder else FileNotFoundError(self.name)
        except (InputError, OSError) as error:
            return error

    @property
    def listing(self) -> Listing:
        """The folder's files. Raises what kept it from being listed."""
        if isinstance(self.seen, Exception):
            raise self.seen
        return self.seen

    @property
    def away(self) -> tuple[str, str] | None:
        """Why the folder is not to be looked at, as a status and a reason."""
        if self.folder is None:
            return ARCHIVED
        if self.held:
            return self.held
        seen = self.seen
        is_empty = isinstance(seen, Listing) and seen.entry == "empty"
        if self.stored_name and (is_empty or isinstance(seen, OSError)):
            return ARCHIVED
        return NO_FILES if isinstance(seen, Listing) and is_empty and not seen.unknown else None

    @property
    def closed(self) -> bool:
        """Whether its stored results stand as they are: its folder is away, or lacks what they came from."""
        return bool(self.away or self.note("files", "closed"))

    @property
    def renamed(self) -> bool:
        """Whether all its data have left for another plate."""
        return bool(self.note("plate_map", "renamed") and self.away)

    @property
    def entry(self) -> str:
        """How the plate entered: `raw`, with its own `masks`, or as a `table`."""
        return str(self.note("files", "entry") or self.note("plate_map", "entry") or "empty")

    @property
    def archived(self) -> list[str]:
        """The files that have left the inbox and still count."""
        has_any = self.note("files", "archived")
        return archived_sources(self.study, self.assay, self.key, self.exclusions) if has_any else []

    @property
    def path(self) -> Path:
        """Where its files are, or were."""
        return self.folder.path if self.folder else self.study.inboxes(self.assay)[0] / self.name

    def stamp(self, *, maps: bool = True) -> str:
        """A hash of what the file system says of the files that are measured, and of the maps."""
        if isinstance(seen := self.seen, Exception):
            return fingerprint(str(seen))
        return fingerprint([seen.tables or (seen.data, seen.masks, seen.metadata), seen.maps * maps])

    def method(self, asset: str, keys: Iterable[str], version: int) -> dict[str, Any]:
        """How an asset that uses these settings would measure the plate now."""
        return method_of(self.study, self.assay, self.name, self.entry, asset=asset, keys=keys, version=version)

    def prospect(self, asset: str, method: dict[str, Any], *, inputs: list[Record] | None, offline: bool) -> Prospect:
        """Whether an asset can be made by this method. It needs no raw files if `offline`, but always its `inputs`."""
        record, stamp = self.record(asset), self.note("files", "contents") or ""
        if asset == "files":
            return Prospect(self.away not in (None, ARCHIVED), method, "" if self.away else self.stamp(maps=False))
        if not (self.closed or self.note("files", "archived")):
            return Prospect(False, method, stamp)
        if not record:
            return Prospect(self.closed and (inputs is None or not offline or bool(self.held)), method, stamp)
        offline = offline and inputs is not None and all(each.fingerprint and not each.lost for each in inputs)
        if offline and self.entry != "table":
            return Prospect(False, method, stamp)
        old = changes(record.method, method)
        outdated = old if old and (self.away == ARCHIVED or self.archived) else {}
        if offline:
            # A table's stored map can still take in `exclude`, but stays what it was.
            kept = method if record.method is None else record.method
            return Prospect(bool(self.held and old), kept, record.stamp, outdated)
        # After a kill, the stored rows may have yet to follow files that were renamed before they left.
        can_catch_up = inputs is not None and self.is_behind(record) and not (old or self.held or self.entry == "table")
        return Prospect(bool(self.closed or outdated) and not can_catch_up, method, stamp, outdated)

    def is_behind(self, record: Record | None) -> bool:
        """Whether a result is known to be of other files than the inventory lists."""
        return bool(record and record.stamp.startswith(CONTENTS) and record.stamp != self.note("files", "contents"))

    def is_usable(self, asset: str) -> bool:
        """Whether a stored result can stand. A map must be whole, and a table's rows and map must be of one file."""
        record, mapped = self.record(asset), self.record("plate_map")
        if record and mapped and self.entry == "table" and asset == self.study.assays[self.assay].items.asset:
            return self.is_behind(record) == self.is_behind(mapped)
        return bool(record and (record.fingerprint or asset != "plate_map"))


def find_plates(
    study: StudyFolder,
    assay: str,
    record: Callable[[str, str], Record | None],
    list_files: Callable[[PlateFolder], Listing],
) -> dict[str, Plate]:
    """An assay's plates by key, in the order of their keys. `record` gives that of a key and an asset."""
    assets = list(dict.fromkeys(["plate_map", study.assays[assay].items.asset, "quality"]))
    stored = {}
    for key in set().union(*(study.store.stored_keys(assay, asset) for asset in assets)):
        if found := next(filter(None, (record(key, asset) for asset in assets)), None):
            stored[key] = found.name
    by_name = {name.casefold(): key for key, name in sorted(stored.items())}
    folders = {f.key if f.key in stored else by_name.get(f.name.casefold(), f.key): f for f in study.plates(assay)}
    return {
        key: Plate(study, assay, key, folders.get(key), stored.get(key), partial(record, key), list_files)
        for key in sorted(folders.keys() | stored.keys())
    }
