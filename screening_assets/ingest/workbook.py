"""Excel workbooks, as the text that each cell shows."""

import datetime
import html
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from screening_assets.errors import InputError
from screening_assets.ingest.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from screening_assets.ingest.number_formats import number_text, shown_number
from screening_assets.ingest.text import check_size, clean, decoding

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(
    rb"<(?:\w+:)?c (?P<cell>[^<>]*)><(?:\w+:)?f\b[^<>]*?(?:/>|>(?P<formula>[^<]*)</(?:\w+:)?f>)"
    rb"(?:<(?:\w+:)?v>(?P<value>[^<]+))?"
)
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")


class DateCell(str):
    """A cell that Excel holds as a date, which it also makes of `1-2`, `SEPT2` and, in some locales, `1.5`."""


class BadCell(str):
    """A cell without a value: an error such as #REF!, or a formula that no spreadsheet has computed."""

    address: str

    def __new__(cls, text: str, address: str = "") -> "BadCell":
        cell = super().__new__(cls, text)
        cell.address = address
        return cell


def is_workbook(path: Path) -> bool:
    """Whether a file is a spreadsheet's own format rather than text."""
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError(f"{path.name} is in a format that cannot be read. Save it as .xlsx or as CSV UTF-8.")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_workbook(path: Path, *, max_bytes: int = MAX_WORKBOOK_BYTES) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet. A merged cell's value fills its whole range."""
    import openpyxl

    with path.open("rb") as stream, decoding(path.name, "an Excel workbook"), warnings.catch_warnings():
        # openpyxl warns of the styles and validations that it would not write back.
        warnings.filterwarnings("ignore", module="openpyxl")
        archive = zipfile.ZipFile(stream)
        check_size(path.name, sum(part.file_size for part in archive.infolist()), max_bytes, "bytes when unpacked")
        sheets = {}
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        # Programs that cannot compute formulas store 0 for each, and ask Excel to compute them on opening.
        parts = [part for part in archive.namelist() if part.endswith("workbook.xml")]
        is_provisional = any(re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read(part)) for part in parts)
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                continue
            rows = _rows(sheet, path.name)
            source = archive.read(sheet._worksheet_path)
            for address, formula in _uncomputed(source, is_provisional=is_provisional):
                row, column = openpyxl.utils.coordinate_to_tuple(address)
                rows[row - 1][column - 1] = BadCell(f"={formula}", address)
            _fill_merged(rows, [openpyxl.utils.range_boundaries(found.decode()) for found in _MERGED.findall(source)])
            sheets[sheet.title] = rows
    return sheets


def _uncomputed(sheet: bytes, *, is_provisional: bool) -> Iterator[tuple[str, str]]:
    """The address and text of each formula that has no value, and must not pass for a blank cell or for 0."""
    for found in _FORMULA.finditer(sheet) if re.search(rb"[<:]f[ >]", sheet) else ():
        is_missing = found["value"] is None and b't="str"' not in found["cell"]
        address = re.search(rb'\br="([A-Z]+\d+)"', found["cell"])
        if address and (is_missing or (is_provisional and found["value"] == b"0")):
            yield address[1].decode(), html.unescape((found["formula"] or b"...").decode())


def _rows(sheet: Any, name: str) -> list[list[str]]:
    # The recorded dimensions are often wrong.
    sheet.reset_dimensions()
    rows, n_cells = [], 0
    for cells in sheet.iter_rows():
        n_cells += len(cells) + 1
        check_size(name, n_cells, MAX_WORKBOOK_CELLS, "cells or more")
        rows.append([_shown(cell) for cell in cells])
    return rows


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime | datetime.date):
        return DateCell(value.isoformat().removesuffix("T00:00:00"))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if cell.data_type == "e":
        return BadCell(str(value), cell.coordinate)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return clean(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), str(value)).encode(errors="replace").decode())
    style = cell.number_format or "General"
    return number_text(value) if style == "General" else shown_number(value, style)


def _fill_merged(rows: list[list[str]], ranges: list[tuple[int, int, int, int]]) -> None:
    width = max(map(len, rows), default=0)
    for left, top, right, bottom in ranges:
        # A merged cell alone in its row is a title.
        if top <= len(rows) and left <= len(rows[top - 1]) and sum(map(bool, rows[top - 1])) > 1:
            for row in rows[top - 1 : bottom]:
                row += [""] * (min(right, width) - len(row))
                row[left - 1 : right] = [rows[top - 1][left - 1]] * len(row[left - 1 : right])
