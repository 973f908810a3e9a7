"""Doses and their units, alone in a cell or within a treatment's name."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from screening_assets.errors import InputError
from screening_assets.ingest.numbers import is_missing, parse_number

MICROMOLAR = "µM"

_PREFIXES = {"": 1e6, "m": 1e3, "µ": 1.0, "n": 1e-3, "p": 1e-6, "f": 1e-9}
_SPELT = {"milli": "m", "micro": "µ", "nano": "n", "pico": "p"}
_MOLAR = re.compile(r"(milli|micro|nano|pico|[mµnpf]?)(?:m|molar|mol(?:es?)?/l|mol l-1)")
_PER = re.compile(r"(m?c?|[µnpk])(g|i?u|l)/([mµdk]?)(l|g)")
_OTHER = {"%": "%", "percent": "%", "gy": "Gy", "ppm": "ppm", "moi": "MOI", "nl": "nL", "pmol": "pmol"}
_NUMBER = r"(?:[1-9]\d{0,2}(?: 0\d\d)+|0_\d+|\d+p\d+|\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?"
_UNIT = (
    r"(?:[mµμunpf]?mol/l|(?:milli|micro|nano|pico)?molar|(?:mc|[mµμunp])?(?:g|i?u|l) ?[/_:-]? ?[mµμu]?l|mg/kg|"
    r"[mµμunpf]m|(?-i:M)|gy|ppm|%(?: ?\(?[vw]/v\)?)?)"
)
_WITHIN = re.compile(
    rf"(?:^|(?<=[\s_(\[@:=])|(?<=[^\d][,.])|(?<=[^eE]-)|(?<=\D[eE]-))({_NUMBER})[ _]?({_UNIT})(?![^\W_]|/)",
    re.IGNORECASE,
)
_TIMES_TEN = re.compile(r"(?:(?<=\d) ?[x×*·] ?10\^?(?=[-−+])|(?<=\d) ?[x×*·] ?10\^)")
_ALONE = re.compile(r"([-−+]?[\d.,][\d.,'’ ]*(?:[eE][-−+]?\d+)?) ?(.*)")
_MONTH = re.compile("jan|feb|mar|mrz|mär|apr|ma[iy]|jun|jul|aug|sept?|o[ck]t|nov|de[cz]", re.IGNORECASE)
_AND = re.compile(r"\s*\+\s*|\s+(?:&|and|plus)\s+")
_AROUND = " _-–,;:@="


class Part(NamedTuple):
    """A compound and its dose."""

    name: str
    dose: float | None = None
    unit: str | None = None

    def __str__(self) -> str:
        return self.name if self.dose is None else f"{self.name} {self.dose:.6g} {self.unit or ''}".strip()


def known_unit(text: str) -> tuple[str, float] | None:
    """Our spelling of a unit of dose, and the factor that converts to it. Letter case is ignored: `um` is µM."""
    word = re.sub(r"^(?:u(?=[mgl])|μ)", "µ", text.strip().lower()).replace(" / ", "/")
    if molar := _MOLAR.fullmatch(word):
        return MICROMOLAR, _PREFIXES[_SPELT.get(molar[1], molar[1])]
    word = re.sub(r"(?<=[gul]) ?[/_:-]? ?([mµμu]?l)$", r"/\1", word).replace("/ul", "/µl").replace("/μl", "/µl")
    if per := _PER.fullmatch(word):
        prefix, amount, per_prefix, per_amount = per.groups()
        spell = {"g": "g", "l": "L", "u": "U", "iu": "IU"}
        return f"{prefix.replace('mc', 'µ')}{spell[amount]}/{per_prefix}{spell[per_amount]}", 1.0
    word = "%" if re.fullmatch(r"% ?\(?[vw]/v\)?", word) else word
    return (_OTHER[word], 1.0) if word in _OTHER else None


@lru_cache(maxsize=2**12)
def typed_unit(text: str) -> str | None:
    """Our spelling of the molar unit in a cell, such as nM. None for µM and for anything else."""
    within = _WITHIN.search(text)
    unit, factor = known_unit(within[2] if within else text) or ("", 1.0)
    prefix = next(prefix for prefix, its_factor in _PREFIXES.items() if its_factor == factor)
    return f"{prefix}M" if unit == MICROMOLAR and factor != 1 else None


def convert(dose: float, unit: str | None) -> tuple[float, str | None]:
    """A molar dose in µM. Any other keeps its unit."""
    ours, factor = known_unit(unit or "") or (unit, 1.0)
    # Rounded, so that 0.01 mM and 10 µM are one dose.
    return float(f"{dose * factor:.9g}"), ours


def parse_dose(cell: str, *, mark: str | None = ".?", where: str = "") -> tuple[float, str | None] | None:
    """The number and the unit, unconverted, of a cell like `10`, `10uM` or `1e-5 M`. None if the cell is blank."""
    if is_missing(cell) and not cell.startswith("#"):
        return None
    match = _ALONE.fullmatch(_TIMES_TEN.sub("e", re.sub(r"^10\^", "1e", cell)))
    dose = parse_number(match[1], mark=mark, where=where) if match else None
    unit = match[2] if match else ""
    if (
        dose is None
        or _MONTH.fullmatch(unit)
        or not 0 <= dose < math.inf
        or not (known_unit(unit) or re.fullmatch(r"(?:[^\W\d]+(?:/\w+)?)?", unit))
    ):
        raise InputError(
            f'{where}: "{cell}" is not a dose. Write a number from 0 up, as in "10" or "10 µM". '
            "If a spreadsheet made a date of it, format the column as text and type it again."
        )
    return dose, unit or None


def numbers_within(text: str) -> list[str]:
    """The numbers of the doses in a text, for `decimal_mark`."""
    alone = _ALONE.fullmatch(text)
    return [match[1] for match in _WITHIN.finditer(text)] or ([alone[1]] if alone else [])


def split_dose(text: str, *, mark: str | None = ".", where: str = "") -> Part:
    """The name and the converted dose in `Rhosin 20 uM`, `PF573228_10uM` or `0.1% DMSO`.

    Digits are a dose only if they stand apart from the name and have a unit. Without exactly one, the text is the name.
    """
    found = list(_WITHIN.finditer(text))
    if len(found) != 1:
        return Part(text)
    match = found[0]
    dose = parse_number(re.sub("[p_]", ".", match[1]), mark=mark, where=where)
    if dose is None or math.isinf(dose):
        return Part(text)
    before, after = text[: match.start()].rstrip(), text[match.end() :].lstrip()
    if before.endswith(("(", "[")) and after.startswith((")", "]")):
        before, after = before[:-1], after[1:]
    # A final hyphen after a space is a dash; one that ends the name, as in "p53-/-", is part of it.
    before = before.rstrip(_AROUND) if match.start() == len(before) or before[-2:-1] == " " else before.rstrip(",;:@=")
    return Part(f"{before} {after.lstrip(_AROUND)}".strip(), *convert(dose, match[2]))


def split_parts(text: str, *, mark: str | None = ".", where: str = "") -> list[Part]:
    """The compounds in `A 10 uM + B 5 uM`. Text with no dose in it is one name, whatever it contains."""
    protected = re.sub(r"(?<=\d[eE])\+(?=\d)", "", text)
    parts = [split_dose(piece.strip(" _"), mark=mark, where=where) for piece in _AND.split(protected)]
    n_dosed = sum(part.dose is not None for part in parts)
    # "Ca2+ 1 mM" and "(+)-JQ1 1 µM" are single compounds.
    if len(parts) > 1 and all(part.name for part in parts) and (n_dosed > 1 or (n_dosed and " + " in text)):
        return parts
    spaced = [split_dose(piece, mark=mark, where=where) for piece in text.split(" + ")]
    return (
        spaced
        if all(p.name for p in spaced) and any(p.dose is not None for p in spaced)
        else [split_dose(text, mark=mark, where=where)]
    )
