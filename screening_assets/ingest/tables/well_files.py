"""A plate's files of numbers for wells, as one table with a row for each well and time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from screening_assets.errors import InputError
from screening_assets.ingest.listing import Listing
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import Columns, find_columns, fold, named_columns
from screening_assets.ingest.tables.features import is_measurement
from screening_assets.ingest.tables.files import from_pages, from_text, read_delimited, read_pages, read_table
from screening_assets.ingest.tables.instruments import SIGNAL, Block, is_export, own_blocks, read_blocks, time_in
from screening_assets.ingest.tables.rows import own_rows
from screening_assets.ingest.tables.table import Table
from screening_assets.ingest.times import parse_hours
from screening_assets.ingest.wells import parse_well
from screening_assets.ingest.workbook import is_workbook

_SITE = re.compile(r"(?:site|field|fov|image|tile)(?:id|number|no|index)?")
_KIND = re.compile(r"(?:measurement|metric|variable|readout|feature|parameter|channel)(?:name)?")
_REPLICATE = re.compile(r"(?:tech(?:nical)?|bio(?:logical)?)?rep(?:licate)?(?:number|no|id)?")
_ROWS_OF_A_CELL_TABLE = 10


def read_well_files(listing: Listing, *, plate: str, options: ReadOptions, notes: list[str]) -> Table:
    """Join a plate's long tables, grids and Incucyte exports. A well has one row at a time, or one for each site.

    Where a plate has several files, sheets or grids, their names may give their times. A table without wells gets a
    `dish` column, by which each of its rows is a replicate.
    """
    parts = [part for file in listing.tables for part in _read(listing, file.path, plate, options, notes)]
    if not parts:
        raise InputError(f"{plate} has no table of measurements. Put one in its folder.")
    if len(parts) > 1:
        parts = [_timed(part, options) for part in parts]
    table = _join(_named(parts), plate, options) if len(parts) > 1 else _named(parts)[0]
    columns = _columns(table, options)
    if not columns.keys() & {"well", "row", "file"}:
        return _with_replicates(table, columns)
    _refuse_repeats(table, columns)
    if sites := _sites(table):
        notes.append(f'Rows that differ only in "{sites[0]}" are averaged.')
    return table


def _columns(table: Table, options: ReadOptions) -> Columns:
    return find_columns(list(table.columns), table.cells, options=options, name=table.name)


def _read(listing: Listing, file: str, plate: str, options: ReadOptions, notes: list[str]) -> list[Block]:
    path, name = listing.folder / file, f"{plate}/{file}"

    def long(table: Table, *labels: str) -> Block:
        return Block(_tidy(own_rows(table, plate=plate, options=options), options), labels=labels, file=file, long=True)

    if path.suffix.lower() == ".parquet":
        return [long(read_table(path, name=name, plate=plate))]
    if is_workbook(path):
        pages = read_pages(path)
        exports = {title: rows for title, rows in pages.items() if is_export(rows)}
        if not exports:
            timed = [title for title in pages if time_in(title) is not None]
            if len(timed) > 1:
                return [long(from_pages({title: pages[title]}, name=name, plate=plate), title) for title in timed]
            return [long(from_pages(pages, name=name, plate=plate))]
        blocks = [b for title, rows in exports.items() for b in read_blocks(rows, name=name, delimiter="", sheet=title)]
    else:
        text = read_delimited(path, name=name)
        if not is_export(text.head):
            return [long(from_text(text, labels=[h for headers in named_columns(options).values() for h in headers]))]
        blocks = read_blocks(text.rows(), name=name, delimiter=text.delimiter)
    if not (blocks := own_blocks(blocks, name=name, plate=plate)):
        raise InputError(f"{name} is drawn like a plate, but holds no numbers. If it is the map, call it platemap.")
    notes.append(f"{file} is read as an instrument's export, with {len(blocks)} block{'s' * (len(blocks) > 1)}.")
    return [replace(block, file=file) for block in blocks]


def _measurements(table: Table, columns: Columns) -> list[str]:
    ours = {header for headers in columns.values() for header in headers}
    return [h for h in table.columns if h not in ours and is_measurement(h, of_wells=True) and table.is_numeric(h)]


def _tidy(table: Table, options: ReadOptions) -> Table:
    """Give a column for each time, or a column that names the measurement, the form of the other long tables."""
    kinds = [header for header in table.columns if _KIND.fullmatch(fold(header)) and not table.is_numeric(header)]
    times = {h: hours for h in table.columns if (hours := _hours_of_header(h)) is not None and table.is_numeric(h)}
    if len(times) < 2 and not kinds:
        return table
    columns = _columns(table, options)
    if len(times) > 1 and not columns.keys() & {"time", "scan"}:
        if not columns.keys() & {"well", "row", "file"}:
            table = _with_replicates(table, columns)
        rest = replace(table, columns={h: column for h, column in table.columns.items() if h not in times})
        melted = rest.take(np.tile(np.arange(len(table)), len(times)))
        added = {
            "time_h": pa.array(np.repeat(list(times.values()), len(table))),
            SIGNAL: pa.array(np.concatenate([table.numbers(header)[0] for header in times])),
        }
        return replace(melted, columns=melted.columns | added)
    measured = _measurements(table, columns)
    if len(measured) != 1 or not kinds or not columns.keys() & {"well", "row"}:
        return table
    (codes, names), values = table.levels(kinds[0]), pa.array(table.numbers(measured[0])[0])
    shared = {header: column for header, column in table.columns.items() if header not in (kinds[0], *measured)}
    parts = [
        replace(table, columns=shared | {name or SIGNAL: values}).take(np.flatnonzero(codes == code))
        for code, name in enumerate(names)
    ]
    return _join(parts, table.name, options)


def _hours_of_header(header: str) -> float | None:
    return parse_hours(header, mark=".") if len(header) < 12 and time_in(header) is not None else None


def _timed(block: Block, options: ReadOptions) -> Block:
    """A block with the time that its title, sheet or file name gives, unless it has times of its own."""
    hours = next((hours for text in (*block.labels, block.file) if (hours := time_in(text)) is not None), None)
    if hours is None or _columns(block.table, options).keys() & {"time", "scan"}:
        return block
    columns = block.table.columns | {"time_h": pa.array(np.full(len(block.table), hours))}
    return replace(block, table=replace(block.table, columns=columns))


def _named(blocks: Sequence[Block]) -> list[Table]:
    """The blocks' tables, with a name for each export's measurement.

    Titles name measurements only where one file has several at one time. Otherwise they tend to be barcodes or dates.
    """

    def place(block: Block) -> tuple[str, ...]:
        return block.file, block.metric, *(block.table.cell(h, 0) for h in block.table.columns if h != SIGNAL)

    places = [place(block) for block in blocks if not block.long]
    by_title = len(set(places)) < len(places)
    tables = []
    for block in blocks:
        titles = (label for label in block.labels if by_title and time_in(label) is None)
        name = next(titles, block.metric or SIGNAL)
        name = name if is_measurement(name, of_wells=True) else f"{SIGNAL} {name}"
        columns = {name if h == SIGNAL and not block.long else h: c for h, c in block.table.columns.items()}
        tables.append(replace(block.table, columns=columns))
    return tables


def _sites(table: Table) -> list[str]:
    return [header for header in table.columns if _SITE.fullmatch(fold(header))]


def _position_headers(table: Table, columns: Columns) -> list[str]:
    keys = (header for ours in ("well", "row", "column", "file", "time", "scan") for header in columns.get(ours, []))
    return [*keys, *_sites(table)]


def _join(tables: Sequence[Table], name: str, options: ReadOptions) -> Table:
    """Stack tables of different times or wells, and put different measurements of a well side by side."""
    spelling: dict[str, str] = {}
    typed = []
    for table in tables:
        columns = _columns(table, options)
        if not columns.keys() & {"well", "row"}:
            raise InputError(
                f"{table.name} has no wells, so it cannot be joined with the plate's other tables. "
                "Add a `well` column, or give it a folder of its own."
            )
        _refuse_repeats(table, columns)
        measured = _measurements(table, columns)
        arrays = {}
        for header in table.columns:
            cells = [] if header in measured else table.cells(header)
            cells = [parse_well(cell) or cell for cell in cells] if [header] == columns.get("well") else cells
            array = pa.array(table.numbers(header)[0], from_pandas=True) if header in measured else pa.array(cells)
            arrays[spelling.setdefault(header.casefold(), header)] = array
        typed.append(arrays)
    kinds = {header: array.type for arrays in reversed(typed) for header, array in arrays.items()}
    if mixed := [header for arrays in typed for header, array in arrays.items() if array.type != kinds[header]]:
        raise InputError(f'{name}: "{mixed[0]}" holds numbers in one table and words in another. Rename one of them.')
    stacked = pa.concat_tables(map(pa.table, typed), promote_options="default")
    origin = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    whole = Table(
        name,
        {header: stacked[header].combine_chunks() for header in stacked.column_names},
        np.concatenate([table.row_numbers for table in tables]),
    )
    columns = _columns(whole, options)
    for header in columns.get("time", [])[:1]:
        if untimed := [table.name for table, arrays in zip(tables, typed, strict=True) if header not in arrays]:
            raise InputError(
                f'{untimed[0]} has no time, unlike the plate\'s other tables. Add it to the name, as "_72h".'
            )
    group, first = whole.groups(_position_headers(whole, columns))
    joined = {}
    for header, column in whole.columns.items():
        given = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
        chosen = np.full(len(first), -1)
        chosen[group[given[::-1]]] = given[::-1]
        if pa.types.is_floating(column.type) and len(twice := given[chosen[group[given]] != given]):
            one, other = (
                f"{tables[origin[at]].name}, row {whole.row_numbers[at]}" for at in (chosen[group[twice[0]]], twice[0])
            )
            raise InputError(
                f'{one} and {other} both give "{header}" for {_describe(whole, columns, twice[0])}. If they are two '
                'plates, give each a folder of its own. If they are two times, put those in their names, as "_72h".'
            )
        joined[header] = column.take(pa.array(chosen, mask=chosen < 0))
    return Table(name, joined, whole.row_numbers[first])


def _describe(table: Table, columns: Columns, row: int) -> str:
    well = "".join(table.cell(h, row) for ours in ("well", "row", "column") for h in columns.get(ours, []))
    when = [f" at {h} = {table.cell(h, row)}" for ours in ("time", "scan") for h in columns.get(ours, [])]
    return (f"well {well}" if well else table.cell(columns["file"][0], row)) + "".join(when[:1])


def _refuse_repeats(table: Table, columns: Columns) -> None:
    group, first = table.groups(_position_headers(table, columns))
    placed = np.array(table.cells(next(columns[ours][0] for ours in ("well", "row", "file") if ours in columns))) != ""
    repeats = np.flatnonzero((first[group] != np.arange(len(table))) & placed)
    if not len(repeats):
        return
    rows = table.row_numbers[[first[group[repeats[0]]], repeats[0]]]
    remedy = (
        "If its rows are cells or spheroids, move the plate's folder to that assay's inbox."
        if len(table) >= _ROWS_OF_A_CELL_TABLE * len(first)
        else "If they are two plates, give each a folder of its own. If they are times or sites, add a `time_h` or "
        "`site` column."
    )
    where = f"rows {rows[0]} and {rows[1]}" if rows[0] != rows[1] else f"row {rows[0]}"
    raise InputError(f"{table.name}, {where}: {_describe(table, columns, repeats[0])} comes twice. {remedy}")


def _with_replicates(table: Table, columns: Columns) -> Table:
    """Name each row's replicate. Only a column that numbers them can say which rows follow one well over time."""
    if "dish" in columns:
        return table
    ours = [header for headers in columns.values() for header in headers]
    numbering = [header for header in table.columns if _REPLICATE.fullmatch(fold(header)) and header not in ours][:1]
    if numbering and len(table.groups([*ours, *numbering])[1]) == len(table):
        names = table.cells(numbering[0])
    else:
        names = [f"row {number}" for number in table.row_numbers]
    return replace(table, columns=table.columns | {"dish": pa.array(names)})
