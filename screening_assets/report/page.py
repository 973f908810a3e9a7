"""results/report.html: one file that opens offline.

The pages are stored in it as compressed JSON, a few to a chunk, and the browser unpacks only those that are opened.
"""

import base64
import datetime
import gzip
import hashlib
import json
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from screening_assets import atomic
from screening_assets.report.blocks import Page, plate_link
from screening_assets.report.contents import Contents
from screening_assets.report.figure import STYLE, Figure
from screening_assets.report.glossary import TERMS
from screening_assets.report.overview import Line, overview_lines
from screening_assets.report.vega import vega_script
from screening_assets.stats.words import counted
from screening_assets.study.folder import StudyFolder

_CHUNK_CHARACTERS = 600_000
_SCRIPTS = ("dom", "figures", "blocks", "search", "overview", "router")


def write_report(study: StudyFolder) -> Path:
    """Write the report on whatever results the study has, and return its path."""
    contents = Contents(study)
    chunks, chunk_of = _pack(contents.pages())
    lines = overview_lines(contents.assays)
    index = {
        "study": study.root.name,
        "chunks": chunk_of,
        "lines": lines,
        "plates": [plate_link(results.assay, plate) for results in contents.assays for plate in results.plates],
        "terms": TERMS | {term: text for results in contents.assays for term, text in results.own("TERMS", {}).items()},
        "style": STYLE,
    }

    templates = resources.files(__package__) / "templates"
    scripts = [vega_script(), "".join((templates / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)]
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    today = datetime.date.today()
    html = environment.from_string((templates / "report.html").read_text("utf-8")).render(
        name=study.root.name,
        date=f"{today.day} {today:%B %Y}",
        simulated=study.settings.simulated,
        assays={results.assay: results.declared.title for results in contents.assays},
        headline=_headline(lines),
        plates=sum(len(results.plates) for results in contents.assays),
        concerns=contents.concerns,
        lines=lines,
        counted=counted,
        code=re.compile("`([^`]+)`"),
        index=_compressed(_json(index)),
        chunks=chunks,
        style=(templates / "report.css").read_text("utf-8"),
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )
    atomic.write_bytes(study.report, html.encode(errors="replace"))
    return study.report


def _headline(lines: list[Line]) -> str:
    tested = {line["address"] for line in lines if line["hit"] is not None}
    if not tested:
        return "No treatment has been tested yet"
    hits = {line["address"] for line in lines if line["hit"]}
    return f"{len(hits):,} of {counted(len(tested), 'tested treatment')} changed the cells"


def _pack(pages: Iterable[Page]) -> tuple[list[str], dict[str, int]]:
    """The chunks, and the chunk that holds each address."""
    chunks: list[str] = []
    chunk_of, waiting = {}, list[str]()
    for page in pages:
        chunk_of[page.address] = len(chunks)
        waiting.append(_json(page))
        if sum(map(len, waiting)) >= _CHUNK_CHARACTERS:
            chunks.append(_compressed(f"[{','.join(waiting)}]"))
            waiting = []
    return [*chunks, _compressed(f"[{','.join(waiting)}]")], chunk_of


def _json(value: object) -> str:
    def fields(block: Any) -> dict[str, Any]:
        if isinstance(block, Figure):
            return {
                "type": "Figure",
                "title": block.title,
                "caption": block.caption,
                "spec": block.spec,
                "columns": block.columns,
            }
        return {"type": type(block).__name__} | vars(block)

    return json.dumps(value, default=fields, separators=(",", ":"), allow_nan=False)


def _compressed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()
