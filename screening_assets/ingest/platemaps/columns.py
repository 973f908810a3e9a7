"""Which of a file's columns are ours."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from screening_assets.errors import InputError
from screening_assets.ingest.doses import known_unit
from screening_assets.ingest.numbers import is_missing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.times import HOURS
from screening_assets.ingest.wells import expand_wells, parse_well

_COMPOUND = "(?:treatment|compound|drug|agent|cpd|cmpd|perturbation|perturbagen)"
_DOSE = "(?:dose|dosage|concentration|conc)"
_PART = "(?P<part>[1-4abc])?"
_ALIASES = {
    "plate": "(?:assay|destination)?(?:plate(?:id|name|barcode|number|no)?|barcode)",
    "well": "(?:destination|dest)?well(?:range|position|pos|name|id|label|address|location)?",
    "row": "(?:well|plate)?row(?:name|letter|number)?",
    "column": "(?:well|plate)?col(?:umn)?(?:name|number)?",
    "file": "(?:image)?file(?:name|path)?|image(?:name|path)|glob",
    "treatment": f"{_COMPOUND}s?{_PART}(?:name)?",
    "dose": f"(?:final)?{_COMPOUND}?(?P<early>[1-4abc](?={_DOSE}))?{_DOSE}s?{_PART}",
    "unit": f"{_COMPOUND}?{_DOSE}?(?P<early>[1-4abc](?=unit))?units?{_PART}",
    "role": "(?:well)?role",
    "group": "group|cell(?:line|type)(?:name)?",
    "versus": "versus|vs|comparator",
    "time": "(?:elapsed)?time(?:elapsed)?|elapsed|(?P<span>days?|hours?|minutes?|weeks?)",
    "scan": "timepoint|timeindex|scan",
    "dish": "dish(?:id|name|number)?|lid",
    "specimen": "specimen(?:id|name)?",
    "experiment": "experiment(?:id|name|number|no)?",
}
_PATTERNS = {ours: re.compile(alias) for ours, alias in _ALIASES.items()}
_LAST_RESORT = {
    "treatment": ("condition", "inhibitor", "sirna"),
    "file": ("image", "path"),
    "experiment": ("repeat",),
    "well": ("wells", "position", "pos"),
}
"""Names with other meanings too, taken only when no better column exists."""
_METADATA = re.compile(r"^(?:image_)?metadata[_ ]", re.IGNORECASE)
_BRACKETED = re.compile(r"(.+?)[ _]*[(\[]([^()\[\]]*)[)\]]")
_TRAILING = re.compile(r"(.+?)(?: in |[ _.,/-]+)([^ _.,]+?|[^ _.,]+_[mµu]?[lL])")

Columns = dict[str, list[str]]
"""Our names, with `time` and `scan` for a time point and its number, and the headers that give each."""


@dataclass(frozen=True)
class Meaning:
    """What a header says: our column, the unit it states, and which compound of a combination it concerns."""

    ours: str | None
    unit: str | None = None
    part: str = ""


@lru_cache(maxsize=2**14)
def fold(header: str) -> str:
    """A header without letter case, spaces, punctuation or a `Metadata_` prefix."""
    return re.sub(r"[\W_]+", "", _METADATA.sub("", header).casefold())


def is_metadata(header: str) -> bool:
    """Whether a header has CellProfiler's prefix for columns that are not measurements."""
    return bool(_METADATA.match(header))


def split_bracket(header: str) -> tuple[str, str | None]:
    """A header's name, and what it has in brackets at its end."""
    match = _BRACKETED.fullmatch(header)
    return (match[1], match[2].strip()) if match else (header, None)


@lru_cache(maxsize=2**14)
def meaning(header: str) -> Meaning:
    """Read a header such as `Compound`, `Dose (nM)`, `conc_2` or `time_h`."""
    name, unit = split_bracket(_METADATA.sub("", re.sub(r" #\d+$", "", header)))
    trailing = None if unit else _TRAILING.fullmatch(name)
    if trailing and (known_unit(trailing[2]) or trailing[2].lower() in HOURS):
        name, unit = trailing[1], trailing[2]
    for ours, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(fold(name)):
            groups = match.groupdict()
            part = groups.get("part") or groups.get("early") or ""
            if ours in ("time", "scan"):
                unit = (unit or groups.get("span") or "").lower()
                return Meaning("time", unit) if unit in HOURS else Meaning(ours)
            if ours == "treatment" and unit and known_unit(unit):
                return Meaning("dose", unit, part)
            if ours == "dose":
                return Meaning(ours, unit if unit and (known_unit(unit) or "/" in unit) else None, part)
            if ours == "treatment" or not trailing or name != trailing[1]:
                return Meaning(ours, None, part)
    return Meaning(None, unit)


