"""Tables of the nine viscoelastic properties with planted truth, as if fitted from curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

_CONTROL = {"e_inf_pa": 250.0, "e1_pa": 200.0, "e2_pa": 130.0, "tau1_s": 0.2, "tau2_s": 3.1}
_SHARED_SD, _OWN_SD, _MEASUREMENT_SD = 0.35, 0.25, 0.05
"""On a log scale: the factor that a cell's three moduli share, each parameter's own, and that of one measurement."""
_FORCE_N, _PYRAMID = 1e-9, math.tan(math.radians(22)) / math.sqrt(2) / (1 - 0.5**2)


@dataclass(frozen=True)
class Drug:
    """A treatment. Each responding cell's moduli are multiplied by a factor drawn log-uniformly from `stiffening`."""

    name: str
    cells: int
    stiffening: tuple[float, float] = (1, 1)
    slowing: float = 1
    """Multiplies both relaxation times."""
    responding: float = 1
    role: str = "sample"


PAPER_DRUGS = (
    Drug("DMSO", 412, role="control"),
    Drug("Estrogen", 216, (0.5, 0.5)),
    Drug("Tamoxifen", 228),
    Drug("Resveratrol", 180, (3, 6)),
)
"""1,036 cells: controls, and drugs that halve the moduli, do nothing, and raise them up to sixfold."""


def simulate_properties(
    drugs: Sequence[Drug] = PAPER_DRUGS,
    *,
    rng: int | np.random.Generator,
    plate: str = "day1",
    dishes: int = 3,
    dish_variance: float = 0.1,
    repeats: int = 1,
) -> pd.DataFrame:
    """One plate's fits with its plate map: a file per cell, holding `repeats` holds.

    Each drug's cells are dealt into `dishes` dishes, which account for the share `dish_variance` of each parameter's
    variance between cells. The column `planted` is the factor by which the drug stiffened the cell.
    """
    rng = np.random.default_rng(rng)
    drug = np.repeat(np.arange(len(drugs)), [each.cells for each in drugs])
    n = len(drug)
    dish = np.arange(n) % dishes
    latent = math.sqrt(dish_variance) * rng.normal(size=(len(drugs), dishes, 6))[drug, dish]
    latent += math.sqrt(1 - dish_variance) * rng.normal(size=(n, 6))
    responds = rng.random(n) < np.array([each.responding for each in drugs])[drug]
    planted = responds * rng.uniform(*np.log([each.stiffening for each in drugs])[drug].T)
    logs = np.log(list(_CONTROL.values())) + _OWN_SD * latent[:, :5]
    logs[:, :3] += (planted + _SHARED_SD * latent[:, 5])[:, None]
    logs[:, 3:] += (responds * np.log([each.slowing for each in drugs])[drug])[:, None]

    cell = np.repeat(np.arange(n), repeats)
    values = np.exp(logs[cell] + _MEASUREMENT_SD * rng.normal(size=(len(cell), 5)))
    e_inf, e1, e2, tau1, tau2 = values.T
    files = np.array([f"{drugs[drug[k]].name}/dish{dish[k] + 1}/cell{k:06}.jpk-force" for k in range(n)], object)
    return pd.DataFrame(
        {
            "plate": plate,
            "source": files[cell],
            "file": files[cell],
            "treatment": np.array([each.name for each in drugs], object)[drug[cell]],
            "role": np.array([each.role for each in drugs], object)[drug[cell]],
            "dish": np.array([f"dish{k + 1}" for k in range(dishes)], object)[dish[cell]],
            **dict.fromkeys(["well", "unit", "group", "versus", "specimen", "reason"]),
            **dict.fromkeys(["dose", "time_h"], np.nan),
            "status": "ok",
            "curve": 0,
            "hold": np.tile(np.arange(1, repeats + 1), n),
            **dict(zip(_CONTROL, values.T, strict=True)),
            # About half of the fast arm has relaxed by the end of the approach.
            "indentation_m": np.sqrt(_FORCE_N / (_PYRAMID * (e_inf + e1 / 2 + e2))),
            "e_inst_pa": e_inf + e1 + e2,
            "eta1_pa_s": e1 * tau1,
            "eta2_pa_s": e2 * tau2,
            "planted": np.exp(planted)[cell],
        }
    )
