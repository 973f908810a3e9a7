"""Whether the images that would be pooled are replicates: they may differ only in a site or a running number.

Whatever else differs between two names may be a channel, a plane or a time, and only the user can say which.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

from screening_assets.errors import InputError, some
from screening_assets.ingest.images.conventions import Name
from screening_assets.ingest.wells import parse_well

_SITE = (
    "s|site|f|fld|field|fov|pos|position|point|xy|tile|scene|roi|region|area|spot|loc|location|"
    "spheroid|sph|organoid|org|cell|colony|object"
)
_VESSEL = "dish|well|rep|replicate|sample"
_COUNTER = "img|image|im|pic|picture|photo|snap|capture|series|seq|dscn?|no|nr|number"
_PLACE = re.compile(rf"(?<![a-z])(?:(?P<site>{_SITE})|{_VESSEL})[ _-]?(\d+)(?!\d)")
_COUNTS = re.compile(rf"(?:{_COUNTER})?")
_NUMBER = re.compile(r"\d+")
_LARGEST_COUNT = 99_999
"""Above this, a number is a date or a time of day."""

_T = TypeVar("_T")


class _Habits(NamedTuple):
    """How often each number stands at each place in a plate's names, and the words that all its pools have."""

    numbers: Counter[tuple[int, int]]
    words: set[str]


def place_of(name: Name) -> tuple[object, ...]:
    """What a name tells of the site or the dish, in words that are known to mean one."""
    return name.site, *name.stated.values(), *(match[0] for match in _places(name))


def _places(name: Name) -> list[re.Match[str]]:
    # F01 is a field, unless it is the well.
    return [match for match in _PLACE.finditer(name.view.lower()) if not name.well or parse_well(match[0]) != name.well]


@lru_cache(maxsize=2**12)
def is_count(word: str) -> bool:
    """Whether a word is a plain number, or one such as img12."""
    label = word.rstrip("0123456789")
    return label != word and bool(_COUNTS.fullmatch(label.lower()))


