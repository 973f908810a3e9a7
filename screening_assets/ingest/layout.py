"""What each of a plate's files, or each group of rows in its table, was treated with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from screening_assets.errors import InputError, some
from screening_assets.ingest.confounders import find_confounders
from screening_assets.ingest.images.choosing import NO_CHANNELS
from screening_assets.ingest.images.items import open_images
from screening_assets.ingest.images.replicates import find_strays
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import Columns
from screening_assets.ingest.platemaps.conditions import COMBINATION, settle
from screening_assets.ingest.platemaps.entries import Entry
from screening_assets.ingest.platemaps.matching import match_rows, merge_rows
from screening_assets.ingest.platemaps.platemap import read_plate_map
from screening_assets.ingest.problems import check_columns, check_repeats, lesser_problems, source_status, why_no_match
from screening_assets.ingest.sources import Sources, check_vessels, doubt_wells, read_sources

_COLUMNS = (
    "file",
    "well",
    "treatment",
    "dose",
    "unit",
    "role",
    "group",
    "versus",
    "time_h",
    "dish",
    "specimen",
    "experiment",
)


@dataclass(frozen=True)
class Layout:
    """A plate as it was understood."""

    plate_map: pd.DataFrame
    """A row per mapped well or file."""
    sources: pd.DataFrame
    """A row per file, or per group of a table's rows, with its map columns, `status` and `reason`."""
    problems: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()
    """Carried columns that vary within a condition and look like experimental factors."""
    convention: str = "none"
    """How the file names were read."""
    origin: str = ""
    """Where the treatments came from."""
    columns: Columns = field(default_factory=dict)
    """The headers that our columns were read from."""
    features: tuple[str, ...] = ()
    """The columns in use of a supplied table."""
    notes: tuple[str, ...] = ()
    """Choices that were made and need no remedy."""


def read_layout(
    listing: Listing, *, plate: str, options: ReadOptions, known: Sequence[str] | None, outside_map: Path | None
) -> Layout:
    """Join a plate's files or feature table to its map. No source is lost: one that the map lacks is `unmapped`."""
    listing = open_images(listing)
    sources = read_sources(listing, plate=plate, options=options, known=known, mapped=bool(outside_map or listing.maps))
    plate_map = read_plate_map(listing, outside_map, plates=[plate, *sources.plate_names], options=options)
    check_columns(plate, plate_map, sources, options)
    rows = plate_map.entries if plate_map else []
    matches = match_rows(rows, sources.entries)
    if plate_map and sources.entries and not any(matches):
        raise InputError(why_no_match(plate_map, sources))
    problems = [*sources.problems, *(plate_map.problems if plate_map else [])]
    check_vessels(sources, [not (found and rows[found[0]].file) for found in matches], plate=plate)

    joined = _join(rows, matches, sources, has_map=plate_map is not None)
    if not any(row.well for row in rows) and not sources.columns.keys() & {"well", "row"}:
        joined = doubt_wells(sources, joined)
    settled = settle([*rows, *filter(None, joined)], options=options)
    check_repeats(rows, settled)
    records = []
    for key, own, entry in zip(sources.keys, sources.entries, joined, strict=True):
        record = {"time_h": own.time_h} if entry is None else settled[entry]
        status, reason = sources.left_out.get(key) or source_status(own, entry, record, sources, plate_map)
        records.append(
            record | {"source": key, "file": own.file, "well": (entry or own).well, "status": status, "reason": reason}
        )
    if listing.kind == "images" and listing.entry != "table":
        problems += _set_aside_unclear(records, sources, plate=plate, options=options)

    used = {position for found in matches for position in found}
    mapped = _map_records(rows, matches, used, records, settled) if plate_map else _own_map(records)
    carried = list(dict.fromkeys(key for record in settled.values() for key in record if key not in _COLUMNS))
    frame = _frame(records, ["source", *_COLUMNS, "status", "reason", *carried])
    unused = [row for at, row in enumerate(rows) if at not in used and settled[row]["role"] not in (None, "blank")]
    return Layout(
        plate_map=_frame(mapped, [*_COLUMNS, *carried]),
        sources=frame,
        problems=(*problems, *lesser_problems(frame, unused if sources.entries else [])),
        confounders=find_confounders(frame, [header for header in carried if header != COMBINATION]),
        convention=sources.convention,
        origin=plate_map.origin if plate_map else _own_origin(sources, options),
        columns=sources.columns | (plate_map.columns if plate_map else {}),
        features=sources.features,
        notes=(*sources.notes, *(plate_map.notes if plate_map else [])),
    )


