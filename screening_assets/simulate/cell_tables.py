"""Tables of cell features with planted responders, as analyses receive them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Condition:
    """Wells with one treatment, and what it does to their cells."""

    treatment: str
    wells: int = 3
    responders: float = 0.0
    """The share of cells that respond."""
    shift: float = 2.5
    """How far a responder moves along each of `directions`, in SDs."""
    directions: Sequence[int] = (0, 1, 2)
    spread: float = 1.0
    """The factor on the cells' scatter around their well's mean."""
    survival: float = 1.0
    role: str = "sample"
    dose: float = np.nan
    group: str | None = None
    versus: str | None = None


@dataclass(frozen=True)
class Noise:
    """How cells, wells and plates vary without any treatment."""

    features: int = 14
    cells: int = 300
    count_sd: float = 0.0
    """The SD of the log of a well's cell count."""
    well_sd: float = 0.1
    """The SD of a well's offset along each independent direction, in SDs of the cells."""
    plate_sd: float = 0.0
    skew: float = 0.0
    """Above 0, features are log-normal with this SD of their logarithm; every third is then turned to skew left."""


def controls(wells: int = 12, *, group: str | None = None) -> Condition:
    """Wells of vehicle."""
    return Condition("DMSO", wells, role="control", group=group)


def simulate_plate(
    conditions: Sequence[Condition], *, rng: np.random.Generator, noise: Noise | None = None, plate: str = "P1"
) -> pd.DataFrame:
    """One plate's annotated cells, with correlated features `f0`, `f1`, ... and the planted truth in `responder`.

    The features mix independent normal directions in a way that is the same on every plate.
    """
    noise = noise or Noise()
    k = noise.features
    wells = [condition for condition in conditions for _ in range(condition.wells)]
    expected = noise.cells * np.exp(rng.normal(0, noise.count_sd, len(wells))) * [well.survival for well in wells]
    counts = rng.poisson(expected) if noise.count_sd else np.rint(expected).astype(int)
    of_cell = np.repeat(np.arange(len(wells)), np.maximum(counts, 1))
    empty = counts[of_cell] == 0

    def per_cell(name: str, dtype: type = object) -> np.ndarray:
        return np.array([getattr(well, name) for well in wells], dtype)[of_cell]

    responder = rng.random(len(of_cell)) < per_cell("responders", float)
    moves = np.array([well.shift * np.isin(np.arange(k), well.directions) for well in wells])
    offsets = rng.normal(0, noise.well_sd, (len(wells), k)) + rng.normal(0, noise.plate_sd, k)
    latent = rng.normal(size=(len(of_cell), k)) * per_cell("spread", float)[:, None] + offsets[of_cell]
    latent[responder] += moves[of_cell[responder]]
    values = latent @ _mixing(k)
    values = np.exp(noise.skew * values) * np.where(np.arange(k) % 3 == 2, -1, 1) if noise.skew else 10 + values
    values[empty] = np.nan

    names = np.array([f"{chr(ord('A') + i // 48)}{i % 48 + 1:02d}" for i in range(len(wells))], object)[of_cell]
    return pd.DataFrame(
        {
            "plate": plate,
            **dict.fromkeys(("source", "file", "well"), names),
            **{name: per_cell(name) for name in ("treatment", "role", "group", "versus")},
            "dose": per_cell("dose", float),
            "unit": np.where(np.isnan(per_cell("dose", float)), np.array(None), np.array("µM", object)),
            "time_h": np.nan,
            **dict.fromkeys(("dish", "specimen", "reason")),
            "status": np.array(["ok", "empty"], object)[empty.astype(int)],
            "object": np.arange(len(of_cell)) - np.searchsorted(of_cell, of_cell) + 1,
            "responder": responder,
            **{f"f{i}": values[:, i] for i in range(k)},
        }
    )


def _mixing(k: int) -> np.ndarray:
    """Gives features of unit variance, with correlations of all sizes."""
    mixing = np.eye(k) + np.random.default_rng(k).normal(size=(k, k)) * 2 / np.sqrt(k)
    return mixing / np.linalg.norm(mixing, axis=0)
