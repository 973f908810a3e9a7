"""Looking at results: `screening status`, `sql` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from screening_assets.cli.console import StudyPath, print_table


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
) -> None:
    """Query the results. Each table is a view named <assay>_<asset>."""
    from screening_assets.api import Study

    rows = Study.open(folder).sql(query)
    if csv:
        rows.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        print_table(rows)


def export(
    folder: StudyPath,
    out: Annotated[Path, typer.Argument(help="A .xlsx or .h5ad file, or a folder for CSV.", show_default=False)],
) -> None:
    """Write the tables for Excel, AnnData or pycytominer."""
    from screening_assets.api import Study

    Study.open(folder).export(out)
    print(out)
