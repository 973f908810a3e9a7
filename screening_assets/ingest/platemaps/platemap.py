"""A plate's own rows of its map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from screening_assets.errors import InputError, some
from screening_assets.ingest.limits import MAX_MAP_ROWS
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.numbers import is_missing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import Columns, find_columns, holds_wells
from screening_assets.ingest.platemaps.dispensers import DispenserSheet
from screening_assets.ingest.platemaps.entries import Entry, is_total, own_plate, read_entries
from screening_assets.ingest.platemaps.incucyte import INCUCYTE
from screening_assets.ingest.platemaps.maps import pick_plate, read_map
from screening_assets.ingest.platemaps.sheets import Sheet
from screening_assets.ingest.text import check_size
from screening_assets.ingest.wells import expand_wells, parse_well


@dataclass(frozen=True)
class PlateMap:
    """A map's entries for one plate, and how they were read."""

    name: str
    origin: str
    headers: list[str]
    columns: Columns
    entries: list[Entry]
    problems: list[str]
    notes: list[str]


def read_plate_map(
    listing: Listing, outside: Path | None, *, plates: Sequence[str], options: ReadOptions
) -> PlateMap | None:
    """Read the map kept outside the inbox, or else the one in the folder. `plates` are the plate's names."""
    if outside is not None:
        path, name = outside, f"{outside.parent.name}/{outside.name}"
    elif len(listing.maps) > 1:
        raise InputError(
            f"{plates[0]} has several plate maps ({some(file.path for file in listing.maps)}). Keep one of them."
        )
    elif listing.maps:
        path, name = listing.folder / listing.maps[0].path, f"{plates[0]}/{listing.maps[0].path}"
    else:
        return None

    sheet = read_map(path, plate=plates[0], options=options, name=name)
    headers, failed = sheet.headers, {}
    if isinstance(sheet, DispenserSheet):
        # `columns` has been applied to the report's own headers.
        options = replace(options, columns={ours: [] for ours, names in options.columns.items() if not names})
        headers, failed = [*sheet.headers, *sheet.their_headers], dict.fromkeys(sheet.left_out)
    columns = find_columns(sheet.headers, sheet.column, options=options, name=name)
    if sheet.form == INCUCYTE and "group" not in options.columns and _has_controls_in_each_medium(sheet, options):
        columns["group"] = [*columns.get("group", []), "growth_condition"]
    if not columns.keys() & {"well", "row", "file"}:
        taken = {header for headers in columns.values() for header in headers}
        columns["well"] = [
            header for header in sheet.headers if header not in taken and holds_wells(sheet.column(header))
        ]
        if len(columns["well"]) != 1:
            raise InputError(
                f"{name}: it is not clear which of {some(sheet.headers, 10)} gives the well or the file. "
                'Name it in study.toml, as in `columns = { well = "Position" }`.'
            )
    sheet = _keep(sheet, [not _is_remark(row, sheet, columns) for row in sheet.rows])

    if len(columns.get("well", [])) == 1:
        sheet = _one_row_per_well(sheet, sheet.headers.index(columns["well"][0]))

    problems: list[str] = []
    notes: list[str] = []
    for header in columns.get("plate", [])[:1]:
        names = sheet.column(header)
        if own := own_plate(names, plates, header=header, name=name):
            sheet = _keep(sheet, [plate.casefold() == own.casefold() for plate in names])
            failed = {key: None for key in failed if key[0].casefold() == own.casefold()}
        elif any(names) and not any(pick_plate(set(names), plate) for plate in plates):
            notes.append(f'The map calls this plate "{max(names)}".')

    if failed:
        problems.append(f"{name}: a transfer failed in {some(well for _, well in failed)}. These wells are left out.")

    entries = read_entries(sheet, columns, options=options, problems=problems)
    if unplaced := [
        entry.place.rpartition(", ")[2] for entry in entries if entry.names and not (entry.well or entry.file)
    ]:
        problems.append(
            f"{name} has a treatment but no well or file in {some(unplaced)}. Fill it in, or delete the row."
        )
    entries = [entry for entry in entries if entry.well or entry.file]
    return PlateMap(name, f"{name} ({sheet.form})", headers, columns, entries, problems, notes)


def _has_controls_in_each_medium(sheet: Sheet, options: ReadOptions) -> bool:
    """Whether Incucyte's growth conditions are strata. If only one of them has controls, they are treatments."""
    if "growth_condition" not in sheet.headers:
        return False
    controls = {name.casefold() for name in options.controls}
    wells = list(zip(sheet.column("growth_condition"), sheet.column("treatment_1"), strict=True))
    treated = {medium for medium, treatment in wells if treatment}
    return len(treated) > 1 and treated == {medium for medium, treatment in wells if treatment.casefold() in controls}


def _one_row_per_well(sheet: Sheet, at: int) -> Sheet:
    rows, places = [], []
    for row, place in zip(sheet.rows, sheet.places, strict=True):
        for well in [row[at]] if parse_well(row[at]) else expand_wells(row[at]) or [row[at]]:
            rows.append([*row[:at], well, *row[at + 1 :]])
            places.append(place)
        check_size(sheet.name, len(rows), MAX_MAP_ROWS, "wells or more")
    return replace(sheet, rows=rows, places=places)


def _keep(sheet: Sheet, wanted: Sequence[bool]) -> Sheet:
    kept = [position for position, keep in enumerate(wanted) if keep]
    return replace(sheet, rows=[sheet.rows[at] for at in kept], places=[sheet.places[at] for at in kept])


def _is_remark(row: list[str], sheet: Sheet, columns: Columns) -> bool:
    """Whether a row is a footnote or a total, and describes no well."""
    keys = [
        row[sheet.headers.index(header)]
        for ours in ("well", "row", "column", "file")
        for header in columns.get(ours, [])
    ]
    filled = [cell for cell in row if not is_missing(cell)]
    if any(map(expand_wells, keys)) or not filled:
        return not filled
    if "file" in columns and any(keys):
        return is_total(row[0]) or (len(filled) == 1 and len(row) > 1 and " " in row[0] and "*" not in row[0])
    return len(filled) == 1 or (is_total(filled[0]) and (not any(keys) or filled[0] == keys[0]))
