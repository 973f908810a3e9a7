"""What each row of a sheet says, as numbers and wells rather than text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from screening_assets.errors import InputError, some
from screening_assets.ingest.doses import convert, known_unit, numbers_within, parse_dose, typed_unit
from screening_assets.ingest.numbers import decimal_mark, is_missing, parse_number
from screening_assets.ingest.options import MAP_COLUMNS, ReadOptions
from screening_assets.ingest.platemaps.columns import Columns, find_header, meaning, named_columns, split_bracket
from screening_assets.ingest.platemaps.maps import pick_plate
from screening_assets.ingest.platemaps.sheets import Sheet
from screening_assets.ingest.times import HOURS, date_hours, parse_hours, scan_hours, scan_starts
from screening_assets.ingest.wells import parse_well, well_at
from screening_assets.ingest.workbook import BadCell, DateCell

Dose = tuple[float, str | None]

_RESERVED = {
    *(column for column in MAP_COLUMNS if column not in ("row", "column")),
    *("source", "status", "reason", "object", "excluded", "excluded_objects"),
    *("length_unit", "combination", "typed_unit"),
}
_NO_NAME = ("", "-", "--", "–", "—")
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average|avg|median|sd|stdev|min|max|count|summe|gesamt):?", re.I)
_ERROR = re.compile(r"#(?:N/A|NV|[A-ZÄÖÜ¡¿/0]+[!?])")
_GARBLED = re.compile("Â[µ°²]|Î¼|[\ufffd?]M\\b|¬µ")
SCANS_NUMBERED = (
    "The scans are numbered, but nothing says how far apart they are, so `time_h` holds the scan's number. "
    "Set `scan_interval_h` in study.toml to get hours."
)


@dataclass(frozen=True)
class Entry:
    """A row of a map, or what a file's name or a table's own columns tell. Blank values are None or empty."""

    place: str = field(default="", compare=False)
    well: str | None = None
    file: str | None = None
    names: tuple[str, ...] = ()
    doses: tuple[Dose | None, ...] = ()
    role: str | None = None
    group: str | None = None
    versus: str | None = None
    time_h: float | None = None
    dish: str | None = None
    specimen: str | None = None
    experiment: str | None = None
    carried: tuple[tuple[str, str], ...] = ()
    free_text: bool = False
    """The name is a grid cell or a folder, which has no other place for its dose."""
    mark: str | None = field(default=None, compare=False)
    typed_unit: str | None = field(default=None, compare=False)

    def but(self, **changes: object) -> "Entry":
        """A changed copy. `dataclasses.replace` would take most of the time that a large plate needs."""
        entry = object.__new__(Entry)
        entry.__dict__.update(self.__dict__, **changes)
        return entry

    def over(self, other: "Entry") -> "Entry":
        """This entry, with its blanks filled from another."""
        blank = {key: other.__dict__[key] for key, value in self.__dict__.items() if value is None or value == ()}
        if "names" in blank:
            blank |= {"free_text": other.free_text, "mark": other.mark}
        if self.carried and other.carried:
            blank["carried"] = tuple((dict(other.carried) | dict(self.carried)).items())
        return self.but(**blank)


def is_total(cell: str) -> bool:
    """Whether a cell labels a row that sums up the others."""
    return bool(_TOTAL.fullmatch(cell))


def own_plate(names: Sequence[str], plates: Sequence[str], *, header: str, name: str) -> str | None:
    """Which of the plates in a column is this one, known by any of `plates`. None if the column holds only one."""
    distinct = sorted(set(names) - {""})
    if len({plate.casefold() for plate in distinct}) < 2:
        return None
    if "" in names:
        raise InputError(f'{name} holds several plates, but "{header}" is blank in some rows. Fill it in on every row.')
    for plate in plates:
        if found := pick_plate(distinct, plate):
            return found
    raise InputError(
        f'{name} holds the plates {some(distinct)} in "{header}", and none is called "{plates[0]}". Give the folder '
        "the name of its plate, or set `columns = { plate = [] }` if all rows belong to it."
    )


def read_entries(sheet: Sheet, columns: Columns, *, options: ReadOptions, problems: list[str]) -> list[Entry]:
    """An entry for each row of a sheet. Columns that are not ours are carried along."""
    cells = {ours: list(zip(*map(sheet.column, headers), strict=True)) for ours, headers in columns.items()}
    used = {header for headers in columns.values() for header in headers}
    spare = [(at, h) for at, h in enumerate(sheet.headers) if h not in used and any(row[at] for row in sheet.rows)]
    spare = [(at, _carried_name(header)) for at, header in spare if not header.startswith("Unnamed: ")]
    numeric = {cell for ours in ("treatment", "dose", "time") for row in cells.get(ours, []) for cell in row}
    mark = decimal_mark((n for cell in numeric for n in numbers_within(cell)), delimiter=sheet.delimiter)
    _check_cells(sheet, columns)
    times = _times(sheet, columns, options, mark, problems)
    header_units = [meaning(header).unit for header in columns.get("dose", [])]
    stated_units = [unit for unit in header_units if unit]
    controls = {name.casefold() for name in options.controls}

    entries = []
    for index, row in enumerate(sheet.rows):
        place = f"{sheet.name}, {sheet.places[index]}"
        own = defaultdict(tuple, {ours: column[index] for ours, column in cells.items()})
        names = tuple(
            "" if name in _NO_NAME or (name == "NA" and len(own["treatment"]) > 1) else name
            for name in own["treatment"]
        )
        units = own["unit"] * len(own["dose"]) if len(own["unit"]) == 1 else own["unit"]
        doses = tuple(
            (0.0, None) if dose.casefold() in controls else _dose(dose, unit or "", stated, mark, place)
            for dose, unit, stated in zip_longest(own["dose"], units[: len(own["dose"])], header_units)
        )
        texts = {ours: _joined(own[ours]) for ours in ("role", "group", "versus", "dish", "specimen", "experiment")}
        entries.append(
            Entry(
                place=place,
                well=_well(own["well"] or own["row"] + own["column"], place),
                file="/".join(filter(None, own["file"])).replace("\\", "/").removeprefix("./") or None,
                names=names if any(names) else (),
                doses=doses if any(doses) else (),
                time_h=times[index],
                carried=tuple((header, str(row[at])) for at, header in spare if row[at]),
                free_text="grid" in sheet.form or sheet.form == "names",
                mark=mark,
                typed_unit=next(filter(None, map(typed_unit, (*own["dose"], *units, *stated_units, *names))), None),
                **texts,
            )
        )
    problems += _strange_units(sheet, columns, entries)
    return entries


def _check_cells(sheet: Sheet, columns: Columns) -> None:
    """Refuse the errors, uncomputed formulas and accidental dates in our own columns."""
    bad = []
    for ours, headers in columns.items():
        for header in headers:
            for cell, place in zip(sheet.column(header), sheet.places, strict=True):
                if isinstance(cell, DateCell) and ours in ("well", "treatment", "dose", "role", "versus"):
                    raise InputError(
                        f"{sheet.name}, {place}: Excel has turned the {ours} into a date ({cell}). "
                        "Format the column as text, and type the value again."
                    )
                if isinstance(cell, BadCell):
                    bad.append(f"{cell.address} ({cell})")
                elif cell.startswith("#") and _ERROR.fullmatch(cell):
                    bad.append(f'"{header}" in {place} ({cell})')
    if bad:
        raise InputError(
            f"{sheet.name}: these cells hold an error, or a formula that was never computed: "
            f"{some(dict.fromkeys(bad))}. Open the file in a spreadsheet, mend any errors, and save it."
        )


def _strange_units(sheet: Sheet, columns: Columns, entries: Sequence[Entry]) -> list[str]:
    """Report units that cannot be converted, which are often µM after a wrong text encoding."""
    units = {dose[1] for entry in entries for dose in entry.doses if dose and dose[1]}
    units |= {
        unit for header in columns.get("dose", []) if (unit := split_bracket(header)[1]) and _GARBLED.search(unit)
    }
    names = {name for entry in entries for name in entry.names}
    units |= {word for name in names for word in name.split() if _GARBLED.search(word)}
    strange = sorted(f'"{unit}"' for unit in units if not known_unit(unit))
    if not strange:
        return []
    return [
        f"{sheet.name}: {some(strange)} is no known unit, so these doses are not converted or compared with others. "
        'If a wrong text encoding has garbled it, write "uM" for µM.'
    ]


def _carried_name(header: str) -> str:
    return f"map_{header}" if header.casefold() in _RESERVED else header


def _joined(cells: Sequence[str]) -> str | None:
    return " / ".join(cell for cell in cells if cell not in _NO_NAME) or None


def _well(cells: Sequence[str], place: str) -> str | None:
    if all(map(is_missing, cells)):
        return None
    well = well_at(*cells) if len(cells) == 2 else parse_well("".join(cells))
    if well is None:
        raise InputError(
            f'{place}: "{" ".join(cells)}" is not a well. Write wells like B03, or rows and columns counted from 1. '
            "If the column holds something else, set `columns = { well = [] }`."
        )
    return well


def _dose(cell: str, unit: str, stated: str | None, mark: str | None, place: str) -> Dose | None:
    parsed = parse_dose(cell, mark=mark, where=place)
    if parsed is None:
        return None
    units = [given for given in (parsed[1], unit) if given and not is_missing(given)]
    if len({known_unit(given) or given.casefold() for given in units}) > 1:
        raise InputError(f'{place}: the dose is "{cell}", but its unit is "{unit}". Give the unit in one place.')
    return convert(parsed[0], units[0] if units else stated)


def _times(
    sheet: Sheet, columns: Columns, options: ReadOptions, mark: str | None, problems: list[str]
) -> list[float | None]:
    """Each row's hours. Where scans are both numbered and timed, a scan has the time of its first row."""
    scans = sheet.column(columns["scan"][0]) if "scan" in columns else None
    if "time" in columns:
        hours = _hours(sheet, columns["time"][0], columns, options, mark)
        if scans is None:
            return hours
        first: dict[str, float] = {}
        for scan, hour in zip(scans, hours, strict=True):
            if hour is not None:
                first[scan] = min(hour, first.get(scan, hour))
        return [first.get(scan) for scan in scans]
    if scans is None:
        return [None] * len(sheet.rows)
    numbers = {
        scan: re.fullmatch(r"(?:tp?)?[ _]?(\d+)(?:\.0+)?", scan.lower()) for scan in scans if not is_missing(scan)
    }
    if not all(numbers.values()):
        return _hours(sheet, columns["scan"][0], columns, options, mark)
    counted = {scan: int(match[1]) for scan, match in numbers.items() if match}
    times = scan_hours(counted.values(), options.scan_interval_h)
    if times and options.scan_interval_h is None:
        problems.append(
            f'{SCANS_NUMBERED} If they are hours already, set `columns = {{ time_h = "{columns["scan"][0]}" }}`.'
        )
    return [times.get(counted.get(scan, -1)) for scan in scans]


