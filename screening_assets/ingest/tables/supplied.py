"""Feature tables measured elsewhere: their objects, and the groups of rows that the plate map describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from screening_assets.errors import InputError, some
from screening_assets.ingest.listing import IMAGE_SUFFIXES, Listing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import Columns, find_columns, fold, is_metadata, named_columns
from screening_assets.ingest.platemaps.sheets import Sheet
from screening_assets.ingest.tables.cellprofiler import NO_OBJECTS, assemble, image_file_column, read_sqlite
from screening_assets.ingest.tables.features import Feature, choose_features, is_bookkeeping, is_factor
from screening_assets.ingest.tables.files import read_table
from screening_assets.ingest.tables.instruments import TO_WELL_INBOX
from screening_assets.ingest.tables.rows import own_rows
from screening_assets.ingest.tables.table import Table
from screening_assets.ingest.tables.well_files import read_well_files

_OBJECT_NUMBERS = ("object", "objectnumber", "objectno", "objectid", "label")
_MOST_LEVELS = 24
_FEWEST_WELLS = 6
_TRUTH = {"true", "false", "yes", "no", "wahr", "falsch", ""}


@dataclass(frozen=True)
class FeatureTable:
    """A supplied table's objects: source, object, status, reason, and a float column for each of `features`."""

    items: pd.DataFrame
    features: tuple[str, ...]
    length_unit: str | None


@dataclass(frozen=True)
class Supplied:
    """A plate's rows of a supplied table, and how its columns were understood."""

    table: Table
    columns: Columns
    features: list[Feature]
    values: dict[str, NDArray[np.float64]]
    sources: Sheet
    """A row for each group of objects that share everything but their measurements."""
    keys: list[str]
    source_of: NDArray[np.int64]
    notes: list[str]


def read_features(listing: Listing, *, plate: str, options: ReadOptions, known: Sequence[str] | None) -> FeatureTable:
    """Read a plate's feature table. An object is flagged if it lacks any value, and a well if it lacks all."""
    supplied = read_supplied(listing, plate=plate, options=options, known=known)
    table = supplied.table
    status, reason = np.array(["ok"], object).repeat(len(table)), np.empty(len(table), object)
    if listing.kind == "wells":
        missing = ~np.isfinite(list(supplied.values.values())).any(axis=0)
        status[missing], reason[missing] = "missing_value", "The file has no number for this well."
    else:
        for feature in reversed(supplied.features):
            missing = ~np.isfinite(supplied.values[feature.name])
            status[missing] = "missing_value"
            reason[missing] = f'"{feature.header}" has no finite number for this object.'
    # A table that `screening segment` wrote has flags of its own.
    if {"status", "reason"} <= table.columns.keys() and "ok" in table.levels("status")[1]:
        given, why = (np.array(table.cells(header), object) for header in ("status", "reason"))
        flagged = (given != "ok") & (given != "")
        status[flagged], reason[flagged] = given[flagged], why[flagged]
    if NO_OBJECTS in table.columns:
        is_empty = table.numbers(NO_OBJECTS)[0] == 1
        status[is_empty], reason[is_empty] = "empty", "No object was found in this image."

    flagged = np.flatnonzero(status != "ok")
    for values in supplied.values.values():
        values[flagged] = np.nan
    items = {
        "source": np.array(supplied.keys, object)[supplied.source_of],
        "object": _object_numbers(table, supplied.source_of),
        "status": status,
        "reason": reason,
    } | supplied.values
    return FeatureTable(pd.DataFrame(items, copy=False), tuple(supplied.values), length_unit(supplied, known=known))


def length_unit(supplied: Supplied, *, known: Sequence[str] | None) -> str | None:
    """µm or px, where the table's headers or its `length_unit` column tell."""
    table = supplied.table
    headers = {feature.length_unit: feature.header for feature in supplied.features if feature.length_unit}
    if not headers and "length_unit" in table.columns:
        stated = [unit.replace("um", "µm").replace("μ", "µ") for unit in table.levels("length_unit")[1]]
        headers = {unit: "length_unit" for unit in stated if unit in ("µm", "px")}
    # Without names of ours, columns keep their headers, and so their units stay apart.
    if len(headers) > 1 and (known is not None or "length_unit" in headers.values()):
        raise InputError(
            f'{table.name} has lengths both in µm ("{headers["µm"]}") and in pixels ("{headers["px"]}"). '
            "Use one unit, or list the columns to use under `features` in study.toml."
        )
    return next(iter(headers)) if len(headers) == 1 else None


