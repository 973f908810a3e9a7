"""Which of several channels to analyse: by their names, their metadata or their pixels."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screening_assets.errors import InputError

TRANSMITTED = (
    r"phase(?:[ _-]?contrast)?|bright[ _-]?field|transmitted(?:[ _-]?light)?|transmission|trans|"
    r"t-?pmt|bf|dic|dpc|phc|ph[123]|tl(?:-?\d\d)?"
)
FLUORESCENT = r"dapi|hoechst|e?gfp|rfp|yfp|cfp|fitc|tritc|cy[357]|mcherry|texas[ _-]?red|txred|green|red|orange|nir"
_TRANSMITTED = re.compile(rf"(?<![a-z])(?:{TRANSMITTED})(?![a-z])", re.IGNORECASE)
_FLUORESCENT = re.compile(rf"(?<![a-z])(?:{FLUORESCENT}|(?:epi|confocal)?fluo(?:rescence)?)(?![a-z])", re.IGNORECASE)

Look = Literal["bright", "dark", "blank", "drawing"]


class Channel(NamedTuple):
    """A channel, with what is known of its light: `transmitted`, `fluorescence` or nothing."""

    name: str
    light: str = ""
    alias: str = ""
    """Its name in the metadata, where the file's name has another, such as w1."""

    def __str__(self) -> str:
        return f"{self.name} = {self.alias}" if self.alias else self.name


@lru_cache(maxsize=2**10)
def channel_from(name: str, *methods: str | None, emits: bool = False) -> Channel:
    """A channel from its name and the metadata's words for its method. `emits`: it has an emission wavelength."""
    words = " ".join(filter(None, (name, *methods)))
    # Any sign of transmitted light wins: NIS-Elements flags even its DIC channel as fluorescence.
    light = "transmitted" if is_transmitted(words) else "fluorescence" if emits or is_fluorescent(words) else ""
    return Channel(name, light)


@lru_cache(maxsize=2**10)
def is_transmitted(name: str) -> bool:
    """Whether a channel's name says that it is phase contrast, brightfield or the like."""
    return bool(_TRANSMITTED.search(name))


def is_fluorescent(name: str) -> bool:
    """Whether a channel's name is that of a common dye or filter."""
    return bool(_FLUORESCENT.search(name))


def look_of(grey: NDArray[Any]) -> Look:
    """What kind of picture this is. Fluorescence is `dark`: its background is its darkest part, and near zero."""
    step = max(1, max(grey.shape) // 512)
    grey = grey[::step, ::step]
    if (n_shades := len(np.unique(grey))) <= 4:
        return "drawing" if n_shades > 1 else "blank"
    height, width = grey.shape[0] // 4, grey.shape[1] // 4
    if min(height, width) < 2:
        return "blank"
    binned = grey[: 4 * height, : 4 * width].reshape(height, 4, width, 4).mean(axis=(1, 3))
    low, background, high = np.percentile(binned, [0.2, 50, 99.8])
    if high - low < 2.5 * np.median(np.abs(np.diff(grey))):
        return "blank"
    within_range, of_brightest = (background - low) / (high - low or 1), background / (high or 1)
    return (
        "dark"
        if (within_range < 0.2 and of_brightest < 0.3) or (within_range < 0.06 and of_brightest < 0.5)
        else "bright"
    )


def common_look(looks: Collection[Look]) -> Look | None:
    """The look that several images of one channel agree on. Blank ones do not vote."""
    votes = set(looks) - {"blank"}
    return votes.pop() if len(votes) == 1 else "blank" if looks and not votes else None


def find_channel(channels: Sequence[Channel], wanted: str | int) -> list[int]:
    """The positions of the channels that a name or number could mean."""
    word = str(wanted).strip().lower()
    if found := [i for i, channel in enumerate(channels) if word in (channel.name.lower(), channel.alias.lower())]:
        return found
    if (number := _number(word)) is None:
        return [i for i, channel in enumerate(channels) if word in str(channel).lower()]
    numbers = [_number(channel.name.lower()) for channel in channels]
    counted = numbers if any(n is not None for n in numbers) else list(range(1, len(channels) + 1))
    return [i for i, n in enumerate(counted) if n == number]


def pick_channel(
    channels: Sequence[Channel], wanted: str | int | None, *, look: Callable[[int], Look | None], where: str
) -> int:
    """The position of the `wanted` channel, or else of the one with transmitted light. `look` opens a channel."""
    if wanted is not None:
        found = find_channel(channels, wanted)
    elif not (found := [i for i, channel in enumerate(channels) if channel.light == "transmitted"]):
        if all(channel.light == "fluorescence" for channel in channels):
            raise only_fluorescence(channels, where=where)
        looks = {i: look(i) for i, channel in enumerate(channels) if not channel.light}
        lit = [i for i in looks if looks[i] not in ("dark", "blank")]
        found = lit if [looks[i] for i in lit] == ["bright"] else []
    if len(found) == 1:
        return found[0]
    cause = "nothing tells which to use" if wanted is None else f'`channel = "{wanted}"` does not pick one'
    raise InputError(
        f"{where}: there are {len(channels)} channels ({', '.join(map(str, channels[:12]))}), and {cause}. "
        f'Name the transmitted-light one in study.toml, as in `channel = "{channels[0].name}"`.',
        "ambiguous_channel",
    )


def only_fluorescence(channels: Sequence[Channel], *, where: str) -> InputError:
    """The question for images that have no transmitted light."""
    return InputError(
        f"{where}: there is only fluorescence ({', '.join(map(str, channels[:12]))}), and the assay is made for "
        f'transmitted light. Add such images or, to measure these, set `channel = "{channels[0].name}"` in study.toml.',
        "ambiguous_channel",
    )


def _number(name: str) -> int | None:
    match = re.match(r"(?:ch|channel ?|[cwd])?(\d{1,2})(?!\d)", name)
    return int(match[1]) if match else None
