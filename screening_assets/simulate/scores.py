"""Annotated items whose scores have known plate, replicate and drug effects, for testing the statistics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]

_MAP = {"dose": np.nan, "unit": None, "role": "sample", "group": None, "versus": None, "time_h": np.nan}


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Noise with mean 0 and SD 1."""
    return rng.standard_normal(shape)


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Noise with mean 0, SD 1 and skewness 1."""
    return (rng.gamma(4, size=shape) - 4) / 2


@dataclass(frozen=True)
class Arm:
    """One condition. Its first score is moved by `shift` item SDs, and its replicates vary `spread` times as much."""

    treatment: str
    replicates: int = 3
    shift: float = 0
    spread: float = 1
    items: int | tuple[int, int] | None = None
    columns: Mapping[str, Any] | None = None
    """Further plate-map columns, such as dose or versus."""


def controls(replicates: int = 3, **columns: Any) -> Arm:
    """An arm of DMSO controls."""
    return Arm("DMSO", replicates, columns={"role": "control", **columns})


def simulate_scores(
    arms: Sequence[Arm],
    *,
    rng: np.random.Generator,
    plates: int = 1,
    items: int | tuple[int, int] = 1,
    between: float = 0.1,
    day_sd: float = 0,
    scores: int = 1,
    noise: Noise = normal,
    replicate: str = "well",
) -> pd.DataFrame:
    """Items with the scores `s0`, `s1`, ... of SD 1, a share `between` of whose variance is common to a replicate.

    `items` per replicate is a number or a range. Wells fill a 384-well plate by rows. Each plate has its own offset,
    and each condition on it one with the SD `day_sd`.
    """
    layout = [arm for arm in arms for _ in range(arm.replicates)]
    slot = np.tile(np.arange(len(layout)), plates)
    plate = np.repeat(np.arange(plates), len(layout))
    low, high = np.array([np.broadcast_to(items if arm.items is None else arm.items, 2) for arm in layout]).T
    of_item = np.repeat(np.arange(len(slot)), rng.integers(low[slot], high[slot] + 1))
    slot, plate = slot[of_item], plate[of_item]

    values = np.sqrt(between) * noise(rng, (plates * len(layout), scores))[of_item]
    values += np.sqrt(1 - between) * noise(rng, (len(of_item), scores))
    values *= np.array([arm.spread for arm in layout])[slot, None]
    values[:, 0] += np.array([arm.shift for arm in layout])[slot]
    values += rng.standard_normal((plates, scores))[plate]
    if day_sd:
        arm = np.repeat(np.arange(len(arms)), [arm.replicates for arm in arms])[slot]
        values += rng.normal(0, day_sd, (plates, len(arms), scores))[plate, arm]

    names = [f"{chr(ord('A') + index // 24)}{index % 24 + 1:02}" for index in range(len(layout))]
    wells = pd.DataFrame([{"treatment": arm.treatment, **_MAP, **(arm.columns or {})} for arm in layout])
    wells = wells.assign(source=names, file=names, well=None, dish=None, specimen=None, status="ok", reason=None)
    frame = wells.assign(**{replicate: names}).iloc[slot].reset_index(drop=True)
    frame.insert(0, "plate", np.array([f"P{index:04}" for index in range(plates)], object)[plate])
    return frame.assign(**{f"s{index}": values[:, index] for index in range(scores)})
