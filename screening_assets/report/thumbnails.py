"""Each plate's sheet of thumbnails, within one allowance for the whole report."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import pandas as pd

from screening_assets.parallel import map_in_threads
from screening_assets.report import tiles
from screening_assets.report.blocks import ThumbnailSheet
from screening_assets.report.concerns import blurred_images
from screening_assets.report.figure import Row, records
from screening_assets.report.labels import capital, condition_name
from screening_assets.report.results import AssayResults
from screening_assets.stats.grouping import fold

IMAGE_BYTES = 5_000_000

_SINGLE_PX, _FIELD_PX = 176, 384
_FIELD_FROM_OBJECTS = 8
_BATCH = 32


class Thumbnails:
    """Images with a problem get a picture first, then those of hits and controls, and then the rest."""

    def __init__(self, assays: Sequence[AssayResults]) -> None:
        images = [image for results in assays if len(results.images) for image in _described(results)]
        waiting, used = sorted(images, key=lambda image: image["urgency"]), 0
        while waiting and used < IMAGE_BYTES:
            batch, waiting = waiting[:_BATCH], waiting[_BATCH:]
            for image, picture in zip(batch, map_in_threads(tiles.cut, [each["crop"] for each in batch]), strict=True):
                image["image"] = picture
                used += len(picture or "")
        for image in waiting:
            image["left_out"] = True
        self.left_out = len(waiting)
        self._plates: dict[tuple[str, str], list[Row]] = {}
        for image in images:
            self._plates.setdefault((image["assay"], image["plate"]), []).append(image)

    def sheet(self, results: AssayResults, plate: str) -> ThumbnailSheet | None:
        """A plate's images, those with a problem first."""
        images = sorted(self._plates.get((results.assay, plate), ()), key=lambda image: not image["problem"])
        if not images:
            return None
        caption = "Tick the images whose outlines are wrong, to get the lines that withdraw or correct them."
        if missing := sum("left_out" in image for image in images):
            caption += f" To keep this file small, {missing:,} of {len(images):,} have no picture here."
        shown = ("file", "well", "condition", "problem", "image", "overlay")
        rows = [{name: image.get(name) for name in shown} for image in images]
        wide = max(images[0]["crop"].size) == _FIELD_PX
        return ThumbnailSheet(results.plate_in_settings(plate), caption, rows, wide)


def _described(results: AssayResults) -> list[dict[str, Any]]:
    images, items, root = results.images, results.items, results.study.store.root
    side = _FIELD_PX if images["n_objects"].median() >= _FIELD_FROM_OBJECTS else _SINGLE_PX
    treatments, checks = results.table("treatments"), results.table("quality")
    hits = set(map(fold, treatments.loc[treatments["hit"].eq(True), "treatment"]))

    usable = (items["status"] == "ok").groupby([items["plate"], items["source"]]).transform("any")
    statuses = pd.concat([rows[["plate", "source", "status"]] for rows in (items[~usable], images)]).query(
        "status != 'ok'"
    )
    problems = {(plate, source): capital(status.replace("_", " ")) for plate, source, status in statuses.to_numpy()}
    for plate in checks.loc[(checks["check"] == "focus") & checks["passed"].eq(False), "plate"]:
        for source in blurred_images(results, plate)["source"]:
            problems.setdefault((plate, source), "Blurred, but used")

    def described(row: Row) -> dict[str, Any]:
        zoom, problem = side / max(row["width"], row["height"]), problems.get((row["plate"], row["source"]))
        size = max(1, round(zoom * row["width"])), max(1, round(zoom * row["height"]))
        shown_first = row["role"] == "control" or fold(row["treatment"]) in hits
        return {name: row[name] for name in ("plate", "file", "well")} | {
            "assay": results.assay,
            "condition": condition_name(row) + " (corrected)" * (row["model"] == "corrected"),
            "problem": problem,
            "overlay": quote(row["overlay"].relative_to(root).as_posix()),
            "urgency": 0 if problem and problem != "Empty" else 1 if shown_first else 2,
            "crop": tiles.Crop(row["overlay"], row["mask"], row["width"], (0, 0, row["width"], row["height"]), size),
        }

    return [described(row) for row in records(images)]