def find_header(headers: Sequence[str], name: str) -> str | None:
    """The header that a setting names, as typed or but for case, spaces and punctuation."""
    if name in headers:
        return name
    for key in (fold, lambda text: fold(split_bracket(text)[0])):
        alike = [header for header in headers if key(header) == key(name)]
        if len(alike) == 1:
            return alike[0]
    return None


def nearest_header(headers: Sequence[str], name: str) -> str:
    """The header that a misspelt setting most likely means."""
    return max(headers, key=lambda header: likeness(header, name), default="")


def likeness(header: str, name: str) -> float:
    """How alike two names are, from 0 to 1."""
    return SequenceMatcher(None, fold(name), fold(header)).ratio()


def named_columns(options: ReadOptions) -> dict[str, list[str]]:
    """The `columns` setting, with each entry as a list."""
    return {ours: [names] if isinstance(names, str) else list(names) for ours, names in options.columns.items()}


def find_columns(
    headers: Sequence[str], cells: Callable[[str], Sequence[str]], *, options: ReadOptions, name: str
) -> Columns:
    """Our columns among `headers`: those that `columns` names, else those that a usual name gives away."""
    found: Columns = {}
    for ours, names in named_columns(options).items():
        present = [header for given in names if (header := find_header(headers, given))]
        if present or not names:
            found["time" if ours.startswith("time_") else ours] = present
    taken = {header for chosen in found.values() for header in chosen}

    candidates: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for header in headers:
        means = meaning(header)
        if means.ours and means.ours not in found and header not in taken:
            candidates[means.ours][means.part.translate(str.maketrans("abc", "123")) or "1"].append(header)
    for ours, parts in candidates.items():
        chosen = [_only(ours, parts[part], cells, name) for part in sorted(parts)]
        # R writes NA down a column that was never filled in.
        if ours in ("treatment", "dose", "unit", "well", "file") or any(
            cell not in ("", "NA") for cell in cells(chosen[0])
        ):
            found[ours] = chosen
    for ours, names_of_last_resort in _LAST_RESORT.items():
        spare = [header for header in headers if fold(header) in names_of_last_resort and header not in taken]
        if ours == "well" and ours not in found:
            spare = [header for header in spare if holds_wells(cells(header), blocks=True)]
        if ours not in found and spare:
            found[ours] = [_only(ours, spare, cells, name)]

    has_grid = bool(found.get("row") and found.get("column"))
    if has_grid and found.get("well") and "well" not in options.columns and not holds_wells(cells(found["well"][0])):
        del found["well"]
    if not has_grid or found.get("well") or found.get("well") == []:
        found.pop("row", None), found.pop("column", None)
    return {ours: chosen for ours, chosen in found.items() if chosen}


def holds_wells(cells: Sequence[str], *, blocks: bool = False) -> bool:
    """Whether most of a column's filled cells name wells."""
    filled = Counter(cell for cell in cells if cell)
    return 2 * sum(n for cell, n in filled.items() if (expand_wells if blocks else parse_well)(cell)) > filled.total()


def _only(ours: str, candidates: list[str], cells: Callable[[str], Sequence[str]], name: str) -> str:
    """The one candidate that is left when empty columns and copies are set aside."""
    if len(candidates) == 1:
        return candidates[0]
    useful = [header for header in candidates if not all(map(is_missing, cells(header)))]
    if ours == "well":
        useful = [header for header in useful if holds_wells(cells(header))]
    if ours == "plate" and all(len(set(cells(header))) == 1 for header in useful):
        return candidates[0]
    read = parse_well if ours == "well" else str.casefold
    if len({tuple(map(read, cells(header))) for header in useful}) <= 1:
        return (useful or candidates)[0]
    key = "time_h" if ours in ("time", "scan") else ours
    raise InputError(
        f'{name}: both "{useful[0]}" and "{useful[1]}" could be the {ours}. '
        f'Say which in study.toml, as in `columns = {{ {key} = "{useful[0]}" }}`.'
    )
