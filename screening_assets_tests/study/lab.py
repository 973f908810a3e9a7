"""Studies that are run by the planner alone, with no Dagster and no report, on plates small enough for many runs."""

import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from screening_assets.assays.registry import catalog
from screening_assets.planning.cluster import Cluster
from screening_assets.planning.left_out import failures
from screening_assets.planning.planner import Planner
from screening_assets.planning.session import Listener, open_session
from screening_assets.study import sql
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder

WELLS = ["B02", "B03", "C02", "C03", "D02", "D03"]
MAP = "well,treatment\n" + "".join(f"{well},{'DMSO' if well.endswith('2') else 'a'}\n" for well in WELLS)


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

    def run(self, *, failing=False, force=False):
        """The assets and keys that were computed. Something must fail if it is `failing`, and else nothing."""
        planner = Planner(self.open(), retry_before=time.time())
        planner.forced = {(recipe, key) for recipe in planner.graph.order for key in planner.keys(recipe) if force}
        with open_session(self.path, lambda: planner, Listener()) as session:
            for node in session.due(Planner.all_nodes, print):
                session.compute(node, Cluster(), ("cpu", 8))
        self.failed = failures(session.planner)
        assert failing is None or bool(self.failed) == failing, self.failed
        return set(session.outcomes)

    def table(self, name):
        return sql.view(self.open(), name)

    def sql(self, query):
        return sql.query(self.open(), query)

    def configure(self, text):
        put(self.path / "study.toml", text)

    def areas(self):
        return sorted(self.counted().values())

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


def add_plate(lab, name, first=1, *, entry="masks"):
    """Six wells, with the rectangles from `first` on: as `masks`, as `images` with masks, or as a `table` of areas."""
    plate, numbers = lab.inbox / name, dict(zip(WELLS, range(first, first + len(WELLS)), strict=True))
    put(plate / "platemap.csv", MAP)
    if entry == "table":
        put(plate / "features.csv", "well,area\n" + "".join(f"{well},{area_of(n)}\n" for well, n in numbers.items()))
        return plate
    for well, number in numbers.items():
        put(plate / f"masks/{well}.png", mask_of(number))
        if entry == "images":
            put(plate / f"{well}.png", image_of(number))
    return plate


def areas(first=1, count=6):
    return [area_of(number) for number in range(first, first + count)]


def add_curves(lab, name, *, seed=0, count=2):
    """A plate of like cells, in a folder for the controls and one for a drug."""
    from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
    from screening_assets.simulate.jpk_files import write_jpk_force

    rng, cell = np.random.default_rng(seed), Cell(400.0, 450.0, 300.0, 0.2, 3.1)
    for file in (f"{drug}/cell{number}.jpk-force" for drug in ("DMSO", "a") for number in range(count)):
        write_jpk_force(lab.path / "inbox/afm" / name / file, simulate_curve(cell, Protocol(), rng=rng))
    return lab.path / "inbox/afm" / name


def tip(angle):
    return f'[afm]\ntip = {{ shape = "pyramid", half_angle_deg = {angle} }}\nrestarts = 1\nepochs = 5\n'
