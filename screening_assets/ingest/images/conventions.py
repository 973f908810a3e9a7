"""What one image's name tells, by the conventions of the common instruments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from screening_assets.ingest.images.channels import FLUORESCENT, TRANSMITTED, is_transmitted
from screening_assets.ingest.images.masks import bare_name
from screening_assets.ingest.times import date_hours, parse_hours
from screening_assets.ingest.wells import parse_well, well_at

_WELL = r"(?P<well>(?:A[A-F]|[A-Z])\d{1,2})"
_GUID = r"(?P<guid>[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})?"
_INSTRUMENTS = {
    "Incucyte": rf"(?:(?P<prefix>.*)_)?{_WELL}_(?P<site>\d+)_"
    r"(?:(?P<elapsed>\d+d\d\dh\d\dm)|(?P<date>\d{4}y\d\dm\d\dd_\d\dh\d\dm))(?P<rest>[_. -].*)?",
    "Opera": r"(?P<prefix>.*)r(?P<row>\d\d)c(?P<column>\d\d)f(?P<site>\d+)(?:p(?P<plane>\d+))?(?:rc\d+)?-"
    r"(?P<channel>ch\d+)(?:(?:sk|t)(?P<scan>\d+))?.*",
    "Yokogawa": rf"(?:(?P<prefix>.*)_)?{_WELL}_T(?P<scan>\d{{4}})F(?P<site>\d{{3}})L\d\d(?P<action>A\d\d)"
    r"Z(?P<plane>\d+)(?P<channel>C\d\d).*",
    "EVOS": r"(?P<prefix>.*?)(?:_(?P<copy>T?[RDM]))?_p(?P<scan>\d+)(?:_z(?P<plane>\d+))?_\d+_"
    rf"{_WELL}f(?P<site>\d+)(?P<channel>d\d)",
    "Cytation": rf"{_WELL}(?:ROI\d+)?_-?\d+_(?P<order>\d+)_(?P<site>\d+)(?:Z(?P<plane>\d+))?_"
    r"(?P<channel>.+?)_(?P<scan>\d{3,})(?:_.*)?",
    "ImageXpress": rf"(?P<prefix>.*)_(?P<well>(?-i:A[A-F]|[A-Z])\d\d)"
    rf"(?:_s(?P<site>\d+))?(?:_(?P<channel>w\d))?_?{_GUID}",
}
_PATTERNS = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _INSTRUMENTS.items()}


def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


_WELL_TOKEN = _token(r"(?:well[ _-]?)?[a-z]\d{1,2}|r\d\dc\d\d|(?-i:[A-P]-\d\d)|(?-i:[A-P] - \d\d)|(?-i:A[A-F]\d\d)")
_CHANNEL_WORD = _token(rf"(?P<channel>{TRANSMITTED}|{FLUORESCENT})")
_TOKENS = (
    _token(
        rf"(?:channel)?(?P<channel>{TRANSMITTED}|{FLUORESCENT}|(?:ch|channel)[ _]?\d+|(?-i:w)\d|(?<=f\d\d_)d\d|"
        r"overlay|merged?|composite)"
    ),
    _token(r"(?:z|plane|slice)[ _]?(?P<plane>\d+)"),
    _token(r"(?:(?-i:s)|site|fld|field|fov|pos)[ _]?(?P<site>\d+)"),
    _token(
        r"(?P<time>(?<![\d][.,])t?\d+(?:\.\d+)? ?(?:(?-i:h)|hrs?|hours?|min|days?)(?:\d\d(?:m|min))?|"
        r"day[ _]?\d+|\d+d\d+h(?:\d+m)?)"
    ),
    _token(r"(?:(?-i:t)|tp|timepoint)(?P<scan>\d+)"),
)
_NUMBERED_CHANNEL = _token(r"(?P<channel>(?-i:c)\d)")
_NUMBERED_FOLDER = re.compile(r"time[ _]?point[ _]?(?P<scan>\d+)|zstep[ _]?(?P<plane>\d+)", re.IGNORECASE)
_VARIES_WITHIN_VIEW = ("channel", "plane", "guid", "order", "action", "copy")


@dataclass
class Name:
    """What a file's path tells. Files of one `view` differ only in channel and z-plane."""

    file: str
    convention: str = ""
    view: str = ""
    well: str | None = None
    tokens: list[str] = field(default_factory=list)
    """Outside any convention, the words that look like a well."""
    site: str | None = None
    channel: str | None = None
    plane: str | None = None
    time_h: float | None = None
    clock: str = ""
    """`elapsed` or `date` where the time is a reading of the instrument's clock, which runs on during a scan."""
    scan: int | None = None
    prefix: str = ""
    copy: str = ""
    """Which of several renderings of one exposure this is."""
    stated: dict[str, str] = field(default_factory=dict)
    """Map columns that `pattern` gave."""
    doubt: str | None = None
    """Why there is no well."""


