"""A force curve, whichever instrument wrote it, and the limits on its size."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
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
    tip_radius_m: float | None = None
    error: InputError | None = None

    def with_spring_constant(self, spring_constant_n_m: float | None) -> "Curve":
        """The curve with this spring constant, unless it has its own."""
        if spring_constant_n_m is None or self.spring_constant_n_m is not None:
            return self
        if self.force_unit != "m":
            return replace(self, spring_constant_n_m=spring_constant_n_m)

        def in_newtons(segment: Segment) -> Segment:
            def decode() -> Samples:
                samples = segment.decode()
                return samples._replace(force=samples.force * spring_constant_n_m)

            return segment._replace(decode=decode)

        segments = tuple(map(in_newtons, self.segments))
        return replace(self, segments=segments, force_unit="N", spring_constant_n_m=spring_constant_n_m)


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
