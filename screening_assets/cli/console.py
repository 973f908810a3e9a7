"""Printing. Results go to stdout, everything else to stderr, and users' text is never read as markup."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len
from rich.console import Console

if TYPE_CHECKING:
    import pandas as pd

StudyPath = Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.", show_default=False)]
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_table(frame: "pd.DataFrame", *, digits: int = 6) -> None:
    """Aligned columns, never cut or wrapped."""
    columns = []
    for position, name in enumerate(frame.columns):
        values = frame.iloc[:, position]
        cells = [str(name)] + [
            "" if missing else f"{value:.{digits}g}" if isinstance(value, float) else printable(str(value))
            for value, missing in zip(values.tolist(), values.isna().tolist(), strict=True)
        ]
        width = max(map(cell_len, cells))
        pads = [" " * (width - cell_len(cell)) for cell in cells]
        numeric = values.dtype.kind in "fiu"
        columns.append([pad + cell if numeric else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    sys.stdout.writelines("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def printable(text: str) -> str:
    """`text` with a space for each character that would steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
