"""Bruker's Nanoscope files: single ramps and force volumes. A text header is followed by a block for each channel."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.curve import (
    Curve,
    Kind,
    Segment,
    check_curve_size,
    even_segment,
    positive,
    reporting_damage,
)

SIGNATURES = (b"\\*Force file list", b"\\*File list", b"\\*EC File list")

_MAX_HEADER_BYTES = 2**19
_NUMBER = r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
_LENGTHS_M = {"nm": 1e-9, "~m": 1e-6, "um": 1e-6}
_MAX_DEFLECTION_V = 25.0
_FEWEST_PADDED = 8

Section = dict[str, str]


class Header:
    """The header's sections. Names and keys are in lower case, because versions differ in that."""

    def __init__(self, text: str) -> None:
        self._sections: list[tuple[str, Section]] = [("", {})]
        for line in text.lower().splitlines():
            line = line.strip('" \t')
            if line.startswith("\\*"):
                self._sections.append((line[2:], {}))
            elif line.startswith("\\"):
                key, _, value = line[1:].partition(": ")
                self._sections[-1][1].setdefault(key, value.strip())

    def sections(self, name: str) -> list[Section]:
        """Every section of this name."""
        return [section for each, section in self._sections if each == name]

    def get(self, *keys: str, section: str | None = None) -> str:
        """The first value under any of these keys, or an empty string."""
        searched = (entries for name, entries in self._sections if section in (None, name))
        return next((entries[key] for entries in searched for key in keys if key in entries), "")

    def number(self, *keys: str) -> float | None:
        """The value's last number, if that is above zero."""
        numbers = re.findall(_NUMBER, self.get(*keys))
        return positive(numbers[-1]) if numbers else None

    @property
    def spring_constant_n_m(self) -> float | None:
        """The cantilever's."""
        return self.number("spring constant")

    @property
    def sensitivity_m_v(self) -> float | None:
        """The deflection's. Exactly 1 nm/V is the placeholder of an uncalibrated detector."""
        sensitivity_nm_v = self.number("@sens. deflsens", "@sens. deflection")
        return None if sensitivity_nm_v in (None, 1) else sensitivity_nm_v * 1e-9

    @property
    def is_open_loop(self) -> bool:
        """Whether the header says that no sensor kept the piezo on its ramp."""
        said = {self.get("closed loop", section="ciao force list"), self.get("z closed loop")} - {""}
        return bool(said) and not said & {"enabled", "on"}

    def ramp_s(self, kind: Kind) -> float | None:
        """How long the whole ramp takes in this direction. Its size and its speed are both in volts."""
        size_v = self.number("@4:ramp size zsweep", "@4:ramp size")
        speed_v_s = self.number("forward vel." if kind == "approach" else "reverse vel.")
        if size_v and speed_v_s:
            return size_v / speed_v_s
        rate_hz = positive(self.get("scan rate", section="ciao force list"))
        return rate_hz and 0.5 / rate_hz


def ramp_segment(kind: Kind, height_m: np.ndarray, deflection: np.ndarray, *, interval_s: float) -> Segment:
    """One direction of a ramp, given from its deepest sample on.

    A ramp that its trigger cut short is padded to full length at its far end, with one value.
    """
    padded = int(np.argmax(deflection[::-1] != deflection[-1]))
    kept = len(deflection) - (padded if padded >= _FEWEST_PADDED else 0)
    height_m, deflection = height_m[:kept], deflection[:kept]
    if height_m[0] > height_m[-1]:
        height_m = -height_m
    order = slice(None, None, -1 if kind == "approach" else 1)
    return even_segment(kind, height_m[order], deflection[order], interval_s=interval_s)


class _Channel(NamedTuple):
    offset: int
    sample_type: np.dtype
    factor: float

    def read(self, file: BinaryIO, index: int, samples: int) -> np.ndarray:
        size = samples * self.sample_type.itemsize
        file.seek(self.offset + index * size)
        return np.frombuffer(file.read(size), self.sample_type, samples) * self.factor


def read_nanoscope(path: Path) -> Iterator[Curve]:
    """Each curve, a row of the force volume after another."""
    with path.open("rb") as file:
        with reporting_damage():
            ramps = _Ramps(file, size=path.stat().st_size)
        for index in range(ramps.columns * ramps.rows):
            try:
                with reporting_damage():
                    curve = ramps.curve(index)
            except InputError as error:
                curve = Curve("nanoscope", (), index, error=error)
            yield curve


