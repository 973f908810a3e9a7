"""A force curve, whichever instrument wrote it, and the limits on its size."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.text import decoding

MAX_TEXT_BYTES = 128 * 2**20
MAX_SAMPLES = 10_000_000
MAX_SEGMENTS = 1_000

Kind = Literal["approach", "hold", "pause", "creep", "retract", "modulation"]


class Samples(NamedTuple):
    """One segment's data. Time counts from the segment's start, and the height falls towards the sample."""

    time_s: np.ndarray
    height_m: np.ndarray
    force: np.ndarray
    """In the curve's `force_unit`."""


class Segment(NamedTuple):
    """One stage of a curve. `decode` is put off because most fits need only some of the stages."""

    kind: Kind
    samples: int
    duration_s: float
    decode: Callable[[], Samples]


@dataclass(frozen=True)
class Curve:
    """One force curve. A damaged curve of a map has an `error` and no segments, so that the others can be read."""

    format: str
    segments: tuple[Segment, ...]
    index: int = 0
    force_unit: str = "N"
    """N; or m or V, where the file lacks the spring constant or the sensitivity too."""
    spring_constant_n_m: float | None = None
    sensitivity_m_v: float | None = None
    tip_radius_m: float | None = None
    position_m: tuple[float, float] | None = None
    """Where on the sample it was taken."""
    commanded_height: bool = False
    """Whether the height is only what the piezo was asked for, which may be far from what it did."""
    timed: bool = True
    """False where the file gives no times, and the samples are numbered instead."""
    error: InputError | None = None

    def calibrated(
        self, *, spring_constant_n_m: float | None, sensitivity_m_v: float | None, override: bool = False
    ) -> "Curve":
        """The curve in newtons, or as near as its calibration goes. The given values fill gaps, or `override`."""
        unit, factor, sensitivity, spring = self.force_unit, 1.0, self.sensitivity_m_v, self.spring_constant_n_m
        if override and sensitivity and sensitivity_m_v:
            factor, sensitivity = sensitivity_m_v / sensitivity if unit != "V" else 1.0, sensitivity_m_v
        if override and spring and spring_constant_n_m:
            factor, spring = factor * (spring_constant_n_m / spring if unit == "N" else 1.0), spring_constant_n_m
        spring = spring or spring_constant_n_m
        if unit == "V" and (sensitivity := sensitivity or sensitivity_m_v):
            unit, factor = "m", sensitivity
        if unit == "m" and spring:
            unit, factor = "N", factor * spring
        segments = self.segments
        if factor != 1:
            segments = tuple(each._replace(decode=partial(_scaled, each.decode, factor)) for each in segments)
        return replace(
            self, segments=segments, force_unit=unit, spring_constant_n_m=spring, sensitivity_m_v=sensitivity
        )


def _scaled(decode: Callable[[], Samples], factor: float) -> Samples:
    samples = decode()
    return samples._replace(force=samples.force * factor)


def even_segment(kind: Kind, height_m: np.ndarray, force: np.ndarray, *, interval_s: float) -> Segment:
    """A segment of samples that were taken at a constant rate."""
    samples = Samples(np.arange(0.5, len(force)) * interval_s, height_m, force)
    return Segment(kind, len(force), len(force) * interval_s, lambda: samples)


def mark_holds(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """The segments that have samples, with each pause that comes straight after an approach named a hold."""
    check_curve_size(samples=sum(segment.samples for segment in segments), segments=len(segments))
    marked: list[Segment] = []
    for segment in segments:
        if segment.samples:
            is_hold = segment.kind == "pause" and marked and marked[-1].kind == "approach"
            marked.append(segment._replace(kind="hold") if is_hold else segment)
    return tuple(marked)


def check_curve_size(*, samples: int = 0, segments: int = 0) -> None:
    """Refuse a curve that is past the limits."""
    for count, limit, what in ((samples, MAX_SAMPLES, "samples"), (segments, MAX_SEGMENTS, "segments")):
        if count > limit:
            raise InputError(f"The curve has {count:,} {what}, and the limit is {limit:,}.", "too_large")


def reporting_damage() -> AbstractContextManager[None]:
    """Turn whatever goes wrong in the block, but for a fault of the disk, into the error for a damaged file."""
    return decoding("The file", "a force curve")


def positive(text: str | None) -> float | None:
    """A header's number, or None where it is absent or a placeholder such as 0 or NaN."""
    value = float(text) if text else 0.0
    return value if 0 < value < np.inf else None


def position(x: str | None, y: str | None, *, unit_m: float = 1.0) -> tuple[float, float] | None:
    """A header's two coordinates in metres, or None where either is absent or a placeholder."""
    place = float(x or "nan") * unit_m, float(y or "nan") * unit_m
    return place if abs(place[0]) + abs(place[1]) < 1 else None
