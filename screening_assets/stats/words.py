"""Numbers, doses and changes as a biologist would write them."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from screening_assets.ingest.doses import MICROMOLAR, known_unit

_PLURALS = {"dish": "dishes"}


def number(value: float, digits: int = 3) -> str:
    """Rounded to significant digits, with commas between the thousands and a true minus sign."""
    rounded = float(f"{value:.{digits}g}")
    plain = rounded == 0 or 1e-4 <= abs(rounded) < 1e9
    return (f"{rounded:,.10f}".rstrip("0").rstrip(".") if plain else f"{rounded:.{digits}g}").replace("-", "−")


def counted(count: int, noun: str) -> str:
    """As in "1 well" and "3 dishes"."""
    return f"{count:,} {noun if count == 1 else _PLURALS.get(noun, noun + 's')}"


def dose_text(dose: float, unit: str | None, typed: str | None = None, *, digits: int = 6) -> str:
    """A stored dose with its unit. A molar one is given in the unit that was `typed`, where that is known."""
    if unit == MICROMOLAR and isinstance(typed, str) and (known := known_unit(typed)) and known[0] == unit:
        dose, unit = dose / known[1], typed
    return number(dose, digits) + ("" if pd.isna(unit) else unit if unit == "%" else f" {unit}")


def _percents(values: list[float], *, sign: str = "+") -> list[str]:
    """A change and its limits, with a decimal where whole numbers would hide a small change or a small remnant."""
    digits = int(0 < abs(values[0]) < 3 or 98 < -values[0] < 100)
    texts = [f"{value:{sign}z,.{digits}f}".replace("-", "−") for value in values]
    return [text if text.strip("+0.") else "0" for text in texts]


def describe_change(change: Mapping[str, Any]) -> str:
    """A row of the changes, as in "area −68% (−72 to −63), 56,000 µm² against 177,000"."""
    treated, control, percent = change["treated"], change["control"], change["change_percent"]
    is_share, unit = change["transform"] == "share", change["measurement_unit"]
    digits = next((digits for digits in (3, 4) if number(treated, digits) != number(control, digits)), 3)
    levels = [f"{level:.0%}" if is_share else number(level, digits) for level in (treated, control)]
    if not pd.isna(unit):
        levels = [f"{level}%" for level in levels] if unit == "%" else [f"{levels[0]} {unit}", levels[1]]
    words = "" if pd.isna(change["wording"]) else change["wording"].split("|")[int(treated < control)]
    against, ends = " against ".join(levels), [change["change_low"], change["change_high"]]
    if words and "{percent}" not in words and "{fold}" not in words:
        return words.replace("{treated}", levels[0]).replace("{control}", levels[1])
    if math.isnan(percent):
        return f"{change['measurement']} {against}"
    if "{fold}" in words:
        fold, *limits = (number(1 + each / 100, 3 if abs(percent) < 10 else 2) for each in (percent, *ends))
        said = words.replace("{fold}", fold)
    elif words:
        size, *limits = _percents([abs(percent), *sorted(math.copysign(1, percent) * end for end in ends)], sign="")
        said = words.replace("{percent}", f"{size}%")
    else:
        size, *limits = _percents([percent, *ends])
        said = f"{change['measurement']} {size}%"
    interval = f" ({limits[0]} to {limits[1]})" if all(abs(end) < 1e6 for end in ends) else ""
    return f"{said}{interval}, {against}"


def describe_potency(fit: Mapping[str, Any], typed: str | None = None) -> str | None:
    """A row of the dose-response fits, as in "EC50 of area 1.1 µM (0.9 to 1.3), IC50 1.4 µM". None without either."""

    def dose(name: str) -> str:
        return dose_text(fit[name], fit["unit"], typed, digits=2)

    found: list[tuple[str, str]] = []
    for name in ("ec50", "ic50"):
        low, high = (None if pd.isna(fit[f"{name}_{end}"]) else dose(f"{name}_{end}") for end in ("low", "high"))
        if not pd.isna(fit[name]):
            interval = f" ({low.split()[0]} to {high.split()[0]})" if low and high and not found else ""
            found.append((name, dose(name) + interval))
    if not found and not (pd.isna(fit["ec50_low"]) and pd.isna(fit["ec50_high"])):
        found.append(
            ("ec50", f"above {dose('ec50_low')}" if pd.isna(fit["ec50_high"]) else f"below {dose('ec50_high')}")
        )
    what = fit["fitted_readout"].replace("_", " ") if pd.isna(fit["measurement"]) else fit["measurement"]
    what += "" if pd.isna(fit["starts_from"]) else f", on top of {fit['starts_from']},"
    return (
        ", ".join(f"{name.upper()}{f' of {what}' * (not at)} {text}" for at, (name, text) in enumerate(found)) or None
    )