def read_supplied(listing: Listing, *, plate: str, options: ReadOptions, known: Sequence[str] | None) -> Supplied:
    """Open a plate's feature table, and tell its measurements from the columns that describe them."""
    notes: list[str] = []
    of_wells = listing.kind == "wells"
    if of_wells:
        table = read_well_files(listing, plate=plate, options=options, notes=notes)
    else:
        table = own_rows(_open(listing, plate, options, notes), plate=plate, options=options)
    headers = list(table.columns)
    columns = find_columns(headers, table.cells, options=options, name=table.name)
    if "file" not in columns and "file" not in options.columns and (file := _file_column(table)):
        columns["file"] = [file]

    ours = list(dict.fromkeys(header for chosen in columns.values() for header in chosen))
    spare = [header for header in headers if header not in ours and header != NO_OBJECTS]
    features = choose_features(spare, known=known, listed=options.features, name=table.name, of_wells=of_wells)
    if known is None and options.features is None:
        features = [feature for feature in features if table.is_numeric(feature.header)]
    source_of, first = table.groups(ours)
    guessed = known is None and options.features is None and not of_wells
    values, descriptive = _measurements(table, features, source_of, first, guessed, notes)
    # One spheroid to a well is usual, but a table without its features, or with one cell to a well, is about wells.
    if not of_wells and (known is None or not values) and _has_a_row_per_well(table, columns, first):
        raise InputError(f"{table.name} has one row for each well, not for each object. {TO_WELL_INBOX}")
    if not values:
        expected = (
            f" Columns are used if they are called {some(known, 20)}." if known and options.features is None else ""
        )
        raise InputError(
            f"{table.name} has no usable column of measurements among {some(headers, 8)}.{expected} "
            "List the columns to use under `features` in study.toml."
        )

    used = {feature.header for feature in features if feature.name in values}
    labels = [header for header in spare if header not in used and (header in descriptive or _is_label(table, header))]
    # A label that differs between the rows of one condition, or a batch between those of one well, must be seen.
    has_places = bool(columns.keys() & {"well", "row", "file"})
    if splits := [h for h in labels if (is_factor(h) or not has_places) and _has_few_levels(table, h)]:
        ours += splits
        source_of, first = table.groups(ours)
    carried = [
        header for header in labels if header not in ours and _is_constant(table.levels(header)[0], source_of, first)
    ]
    if unused := [header for header in spare if header not in used and header not in ours and header not in carried]:
        notes.append(f"Columns that are not used: {some(unused, 20)}.")
    heads = table.select([*ours, *carried]).take(first)
    cells = [heads.cells(header) for header in [*ours, *carried]]
    rows = [list(row) for row in zip(*cells, strict=True)] if cells else [[]]
    places = [f"row {number}" for number in heads.row_numbers]
    sheet = Sheet(table.name, [*ours, *carried], rows, places, table.delimiter, form="feature table")
    keys = [_key(row[: len(ours)], ours, columns) for row in rows]
    return Supplied(table, columns, [f for f in features if f.name in values], values, sheet, keys, source_of, notes)


def _has_a_row_per_well(table: Table, columns: Columns, first: NDArray[np.int64]) -> bool:
    numbered = any(fold(header) in _OBJECT_NUMBERS for header in table.columns) or "specimen" in columns
    return bool(columns.keys() & {"well", "row"}) and len(first) == len(table) >= _FEWEST_WELLS and not numbered


def _file_column(table: Table) -> str | None:
    """The column of image names where its header does not give it away, as in CellProfiler's and Fiji's tables."""
    labels = (header for header in table.columns if fold(header) in ("label", "name", "title", "slice"))
    named = (header for header in labels if table.cell(header, 0).lower().partition(":")[0].endswith(IMAGE_SUFFIXES))
    return image_file_column(list(table.columns)) or next(named, None)


