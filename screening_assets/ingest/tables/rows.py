"""Which rows of a table hold one plate's measurements."""

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import find_columns
from screening_assets.ingest.platemaps.entries import is_total, own_plate
from screening_assets.ingest.tables.table import Table
from screening_assets.ingest.wells import parse_well

_LAST_ROWS = 12
_FIRST_COLUMNS = 50


def own_rows(table: Table, *, plate: str, options: ReadOptions) -> Table:
    """A table without other plates' rows, and without the rows at its end that sum up or annotate the others."""
    table = _without_totals(table)
    columns = find_columns(list(table.columns), table.cells, options=options, name=table.name)
    if "plate" in columns:
        codes, plates = table.levels(columns["plate"][0])
        if own := own_plate(plates, [plate], header=columns["plate"][0], name=table.name):
            is_own = np.array([name.casefold() == own.casefold() for name in plates])
            table = table.take(np.flatnonzero(is_own[codes]))
    if not len(table):
        raise InputError(f"{table.name} has no rows of measurements. Export it again.")
    return table


def _without_totals(table: Table) -> Table:
    headers = list(table.columns)[:_FIRST_COLUMNS]
    n_kept = len(table)
    while n_kept > max(len(table) - _LAST_ROWS, 0):
        row = [table.cell(header, n_kept - 1) for header in headers]
        filled = [cell for cell in row if cell]
        is_note = len(filled) == 1 and len(row) > 2 and row[0] and not row[0][0].isdigit() and not parse_well(row[0])
        if not (is_note or any(map(is_total, filled[:2]))):
            return table if n_kept == len(table) else table.take(np.arange(n_kept))
        n_kept -= 1
    return table
