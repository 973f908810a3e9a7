"""Which of several channels to analyse."""

import re
from collections.abc import Sequence

from screening_assets.errors import InputError

TRANSMITTED = (
    r"phase(?:[ _-]?contrast)?|bright[ _-]?field|transmitted(?:[ _-]?light)?|transmission|trans|"
    r"t-?pmt|bf|dic|dpc|phc|ph[123]|tl(?:-?\d\d)?"
)
FLUORESCENT = r"dapi|hoechst|e?gfp|rfp|yfp|cfp|fitc|tritc|cy[357]|mcherry|texas[ _-]?red|txred|green|red|orange|nir"
_TRANSMITTED = re.compile(rf"(?<![a-z])(?:{TRANSMITTED})(?![a-z])", re.IGNORECASE)


def is_transmitted(name: str) -> bool:
    """Whether a channel's name says that it is phase contrast, brightfield or the like."""
    return bool(_TRANSMITTED.search(name))


def pick_channel(names: Sequence[str], wanted: str | int | None, *, where: str) -> int:
    """The position of the `wanted` channel, given by name or number, or else of the one with transmitted light."""
    if wanted is None:
        found = [i for i, name in enumerate(names) if is_transmitted(name)]
    else:
        word = str(wanted).strip().lower()
        found = [i for i, name in enumerate(names) if name.lower() == word]
        if not found and (number := _number(word)) is not None:
            numbers = [_number(name.lower()) for name in names]
            counted = numbers if any(n is not None for n in numbers) else list(range(1, len(names) + 1))
            found = [i for i, n in enumerate(counted) if n == number]
        elif not found:
            found = [i for i, name in enumerate(names) if word in name.lower()]
    if len(found) == 1:
        return found[0]
    cause = "nothing tells which to use" if wanted is None else f'`channel = "{wanted}"` does not pick one'
    raise InputError(
        f"{where}: there are {len(names)} channels ({', '.join(names[:12])}), and {cause}. "
        f'Name the transmitted-light one in study.toml, as in `channel = "{names[0]}"`.',
        "ambiguous_channel",
    )


def _number(name: str) -> int | None:
    match = re.match(r"(?:ch|channel ?|[cwd])?(\d{1,2})(?!\d)", name)
    return int(match[1]) if match else None
