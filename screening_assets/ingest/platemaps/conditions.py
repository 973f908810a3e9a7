"""From a plate's entries to its treatments, doses and roles."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from screening_assets.errors import InputError, some
from screening_assets.ingest.doses import MICROMOLAR, Part, convert, parse_dose, split_dose, split_parts, typed_unit
from screening_assets.ingest.numbers import is_missing
from screening_assets.ingest.options import ROLES, ReadOptions
from screening_assets.ingest.platemaps.entries import Entry
from screening_assets.ingest.times import parse_hours

COMBINATION = "combination"
"""The carried column that gives each compound of a combination with its dose."""
TYPED_UNIT = "typed_unit"
"""The carried column that gives the unit in which a molar dose was typed, if that was not µM."""

_ROLE_WORDS = {
    "control": ("controls", "ctrl", "negative", "neg", "negcon", "negative control", "neg control", "vehicle"),
    "positive": ("pos", "poscon", "positive control", "pos control"),
    "sample": ("samples", "treated", "treatment", "trt", "test", "compound"),
    "blank": ("empty",),
}
_ROLES = {word: role for role in ROLES for word in (role, *_ROLE_WORDS[role])}


def settle(entries: Iterable[Entry], *, options: ReadOptions) -> dict[Entry, dict[str, Any]]:
    """The map columns of each entry. They depend on the whole plate, which decides spellings and combinations."""
    distinct = list(dict.fromkeys(entries))
    # Thousands of files usually share a few treatments.
    cores = {
        entry: entry.but(well=None, file=None, time_h=None, dish=None, specimen=None, experiment=None, carried=())
        for entry in distinct
    }
    controls = {" ".join(name.casefold().split()) for name in options.controls}
    parts = _parts(list(dict.fromkeys(cores.values())), options, controls)
    spell = _spellings(part.name for entry in distinct for part in parts[cores[entry]])
    parts = {core: [part._replace(name=spell[part.name]) for part in own] for core, own in parts.items()}
    conditions = _conditions(parts, options, controls)

    defaults = {key: str(value) for key, value in options.defaults.items()}
    default_time = next(
        (parse_hours(defaults[key], unit=key[-1], mark=".") for key in ("time_h", "time_d") if key in defaults), None
    )
    default_typed = typed_unit(defaults.get("unit", ""))
    groups = _spellings(entry.group for entry in distinct if entry.group)
    dishes = _spellings(entry.dish for entry in distinct if entry.dish)
    experiments = _spellings(entry.experiment for entry in distinct if entry.experiment)
    settled = {}
    for entry in distinct:
        condition = conditions[cores[entry]]
        versus = None if entry.versus in (None, "NA") else entry.versus
        settled[entry] = dict(entry.carried) | condition
        typed = entry.typed_unit or (
            default_typed if entry.doses and entry.doses[0] and not entry.doses[0][1] else None
        )
        if typed and condition["unit"] == MICROMOLAR and COMBINATION not in condition:
            settled[entry][TYPED_UNIT] = typed
        settled[entry] |= {
            "group": groups[entry.group] if entry.group else defaults.get("group"),
            "versus": versus or (defaults.get("versus") if condition["role"] != "control" else None),
            "time_h": default_time if entry.time_h is None else entry.time_h,
            "dish": dishes[entry.dish] if entry.dish else defaults.get("dish"),
            "specimen": entry.specimen or defaults.get("specimen"),
            "experiment": experiments[entry.experiment] if entry.experiment else defaults.get("experiment"),
        }
    return settled


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """For names that differ only in letter case, the commonest of them."""
    counts = Counter(names)
    best: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        best.setdefault(name.casefold(), str(name))
    return {name: best[name.casefold()] for name in counts}


def _parts(cores: Sequence[Entry], options: ReadOptions, controls: set[str]) -> dict[Entry, list[Part]]:
    """The compounds of each entry, each with its dose."""
    default_name = str(options.defaults.get("treatment", ""))
    default_unit = str(options.defaults.get("unit", "")) or None
    default_dose = parse_dose(str(options.defaults.get("dose", "")), mark=".", where="`defaults` in study.toml")
    written = {
        (name, core.mark): split_parts(name, mark=core.mark, where=core.place)
        for core in cores
        for name in core.names
        if name
    }
    doses_written: dict[str, set[Part]] = defaultdict(set)
    for split in written.values():
        for part in split:
            doses_written[part.name.casefold()].add(part._replace(name=""))
    tested = [split for split in written.values() if split[0].name.casefold() not in controls]
    is_custom = 2 * sum(split[0].dose is not None for split in tested) >= len(tested)

    def holds_dose(split: list[Part], core: Entry, dose: tuple[float, str | None] | None) -> bool:
        """In a column of names, a lone name that ends like a dose is only a name."""
        first = split[0]
        recurs = len(doses_written[first.name.casefold()]) > 1 or first.name.casefold() in controls
        if not first.name and not default_name:
            return False
        if dose is not None:
            return recurs and len(split) == 1 and dose in ((first.dose, first.unit), (first.dose, None))
        return core.free_text or is_custom or recurs or len(split) > 1

    result = {}
    for core in cores:
        if len(core.doses) > max(len(core.names), 1) and core.names:
            raise InputError(
                f"{core.place}: there are {len(core.doses)} columns of doses for {len(core.names)} of treatments. "
                'Say which to use in study.toml, as in `columns = { dose = "Concentration" }`.'
            )
        parts = []
        for name, dose in zip_longest(core.names or (default_name,), core.doses[: len(core.names) or 1]):
            split = written.get((name, core.mark)) or (split_parts(name) if name else [])
            if split and (not core.names or holds_dose(split, core, dose)) and (core.names or dose is None):
                parts += [part._replace(name=part.name or default_name) for part in split]
            elif name:
                parts.append(Part(name, *dose) if dose else Part(name))
        # A solvent or a compound at dose 0 adds nothing to a combination.
        parts = [part for part in parts if part.dose != 0 and not _is_control(part, controls)] or parts[:1]
        for position, part in enumerate(parts):
            if part.dose is None and default_dose and not _is_control(part, controls):
                part = Part(part.name, *convert(*default_dose))
            if part.dose is not None and part.unit is None:
                part = Part(part.name, *convert(part.dose, default_unit))
            parts[position] = part
        result[core] = parts
    return result


def _is_control(part: Part, controls: set[str]) -> bool:
    return part.name.casefold() in controls or split_dose(part.name).name.casefold() in controls


def _conditions(
    parts: dict[Entry, list[Part]], options: ReadOptions, controls: set[str]
) -> dict[Entry, dict[str, Any]]:
    mixtures: dict[tuple[str, ...], list[list[Part]]] = defaultdict(list)
    for own in parts.values():
        if len(own) > 1:
            mixtures[tuple(sorted(part.name for part in own))].append(own)
    combined = {tuple(own): named for mixture in mixtures.values() for own, named in _name_mixture(mixture)}

    conditions: dict[Entry, dict[str, Any]] = {}
    units: dict[str, dict[str | None, str]] = defaultdict(dict)
    for core, own in parts.items():
        whole, ordered = combined[tuple(own)] if len(own) > 1 else (own[0] if own else None, own)
        role = _role(core, whole, options, controls)
        name = whole.name if whole else role if role in ("control", "positive") else None
        dose, unit = whole[1:] if whole else (None, None)
        conditions[core] = {"treatment": name, "dose": dose, "unit": unit, "role": role}
        if len(own) > 1 and any(part.dose is not None for part in own):
            conditions[core][COMBINATION] = " + ".join(map(str, ordered))
        if name and dose and role in ("sample", "positive"):
            units[name].setdefault(unit, core.place)
    for name, places in units.items():
        if len(places) > 1:
            first, second = (
                f"{f'in {unit}' if unit else 'without a unit'} ({place})" for unit, place in list(places.items())[:2]
            )
            raise InputError(f'"{name}" is dosed both {first} and {second}. Give all its doses in one kind of unit.')
    return conditions


def _name_mixture(mixture: list[list[Part]]) -> list[tuple[list[Part], tuple[Part, list[Part]]]]:
    """One name for the wells with the same compounds, and the dose of the one that varies.

    Where several vary independently, the other doses join the name, or different mixtures would count as replicates.
    """
    order = min([part.name for part in own] for own in mixture)
    table = [sorted(own, key=lambda part: order.index(part.name)) for own in mixture]
    levels = [
        len({row[position] for row in table}) * any(row[position].dose for row in table)
        for position in range(len(order))
    ]
    lead = levels.index(max(levels))
    is_series = len({tuple(row) for row in table}) <= max(levels[lead], 1)
    named = []
    for own, row in zip(mixture, table, strict=True):
        names = [part.name if is_series or at == lead or levels[at] < 2 else str(part) for at, part in enumerate(row)]
        named.append((own, (row[lead]._replace(name=" + ".join(names)), row)))
    return named


def _role(core: Entry, whole: Part | None, options: ReadOptions, controls: set[str]) -> str | None:
    codes = _ROLES | {code.casefold(): role for code, role in options.roles.items()}
    given = core.role if core.role and (core.role.casefold() in codes or not is_missing(core.role)) else None
    if given is None and whole is not None:
        if whole.dose == 0 or _is_control(whole, controls):
            return "control"
        given = "blank" if whole.name.casefold() == "blank" else str(options.defaults.get("role", "sample"))
    if given is None:
        return None
    role = codes.get(given.casefold()) or codes.get(given.casefold().replace("_", " ").replace("-", " "))
    if role is None:
        raise InputError(
            f'{core.place}: the role "{given}" is none of {some(ROLES)}. '
            f'Say what it means in study.toml, as in `roles = {{ "{given}" = "control" }}`.'
        )
    return role
