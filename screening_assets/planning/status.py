"""`screening status`: what is current, due, failed or left out, and why. It changes nothing and takes no lock."""

from collections import Counter
from dataclasses import asdict, dataclass, fields

import pandas as pd

from screening_assets.planning.left_out import left_out
from screening_assets.planning.planner import Planner
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import read_table
from screening_assets.study.records import LeftOut
from screening_assets.study.sql import query


@dataclass(frozen=True)
class Status:
    """Where a study stands."""

    assets: pd.DataFrame
    """A row per asset: how many partitions are `current`, `due`, `failed` and `blocked`, and `why` any are due."""
    left_out: pd.DataFrame
    """Failures, and plates that are excluded, archived or not taken yet."""
    flagged: pd.DataFrame
    """How many items of each plate have each status other than `ok`, with one of their reasons."""
    warnings: pd.DataFrame
    """Failed quality checks and doubts about plate maps."""


def status(study: StudyFolder) -> Status:
    """Look at a study's inboxes and results."""
    planner = Planner(study)
    assets: list[tuple] = []
    warnings: list[tuple] = []
    flagged: list[tuple] = []
    for recipe in planner.graph.order:
        nodes = planner.nodes(recipe)
        states = Counter("due" if node.pending else node.state for node in nodes)
        why = next((f"{n.name}: {n.reason}" if recipe.scope != "study" else n.reason for n in nodes if n.pending), None)
        if nodes:
            assets.append((recipe.path, *(states[state] for state in ("current", "due", "failed", "blocked")), why))
        if recipe.name == "plate_map":
            notes = ((node.name, node.record.notes) for node in nodes if node.record and node.state == "current")
            warnings += [(recipe.assay, name, "plate_map", text) for name, n in notes for text in n["problems"]]
    for assay in study.assays:
        if planner.plates[assay]:
            checks = read_table(study.store, study.catalog.tables[f"{assay}_quality"])
            warnings += [
                (assay, *row) for row in checks.loc[checks["passed"].eq(False), ["plate", "check", "detail"]].to_numpy()
            ]
            counts = query(
                study,
                f"SELECT plate, status, count(*), min(reason) FROM {study.assays[assay].measured.view} "
                "WHERE status != 'ok' GROUP BY ALL ORDER BY ALL",
            )
            flagged += [(assay, *row) for row in counts.to_numpy()]
    assets.sort(key=lambda row: (*study.assays, "report").index(row[0].partition("/")[0]))
    return Status(
        pd.DataFrame(assets, columns=["asset", "current", "due", "failed", "blocked", "why"]),
        pd.DataFrame(map(asdict, left_out(planner)), columns=[field.name for field in fields(LeftOut)]),
        pd.DataFrame(flagged, columns=["assay", "plate", "status", "items", "reason"]),
        pd.DataFrame(warnings, columns=["assay", "plate", "check", "detail"]),
    )
