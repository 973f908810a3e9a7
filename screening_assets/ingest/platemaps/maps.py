"""A plate map in any layout, as one sheet with a row per well or file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from screening_assets.errors import InputError, some
from screening_assets.ingest.doses import split_dose
from screening_assets.ingest.limits import MAX_MAP_BYTES, MAX_MAP_ROWS
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.platemaps.columns import find_header, fold, holds_wells, meaning, named_columns
from screening_assets.ingest.platemaps.dispensers import read_dispenser
from screening_assets.ingest.platemaps.grids import Grid, find_grids, is_ruler
from screening_assets.ingest.platemaps.incucyte import read_incucyte
from screening_assets.ingest.platemaps.sheets import Row, Sheet, filled_rows, under_header, unique_headers, with_units
from screening_assets.ingest.text import check_size, find_delimiter, iter_rows, read_text
from screening_assets.ingest.wells import parse_well
from screening_assets.ingest.workbook import is_workbook, read_workbook

_HEADER_WITHIN = 100
_GRIDS_WITHIN = 20_000
_NAMES_NOTHING = re.compile(
    r"(?:wells?|rows?|col(?:umn)?s?|plate(?:map|layout)?|layout|map|x)*|(?:sheet|tabelle|feuil|hoja)\d*"
)


def read_map(path: Path, *, plate: str, options: ReadOptions, name: str | None = None) -> Sheet:
    """Read a long table, grids, a workbook of either, a dispenser's report or an Incucyte plate map."""
    name = name or path.name
    check_size(name, path.stat().st_size, MAX_MAP_BYTES, "bytes")
    if path.suffix.lower() in (".platemap", ".xml"):
        return read_incucyte(path, name=name)
    if is_workbook(path):
        delimiter, pages = "", read_workbook(path, max_bytes=MAX_MAP_BYTES)
        own = pick_plate(pages, plate)
        pages = {own: pages[own]} if own else pages
    else:
        text = read_text(path)
        check_size(name, text.count("\n") or text.count("\r"), MAX_MAP_ROWS, "rows")
        delimiter = find_delimiter(text)
        pages = {"": list(iter_rows(text, name=name, delimiter=delimiter))}

    for page in pages.values():
        if report := read_dispenser(filled_rows(page), name=name, delimiter=delimiter, options=options):
            return report

    tables: list[Sheet] = []
    grids: list[Grid] = []
    for title, page in pages.items():
        rows = filled_rows(page)
        check_size(name, len(rows), MAX_MAP_ROWS, "rows")
        top, n_ours = _header(rows, options)
        drawn = find_grids(rows[:_GRIDS_WITHIN], name=name, sheet=title) if n_ours < 2 else []
        if top is not None and not drawn:
            top, header = with_units(rows, top)
            table = under_header(name, header, rows[top + 1 :], delimiter=delimiter)
            places = [f'{place} of "{title}"' for place in table.places] if len(pages) > 1 else table.places
            tables.append(replace(table, places=places))
        grids += drawn
    if grids and not any(meaning(header).ours == "treatment" for table in tables for header in table.headers):
        return replace(_join_grids(grids, plate=plate, options=options, name=name), delimiter=delimiter)
    if not tables:
        raise InputError(
            f"{name} has neither a `well` or `file` column nor a grid with the plate's letters and numbers along its "
            'edges. Add one, or name the column in study.toml, as in `columns = { well = "Position" }`.'
        )
    return _stack(tables)


def pick_plate(names: Collection[str], plate: str) -> str | None:
    """Which of several plates' names means this folder: the same name, or else the one that is part of its name."""

    def words(text: str) -> str:
        return "".join(f" {word.lstrip('0') or 0}" for word in re.findall(r"\d+|[^\W\d_]+", text.casefold())) + " "

    def is_numbered(name: str) -> bool:
        return bool(re.fullmatch(rf" (?:p|plate){re.escape(words(name))}", words(plate)))

    def is_within(name: str) -> bool:
        return any(map(str.isalpha, name)) and any(map(str.isdigit, name)) and words(name) in words(plate)

    for matches in (
        lambda name: name.casefold() == plate.casefold(),
        lambda name: words(name) == words(plate) and words(name) != " ",
        is_numbered,
        is_within,
    ):
        if found := list(filter(matches, names)):
            return found[0] if len({name.casefold() for name in found}) == 1 else None
    return None