def group_by(things: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    """The things that share a key, in their first order."""
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def find_strays(pools: Sequence[tuple[str | None, Sequence[Name]]], *, plate: str, trust_words: bool) -> dict[str, str]:
    """The reason to leave out each of a few oddly named images. If the plate has many, it is asked about instead.

    A pool is a well, or None, with the images that share it and all that the map says. With `trust_words`, the user
    has said that words in the names are no channels.
    """
    alike = [
        (well, group)
        for well, names in pools
        for same_site in group_by(names, lambda name: name.site)
        if len(same_site) > 1
        for group in group_by(same_site, place_of)
        if len({name.field for name in group}) > 1
    ]
    if not alike:
        return {}
    habits = _Habits(
        Counter(number for _, group in alike for name in group for number in _slots(name)),
        set.intersection(*(set(re.split(r"[/_]", names[0].view.lower())) for _, names in pools)),
    )
    unclear = [
        group
        for well, whole in alike
        for group in (group_by(whole, _words) if trust_words else [whole])
        if not _are_replicates(group, in_well=well is not None, habits=habits)
    ]
    if not unclear:
        return {}

    # A few names that are unlike the rest of the plate do not stop it.
    shapes = Counter(_shape(name) for _, names in pools for name in names)
    strays: dict[str, str] = {}
    for group in unclear:
        usual = max(group, key=lambda name: (shapes[_shape(name)], -len(name.view)))
        kept = [name for name in group if _shape(name) == _shape(usual)]
        odd = [name for name in group if _shape(name) != _shape(usual)]
        is_rare = odd and all(4 * shapes[_shape(name)] <= shapes[_shape(usual)] for name in odd)
        if not is_rare or not _are_replicates(kept, in_well=usual.well is not None, habits=habits):
            raise InputError(f"{plate}: {_question(group)}", "unclear_name")
        reason = f"Nothing says that it shows another site than {usual.file}. If it does, name it like the others."
        strays |= dict.fromkeys((name.file for name in odd), reason)
    return strays


def _words(name: Name) -> str:
    return f"{_NUMBER.sub('#', name.view)}|{name.channel or ''}".lower()


def _shape(name: Name) -> str:
    """A name's words, without those that differ from well to well."""
    view = name.view.rpartition("/")[2]
    return re.sub(r"[a-z]{0,2} ?_?\d+", "#", view.lower()) + (name.channel or "")


def _slots(name: Name) -> list[tuple[int, int]]:
    return list(enumerate(map(int, _NUMBER.findall(name.view))))


def _are_replicates(names: Sequence[Name], *, in_well: bool, habits: _Habits) -> bool:
    """Whether images that no known site tells apart are told apart by a running number."""
    fields = list({name.field: name for name in names}.values())
    if len(fields) == 1:
        return True
    if len(fields) == len(names) and len({name.plane for name in names}) > 1:
        return False
    first = fields[0]
    has_site = first.site is not None or any(match["site"] for match in _places(first))
    # Incucyte's names state the time and have no planes, so a further number can only be a crop.
    if has_site and first.convention != "Incucyte":
        return False
    if not in_well:
        return _are_numbered_freely(fields)
    if len({_words(name) for name in fields}) > 1:
        return False
    view = first.view.lower()
    varying = False
    columns = zip(*(map(int, _NUMBER.findall(name.view)) for name in fields), strict=True)
    for slot, (match, column) in enumerate(zip(_NUMBER.finditer(view), columns, strict=True)):
        values = sorted(column)
        if values[0] == values[-1]:
            continue
        varying = True
        steps = [later - earlier for earlier, later in pairwise(values)]
        # A camera's counter skips the other channels' numbers, but never repeats in another well.
        never_repeats = all(habits.numbers[slot, value] == 1 for value in values)
        is_running = 2 * steps.count(1) >= len(steps) or (never_repeats and max(steps) <= 4)
        if not is_running or 0 in steps or values[-1] > _LARGEST_COUNT or not _is_unlabelled(view, match, habits.words):
            return False
    return varying


def _is_unlabelled(view: str, number: re.Match[str], everywhere: set[str]) -> bool:
    """Whether a number stands alone, or after a word such as img. One in a folder's name counts scans or plates."""
    before, after = view[: number.start()], view[number.end() :]
    if "/" in after or after[:1].isalpha():
        return False
    # After a gap, a word labels the number only if all names have it: otherwise it is a treatment or the like.
    word = re.split(r"[/_]", before.removesuffix("_"))[-1]
    is_label = not before.endswith("_") or (word.isalpha() and word in everywhere)
    return not is_label or bool(_COUNTS.fullmatch(re.sub(r".*\d", "", word)))


def _are_numbered_freely(fields: Sequence[Name]) -> bool:
    """Without wells, names are free. They are suspect if a number recurs, or if two of their parts are crossed."""
    if len({parse_well(name.view.rpartition("/")[2]) for name in fields} - {None}) == len(fields):
        return True
    numbered = [name for name in fields if _NUMBER.search(name.view.rpartition("/")[2])]
    if len({_words(name) for name in fields}) == 1:
        parts = [_NUMBER.findall(name.view) for name in fields]
    elif numbered:
        are_distinct = len({tuple(_slots(name)) for name in numbered}) == len(numbered)
        return are_distinct and all(_are_numbered_freely(group) for group in group_by(numbered, _words))
    else:
        parts = [re.split(r"[/_]", name.view) for name in fields]
    if len({len(own) for own in parts}) > 1:
        return True
    return any(len(set(column)) == len(fields) for column in zip(*parts, strict=True))


def _question(names: Sequence[Name]) -> str:
    fields = list({name.field: name for name in names}.values())
    words = [re.split(r"[/_]", f"{name.view}_{name.channel or ''}") for name in fields]
    shared = set.intersection(*map(set, words))
    differing = sorted({next((word for word in reversed(own) if word not in shared), "") for own in words} - {""})
    labels = {word.rstrip("0123456789") for word in differing}
    label = labels.pop() if len(labels) == 1 and len(differing) > 1 else ""
    example = rf"{label}(?P<channel>\d+)" if label else f"(?P<channel>{'|'.join(differing[:12]) or '...'})"
    if differing and all(map(str.isdecimal, differing)):
        # A bare number is found by its place from the end of the name.
        tails = zip(*(reversed(re.findall(r"[^\W_]+", name.file)) for name in fields), strict=False)
        n_after = next((n for n, column in enumerate(tails) if len(set(column)) > 1), 1)
        example = r"(?P<channel>\d+)" + (r"\.\w+$" if n_after == 1 else rf"(?:[\W_]+[^\W_]+){{{n_after}}}$")
    in_words = len({_words(name) for name in fields}) > 1
    otherwise = ' If the words only name different samples, set `channel = "none"`.' if in_words else ""
    return (
        f"{some((name.file for name in fields), 3)} would be pooled as replicates, but nothing says that they show "
        f"different sites{f' ({some(differing)})' if differing else ''}. Say what differs in study.toml, as in "
        f"`pattern = '{example}'`, with `site`, `plane`, `scan` or `time_h` in place of `channel` where that is what "
        f"it is.{otherwise} Images of different plates need a folder each."
    )