def _hours(sheet: Sheet, header: str, columns: Columns, options: ReadOptions, mark: str | None) -> list[float | None]:
    cells = sheet.column(header)
    unit = (meaning(header).unit or "").lower()
    for ours, names in named_columns(options).items():
        if unit not in HOURS and ours.startswith("time_") and any(find_header([header], name) for name in names):
            unit = ours.removeprefix("time_")
    filled = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]

    dates = {cell: hour for cell in filled if (hour := date_hours(cell)) is not None}
    if dates and len(dates) == len(filled):
        keys = [header for ours in ("well", "row", "column") for header in columns.get(ours, [])]
        positions = zip(*map(sheet.column, keys), strict=True) if keys else [()] * len(cells)
        starts = scan_starts(
            (dates[cell], position) for cell, position in zip(cells, positions, strict=True) if cell in dates
        )
        return [round(starts[dates[cell]] - min(starts), 6) if cell in dates else None for cell in cells]

    hours: dict[str, float] = {}
    places = dict(zip(reversed(cells), reversed(sheet.places), strict=True))
    for cell in filled:
        place = f"{sheet.name}, {places[cell]}"
        hour = parse_hours(cell, unit=unit if unit in HOURS else None, mark=mark, where=place)
        if hour is not None:
            hours[cell] = hour
        elif (number := parse_number(cell, mark=mark, where=place)) is None:
            raise InputError(
                f'{place}: "{cell}" is not a time. Write a number, a duration such as "24 h", or a date as 2026-11-30. '
                "If the column holds something else, set `columns = { time_h = [] }`."
            )
        elif number == 0 and len(filled) > 1:
            hours[cell] = 0.0
        elif len(filled) > 1:
            raise InputError(
                f'{sheet.name}: "{header}" does not say whether it is in hours or days. '
                f'Set `columns = {{ time_h = "{header}" }}`, or time_d, in study.toml.'
            )
    return [hours.get(cell) for cell in cells]