def _header(rows: Sequence[Row], options: ReadOptions) -> tuple[int | None, int]:
    """The position of a long table's header, and how many of our columns it has."""
    named = named_columns(options)
    best: tuple[int | None, int] = (None, 0)
    for position, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        ours = {meaning(cell).ours for cell in cells if cell} - {None}
        ours |= {key for key, names in named.items() if any(find_header(cells, name) for name in names)}
        below = [row for _, row in rows[position + 1 : position + 20]]
        # A column of wells may have any header.
        if not any(map(parse_well, cells)) and any(
            holds_wells([row[at] for row in below if at < len(row)]) and parse_well("".join(below[0][at : at + 1]))
            for at in range(len(cells) if below else 0)
        ):
            ours.add("well")
        has_key = (
            ours & {"well", "file"} or ours >= {"row", "column"} or {"image", "path", "wells"} & set(map(fold, cells))
        )
        if has_key and max(len(ours), 1) > best[1] and not is_ruler(cells):
            best = (position, max(len(ours), 1))
    return best


def _stack(tables: list[Sheet]) -> Sheet:
    """A workbook's long tables as one. A well that they describe differently is then an error like any other."""
    headers = list(dict.fromkeys(header for table in tables for header in table.headers))
    records = [dict(zip(table.headers, row, strict=True)) for table in tables for row in table.rows]
    rows = [[record.get(header, "") for header in headers] for record in records]
    return replace(tables[0], headers=headers, rows=rows, places=[place for table in tables for place in table.places])


def _join_grids(grids: list[Grid], *, plate: str, options: ReadOptions, name: str) -> Sheet:
    own = pick_plate({label for grid in grids for label in grid.labels if label}, plate)
    if own and any(own not in grid.labels for grid in grids):
        # A title over stacked grids names the plate for all of them; a grid for each plate names no variable.
        grids = [grid for grid in grids if own in grid.labels or _known_label(grid, options)]
    grids = [grid for grid in grids if any(value for value, _ in grid.cells.values())] or grids[:1]
    known = [_known_label(grid, options) for grid in grids]
    others = [
        next((label for label in grid.labels if label != own and not _NAMES_NOTHING.fullmatch(fold(label))), "")
        for grid in grids
    ]
    headers = [label or other for label, other in zip(known, others, strict=True)]
    has_treatment = "treatment" in options.columns or any(meaning(label).ours == "treatment" for label in known)
    unknown = [position for position, label in enumerate(known) if not label]
    unnamed = [position for position in unknown if not headers[position]]
    if not has_treatment and len(unknown) == 1:
        headers[unknown[0]] = "dose" if _holds_doses(grids[unknown[0]], options) else "treatment"
    elif len(unnamed) > 1 or len({fold(header) for header in headers}) < len(headers):
        raise InputError(
            f"{name}: the grids at rows {some(grid.first_row for grid in grids)} are not told apart. Write what each "
            f'holds, such as "treatment" or "dose", in its top left corner, or "{plate}" in that of this plate\'s grid.'
        )
    elif unnamed and not has_treatment:
        headers[unnamed[0]] = "treatment"

    wells = list(dict.fromkeys(well for grid in grids for well in grid.cells))
    rows = [[well, *(grid.cells.get(well, ("", 0))[0] for grid in grids)] for well in wells]
    form = "grid" if len(grids) == 1 else f"{len(grids)} grids"
    return Sheet(name, unique_headers(["well", *headers]), rows, [f"well {well}" for well in wells], form=form)


def _holds_doses(grid: Grid, options: ReadOptions) -> bool:
    """Whether a grid has only doses and controls, for the one drug that `defaults` names."""
    controls = {name.casefold() for name in options.controls}
    drug = str(options.defaults.get("treatment", "")).casefold()
    cells = {value for value, _ in grid.cells.values() if value and value.casefold() not in controls}
    are_doses = all(re.fullmatch(r"[\d.,]+", cell) or not split_dose(cell).name for cell in cells)
    return bool(drug and drug not in controls and cells and are_doses)


def _known_label(grid: Grid, options: ReadOptions) -> str:
    named = [name for names in named_columns(options).values() for name in names]
    for label in grid.labels:
        means = meaning(label)
        is_named = label and any(find_header([label], name) for name in named)
        if is_named or means.ours not in (None, "plate", "well", "row", "column", "file"):
            return label
    return ""
