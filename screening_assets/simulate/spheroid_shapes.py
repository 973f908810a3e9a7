"""The outlines of simulated spheroids: round, lobed, budding, invasive or falling apart."""

import cv2
import numpy as np
from numpy.random import Generator

from screening_assets.simulate.optics import blur, log_uniform, sometimes, texture


def spheroid_shape(
    rng: Generator,
    diameter_px: float,
    *,
    elongation: float = 1.0,
    lobes: float = 0.03,
    roughness: float = 0.01,
    buds: int = 0,
    spikes: int = 0,
    holes: int = 0,
    crumbling: float = 0.0,
) -> np.ndarray:
    """One connected shape, as a boolean array cropped to it. `lobes` and `roughness` are shares of the radius."""
    radius = diameter_px / 2
    angle = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    orders = np.arange(2, 40)
    amplitudes = rng.normal(size=len(orders)) * (lobes * (2 / orders) ** 1.5 + roughness / np.sqrt(orders))
    reach = radius * np.exp(amplitudes @ np.cos(orders[:, None] * angle + rng.uniform(0, 7, (len(orders), 1))))
    heading = np.exp(1j * rng.uniform(0, np.pi))
    outline = reach * (np.cos(angle) * elongation**0.5 + 1j * np.sin(angle) / elongation**0.5) * heading
    half = int(np.abs(outline).max() * (1.7 if spikes or buds else 1)) + 3
    canvas = np.zeros((2 * half, 2 * half), np.uint8)

    def points(places: np.ndarray) -> np.ndarray:
        return np.round(np.c_[places.real, places.imag] + half).astype(np.int32)

    cv2.fillPoly(canvas, [points(outline)], 1)
    bud_px = radius * log_uniform(rng, 0.08, 0.45)
    for x, y in points(rng.choice(outline, buds) * rng.uniform(0.85, 1, buds)).tolist():
        cv2.circle(canvas, (x, y), int(bud_px * rng.uniform(0.6, 1.2)), 1, -1)
    for base in rng.choice(outline, spikes):
        side = 1j * base / abs(base) * max(1.5, radius * rng.uniform(0.03, 0.13))
        tip = base * rng.uniform(1.1, 1.65) * np.exp(1j * rng.normal(0, 0.1))
        cv2.fillPoly(canvas, [points(np.array([0.85 * base + side, tip, 0.85 * base - side]))], 1)
    for x, y in points(rng.choice(outline, holes) * rng.uniform(0.1, 0.7, holes)).tolist():
        axes = (radius * rng.uniform(0.08, 0.25, 2)).astype(int).tolist()
        cv2.ellipse(canvas, (x, y), axes, rng.uniform(0, 180), 0, 360, 0, -1)
    if crumbling:
        crumbs = crumbling * np.clip(texture(rng, canvas.shape, max(2, radius * rng.uniform(0.06, 0.2))), -1.8, 1.8)
        canvas &= blur(canvas.astype(np.float32), radius / 6) + crumbs > 0.55
        cv2.circle(canvas, (half, half), 2, 1, -1)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(canvas)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    left, top, width, height = stats[largest, :4]
    return parts[top : top + height, left : left + width] == largest


def random_shape(rng: Generator, diameter: float, *, tidy: bool) -> np.ndarray:
    """Any shape that a spheroid takes. `tidy` ones are mostly round, as organoids in a gel are."""
    wild = 0.35 if tidy else 1.0
    return spheroid_shape(
        rng,
        diameter,
        elongation=1 + rng.exponential(0.1 + 0.15 * wild) + sometimes(rng, 0.05 * wild, 0.5, 3),
        lobes=log_uniform(rng, 0.01, 0.06 + 0.2 * wild),
        roughness=sometimes(rng, 0.7 * wild, 0, 0.06),
        buds=int(sometimes(rng, 0.3 * wild + 0.05, 1, 14)),
        spikes=int(sometimes(rng, 0.17 * wild, 2, 35)) * (diameter > 30),
        holes=int(sometimes(rng, 0.08, 1, 4)) * (diameter > 60 and not tidy),
        crumbling=sometimes(rng, 0.13 * wild, 0.1, 0.3) * (diameter > 30),
    )
