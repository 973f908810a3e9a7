"""The best of many trainings from random starts."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from screening_assets.parallel import Mapper, map_in_threads
from screening_assets.som.batch import train_batch
from screening_assets.som.grid import Grid
from screening_assets.som.measures import quantization_error, topographic_error
from screening_assets.som.online import train_online

Decay = Literal["linear", "exponential"]

SAMPLE_ROWS = 4000
"""With more rows than this, batch restarts compete on a sample, and only the winner is finished on all rows."""
_FINISHING_SHARE = 0.2
_LAST_EXPONENTIAL_RADIUS = 0.25


@dataclass(frozen=True)
class Training:
    """How a map is trained. The defaults are those of Weber et al. 2023; `steps` are online, `epochs` batch."""

    method: Literal["batch", "online"] = "batch"
    restarts: int = 50
    epochs: int = 1000
    steps: int = 50_000
    decay: Decay = "linear"

    def __post_init__(self) -> None:
        if self.method not in ("batch", "online") or self.decay not in ("linear", "exponential"):
            raise ValueError(f"The method is batch or online, and the decay linear or exponential: {self}.")
        if min(self.restarts, self.epochs, self.steps) < 1:
            raise ValueError(f"Restarts, epochs and steps must be 1 or more: {self}.")


@dataclass(frozen=True, eq=False)
class Map:
    """A trained map: a row of the codebook per node of the grid, and its errors on the data it was trained on."""

    grid: Grid
    codebook: np.ndarray
    quantization_error: float
    topographic_error: float


def radius_schedule(grid: Grid, length: int, *, decay: Decay = "linear") -> np.ndarray:
    """The neighbourhood's radius at each epoch or step.

    It starts at the 2/3 quantile of all distances between nodes, and falls linearly towards 0 or exponentially towards
    0.25, where a neighbour's weight is 0.0003.
    """
    first, progress = np.quantile(grid.distances, 2 / 3), np.arange(length) / length
    return first * (1 - progress if decay == "linear" else (_LAST_EXPONENTIAL_RADIUS / first) ** progress)


def fit_map(
    data: np.ndarray,
    *,
    rng: int | np.random.Generator,
    grid: Grid | None = None,
    training: Training | None = None,
    mapper: Mapper = map_in_threads,
) -> Map:
    """Train from several sets of distinct random rows, and keep the map with the lowest quantization error.

    `data` has a row per item and should be standardised. The result depends neither on the order of the rows nor on
    how `mapper` shares out the restarts, which can be pickled. Without a `grid`, `Grid.for_data` chooses one.
    """
    data = np.asarray(data, float)
    if data.ndim != 2 or not data.size or not np.isfinite(data).all():
        raise ValueError("A map needs a table of finite numbers, with a row per item.")
    data = data[np.lexsort(data.T)]
    distinct = data[np.append(True, (data[1:] != data[:-1]).any(axis=1))]
    grid, training, rng = grid or Grid.for_data(data), training or Training(), np.random.default_rng(rng)
    if len(distinct) < grid.size:
        raise ValueError(f"A map of {grid.size} nodes needs as many distinct rows, and there are {len(distinct)}.")

    batch = training.method == "batch"
    radii = radius_schedule(grid, training.epochs if batch else training.steps, decay=training.decay)
    size = max(SAMPLE_ROWS, 4 * grid.size)
    sample = rng.choice(data, size, replace=False) if batch and len(data) > size else data
    starts = [
        (rng.choice(distinct, grid.size, replace=False), int(rng.integers(2**63))) for _ in range(training.restarts)
    ]
    trained = mapper(partial(_restart, data=sample, grid=grid, radii=radii, batch=batch), starts)
    _, codebook = min(trained, key=lambda result: result[0])
    if len(sample) < len(data):
        codebook = train_batch(data, codebook, grid=grid, radii=radii[int(len(radii) * (1 - _FINISHING_SHARE)) :])
    return Map(grid, codebook, quantization_error(data, codebook), topographic_error(data, codebook, grid=grid))


def _restart(
    start_and_seed: tuple[np.ndarray, int], *, data: np.ndarray, grid: Grid, radii: np.ndarray, batch: bool
) -> tuple[float, np.ndarray]:
    start, seed = start_and_seed
    if batch:
        codebook = train_batch(data, start, grid=grid, radii=radii)
    else:
        codebook = train_online(data, start, grid=grid, radii=radii, seed=seed)
    return quantization_error(data, codebook), codebook
