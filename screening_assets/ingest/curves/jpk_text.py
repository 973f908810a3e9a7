"""JPK's text export: for each segment, a block of `# key: value` lines and then rows of numbers."""

import io
import re
from functools import partial

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.curve import (
    Curve,
    Kind,
    Samples,
    Segment,
    check_curve_size,
    mark_holds,
    position,
    positive,
    reporting_damage,
)
from screening_assets.ingest.curves.jpk_zip import HEIGHT_CHANNELS, MAX_HEADER_BYTES, segment_kind

SIGNATURE = b"# TEXT EXPORT"

_FIRST_ROW = re.compile(rb"\n[^#\r\n]")
_PLANNED_STYLE = re.compile(r"force-settings\.segment\.(\d+)\.style")
_SENSORS = HEIGHT_CHANNELS[:-1]
_HEIGHTS = (*_SENSORS, *(f"smoothed{name[0].upper()}{name[1:]}" for name in _SENSORS), "height")
_ENTRY = re.compile(r"^# ([^:\n]+): ?(.*)", re.MULTILINE)


def read_jpk_text(content: bytes) -> Curve:
    """The one curve of an export, given as UTF-8."""
    segments: list[Segment] = []
    header: dict[str, str] = {}
    start = 0
    with reporting_damage():
        if not content.endswith(b"\n"):
            raise ValueError("its last line is incomplete")
        while first_row := _FIRST_ROW.search(content, start, start + MAX_HEADER_BYTES):
            entries = _ENTRY.findall(content[start : first_row.start()].decode())
            header |= {key: value.strip() for key, value in entries}
            start = content.find(b"\n#", first_row.end()) + 1 or len(content)
            kind = _kind(header, segments[-1].kind if segments else None)
            segments.append(_segment(kind, header, content[first_row.start() + 1 : start].rstrip()))
            check_curve_size(segments=len(segments))
        if not segments or (segments[-1].kind != "retract" and _plans_retract(header)):
            raise ValueError("it ends before the retract")
        return Curve(
            "jpk_text",
            mark_holds(segments),
            force_unit=_units(header)["vDeflection"],
            spring_constant_n_m=positive(header.get("springConstant")),
            sensitivity_m_v=positive(header.get("sensitivity")),
            position_m=position(header.get("xPosition"), header.get("yPosition")),
            commanded_height=_height_column(_units(header)) == "height",
        )


def _plans_retract(header: dict[str, str]) -> bool:
    """Whether the protocol goes on to a retract after this header's segment."""
    if "force-settings.segments.size" not in header:
        return True
    retracts = (_PLANNED_STYLE.fullmatch(key) for key, value in header.items() if value == "retract")
    return any(match and int(match[1]) > int(header["segmentIndex"]) for match in retracts)


def _kind(header: dict[str, str], previous: Kind | None) -> Kind:
    style = header["segment"]
    if not style.startswith("pause"):
        return segment_kind(style)
    place = "z-end" if previous == "approach" else "z-start"
    planned = header.get(f"force-settings.segment.{header.get('segmentIndex')}.type", "")
    if planned.endswith("pause"):
        return segment_kind(planned)
    return segment_kind(header.get(f"force-settings.{place}-pause-option.type", "constant-height"))


def _units(header: dict[str, str]) -> dict[str, str]:
    return dict(zip(header["columns"].split(), header["units"].split(), strict=True))


def _height_column(units: dict[str, str]) -> str | None:
    return next((name for name in _HEIGHTS if units.get(name) == "m"), None)


def _segment(kind: Kind, header: dict[str, str], rows: bytes) -> Segment:
    units = _units(header)
    height = _height_column(units)
    clock = next((name for name in ("time", "seriesTime") if units.get(name) == "s"), None)
    if height is None or clock is None or units.get("vDeflection") not in ("N", "m", "V"):
        raise InputError("The export lacks the time, the height in m or vDeflection. Export it again with all three.")
    columns = [list(units).index(name) for name in (clock, height, "vDeflection")]
    samples = rows.count(b"\n") + 1
    ends = [row.split() for row in (rows[:4096].partition(b"\n")[0], rows[-4096:].rpartition(b"\n")[2])]
    if any(len(row) != len(units) for row in ends):
        raise ValueError("a row is incomplete")
    first_s, last_s = (float(row[columns[0]]) for row in ends)
    step_s = (last_s - first_s) / max(samples - 1, 1)
    return Segment(kind, samples, step_s * samples, partial(_samples, rows, columns, first_s - step_s / 2))


def _samples(rows: bytes, columns: list[int], start_s: float) -> Samples:
    with reporting_damage():
        time_s, height_m, force = np.loadtxt(io.BytesIO(rows), usecols=columns, ndmin=2, comments=None).T.copy()
        if (np.diff(time_s) < 0).any():
            raise ValueError("its rows are out of order")
    return Samples(time_s - start_s, height_m, force)
