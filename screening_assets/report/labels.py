"""Conditions and users' text as they are written in figures and in the report."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.ft2font import FT2Font

FONT_FILE = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"
_GLYPHS = frozenset(FT2Font(FONT_FILE).get_charmap())


def printable(text: object, *, width: int = 32) -> str:
    """Text on one line, shortened in the middle to `width`, with a mark for each letter that the font lacks."""
    line = "".join(letter if ord(letter) in _GLYPHS else "□" for letter in " ".join(str(text).split()))
    return line if len(line) <= width else f"{line[: width * 2 // 3]}…{line[-(width - width * 2 // 3 - 1) :]}"


def plain(text: object, *, width: int = 32) -> str:
    """Users' text as a matplotlib label: never read as mathematics, nor hidden from a legend by a leading `_`."""
    label = printable(text, width=width).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def time_label(time_h: float) -> str:
    """A time point, in hours."""
    return f"{time_h:.4g} h"


def condition_name(row: Mapping[str, Any] | pd.Series, *, treatment: bool = True) -> str:
    """A condition in words, such as `AR-97Q: DHT 10 µM, 48 h`, from whichever of its columns `row` has."""

    def given(column: str) -> bool:
        return not pd.isna(row.get(column))

    words = [row["treatment"]] if treatment and given("treatment") else []
    if given("dose"):
        words += [f"{row['dose']:g}", row["unit"]] if given("unit") else [f"{row['dose']:g}"]
    name = ", ".join(filter(None, [" ".join(words), time_label(row["time_h"]) if given("time_h") else ""]))
    return ": ".join(filter(None, [row["group"] if given("group") else "", name]))


def condition_label(row: Mapping[str, Any] | pd.Series, *, width: int = 40) -> str:
    """`condition_name` as a matplotlib label."""
    return plain(condition_name(row), width=width)
