"""Conditions, numbers and users' text as they are written in figures and in the report."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from screening_assets.ingest.doses import MICROMOLAR
from screening_assets.stats import words

DASH = "–"


def one_line(text: object, *, width: int = 48) -> str:
    """Text without line breaks or control characters, shortened in the middle to `width`."""
    line = "".join(filter(str.isprintable, " ".join(str(text).split())))
    return line if len(line) <= width else f"{line[: width * 2 // 3]}…{line[-(width - width * 2 // 3 - 1) :]}"


def capital(text: str) -> str:
    """With a capital first letter, unless that is a symbol such as τ."""
    return text[:1].upper() + text[1:] if text[:1].isascii() else text


def number(value: float | None, digits: int = 3) -> str:
    """To significant digits, or a dash."""
    return DASH if value is None or not math.isfinite(value) else words.number(value, digits)


def p_value(value: float | None) -> str:
    """A p- or q-value, as journals print it."""
    return "< 0.0001" if value is not None and value < 1e-4 else number(value, 2)


def q_statement(q_value: float | None) -> str | None:
    """Such as `q = 0.03`."""
    return None if q_value is None else f"q = {p_value(q_value)}".replace("= <", "<")


def signed(value: float | None) -> str:
    """A change, with its sign and at least two digits."""
    if value is None or not math.isfinite(value):
        return DASH
    return f"{value:+,.{0 if abs(value) >= 9.95 else 1}f}".replace("-", "−")


def time_label(time_h: float) -> str:
    """A time point, in hours."""
    return f"{time_h:.4g} h"


def dose_label(dose: float, unit: str | None) -> str:
    """A dose with its unit. A very small one is in nM, to spare the zeros."""
    if unit == MICROMOLAR and dose < 0.001:
        dose, unit = 1000 * dose, "nM"
    return f"{number(dose, 4)} {unit or ''}".strip()


def condition_name(row: Mapping[str, Any] | pd.Series, *, treatment: bool = True) -> str:
    """A condition in words, such as `AR-97Q: DHT 10 µM, 48 h`, from whichever of its columns `row` has."""

    def given(column: str) -> bool:
        return (value := row.get(column)) is not None and value == value

    parts = [one_line(row["treatment"])] if treatment and given("treatment") else []
    if given("dose") and row["dose"] > 0:
        parts.append(dose_label(row["dose"], row["unit"] if given("unit") else None))
    name = ", ".join(filter(None, [" ".join(parts), time_label(row["time_h"]) if given("time_h") else ""]))
    return ": ".join(filter(None, [one_line(row["group"]) if given("group") else "", name]))
