"""Online training: MiniSom, given a neighbourhood that knows the torus."""

import numpy as np

from screening_assets.som.grid import Grid

FIRST_RATE, LAST_RATE = 0.05, 0.01


def train_online(data: np.ndarray, start: np.ndarray, *, grid: Grid, radii: np.ndarray, seed: int) -> np.ndarray:
    """The codebook after one random row per radius, with the learning rate falling linearly from 0.05 to 0.01."""
    from minisom import MiniSom

    # MiniSom sees one long column of nodes: all the geometry is in the neighbourhood.
    network = MiniSom(
        grid.size,
        1,
        data.shape[1],
        learning_rate=FIRST_RATE,
        decay_function=lambda first, step, steps: first + (LAST_RATE - first) * step / steps,
        activation_distance=lambda row, weights: np.einsum("ijk,ijk->ij", offset := weights - row, offset),
    )
    exponents = -0.5 * grid.distances[:, :, None] ** 2
    step: int
    # MiniSom's own schedules for the radius end at 1 or above, so the radius it offers is ignored.
    network.neighborhood = lambda winner, _: np.exp(exponents[winner[0]] / radii[step] ** 2)
    network.get_weights()[:, 0] = start
    for step, row in enumerate(np.random.default_rng(seed).integers(len(data), size=len(radii))):
        network.update(data[row], network.winner(data[row]), step, len(radii))
    return network.get_weights()[:, 0]
