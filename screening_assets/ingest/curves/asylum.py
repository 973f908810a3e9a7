"""Asylum Research's force curves: Igor binary waves of version 5 (WaveMetrics' technical note 3), with a column per
channel and the settings in the wave's note.
"""

import struct
from itertools import pairwise

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.columns import Run, split_segments
from screening_assets.ingest.curves.curve import Curve, Kind, position, positive, reporting_damage

_FILE_HEADER_BYTES, _WAVE_HEADER_BYTES, _LABEL_BYTES = 64, 320, 32
_SAMPLE_TYPES = {2: "f4", 4: "f8"}
_FORCES = {"Defl": "m", "Deflection": "m", "Force": "N", "DeflV": "V"}
_SENSORS = ("ZSnsr", "ZSensor", "LVDT")
_KINDS: dict[float, Kind] = {1: "approach", 0: "pause", -1: "retract"}


def read_asylum(content: bytes) -> Curve:
    """The one curve of a file."""
    with reporting_damage():
        columns, note, interval_s = _read_wave(content)
        force = next((name for name in _FORCES if name in columns), None)
        height = next((name for name in (*_SENSORS, "Raw") if name in columns), None)
        if force is None or height is None:
            raise InputError("The Igor wave is no force curve: it lacks the column Defl, or both ZSnsr and Raw.")
        time_s = columns.get("Time", np.arange(len(columns[force])) * interval_s)
        return Curve(
            "asylum",
            split_segments(time_s, -columns[height], columns[force], _runs(note, len(time_s))),
            force_unit=_FORCES[force],
            spring_constant_n_m=positive(note.get("SpringConstant")),
            sensitivity_m_v=positive(note.get("InvOLS")),
            position_m=position(note.get("XLVDT"), note.get("YLVDT")),
            commanded_height=height not in _SENSORS,
        )


def _read_wave(content: bytes) -> tuple[dict[str, np.ndarray], dict[str, str], float]:
    """The columns by their labels, the note's entries, and the time between rows."""
    order = "<" if content[0] else ">"
    version, _, wave_bytes, formula_bytes, note_bytes, *sizes = struct.unpack_from(f"{order}2h12i", content)
    if version != 5:
        raise ValueError("it is no Igor wave of version 5")
    unit_bytes, (row_label_bytes, column_label_bytes) = sum(sizes[:5]), sizes[5:7]
    kind, rows, width, layers, _, interval_s = struct.unpack_from(f"{order}16xh50x4id", content, _FILE_HEADER_BYTES)
    if layers or not width:
        raise InputError("The Igor wave holds an image or a single channel, and no force curve.")
    values = np.frombuffer(content, order + _SAMPLE_TYPES[kind], rows * width, _FILE_HEADER_BYTES + _WAVE_HEADER_BYTES)
    note_at = _FILE_HEADER_BYTES + wave_bytes + formula_bytes
    labels_at = note_at + note_bytes + unit_bytes + row_label_bytes
    # The first label names the dimension itself.
    labels = np.frombuffer(content, f"S{_LABEL_BYTES}", column_label_bytes // _LABEL_BYTES, labels_at)[1:]
    names = [label.partition(b"\0")[0].decode("latin-1") for label in labels]
    lines = (line.partition(":") for line in content[note_at : note_at + note_bytes].decode("latin-1").split("\r"))
    note = {key.strip(): value.strip() for key, _, value in lines}
    return dict(zip(names, values.reshape(width, rows).astype(np.float64), strict=False)), note, interval_s


def _runs(note: dict[str, str], samples: int) -> list[Run] | None:
    """`Indexes` has the last row of each segment and `Direction` its kind, both after an entry for the start."""
    lasts, directions = (
        [float(n) for n in note.get(key, "").split(",") if n.strip()] for key in ("Indexes", "Direction")
    )
    if len(lasts) < 2 or len(lasts) != len(directions):
        return None
    firsts = [0, *(min(int(last) + 1, samples) for last in lasts[1:-1]), samples]
    return [
        (_KINDS.get(direction, "modulation"), first)
        for direction, (first, stop) in zip(directions[1:], pairwise(firsts), strict=True)
        if first < stop
    ]
