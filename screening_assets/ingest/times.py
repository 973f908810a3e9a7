"""Time points, in hours."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise

from screening_assets.ingest.numbers import parse_number

HOURS = (
    dict.fromkeys(("ms", "msec", "millisecond"), 1 / 3.6e6)
    | dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1 / 3600)
    | dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 1 / 60)
    | dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 1.0)
    | dict.fromkeys(("d", "day", "days"), 24.0)
    | dict.fromkeys(("wk", "week", "weeks"), 168.0)
)
"""The length of each unit of time."""

_AMOUNT = r"(-?\d[\d.,]*)[ _]?([a-z]+)[ _]?"
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?")
_SAME_SCAN_H = 1.0


@lru_cache(maxsize=2**14)
def parse_hours(text: str, *, unit: str | None = None, mark: str | None = ".?", where: str = "") -> float | None:
    """The hours in `24h`, `1d 12h`, `Day 3`, `36:30` or a plain number of `unit`. None for any other text."""
    text = text.lower().strip()
    if (number := parse_number(text, mark=mark, where=where)) is not None:
        return round(number * HOURS[unit], 6) if unit else None
    if clock := _CLOCK.fullmatch(text):
        first, second, third = (int(part or 0) for part in clock.groups())
        leading = HOURS[unit] if unit and HOURS[unit] == 1 / 60 and clock[3] is None else 1
        return round((first + second / 60 + third / 3600) * leading, 6)
    text = re.sub(r"^(day|d|week|hour)[ _-]?(\d[\d.,]*)$", r"\2\1", text).removeprefix("t")
    hours = 0.0
    for amount, its_unit in re.findall(_AMOUNT, text):
        if its_unit not in HOURS or (number := parse_number(amount, mark=mark, where=where)) is None:
            return None
        hours += number * HOURS[its_unit]
    return round(hours, 6) if re.fullmatch(f"(?:{_AMOUNT})+", text) else None


@lru_cache(maxsize=2**14)
def date_hours(text: str) -> float | None:
    """An ISO date, with or without a time of day, in hours from a fixed origin."""
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 3600


def scan_starts(visits: Iterable[tuple[float, Hashable]]) -> dict[float, float]:
    """For each time at which a position was imaged, the time at which that scan of the plate began.

    A new scan begins when a position is visited again, or after a pause.
    """
    positions: dict[float, set[Hashable]] = defaultdict(set)
    for time_h, position in visits:
        positions[time_h].add(position)
    starts: dict[float, float] = {}
    seen: set[Hashable] = set()
    start = previous = -float("inf")
    for time_h in sorted(positions):
        if time_h - previous >= _SAME_SCAN_H or not seen.isdisjoint(positions[time_h]):
            start, seen = time_h, set()
        seen |= positions[time_h]
        starts[time_h], previous = start, time_h
    return starts


def to_the_minute(times_h: Collection[float]) -> dict[float, float]:
    """Clock readings without their seconds, so that plates share time points. Scans minutes apart keep them."""
    is_fast = any(later - earlier < 10 / 60 for earlier, later in pairwise(sorted(times_h)))
    return {time_h: round(time_h if is_fast else round(time_h * 60) / 60, 6) for time_h in times_h}


def scan_hours(scans: Iterable[int], interval_h: float | None) -> dict[int, float]:
    """The time of each numbered scan. With no interval, several scans keep their numbers, so that they stay apart."""
    numbers = sorted(set(scans))
    if interval_h is not None:
        return {number: round((number - numbers[0]) * interval_h, 6) for number in numbers}
    return {number: float(number) for number in numbers} if len(numbers) > 1 else {}
