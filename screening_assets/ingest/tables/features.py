"""Which columns of a supplied table are measurements, under which names and in which units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from screening_assets.errors import InputError
from screening_assets.ingest.platemaps.columns import (
    find_header,
    fold,
    is_metadata,
    meaning,
    nearest_header,
    split_bracket,
)

_THING = (
    "(?:object|obj|cell|image|img|spheroid|sphero|organoid|track|tracking|roi|particle|nucleus|curve|field|site|well|"
    "table|series|slice|frame|scene)"
)
_BOOKKEEPING = re.compile(
    rf"(?:^| ){_THING} ?(?:number|num|no|nr|index|idx|label|name)\b(?! of)|"
    r"(?:^| )(?:id|uuid|[xyz])(?: (?:px|um|m))?$|"
    r"(?:^| )(?:location|position|centroid|centre of mass|center of mass|bbox(?! area)|parent|children|unnamed|"
    r"file name|path name|url|execution time|module error|md5|timestamp|date|metadata|track objects)\b|bounding box$|"
    rf"^(?:{_THING}|n|no|nr|num|number|index|idx|label|name|hold|plane|channel|ch|fov|tile|row|col|column|t|"
    r"[xy] ?m|b ?[xy]|[xy] start|[xy] ?pos|pos ?[xy]|group (?:number|index|length)|level \d+|index level \d+|"
    r"status|reason|source|length unit|pixel size(?: um)?|no objects|cell count|"
    r"number of (?:analyzed )?(?:fields|objects))$"
)
_FACTOR = re.compile(
    r"date|passage|batch|experiment|exp|run|(?:bio|tech)?(?:logical|nical)?rep(?:licate)?|repeat|donor|patient|clone|genotype|"
    r"(?:seeding|cell)density|cellsperwell|serum|medium|media|coating|substrate|sex|line|strain|operator|temperature"
)
_COUNT = re.compile(
    r"(?:total )?(?:(?:cell|nuclei|nucleus|object)s? count|cell (?:number|num|no)|count (?:cells|nuclei)|"
    r"(?:n|number of) (?:cells|nuclei|objects))"
)
_PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "c": 1e-2, "m": 1e-3, "µ": 1e-6, "u": 1e-6, "n": 1e-9}
_LENGTH = r"(?P<length>px|pix(?:els?)?|[µμunmc]m|microns?)(?:\^|\*\*)?[23²³]?"
_UNIT_SUFFIX = re.compile(rf"(.+?)(?<! \d)[ _.]+((?:{_LENGTH})|[kmg]?pa(?:[ _.·*]?s)?|m?s|m)", re.IGNORECASE)
_OURS = re.compile(r"(.+?)(?:_(pa_s|pa|s|m))?")
_LENGTH_WORDS = ("length", "perimeter", "diameter")


@dataclass(frozen=True)
class Feature:
    """A column in use. Its values times `factor` are in our unit."""

    name: str
    header: str
    factor: float = 1.0
    length_unit: str | None = None


@lru_cache(maxsize=2**14)
def _words(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_bracket(header)[0])
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


@lru_cache(maxsize=2**14)
def is_bookkeeping(header: str) -> bool:
    """Whether a column numbers, names or locates the objects, and so says nothing of what they are like."""
    return is_metadata(header) or bool(_BOOKKEEPING.search(_words(header))) or not _words(header)


@lru_cache(maxsize=2**14)
def is_factor(header: str) -> bool:
    """Whether a column's name is that of something the experimenter chose."""
    return bool(_FACTOR.fullmatch(fold(split_bracket(header)[0])))


def is_count(header: str) -> bool:
    """Whether a column counts cells. That is bookkeeping in a row about one cell, and a measurement of a well."""
    return bool(_COUNT.fullmatch(_words(header).removeprefix("metadata ").removeprefix("image ")))


@lru_cache(maxsize=2**14)
def is_measurement(header: str, *, of_wells: bool = False) -> bool:
    """Whether a column of numbers, by its name, holds something that was measured."""
    return (of_wells and is_count(header)) or not (is_bookkeeping(header) or is_factor(header) or meaning(header).ours)


