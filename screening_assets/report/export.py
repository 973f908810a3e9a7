"""`screening export --figures`: the report's figures as files."""

import re
from collections.abc import Iterator
from pathlib import Path

from screening_assets import atomic, own_files
from screening_assets.errors import UsageError
from screening_assets.report.blocks import first_figure
from screening_assets.report.contents import Contents
from screening_assets.report.figure import Figure
from screening_assets.study.csv_file import write_csv
from screening_assets.study.folder import StudyFolder

_SUFFIXES = (".svg", ".pdf", ".png", ".csv")
_DPI = 300


def export_figures(study: StudyFolder, out: Path) -> list[Path]:
    """Write each figure as SVG, PDF and PNG, with a CSV of its numbers, in a folder per page. Returns the files."""
    import vl_convert

    if out.is_file() or out.suffix.lower() in (".xlsx", ".h5ad"):
        raise UsageError(f"The figures go into a folder, and {out} is a file's name. Name a folder.")
    figures = dict(_figures(study))
    if not figures:
        raise UsageError(f"{study.root} has no results to draw. Run `screening run` first.")
    paths = [out / f"{stem}{suffix}" for stem in figures for suffix in _SUFFIXES]
    with own_files.writing(out, paths):
        for stem, figure in figures.items():
            svg = figure.svg
            drawings = svg.encode(), vl_convert.svg_to_pdf(svg), vl_convert.svg_to_png(svg, ppi=_DPI)
            for suffix, drawing in zip(_SUFFIXES, drawings, strict=False):
                atomic.write_bytes(out / f"{stem}{suffix}", drawing)
            write_csv(figure.numbers, out / f"{stem}.csv")
    return paths


def _figures(study: StudyFolder) -> Iterator[tuple[str, Figure]]:
    """Each figure that a page shows at first, under its path without a suffix."""
    for page in Contents(study).pages(for_export=True):
        for number, figure in enumerate(filter(None, map(first_figure, page.blocks)), 1):
            words = "-".join(re.findall(r"[a-z0-9]+", figure.title.lower()))[:60].strip("-")
            yield f"{page.address or 'overview'}/{number:02}-{words}", figure
