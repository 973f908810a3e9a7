"""What the names of a plate's images tell when they are read together, corrected by their metadata."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath
from string import ascii_lowercase

import pandas as pd

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import Channel
from screening_assets.ingest.images.choosing import NO_CHANNELS, choose_images
from screening_assets.ingest.images.conventions import (
    Name,
    has_channel_folders,
    is_instrument_folder,
    read_name,
    without,
)
from screening_assets.ingest.images.items import Facts, facts_of
from screening_assets.ingest.listing import Listing, split_item
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.times import parse_hours, scan_hours, scan_starts, to_the_minute
from screening_assets.ingest.wells import parse_well, well_at, well_position

GUESSED = "a well in the name"
"""The convention of names that follow no instrument's."""
FROM_METADATA = "wells from the metadata"

_LABEL_LETTERS = "cdfhmnp"
"""In lower case, these more often number a cell, day, field and so on than a row."""
_NUMBERS_A_POSITION = re.compile(r"[MPRST][1-9]\d?")
_USE_PATTERN = r"""Set `pattern` in study.toml, as in `pattern = '_(?P<well>[A-P]\d+)_'`."""


def describe_images(files: Sequence[str], *, options: ReadOptions, listing: Listing | None = None) -> pd.DataFrame:
    """A row per image: file, well, site, channel, plane, time_h, field, status and reason.

    The z-planes of one field share `field`. Other channels and copies of an image have a status that says so.
    `listing`, from `open_images`, lets metadata and pixels settle what names cannot.
    """
    names = read_names(files, options=options, listing=listing)
    left_out = choose_images(names, options=options, listing=listing)
    rows = [
        (n.file, n.well, n.site, n.channel, n.plane, n.time_h, n.field, *left_out.get(n.file, ("ok", None)))
        for n in names
    ]
    columns = ["file", "well", "site", "channel", "plane", "time_h", "field", "status", "reason"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype({"time_h": float})


def read_names(
    files: Sequence[str], *, options: ReadOptions, images: bool = True, listing: Listing | None = None
) -> list[Name]:
    """Read a plate's file names. Those of curves tell only what `pattern` finds in them."""
    pattern = re.compile(options.pattern) if options.pattern else None
    stated = set(pattern.groupindex) if pattern else set()
    by_folder = images and options.channel != NO_CHANNELS and has_channel_folders(files)
    known = (listing and listing.facts) or {}

    def read(file: str, masked: str | None = None) -> Name:
        if not images:
            return Name(file)
        if (facts := known.get(file)) is not None:
            return _read_item(file, facts, partial(read_name, channel_folders=by_folder), masked)
        return read_name(file, masked=masked, channel_folders=by_folder)

    names = [_read(file, pattern, read) for file in files]
    if images and not stated & {"well", "row"}:
        _wells_from_tokens([name for name in names if name.well is None])
    if listing and listing.facts is not None:
        _correct_by_metadata(names, listing, keep_wells=bool(stated & {"well", "row"}))
    _settle_times(names, known, options.scan_interval_h)
    return names


def _read_item(source: str, facts: Facts, read: Callable[..., Name], masked: str | None) -> Name:
    """The name of a source whose metadata may give its position, time point and plane."""
    file, item = split_item(source)
    # The files over which one position is spread are all read by the name of the first.
    name = read(
        str(PurePosixPath(file).with_name(facts["first_file"])) if "first_file" in facts else file,
        masked=masked and (masked.rpartition("/")[0] if item else masked),
    )
    name.file = source
    if "position" in facts:
        own = read(f"{re.sub(r'[./]', '_', facts['position'])}.tif")
        name.view += f"_{own.view}"
        name.site, name.channel, name.plane = (
            own.site or name.site,
            own.channel or name.channel,
            own.plane or name.plane,
        )
        name.scan = name.scan if own.scan is None else own.scan
        name.time_h = name.time_h if own.time_h is None else own.time_h
        tokens = [own.well] if own.well else [t for t in own.tokens if not _NUMBERS_A_POSITION.fullmatch(t)]
        if tokens and "well" not in facts:
            name.well, name.tokens, name.convention = None, tokens, ""
    if "site" in facts:
        name.view += f"_pos{facts['site']}"
        name.site = name.site or str(facts["site"])
    if "plane" in facts:
        name.plane = str(facts["plane"] + 1)
    if "scan" in facts:
        name.view += f"_t{facts['scan']}"
        name.start_h, name.scan, name.time_h = name.time_h, facts["scan"], None
    return name


def _correct_by_metadata(names: Sequence[Name], listing: Listing, *, keep_wells: bool) -> None:
    """Let metadata win over names. One file speaks for its channel and its scan, unless two of them disagree."""
    assert listing.facts is not None
    known = listing.facts
    for first in {name.channel: name for name in reversed(names)}.values():
        facts_of(listing, first.file)
    if any("date_h" in facts for facts in known.values()):
        for first in {name.scan: name for name in reversed(names)}.values():
            facts_of(listing, first.file)

    def told(name: Name) -> Channel | None:
        facts = known.get(name.file, {})
        return Channel(facts["channel"], facts.get("light", "")) if "channel" in facts else None

    opened = [name for name in names if name.file in known]
    channels: dict[str | None, set[Channel | None]] = defaultdict(set)
    for name in opened:
        channels[name.channel].add(told(name))
    other_wells = not keep_wells and any(known[name.file].get("well", name.well) != name.well for name in opened)
    if other_wells or any(len(found) > 1 for found in channels.values()):
        for name in names:
            facts_of(listing, name.file)
    for name in names:
        name.told = told(name) if name.file in known else next(iter(channels.get(name.channel) or [None]))
        if not keep_wells and (well := known.get(name.file, {}).get("well")):
            if name.well != well or name.convention == GUESSED:
                name.convention = FROM_METADATA
            name.well, name.doubt = well, None
    if len({name.told for name in names}) > 1:
        for name in names:
            name.channel = name.channel or (name.told and name.told.name)


def _settle_times(names: Sequence[Name], known: dict[str, Facts], interval_h: float | None) -> None:
    """Give all images of one scan one time: by the clock, by `scan_interval_h`, by metadata, or else by number."""
    dates: dict[int, float] = {}
    for name in names if interval_h is None and known else ():
        facts = known.get(name.file, {})
        if "time_h" in facts and name.time_h is None:
            name.time_h, name.clock = (name.start_h or 0) + facts["time_h"], "elapsed"
        elif "date_h" in facts and name.scan is not None:
            dates[name.scan] = min(facts["date_h"], dates.get(name.scan, math.inf))
    for clock in ("elapsed", "date"):
        timed = [(name, name.time_h) for name in names if name.clock == clock and name.time_h is not None]
        starts = scan_starts(
            (
                time_h,
                (name.well, name.site, name.file.rpartition("/")[0] if "time_h" in known.get(name.file, ()) else ""),
            )
            for name, time_h in timed
        )
        origin = min(starts, default=0) if clock == "date" else 0
        tidy = to_the_minute({start - origin for start in starts.values()})
        for name, time_h in timed:
            name.time_h = tidy[starts[time_h] - origin]
    numbered = [(name, name.scan) for name in names if name.scan is not None and name.time_h is None]
    hours = scan_hours((scan for _, scan in numbered), interval_h)
    is_dated = bool(hours) and len({dates.get(scan) for scan in hours} - {None}) == len(hours)
    if is_dated:
        origin = min(dates.values())
        tidy = to_the_minute({dates[scan] - origin for scan in hours})
        hours = {scan: tidy[dates[scan] - origin] for scan in hours}
    for name, scan in numbered:
        name.time_h, name.clock = hours.get(scan), "date" if is_dated else "scan"
        if name.start_h is not None:
            name.time_h = name.start_h + (name.time_h or 0)


def _read(file: str, pattern: re.Pattern[str] | None, read: Callable[..., Name]) -> Name:
    base = file.rpartition("/")[2]
    match = pattern and (pattern.search(base) or pattern.search(file))
    if not match:
        name = read(file)
        if pattern:
            name.well, name.tokens, name.convention = None, [], ""
            name.doubt = "The name does not match `pattern`. Rename the file or change the pattern."
        return name

    groups = {key: value for key, value in match.groupdict().items() if value}
    offset = len(file) - len(match.string)
    spans = {key: (match.start(key) + offset, match.end(key) + offset) for key in groups}
    name = read(file, masked=without(file, list(spans.values())))
    name.convention = "pattern"
    if "channel" in groups or "plane" in groups:
        name.view = without(file, [spans[key] for key in ("channel", "plane") if key in spans]).rpartition(".")[0]
    else:
        name.view += "|" + "|".join(groups.values())
    name.site, name.channel, name.plane = (groups.pop(key, getattr(name, key)) for key in ("site", "channel", "plane"))
    if "well" in groups or "row" in groups:
        text = groups.pop("well", "")
        row, column = groups.pop("row", ""), groups.pop("column", "") or groups.pop("col", "")
        name.well = parse_well(text) or well_at(row, column)
        name.doubt = (
            None
            if name.well
            else f'`pattern` finds "{text or row + column}", which is not a well. Correct the pattern.'
        )
    for key in [key for key in ("time_h", "time_d", "time", "scan") if key in groups]:
        text = groups.pop(key)
        name.time_h = parse_hours(text, unit=key[-1] if "_" in key else None, mark="," if "," in text else ".")
        name.clock = "elapsed" if re.fullmatch(r"\d+d\d+h\d+m", text) else ""
        if name.time_h is None and not text.isdecimal():
            raise InputError(
                f'{file}: `pattern` finds the time "{text}", which is no number or duration. Correct the pattern.'
            )
        name.scan = int(text) if name.time_h is None else None
    name.stated = groups
    return name


def _wells_from_tokens(names: Sequence[Name]) -> None:
    """Give each file the well that its name, or else its folder, leaves no doubt about."""
    lower_rows = {token[0] for name in names for token in name.tokens[:1] if token[0].islower()}

    def is_ordinary(token: str) -> bool:
        row, column = well_position(str(parse_well(token)))
        return row <= 16 and column <= 24

    # T24 and U87 are cell lines, unless the plate's other names show that it has 1536 wells.
    is_dense = len({token for name in names for token in name.tokens if not is_ordinary(token)}) > 2 and any(
        len(name.tokens) == 1 and is_ordinary(name.tokens[0]) for name in names
    )
    for name in names:
        tokens = [token for token in name.tokens if is_ordinary(token)] or (name.tokens if is_dense else [])
        explicit = [token for token in tokens if not re.fullmatch(r"[A-Za-z]\d+", token)]
        upper = [token for token in tokens if token[0].isupper()]
        is_label = (
            len(lower_rows) == 1 and lower_rows <= set(_LABEL_LETTERS) and name.view.rpartition("/")[2] not in tokens
        )
        tokens = explicit or upper or ([] if is_label else tokens)
        wells = {parse_well(token) for token in tokens}
        if len(wells) == 1:
            name.well, name.convention = wells.pop(), name.convention or GUESSED
        elif wells:
            name.doubt = f"The name is ambiguous: {' and '.join(tokens)} could each be the well. {_USE_PATTERN}"

    folders = [
        [parse_well(part) for part in name.file.split("/")[:-1] if not is_instrument_folder(part)] for name in names
    ]
    # Beside wells in the names, folders such as k1 and k2 count something else.
    labels = {part[0] for name in names for part in name.file.split("/")[:-1] if parse_well(part)}
    are_labels = len(labels) == 1 and labels <= set(f"{ascii_lowercase}TZ") and all(name.well for name in names)
    if (
        not are_labels
        and len({tuple(wells) for wells in folders}) > 1
        and all(sum(map(bool, wells)) == 1 for wells in folders)
    ):
        for name, wells_of_folders in zip(names, folders, strict=True):
            name.well, name.doubt = next(filter(None, wells_of_folders)), None
            name.convention = "a folder for each well"
    for name in names:
        if name.well is None and name.doubt is None:
            name.doubt = f"The name gives no well. {_USE_PATTERN} Or give the plate map a `file` column."
