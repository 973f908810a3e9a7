"""The reports of dispensers, which list transfers rather than wells: Tecan's D300e and Beckman's Echo."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from screening_assets.errors import InputError, some
from screening_assets.ingest.doses import MICROMOLAR, convert, numbers_within, parse_dose
from screening_assets.ingest.number_formats import number_text
from screening_assets.ingest.numbers import decimal_mark, is_missing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import find_header, fold, named_columns, split_bracket
from screening_assets.ingest.platemaps.sheets import Row, Sheet
from screening_assets.ingest.wells import parse_well

_HEADER_WITHIN = 100
_BACKFILL = re.compile(r"[ _-]*\(?(?:normali[sz]ation|back[ _-]?fill)\)?", re.IGNORECASE)
_HEADERS = {
    "Tecan D300e report": {
        "well": ("dispensedwell",),
        "plate": ("plateid", "plate"),
        "fluid": ("fluidname",),
        "dose": ("dispensedconcentration", "dispensedconc"),
        "volume": ("dispensedvolume",),
    },
    "Echo report": {
        "well": ("destinationwell",),
        "plate": ("destinationplatebarcode", "destinationplatename"),
        "fluid": ("samplename", "compoundname", "compound", "sampleid"),
        "dose": ("destinationconcentration",),
        "stock": ("sourceconcentration",),
        "source": ("sourcewell",),
        "asked": ("transfervolume",),
        "volume": ("actualvolume",),
        "status": ("transferstatus",),
    },
}
_SIGNATURES = {"Tecan D300e report": {"dispensedwell", "fluidname"}, "Echo report": {"destinationwell", "actualvolume"}}


@dataclass(frozen=True, kw_only=True)
class DispenserSheet(Sheet):
    """A report as a row per well, under our own headers."""

    their_headers: Sequence[str]
    left_out: Sequence[tuple[str, str]]
    """The plate and the well of each transfer that failed."""


@dataclass(frozen=True)
class _Transfer:
    plate: str
    well: str
    place: str
    fluid: str
    is_solvent: bool
    dose: float
    unit: str
    has_failed: bool
    carried: dict[str, str]


def read_dispenser(rows: Sequence[Row], *, name: str, delimiter: str, options: ReadOptions) -> DispenserSheet | None:
    """The wells of a dispenser's report, or None if the rows are something else."""
    for _, header in rows[:_HEADER_WITHIN]:
        for form, signature in _SIGNATURES.items():
            if signature <= {_key(cell) for cell in header}:
                transfers = _transfers(rows, header, form, name=name, delimiter=delimiter, options=options)
                return _by_well(
                    transfers, DispenserSheet(name, [], [], [], form=form, their_headers=header, left_out=())
                )
    return None


def _key(header: str) -> str:
    return fold(split_bracket(header)[0])


