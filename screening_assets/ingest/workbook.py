"""Excel workbooks, as the text that each cell shows."""

import datetime
import html
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from screening_assets.errors import InputError
from screening_assets.ingest.doses import known_unit
from screening_assets.ingest.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from screening_assets.ingest.text import check_size, clean, decoding

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^<>]* t="str")[^<>]*><f[^<>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')


class DateCell(str):
    """A cell that Excel holds as a date, which it also makes of `1-2`, `SEPT2` and, in some locales, `1.5`."""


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
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            rows = _rows(sheet, path.name)
            source = archive.read(sheet._worksheet_path)
            # A formula that no spreadsheet has computed has no value, and must not pass for a blank cell.
            for place, formula in _UNCOMPUTED.findall(source):
                row, column = openpyxl.utils.coordinate_to_tuple(place.decode())
                rows[row - 1][column - 1] = "=" + html.unescape(formula.decode())
            _fill_merged(rows, [openpyxl.utils.range_boundaries(found.decode()) for found in _MERGED.findall(source)])
            sheets[sheet.title] = rows
    return sheets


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
    if isinstance(value, bool) or not isinstance(value, int | float):
        return clean(str(value))
    style = cell.number_format or ""
    quoted = re.search(r'"([^"]+)"', style)
    if quoted and known_unit(quoted[1]):
        return f"{number_text(value)} {quoted[1].strip()}"
    if style.endswith("%"):
        return f"{number_text(value * 100)}%"
    return number_text(value).zfill(len(style)) if set(style) == {"0"} else number_text(value)


def number_text(value: float) -> str:
    """A stored number as text that no decimal mark can misread: 1.234 is written 1.2340."""
    text = f"{value:.15g}"
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def _fill_merged(rows: list[list[str]], ranges: list[tuple[int, int, int, int]]) -> None:
    width = max(map(len, rows), default=0)
    for left, top, right, bottom in ranges:
        # A merged cell alone in its row is a title.
        if top <= len(rows) and left <= len(rows[top - 1]) and sum(map(bool, rows[top - 1])) > 1:
            for row in rows[top - 1 : bottom]:
                row += [""] * (min(right, width) - len(row))
                row[left - 1 : right] = [rows[top - 1][left - 1]] * len(row[left - 1 : right])
