"""Simulated wells with nothing in them but dirt, as a lethal drug or a missed drop leaves them."""

import numpy as np
from numpy.random import Generator

from screening_assets.simulate import optics
from screening_assets.simulate.optics import log_uniform


def empty_well(rng: Generator, shape: tuple[int, int] = (520, 696)) -> np.ndarray:
    """An unevenly lit field with specks of dirt, and often a rim, lint, the grain of the plastic or a scale bar."""
    light = optics.uneven_light(rng, shape)
    for _ in range(rng.integers(1, 3)):
        places = rng.uniform(0, shape, (int(log_uniform(rng, 3, 150)), 2))
        light += rng.uniform(0.2, 1) * optics.specks(rng, shape, places, log_uniform(rng, 0.8, 4))
    if rng.random() < 0.3:
        light += rng.uniform(-0.7, 0.3) * optics.fibres(rng, shape)
    if rng.random() < 0.2:
        light += optics.grainy_ground(rng, shape) * log_uniform(rng, 0.005, 0.04)
    image = np.exp(light)
    if rng.random() < 0.6:
        radius = min(shape) * log_uniform(rng, 0.42, 1.5)
        centre = np.array(shape) / 2 + rng.uniform(-1, 1, 2) * (radius - 0.4 * min(shape))
        image *= optics.vessel_wall(rng, optics.radius_from(shape, *centre) - radius)
    image = optics.camera(rng, image, noise=log_uniform(rng, 0.002, 0.03))
    if rng.random() < 0.2:
        optics.burn_in_caption(rng, image, np.zeros(shape, np.int32))
    return image
