"""The tables at the top of the report: hits, EC50s, and what was left out."""

from typing import Any

import pandas as pd

from screening_assets.report.figures.responses import describe_ec50
from screening_assets.report.results import AssayResults
from screening_assets.stats.dose_response import EFFECT, FEWEST_DOSES
from screening_assets.stats.grouping import fold
from screening_assets.study.records import Partition
from screening_assets.study.tables.inputs import plate_map_table

Row = dict[str, Any]

_SERIES = ("treatment", "group", "time_h")


def records(frame: pd.DataFrame) -> list[Row]:
    """A table's rows, with None for all that is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def hit_rows(results: AssayResults) -> list[Row]:
    """Every condition, with its series' EC50 and the assay's own measure of the effect in words."""
    fits = results.stored("dose_response")
    fits = fits[(fits["readout"] == EFFECT) & (fits["ec50_low"].notna() | fits["ec50_high"].notna())]
    ec50 = {tuple(fold(fit[name]) for name in _SERIES): describe_ec50(fit) for fit in fits.to_dict("records")}
    return [
        row
        | {
            "assay": results.assay,
            "details": [
                text for text in (_in_words(row), ec50.get(tuple(fold(row[name]) for name in _SERIES))) if text
            ],
        }
        for row in records(results.stored("hits"))
    ]


def _in_words(row: Row) -> str | None:
    def having(*names: str) -> list[float] | None:
        values = [row[name] for name in names if row.get(name) is not None]
        return values if len(values) == len(names) else None

    if shares := having("roundest_share", "comparator_roundest_share"):
        return "{:.0%} round, against {:.0%}".format(*shares)
    if fraction := having("responding_fraction", "responding_low", "responding_high"):
        return "{:.0%} of cells respond ({:.0%} to {:.0%})".format(*fraction)
    if fold_change := having("e_inst_fold", "e_inst_fold_low", "e_inst_fold_high"):
        return "stiffness ×{:.2f} ({:.2f} to {:.2f})".format(*fold_change)
    return None


def ec50_rows(results: AssayResults) -> list[Row]:
    """The fit to `effect` of every series with enough doses, and each other readout's that gave an EC50."""
    fits = results.stored("dose_response")
    fits = fits[(fits["n_doses"] >= FEWEST_DOSES) & ((fits["readout"] == EFFECT) | fits["ec50"].notna())]
    return records(fits)


def flagged_rows(results: AssayResults) -> list[Row]:
    """For each plate, how many items have each status other than `ok`, with the first one as an example."""
    items = results.measured
    flagged = items.loc[items["status"] != "ok", ["plate", "status", "file", "reason"]]
    counts = flagged.groupby(["plate", "status"]).size().rename("count").reset_index()
    examples = flagged.drop_duplicates(["plate", "status"])
    return records(counts.merge(examples, on=["plate", "status"]).assign(assay=results.assay))


def map_problems(results: AssayResults) -> list[Row]:
    """What was wrong with each plate's map, short of failing the plate."""
    store = results.study.store
    found = (
        store.record(Partition(results.assay, "plate_map", key)) for key in store.keys(plate_map_table(results.assay))
    )
    return [
        {"assay": results.assay, "plate": record.name, "check": "plate map", "detail": problem}
        for record in found
        if record
        for problem in record.notes.get("problems", ())
    ]
