"""The experiment of Weber et al. 2023, played as instrument files: a control and three drugs on MCF-7 cells."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from screening_assets.simulate.files import write_plate_map
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force

CONTROL_CELL = Cell(e_inf_pa=400.0, e1_pa=450.0, e2_pa=300.0, tau1_s=0.2, tau2_s=3.1)
DAYS = ("day1", "day2", "day3")
DISHES_PER_DAY = 2

# Standard deviations of natural logarithms.
_CELL_SD = 0.3
_MODULUS_SD = 0.15
_TAU_SD = 0.2
_DISH_SD = 0.06
_DAY_SD = 0.08


class _Treatment(NamedTuple):
    name: str
    dose_um: float | None
    cells_in_paper: int
    stiffening: tuple[float, float]
    """Each cell's moduli are multiplied by a factor from this range."""
    slowing: float = 1.0


_TREATMENTS = (
    _Treatment("DMSO", None, 414, (1.0, 1.0)),
    _Treatment("Estrogen", 0.1, 246, (0.5, 0.5)),
    _Treatment("Tamoxifen", 5.0, 228, (1.0, 1.0)),
    _Treatment("Resveratrol", 50.0, 148, (3.0, 6.0), slowing=1.1),
)


def draw_cells(*, size: Literal["small", "paper"], seed: int) -> pd.DataFrame:
    """The planted truth, a row per cell: where it is, what it was treated with, and the fields of `Cell`."""
    rng = np.random.default_rng(seed)
    day_effects = rng.normal(0, _DAY_SD, len(DAYS))
    rows = []
    for treatment in _TREATMENTS:
        cells = treatment.cells_in_paper if size == "paper" else 60
        for number, members in enumerate(np.array_split(np.arange(cells), len(DAYS) * DISHES_PER_DAY)):
            day, dish = divmod(number, DISHES_PER_DAY)
            shared = day_effects[day] + rng.normal(0, _DISH_SD)
            for member in range(len(members)):
                stiffness = np.exp(shared + rng.normal(0, _CELL_SD)) * rng.uniform(*treatment.stiffening)
                moduli = stiffness * np.exp(rng.normal(0, _MODULUS_SD, 3))
                taus = treatment.slowing * np.exp(rng.normal(0, _TAU_SD, 2))
                place = {
                    "plate": DAYS[day],
                    "dish": f"{treatment.name}-{dish + 1}",
                    "treatment": treatment.name,
                    "dose": treatment.dose_um,
                    "unit": "µM" if treatment.dose_um else None,
                    "file": f"{treatment.name}-{dish + 1}/cell{member + 1:03}.jpk-force",
                }
                rows.append(place | dict(zip(Cell._fields, np.r_[moduli, taus] * CONTROL_CELL, strict=True)))
    return pd.DataFrame(rows)


def write_demo(study: Path, *, size: Literal["small", "paper"], seed: int) -> str:
    """Write a curve per cell and a map per day under the study's inbox, and return the settings that they need."""
    cells = draw_cells(size=size, seed=seed)
    inbox = study / "inbox" / "afm"
    for number, cell in enumerate(cells.to_dict("records")):
        rng = np.random.default_rng([seed, number])
        protocol = Protocol(height_noise_m=0.5e-9, tilt_n_m=rng.normal(0, 2e-6), bend_n=rng.uniform(0, 40e-12))
        recording = simulate_curve(Cell(*(cell[name] for name in Cell._fields)), protocol, rng=rng)
        write_jpk_force(inbox / cell["plate"] / cell["file"], recording)
    for plate, rows in cells.groupby("plate"):
        write_plate_map(inbox / str(plate), rows[["treatment", "dose", "unit", "dish"]])
    return '[afm]\ntip = { shape = "pyramid", half_angle_deg = 22 }\n'