class _Ramps:
    def __init__(self, file: BinaryIO, *, size: int) -> None:
        text, end, _ = file.read(_MAX_HEADER_BYTES).partition(b"\\*File list end")
        if not end:
            raise ValueError("its header is incomplete")
        self._file, self._size = file, size
        self._header = header = Header(text.decode("latin-1"))
        blocks = header.sections("ciao force image list")
        mode = header.get("operating mode")
        if not blocks or mode == "image":
            raise InputError(
                "The Nanoscope file holds an image or a PeakForce capture. Ramps and force volumes are read."
            )
        deflection = next((each for each in blocks if "deflection" in each["@4:image data"]), None)
        if deflection is None:
            raise InputError("The curve was saved without its Deflection Error channel.")
        sensor = next((each for each in blocks if "zsensor" in each["@4:image data"]), None)
        self.columns = self.rows = 1
        self._pitch_m: tuple[float, float] | None = None
        if mode == "force volume":
            self.columns, self.rows, self._pitch_m = self._grid()
        self._retract, self._approach = map(int, deflection["samps/line"].split())
        self._samples = self._approach + self._retract
        check_curve_size(samples=self._samples)

        self._deflection = self._aligned(self._channel(deflection))
        self._sensor = None
        if sensor is not None:
            shift = self._deflection.offset - int(deflection["data offset"])
            self._sensor = self._channel(sensor, scale=self._metres_per_volt("@sens. zsenssens"), shift=shift)
        ramp_v = header.number("@4:ramp size zsweep", "@4:ramp size")
        durations_s = header.ramp_s("approach"), header.ramp_s("retract")
        if ramp_v is None or durations_s[0] is None or durations_s[1] is None:
            raise ValueError("its ramp has no size or no speed")
        ramp_m = ramp_v * self._metres_per_volt("@sens. zsens", "@sens. zscan")
        self._ramp_m = np.concatenate([np.arange(n) * (ramp_m / n) for n in (self._approach, self._retract)])
        self._intervals_s = durations_s[0] / self._approach, durations_s[1] / self._retract
        self._blank = Curve(
            "nanoscope",
            (),
            force_unit="V",
            spring_constant_n_m=header.spring_constant_n_m,
            sensitivity_m_v=header.sensitivity_m_v,
            commanded_height=sensor is None and header.is_open_loop,
        )

    def curve(self, index: int) -> Curve:
        volts = self._deflection.read(self._file, index, self._samples)
        if np.abs(volts[0]) > _MAX_DEFLECTION_V:
            raise ValueError("its deflection is beyond any detector's range")
        height_m = self._sensor.read(self._file, index, self._samples) if self._sensor else self._ramp_m
        turn = self._approach
        segments = (
            ramp_segment("approach", height_m[:turn], volts[:turn], interval_s=self._intervals_s[0]),
            ramp_segment("retract", height_m[turn:], volts[turn:], interval_s=self._intervals_s[1]),
        )
        row, column = divmod(index, self.columns)
        place = self._pitch_m and ((column + 0.5) * self._pitch_m[0], (row + 0.5) * self._pitch_m[1])
        return replace(self._blank, segments=segments, index=index, position_m=place)

    def _grid(self) -> tuple[int, int, tuple[float, float]]:
        """The columns and rows of curves, and their spacing. The height image beside them may be finer."""
        image = self._header.sections("ciao image list")[0]
        columns = int(self._header.get("force/line"))
        rows = int(image["number of lines"]) * columns // int(image["samps/line"])
        *sides, unit = image["scan size"].split()
        return columns, rows, (float(sides[0]) * _LENGTHS_M[unit] / columns, float(sides[-1]) * _LENGTHS_M[unit] / rows)

    def _metres_per_volt(self, *keys: str) -> float:
        if (sensitivity_nm_v := self._header.number(*keys)) is None:
            raise InputError("The height is not calibrated in metres.", "no_calibration")
        return sensitivity_nm_v * 1e-9

    def _channel(self, block: Section, *, scale: float = 1.0, shift: int = 0) -> _Channel:
        # From version 9.2 on, samples have four bytes whatever `Bytes/pixel` says, so the block's length decides.
        offset, length = int(block["data offset"]), int(block["data length"])
        width = length / (self.columns * self.rows * self._samples)
        if width not in (2, 4):
            raise InputError(
                "The ramp has a recorded hold or a script, whose layout is not known. "
                "Export it from NanoScope Analysis as text."
            )
        if offset + length > self._size:
            raise ValueError("it is cut short")
        volts_per_count = re.findall(rf"\(({_NUMBER}) v/lsb\)", block["@4:z scale"])[0]
        return _Channel(offset + shift, np.dtype(f"<i{width:.0f}"), float(volts_per_count) * scale)

    def _aligned(self, channel: _Channel) -> _Channel:
        """A header that was edited as text grows by a few bytes, which would multiply every sample by 256 or more."""
        shifted = channel._replace(offset=channel.offset + (self._size - channel.offset) % channel.sample_type.itemsize)
        return min(channel, shifted, key=lambda each: np.abs(np.diff(each.read(self._file, 0, self._samples))).sum())
