"""What the Dagster UI shows of an asset and of each materialization."""

import base64
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.planning.asset import Output
from screening_assets.planning.left_out import left_out
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.records import Record
from screening_assets.study.schema import Table


def markdown_text(text: str) -> str:
    """`text` with every punctuation mark escaped, so that Markdown shows it as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def column_schema(table: Table) -> dg.TableSchema:
    """A table's declaration, for the UI."""
    return dg.TableSchema(
        [dg.TableColumn(c.name, c.kind, c.description + (f" Unit: {c.unit}." if c.unit else "")) for c in table.columns]
    )


def describe(planner: Planner, node: Node, record: Record, output: Output | None) -> dict[str, Any]:
    """Row count, columns, notes and picture. Users' text goes in as plain text, never as Markdown."""
    recipe = node.recipe
    table = catalog().tables_of(recipe.assay, recipe.name)[0]
    metadata: dict[str, Any] = {
        "dagster/row_count": record.rows,
        "dagster/column_schema": column_schema(table),
        "path": dg.MetadataValue.path(planner.study.store.path(table, node.key)),
    }
    if recipe.scope != "study":
        metadata[recipe.scope] = dg.MetadataValue.text(record.name)
    for name, value in {**record.notes, **(output.run_notes if output else {})}.items():
        metadata[name] = dg.MetadataValue.json(value) if isinstance(value, dict | list | tuple) else value
    if recipe.scope == "study" and recipe.reads:
        entries = [e for e in left_out(planner) if recipe.assay in ("", e.assay) and e.status != "archived"]
        metadata["left_out"] = dg.MetadataValue.json([asdict(entry) for entry in entries])
    if output and output.picture and (picture := _drawn(output.picture)):
        kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
        encoded = base64.b64encode(picture).decode()
        metadata["picture"] = dg.MetadataValue.md(f"![{recipe.name}](data:image/{kind};base64,{encoded})")
    return metadata


def _drawn(picture: Callable[[], bytes | None]) -> bytes | None:
    from screening_assets.report.panel import styled

    with styled():
        return picture()
