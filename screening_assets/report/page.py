"""results/report.html: one file that opens offline."""

import base64
import hashlib
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from screening_assets import atomic
from screening_assets.report import methods
from screening_assets.report.section import Section, load_section
from screening_assets.stats.checks import CHECKS
from screening_assets.study.folder import StudyFolder
from screening_assets.study.tables.inputs import plate_map_table

_LOOKED_UP = ("assay", "checks", "heat_maps", "pictures", "wells", "files")


def write_report(study: StudyFolder) -> Path:
    """Write the report on whatever results the study has, and return its path."""
    sections: list[Section] = []
    colours: dict[str, str] = {}
    for assay in study.assays:
        if study.store.keys(plate_map_table(assay)):
            sections.append(load_section(study, assay, earlier=colours))
            colours = sections[-1]["colours"] | colours
    atomic.write_bytes(study.report, render(study, sections).encode(errors="replace"))
    return study.report


def render(study: StudyFolder, sections: list[Section]) -> str:
    """The page's HTML. Its policy lets only its own script run, and lets nothing be fetched."""

    def gathered(name: str) -> list[dict[str, Any]]:
        return [row for section in sections for row in section[name]]

    templates = resources.files(__package__) / "templates"
    script, style, page = ((templates / f"report.{kind}").read_text("utf-8") for kind in ("js", "css", "html"))
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    hits = sorted(gathered("hits"), key=lambda row: (not row["hit"], -(row["effect"] or 0)))
    return environment.from_string(page).render(
        name=study.root.name,
        simulated=study.settings.simulated,
        sections=sections,
        titles={name: assay.title for name, assay in study.assays.items()},
        hits=hits,
        notes={reason: n for n, reason in enumerate(dict.fromkeys(filter(None, (row["reason"] for row in hits))), 1)},
        left_out=[asdict(entry) for entry in study.store.left_out()],
        flagged=gathered("flagged"),
        alarms=[row for row in gathered("checks") if not row["passed"]] + gathered("problems"),
        checks=CHECKS,
        statistics=methods.STATISTICS,
        settings=methods.settings_used(study.settings, [section["assay"] for section in sections]),
        versions=methods.versions(),
        lookup=[{name: section[name] for name in _LOOKED_UP} for section in sections],
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
