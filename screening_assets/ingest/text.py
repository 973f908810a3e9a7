"""Delimited text, as spreadsheets and instruments save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EINVAL
from itertools import groupby, islice
from pathlib import Path

import charset_normalizer

from screening_assets.errors import InputError
from screening_assets.ingest.limits import MAX_TABLE_BYTES

_DELIMITERS = "\t;,|"
# Not NFKC, which would also turn µm² into μm2.
_PLAIN = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\ufeff")) | {
    wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)
}
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)


@contextmanager
def decoding(name: str, what: str) -> Iterator[None]:
    """Report whatever a library raises on damaged content as that, and let a fault of the disk or network pass."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # EINVAL is a seek to an offset that the damaged file gave.
        if isinstance(error, OSError) and error.errno not in (None, EINVAL):
            raise
        detail = " ".join(str(error.__cause__ or error).split())[:120] or type(error).__name__
        raise InputError(
            f"{name} cannot be read as {what} ({detail}). It may be damaged or still being copied: export it again."
        ) from error


def check_size(name: str, size: int, limit: int, unit: str) -> None:
    """Refuse an input that is past one of the limits."""
    if size > limit:
        raise InputError(f"{name} has {size:,} {unit}, and the limit is {limit:,}. Split it or reduce it.", "too_large")


def decode(data: bytes, *, name: str) -> str:
    """UTF-8, UTF-16 or Windows-1252 bytes as text."""
    # The library ranks readings by how much they look like prose, which "5 µg/mL;TNFα" does not. So none is dropped
    # for its looks, and Unicode wins wherever the bytes are valid as such.
    readings = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    if not readings:
        raise InputError(f'{name} is not text in a known encoding. Save it as UTF-8 (in Excel: "CSV UTF-8").')
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252"))


def read_text(path: Path, *, max_bytes: int = MAX_TABLE_BYTES) -> str:
    """A text file's content."""
    check_size(path.name, path.stat().st_size, max_bytes, "bytes")
    return decode(path.read_bytes(), name=path.name)


def find_delimiter(text: str) -> str:
    """The delimiter that splits the longest unbroken run of lines.

    Decimal commas and semicolons within cells split the data but not the header, so their run is one line shorter.
    """
    if declared := _DECLARED.match(text):
        return declared[1]
    lines = re.sub(r'"[^"]*"', "q", text[:1_000_000]).splitlines()
    lines = list(islice((line for line in lines if line.strip() and not line.startswith("#")), 200))

    def longest_run(delimiter: str) -> int:
        return max((len(list(run)) for split, run in groupby(delimiter in line for line in lines) if split), default=0)

    best = max(_DELIMITERS, key=longest_run)
    return best if longest_run(best) else ","


def clean(cell: str) -> str:
    """A cell without outer or invisible spaces, and with one way to write each character."""
    if not cell.isascii() or "\0" in cell:
        cell = unicodedata.normalize("NFC", cell.translate(_PLAIN))
    return " ".join(cell.split())


def iter_rows(text: str, *, name: str, delimiter: str | None = None) -> Iterator[list[str]]:
    """Each row's cleaned cells. Empty rows are kept, so that a row's position is its number in a spreadsheet."""
    delimiter = delimiter or find_delimiter(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            # A quote that is never closed swallows the rows after it.
            if reader.line_num > line + 1 and any(_holds_rows(cell, delimiter) for cell in row):
                raise csv.Error("a cell runs on over the next rows")
            yield [] if line == 0 and _DECLARED.match(text) else [clean(cell) for cell in row]
            line = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {line + 1}: {error}. Look for a quotation mark that is not closed.") from None


def _holds_rows(cell: str, delimiter: str) -> bool:
    later = cell.splitlines()[1:]
    return bool(later) and all(re.search(f"{re.escape(delimiter)}(?! )", line) for line in later if line)
