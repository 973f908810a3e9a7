"""What a plate's files or table say of themselves, before any plate map is consulted."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from screening_assets.errors import InputError, some
from screening_assets.ingest.folders import read_folders
from screening_assets.ingest.images.choosing import choose_images
from screening_assets.ingest.images.conventions import Name
from screening_assets.ingest.images.items import facts_of
from screening_assets.ingest.images.masks import pair_masks
from screening_assets.ingest.images.names import GUESSED, read_names
from screening_assets.ingest.listing import VENDOR_SUFFIXES, WHOLE_FOLDER, Listing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import find_columns
from screening_assets.ingest.platemaps.entries import SCANS_NUMBERED, Entry, read_entries
from screening_assets.ingest.platemaps.sheets import Sheet
from screening_assets.ingest.tables.supplied import length_unit, read_supplied

_DAY_OR_DISH = re.compile(r"_(d\d+)(?=_|$)")
_VESSEL = re.compile(r"(?<![A-Za-z])VID\d+")


@dataclass
class Sources:
    """A plate's files, or its table's groups of rows, each with what it tells of itself."""

    keys: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    names: dict[str, Name] = field(default_factory=dict)
    left_out: dict[str, tuple[str, str]] = field(default_factory=dict)
    convention: str = "none"
    headers: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    plate_names: list[str] = field(default_factory=list)
    features: tuple[str, ...] = ()
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_sources(
    listing: Listing, *, plate: str, options: ReadOptions, known: Sequence[str] | None, mapped: bool
) -> Sources:
    """The sources of a plate. `mapped` says that it has a plate map, which its subfolders then do not replace."""
    sources = Sources()
    if listing.entry == "table":
        supplied = read_supplied(listing, plate=plate, options=options, known=known)
        sources.keys, sources.notes = supplied.keys, supplied.notes
        sources.entries = read_entries(supplied.sources, supplied.columns, options=options, problems=sources.problems)
        sources.headers, sources.columns = list(supplied.table.columns), supplied.columns
        sources.features = tuple(f.name if f.name == f.header else f"{f.name} = {f.header}" for f in supplied.features)
        sources.plate_names = [supplied.sources.column(header)[0] for header in supplied.columns.get("plate", [])]
        unit = length_unit(supplied, known=known)
        sources.notes.append(
            f"{supplied.table.name} has {len(supplied.table):,} rows" + (f", with lengths in {unit}." if unit else ".")
        )
    else:
        sources.keys = [file.path for file in listing.data or listing.masks]

    files = list(dict.fromkeys(entry.file for entry in sources.entries if entry.file))
    files = files if listing.entry == "table" else sources.keys
    names = read_names(files, options=options, images=listing.kind == "images", listing=listing)
    sources.names = {name.file: name for name in names}
    if listing.entry != "table" and listing.kind == "images":
        sources.left_out = choose_images(names, options=options, listing=listing)
        for status, reason in sources.left_out.values():
            if status == "ambiguous_channel":
                raise InputError(f"{plate}: {reason}", status)
        _check_masks(listing, sources)
        _check_opened(listing, sources)
    has_treatments = mapped or "treatment" in sources.columns
    told = _from_names(names, plate, options, has_treatments, sources)
    # A table's own times stand: a mixture of those and times in file names would be on two clocks.
    own_times = any(entry.time_h is not None for entry in sources.entries)
    sources.entries = (
        [
            entry.over(told[entry.file].but(time_h=None) if own_times else told[entry.file]) if entry.file else entry
            for entry in sources.entries
        ]
        if listing.entry == "table"
        else list(told.values())
    )
    if (
        not own_times
        and options.scan_interval_h is None
        and any(n.clock == "scan" and n.time_h is not None for n in names)
    ):
        sources.problems.append(SCANS_NUMBERED)
    days = {day for name in names if name.time_h is None and not name.well for day in _DAY_OR_DISH.findall(name.view)}
    if len(days) > 1 and not own_times and options.pattern is None:
        sources.problems.append(
            f"The file names have {some(sorted(days), 3)}, which are not taken for days. "
            r"If they are days, set `pattern = '_d(?P<time_d>\d+)'`, or give the map a `day` column."
        )
    if not ("well" in sources.columns or "row" in sources.columns):
        conventions = Counter(name.convention for name in names if name.convention)
        sources.convention = ", ".join(convention for convention, _ in conventions.most_common()) or "none"
    else:
        sources.convention = "the table's own wells"
    return sources


def _from_names(
    names: Sequence[Name], plate: str, options: ReadOptions, mapped: bool, sources: Sources
) -> dict[str, Entry]:
    """What each file's name and folders tell."""
    records = [
        tuple((folders | name.stated).items())
        for name, folders in zip(names, read_folders(names, options=options, mapped=mapped), strict=True)
    ]
    examples = dict(zip(records, names, strict=True))
    headers = list(dict.fromkeys(header for record in examples for header, _ in record))
    rows = [[dict(record).get(header, "") for header in headers] for record in examples]
    sheet = Sheet(plate, headers, rows, [name.file for name in examples.values()], form="names")
    plain = replace(options, columns={})
    columns = find_columns(headers, sheet.column, options=plain, name=f"{plate} (`folders` and `pattern`)")
    entries = dict(zip(examples, read_entries(sheet, columns, options=plain, problems=sources.problems), strict=True))

    times: dict[tuple[tuple[str, str], ...], set[float | None]] = defaultdict(set)
    for name, record in zip(names, records, strict=True):
        times[record].add(name.time_h)
    told = {}
    for name, record in zip(names, records, strict=True):
        entry = entries[record]
        # A folder such as "day 3" gives the time, unless it holds a time-lapse.
        time_h = entry.time_h if entry.time_h is not None and len(times[record]) == 1 else name.time_h
        told[name.file] = entry.but(file=name.file, well=entry.well or name.well, time_h=time_h)
    return told


