"""CellProfiler's output, where the objects and the images that they lie in are separate tables."""

import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from screening_assets.errors import InputError, some
from screening_assets.ingest.images.channels import is_transmitted
from screening_assets.ingest.limits import MAX_TABLE_CELLS
from screening_assets.ingest.platemaps.columns import find_header, fold, is_metadata, meaning
from screening_assets.ingest.tables.table import Table, from_arrays
from screening_assets.ingest.text import check_size, decoding

NO_OBJECTS = "no objects"
"""A column that is 1 in the rows that stand for an image in which nothing was found."""

_IMAGE_KEYS = ("TableNumber", "ImageNumber")
_NOT_OBJECTS = re.compile(r"experiment|relationship|sqlite_|per_well", re.IGNORECASE)


def _kind(table: str) -> str:
    """`Cells`, of `MyExpt_Per_Cells` or `Cells.csv`."""
    return table.partition(".")[0].rpartition("_")[2]


def read_sqlite(path: Path, *, name: str, wanted: Sequence[str], notes: list[str]) -> Table:
    """Read a database's table of objects, with what its table of images says of each."""
    # SQLite reports a file that has vanished as it does a damaged one.
    path.open("rb").close()
    with (
        decoding(name, "SQLite"),
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database,
    ):

        def load(table: str) -> Table:
            quoted = '"' + table.replace('"', '""') + '"'
            cursor = database.execute(f"SELECT * FROM {quoted}")
            headers = [column[0] for column in cursor.description]
            n_rows = database.execute(f"SELECT count(*) FROM {quoted}").fetchone()[0]
            check_size(name, n_rows * len(headers), MAX_TABLE_CELLS, "cells")
            batches: list[list[pa.Array]] = [[] for _ in headers]
            while rows := cursor.fetchmany(10_000):
                for batch, values in zip(batches, zip(*rows, strict=True), strict=True):
                    batch.append(_array(values))
            return from_arrays(name, headers, [_concatenate(batch) for batch in batches])

        tables = [
            row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
        ]
        return assemble({table: partial(load, table) for table in tables}, name=name, wanted=wanted, notes=notes)


