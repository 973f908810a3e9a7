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
_FEATURES_AT_ONCE = 64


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
    usable = np.flatnonzero((items["status"] == "ok") & (items["role"] != "blank"))
    names = feature_names(results.declared, results.declared.items, items)
    if not (names and len(usable)):
        return items[:0]
    peers = group_rows(items[["plate", *CONDITION]].iloc[usable], ["plate", *CONDITION])[0]
    furthest, feature = np.zeros(len(usable)), np.zeros(len(usable), int)
    for start in range(0, len(names), _FEATURES_AT_ONCE):
        sds = _sds_from_peers(items[names[start : start + _FEATURES_AT_ONCE]].iloc[usable].astype(float), peers)
        feature = np.where(sds.max(axis=1) > furthest, start + sds.argmax(axis=1), feature)
        furthest = np.maximum(furthest, sds.max(axis=1))
    far = np.flatnonzero(furthest >= _FAR_SD)
    far = far[np.argsort(-furthest[far], kind="stable")]
    far = far[~items[["plate", "source"]].iloc[usable[far]].duplicated().to_numpy()][:_SHOWN]
    found = pd.DataFrame({"sds": furthest[far], "feature": np.take(names, feature[far])})
    return pd.concat([items.iloc[usable[far]].reset_index(drop=True), found], axis=1)


def _sds_from_peers(values: pd.DataFrame, peers: np.ndarray) -> np.ndarray:
    # Sizes and moduli are skewed, and only their logarithms show what is really unusual. Ratios are not.
    skewed = ((values.min() > 0) & (values.max() > 1)).to_numpy()
    values = pd.DataFrame(np.log(values.to_numpy(), out=values.to_numpy(copy=True), where=skewed))
    away = (values - values.groupby(peers).transform("median")).abs()
    # A few peers can happen to be very alike, so the spread is at least that of the whole assay.
    overall = away.groupby(np.zeros(len(away))).median().to_numpy()
    spread = np.maximum(away.groupby(peers).transform("median").to_numpy(), overall)
    enough = np.bincount(peers)[peers, None] >= _FEWEST_PEERS
    return np.nan_to_num(ratio(away.to_numpy(), MAD_TO_SD * spread * enough))
