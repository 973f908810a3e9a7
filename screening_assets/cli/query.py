"""Looking at results: `screening status`, `sql` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath, print_table

RawCsv = Annotated[
    bool, typer.Option("--raw", help="CSV for programs: text like =1+1 gets no apostrophe to keep it from running.")
]


def status(folder: StudyPath) -> None:
    """Show what is current, due, failed or left out, and why."""
    from screening_assets.api import Study

    found = Study.open(folder).status()
    if found.assets.empty:
        print("The study has no plates yet.")
    for title, rows in (
        ("Assets", found.assets),
        ("Failed, left out or archived", found.left_out),
        ("Flagged items", found.flagged),
        ("Quality checks that failed", found.warnings),
    ):
        if len(rows):
            print(title)
            print_table(rows.dropna(axis=1, how="all"))
            print()


def sql(
    folder: StudyPath,
    query: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists the views.", show_default=False)],
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every digit.")] = False,
    raw: RawCsv = False,
) -> None:
    """Query the results. Each table is a view named <assay>_<asset>."""
    from screening_assets.api import Study
    from screening_assets.study.csv_file import print_csv

    rows = Study.open(folder).sql(query)
    if csv or raw:
        print_csv(rows, raw=raw)
    else:
        print_table(rows)


def export(
    folder: StudyPath,
    out: Annotated[Path, typer.Argument(help="A .xlsx or .h5ad file, or a folder for CSV.", show_default=False)],
    figures: Annotated[
        bool, typer.Option("--figures", help="Write the report's figures instead: SVG, PDF, PNG and their numbers.")
    ] = False,
) -> None:
    """Write the tables for Excel, AnnData or pycytominer, or the figures for a paper."""
    from screening_assets.api import Study

    study = Study.open(folder)
    (study.export_figures if figures else study.export)(out)
    print(out)
