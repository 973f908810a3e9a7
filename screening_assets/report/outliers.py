"""The items least like the rest of their condition, with their pictures and the lines that withdraw them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from screening_assets.report.blocks import Block, Cell, Heading, TextTable, plate_link
from screening_assets.report.concerns import exclude_line
from screening_assets.report.figure import Row, records
from screening_assets.report.figures.gallery import BOX, IMAGE, box_sides, calibrated, gallery
from screening_assets.report.labels import condition_name, number
from screening_assets.report.results import AssayResults
from screening_assets.stats.grouping import CONDITION, MAD_TO_SD, group_rows, ratio
from screening_assets.study.profiles import feature_names

_SHOWN = 6
_FAR_SD = 4
_FEWEST_PEERS = 3


def outlier_blocks(results: AssayResults) -> Iterator[Block]:
    """The section on an assay's most unusual items."""
    far = find_outliers(results)
    if far.empty:
        return
    yield Heading(f"The most unusual {results.declared.item_name}s")
    about = far.reindex(columns=["plate", "source", *CONDITION, "object", *BOX]).dropna(subset=BOX)
    pictured = about.merge(results.images[IMAGE], on=["plate", "source"])
    if len(pictured):
        tiles = [
            row | {"label": condition_name(row), "note": _entry(results, row), "centred": True}
            for row in records(pictured)
        ]
        caption = "The one that is meant is in the middle of its tile."
        if figure := gallery(
            "Outliers", caption, tiles, window=1.5 * box_sides(pictured).max(), in_um=calibrated(pictured)
        ):
            yield figure
    rows: list[list[Cell]] = [
        [
            plate_link(results.assay, row["plate"]),
            condition_name(row),
            results.axis_title(row["feature"], row.get("length_unit")),
            number(row[row["feature"]] * results.factor(row["feature"])),
            number(row["sds"], 2),
            _entry(results, row) and f"`{exclude_line([_entry(results, row)])}`",
        ]
        for row in records(far)
    ]
    header = ["Plate", "Condition", "Measurement", "Value", "SDs out", "To withdraw it"]
    caption = "These are used. Withdraw one, in study.toml, only if it is an artefact: a drug can make outliers too."
    yield TextTable("Least like the rest of their condition", caption, header, rows)


def _entry(results: AssayResults, row: Row) -> str:
    """What `exclude` takes to withdraw an item, or the least that holds it. Empty if that would be a whole table."""
    plate = results.plate_in_settings(row["plate"])
    if row["source"] == row["file"]:
        return f"{plate}/{row['file']}" + (f"#{row['object']:.0f}" if row.get("object") else "")
    return f"{plate}/{row['well']}" if row["well"] else ""


def find_outliers(results: AssayResults) -> pd.DataFrame:
    """The most extreme items, one per file, by robust distance from their condition on their plate in any feature."""
    items = results.items
    items = items[(items["status"] == "ok") & (items["role"] != "blank")]
    table = results.declared.items
    if not (names := feature_names(results.declared, table, items)):
        return items[:0]
    peers = group_rows(items, ["plate", *CONDITION])[0]
    values = items[names].to_numpy(float, copy=True)
    # Sizes and moduli are skewed, and only their logarithms show what is really unusual. Ratios are not.
    skewed = (np.nanmin(values, axis=0) > 0) & (np.nanmax(values, axis=0) > 1)
    values[:, skewed] = np.log(values[:, skewed])
    away = (values - pd.DataFrame(values).groupby(peers).transform("median")).abs()
    # A few peers can happen to be very alike, so the spread is at least that of the whole assay.
    spread = np.maximum(away.groupby(peers).transform("median").to_numpy(), away.median().to_numpy())
    enough = np.bincount(peers)[peers, None] >= _FEWEST_PEERS
    sds = np.nan_to_num(ratio(away.to_numpy(), MAD_TO_SD * spread * enough))
    far = np.flatnonzero(sds.max(axis=1) >= _FAR_SD)
    found = pd.DataFrame({"sds": sds[far].max(axis=1), "feature": np.take(names, sds[far].argmax(axis=1))})
    found = pd.concat([items.iloc[far].reset_index(drop=True), found], axis=1)
    return found.sort_values("sds", ascending=False, kind="stable").drop_duplicates(["plate", "source"]).head(_SHOWN)
