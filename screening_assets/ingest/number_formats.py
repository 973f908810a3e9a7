"""A workbook's number as its format shows it, but with all its digits."""

import operator
import re

from screening_assets.ingest.doses import known_unit

_PART = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|[_*].|\[(?P<bracket>[^\]]*)\]|(?P<code>General|[eE][+-]|.)')
_CONDITION = re.compile(r"(<=|>=|<>|<|>|=) ?(-?[\d.]+(?:[eE][+-]?\d+)?)")
_COMPARE = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}


def number_text(value: float) -> str:
    """A stored number as text that no decimal mark can misread: 1.234 is written 1.2340."""
    text = f"{value:.15g}"
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def shown_number(value: float, style: str) -> str:
    """The number with the unit, per cent sign or leading zeros that a format such as `0.0" nM"` gives it."""
    parts = _section(value, style)
    codes = "".join(part["code"] or "" for part in parts)
    if set(codes) == {"0"} and len(codes) == len(parts):
        return number_text(value).zfill(len(codes))
    words = "".join(
        part["quoted"] or part["escaped"] or (part[0] if re.fullmatch(r"[^\W\d]|[%/ ]", part["code"] or "") else "")
        for part in parts
    ).strip()
    if not known_unit(words):
        return number_text(value)
    # A bare % multiplies by 100, and each comma after the last digit divides by 1,000.
    commas = re.search(r"[0#?](,+)[^0#?]*$", codes)
    scaled = value * 100 ** codes.count("%") / 1000 ** len(commas[1] if commas else "")
    return f"{number_text(scaled)}{'' if words == '%' else ' '}{words}"


def _section(value: float, style: str) -> list[re.Match[str]]:
    """The parts of the section that applies: the first whose condition holds, by default positive, negative, zero."""
    sections: list[list[re.Match[str]]] = [[]]
    for part in _PART.finditer(style):
        if part["code"] == ";":
            sections.append([])
        else:
            sections[-1].append(part)
    sections = sections[:3]
    conditions = [next(filter(None, (_CONDITION.fullmatch(p["bracket"] or "") for p in s)), None) for s in sections]
    by_sign = (value > 0 or (value == 0 and len(sections) < 3), value < 0)
    for section, condition, default in zip(sections[:-1], conditions, by_sign, strict=False):
        if _COMPARE[condition[1]](value, float(condition[2])) if condition else default:
            return section
    return sections[-1]
