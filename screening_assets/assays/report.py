"""The `report` asset."""

from collections.abc import Sequence
from dataclasses import astuple

import pandas as pd

from screening_assets import __version__
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.left_out import left_out
from screening_assets.planning.planner import Planner
from screening_assets.planning.step import Step
from screening_assets.study.plates import SETTLING
from screening_assets.study.tables.report import REPORT


def _watched(planner: Planner, key: str) -> object:
    # A plate that is only arriving is no reason to write the report again.
    absent = [astuple(entry) for entry in left_out(planner) if entry.status != SETTLING[0]]
    return [absent, planner.study.settings.model_dump(mode="json"), __version__]


def report_of(recipes: Sequence[Recipe]) -> Recipe:
    """The report on all these assets."""

    @asset(
        "",
        "study",
        reads=[recipe.path for recipe in recipes],
        watches=_watched,
        tolerant=True,
        writes_file="report.html",
    )
    def report(step: Step) -> Output:
        """One file to read or to mail: what each drug did, the pictures that show it, and the checks of each plate."""
        from screening_assets.report.page import write_report

        write_report(step.study)
        path = step.study.report
        written = pd.DataFrame({"file": [path.name], "size_bytes": [path.stat().st_size]})
        return Output({REPORT: written}, run_notes={"report": str(path)})

    return report