def _set_aside_unclear(
    records: Sequence[dict[str, Any]], sources: Sources, *, plate: str, options: ReadOptions
) -> list[str]:
    """Keep images that are not known to be replicates from being pooled, and return the problems to report."""
    pools = defaultdict(list)
    for record in records:
        if record["status"] == "ok":
            pools[record["well"], *(record[column] for column in _COLUMNS[2:])].append(sources.names[record["source"]])
    strays = find_strays(
        [(key[0], names) for key, names in pools.items()], plate=plate, trust_words=options.channel == NO_CHANNELS
    )
    for record in records:
        if record["source"] in strays:
            record["status"], record["reason"] = "unclear_name", strays[record["source"]]
    return [f"Left out: {some(strays)}. {next(iter(strays.values()))}"] if strays else []


def _own_origin(sources: Sources, options: ReadOptions) -> str:
    if "treatment" in sources.columns:
        return "the table's own columns"
    if any(entry.names for entry in sources.entries):
        return "the names of files and subfolders" if options.pattern else "the subfolders"
    return "`defaults`" if "treatment" in options.defaults else ""


def _join(
    rows: Sequence[Entry], matches: Sequence[list[int]], sources: Sources, *, has_map: bool
) -> list[Entry | None]:
    """Each source's map row, filled in from what the source tells of itself. None where the map lacks it."""
    times: dict[tuple[int, ...], set[float | None]] = defaultdict(set)
    for own, found in zip(sources.entries, matches, strict=True):
        times[tuple(found)].add(own.time_h)
    joined: dict[tuple[tuple[int, ...], Entry], Entry | None] = {}
    result = []
    for key, own, found in zip(sources.keys, sources.entries, matches, strict=True):
        pair = (tuple(found), own.but(file=None))
        if pair not in joined and found:
            row = merge_rows([rows[position] for position in found], what=key)
            # One time in the map cannot stand for a whole time-lapse.
            row = row.but(time_h=None) if len(times[pair[0]] - {None}) > 1 else row
            joined[pair] = row.over(own).but(file=None)
        result.append(joined.setdefault(pair, None if has_map else pair[1]))
    return result


def _map_records(
    rows: Sequence[Entry],
    matches: Sequence[list[int]],
    used: set[int],
    records: list[dict[str, Any]],
    settled: dict[Entry, dict[str, Any]],
) -> list[dict[str, Any]]:
    """The map's rows, with each glob replaced by the files that it matches, and without its unused blank wells."""
    by_file = [record for record, found in zip(records, matches, strict=True) if found and rows[found[0]].file]
    shown = {
        (row.file, row.well, row.time_h): settled[row] | {"file": row.file, "well": row.well}
        for position, row in enumerate(rows)
        if (not row.file and position in used) or (position not in used and settled[row]["role"])
    }
    expanded = {position for found in matches if found and rows[found[0]].file for position in found}
    kept = [
        settled[rows[at]] | {"file": rows[at].file, "well": rows[at].well}
        for at in sorted(used - expanded)
        if rows[at].file
    ]
    return [*shown.values(), *kept, *by_file]


def _own_map(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without a map: a row per well where there are wells, and else per file or group of rows."""
    rows: dict[tuple[object, ...], dict[str, Any]] = {}
    for record in records:
        if record["status"] == "ok":
            key = (
                record["well"] or record["source"],
                *(record[column] for column in ("treatment", "dose", "group", "dish", "experiment")),
            )
            row = rows.setdefault(key, record | {"file": None if record["well"] else record["file"]})
            row["time_h"] = row["time_h"] if row["time_h"] == record["time_h"] else None
    return list(rows.values())


def _frame(records: Sequence[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame({column: [record.get(column) for record in records] for column in columns}, dtype=object)
    frame = frame.astype({"dose": float, "time_h": float})
    order = ["source"] if "source" in columns else ["well", "file", "time_h", "treatment", "dose"]
    return frame.sort_values(order, ignore_index=True, kind="stable")
