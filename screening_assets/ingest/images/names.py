"""What the names of a plate's images tell when they are read together: wells, times, channels and z-planes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import FLUORESCENT, is_transmitted, pick_channel
from screening_assets.ingest.images.conventions import (
    Name,
    has_channel_folders,
    is_instrument_folder,
    read_name,
    without,
)
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.times import parse_hours, scan_hours, scan_starts
from screening_assets.ingest.wells import parse_well, well_at, well_position

GUESSED = "a well in the name"
"""The convention of names that follow no instrument's."""
NO_CHANNELS = "none"
"""The value of `channel` that says that words like GFP in the names are no channels."""

_LABEL_LETTERS = "cdfhmnp"
"""In lower case, these more often number a cell, day, field and so on than a row."""
_BEST_FIRST = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg")
_USE_PATTERN = r"""Set `pattern` in study.toml, as in `pattern = '_(?P<well>[A-P]\d+)_'`."""


def describe_images(files: Sequence[str], *, options: ReadOptions) -> pd.DataFrame:
    """A row per image: file, well, site, channel, plane, time_h, field, status and reason.

    The z-planes of one field share `field`. Other channels and copies of an image have a status that says so.
    """
    names = read_names(files, options=options)
    left_out = choose_images(names, options=options)
    rows = [
        (n.file, n.well, n.site, n.channel, n.plane, n.time_h, _field(n), *left_out.get(n.file, ("ok", None)))
        for n in names
    ]
    columns = ["file", "well", "site", "channel", "plane", "time_h", "field", "status", "reason"]
    return pd.DataFrame(rows, columns=columns, dtype=object).astype({"time_h": float})


def _field(name: Name) -> str:
    return name.file if name.plane is None else f"{name.view}|{name.channel or ''}"


def read_names(files: Sequence[str], *, options: ReadOptions, images: bool = True) -> list[Name]:
    """Read a plate's file names. Those of curves tell only what `pattern` finds in them."""
    pattern = re.compile(options.pattern) if options.pattern else None
    by_folder = images and options.channel != NO_CHANNELS and has_channel_folders(files)
    read = partial(read_name, channel_folders=by_folder) if images else lambda file, masked=None: Name(file)
    names = [_read(file, pattern, read) for file in files]
    if images and not (pattern and {"well", "row"} & set(pattern.groupindex)):
        _wells_from_tokens([name for name in names if name.well is None])
    for clock in ("elapsed", "date"):
        timed = [(name, name.time_h) for name in names if name.clock == clock and name.time_h is not None]
        starts = scan_starts((time_h, (name.well, name.site)) for name, time_h in timed)
        origin = min(starts, default=0) if clock == "date" else 0
        for name, time_h in timed:
            name.time_h = round(starts[time_h] - origin, 6)
    numbered = [(name, name.scan) for name in names if name.scan is not None and name.time_h is None]
    hours = scan_hours((scan for _, scan in numbered), options.scan_interval_h)
    for name, scan in numbered:
        name.time_h, name.clock = hours.get(scan), "scan"
    return names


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
            name.prefix = (
                name.view.rpartition("/")[2].partition(re.sub(r"[\W_]+", "_", tokens[0]))[0]
                if name.time_h is None
                else ""
            )
        elif wells:
            name.doubt = f"The name is ambiguous: {' and '.join(tokens)} could each be the well. {_USE_PATTERN}"

    folders = [
        [parse_well(part) for part in name.file.split("/")[:-1] if not is_instrument_folder(part)] for name in names
    ]
    if len({tuple(wells) for wells in folders}) > 1 and all(sum(map(bool, wells)) == 1 for wells in folders):
        for name, wells_of_folders in zip(names, folders, strict=True):
            name.well, name.doubt = next(filter(None, wells_of_folders)), None
            name.convention = "a folder for each well"
    for name in names:
        if name.well is None and name.doubt is None:
            name.doubt = f"The name gives no well. {_USE_PATTERN} Or give the plate map a `file` column."


def choose_images(names: Sequence[Name], *, options: ReadOptions) -> dict[str, tuple[str, str]]:
    """The status and reason of each file that would count an image twice: another channel, or a copy."""
    views: dict[str, set[str]] = defaultdict(set)
    for name in names:
        views[name.view].add((name.channel or "").lower())
    # "GFP" in a name is a channel only if the same view exists in another one: it may be the treatment.
    together = set().union(*(channels for channels in views.values() if len(channels) > 1))
    # Running numbers can hide that two files show one view, but a well's transmitted light gives its channels away.
    wells: dict[str, set[str]] = defaultdict(set)
    for name in names:
        if name.well and name.channel:
            wells[name.well].add(name.channel.lower())
    together = together.union(
        *(found for found in wells.values() if len(found) > 1 and any(map(is_transmitted, found)))
    )
    spelt = {(name.channel or "").lower(): name.channel or "unnamed" for name in sorted(names, key=lambda n: n.file)}
    channels = sorted(together)

    left_out = {}
    if channels and options.channel != NO_CHANNELS:
        labels = [spelt[channel] for channel in channels]
        is_plain = "" in together and all(
            re.fullmatch(f"{FLUORESCENT}|overlay|merged?|composite|", c) for c in channels
        )
        try:
            wanted = "unnamed" if is_plain and options.channel is None else options.channel
            position = pick_channel(labels, wanted, where="In the file names")
        except InputError as error:
            reason = f'{error} If they are not channels, set `channel = "{NO_CHANNELS}"`.'
            return {name.file: (error.status, reason) for name in names}
        for name in names:
            own = (name.channel or "").lower()
            is_alone = len(views[name.view]) == 1 and (not own or is_transmitted(own))
            is_alone = is_alone and channels[position] not in wells.get(name.well or "", ())
            if own in together and own != channels[position] and not is_alone:
                left_out[name.file] = (
                    "other_channel",
                    f"This is channel {spelt[own]}; {labels[position]} is analysed.",
                )

    originals: dict[tuple[str, ...], str] = {}
    for name in sorted(names, key=_original_first):
        if name.file not in left_out:
            exposure = (name.view, str(name.channel), str(name.plane)) if name.copy else (name.file.rpartition(".")[0],)
            if (original := originals.setdefault(exposure, name.file)) != name.file:
                left_out[name.file] = ("duplicate", f"This is the same image as {original}, which is analysed.")
    return left_out


def _original_first(name: Name) -> tuple[bool, int, str]:
    suffix = "." + name.file.rpartition(".")[2].lower()
    return name.copy.upper() != "R", _BEST_FIRST.index(suffix) if suffix in _BEST_FIRST else 0, name.file