@lru_cache(maxsize=2**14)
def _split_unit(header: str) -> tuple[str, str]:
    name, unit = split_bracket(header)
    if unit is None and (suffix := _UNIT_SUFFIX.fullmatch(name)):
        name, unit = suffix[1], suffix[2]
    return name, unit or ""


@lru_cache(maxsize=2**14)
def _length_unit(header: str, unit: str) -> tuple[str | None, float]:
    """µm or px, and the factor from a length in `unit` to it."""
    match = re.fullmatch(_LENGTH, unit.lower().replace(" ", ""))
    if match is None:
        return ("px" if "AreaShape_" in header else None), 1.0
    length = match["length"]
    return ("px", 1.0) if length[0] == "p" else ("µm", {"nm": 1e-3, "mm": 1e3, "cm": 1e4}.get(length, 1.0))


def match_known(header: str, known: Sequence[str], *, name: str) -> Feature | None:
    """The feature of ours that a header names, but for case, spaces and a unit."""
    label, unit = _split_unit(header)
    keys = {fold(label), fold(label.rpartition("AreaShape_")[2])}
    keys |= {key.replace("τ", "tau").replace("η", "eta") for key in keys} | {fold(label.replace("∞", "inf"))}
    for ours in known:
        base, our_unit = _OURS.fullmatch(ours).groups()  # type: ignore[union-attr]
        if fold(base) not in keys:
            continue
        power = 2 if "area" in base else int(any(word in base for word in _LENGTH_WORDS))
        if power:
            length_unit, factor = _length_unit(header, unit)
            if length_unit or not unit:
                return Feature(ours, header, factor**power, length_unit)
        elif our_unit is None or not unit:
            return Feature(ours, header)
        else:
            written = re.sub(r"[ _.·*×-]", "", unit.replace("μ", "µ")).replace("sec", "s")
            prefix = written[: -len(fold(our_unit))].replace("K", "k")
            if written.lower().endswith(fold(our_unit)) and prefix in _PREFIXES:
                return Feature(ours, header, _PREFIXES[prefix])
        raise InputError(f'{name}: the unit of "{header}" is not one that {ours} can have. Correct the header.')
    return None


def choose_features(
    headers: Sequence[str],
    *,
    known: Sequence[str] | None,
    listed: Sequence[str] | None,
    name: str,
    of_wells: bool = False,
) -> list[Feature]:
    """The columns that `features` lists; else those with our names; else, with none known, all but bookkeeping."""

    def describe(header: str) -> Feature | None:
        ours = match_known(header, known, name=name) if known else None
        if ours is None and (listed is not None or known is None):
            return Feature(header, header, length_unit=_length_unit(header, _split_unit(header)[1])[0])
        return ours

    if listed is not None:
        chosen = [header for feature in listed for header in _listed(feature, headers, known, name)]
    elif known is None:
        chosen = [header for header in headers if is_measurement(header, of_wells=of_wells)]
    else:
        chosen = list(headers)
    features: dict[str, Feature] = {}
    for feature in filter(None, map(describe, dict.fromkeys(chosen))):
        first = features.setdefault(feature.name, feature)
        if first != feature:
            raise InputError(
                f'{name}: both "{first.header}" and "{feature.header}" could be {feature.name}. '
                "List the columns to use under `features` in study.toml."
            )
    return list(features.values())


def _listed(feature: str, headers: Sequence[str], known: Sequence[str] | None, name: str) -> list[str]:
    if header := find_header(headers, feature):
        return [header]
    found = [header for header in headers if fnmatchcase(header, feature) and not is_bookkeeping(header)]
    found = found or [header for header in headers if fold(_split_unit(header)[0]) == fold(_split_unit(feature)[0])]
    if not found and known and feature in known:
        found = [header for header in headers if match_known(header, [feature], name=name)]
    if not found:
        raise InputError(
            f'{name} has no column of measurements "{feature}", which `features` lists. '
            f'Did you mean "{nearest_header(headers, feature)}"?'
        )
    return found