def read_name(file: str, *, masked: str | None = None, channel_folders: bool = False) -> Name:
    """Read an image's or mask's path. `masked` is the path without the parts that `pattern` has claimed."""
    *folders, stem = bare_name(file).split("/")
    name = Name(file)
    for convention, pattern in _PATTERNS.items():
        match = pattern.fullmatch(stem)
        if match and (well := _well(match)) and (convention != "ImageXpress" or _is_imagexpress(match)):
            name.convention, name.well = convention, well
            stem = _take(name, match, stem)
            for part in ("prefix", "rest") if convention == "Incucyte" else ():
                if word := _CHANNEL_WORD.search(match[part] or ""):
                    name.channel = word[0]
                    stem, name.prefix = (_CHANNEL_WORD.sub("", text) for text in (stem, name.prefix))
            break
    else:
        stem = bare_name(masked).rpartition("/")[2] if masked else stem
        for pattern in _TOKENS:
            if matches := list(pattern.finditer(stem)):
                stem = _take(
                    name, next((m for m in matches if is_transmitted(m[0].removeprefix("Channel"))), matches[-1]), stem
                )
        name.tokens = [
            t for t in _WELL_TOKEN.findall(stem) if parse_well(t) and not any(p.fullmatch(t) for p in _TOKENS)
        ]
        if (
            name.channel is None
            and any(token[0].isupper() for token in name.tokens)
            and (match := _NUMBERED_CHANNEL.search(stem))
        ):
            stem = _take(name, match, stem)

    kept = []
    for folder in folders:
        match = _NUMBERED_FOLDER.fullmatch(folder) or (_CHANNEL_WORD.fullmatch(folder) if channel_folders else None)
        kept.append(_take(name, match, folder) if match else folder)
    name.view = "/".join([*filter(None, kept), re.sub(r"[\W_]+", "_", stem).strip("_")])
    return name


def has_channel_folders(files: Iterable[str]) -> bool:
    """Whether every file lies under a folder named for a channel. If only some do, GFP is a treatment."""
    return all(any(map(_CHANNEL_WORD.fullmatch, file.split("/")[:-1])) for file in files)


def is_instrument_folder(folder: str) -> bool:
    """Whether a folder's name is one that instruments and segmentation tools give."""
    return folder.lower() in ("images", "masks") or bool(_NUMBERED_FOLDER.fullmatch(folder))


def _is_imagexpress(match: re.Match[str]) -> bool:
    """Many names end in something like a well: it takes a plate's number, a site or a channel to be sure."""
    return bool(match["prefix"].isdecimal() or match["site"] or match["channel"] or match["guid"])


def _well(match: re.Match[str]) -> str | None:
    groups = match.groupdict()
    return well_at(groups["row"], groups["column"]) if "row" in groups else parse_well(groups["well"])


def _take(name: Name, match: re.Match[str], text: str) -> str:
    """Note what a match found, and return the text without what varies within a view."""
    groups = {key: value for key, value in match.groupdict().items() if value}
    name.site = str(int(groups["site"])) if "site" in groups else name.site
    name.plane = str(int(groups["plane"])) if "plane" in groups else name.plane
    name.scan = int(groups["scan"]) if "scan" in groups else name.scan
    name.channel = groups.get("channel", name.channel)
    name.prefix, name.copy = groups.get("prefix", name.prefix), groups.get("copy", name.copy)
    if "date" in groups:
        name.time_h, name.clock = date_hours("{}-{}-{}T{}:{}".format(*re.findall(r"\d+", groups["date"]))), "date"
    elif time := groups.get("elapsed") or groups.get("time"):
        name.time_h, name.clock = parse_hours(time, mark="."), "elapsed" if "elapsed" in groups else ""
    return without(text, [match.span(key) for key in _VARIES_WITHIN_VIEW if key in groups])


def without(text: str, spans: list[tuple[int, int]]) -> str:
    """A text with some stretches cut out."""
    return (
        "".join(letter for at, letter in enumerate(text) if not any(a <= at < b for a, b in spans)) if spans else text
    )
