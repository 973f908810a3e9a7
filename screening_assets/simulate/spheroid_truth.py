"""Spheroids of known type, as masks or as feature tables, in the conditions of Vaidyanathan et al. 2021."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

TYPES = ("round", "elongated", "fragmented", "dispersed")


class Condition(NamedTuple):
    """A treatment, its number of spheroids, the true share of each of `TYPES`, and its factor on area."""

    treatment: str
    dose: float
    n: int
    shares: tuple[float, float, float, float]
    area: float = 1.0


# The numbers of spheroids are the paper's, and the shares roughly those that it reports.
CONTROL = Condition("DMSO", np.nan, 109, (0.75, 0.15, 0.05, 0.05))
PAPER_CONDITIONS = (
    CONTROL,
    Condition("PF573228", 10, 112, (0.10, 0.48, 0.02, 0.40)),
    Condition("ML141", 5, 87, (0.10, 0.05, 0.80, 0.05)),
    Condition("ML141", 10, 88, (0.05, 0.05, 0.82, 0.08)),
    Condition("EHT1864", 5, 93, (0.75, 0.15, 0.05, 0.05)),
    Condition("EHT1864", 10, 44, (0.65, 0.22, 0.05, 0.08)),
    Condition("EHT1864", 20, 85, (0.20, 0.50, 0.05, 0.25)),
    Condition("Rhosin", 5, 87, (0.75, 0.15, 0.05, 0.05)),
    Condition("Rhosin", 10, 88, (0.70, 0.18, 0.04, 0.08)),
    Condition("Rhosin", 20, 63, (0.07, 0.20, 0.03, 0.70)),
)

# Per type, the mean and SD of: roughness (circularity relative to the ellipse's), solidity, log aspect ratio, log area.
_TYPE_MEANS = np.array(
    [[0.95, 0.98, 0.10, 0.0], [0.85, 0.92, 0.70, 0.1], [0.90, 0.96, 0.14, -1.5], [0.35, 0.70, 0.30, 0.4]]
)
_TYPE_SDS = np.array(
    [[0.02, 0.006, 0.05, 0.12], [0.04, 0.02, 0.10, 0.15], [0.03, 0.01, 0.06, 0.2], [0.06, 0.04, 0.09, 0.2]]
)


def plan_plate(
    conditions: Sequence[Condition],
    *,
    plate: str,
    rng: np.random.Generator,
    per_dish: int = 30,
    dish_variance: float = 0.0,
) -> pd.DataFrame:
    """A row per spheroid, with its plate-map columns, its true `type` and its true `area_factor`.

    With `dish_variance`, each dish has its own mix of types, and that share of the variance lies between dishes.
    """
    rows = []
    for number, condition in enumerate(conditions, 1):
        for dish, start in enumerate(range(0, condition.n, per_dish), 1):
            shares = np.array(condition.shares, float)
            if dish_variance:
                shares = rng.dirichlet(shares * (1 / dish_variance - 1))
            shared = {
                "treatment": condition.treatment,
                "dose": float(condition.dose),
                "unit": None if np.isnan(condition.dose) else "µM",
                "role": "control" if condition.treatment == CONTROL.treatment else "sample",
                "dish": f"dish{number:02}-{dish}",
                "area_factor": condition.area,
            }
            kinds = rng.choice(len(TYPES), min(per_dish, condition.n - start), p=shares)
            rows += [shared | {"type": TYPES[kind]} for kind in kinds]
    absent = dict.fromkeys(["well", "group", "versus", "specimen", "reason"]) | {"time_h": np.nan}
    for i, row in enumerate(rows, 1):
        file = f"{row['dish']}/{i:04}.tif"
        row |= {"plate": plate, "source": file, "file": file, "object": 1, "status": "ok"} | absent
    return pd.DataFrame(rows)


def split_conditions(conditions: Sequence[Condition], *, plates: int) -> list[list[Condition]]:
    """The conditions of each of several plates, which share the spheroids evenly."""
    return [[c._replace(n=len(range(plate, c.n, plates))) for c in conditions] for plate in range(plates)]


def simulate_plates(
    plates: Sequence[Sequence[Condition]],
    *,
    rng: np.random.Generator,
    per_dish: int = 30,
    dish_variance: float = 0.0,
    plate_sd: float = 0.0,
) -> pd.DataFrame:
    """The annotated features of plates P0001, P0002 and so on. `plate_sd` is in SDs of one spheroid."""
    plans = [
        plan_plate(conditions, plate=f"P{i:04}", rng=rng, per_dish=per_dish, dish_variance=dish_variance)
        for i, conditions in enumerate(plates, 1)
    ]
    plan = pd.concat(plans, ignore_index=True)
    shift = np.zeros((len(plan), 4))
    for unit, sd in ((["plate"], plate_sd), (["plate", "dish"], np.sqrt(dish_variance / (1 - dish_variance)))):
        number = plan.groupby(unit).ngroup().to_numpy()
        shift += rng.normal(0, sd, (number.max() + 1, 4))[number]
    return simulate_features(plan, rng=rng, shift=shift)


def simulate_features(plan: pd.DataFrame, *, rng: np.random.Generator, shift: np.ndarray | float = 0.0) -> pd.DataFrame:
    """Add the 15 features to a plan, without drawing anything.

    `shift` moves each spheroid's four underlying quantities (roughness, solidity, aspect ratio, area), in units of
    their SDs. It is how plate and dish effects are planted.
    """
    n = len(plan)
    kind = pd.Categorical(plan["type"], TYPES).codes
    roughness, solidity, log_aspect, log_area = (
        _TYPE_MEANS[kind] + _TYPE_SDS[kind] * (rng.normal(size=(n, 4)) + shift)
    ).T
    solidity, aspect = np.minimum(solidity, 0.999), np.exp(np.abs(log_aspect))
    area = 60_000 * np.exp(log_area) * plan["area_factor"].to_numpy()
    circularity = np.clip(roughness, 0.05, 0.999) * 2 * aspect / (1 + aspect**2)
    tilt = np.sin(rng.uniform(0, np.pi, n))
    n_holes = rng.poisson(0.5 * (plan["type"] == "dispersed"))
    actual_area = area * 0.95**n_holes
    n_colonies = np.where(plan["type"] == "fragmented", 3.0 + rng.binomial(4, 0.4, n), 1.0)
    major = np.sqrt(4 * area * aspect / solidity / np.pi)
    return plan.assign(
        area=area,
        major_axis_length=major,
        minor_axis_length=major / aspect,
        eccentricity=np.sqrt(1 - aspect**-2),
        solidity=solidity,
        extent=np.pi / 4 * solidity / np.hypot(1, tilt * (aspect - 1 / aspect) / 2) + rng.normal(0, 0.01, n),
        perimeter=np.sqrt(4 * np.pi * area / circularity),
        convex_area=area / solidity,
        circularity=circularity,
        aspect_ratio=aspect,
        actual_area=actual_area,
        actual_equivalent_diameter=np.sqrt(4 * actual_area / np.pi),
        actual_circularity=circularity * actual_area / area,
        n_holes=n_holes.astype(float),
        n_colonies=n_colonies,
        total_area=actual_area * (1 + n_colonies) / 2,
        length_unit="px",
    )


def draw_mask(kind: str, *, shape: tuple[int, int], rng: np.random.Generator, area_factor: float = 1.0) -> np.ndarray:
    """A boolean mask of one spheroid of a type in `TYPES`, about a third as wide as the frame is high."""
    mask = np.zeros(shape, np.uint8)
    radius = 0.18 * min(shape) * np.sqrt(area_factor) * np.exp(rng.normal(0, 0.05))
    centre = complex(shape[1], shape[0]) / 2 + 0.02 * min(shape) * complex(*rng.uniform(-1, 1, 2))
    angle = np.linspace(0, 2 * np.pi, 360, endpoint=False)

    def add(at: complex, radius: float, aspect: float, waves: dict[int, float]) -> None:
        outline = 1 + sum(height * np.cos(order * angle + rng.uniform(0, 2 * np.pi)) for order, height in waves.items())
        points = outline * (np.cos(angle) * aspect**0.5 + 1j * np.sin(angle) / aspect**0.5)
        points = at + radius * points * np.exp(2j * np.pi * rng.random())
        cv2.fillPoly(mask, [np.rint(16 * np.column_stack([points.real, points.imag])).astype(np.int32)], (1,), shift=4)

    if kind == "round":
        add(centre, radius, rng.uniform(1.04, 1.16), {3: 0.02, 5: 0.01})
    elif kind == "elongated":
        add(centre, radius, rng.uniform(1.9, 2.4), {3: rng.uniform(0.04, 0.1), 4: 0.04, 5: 0.03})
    elif kind == "fragmented":
        pieces = int(rng.integers(4, 7))
        for i, turn in enumerate((np.arange(pieces) + rng.uniform(-0.08, 0.08, pieces)) / pieces + rng.random()):
            at = centre + radius * rng.uniform(1.3, 1.55) * np.exp(2j * np.pi * turn)
            add(at, radius * (rng.uniform(0.28, 0.42) if i else 0.5), rng.uniform(1.05, 1.2), {3: 0.04, 5: 0.02})
    elif kind == "dispersed":
        waves = {3: rng.uniform(0.08, 0.14), int(rng.integers(5, 7)): rng.uniform(0.2, 0.26), 9: 0.09, 13: 0.04}
        add(centre, 1.2 * radius, rng.uniform(1.15, 1.4), waves)
    else:
        raise ValueError(f"Unknown spheroid type {kind!r}; the types are {', '.join(TYPES)}.")
    return mask.astype(bool)
