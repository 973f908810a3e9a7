"""The items least like the rest of their condition, each with the file and the overlay it came from."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from screening_assets.report.labels import condition_name
from screening_assets.report.results import AssayResults
from screening_assets.report.summary import records
from screening_assets.stats.contrasts import MAD_TO_SD
from screening_assets.stats.grouping import CONDITION, floats, group_rows, ratio
from screening_assets.study.profiles import feature_names

_SHOWN = 6
_FAR_SD = 4
_FEWEST_PEERS = 3
_PICTURE_PX = 800
_BOX = ("box_left", "box_top", "box_right", "box_bottom")


def find_outliers(results: AssayResults) -> list[dict[str, Any]]:
    """The most extreme items, one per file, by robust distance from their condition on their plate in any feature."""
    items = results.measured
    items = items[(items["status"] == "ok") & (items["role"] != "blank")]
    table = results.declared.items
    if not (names := feature_names(results.declared, table, items)):
        return []
    peers = group_rows(items, ["plate", *CONDITION])[0]
    enough = np.bincount(peers)[peers] >= _FEWEST_PEERS
    distance, feature = np.zeros(len(items)), np.full(len(items), None, object)
    for name in names:
        values = floats(items, name)
        # Sizes and moduli are skewed, and only their logarithms show what is really unusual.
        values = items[name].transform(np.log) if np.nanmin(values) > 0 else items[name]
        away = (values - values.groupby(peers).transform("median")).abs()
        # A few peers can happen to be very alike, so the spread is at least that of the whole assay.
        spread = np.maximum(away.groupby(peers).transform("median").to_numpy(), away.median())
        away = ratio(away.to_numpy(), MAD_TO_SD * spread * enough)
        feature[away > distance] = name
        distance = np.fmax(distance, away)

    far = items.assign(sds=distance, feature=feature)[distance >= _FAR_SD]
    far = far.sort_values("sds", ascending=False, kind="stable").drop_duplicates(["plate", "source"]).head(_SHOWN)
    return [
        {
            **{name: row.get(name) for name in ("plate", "file", "well", "object", "curve", "feature", "sds")},
            "value": row[row["feature"]],
            "condition": condition_name(row),
            "overlay": row["overlay"],
            "jpeg": _picture(results, row),
        }
        for row in records(results.with_overlays(far))
    ]


def _picture(results: AssayResults, row: dict[str, Any]) -> bytes | None:
    """The overlay around the item, which gets a frame."""
    if not row["overlay"] or not (path := results.study.store.root / row["overlay"]).exists():
        return None
    with Image.open(path) as stored:
        overlay = stored.convert("RGB")
    if row["box_left"] is not None:
        masks = results.stored("masks")
        width = masks.loc[(masks["plate"] == row["plate"]) & (masks["source"] == row["source"]), "width"].iloc[0]
        box = np.array([row[side] for side in _BOX]) * overlay.width / width + np.array([-4, -4, 4, 4])
        for ink, line_px in (("black", 3), ("white", 2)):
            ImageDraw.Draw(overlay).rectangle(box.tolist(), outline=ink, width=line_px)
        size = np.minimum(max(2.5 * (box[2:] - box[:2]).max(), 220) * np.array([4 / 3, 1]), overlay.size)
        corner = np.clip((box[:2] + box[2:] - size) / 2, 0, overlay.size - size)
        overlay = overlay.crop((*corner, *(corner + size)))
    overlay.thumbnail((_PICTURE_PX, _PICTURE_PX))
    overlay.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return encoded.getvalue()