def _check_opened(listing: Listing, sources: Sources) -> None:
    """A file that holds the plate's wells and cannot be opened must not pass for a file without a well."""
    for source, facts in list((listing.facts or {}).items()):
        if "error" in facts and source.lower().endswith((*VENDOR_SUFFIXES, WHOLE_FOLDER)) and source in sources.names:
            status, reason = facts["error"]
            if all("error" in facts_of(listing, key) for key in sources.keys):
                raise InputError(reason, status)
            sources.left_out[source] = status, reason
            sources.problems.append(reason)


def _check_masks(listing: Listing, sources: Sources) -> None:
    if listing.data and listing.masks:
        images = [file for file in sources.keys if file not in sources.left_out]
        pairs = pair_masks(sources.keys, [mask.path for mask in listing.masks])
        if alone := [image for image in images if image not in pairs]:
            sources.problems.append(
                f"These images have no mask: {some(alone)}. Give each a mask of the same name under masks/."
            )
        if spare := sorted({mask.path for mask in listing.masks} - set(pairs.values())):
            sources.problems.append(
                f"These masks have no image, and are not used: {some(spare)}. Name each like its image."
            )


def doubt_wells(sources: Sources, joined: Sequence[Entry | None]) -> list[Entry | None]:
    """Where no map confirms them, drop the wells guessed from names unless they make up one plate.

    C1.tif and C2.tif may be two cells of one dish, and as wells they would count as independent replicates.
    """
    names = [sources.names.get(entry.file or "") for entry in sources.entries]
    guessed = [bool(name and name.convention == GUESSED) for name in names]
    homes: dict[str | None, set[tuple[object, ...]]] = defaultdict(set)
    for entry in filter(None, joined):
        homes[entry.well].add((entry.names, entry.doses, entry.group, entry.dish))
    if not any(guessed) or (None not in homes and all(len(places) == 1 for places in homes.values())):
        return list(joined)
    sources.notes.append("Words like A1 are missing from some file names or recur, so they are not taken for wells.")
    sources.convention = "none" if sources.convention == GUESSED else sources.convention
    return [entry.but(well=None) if entry and guess else entry for entry, guess in zip(joined, guessed, strict=True)]


def check_vessels(sources: Sources, by_well: Sequence[bool], *, plate: str) -> None:
    """Refuse two plates in one folder, whose wells would share one map. `by_well` marks the sources placed by well."""
    vessels: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for key, entry, is_by_well in zip(sources.keys, sources.entries, by_well, strict=True):
        if is_by_well and entry.well and key in sources.names and key not in sources.left_out:
            vessels[entry.names, entry.group].update(_VESSEL.findall(key))
    for found in vessels.values():
        if len(found) > 1:
            raise InputError(
                f"{plate} holds images of {len(found)} vessels ({some(sorted(found))}). "
                "Give each a plate folder of its own."
            )
