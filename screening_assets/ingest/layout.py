"""What each of a plate's files, or each group of rows in its table, was treated with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from screening_assets.errors import InputError
from screening_assets.ingest.columns import Columns, find_header, named_columns
from screening_assets.ingest.conditions import COMBINATION, settle
from screening_assets.ingest.confounders import find_confounders, is_harmless
from screening_assets.ingest.doses import Part
from screening_assets.ingest.entries import Entry
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.matching import both_places, match_rows, merge_rows
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemap import PlateMap, read_plate_map
from screening_assets.ingest.sheets import some
from screening_assets.ingest.sources import Sources, check_vessels, doubt_wells, read_sources

MAP_COLUMNS = ("file", "well", "treatment", "dose", "unit", "role", "group", "versus", "time_h", "dish", "specimen")

_NO_MAP = (
    "Nothing says what this was treated with. Add a platemap.csv with `well` or `file` and `treatment`, "
    "or put each treatment's files in a subfolder with its name."
)
_NO_TREATMENT = (
    'Its treatment is blank. Fill it in, or say what blank means, as in `defaults = { treatment = "DMSO" }`.'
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
    sources = read_sources(listing, plate=plate, options=options, known=known, mapped=bool(outside_map or listing.maps))
    plate_map = read_plate_map(listing, outside_map, plates=[plate, *sources.plate_names], options=options)
    _check_columns(plate, plate_map, sources, options)
    rows = plate_map.entries if plate_map else []
    matches = match_rows(rows, sources.entries)
    if plate_map and sources.entries and not any(matches):
        raise InputError(_no_match(plate_map, sources))
    problems = [*sources.problems, *(plate_map.problems if plate_map else [])]
    problems += check_vessels(sources, [not (found and rows[found[0]].file) for found in matches], plate=plate)

    joined = _join(rows, matches, sources, has_map=plate_map is not None)
    if not any(row.well for row in rows) and not sources.columns.keys() & {"well", "row"}:
        joined = doubt_wells(sources, joined)
    settled = settle([*rows, *filter(None, joined)], options=options)
    _check_repeats(rows, settled)
    records = []
    for key, own, entry in zip(sources.keys, sources.entries, joined, strict=True):
        record = {"time_h": own.time_h} if entry is None else settled[entry]
        status, reason = sources.left_out.get(key) or _status(own, entry, record, sources, plate_map)
        records.append(
            record | {"source": key, "file": own.file, "well": (entry or own).well, "status": status, "reason": reason}
        )

    used = {position for found in matches for position in found}
    mapped = _map_records(rows, matches, used, records, settled) if plate_map else _own_map(records)
    carried = list(dict.fromkeys(key for record in settled.values() for key in record if key not in MAP_COLUMNS))
    frame = _frame(records, ["source", *MAP_COLUMNS, "status", "reason", *carried])
    unused = [row for at, row in enumerate(rows) if at not in used and settled[row]["role"] not in (None, "blank")]
    return Layout(
        plate_map=_frame(mapped, [*MAP_COLUMNS, *carried]),
        sources=frame,
        problems=(*problems, *_problems(frame, unused if sources.entries else [])),
        confounders=find_confounders(frame, [header for header in carried if header != COMBINATION]),
        convention=sources.convention,
        origin=plate_map.origin if plate_map else _own_origin(sources, options),
        columns=sources.columns | (plate_map.columns if plate_map else {}),
        features=sources.features,
        notes=(*sources.notes, *(plate_map.notes if plate_map else [])),
    )


def _own_origin(sources: Sources, options: ReadOptions) -> str:
    if "treatment" in sources.columns:
        return "the table's own columns"
    if any(entry.names for entry in sources.entries):
        return "the names of files and subfolders" if options.pattern else "the subfolders"
    return "`defaults`" if "treatment" in options.defaults else ""


def _check_columns(plate: str, plate_map: PlateMap | None, sources: Sources, options: ReadOptions) -> None:
    """Refuse a misspelt `columns`, and a map from which no treatment can come."""
    headers = [*(plate_map.headers if plate_map else []), *sources.headers]
    found = sources.columns | (plate_map.columns if plate_map else {})
    name = plate_map.name if plate_map else plate
    for ours, names in named_columns(options).items():
        absent = [
            given
            for given in names
            if not any(find_header(part, given) for part in (sources.headers, plate_map.headers if plate_map else []))
        ]
        has_other = len(absent) == len(names) and (
            ours.partition("_")[0] in found or (ours == "well" and "row" in found)
        )
        if headers and absent and not has_other and ours not in options.defaults:
            nearest = get_close_matches(absent[0], headers, n=1, cutoff=0)[0]
            raise InputError(
                f'{name} has no column "{absent[0]}", which `columns` names as the {ours}. Did you mean "{nearest}"?'
            )
    has_own = any(entry.names for entry in sources.entries)
    if plate_map and not (found.keys() & {"treatment", "role"} or has_own or "treatment" in options.defaults):
        taken = {header for chosen in found.values() for header in chosen}
        spare = [header for header in plate_map.headers if header not in taken and not is_harmless(header)]
        raise InputError(
            f"{name} has no `treatment` column among {some(plate_map.headers, 10)}. Name it in study.toml, as in "
            f'`columns = {{ treatment = "{spare[0] if spare else "Compound"}" }}`, or give one under `defaults`.'
        )


def _no_match(plate_map: PlateMap, sources: Sources) -> str:
    rows = plate_map.entries
    listed = some((f"{row.file or row.well} ({row.place.rpartition(', ')[2]})" for row in rows), 3) or "nothing"
    if any(row.file for row in rows) and sources.names:
        found = f"the files are {some(sources.names, 3)}. Write each as its path within the plate folder, or as a glob."
    elif wells := sorted({entry.well for entry in sources.entries if entry.well}):
        found = f"the data are from wells {some(wells)}. Check that the map belongs to this plate."
    elif doubts := [name for name in sources.names.values() if name.doubt]:
        found = f"no file has a well. {doubts[0].file}: {doubts[0].doubt}"
    else:
        found = 'the data have no wells. Name their column, as in `columns = { well = "Position" }`, or map by `file`.'
    return f"{plate_map.name}: no row matches the data. It lists {listed}, but {found}"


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
        pair = (tuple(found), replace(own, file=None))
        if pair not in joined and found:
            row = merge_rows([rows[position] for position in found], what=key)
            # One time in the map cannot stand for a whole time-lapse.
            row = replace(row, time_h=None) if len(times[pair[0]] - {None}) > 1 else row
            joined[pair] = replace(row.over(own), file=None)
        result.append(joined.setdefault(pair, None if has_map else pair[1]))
    return result


def _check_repeats(rows: Sequence[Entry], settled: dict[Entry, dict[str, Any]]) -> None:
    first: dict[tuple[object, ...], Entry] = {}
    for row in rows:
        earlier = first.setdefault((row.file or row.well, row.well, row.time_h), row)
        one, other = settled[earlier], settled[row]
        differing = [
            key
            for key in one | other
            if one.get(key) != other.get(key) and (key in MAP_COLUMNS or not is_harmless(key))
        ]
        if differing:
            what = f'"{row.file}"' if row.file else f"well {row.well}"
            if {"treatment", "dose", "unit"} & set(differing):
                said = [str(Part(it["treatment"] or "", it["dose"], it["unit"])) for it in (one, other)]
                clash = f'is both "{said[0]}" and "{said[1]}"'
            else:
                key = differing[0]
                clash = f'has the {key} "{one.get(key) or ""}" and "{other.get(key) or ""}"'
            raise InputError(f"{both_places(earlier, row)}: {what} {clash}. Keep one of the two rows.")


def _status(
    own: Entry, entry: Entry | None, record: dict[str, Any], sources: Sources, plate_map: PlateMap | None
) -> tuple[str, str | None]:
    if entry is not None and (record["treatment"] or record["role"] == "blank"):
        return "ok", None
    doubt = sources.names[own.file].doubt if own.file else None
    if plate_map is None:
        if "treatment" in sources.columns:
            return "unmapped", _NO_TREATMENT
        return "unmapped", doubt if doubt and "does not match" in doubt else _NO_MAP
    if entry is not None:
        return "unmapped", _NO_TREATMENT
    if "file" in plate_map.columns:
        return "unmapped", "No row of the plate map matches this file. Add one."
    if own.well:
        return "unmapped", "The plate map lacks this well, or lacks it at this time. Add a row for it."
    return "unmapped", doubt or "It has no well, so the plate map cannot place it. Fill in its well."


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
                *(record[column] for column in ("treatment", "dose", "group", "dish")),
            )
            row = rows.setdefault(key, record | {"file": None if record["well"] else record["file"]})
            row["time_h"] = row["time_h"] if row["time_h"] == record["time_h"] else None
    return list(rows.values())


def _frame(records: Sequence[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame({column: [record.get(column) for record in records] for column in columns}, dtype=object)
    frame = frame.astype({"dose": float, "time_h": float})
    order = ["source"] if "source" in columns else ["well", "file", "time_h", "treatment", "dose"]
    return frame.sort_values(order, ignore_index=True, kind="stable")


def _problems(sources: pd.DataFrame, unused: Sequence[Entry]) -> list[str]:
    problems = []
    for reason, rows in sources[sources["status"] == "unmapped"].groupby("reason", sort=True):
        labels = rows["well"].where(rows["well"].notna() & (reason != _NO_MAP), rows["source"]).unique()
        problems.append(f"Left out: {some(labels)}. {reason}")
    if unused:
        labels = dict.fromkeys(row.file or row.well for row in unused)
        problems.append(
            f"In the plate map but without data: {some(labels)}. Add the data, or remove them from the map."
        )
    tested = sources[(sources["status"] == "ok") & sources["role"].isin(["sample", "positive"])]
    if partly := sorted(
        set(tested["treatment"][tested["dose"].isna()]) & set(tested["treatment"][tested["dose"].notna()])
    ):
        problems.append(
            f"Only some rows give a dose for {some(partly)}; the others are analysed apart. Fill in the dose."
        )
    return problems
