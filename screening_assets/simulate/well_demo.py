"""A growth experiment as an Incucyte exports it: two drugs alone and together, and an inert one, on three days."""

from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from screening_assets.atomic import write_bytes
from screening_assets.simulate.files import write_plate_map
from screening_assets.simulate.well_tables import surviving

DOUBLING_H = 26.0
ETOPOSIDE_GEC50_UM, BERZOSERTIB_GEC50_UM = 1.0, 0.5

_WELLS = [f"{row}{column}" for column in range(2, 12) for row in "BCDEFG"]
_CONDITIONS = (
    *(("Etoposide", dose, "", np.nan) for dose in (0.03, 0.1, 0.3, 1, 3, 10)),
    *(("Berzosertib", dose, "", np.nan) for dose in (0.03, 0.1, 0.3, 1, 3)),
    *(("Inert drug", dose, "", np.nan) for dose in (0.1, 0.3, 1, 3, 10)),
    *(("Etoposide", one, "Berzosertib", other) for one, other in product((0.1, 0.3, 1), (0.03, 0.1, 0.3))),
)


def growth_rate(etoposide_um: np.ndarray, berzosertib_um: np.ndarray) -> np.ndarray:
    """The planted rate of growth, as a share of the controls'. Berzosertib makes etoposide more potent."""
    sensitised = etoposide_um * (1 + berzosertib_um / 0.1)
    etoposide = surviving(sensitised, ec50=ETOPOSIDE_GEC50_UM, floor=-0.3)
    return etoposide + surviving(berzosertib_um, ec50=BERZOSERTIB_GEC50_UM, floor=0.2) - 1


def write_demo(study: Path, *, size: Literal["small", "paper"], seed: int) -> str:
    """Write an export and a map for each day under the study's inbox, and return the settings that they need."""
    rng = np.random.default_rng(seed)
    hours = np.arange(0, 73, 4 if size == "paper" else 24)
    design = [*_CONDITIONS * 2, *[("DMSO", 0.0, "", np.nan)] * (len(_WELLS) - 2 * len(_CONDITIONS))]
    for day in (1, 2, 3):
        wells = pd.DataFrame(design, columns=["treatment_1", "dose_1", "treatment_2", "dose_2"])
        wells = wells.iloc[rng.permutation(len(wells))].assign(unit="µM")
        wells.insert(0, "well", _WELLS)
        etoposide, berzosertib = (
            (wells["dose_1"] * (wells["treatment_1"] == name)).to_numpy() for name in ("Etoposide", "Berzosertib")
        )
        sensitivity = rng.lognormal(0, 0.1)
        rate = growth_rate(etoposide * sensitivity, (berzosertib + wells["dose_2"].fillna(0).to_numpy()) * sensitivity)
        rate = rate * rng.lognormal(0, 0.05) + rng.normal(0, 0.025, len(wells))
        seeded = rng.lognormal(np.log(8), 0.1) * rng.lognormal(0, 0.08, len(wells))
        confluence = seeded * 2 ** np.outer(hours / DOUBLING_H, rate) * rng.lognormal(0, 0.02, (len(hours), len(wells)))
        start = pd.Timestamp(2026, 3, 7 * day - 5, 10)
        scans = pd.DataFrame(confluence.round(3), columns=_WELLS)
        scans.insert(0, "Date Time", (start + pd.to_timedelta(hours, "h")).strftime("%d/%m/%Y %H:%M:%S"))
        scans.insert(1, "Elapsed", hours)
        heading = f"Vessel Name: Repeat {day}\nMetric: Confluence (%)\nNotes: simulated\n\n"
        folder = study / "inbox" / "well" / f"repeat{day}"
        table = scans.to_csv(sep="\t", index=False, lineterminator="\n")
        write_bytes(folder / "confluence.txt", (heading + table).encode())
        write_plate_map(folder, wells)
    return "[well]\n"