def _transfers(
    rows: Sequence[Row], header: list[str], form: str, *, name: str, delimiter: str, options: ReadOptions
) -> list[_Transfer]:
    keys = [_key(cell) for cell in header]
    # An Echo lists its exceptions and then its details, each under the same header, and ends with notes on itself.
    body = [
        (number, cells + [""] * (len(header) + 1 - len(cells)))
        for number, cells in rows
        if sum(map(bool, cells)) > 2 and cells != header
    ]
    at: dict[str, int] = {}
    for ours, theirs in _HEADERS[form].items():
        present = [keys.index(key) for key in theirs if key in keys]
        if filled := [column for column in present if any(not is_missing(cells[column]) for _, cells in body)]:
            at[ours] = filled[0]
    named = {
        ours: header.index(found)
        for ours, names in named_columns(options).items()
        if names and (found := find_header(header, names[0]))
    }
    at |= {
        ours: named[key] for key, ours in (("treatment", "fluid"), ("dose", "dose"), ("plate", "plate")) if key in named
    }
    if not at.keys() >= {"well", "fluid"}:
        raise InputError(
            f"{name} is a dispenser's report, but does not name the fluids. Add their names, in a column "
            'that study.toml names, as in `columns = { treatment = "Sample Name" }`.'
        )
    body = [(number, cells) for number, cells in body if cells[at["well"]]]
    amounts = [at[ours] for ours in ("dose", "stock", "asked", "volume") if ours in at]
    mark = decimal_mark(
        (n for _, cells in body for i in amounts for n in numbers_within(cells[i])), delimiter=delimiter
    )
    controls = {control.casefold() for control in options.controls}

    transfers = []
    for number, cells in body:
        place = f"{name}, row {number}"
        text = defaultdict(str, {ours: "" if is_missing(cells[i]) else cells[i] for ours, i in at.items()})
        if (well := parse_well(text["well"])) is None:
            raise InputError(f'{place}: "{text["well"]}" is not a well. Export the report again.')
        if not text["fluid"]:
            raise InputError(f'{place}: the fluid has no name. Fill in "{header[at["fluid"]]}", also for the solvent.')
        dose, stock, asked, volume = (
            _amount(header, cells, at.get(ours), mark, place) for ours in ("dose", "stock", "asked", "volume")
        )
        fluid = _BACKFILL.sub("", text["fluid"]).strip()
        is_solvent = fluid != text["fluid"] or fluid.casefold() in controls
        is_short = "asked" in at and volume[0] < 0.99 * asked[0]
        carried = {ours: cells[i] for ours, i in named.items() if ours in ("group", "experiment", "versus", "role")}
        if not dose[0] and not is_solvent:
            # Without a concentration, what was dispensed still keeps different doses apart. µM × nL is fmol.
            dose = (stock[0] * volume[0] / 1000, "pmol") if stock[0] and stock[1] == MICROMOLAR else (volume[0], "nL")
            if dose[1] == "nL":
                carried["stock concentration or well"] = text["stock"] if stock[0] else text["source"]
        has_failed = is_short or text["status"].casefold() not in ("", "ok", "success", "complete", "completed")
        transfers.append(
            _Transfer(text["plate"], well, f"row {number}", fluid or "vehicle", is_solvent, *dose, has_failed, carried)
        )
    return transfers


def _amount(header: list[str], cells: list[str], at: int | None, mark: str | None, place: str) -> tuple[float, str]:
    """A number, converted, with the unit from its cell, its header or the column of units beside it."""
    if at is None or not (parsed := parse_dose(cells[at], mark=mark, where=place)):
        return 0.0, ""
    keys = [*map(fold, header), ""]
    own = [i for i, key in enumerate(keys) if key.startswith(f"{keys[at]}unit")]
    beside = next((cells[i] for i in own or (at + 1, at - 1) if own or keys[i].startswith("unit")), "")
    amount, unit = convert(
        parsed[0], parsed[1] or split_bracket(header[at])[1] or ("" if is_missing(beside) else beside)
    )
    return amount, unit or ""


def _by_well(transfers: Sequence[_Transfer], sheet: DispenserSheet) -> DispenserSheet:
    """Add up each well's transfers. Solvent is no drug: beside one it is dropped, and alone it is the control."""
    wells: dict[tuple[str, str], list[_Transfer]] = defaultdict(list)
    for transfer in transfers:
        wells[transfer.plate, transfer.well].append(transfer)
    failed = {(transfer.plate, transfer.well) for transfer in transfers if transfer.has_failed}
    records, places = [], []
    for key, own in wells.items():
        if key in failed:
            continue
        drugs = [transfer for transfer in own if not transfer.is_solvent]
        record = {"plate": key[0], "well": key[1]} | (drugs or own)[0].carried
        if not drugs:
            record |= {"treatment_1": own[0].fluid, "role": record.get("role") or "control"}
        for part, fluid in enumerate(sorted({drug.fluid for drug in drugs}), 1):
            same = [drug for drug in drugs if drug.fluid == fluid]
            if len(units := {drug.unit for drug in same}) > 1:
                raise InputError(
                    f'{sheet.name}, {same[0].place}: "{fluid}" is dosed in {some(sorted(units))}. Use one.'
                )
            # Backfill and a second drug change a well's volume, and so its dose, by less than a part in a thousand.
            dose = float(f"{sum(drug.dose for drug in same):.3g}")
            record |= {
                f"treatment_{part}": fluid,
                f"dose_{part}": number_text(dose) if dose else "",
                f"unit_{part}": units.pop(),
            }
        records.append(record)
        places.append(own[0].place)
    headers = list(
        dict.fromkeys(["plate", "well", "treatment_1", *(header for record in records for header in record)])
    )
    rows = [[record.get(header, "") for header in headers] for record in records]
    return replace(sheet, headers=headers, rows=rows, places=places, left_out=sorted(failed))