def _key(cells: Sequence[str], headers: Sequence[str], columns: Columns) -> str:
    """A source's name. Bars within cells are escaped, so that different rows never get the same."""
    own = [cell for cell, header in zip(cells, headers, strict=True) if header not in columns.get("plate", [])]
    return "|".join(cell.replace("\\", "\\\\").replace("|", "\\|") for cell in own) or "all rows"


def _open(listing: Listing, plate: str, options: ReadOptions, notes: list[str]) -> Table:
    files = [file.path for file in listing.tables]
    if not files:
        raise InputError(f"{plate} has no feature table. Put one in its folder, as features.csv.")
    named = [file for file in files if file.lower().startswith("features.")]
    if len(named) > 1:
        raise InputError(f"{plate} has two feature tables, {named[0]} and {named[1]}. Keep one of them.")
    wanted = options.features or ()
    labels = [header for headers in named_columns(options).values() for header in headers]

    def read(file: str) -> Table:
        path, name = listing.folder / file, f"{plate}/{file}"
        if file.lower().endswith((".sqlite", ".db")):
            return read_sqlite(path, name=name, wanted=wanted, notes=notes)
        return read_table(path, name=name, plate=plate, labels=labels)

    return assemble({file: partial(read, file) for file in files}, name=plate, wanted=wanted, notes=notes)


def _is_constant(values: NDArray[np.generic], group: NDArray[np.int64], first: NDArray[np.int64]) -> bool:
    # The first few rows settle it for nearly every column of measurements.
    parts = (slice(1000), slice(None))
    return all(np.array_equal(values[part], values[first][group[part]], equal_nan=True) for part in parts)


def _measurements(
    table: Table,
    features: Sequence[Feature],
    group: NDArray[np.int64],
    first: NDArray[np.int64],
    guessed: bool,
    notes: list[str],
) -> tuple[dict[str, NDArray[np.float64]], list[str]]:
    """The features' values, and the columns that turn out to describe whole wells."""
    values, descriptive, sparse = {}, [], []
    n_objects = len(table) - (int(table.numbers(NO_OBJECTS)[0].sum()) if NO_OBJECTS in table.columns else 0)
    for feature in features:
        numbers = table.numbers(feature.header)[0]
        n_finite = np.count_nonzero(np.isfinite(numbers))
        if n_finite == 0 or (guessed and 2 * n_finite < n_objects):
            sparse.append(feature.header)
        elif (
            guessed
            and len(table) >= 5 * len(first)
            and _is_constant(numbers, group, first)
            and np.nanmin(numbers) < np.nanmax(numbers)
        ):
            descriptive.append(feature.header)
        else:
            values[feature.name] = numbers * feature.factor
    if sparse:
        notes.append(f"Left out, as they hold few or no numbers: {some(sparse)}.")
    if descriptive:
        notes.append(f"Left out, as they have one value for each well or image: {some(descriptive)}.")
    return values, descriptive


def _is_label(table: Table, header: str) -> bool:
    if is_metadata(header) or is_factor(header):
        return True
    return not is_bookkeeping(header) and not table.is_numeric(header)


def _has_few_levels(table: Table, header: str) -> bool:
    if pc.count_distinct(table.columns[header]).as_py() > min(_MOST_LEVELS, len(table) // 2):
        return False
    return not {level.lower() for level in table.levels(header)[1]} <= _TRUTH


def _object_numbers(table: Table, source_of: NDArray[np.int64]) -> NDArray[np.int64]:
    """The table's own numbers where they tell a source's objects apart, and else a count."""
    for header in table.columns:
        if (fold(header) in _OBJECT_NUMBERS or header.endswith("Number_Object_Number")) and table.is_numeric(header):
            numbers = np.nan_to_num(table.numbers(header)[0], posinf=0, neginf=0).clip(0, 2**31).astype(np.int64)
            if pd.Index(source_of * 2**32 + numbers).is_unique:
                return numbers
    return pd.Series(source_of).groupby(source_of).cumcount().to_numpy() + 1
