"""Which of a plate's images would count a view twice: its other channels, its projections and its copies."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import (
    Channel,
    Look,
    channel_from,
    common_look,
    is_fluorescent,
    only_fluorescence,
    pick_channel,
)
from screening_assets.ingest.images.conventions import Name
from screening_assets.ingest.images.items import look_at, spread
from screening_assets.ingest.images.replicates import group_by, is_count, place_of
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.options import ReadOptions

NO_CHANNELS = "none"
"""The value of `channel` that says that words like GFP in the names are no channels."""

_UNNAMED = "unnamed"
_BEST_FIRST = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg")
_COPY = re.compile(r"(?: - (?:copy|kopie|copie|copia)(?: \(\d+\))?| copy(?: \d+)?)+$", re.IGNORECASE)
_N_LOOKED_AT = 5
_MOST_CHANNELS = 12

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


def _key(name: Name) -> str:
    return (name.channel or "").lower()


def _channel(name: Name) -> Channel:
    own = channel_from(name.channel or _UNNAMED)
    if _key(name) in ("overlay", "merge", "merged", "composite"):
        return own._replace(light="fluorescence")
    if name.told is None:
        return own
    return Channel(own.name, name.told.light or own.light, "" if name.told.name == own.name else name.told.name)


def _look(names: Sequence[Name], listing: Listing | None) -> Look | None:
    return common_look([look for name in spread(names, _N_LOOKED_AT) if (look := look_at(listing, name.file))])


def _other_channels(names: Sequence[Name], wanted: str | int | None, listing: Listing | None) -> LeftOut:
    together, drawings = _find_unknown_channels(names, wanted, listing)
    left_out = dict.fromkeys(drawings, ("by_product", "This has only a few shades, as a mask or an outline has."))
    names = [name for name in names if name.file not in left_out]
    members = {_key(group[0]): group for group in group_by(names, _key)}
    channels = {key: _channel(min(group, key=lambda name: name.file)) for key, group in members.items()}

    views: dict[str, set[str]] = defaultdict(set)
    wells: dict[str, set[str]] = defaultdict(set)
    for name in names if len(members) > 1 else ():
        views[name.view].add(_key(name))
        if name.well and name.channel:
            wells[name.well].add(_key(name))
    # "GFP" in a name is a channel only if the same view exists in another one: it may be the treatment.
    together = together.union(*(found for found in views.values() if len(found) > 1))
    # Running numbers can hide that two files show one view, but a well's transmitted light gives its channels away.
    lit = {key for key, channel in channels.items() if channel.light == "transmitted"}
    together = together.union(*(found for found in wells.values() if len(found) > 1 and found & lit))
    if not together:
        are_dyes = all(is_fluorescent(key) for key in members)
        if wanted is None and are_dyes and _look(names, listing) == "dark":
            raise only_fluorescence(list(channels.values()), where="In the file names")
        return left_out

    keys = sorted(together)
    choices = [channels[key] for key in keys]
    if wanted is None and "" in together and all(channels[key].light == "fluorescence" for key in together - {""}):
        wanted = _UNNAMED if channels[""].light != "fluorescence" else None
    chosen = keys[
        pick_channel(choices, wanted, look=lambda at: _look(members[keys[at]], listing), where="In the file names")
    ]
    for name in names:
        own = _key(name)
        # A view that has only an unnamed or a transmitted image keeps it, unless its well has the chosen channel.
        is_alone = len(views[name.view]) == 1 and (not own or own in lit)
        if own in together and own != chosen and not (is_alone and chosen not in wells.get(name.well or "", ())):
            reason = f"This is channel {channels[own]}; {channels[chosen]} is analysed."
            left_out[name.file] = "other_channel", reason
    return left_out


def _find_unknown_channels(
    names: Sequence[Name], wanted: str | int | None, listing: Listing | None
) -> tuple[set[str], list[str]]:
    """Give a channel to the names that differ from those of the same site in words that we do not know.

    Such words are channels if they stand where a transmitted image has its own, if `wanted` is one of them, or if
    their images are dark beside bright ones. Returns the channels that go together, and the files that are drawings.
    """
    together: set[str] = set()
    labelled: dict[str, list[Name]] = defaultdict(list)
    for spot in _spots(names):
        words = [_words(name) for name in spot]
        shared = set.intersection(*map(set, words))
        own = [[word for word in each if word not in shared] for each in words]
        labels = [" ".join(word for word in each if not is_count(word)) for each in own]
        # One transmitted image stands for all that have its words.
        lit = {labels[at]: at for at, name in enumerate(spot) if name.channel and _channel(name).light == "transmitted"}
        ranks = {each: rank for rank, each in enumerate(sorted(set(map(tuple, own))), 1)}
        for at, name in enumerate(spot):
            twin = next((other for label, other in lit.items() if set(label.split()) <= set(own[at])), None)
            if name.channel is None and twin is not None:
                name.channel = (
                    " ".join(w for w in labels[at].split() if w not in own[twin]) or " ".join(own[at]) or None
                )
                together |= {_key(name), _key(spot[twin])}
            elif name.channel is None:
                # Numbers that run on from well to well are known by their order.
                rank = f"no. {ranks[tuple(own[at])]}"
                is_small = all(len(word.lstrip("0")) <= 3 for word in own[at])
                labelled[labels[at] if any(labels) else f"{rank}|{' '.join(own[at]) if is_small else ''}"].append(name)
    labelled = _join_numbered(labelled)

    drawings: list[str] = []
    if wanted is not None and str(wanted).lower() in map(str.lower, labelled) and len(labelled) > 1:
        found = {label: "" for label in labelled if label}
    else:
        commonest = sorted(labelled, key=lambda label: -len(labelled[label]))[:_MOST_CHANNELS]
        looks = {label: _look(labelled[label], listing) for label in commonest if len(labelled) > 1}
        looks = looks if "bright" in looks.values() else {}
        drawings = [name.file for label, look in looks.items() if look == "drawing" for name in labelled[label]]
        found = {label: "fluorescence" for label, look in looks.items() if look == "dark"}
    for label, light in found.items():
        for name in labelled[label]:
            name.channel = label or "plain"
            name.told = Channel(name.channel, light)
            together.add(_key(name))
    if any(label not in found for label in labelled) and found:
        together.add("")

    # Where the transmitted image is missing, its other channels are still known by their words.
    told = {_key(name): name for name in names if _key(name) in together and not is_count(_key(name))}
    for name in names if told.keys() - {""} else ():
        words_of_name = f" {' '.join(_words(name)).lower()} " if name.channel is None else ""
        if like := next((other for key, other in told.items() if key and f" {key} " in words_of_name), None):
            name.channel, name.told = like.channel, like.told
    return together, drawings


def _join_numbered(labelled: dict[str, list[Name]]) -> dict[str, list[Name]]:
    """Labels for images that differ only in numbers: the number if every site has the same, and else its rank."""
    spellings = Counter(label.partition("|")[0] for label in labelled if "|" in label)
    joined: dict[str, list[Name]] = defaultdict(list)
    for label, names in labelled.items():
        rank, _, number = label.partition("|")
        joined[number if number and spellings[rank] == 1 else rank] += names
    return joined


def _words(name: Name) -> list[str]:
    return [word for word in name.view.rpartition("/")[2].split("_") if word]


def _spots(names: Sequence[Name]) -> list[list[Name]]:
    """The groups of differently named images that may show one site at one time."""
    spots = []
    for near in group_by(names, lambda n: (n.well, n.view.rpartition("/")[0], n.site, n.time_h, n.scan)):
        if len({name.view for name in near}) == 1:
            continue
        for placed in group_by(near, place_of):
            is_placed = near[0].well or len(place_of(placed[0])) > 1
            spots += [placed] if is_placed else _by_first_number(placed)
    return [spot for spot in spots if len({name.view for name in spot}) > 1 and any(not name.channel for name in spot)]


def _by_first_number(names: Sequence[Name]) -> list[list[Name]]:
    """Without wells or sites, a spheroid is known by the first number that varies."""
    numbers = {name.file: re.findall(r"\d+", " ".join(_words(name))) for name in names}
    first = next((at for at, column in enumerate(zip(*numbers.values(), strict=False)) if len(set(column)) > 1), 0)
    return group_by(names, lambda name: tuple(numbers[name.file][first : first + 1]))
