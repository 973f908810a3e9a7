"""What can be wrong between a plate and its map, each with its remedy."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from screening_assets.errors import InputError, some
from screening_assets.ingest.confounders import is_harmless
from screening_assets.ingest.doses import Part
from screening_assets.ingest.options import MAP_COLUMNS, ReadOptions
from screening_assets.ingest.platemaps.columns import find_header, likeness, named_columns, nearest_header
from screening_assets.ingest.platemaps.entries import Entry
from screening_assets.ingest.platemaps.matching import both_places
from screening_assets.ingest.platemaps.platemap import PlateMap
from screening_assets.ingest.sources import Sources

_MISSPELT = 0.8
_NO_COLUMN = (
    'The table has no `treatment` column. Name it, as in `columns = { treatment = "Sample" }`, '
    "give one under `defaults`, or add a platemap.csv."
)
_NO_MAP = (
    "Nothing says what this was treated with. Add a platemap.csv with `well` or `file` and `treatment`, "
    "or put each treatment's files in a subfolder with its name."
)
_NO_TREATMENT = (
    'Its treatment is blank. Fill it in, or say what blank means, as in `defaults = { treatment = "DMSO" }`.'
)


def check_columns(plate: str, plate_map: PlateMap | None, sources: Sources, options: ReadOptions) -> None:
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
        if not (headers and absent):
            continue
        # Another plate of the assay may have the column. That is no excuse where this one has nearly the same.
        nearest = nearest_header(headers, absent[0])
        if likeness(nearest, absent[0]) > _MISSPELT or not (has_other or ours in options.defaults):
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


def why_no_match(plate_map: PlateMap, sources: Sources) -> str:
    """The message for a map none of whose rows has data."""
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


def check_repeats(rows: Sequence[Entry], settled: dict[Entry, dict[str, Any]]) -> None:
    """Refuse a well or file that two rows describe differently."""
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


def source_status(
    own: Entry, entry: Entry | None, record: dict[str, Any], sources: Sources, plate_map: PlateMap | None
) -> tuple[str, str | None]:
    """A source's status and reason. `own` is what it tells of itself, `entry` that joined with its row of the map."""
    if entry is not None and (record["treatment"] or record["role"] == "blank"):
        return "ok", None
    doubt = sources.names[own.file].doubt if own.file else None
    if plate_map is None:
        if "treatment" in sources.columns:
            return "unmapped", _NO_TREATMENT
        if doubt and "does not match" in doubt:
            return "unmapped", doubt
        return "unmapped", _NO_COLUMN if sources.headers else _NO_MAP
    if entry is not None:
        return "unmapped", _NO_TREATMENT
    if "file" in plate_map.columns:
        return "unmapped", "No row of the plate map matches this file. Add one."
    if own.well:
        return "unmapped", "The plate map lacks this well, or lacks it at this time. Add a row for it."
    return "unmapped", doubt or "It has no well, so the plate map cannot place it. Fill in its well."


def lesser_problems(sources: pd.DataFrame, unused: Sequence[Entry]) -> list[str]:
    """What deserves a look but does not stop the plate. `unused` are the map's rows that have no data."""
    problems = []
    for reason, rows in sources[sources["status"] == "unmapped"].groupby("reason", sort=True):
        labels = rows["well"].where(rows["well"].notna() & (reason != _NO_MAP), rows["source"]).unique()
        problems.append(f"Left out: {some(labels)}. {reason}")
    if unused:
        labels = dict.fromkeys(row.file or row.well for row in unused)
        problems.append(
            f"In the plate map but without data: {some(labels)}. Add the data, or remove them from the map."
        )
    for column in ("treatment", "group"):
        alike = defaultdict(list)
        for name in sorted(sources[column].dropna().unique()):
            alike[re.sub(r"(?<!\d)[ ._-]+|[ ._-]+(?!\d)", "", name.casefold())].append(f'"{name}"')
        problems += [
            f"{' and '.join(names)} are analysed as different {column}s. If they are one, spell them alike."
            for names in alike.values()
            if len(names) > 1
        ]
    tested = sources[(sources["status"] == "ok") & sources["role"].isin(["sample", "positive"])]
    if tested.empty and (sources["role"] == "control").any():
        problems.append(
            "The plate has only controls, so nothing can be tested. "
            "If it should have more, name the treatment's column in `columns`."
        )
    if partly := sorted(
        set(tested["treatment"][tested["dose"].isna()]) & set(tested["treatment"][tested["dose"].notna()])
    ):
        problems.append(
            f"Only some rows give a dose for {some(partly)}; the others are analysed apart. Fill in the dose."
        )
    return problems
