"""What it means when files leave a plate and others arrive: a renaming, a second export, or another plate.

A file that left stays in the inventory, as archived, unless its content is there under another name or a new file
takes its place. Where that cannot be told, nothing changes and the plate asks.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from screening_assets.errors import InputError, some
from screening_assets.ingest.images.masks import bare_name, pair_masks
from screening_assets.ingest.listing import Listing, split_item
from screening_assets.study.arrow import CONTENT_DIGITS
from screening_assets.study.copies import RENAMED, table_contents
from screening_assets.study.exclusions import names_file
from screening_assets.study.folder import StudyFolder
from screening_assets.study.inventory import UNKNOWN_TABLE, File, Inventory
from screening_assets.study.schema import Table
from screening_assets.study.tables.inputs import files_table, sources_table

_NO_MEASUREMENT = ("unreadable", "too_large")


@dataclass(frozen=True)
class Outcome:
    """A plate's new inventory."""

    inventory: Inventory
    replaced: tuple[File, ...] = ()
    """The files whose measurements stop counting and cannot be made again."""
    question: str = ""
    """Why the folder is not taken, and what to do."""
    is_wholesale: bool = False
    """Whether so much was replaced that the user should hear of it."""


@dataclass
class Turnover:
    """Compares what a plate's folder holds `now` with its stored inventory, `before`."""

    study: StudyFolder
    assay: str
    key: str
    name: str
    listing: Listing
    before: Inventory
    now: Inventory
    is_suspect: bool
    """Whether the stored plate had been archived whole, or had its name in other letters."""
    map_changed: bool

    def outcome(self) -> Outcome:
        """Settle what became of each file."""
        known = {_identity(file) for file in self.now.files}
        left = [file for file in self.before.files if _identity(file) not in known]
        if not left or not self._was_measured:
            return Outcome(self.now)
        if "table" in (self.before.entry, self.now.entry):
            return self._with_a_table(left)
        return self._among_raw_files(left)

    def _among_raw_files(self, left: list[File]) -> Outcome:
        before = [file for file in self.before.files if self._holds_a_measurement(file)]
        known, contents = {_identity(file) for file in before}, {_content(file) for file in before}
        arrived = [file for file in self.now.files if _identity(file) not in known]
        gone = self._not_renamed([file for file in left if _identity(file) in known], arrived)
        fresh = [file for file in arrived if _content(file) not in contents]
        if not gone:
            return Outcome(self.now)

        # A file that cannot be read replaces nothing: where it has the name of one that was measured, it is ignored.
        taken = {file.source for file in gone}
        ignored = {file.source for file in fresh if file.source in taken and not self._is_readable(file)}
        present = [file for file in self.now.files if file.source not in ignored]
        occupied = {file.source for file in present}
        primary = "data" if self.before.names("data") or self.now.names("data") else "masks"
        rivals = [file for file in fresh if file.part == primary and file.source not in taken]
        missing = [file for file in gone if file.part == primary and file.source not in occupied]
        succeeded, unclear = self._successors(missing, rivals)
        kept = [file for file in missing if file.source not in succeeded]

        shared = {_content(file) for file in before if not self._is_blank(file)}.intersection(map(_content, present))
        if not shared and not any(self._is_readable(file) for file in present):
            return Outcome(self.before.all_archived())
        # Two plates may have a file in common, such as a picture of a scale.
        n_replaced = sum(file.part == primary for file in gone) - len(kept)
        if not (shared and len(shared) >= n_replaced) and not self._is_answered(gone):
            is_export = bool(shared) or not kept or len(rivals) <= len(succeeded)
            if self.is_suspect or not is_export or (self.map_changed and not self._moved_between_plates(gone, fresh)):
                return self._another_plate()
        if unclear and not self._is_answered(unclear):
            return Outcome(self.before.all_archived(), question=self._which_replaces(unclear, rivals))

        if primary == "data":
            if stranded := self._new_masks_of(kept):
                return Outcome(self.before.all_archived(), question=self._masks_without_images(stranded))
            kept += self._masks_still_needed([file for file in gone if file.part == "masks"], present, kept)
        inventory = Inventory.of([*present, *(file._replace(archived=True) for file in kept)])
        replaced = set(gone).difference(kept)
        by_part = _by(lambda part: part, before, "part").values()
        return Outcome(inventory, tuple(replaced), is_wholesale=any(map(replaced.issuperset, by_part)))

    def _holds_a_measurement(self, file: File) -> bool:
        """False for a file that was never read, could not be read, or now counts on another plate."""
        if self._statuses.get(file.source) == RENAMED and file.archived:
            return False
        if self._inspected is None or (file.part == "masks" and self.before.names("data")):
            return True
        return self._inspected.get(_content(file), _NO_MEASUREMENT[0]) not in _NO_MEASUREMENT

    def _not_renamed(self, left: list[File], arrived: list[File]) -> list[File]:
        """Those whose content is nowhere in the folder. Blank frames are alike, so each needs an arrival of its own."""
        held, arrivals = {_content(file) for file in self.now.files}, Counter(map(_content, arrived))
        gone = []
        for file in left:
            arrivals[_content(file)] -= 1
            if _content(file) not in held or (arrivals[_content(file)] < 0 and self._is_blank(file)):
                gone.append(file)
        return gone

    def _successors(self, missing: list[File], rivals: list[File]) -> tuple[set[str], list[File]]:
        """The files that a second export replaces, and those of which that cannot be told."""
        succeeded: set[str] = set()

        def pair_off(place: Callable[[str], Hashable | None]) -> None:
            nonlocal missing, rivals
            old, new = _by(place, missing), _by(place, rivals)
            pairs = [(old[at][0], new[at][0]) for at in old.keys() & new.keys() - {None} if len(old[at] + new[at]) == 2]
            paired = {file for pair in pairs if self._is_readable(pair[1]) for file in pair}
            succeeded.update(file.source for file in paired.intersection(missing))
            missing, rivals = ([file for file in files if file not in paired] for files in (missing, rivals))

        pair_off(lambda source: bare_name(source).casefold())
        if not (missing and rivals):
            return succeeded, []
        places = self._places([file.source for file in (*missing, *rivals)])
        pair_off(lambda source: places[source] if places[source][0] else None)
        spots = _by(lambda source: places[source][:3], rivals)
        readable = _by(lambda spot: spot[0], [spot for spot in spots if any(map(self._is_readable, spots[spot]))], None)

        def may_be_replaced(file: File) -> bool:
            own = places[file.source][:3]
            near = [*readable[own[0]], *readable[None]] if own[0] else [s for found in readable.values() for s in found]
            return any(all(a is None or b is None or a == b for a, b in zip(own, spot, strict=True)) for spot in near)

        return succeeded, [file for file in missing if may_be_replaced(file)]

    def _places(self, sources: list[str]) -> dict[str, tuple]:
        """Each file's well, site, time, channel and plane, with None for what its name does not tell."""
        from screening_assets.ingest.images.names import read_names

        part = "data" if self.before.names("data") or self.now.names("data") else "masks"
        every = sorted({*self.before.names(part), *self.now.names(part)})
        facts = self.before.listing(self.listing.folder, self.listing.kind).facts
        listing = replace(self.listing, facts=None if facts is None else facts | (self.listing.facts or {}))
        try:
            options = self.study.settings.read_options(self.assay, self.name)
            names = read_names(every, options=options, images=self.listing.kind == "images", listing=listing)
        except InputError:
            return dict.fromkeys(sources, (None,) * 5)
        return {n.file: (n.well, n.site and (n.site.lstrip("0") or "0"), n.time_h, n.channel, n.plane) for n in names}

    def _new_masks_of(self, images: list[File]) -> dict[str, str]:
        """By image that has left and still counts, a mask that arrived or changed, and so cannot be measured."""
        known = set(map(_identity, self.before.files))
        new = {file.source for file in self.now.files if file.part == "masks" and _identity(file) not in known}
        if not (new and images):
            return {}
        pairs = Inventory.of([*self.now.files, *images]).mask_pairs
        stranded = (image for image in images if pairs.get(image.source) in new and not self._is_excluded([image]))
        return {image.source: pairs[image.source] for image in stranded}

    def _masks_without_images(self, masks: dict[str, str]) -> str:
        return (
            f"{some(masks.values(), 3)} arrived or changed after {some(masks, 3)} left the inbox, and a mask is "
            "measured only with its image. The plate's earlier results count until you put the images back, or "
            f'withdraw them, as in exclude = ["{self.name}/{next(iter(masks))}"]. If this is another plate, give the '
            "folder another name."
        )

    @staticmethod
    def _masks_still_needed(gone: list[File], present: list[File], kept: list[File]) -> list[File]:
        """The supplied masks that left and whose images still count. Removing them all asks for the network."""
        supplied = [file.source for file in present if file.part == "masks"]
        if not (gone and (supplied or kept)):
            return []
        images = [file.source for file in (*present, *kept) if file.part == "data"]
        unpaired = set(images).difference(pair_masks(images, supplied))
        needed = {mask for image, mask in pair_masks(images, [f.source for f in gone]).items() if image in unpaired}
        return [file for file in gone if file.source in needed]

    def _with_a_table(self, left: list[File]) -> Outcome:
        """A table is one piece: it is replaced whole, or it stays whole."""
        still = {file.path for file in (*self.listing.data, *self.listing.masks)}
        gone = tuple(file for file in left if split_item(file.source)[0] not in still)
        held = {_content(file) for file in self.now.files}
        gone = tuple(file for file in gone if _content(file) not in held)
        statuses = set(self._statuses.values())
        if not gone or (RENAMED in statuses and not statuses & {"ok", "copy"}):
            return Outcome(self.now)
        names = set(self.now.contents)
        missing = [file for file in gone if file.source not in names]
        if self.now.entry != "table":
            is_usable = any(map(self._is_readable, self.now.files))
        elif self.before.entry != "table" and not any(name.lower().startswith("features.") for name in names):
            is_usable = False
        else:
            is_usable = not (missing or self.is_suspect) or self._sources_now is not None
        if not is_usable:
            return Outcome(self.before.all_archived())
        shares = not held.isdisjoint(map(_content, self.before.files)) or len(gone) < len(left)
        if self.is_suspect and not (shares or self._is_answered(gone) or self._shares_rows()):
            return self._another_plate()
        if shares and missing and self.before.entry == self.now.entry and not self._is_excluded(missing):
            needed = {source for source, status in self._statuses.items() if status == "ok"}
            if not needed <= (self._sources_now or set()):
                return Outcome(Inventory.of([*self.now.files, *(file._replace(archived=True) for file in missing)]))
        replaced = tuple(file for file in gone if file.source != UNKNOWN_TABLE)
        return Outcome(self.now, replaced, is_wholesale=self.map_changed or self.before.entry != self.now.entry)

    @cached_property
    def _sources_now(self) -> set[str] | None:
        """What the folder's tables describe. None if they are no tables of measurements."""
        for listing in (self.listing, replace(self.listing, maps=())):
            with suppress(InputError):
                return set(self.study.layout(self.assay, self.name, listing).sources["source"])
        return None

    def _shares_rows(self) -> bool:
        """Whether most of the stored table's wells or images are in the folder's table."""
        from screening_assets.ingest.tables.supplied import read_features

        declared = self.study.assays[self.assay]
        if self.listing.kind == "wells" or (stored := self._read(declared.items)) is None:
            return False
        try:
            options = self.study.settings.read_options(self.assay, self.name)
            items = read_features(self.listing, plate=self.name, options=options, known=declared.known_features).items
        except InputError:
            return False
        old, new = (table_contents(declared.items, rows)["content"] for rows in (stored, items))
        return 2 * (old == new.reindex(old.index, fill_value=0)).sum() > len(old)

    def _moved_between_plates(self, gone: list[File], fresh: list[File]) -> bool:
        """Whether another plate has, or had, these files, as when two folders swap their names."""
        store, contents = self.study.store, {file.content_hash for file in (*gone, *fresh)}
        others = store.stored_keys(self.assay, "files") - {self.key}
        tables = (store.try_read(files_table(self.assay), key, ["content_hash"]) for key in others)
        return any(rows is not None and rows["content_hash"].isin(contents).any() for rows in tables)

    def _is_answered(self, files: Iterable[File]) -> bool:
        return self.study.settings.keeps_archived(self.name, self.assay) or self._is_excluded(files)

    def _is_excluded(self, files: Iterable[File]) -> bool:
        entries = self.study.settings.exclusions(self.name, self.assay)
        return all(any(names_file(entry, file.source) for entry in entries) for file in files)

    def _another_plate(self) -> Outcome:
        return Outcome(
            self.before.all_archived(),
            question=f"The folder {self.listing.folder.name} holds other data than were measured as {self.name}, "
            "and is not taken, so that those results are not lost. They still count. If it is another plate, give the "
            f'folder another name. If it is to replace {self.name}, do that and set exclude = ["{self.name}"]. '
            f'If it holds further scans of the same plate, set keep_archived = ["{self.name}"].',
        )

    def _which_replaces(self, unclear: list[File], rivals: list[File]) -> str:
        old, new = (some((file.source for file in files), 3) for files in (unclear, rivals))
        return (
            f"{old} left the inbox and {new} arrived, and the names do not tell whether the new files show the same "
            "things again. The plate's earlier results count until you say. If they do, withdraw the old files, as in "
            f'exclude = ["{self.name}/{unclear[0].source}"]. If they do not, set keep_archived = ["{self.name}"].'
        )

    def _is_readable(self, file: File) -> bool:
        from screening_assets.ingest.curves import describe_file
        from screening_assets.ingest.images.pixels import read_planes

        path = self.listing.folder / file.source
        if self.listing.kind == "curves":
            return any(row["status"] == "ok" for row in describe_file(path))
        try:
            return next(read_planes(path), None) is not None
        except InputError:
            return False

    def _is_blank(self, file: File) -> bool:
        """Whether nothing was found in an image that was looked at."""
        return file.source in self._blank

    @cached_property
    def _blank(self) -> set[str]:
        items = self._read(self.study.assays[self.assay].items, "source", "status")
        if items is None or self.listing.kind != "images":
            return set()
        blank = set(items.loc[items["status"] == "empty", "source"])
        return blank | {mask for image, mask in self.before.mask_pairs.items() if image in blank}

    @cached_property
    def _was_measured(self) -> bool:
        declared, store = self.study.assays[self.assay], self.study.store
        assets = {declared.items.asset, *["masks"] * declared.segments}
        tables = [table for table in declared.tables if table.name in assets]
        return any(store.path(table, self.key).exists() for table in tables)

    @cached_property
    def _statuses(self) -> dict[str, str]:
        """What the stored map says of each source."""
        rows = self._read(sources_table(self.assay), "source", "status")
        return {} if rows is None else dict(rows.to_numpy())

    @cached_property
    def _inspected(self) -> dict[str, str] | None:
        """By content, each file's status when it was last opened: `ok`, if any of its items is."""
        declared = self.study.assays[self.assay]
        if declared.files is None or (rows := self._read(declared.files, "source", "content_hash", "status")) is None:
            return None
        if (items := self._read(declared.items, "source", "status")) is not None:
            unread = items.loc[items["status"].isin(_NO_MEASUREMENT), "source"]
            measured = rows["source"].isin(items.loc[items["status"] == "ok", "source"])
            rows["status"] = rows["status"].mask(rows["source"].isin(unread), _NO_MEASUREMENT[0]).mask(measured, "ok")
        rows = rows.dropna().sort_values("status", key=lambda status: ~status.isin(_NO_MEASUREMENT))
        return dict(zip(rows["content_hash"].str[:CONTENT_DIGITS], rows["status"], strict=True))

    def _read(self, table: Table, *columns: str) -> pd.DataFrame | None:
        return self.study.store.try_read(table, self.key, columns or None)


def _content(file: File) -> str:
    """An inventory that was recalled from the measurements has only the start of each hash."""
    return file.content_hash[:CONTENT_DIGITS]


def _identity(file: File) -> tuple[str, str]:
    return file.source, _content(file)


def _by(place: Callable, items: Iterable, field: str | None = "source") -> defaultdict:
    groups = defaultdict(list)
    for item in items:
        groups[place(getattr(item, field) if field else item)].append(item)
    return groups
