"""Curves from any instrument as CSV: columns of time, height and force, and optionally the segment."""

import io
import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from screening_assets.errors import InputError
from screening_assets.ingest.curves.columns import Run, split_segments
from screening_assets.ingest.curves.curve import Curve, Kind, check_curve_size
from screening_assets.ingest.numbers import decimal_mark, parse_numbers, sample_cells
from screening_assets.ingest.text import clean, decoding, find_delimiter, iter_rows

_NAMES = {"time": "time", "t": "time", "height": "height", "z": "height", "force": "force", "f": "force"}
_HEADING = re.compile(r"(time|height|force|t|z|f)(?: ?[(\[] ?(.*?) ?[)\]]|(?: in | ?/ ?|[_ ])([^\W\d_]{1,2}|sec|min))?")
# Comments and lines of spaces, but not a row that starts with an error such as #N/A.
_NO_SAMPLE = re.compile(r"\n(?:#(?![A-Z/0]+[!?,;\t])[^\n]*|[ \t]+(?=\n|\Z))")
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_SI_UNITS = {"time": "s", "height": "m", "force": "N"}
_UNITS = {
    quantity: {prefix + unit.lower(): factor for prefix, factor in _PREFIXES.items()}
    for quantity, unit in _SI_UNITS.items()
}
_UNITS["time"] |= {"sec": 1.0, "min": 60.0}
# A column that spans more than this in SI units is in some other unit.
_LARGEST_SPAN = {"time": 3600.0, "height": 1e-3, "force": 1e-4}
_KINDS: dict[str, Kind] = {
    "approach": "approach",
    "extend": "approach",
    "hold": "pause",
    "pause": "pause",
    "dwell": "pause",
    "creep": "creep",
    "retract": "retract",
}
_COARSEST_HEIGHT_STEP_M = 8e-9


def read_delimited(text: str) -> Curve:
    """The one curve of a file. Units are SI unless the header, or a row under it, gives them."""
    delimiter = find_delimiter(text[: 2**14])
    top = list(islice(iter_rows(text[: 2**16], name="The file", delimiter=delimiter), 200))
    first_row, places, units = _header(top)
    cells = _cells(text, delimiter, first_row=first_row, width=max(map(len, top[first_row:]), default=0), places=places)
    mark = decimal_mark(sample_cells((cells[name] for name in _SI_UNITS), per_column=20), delimiter=delimiter)
    time_s, height_m, force_n = (_quantity(cells[name], name, units[name], mark) for name in _SI_UNITS)
    segments = split_segments(time_s, height_m, force_n, _runs(cells["segment"]) if "segment" in cells else None)
    for segment in segments:
        if segment.kind == "approach":
            _check_digits(segment.decode().height_m)
    return Curve("csv", segments)


def _header(top: list[list[str]]) -> tuple[int, dict[str, int], dict[str, str]]:
    """The number of rows above the data, and each column's place and unit."""
    for number, row in enumerate(top):
        headings = [cell.lower().lstrip("# ") for cell in row]
        matches = enumerate(map(_HEADING.fullmatch, headings))
        found = [(_NAMES[match[1]], place, match[2] or match[3] or "") for place, match in matches if match]
        if {name for name, _, _ in found} != set(_SI_UNITS):
            continue
        if len(found) > len(_SI_UNITS):
            raise InputError(f"Row {number + 1} has two columns for one of time, height and force. Rename one.")
        places = {name: place for name, place, _ in found}
        units = {name: unit for name, _, unit in found}
        below = [cell.lower().strip("()[] ") for cell in (top[number + 1 : number + 2] or [[]])[0]]
        has_unit_row = any(below) and len(below) == len(row) and not any(re.search(r"\d", cell) for cell in below)
        if has_unit_row:
            units = {name: units[name] or below[place] for name, place in places.items()}
        if "segment" in headings:
            places["segment"] = headings.index("segment")
        return number + 1 + has_unit_row, places, units
    raise InputError(
        "The file is no JPK, Bruker, Asylum or Optics11 curve, "
        "and has no header row with the columns time, height (or z) and force."
    )


def _cells(text: str, delimiter: str, *, first_row: int, width: int, places: dict[str, int]) -> dict[str, pa.Array]:
    names = [str(place) for place in range(max(width, max(places.values()) + 1))]
    wanted = [names[place] for place in places.values()]
    lines = io.StringIO(text, newline=None)
    list(islice(lines, first_row))
    # pyarrow splits the body ten times as fast as iter_rows.
    with decoding("The file", "a table of samples"):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(_NO_SAMPLE.sub("\n", "\n" + lines.read()).encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
        )
    columns = [pc.utf8_trim(column.combine_chunks(), ' \t\u00a0"') for column in table.columns]
    filled = pc.not_equal(pc.binary_join_element_wise(*columns, ""), "")
    return {name: column.filter(filled) for name, column in zip(places, columns, strict=True)}


def _quantity(cells: pa.Array, name: str, unit: str, mark: str | None) -> np.ndarray:
    if unit not in _UNITS[name] and unit:
        raise InputError(f'The {name} column is in "{unit}". Give it in {_SI_UNITS[name]}, with or without a prefix.')
    values, _ = parse_numbers(cells, mark=mark, where=f"The {name} column")
    if (bad := np.flatnonzero(~(np.abs(values) < 1e30))).size:
        cell = cells[int(bad[0])].as_py()[:40]
        raise InputError(f'The {name} of sample {bad[0] + 1} is "{cell}", which is no number. Mend or delete that row.')
    if not unit and values.size and np.ptp(values) > _LARGEST_SPAN[name]:
        raise InputError(
            f"The {name} spans {np.ptp(values):.3g}, too much to be in {_SI_UNITS[name]}. "
            'Put the units in the header, as in "time (ms), height (um), force (nN)".',
            "no_calibration",
        )
    return values * _UNITS[name][unit] if unit else values


def _runs(cells: pa.Array) -> list[Run]:
    encoded = cells.dictionary_encode()
    firsts = np.flatnonzero(np.diff(encoded.indices.to_numpy(), prepend=-1)).tolist()
    runs: list[Run] = []
    if encoded.dictionary.to_pylist() == [""]:
        return runs
    for first in firsts:
        label = clean(cells[first].as_py())
        # A spreadsheet's author may label only the first row of each segment.
        kind = runs[-1][0] if runs and not label else _KINDS.get(label.lower())
        if kind is None:
            raise InputError(
                f'The segment of sample {first + 1} is "{label[:40]}". Use approach, hold and retract, '
                "or delete the column to have the hold found from the height."
            )
        if not runs or kind != runs[-1][0]:
            runs.append((kind, first))
            check_curve_size(segments=len(runs))
    return runs


def _check_digits(height_m: np.ndarray) -> None:
    """Excel saves 7.816271e-05 as 7.82E-05, which turns the approach into a staircase."""
    steps_m = np.abs(np.diff(height_m))
    moved_m = steps_m[steps_m > 0]
    if 0 < len(moved_m) < 0.9 * len(steps_m) and moved_m.min() > _COARSEST_HEIGHT_STEP_M:
        raise InputError(
            f"The heights are rounded to steps of {moved_m.min() * 1e9:.0f} nm, as when a spreadsheet saves only the "
            "digits that it shows. Use the instrument's own export, or save with at least six significant digits."
        )