def _array(values: Sequence[object]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # SQLite lets a column hold both numbers and text, such as "nan".
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _concatenate(batches: list[pa.Array]) -> pa.Array:
    kinds = {batch.type for batch in batches} - {pa.null()}
    kind = kinds.pop() if len(kinds) == 1 else pa.string() if pa.string() in kinds else pa.float64()
    return pa.chunked_array([batch.cast(kind, safe=False) for batch in batches], kind).combine_chunks()


def assemble(tables: Mapping[str, Callable[[], Table]], *, name: str, wanted: Sequence[str], notes: list[str]) -> Table:
    """One table of objects out of several: the cells, with their image's columns and any that `features` lists."""
    images = [table for table in tables if _kind(table).lower() == "image" and len(tables) > 1]
    objects = [
        table for table in tables if table not in images and (len(tables) == 1 or not _NOT_OBJECTS.search(table))
    ]
    for kinds in (("features",), ("cells", "cell"), ("object",), ("nuclei",), None):
        found = [table for table in objects if kinds is None or _kind(table).lower() in kinds]
        if found:
            break
    if len(found) != 1:
        raise InputError(
            f"{name}: it is not clear which table holds the measurements ({some(objects) or 'there is none'}). "
            "Keep one, and call it features, as in features.csv."
        )
    main = tables[found[0]]()
    others = [table for table in objects if table != found[0]]
    for other in others:
        if any(_is_missing(main, feature) for feature in wanted):
            main = _with_relatives(main, _kind(found[0]), tables[other](), _kind(other))
    if others:
        notes.append(
            f"The objects are those of {found[0]}. Columns of {some(others)} are used only if `features` lists them."
        )
    if "ImageNumber" in main.columns and images:
        return _with_images(main, _kind(found[0]), tables[images[0]]())
    return main


def _is_missing(table: Table, feature: str) -> bool:
    return not find_header(list(table.columns), feature) and not any(fnmatchcase(h, feature) for h in table.columns)


def _look_up(table: Table, keys: Sequence[str], other: Table, other_keys: Sequence[str]) -> pa.Array:
    """For each row of `table`, the first row of `other` with the same keys, or null."""
    ours, theirs = (
        pd.MultiIndex.from_arrays([t.cells(key) for key in ks]) for t, ks in ((table, keys), (other, other_keys))
    )
    first = np.flatnonzero(~theirs.duplicated())
    positions = theirs[first].get_indexer(ours)
    return pa.array(np.append(first, 0)[positions], mask=positions < 0)


def _with_relatives(main: Table, kind: str, other: Table, other_kind: str) -> Table:
    """Add the columns of each object's parent or child, such as its nucleus."""

    def ending(table: Table, *ends: str) -> str | None:
        return next((header for header in table.columns if header.endswith(ends)), None)

    numbers = ("Number_Object_Number",) if ending(main, "Number_Object_Number") else ("ObjectNumber",)
    image = [key for key in _IMAGE_KEYS if key in main.columns and key in other.columns]
    for ours, theirs in (
        (ending(main, f"Parent_{other_kind}"), ending(other, *numbers)),
        (ending(main, *numbers), ending(other, f"Parent_{kind}")),
    ):
        if ours and theirs and image:
            rows = _look_up(main, [*image, ours], other, [*image, theirs])
            added = {
                header if header.startswith(other_kind) else f"{other_kind}_{header}": column.take(rows)
                for header, column in other.columns.items()
                if header not in _IMAGE_KEYS and not is_metadata(header)
            }
            return replace(main, columns=main.columns | added)
    return main


def _with_images(objects: Table, kind: str, images: Table) -> Table:
    """Add each image's metadata to its objects, and a row for each image that has none."""
    keys = [key for key in _IMAGE_KEYS if key in objects.columns and key in images.columns]
    if not keys:
        return objects
    rows = _look_up(objects, keys, images, keys)
    if rows.null_count:
        number = objects.cells("ImageNumber")[rows.to_pylist().index(None)]
        raise InputError(
            f"{objects.name} has objects in image {number}, which {images.name} lacks. Export both from one run."
        )

    counts = [header for header in images.columns if re.match(r"(?:Image_)?Count_", header)]
    counts = (
        [header for header in counts if _kind(header) == kind] or [h for h in counts if _kind(h) == "Cells"] or counts
    )
    is_empty = (
        np.all([images.numbers(header)[0] == 0 for header in counts], axis=0) if counts else np.zeros(len(images), bool)
    )
    empty = np.setdiff1d(np.flatnonzero(is_empty), rows.to_numpy())
    rows = pa.array(np.concatenate([rows.to_numpy(), empty]))

    columns = {h: pa.concat_arrays([c, pa.nulls(len(empty), c.type)]) for h, c in objects.columns.items()}
    columns = {
        h: c for h, c in columns.items() if not (is_metadata(h) and any(fold(h) == fold(i) for i in images.columns))
    }
    for header, column in images.columns.items():
        if is_metadata(header) or re.match(r"(?:Image_)?FileName_", header) or meaning(header).ours:
            columns[header] = column.take(rows)
    columns[NO_OBJECTS] = pa.array(np.arange(len(rows)) >= len(objects)).cast(pa.int8())
    return replace(objects, columns=columns, row_numbers=np.append(objects.row_numbers, np.zeros(len(empty), np.int64)))


def image_file_column(headers: Sequence[str]) -> str | None:
    """Of CellProfiler's column of file names for each channel, the transmitted-light one or else the first."""
    found = [header for header in headers if re.match(r"(?:Image_)?FileName_(?!.*(?i:illum|outline|mask))", header)]
    return next(filter(is_transmitted, found), found[0] if found else None)
