"""A plate's design, printed: the grid of its wells, and a table of its treatments."""

import pandas as pd

from screening_assets.cli.console import print_table
from screening_assets.errors import some
from screening_assets.ingest.layout import Layout
from screening_assets.ingest.wells import ROW_LETTERS
from screening_assets.stats.positions import plate_format, well_positions

_WIDEST_GRID = 160
_UNMAPPED = "?"


def print_design(layout: Layout) -> None:
    """Print the treatments by well, if there are wells, and then each treatment's doses and replicates."""
    sources = layout.sources[layout.sources["status"].isin(["ok", "unmapped"])]
    with_data = sources[sources["status"] == "ok"]
    rows = pd.concat([part for part in (sources, layout.plate_map) if len(part)] or [sources], ignore_index=True)
    names = rows["treatment"].where(rows["treatment"].notna() | (rows["role"] != "blank"), "blank")
    rows = rows.assign(treatment=names)
    numbers = {name: str(number) for number, name in enumerate(sorted(names.dropna().unique(), key=str.casefold), 1)}

    wells = rows[rows["well"].notna()].drop_duplicates("well")
    is_numbered = False
    if len(wells):
        has_data = set(sources["well"]) if len(sources) else set(wells["well"])
        grid = _grid(wells, has_data, None)
        is_numbered = sum(grid[column].str.len().max() + 2 for column in grid) > _WIDEST_GRID
        print()
        print_table(_grid(wells, has_data, numbers) if is_numbered else grid)
        if wells["treatment"].isna().any() or not has_data.issuperset(wells["well"]):
            print(f"{_UNMAPPED} has data but no treatment; (brackets) mark a well without data.")

    shown = with_data if len(sources) else layout.plate_map
    if len(shown):
        table = _treatments(shown.assign(treatment=shown["treatment"].fillna("blank")))
        if is_numbered:
            absent = sorted(numbers.keys() - set(table["treatment"]), key=str.casefold)
            table = table.reindex(range(len(table) + len(absent)))
            table["treatment"] = [*table["treatment"].dropna(), *absent]
            table.insert(0, "no.", table["treatment"].map(numbers))
        print()
        print_table(table.dropna(axis=1, how="all"))
        print()


def _grid(wells: pd.DataFrame, has_data: set[str], numbers: dict[str, str] | None) -> pd.DataFrame:
    positions = well_positions(wells["well"].to_numpy())
    n_rows, n_columns = plate_format(*positions)
    cells = [[letter, *["."] * n_columns] for letter in ROW_LETTERS[:n_rows]]
    for row, column, well in zip(*positions, wells.to_dict("records"), strict=True):
        if pd.isna(well["treatment"]):
            label = _UNMAPPED
        elif numbers:
            label = numbers[well["treatment"]]
        else:
            label = well["treatment"] + (f" {well['dose']:.3g}" if well["dose"] >= 0 else "")
        cells[row][column + 1] = label if well["well"] in has_data else f"({label})"
    return pd.DataFrame(cells, columns=["", *map(str, range(1, n_columns + 1))])


def _treatments(rows: pd.DataFrame) -> pd.DataFrame:
    summary = []
    keys = ["treatment", "role", "group", "unit", "versus"]
    grouped: dict[tuple[str | None, ...], list[tuple[float, str | None, str | None]]] = {}
    for *key, dose, well, dish in rows[[*keys, "dose", "well", "dish"]].drop_duplicates().itertuples(index=False):
        grouped.setdefault(tuple(key), []).append((dose, well, dish))
    for key in sorted(grouped, key=lambda key: (key[1] != "control", *((part or "").casefold() for part in key))):
        doses = sorted({dose for dose, _, _ in grouped[key] if dose == dose})
        wells = {well for _, well, _ in grouped[key] if well}
        dishes = {(str(dose), dish) for dose, well, dish in grouped[key] if not well}
        listed = f"{some((f'{dose:.6g}' for dose in doses), 12)} {key[3] or ''}".rstrip() if doses else None
        counts = (str(len(found)) if found else None for found in (wells, dishes))
        summary.append((key[0], key[1], key[2], listed, key[4], *counts))
    return pd.DataFrame(summary, columns=["treatment", "role", "group", "doses", "versus", "wells", "dishes"])
