"""NanoScope Analysis's text export: an optional header, and then a column for each channel, unit and direction."""

import re

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.curve import Curve, Kind, Segment, reporting_damage
from screening_assets.ingest.curves.nanoscope import Header, ramp_segment

SIGNATURE = re.compile(rb"\bDefl_[A-Za-z]+_Ex\b")

_FORCES = {"Defl_pN": ("N", 1e-12), "Defl_nN": ("N", 1e-9), "Defl_nm": ("m", 1e-9), "Defl_V": ("V", 1.0)}
_HEIGHTS = ("Height_Sensor_nm", "Calc_Ramp_nm")
_DIRECTIONS: dict[str, Kind] = {"Ex": "approach", "Rt": "retract"}

Columns = dict[str, np.ndarray]


def read_nanoscope_text(text: str) -> Curve:
    """The one curve of an export. Without a header, its columns in different units give the calibration."""
    with reporting_damage():
        lines = text.splitlines()
        top = next(number for number, line in enumerate(lines) if SIGNATURE.search(line.encode()))
        header, columns = Header("\n".join(lines[:top])), _columns(lines[top], lines[top + 1 :])
        approach = columns["Ex"]
        force, height = (next((name for name in names if name in approach), None) for names in (_FORCES, _HEIGHTS))
        if force is None or height is None:
            raise InputError("The export lacks the deflection or the height. Export it again with the ramp, in nm.")
        unit, factor = _FORCES[force]
        segments = tuple(
            _segment(kind, columns[direction], header, height=height, force=force, factor=factor)
            for direction, kind in _DIRECTIONS.items()
            if {force, height} <= set(columns[direction])
        )
        return Curve(
            "nanoscope_text",
            segments,
            force_unit=unit,
            spring_constant_n_m=header.spring_constant_n_m
            or (_ratio(approach, force, "Defl_nm") if unit == "N" else None),
            sensitivity_m_v=header.sensitivity_m_v or _ratio(approach, "Defl_nm", "Defl_V"),
            commanded_height=height == "Calc_Ramp_nm" and header.is_open_loop,
            timed="Time_s" in approach or header.ramp_s("approach") is not None,
        )


def _columns(heading: str, lines: list[str]) -> dict[str, Columns]:
    """Each direction's columns by name. One direction may end before the other, in empty cells."""
    delimiter = next((each for each in "\t;," if each in heading), None)
    names = [name.strip('" ') for name in heading.split(delimiter)]
    used = max(place for place, name in enumerate(names) if name) + 1
    # The software writes numbers in the computer's locale.
    rows = [(line if delimiter == "," else line.replace(",", ".")).split(delimiter) for line in lines if line.strip()]
    if len(rows) < 2:
        raise InputError("The file has a header but no curve. Copy or export it again.")
    if len(rows[-1]) < min(len(rows[0]), used) and len(rows[-1]) < len(rows[-2]):
        raise ValueError("its last line is incomplete")
    columns: dict[str, Columns] = {direction: {} for direction in _DIRECTIONS}
    for place, name in enumerate(names):
        if match := re.fullmatch(r"(\w+)_(Ex|Rt)(_nm)?", name):
            quantity, found = match[1] + (match[3] or ""), columns[match[2]]
            if quantity in (*_FORCES, *_HEIGHTS, "Time_s") and quantity not in found:
                cells = [row[place].strip('" ') if place < len(row) else "" for row in rows]
                while cells and not cells[-1]:
                    cells.pop()
                found[quantity] = np.array(cells, np.float64)
    return columns


def _segment(kind: Kind, columns: Columns, header: Header, *, height: str, force: str, factor: float) -> Segment:
    height_m, deflection = columns[height] * 1e-9, columns[force] * factor
    if len(height_m) != len(deflection) or not np.isfinite(height_m + deflection).all():
        raise ValueError("a row is incomplete")
    interval_s = (header.ramp_s(kind) or len(deflection)) / len(deflection)
    if "Time_s" in columns:
        interval_s = float(np.median(np.abs(np.diff(columns["Time_s"]))))
    # Versions differ in which end of the ramp comes first. The deep end is where the force is high.
    end = max(len(deflection) // 50, 1)
    if deflection[-end:].mean() > deflection[:end].mean():
        height_m, deflection = height_m[::-1], deflection[::-1]
    return ramp_segment(kind, height_m, deflection, interval_s=interval_s)


def _ratio(columns: Columns, above: str, below: str) -> float | None:
    """The factor between the deflection in two units, in SI."""
    if above not in columns or below not in columns or not np.ptp(columns[below]):
        return None
    return float(np.ptp(columns[above]) * _FORCES[above][1] / (np.ptp(columns[below]) * _FORCES[below][1])) or None
