"""The experiment of Imai et al. 2022, played as instrument files.

AR-24Q is a healthy line and AR-97Q its diseased twin. The two look alike until DHT makes healthy cells elongate and
diseased ones shrink. Pioglitazone, given on top of DHT, rescues a minority of the diseased cells that grows with dose.
"""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from screening_assets.simulate.cell_images import render_cells
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells
from screening_assets.simulate.files import write_plate_map, write_tiff

PLATE = "sbma_rescue"
HEALTHY, DISEASED = "AR-24Q", "AR-97Q"
DRUG, INERT = "Pioglitazone", "Inert drug"
EC50_UM = 0.1
MOST_RESCUED = 0.45

_DOSES_UM = (0.003, 0.03, 0.1, 0.3, 3.0)
_DISEASE_STATE = f"{DISEASED}: DHT 10 nM"
_FRAME_PX = (480, 640)
_CELLS_PER_FRAME = 130
_SITES = {"small": 1, "paper": 4}
_PIXEL_SIZE_UM = 1.0
_WELL_SD = 0.025


class _Form(NamedTuple):
    diameter_px: float
    elongation: float
    reach: float
    neurites: float
    granularity: float


_RESTING = _Form(26, 1.7, 0.5, 0.2, 1.0)
_ELONGATED = _Form(27, 3.4, 0.8, 0.7, 0.8)
_SHRUNKEN = _Form(22, 1.25, 0.25, 0.0, 1.4)


class _Condition(NamedTuple):
    group: str
    treatment: str
    dose: float | None
    unit: str | None
    role: str
    versus: str | None
    wells: int
    form: _Form
    elongated: float
    """The share of cells that are elongated instead of having `form`."""


def rescued_share(dose_um: float) -> float:
    """The share of diseased cells that the drug gives the healthy form."""
    return MOST_RESCUED * dose_um / (dose_um + EC50_UM)


def _conditions() -> list[_Condition]:
    roles = dict.fromkeys(_DOSES_UM, "sample") | {max(_DOSES_UM): "positive"}
    return [
        _Condition(HEALTHY, "Vehicle", None, None, "control", None, 4, _RESTING, 0),
        _Condition(HEALTHY, "DHT", 1, "nM", "sample", None, 3, _RESTING, 0.35),
        _Condition(HEALTHY, "DHT", 10, "nM", "positive", _DISEASE_STATE, 3, _RESTING, 1),
        _Condition(DISEASED, "Vehicle", None, None, "control", None, 4, _RESTING, 0),
        _Condition(DISEASED, "DHT", 10, "nM", "sample", None, 6, _SHRUNKEN, 0),
        _Condition(DISEASED, INERT, 3, "µM", "sample", _DISEASE_STATE, 3, _SHRUNKEN, 0),
        *(
            _Condition(DISEASED, DRUG, dose, "µM", role, _DISEASE_STATE, 3, _SHRUNKEN, rescued_share(dose))
            for dose, role in roles.items()
        ),
    ]


def _draw_field(condition: _Condition, well_factor: float, rng: np.random.Generator) -> np.ndarray:
    count = rng.poisson(_CELLS_PER_FRAME)
    forms = [_ELONGATED if chosen else condition.form for chosen in rng.random(count) < condition.elongated]
    cells = [
        Phenotype(
            diameter_px=form.diameter_px * well_factor * rng.lognormal(0, 0.12),
            elongation=1 + (form.elongation - 1) * rng.lognormal(0, 0.3),
            tips=int(rng.integers(2, 5)),
            reach=form.reach,
            neurites=rng.poisson(form.neurites),
            irregularity=0.07,
        )
        for form in forms
    ]
    labels = arrange_cells(rng, _FRAME_PX, cells, spacing=1.35)
    return render_cells(labels, rng=rng, granularity=np.array([form.granularity for form in forms]))


def write_demo(study: Path, *, size: Literal["small", "paper"], seed: int) -> str:
    """Write one 96-well plate of images with its map under the study's inbox, and return the settings it needs."""
    folder = study / "inbox" / "cell" / PLATE
    plan = [condition for condition in _conditions() for _ in range(condition.wells)]
    inner_wells = [f"{row}{column:02}" for row in "BCDEFG" for column in range(2, 12)]
    wells = np.random.default_rng(seed).permutation(inner_wells[: len(plan)])
    for number, (well, condition) in enumerate(zip(wells, plan, strict=True)):
        rng = np.random.default_rng([seed, number])
        well_factor, exposure = rng.lognormal(0, _WELL_SD), rng.uniform(0.8, 1)
        for site in range(1, _SITES[size] + 1):
            write_tiff(folder / f"sbma_{well}_s{site}.tif", exposure * _draw_field(condition, well_factor, rng))
    columns = ["well", "group", "treatment", "dose", "unit", "role", "versus"]
    write_plate_map(folder, pd.DataFrame(plan).assign(well=wells).sort_values("well")[columns])
    return f"[cell]\npixel_size_um = {_PIXEL_SIZE_UM}\n"
