"""A page per assay: its paper's figures, which drugs act alike, and its outliers."""

from collections.abc import Iterator

from screening_assets.report.blocks import Block, Heading, Page, Paragraph, attempt, plate_link
from screening_assets.report.figures.comparisons import similarity_heat_map
from screening_assets.report.outliers import outlier_blocks
from screening_assets.report.results import AssayResults
from screening_assets.stats.words import counted

_FEWEST_CONDITIONS = 3


def assay_page(results: AssayResults) -> Page:
    """What concerns all of an assay's treatments together."""
    plates = [plate_link(results.assay, plate) for plate in results.plates]
    blocks: list[Block] = [Paragraph([f"{counted(len(plates), 'plate')}:", *plates], "links")]
    for make in (results.own("assay_blocks", lambda results: ()), _similarity, outlier_blocks):
        blocks += attempt(make, results)
    return Page(f"assay/{results.assay}", "Assay", results.declared.title, blocks)


def _similarity(results: AssayResults) -> Iterator[Block]:
    if results.has("similarity_matrix"):
        groups = results.table("similarity_matrix").groupby("group", dropna=False)
        if maps := [similarity_heat_map(rows) for _, rows in groups if rows["row"].nunique() >= _FEWEST_CONDITIONS]:
            yield Heading("Drugs that act alike")
            yield from maps
