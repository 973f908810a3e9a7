"""The outlines of simulated adherent cells, and how they share a field."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from screening_assets.simulate.optics import texture


@dataclass(frozen=True)
class Phenotype:
    """One cell's form. `tips` are the points at which it pulls on the dish, reaching `reach` radii beyond its body."""

    diameter_px: float = 28.0
    elongation: float = 1.5
    tips: int = 3
    reach: float = 0.5
    neurites: int = 0
    irregularity: float = 0.1


def arrange_cells(
    rng: Generator,
    shape: tuple[int, int],
    cells: Sequence[Phenotype],
    *,
    spacing: float = 1.3,
    clumping: float = 0.0,
    alignment: float = 0.0,
) -> np.ndarray:
    """A label image in which `cells[i]` is label i + 1, unless there was no room for it.

    Centres stay `spacing` mean widths apart. A share `clumping` of the cells settles against an earlier one, and
    `alignment`, from 0 to 1, makes neighbours point the same way. Where cells overlap, the deeper one wins.
    """
    labels, deepest = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    grain = texture(rng, shape, max(shape) / 1.5) * 0.7 + rng.uniform(0, np.pi)
    centres, widths = np.full(len(cells), 1e6, complex), np.array([c.diameter_px / c.elongation**0.3 for c in cells])
    placed: list[int] = []
    for index, cell in enumerate(cells):
        gaps = spacing * (widths + widths[index]) / 2
        tries = rng.uniform(0, shape[1], 12) + 1j * rng.uniform(0, shape[0], 12)
        if len(placed) > 1 and rng.random() < clumping:
            hosts = rng.choice(placed, 12)
            tries = centres[hosts] + gaps[hosts] * rng.uniform(1, 1.25, 12) * np.exp(1j * rng.uniform(0, 7, 12))
        free = (abs(tries[:, None] - centres) >= gaps).all(axis=1)
        free &= (tries.real >= 0) & (tries.real < shape[1]) & (tries.imag >= 0) & (tries.imag < shape[0])
        if not free.any():
            continue
        centre = centres[index] = tries[free.argmax()]
        placed.append(index)
        heading = grain[int(centre.imag), int(centre.real)] + (1 - alignment) * rng.uniform(-1.6, 1.6)
        _stamp(rng, labels, deepest, index + 1, cell, centre, heading)
    return labels


def _outline(rng: Generator, cell: Phenotype) -> tuple[np.ndarray, np.ndarray]:
    """The outline and the tips, as complex numbers about the centre. Between tips the edge sags inwards."""
    angle = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    orders = np.arange(2, 12)[:, None]
    waves = rng.normal(size=orders.shape) * (2 / orders) * np.cos(orders * angle + rng.uniform(0, 7, orders.shape))
    reach = np.exp(cell.irregularity * waves.sum(axis=0))
    turns = (np.arange(cell.tips) + rng.normal(0, 0.06 * cell.tips, cell.tips)) / max(cell.tips, 1)
    tips = np.round(turns * len(angle)).astype(int) % len(angle)
    apart = abs((angle - angle[tips, None] + np.pi) % (2 * np.pi) - np.pi)
    lengths, sharpness = cell.reach * rng.uniform(0.3, 1.5, (cell.tips, 1)), rng.uniform(0.12, 0.45, (cell.tips, 1))
    reach += (lengths * np.exp(-apart / sharpness)).sum(axis=0)
    reach *= cell.diameter_px / 2 / np.sqrt(np.mean(reach**2))
    x, y = reach * np.cos(angle) * cell.elongation**0.5, reach * np.sin(angle) / cell.elongation**0.5
    outline = x + 1j * (y + rng.normal(0, cell.irregularity) * x**2 / cell.diameter_px)
    return outline, outline[tips] if cell.tips else outline


def _stamp(
    rng: Generator, labels: np.ndarray, deepest: np.ndarray, label: int, cell: Phenotype, centre: complex, angle: float
) -> None:
    outline, tips = _outline(rng, cell)
    paths = [outline]
    for tip in rng.choice(tips, cell.neurites):
        steps = np.exp(1j * (np.angle(tip) + np.cumsum(rng.normal(0, 0.25, 6)))) * rng.uniform(0.04, 0.2)
        paths.append(np.r_[0.5 * tip, tip + np.cumsum(steps) * cell.diameter_px])
    paths = [centre + path * np.exp(1j * angle) for path in paths]
    points = [np.c_[path.real, path.imag] for path in paths]
    left, top = np.maximum(np.vstack(points).min(axis=0).astype(int) - 2, 0)
    right, bottom = np.vstack(points).max(axis=0).astype(int) + 3
    box = np.s_[top:bottom, left:right]
    canvas = np.zeros(labels[box].shape, np.uint8)
    body, *neurites = (np.round(path - (left, top)).astype(np.int32) for path in points)
    cv2.fillPoly(canvas, [body], 1)
    cv2.polylines(canvas, neurites, False, 1, max(1, round(cell.diameter_px / 18)))
    # A rounded cell has let go of the dish and lies on top of its neighbours.
    priority = 6 if cell.tips == 0 and cell.irregularity < 0.05 else rng.uniform(0.7, 1.4)
    depth = np.minimum(cv2.distanceTransform(canvas, cv2.DIST_L2, 3), cell.diameter_px) * priority
    wins = depth > deepest[box]
    labels[box][wins] = label
    deepest[box][wins] = depth[wins]
