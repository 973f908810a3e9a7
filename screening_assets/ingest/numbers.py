"""Numbers as people and locales write them. One that could mean two things is an error, never a guess."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from screening_assets.errors import InputError

MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "none", "null", "nd", "n.d.", "-", "--", "–", "—", "."})
"""What stands for "no number", in lower case. Errors of spreadsheet formulas, such as #N/A, do too."""

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_GAP = "[ '’\u00a0\u202f\u2009]"
_FORMS = {
    ".": rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}$",
}
_POINT, _COMMA = re.compile(_FORMS["."], re.ASCII), re.compile(_FORMS[","], re.ASCII)
_GROUP_GAP = re.compile(rf"(?<=\d){_GAP}(?=\d{{3}}(?!\d))")


def is_missing(cell: str) -> bool:
    """Whether a cell says that there is no number."""
    return cell.lower() in MISSING or (cell.startswith("#") and cell.endswith(("!", "?", "N/A", "NV")))


def _plain(cell: str) -> str:
    return _GROUP_GAP.sub("", cell.strip()).replace("−", "-")


def decimal_mark(cells: Iterable[str], *, delimiter: str = "") -> str | None:
    """The decimal mark that a file's numbers show, or None where they show both.

    Where they show neither, the result is the delimiter's own (";" goes with commas) followed by "?".
    """
    shown = set()
    for cell in map(_plain, cells):
        point, comma = bool(_POINT.match(cell)), bool(_COMMA.match(cell))
        if point != comma:
            shown.add("." if point else ",")
    # A workbook's numbers are stored with points, which says nothing of the locale that its text was typed in.
    if not shown or (shown == {"."} and not delimiter):
        return ",?" if delimiter == ";" else ".?"
    return shown.pop() if len(shown) == 1 else None


def parse_number(cell: str, *, mark: str | None = ".?", where: str = "") -> float | None:
    """A cell's number, or None if it holds something else. `mark` is from `decimal_mark`."""
    cell = _plain(cell)
    point = float(cell.replace(",", "")) if _POINT.match(cell) else None
    comma = float(cell.replace(".", "").replace(",", ".")) if _COMMA.match(cell) else None
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if mark is None or (mark.endswith("?") and mark[0] not in cell):
        low, high = sorted((point, comma))
        raise InputError(
            f'{where}: "{cell}" could be {low:g} or {high:g}, as the file does not show which is its decimal mark. '
            "Write it without a thousands separator, or with one more decimal."
        )
    return point if mark[0] == "." else comma


def sample_cells(columns: Iterable[Sequence[str] | pa.Array], *, per_column: int = 100) -> list[str]:
    """Some of each column's distinct cells with a point or a comma, for `decimal_mark`."""
    sample: list[str] = []
    for column in columns:
        cells = pa.array(column, pa.string()) if isinstance(column, Sequence) else column
        marked = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
        sample += pc.unique(marked[: 50 * per_column])[:per_column].to_pylist()
    return sample


def parse_numbers(
    column: Sequence[str] | pa.Array, *, mark: str | None, where: str
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A column of cells as floats, and which cells hold text that is neither a number nor a word for "missing"."""
    cells = pa.array(column, pa.string()) if isinstance(column, Sequence) else column
    if mark and not pc.any(pc.match_substring(cells, "," if mark[0] == "." else ".")).as_py():
        plain = pc.replace_substring(cells, ",", ".") if mark[0] == "," else cells
        try:
            values = pc.cast(pc.if_else(pc.equal(plain, ""), None, plain), pa.float64())
            return values.to_numpy(zero_copy_only=False).copy(), np.zeros(len(cells), bool)
        except pa.ArrowInvalid:
            pass
    distinct = pc.unique(cells)
    texts = [(text or "").strip() for text in distinct.to_pylist()]
    numbers = [parse_number(text, mark=mark, where=where) for text in texts]
    stray = [
        number is None and not is_missing(text) and text.lower().lstrip("+-") not in ("inf", "infinity", "∞")
        for number, text in zip(numbers, texts, strict=True)
    ]
    codes = pc.index_in(cells, distinct).to_numpy(zero_copy_only=False)
    return np.array(numbers, np.float64)[codes], np.array(stray, bool)[codes]
