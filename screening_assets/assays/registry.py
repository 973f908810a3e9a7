"""The assays that are installed: ours, and those that other packages register by entry point."""

import os
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from screening_assets.assays import afm, cell, spheroid, well
from screening_assets.errors import UsageError
from screening_assets.study.assay import Assay, Catalog
from screening_assets.study.folder import StudyFolder
from screening_assets.study.tables.report import REPORT

if TYPE_CHECKING:
    from screening_assets.planning.asset import Recipe

BUILT_IN = (spheroid.ASSAY, cell.ASSAY, afm.ASSAY, well.ASSAY)
ENTRY_POINT = "screening_assets.assays"


@cache
def catalog() -> Catalog:
    """Every installed assay."""
    assays = list(BUILT_IN)
    for point in sorted(entry_points(group=ENTRY_POINT), key=lambda point: point.name):
        assay = point.load()
        if not isinstance(assay, Assay) or assay.name in {known.name for known in assays}:
            raise UsageError(f"The entry point {point.value} must be an `Assay` with a name that no other assay has.")
        assays.append(assay)
    return Catalog(assays, tables=[REPORT], recipes=lambda: _recipes(assays))


def open_study(path: str | os.PathLike[str]) -> StudyFolder:
    """The study at `path`, with its settings as they are now."""
    return StudyFolder.open(path, catalog())


def _recipes(assays: list[Assay]) -> list["Recipe"]:
    from screening_assets.assays.plate_map import plate_recipes
    from screening_assets.assays.report import report_of

    recipes = [recipe for assay in assays for recipe in (*plate_recipes(assay.name), *assay.module("assets").RECIPES)]
    return [*recipes, report_of(recipes)]
