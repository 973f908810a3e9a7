"""Studies that are run by the planner alone, with no Dagster and no report, on plates small enough for many runs."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from screening_assets.assays.registry import catalog
from screening_assets.planning.left_out import failures
from screening_assets.planning.session import run_due
from screening_assets.study import sql
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder


@cache
def small_catalog(assays, *, analysed):
    """Some assays without the report. Unless `analysed`, they end with their measurements."""
    recipes = [
        recipe
        for recipe in catalog().recipes()
        if recipe.assay in assays and (analysed or recipe.files or recipe.name == "segmentation_model")
    ]
    return Catalog([catalog().assays[name] for name in assays], tables=[], recipes=lambda: recipes)


@dataclass
class Lab:
    """Stands in for `Study`."""

    path: Path
    assays: tuple[str, ...] = ("spheroid",)
    analysed: bool = False

    def __post_init__(self):
        for assay in self.assays:
            (self.path / "inbox" / assay).mkdir(parents=True, exist_ok=True)
        self.inbox, self.results = self.path / "inbox" / self.assays[0], self.path / "results"
        self.catalog = small_catalog(self.assays, analysed=self.analysed)

    def open(self):
        return StudyFolder.open(self.path, self.catalog)

    def run(self, *, failing=False):
        """The assets and keys that were computed. It is an error if something failed, unless it is `failing`."""
        session = run_due(self.path, self.catalog)
        self.failed = failures(session.planner)
        assert failing is None or bool(self.failed) == failing, self.failed
        return set(session.outcomes)

    def table(self, name):
        return sql.view(self.open(), name)

    def sql(self, query):
        return sql.query(self.open(), query)

    def notices(self):
        return {(entry.plate, entry.status): entry.reason for entry in self.open().store.left_out()}

    def counted(self):
        """The area of each spheroid that counts, by plate and file or well."""
        rows = self.sql("SELECT plate, coalesce(file, well), area FROM spheroid_features WHERE status = 'ok'")
        return {(plate, place): area for plate, place, area in rows.to_numpy()}


def mask_of(number):
    """A rectangle whose area no other number below 400 has, as a PNG. 0 gives an empty mask."""
    mask = np.zeros((40, 48), np.uint8)
    full_rows, rest = divmod(area_of(number), 24)
    if number:
        mask[4 : 4 + full_rows, 4:28] = mask[4 + full_rows, 4 : 4 + rest] = 255
    return cv2.imencode(".png", mask)[1].tobytes()


def area_of(number):
    return 240 + number


def image_of(number):
    """That rectangle, dark on a bright ground."""
    mask = cv2.imdecode(np.frombuffer(mask_of(number), np.uint8), cv2.IMREAD_UNCHANGED)
    return cv2.imencode(".png", 200 - mask // 2)[1].tobytes()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
