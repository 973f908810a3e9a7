"""Channels whose names we do not know, found by comparing the images of one site."""

import re
from collections import defaultdict
from collections.abc import Sequence

from screening_assets.ingest.images.channels import Channel
from screening_assets.ingest.images.conventions import Name
from screening_assets.ingest.images.items import look_at_some
from screening_assets.ingest.images.replicates import group_by, is_count, place_of
from screening_assets.ingest.listing import Listing

_MOST_CHANNELS = 12


def find_unknown_channels(
    names: Sequence[Name], wanted: str | int | None, listing: Listing | None
) -> tuple[set[str], list[str]]:
    """Give a channel to the names that differ from those of the same site in words that we do not know.

    Such words are channels if they stand where a transmitted image has its own, if `wanted` is one of them, or if
    their images are dark beside bright ones. Returns the channels that go together, and the files that are drawings.
    """
    together: set[str] = set()
    by_words: dict[str, list[Name]] = defaultdict(list)
    by_rank: dict[int, list[tuple[str, Name]]] = defaultdict(list)
    for spot in _spots(names):
        words = [_words(name) for name in spot]
        shared = set.intersection(*map(set, words))
        own = [tuple(word for word in each if word not in shared) for each in words]
        together |= _name_beside_transmitted(spot, own)
        ranks = {each: rank for rank, each in enumerate(sorted(set(own)), 1)}
        has_words = any(map(_label, ranks))
        for name, its_own in zip(spot, own, strict=True):
            if name.channel is None and has_words:
                by_words[_label(its_own)].append(name)
            elif name.channel is None:
                by_rank[ranks[its_own]].append((" ".join(its_own), name))
    # Numbers that run on from well to well are known by their order.
    for rank, numbered in by_rank.items():
        is_fixed = len({number for number, _ in numbered}) == 1
        by_words[numbered[0][0] if is_fixed else f"no. {rank}"] += [name for _, name in numbered]

    lights, drawings = _sort_out(by_words, wanted, listing) if len(by_words) > 1 else ({}, [])
    for label, light in lights.items():
        for name in by_words[label]:
            name.channel = label or "plain"
            name.told = Channel(name.channel, light)
            together.add(name.channel_key)
    if lights and len(lights) < len(by_words):
        together.add("")
    _name_lone_images(names, together)
    return together, drawings


def _label(words: Sequence[str]) -> str:
    return " ".join(word for word in words if not is_count(word))


def _name_beside_transmitted(spot: Sequence[Name], own: Sequence[tuple[str, ...]]) -> set[str]:
    """Beside `a_BF`, take `a_PI` for channel PI. `own` are the words that not all names of the spot have."""
    pairs = list(zip(spot, own, strict=True))
    lit = {_label(words): name for name, words in pairs if name.channel and name.known_channel.light == "transmitted"}
    found = set()
    for name, words in pairs:
        twin = next((label for label in lit if set(label.split()) <= set(words)), None)
        if name.channel is None and twin is not None:
            name.channel = _label([word for word in words if word not in twin.split()]) or " ".join(words) or None
            found |= {name.channel_key, lit[twin].channel_key}
    return found


def _sort_out(
    labelled: dict[str, list[Name]], wanted: str | int | None, listing: Listing | None
) -> tuple[dict[str, str], list[str]]:
    """The light of the labels that are channels, and the files that are drawings."""
    word = str(wanted).lower()
    # `channel = 2` counts the channels within a file, and must not make channels of the sites 1 and 2.
    if wanted is not None and word in map(str.lower, labelled) and not re.fullmatch(r"\d\d?", word):
        return {label: "" for label in labelled if label}, []
    commonest = sorted(labelled, key=lambda label: -len(labelled[label]))[:_MOST_CHANNELS]
    looks = {label: look_at_some(listing, [name.file for name in labelled[label]]) for label in commonest}
    if "bright" not in looks.values():
        return {}, []
    drawings = [name.file for label, look in looks.items() if look == "drawing" for name in labelled[label]]
    return {label: "fluorescence" for label, look in looks.items() if look == "dark"}, drawings


def _name_lone_images(names: Sequence[Name], channels: set[str]) -> None:
    """Where the transmitted image is missing, its other channels are still known by their words."""
    examples = {key: name for name in names if (key := name.channel_key) in channels and key and not is_count(key)}
    for name in names if examples else ():
        words = f" {' '.join(_words(name)).lower()} " if name.channel is None else ""
        if like := next((other for key, other in examples.items() if f" {key} " in words), None):
            name.channel, name.told = like.channel, like.told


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
