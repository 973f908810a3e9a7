"""What the Dagster UI shows of an asset and of each materialization."""

import base64
import re
from dataclasses import asdict
from typing import Any

import dagster as dg

from screening_assets.defs.names import Names
from screening_assets.errors import some
from screening_assets.planning.asset import Output
from screening_assets.planning.left_out import left_out
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.schema import Table

_MOST_NAMES = 400


def column_schema(table: Table) -> dg.TableSchema:
    """A table's declaration, for the UI."""
    return dg.TableSchema(
        [dg.TableColumn(c.name, c.kind, c.description + (f" Unit: {c.unit}." if c.unit else "")) for c in table.columns]
    )


def describe(planner: Planner, node: Node, output: Output | None, names: Names) -> dict[str, Any]:
    """Rows, notes and picture, and the files, plates or drugs behind them. Users' text is never read as Markdown."""
    recipe, record, store = node.recipe, node.record, planner.study.store
    assert record
    table = planner.study.catalog.tables_of(recipe.assay, recipe.name)[0]
    metadata: dict[str, Any] = {"dagster/row_count": record.rows, "path": store.path(table, node.key)}
    if recipe.scope != "study":
        metadata[recipe.scope] = record.name
    for name, value in {**record.notes, **(output.run_notes if output else {})}.items():
        metadata[name] = dg.MetadataValue.json(value) if isinstance(value, dict | list | tuple) else value
    if recipe.assay and table is planner.study.assays[recipe.assay].files and record.rows:
        folder = planner.plates[recipe.assay][node.key].folder
        metadata["files"] = some(store.read(table, node.key, ["source"])["source"], _MOST_NAMES)
        metadata |= {"folder": folder.path} if folder else {}
    if recipe.scope != "plate" and recipe.assay and (read := [r for r in node.inputs if r.scope == "plate"]):
        last = max(read, key=planner.graph.order.index)
        page = f"/assets/{names.key(last).to_user_string()}?view=partitions&partition="
        links = [f"[{_markdown_text(plate.name)}]({page}{plate.key})" for plate in node.inputs[last]]
        metadata["plates"] = dg.MetadataValue.md(some(links, _MOST_NAMES))
    if recipe.name == "hits":
        called = store.read(table, node.key, ["treatment", "hit"])
        drugs = sorted(set(called.loc[called["hit"].eq(True), "treatment"]), key=str.casefold)
        metadata["drugs"] = some(drugs, _MOST_NAMES) or "none"
    if recipe.scope == "study" and recipe.reads:
        entries = [e for e in left_out(planner) if recipe.assay in ("", e.assay) and e.status != "archived"]
        metadata["left_out"] = dg.MetadataValue.json([asdict(entry) for entry in entries])
    if not recipe.assay:
        metadata["open"] = dg.MetadataValue.url(names.report_url)
    if output and output.picture:
        try:
            if picture := output.picture():
                kind, encoded = "png" if picture.startswith(b"\x89PNG") else "jpeg", base64.b64encode(picture).decode()
                metadata["picture"] = dg.MetadataValue.md(f"![{recipe.name}](data:image/{kind};base64,{encoded})")
        except Exception as error:
            metadata["picture"] = f"It could not be drawn: {error!r}"
    return metadata


def _markdown_text(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
