"""What one image's name tells, by the conventions of the common instruments."""

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from screening_assets.ingest.images.channels import FLUORESCENT, TRANSMITTED, Channel, channel_from, is_transmitted
from screening_assets.ingest.images.masks import bare_name
from screening_assets.ingest.listing import STACK_SUFFIXES
from screening_assets.ingest.times import date_hours, parse_hours
from screening_assets.ingest.wells import parse_well, well_at

UNNAMED = "unnamed"
"""The channel of a name that gives none."""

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
    "Cellomics": rf"(?P<prefix>.*)_{_WELL}f(?P<site>\d+)(?P<channel>d\d)",
    "IN Cell": r"(?P<row>[A-P])_(?P<column>\d\d)_f(?P<site>\d+)_(?P<order>c\d+)_(?P<channel>x.+_m.+)_z(?P<plane>\d+)_"
    r"t(?P<scan>\d+)",
    "NIS-Elements": rf"(?P<prefix>.*?)Well{_WELL}_Point[A-Z]+\d+_(?P<site>\d+)_(?:ZStack(?P<plane>\d+)_)?"
    r"Channel(?P<channel>.+)_(?P<order>Seq\d+)",
    "ScanR": rf"{_WELL}--W\d+--P(?P<site>\d+)--Z(?P<plane>\d+)--T(?P<scan>\d+)--(?P<channel>.+)",
    "ZEN": rf"(?P<prefix>.*)-Scene-\d+-P(?P<site>\d+)-{_WELL}(?:_(?:[bs]\d+)*(?:t(?P<scan>\d+))?"
    r"(?:z(?P<plane>\d+))?(?P<channel>c\d+)?)?(?:_ORG)?",
    "Micro-Manager": r"img_(?P<scan>\d{9})_(?P<channel>.*)_(?P<plane>\d{3})",
    "Micro-Manager 2": r"img_(?P<channel>channel\d+)_position(?P<site>\d+)_time(?P<scan>\d+)_z(?P<plane>\d+)",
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
        r"day[ _]?\d+|\d+d\d+h(?:\d+m)?|(?<=\d - )\d+ ?ms)"
    ),
    _token(r"(?:(?-i:t)|tp|time[ _]?(?:point[ _]?)?|(?-i:T)(?=\d{3}))(?P<scan>\d+)"),
)
_NUMBERED_CHANNEL = _token(r"(?P<channel>(?-i:c)\d)")
_NUMBERED_FOLDER = re.compile(r"time[ _]?point[ _]?(?P<scan>\d+)|zstep[ _]?(?P<plane>\d+)", re.IGNORECASE)
_POSITION_FOLDER = re.compile(rf"{_WELL}-Site_(?P<site>\d+)")
_GAPS = re.compile(r"[\W_]+")
_ONE_DIGIT = str.maketrans("0123456789", "3" * 10)
"""3, so that Cy5 and Ph1 still match as Cy3 and Ph3."""
_VARIES_WITHIN_VIEW = ("channel", "plane", "guid", "order", "action", "copy")


@dataclass
class Name:
    """What a file's path tells. Files of one `view` differ only in channel and z-plane."""

    file: str
    convention: str = ""
    view: str = ""
    well: str | None = None
    tokens: list[str] = dataclasses.field(default_factory=list)
    """Outside any convention, the words that look like a well."""
    site: str | None = None
    channel: str | None = None
    told: Channel | None = None
    """The channel as its metadata or its pixels tell it."""
    plane: str | None = None
    time_h: float | None = None
    clock: str = ""
    """`elapsed` or `date` where the time is a reading of the instrument's clock, which runs on during a scan."""
    scan: int | None = None
    start_h: float | None = None
    """The time in the name of a file that holds a time-lapse."""
    copy: str = ""
    """Which of several renderings of one exposure this is."""
    stated: dict[str, str] = dataclasses.field(default_factory=dict)
    """Map columns that `pattern` gave."""
    doubt: str | None = None
    """Why there is no well."""

    @property
    def channel_key(self) -> str:
        """What the images of one channel share."""
        return (self.channel or "").lower()

    @property
    def known_channel(self) -> Channel:
        """The channel, with all that the name and the metadata tell of it."""
        own = channel_from(self.channel or UNNAMED)
        if self.channel_key in ("overlay", "merge", "merged", "composite"):
            return own._replace(light="fluorescence")
        if self.told is None:
            return own
        return Channel(own.name, self.told.light or own.light, "" if self.told.name == own.name else self.told.name)

    @property
    def field(self) -> str:
        """What the z-planes of one image share."""
        return self.file if self.plane is None else f"{self.view}|{self.channel or ''}"


