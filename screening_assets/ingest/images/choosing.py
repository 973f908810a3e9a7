"""Which of a plate's images would count a view twice: its other channels, its projections and its copies."""

import re
from collections import defaultdict
from collections.abc import Sequence

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import (
    is_fluorescent,
    only_fluorescence,
    pick_channel,
)
from screening_assets.ingest.images.conventions import UNNAMED, Name
from screening_assets.ingest.images.items import look_at_some
from screening_assets.ingest.images.replicates import group_by
from screening_assets.ingest.images.unknown_channels import find_unknown_channels
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.options import ReadOptions

NO_CHANNELS = "none"
"""The value of `channel` that says that words like GFP in the names are no channels."""

_BEST_FIRST = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg")
_COPY = re.compile(r"(?: - (?:copy|kopie|copie|copia)(?: \(\d+\))?| copy(?: \d+)?)+$", re.IGNORECASE)

LeftOut = dict[str, tuple[str, str]]
"""A status and a reason, by file."""


def choose_images(names: Sequence[Name], *, options: ReadOptions, listing: Listing | None = None) -> LeftOut:
    """The files that are no images in their own right. Names whose channel had to be worked out are given it."""
    left_out = _copies(names)
    names = [name for name in names if name.file not in left_out]
    if options.channel != NO_CHANNELS:
        try:
            left_out |= _other_channels(names, options.channel, listing)
        except InputError as error:
            reason = f'{error} If they are not channels, set `channel = "{NO_CHANNELS}"`.'
            return left_out | {name.file: (error.status, reason) for name in names}
    stacked = {(name.view, name.channel) for name in names if name.plane is not None}
    for name in names if stacked else ():
        if name.plane is None and (name.view, name.channel) in stacked:
            left_out.setdefault(name.file, ("by_product", "This is a projection of planes that are there too."))
    return left_out


def _copies(names: Sequence[Name]) -> LeftOut:
    def exposure(name: Name) -> tuple[object, ...]:
        stem = name.file if "." not in name.file.rpartition("/")[2] else name.file.rpartition(".")[0]
        return (name.view, name.channel, name.plane) if name.copy else (_COPY.sub("", stem),)

    def original_first(name: Name) -> tuple[bool, int, int, str]:
        suffix = "." + name.file.rpartition(".")[2].lower()
        rank = _BEST_FIRST.index(suffix) if suffix in _BEST_FIRST else -1
        return name.copy.upper() != "R", rank, len(name.file), name.file

    left_out: LeftOut = {}
    for same in group_by(names, exposure):
        if len(same) > 1:
            original, *copies = sorted(same, key=original_first)
            reason = f"This is the same image as {original.file}, which is analysed."
            left_out |= {name.file: ("duplicate", reason) for name in copies}
    return left_out


def _other_channels(names: Sequence[Name], wanted: str | int | None, listing: Listing | None) -> LeftOut:
    together, drawings = find_unknown_channels(names, wanted, listing)
    left_out = dict.fromkeys(drawings, ("by_product", "This has only a few shades, as a mask or an outline has."))
    names = [name for name in names if name.file not in left_out]
    members = {group[0].channel_key: group for group in group_by(names, lambda name: name.channel_key)}
    channels = {key: min(group, key=lambda name: name.file).known_channel for key, group in members.items()}

    views: dict[str, set[str]] = defaultdict(set)
    wells: dict[str, set[str]] = defaultdict(set)
    for name in names if len(members) > 1 else ():
        views[name.view].add(name.channel_key)
        if name.well and name.channel:
            wells[name.well].add(name.channel_key)
    # "GFP" in a name is a channel only if the same view exists in another one: it may be the treatment.
    together = together.union(*(found for found in views.values() if len(found) > 1))
    # Running numbers can hide that two files show one view, but a well's transmitted light gives its channels away.
    lit = {key for key, channel in channels.items() if channel.light == "transmitted"}
    together = together.union(*(found for found in wells.values() if len(found) > 1 and found & lit))
    if not together:
        are_dyes = all(is_fluorescent(key) for key in members)
        if wanted is None and are_dyes and look_at_some(listing, [name.file for name in names]) == "dark":
            raise only_fluorescence(list(channels.values()), where="In the file names")
        return left_out

    keys = sorted(together)
    choices = [channels[key] for key in keys]
    if wanted is None and "" in together and all(channels[key].light == "fluorescence" for key in together - {""}):
        wanted = UNNAMED if channels[""].light != "fluorescence" else None
    chosen = keys[
        pick_channel(
            choices,
            wanted,
            look=lambda at: look_at_some(listing, [name.file for name in members[keys[at]]]),
            where="In the file names",
        )
    ]
    for name in names:
        own = name.channel_key
        # A view that has only an unnamed or a transmitted image keeps it, unless its well has the chosen channel.
        is_alone = len(views[name.view]) == 1 and (not own or own in lit)
        if own in together and own != chosen and not (is_alone and chosen not in wells.get(name.well or "", ())):
            reason = f"This is channel {channels[own]}; {channels[chosen]} is analysed."
            left_out[name.file] = "other_channel", reason
    return left_out
