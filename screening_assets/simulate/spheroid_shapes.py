"""The outlines of simulated spheroids: round, lobed, budding, drawn out, invasive or falling apart."""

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
    waist: float = 0.0,
    bend: float = 0.0,
    strands: int = 0,
) -> np.ndarray:
    """One connected shape, as a boolean array cropped to it.

    `lobes` and `roughness` are shares of the radius. `waist` is how much the width varies along the long axis, and
    `bend` curves that axis. `spikes` are straight and pointed; `strands` are the winding files of invading cells.
    """
    radius = diameter_px / 2
    angle = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    orders = np.arange(2, 40)
    amplitudes = rng.normal(size=len(orders)) * (lobes * (2 / orders) ** 1.5 + roughness / np.sqrt(orders))
    reach = radius * np.exp(amplitudes @ np.cos(orders[:, None] * angle + rng.uniform(0, 7, (len(orders), 1))))
    heading = np.exp(1j * rng.uniform(0, np.pi))
    along, across = reach * np.cos(angle) * elongation**0.5, reach * np.sin(angle) / elongation**0.5
    position = along / np.abs(along).max()
    if waist:
        swell = np.cos(position * rng.uniform(1.5, 3 + elongation) + rng.uniform(0, 7))
        across = across * (1 + waist * swell) * (0.85 + position**2)
    outline = (along + 1j * (across + bend * along * position)) * heading
    half = int(np.abs(outline).max() * (2.2 if strands else 1.7 if spikes or buds else 1)) + 3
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
    for base in rng.choice(outline, strands):
        steps = np.exp(1j * (np.angle(base) + np.cumsum(rng.normal(0, 0.2, 6)))) * radius * rng.uniform(0.04, 0.2)
        path, width = points(0.9 * base + np.r_[0, np.cumsum(steps)]), radius * log_uniform(rng, 0.03, 0.13)
        for end, taper in ((3, 1.0), (5, 0.7), (7, 0.4)):
            cv2.polylines(canvas, [path[:end]], False, 1, max(1, round(width * taper)))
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


def invasive_shape(rng: Generator, diameter: float) -> np.ndarray:
    """A round body with many thin spikes or strands."""
    count, pointed = int(log_uniform(rng, 6, 60)), rng.choice([0, 0.5, 1])
    spikes, strands = int(count * pointed), int(count * (1 - pointed))
    return spheroid_shape(rng, diameter, lobes=log_uniform(rng, 0.01, 0.1), spikes=spikes, strands=strands)


def random_shape(rng: Generator, diameter: float, *, tidy: bool) -> np.ndarray:
    """Any shape that a spheroid takes. `tidy` ones are mostly round, as organoids in a gel are."""
    wild = 0.35 if tidy else 1.0
    if rng.random() < 0.07:
        return spheroid_shape(rng, diameter, lobes=0, roughness=0)
    if rng.random() < (0.04 if tidy else 0.16):
        elongation, waist, bend = rng.uniform(1.7, 5.5), rng.uniform(0.05, 0.4), rng.normal(0, 0.3)
        lobes, buds = log_uniform(rng, 0.01, 0.1), int(sometimes(rng, 0.3, 1, 8))
        return spheroid_shape(
            rng,
            0.75 * diameter,
            lobes=lobes,
            roughness=rng.uniform(0, 0.03),
            buds=buds,
            elongation=elongation,
            waist=waist,
            bend=bend,
        )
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
