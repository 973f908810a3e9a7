"""Which row of a plate map describes each file, or each group of rows in a table."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence

from screening_assets.errors import InputError
from screening_assets.ingest.images.masks import bare_name
from screening_assets.ingest.platemaps.entries import Entry
from screening_assets.ingest.text import clean

_NEAR_H = 1.0
_DESCRIBING = ("names", "doses", "role", "group", "versus", "time_h", "dish", "specimen", "experiment", "well")


def match_rows(rows: Sequence[Entry], sources: Sequence[Entry]) -> list[list[int]]:
    """For each source, the positions of the map's rows that describe it: by its file, or else by its well."""
    exact: dict[str, list[int]] = defaultdict(list)
    globs = []
    by_well: dict[str, list[int]] = defaultdict(list)
    for position, row in enumerate(rows):
        if row.file:
            exact[row.file.casefold().strip("/")].append(position)
            if re.search(r"[*?\[]", row.file):
                globs.append((position, re.compile(fnmatch.translate(row.file.casefold())).match))

    def by_file(file: str) -> list[int]:
        file = clean(file)
        forms = _forms(file.casefold())
        named = next((exact[form] for form in forms if form in exact), [])
        parts = file.casefold().split("/")
        inside = [at for depth in range(1, len(parts)) for at in exact.get("/".join(parts[:depth]), [])]
        return named or [at for at, matches in globs if any(map(matches, forms))] + inside

    found = [by_file(source.file) if exact and source.file else [] for source in sources]
    # Where a map has both, its wells count for the files that it does not list only if it lists none.
    has_files = any(found)
    for position, row in enumerate(rows):
        if row.well and not (row.file and has_files):
            by_well[row.well].append(position)
    return [
        _at_time(rows, positions or by_well.get(source.well or "", []), source)
        for source, positions in zip(sources, found, strict=True)
    ]


def _forms(file: str) -> list[str]:
    """The ways in which a map may write a file, the most exact first."""
    bare = bare_name(file)
    forms = [
        file,
        re.sub(r"(?:^|(?<=/))(?:images|masks)/", "", file),
        file.rpartition("/")[2],
        bare,
        bare.rpartition("/")[2],
    ]
    if "mask" in file:
        forms += [form + suffix for form in forms[3:] for suffix in (".tif", ".tiff", ".png", ".jpg")]
    return list(dict.fromkeys(forms))


def _at_time(rows: Sequence[Entry], positions: list[int], source: Entry) -> list[int]:
    """Where a map has a row for each time point, the one for this source's."""
    times = {time_h for at in positions if (time_h := rows[at].time_h) is not None}
    if len(times) < 2 or (time := source.time_h) is None:
        return positions
    nearest = min(sorted(times), key=lambda time_h: abs(time_h - time))
    return [at for at in positions if rows[at].time_h in (None, nearest)] if abs(nearest - time) <= _NEAR_H else []


def merge_rows(rows: Sequence[Entry], *, what: str) -> Entry:
    """One entry from the rows that match a source. Globs may each give different columns, but may not disagree."""
    merged = rows[0]
    for row in rows[1:]:
        for column in _DESCRIBING:
            first, second = getattr(merged, column), getattr(row, column)
            is_same_key = (row.well, row.file) == (merged.well, merged.file) and column != "time_h"
            if (
                first not in (None, ())
                and second not in (None, ())
                and not is_same_key
                and str(first).casefold() != str(second).casefold()
            ):
                remedy = (
                    "Nothing else tells its time: set `pattern`, or keep one of the two rows."
                    if column == "time_h"
                    else "Change them so that only one matches."
                )
                label = {"names": "treatment", "doses": "dose"}.get(column, column)
                raise InputError(f"{both_places(merged, row)}: both match {what}, and they differ in {label}. {remedy}")
        merged = merged.over(row)
    return merged.but(place=rows[0].place)


def both_places(first: Entry, second: Entry) -> str:
    """Two rows of one file, as in `platemap.csv, rows 14 and 38`."""
    file, _, one = first.place.rpartition(", ")
    other = second.place.rpartition(", ")[2]
    if re.fullmatch(r"row \d+row \d+", one + other):
        return f"{file}, rows {one[4:]} and {other[4:]}"
    return f"{file}, {one} and {other}"