def read_name(file: str, *, masked: str | None = None, channel_folders: bool = False) -> Name:
    """Read an image's or mask's path. `masked` is the path without the parts that `pattern` has claimed."""
    *folders, stem = bare_name(file).split("/")
    name = Name(file)
    conventions, tokens = _worth_trying(stem.translate(_ONE_DIGIT))
    for convention in conventions:
        match = _PATTERNS[convention].fullmatch(stem)
        if match and _is_sure(convention, match):
            name.convention, name.well = convention, _well(match)
            stem = _take(name, match, stem)
            for part in ("prefix", "rest") if convention == "Incucyte" else ():
                if word := _CHANNEL_WORD.search(match[part] or ""):
                    name.channel = word[0]
                    stem = _CHANNEL_WORD.sub("", stem)
            break
    else:
        stem = bare_name(masked).rpartition("/")[2] if masked else stem
        for pattern in _TOKENS if masked else tokens:
            if matches := list(pattern.finditer(stem)):
                stem = _take(
                    name, next((m for m in matches if is_transmitted(m[0].removeprefix("Channel"))), matches[-1]), stem
                )
        name.tokens = [token for token in _WELL_TOKEN.findall(stem) if _may_be_a_well(token)]
        if (
            name.channel is None
            and any(token[0].isupper() for token in name.tokens)
            and (match := _NUMBERED_CHANNEL.search(stem))
        ):
            stem = _take(name, match, stem)

    kept = []
    for folder in folders:
        if (match := _POSITION_FOLDER.fullmatch(folder)) and not name.well:
            name.well, name.site = _well(match), match["site"]
        match = _NUMBERED_FOLDER.fullmatch(folder) or (_CHANNEL_WORD.fullmatch(folder) if channel_folders else None)
        rest = _take(name, match, folder) if match else folder
        kept.append("" if rest.lower().startswith("zstep") and match else rest)
        # MetaXpress keeps projections in ZStep_0.
        name.plane = None if folder.lower() == "zstep_0" else name.plane
    name.view = "/".join([*filter(None, kept), _GAPS.sub("_", stem).strip("_")])
    return name


@lru_cache(maxsize=2**12)
def _worth_trying(shape: str) -> tuple[list[str], list[re.Pattern[str]]]:
    """The conventions and tokens that names of one shape can match. A plate's thousands of names have a few shapes."""
    conventions = [convention for convention, pattern in _PATTERNS.items() if pattern.fullmatch(shape)]
    return conventions, [pattern for pattern in _TOKENS if pattern.search(shape)]


@lru_cache(maxsize=2**12)
def _may_be_a_well(token: str) -> bool:
    return bool(parse_well(token)) and not any(pattern.fullmatch(token) for pattern in _TOKENS)


def has_channel_folders(files: Iterable[str]) -> bool:
    """Whether every file lies under a folder named for a channel. If only some do, GFP is a treatment."""
    return all(any(map(_CHANNEL_WORD.fullmatch, file.split("/")[:-1])) for file in files)


def is_instrument_folder(folder: str) -> bool:
    """Whether a folder's name is one that instruments and segmentation tools give."""
    is_storage = folder.lower() in ("images", "masks") or folder.lower().endswith(STACK_SUFFIXES)
    return is_storage or bool(_NUMBERED_FOLDER.fullmatch(folder) or _POSITION_FOLDER.fullmatch(folder))


def _is_sure(convention: str, match: re.Match[str]) -> bool:
    if convention == "ImageXpress":
        # Many names end in something like a well: it takes a plate's number, a site or a channel to be sure.
        return bool(
            _well(match) and (match["prefix"].isdecimal() or match["site"] or match["channel"] or match["guid"])
        )
    return bool(_well(match)) or convention.startswith("Micro-Manager")


def _well(match: re.Match[str]) -> str | None:
    groups = match.groupdict()
    return well_at(groups["row"], groups["column"]) if "row" in groups else parse_well(groups.get("well", ""))


def _take(name: Name, match: re.Match[str], text: str) -> str:
    """Note what a match found, and return the text without what varies within a view."""
    groups = {key: value for key, value in match.groupdict().items() if value}
    name.site = str(int(groups["site"])) if "site" in groups else name.site
    name.plane = str(int(groups["plane"])) if "plane" in groups else name.plane
    name.scan = int(groups["scan"]) if "scan" in groups else name.scan
    name.channel = groups.get("channel", name.channel)
    name.copy = groups.get("copy", name.copy)
    if "date" in groups:
        name.time_h, name.clock = date_hours("{}-{}-{}T{}:{}".format(*re.findall(r"\d+", groups["date"]))), "date"
    elif time := groups.get("elapsed") or groups.get("time"):
        name.time_h, name.clock = parse_hours(time, mark="."), "elapsed" if "elapsed" in groups or "ms" in time else ""
    return without(text, [match.span(key) for key in _VARIES_WITHIN_VIEW if key in groups])


def without(text: str, spans: list[tuple[int, int]]) -> str:
    """A text with some stretches cut out."""
    kept, position = [], 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = max(position, end)
    return "".join(kept) + text[position:]
