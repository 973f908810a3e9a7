"""A plate's images once their files have been opened: an item for each position and time, and what is known of each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import Look, common_look, look_of
from screening_assets.ingest.images.formats.position import Position
from screening_assets.ingest.images.pixels import open_items, read_middle_plane
from screening_assets.ingest.listing import VENDOR_SUFFIXES, WHOLE_FOLDER, FileStat, Listing, split_item

Facts = dict[str, Any]
"""Of one source: the keys of `_facts`, its `look`, or the `error` that opening it gave."""

_N_SAMPLED = 24
_N_LOOKED_AT = 5
_T = TypeVar("_T")


def open_images(listing: Listing) -> Listing:
    """The listing with each file of several positions or times replaced by its items. No pixels are decoded.

    Of many TIFFs, only the largest and a sample are opened, unless one of those is more than a plain image.
    """
    if listing.facts is not None or listing.kind != "images" or listing.entry != "raw":
        return listing
    tiffs = [file for file in listing.data if file.path.lower().endswith((".tif", ".tiff"))]
    vendors = [file for file in listing.data if file.path.lower().endswith((*VENDOR_SUFFIXES, WHOLE_FOLDER))]
    largest = sorted(tiffs, key=lambda file: file.size)[-_N_SAMPLED:]
    opened = {file: _open(listing, file) for file in {*spread(tiffs, _N_SAMPLED), *largest}}
    is_plain = all(
        item == file and not facts.keys() & {"first_file", "site", "scan"}
        for file, items in opened.items()
        for item, facts in items.items()
    )
    opened |= {file: _open(listing, file) for file in (*vendors, *([] if is_plain else tiffs)) if file not in opened}

    return replace(
        listing,
        data=tuple(sorted(item for file in listing.data for item in opened.get(file, [file]))),
        facts={item.path: facts for items in opened.values() for item, facts in items.items()},
    )


def spread(things: Sequence[_T], n: int) -> Sequence[_T]:
    """Up to `n` things from all over a sequence."""
    return things[:: -(-len(things) // n) or 1]


def facts_of(listing: Listing | None, source: str) -> Facts:
    """What a source's metadata says. It is opened once; of a file that has left the inbox, what was learnt stands."""
    if listing is None or listing.facts is None:
        return {}
    if source not in listing.facts:
        is_tiff = source.lower().endswith((".tif", ".tiff"))
        file = FileStat(source, 0, 0)
        listing.facts[source] = _open(listing, file).get(file, {}) if is_tiff else {}
    return listing.facts[source]


def look_at_some(listing: Listing | None, sources: Sequence[str]) -> Look | None:
    """What kind of picture some sources are, going by a few. None if those disagree or cannot be opened."""
    return common_look([look for source in spread(sources, _N_LOOKED_AT) if (look := _look_at(listing, source))])


def _look_at(listing: Listing | None, source: str) -> Look | None:
    facts = facts_of(listing, source)
    if listing is not None and listing.facts is not None and "look" not in facts:
        try:
            grey = read_middle_plane(listing.folder / source)
            facts["look"] = None if grey is None else look_of(grey)
        except (InputError, FileNotFoundError):
            return None
    return facts.get("look")


def _open(listing: Listing, file: FileStat) -> dict[FileStat, Facts]:
    """A file's items. One that cannot be opened stays one item, which gets its status when it is read."""
    try:
        with open_items(listing.folder / file.path) as items:
            stamps = {id(it): it.stamps() for it in {id(it): it for it, _ in items.values()}.values() if it.stamps}
            found = {}
            for name, (position, time) in items.items():
                stamp = stamps[id(position)].get(time) if position.stamps else file[1:]
                path = f"{file.path}/{name}".removeprefix(f"{WHOLE_FOLDER}/") if name else file.path
                if stamp:
                    found[FileStat(path, *stamp)] = _facts(position, time, is_item=bool(split_item(path)[1]))
            return found
    except FileNotFoundError:
        return {file: {}}
    except InputError as error:
        return {file: {"error": [error.status, str(error)]}}


def _facts(position: Position, time: int, *, is_item: bool) -> Facts:
    facts = {
        "well": position.well,
        "site": position.site,
        "position": position.name if is_item or position.site else None,
        "scan": time + 1 if position.times else None,
        "time_h": position.times.get(time),
        "date_h": position.date_h,
        "first_file": position.first_file,
        "plane": position.plane,
    }
    channel = position.channels[0]
    if len(position.channels) == 1 and (channel.name != "1" or position.first_file):
        facts |= {"channel": channel.name, "light": channel.light}
    return {key: value for key, value in facts.items() if value not in (None, "")}
