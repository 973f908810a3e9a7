"""The experiment of Vaidyanathan et al. 2021 played as image files, and a dose series in a 96-well plate."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pandas as pd

from screening_assets.parallel import map_in_threads
from screening_assets.simulate import spheroid_truth as truth
from screening_assets.simulate.files import write_plate_map, write_tiff
from screening_assets.simulate.spheroid_images import Look, render_spheroids

Size = Literal["small", "paper"]

FRAMES = {"small": (176, 240), "paper": (832, 1128)}
SERIES_PLATE = "dose_series"
SERIES_DRUG = "Etoposide"
SERIES_EC50_UM = 2.0
_SERIES_DOSES_UM = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
_FIELD_HEIGHT_UM = 1320.0


def plan_demo(*, size: Size, seed: int) -> pd.DataFrame:
    """The planted truth, a row per image: its plate, file and map columns, its `type` and its `area_factor`."""
    rng = np.random.default_rng(seed)
    conditions, days, per_lid = list(truth.PAPER_CONDITIONS), 3, 20
    if size == "small":
        conditions, days, per_lid = [c._replace(n=48 if c is truth.CONTROL else 24) for c in conditions], 3, 4
    drops = pd.concat(
        truth.plan_plate(day, plate=f"hanging_drops_{number}", rng=rng, per_dish=per_lid)
        for number, day in enumerate(truth.split_conditions(conditions, plates=days), 1)
    )
    # Disrupted spheroids come in two sizes, which only the second level of clustering sees.
    shrunk = drops["type"].isin(["elongated", "dispersed"]) & (rng.random(len(drops)) < 0.5)
    drops["area_factor"] = np.where(shrunk, 0.45, 1.0)
    plan = pd.concat([drops, _plan_series(rng)], ignore_index=True)
    lid = plan.groupby(["plate", "dish"]).ngroup().to_numpy()
    return plan.assign(area_factor=plan["area_factor"] * rng.lognormal(0, 0.03, lid.max() + 1)[lid])


def _plan_series(rng: np.random.Generator) -> pd.DataFrame:
    """A spheroid per well and a column per dose, between two columns of controls. The drug shrinks, then disrupts."""
    control = truth.CONTROL._replace(n=4, shares=(1, 0, 0, 0))
    responses = {dose: dose / (dose + SERIES_EC50_UM) for dose in _SERIES_DOSES_UM}
    doses = [truth.Condition(SERIES_DRUG, dose, 4, (1 - r, r, 0, 0), area=0.3**r) for dose, r in responses.items()]
    plan = truth.plan_plate([control, *doses, control], plate=SERIES_PLATE, rng=rng, per_dish=1)
    wells = [f"{row}{column:02}" for column in range(2, len(doses) + 4) for row in "CDEF"]
    return plan.assign(well=wells, file=[f"spheroids_{well}.tif" for well in wells])


def write_demo(study: Path, *, size: Size, seed: int) -> str:
    """Write an image per spheroid and a map per plate under the study's inbox, and return the settings they need."""
    plan, inbox = plan_demo(size=size, seed=seed), study / "inbox" / "spheroid"
    frame = FRAMES[size]
    zoom = (frame[0] / FRAMES["small"][0]) ** 0.5
    look = Look(rim_px=1.5 * zoom, halo_px=3 * zoom, grain_px=3 * zoom, defocus_px=0.6 * zoom)

    def write_image(number: int, plate: str, file: str, kind: str, area_factor: float) -> None:
        rng = np.random.default_rng([seed, number])
        mask = truth.draw_mask(kind, shape=frame, rng=rng, area_factor=area_factor)
        image = render_spheroids(
            cv2.connectedComponents(mask.view(np.uint8))[1], rng=rng, look=look, debris=int(6 * zoom**2)
        )
        write_tiff(inbox / plate / file, image)

    images = plan[["plate", "file", "type", "area_factor"]].itertuples()
    map_in_threads(lambda row: write_image(*row), images)
    for plate, rows in plan.groupby("plate"):
        columns = (
            ["well", "treatment", "dose", "unit"] if plate == SERIES_PLATE else ["treatment", "dose", "unit", "dish"]
        )
        write_plate_map(inbox / str(plate), rows[columns])
    return f"[spheroid]\npixel_size_um = {_FIELD_HEIGHT_UM / frame[0]:.3g}\n"
