"""Everything that the report shows of one assay, kept on disk until that assay's results change."""

import base64
import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from screening_assets import __version__, atomic
from screening_assets.report import lookup, methods, summary
from screening_assets.report.figures.plate import plate_heat_map
from screening_assets.report.figures.responses import dose_response_curves, time_courses
from screening_assets.report.figures.treatment import treatment_picture
from screening_assets.report.outliers import find_outliers
from screening_assets.report.panel import Panel, styled
from screening_assets.report.results import AssayResults
from screening_assets.stats.grouping import group_rows, members
from screening_assets.study.folder import StudyFolder
from screening_assets.study.records import fingerprint

MOST_TREATMENT_PICTURES = 400
MOST_HEAT_MAPS = 100

Section = dict[str, Any]


def load_section(study: StudyFolder, assay: str, *, earlier: Mapping[str, str]) -> Section:
    """An assay's part of the report. A new plate of one assay then costs nothing for the other two."""
    path = study.store.root / f".report.{assay}.json"
    files = [*(study.store.root / assay).glob("*/*.parquet"), *Path(__file__).parent.glob("**/*.py")]
    key = fingerprint(
        [
            sorted((file.parent.name, file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files),
            [repr(entry) for entry in study.store.left_out() if entry.assay == assay],
            study.settings.of(assay).model_dump(mode="json"),
            [dict(earlier), __version__],
        ]
    )
    try:
        kept: Section = json.loads(path.read_bytes())
        if kept["key"] == key and not kept["fault"]:
            return kept
    except (FileNotFoundError, ValueError):
        pass
    section = build_section(AssayResults(study, assay, earlier=earlier)) | {"key": key}
    atomic.write_bytes(path, json.dumps(section).encode())
    return section


def build_section(results: AssayResults) -> Section:
    """The tables and pictures of one assay, in types that JSON holds."""
    panels, fault = [], None
    try:
        with styled():
            for panel in _panels(results):
                panels.append(_embedded(panel))
    except Exception as error:
        # The hits must reach the reader even if a figure cannot be drawn. The page says that one is missing.
        logging.getLogger(__name__).exception("A figure of the %s assay could not be drawn.", results.assay)
        fault = f"{type(error).__name__}: {error}"

    checks = results.stored("quality")
    files = lookup.file_list(results)
    for row in files["rows"]:
        row[-1] = _link(row[-1])
    outliers = [
        row | {"overlay": _link(row["overlay"]), "jpeg": row["jpeg"] and _data_address(row["jpeg"], "jpeg")}
        for row in find_outliers(results)
    ]
    return {
        "assay": results.assay,
        "colours": results.palette.colours,
        "hits": summary.hit_rows(results),
        "ec50s": summary.ec50_rows(results),
        "flagged": summary.flagged_rows(results),
        "problems": summary.map_problems(results),
        "checks": summary.records(checks.assign(assay=results.assay)),
        "panels": panels,
        "fault": fault,
        "heat_maps": _heat_maps(results, failed=checks[checks["passed"].eq(False)]),
        "outliers": outliers,
        "pictures": _treatment_pictures(results),
        "wells": lookup.well_list(results),
        "files": files,
        "methods": methods.describe_assay(results),
    }


def _panels(results: AssayResults) -> Iterator[Panel]:
    fits, replicates, contrasts = (results.stored(name) for name in ("dose_response", "replicates", "contrasts"))
    if curves := dose_response_curves(fits, replicates, contrasts, results.palette):
        yield curves
    if courses := time_courses(contrasts, results.palette):
        yield courses
    figures = results.declared.module("figures")
    yield from figures.panels(results.table, results.palette)


def _heat_maps(results: AssayResults, *, failed: pd.DataFrame) -> list[dict[str, str]]:
    replicates = results.stored("replicates")
    alarms = {plate: " ".join(rows["detail"]) for plate, rows in failed.groupby("plate")}
    plates = sorted(replicates.groupby("plate"), key=lambda plate: plate[0] not in alarms)[:MOST_HEAT_MAPS]
    panels = ((name, plate_heat_map(rows, alarms=alarms.get(name, ""))) for name, rows in plates)
    return [_embedded(panel) | {"plate": name} for name, panel in panels if panel]


def _treatment_pictures(results: AssayResults) -> list[dict[str, str]]:
    hits = results.stored("hits")
    treatment, first = group_rows(hits, ["treatment"])
    # The hits table starts with the strongest hits.
    strongest = sorted(members(treatment, len(first)), key=min)[:MOST_TREATMENT_PICTURES]
    return [_embedded(treatment_picture(hits.iloc[rows], results.palette)) for rows in strongest]


def _embedded(panel: Panel) -> dict[str, str]:
    return {"title": panel.title, "caption": panel.caption, "src": _data_address(panel.png, "png")}


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _link(relative: str | None) -> str | None:
    return relative and f"./{quote(relative)}"
