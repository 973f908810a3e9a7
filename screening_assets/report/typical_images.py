"""Choosing the images that stand for a treatment and for its comparator."""

from collections.abc import Sequence

import numpy as np

from screening_assets.report.comparators import Comparators
from screening_assets.report.figure import Figure, Row, records
from screening_assets.report.figures.gallery import BOX, box_sides, calibrated, gallery
from screening_assets.report.labels import condition_name
from screening_assets.report.results import AssayResults, by_treatment, grouped
from screening_assets.stats.baseline import SAME_SCAN_H
from screening_assets.stats.grouping import fold
from screening_assets.study.profiles import feature_names

_COLUMNS = 6
_MOST_GROUPS = 4
_CROWDED_FROM = 4
_OBJECTS_ACROSS = 6


class TypicalImages:
    """An assay's images, all shown at one scale."""

    def __init__(self, results: AssayResults) -> None:
        items, images = results.items, results.images
        # An empty well is a result, and may be the typical one. A failed outline is not.
        counted = items.loc[items["status"].isin(["ok", "empty"]), ["plate", "source"]].drop_duplicates()
        images = images.merge(counted, on=["plate", "source"])
        objects = items[items["status"] == "ok"].reindex(columns=list(dict.fromkeys([*items, *BOX]))).dropna(subset=BOX)
        objects = objects.merge(images[["plate", "source", "um_per_px"]], on=["plate", "source"])
        self._in_um = calibrated(images)
        if not self._in_um:
            objects = objects.assign(um_per_px=np.nan)
        crowded = bool(len(objects)) and objects.groupby(["plate", "source"]).size().median() >= _CROWDED_FROM
        field = images[["width", "height"]].min(axis=1) * (images["um_per_px"] if self._in_um else 1)
        self._window = field.median()
        if len(objects):
            sides = box_sides(objects)
            fitting = 1.2 * sides.quantile(0.98)
            self._window = min(_OBJECTS_ACROSS * sides.median(), field.median()) if crowded else fitting

        names = feature_names(results.declared, results.declared.items, objects)
        ranks = objects[names].rank(pct=True).groupby([objects["plate"], objects["source"]]).median()
        self._ranks = dict(zip(ranks.index, ranks.fillna(0.5).to_numpy(), strict=True))
        self._absent = np.full(len(names), -1.0)
        middle = objects.assign(side=box_sides(objects)).sort_values("side").groupby(["plate", "source"])
        middle = (
            objects.loc[middle["side"].apply(lambda sides: sides.index[len(sides) // 2])] if len(objects) else objects
        )
        images = images.merge(middle[["plate", "source", *BOX]], on=["plate", "source"], how="left")
        self._own = by_treatment(results.as_typed(images))
        self._comparators = Comparators(records(images))

    def __contains__(self, treatment: str) -> bool:
        return treatment in self._own

    def beside_controls(self, treatment: str, conditions: Sequence[Row]) -> Figure | None:
        """A row per group: its comparator and then rising doses. `conditions` are the treatment's rows of `hits`."""
        tiles: list[Row] = []
        for (group, time_h), tested in list(grouped(conditions, "group", "time_h").items())[:_MOST_GROUPS]:
            own = _at([row for row in self._own[treatment] if fold(row["group"]) == fold(group)], time_h)
            if not own:
                continue
            doses = sorted(grouped(own, "unit", "dose").values(), key=lambda rows: rows[0]["dose"] or 0)
            doses = [doses[at] for at in np.unique(np.linspace(len(doses) - 1, 0, _COLUMNS - 1).round().astype(int))]
            controls = self._comparators.of(self._typical(doses[-1])[0], tested[-1]["comparator"])
            each = _COLUMNS // (len(doses) + 1)
            for images in [controls, *doses]:
                tiles += [row | {"label": condition_name(row)} for row in self._typical(images)[:each]]
        caption = (
            "The comparator first, and then the treatment. Each image is the one nearest its condition's median over "
            "all measurements, not the most striking. All are at one scale, and each has its own contrast."
        )
        return gallery("Typical images", caption, tiles, window=self._window, in_um=self._in_um)

    def _typical(self, images: Sequence[Row]) -> list[Row]:
        if not images:
            return []
        ranks = np.array([self._ranks.get((row["plate"], row["source"]), self._absent) for row in images])
        return [images[at] for at in np.argsort(np.abs(ranks - np.median(ranks, axis=0)).sum(axis=1), kind="stable")]


def _at(images: Sequence[Row], time_h: float | None) -> list[Row]:
    """Each plate's scan at that time. The model gives one time to plates that were scanned one after another."""
    if time_h is None:
        return [row for row in images if row["time_h"] is None]
    near = [row for row in images if row["time_h"] is not None and abs(row["time_h"] - time_h) <= SAME_SCAN_H]
    scans = (grouped(rows, "time_h") for rows in grouped(near, "plate").values())
    return [row for times in scans for row in times[min(times, key=lambda own: abs(own - time_h))]]


def image_bytes(figure: Figure | None) -> int:
    """How much of the report a gallery's pictures take."""
    return sum(len(row["_image"]) for row in figure.rows) if figure else 0
