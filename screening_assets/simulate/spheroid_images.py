"""Simulated micrographs of spheroids and organoids, with their true outlines.

`render_spheroids` draws given shapes under a given `Look`. `random_scene` draws everything at random, as widely as
real microscopes differ, and is all that the bundled network has seen.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from screening_assets.simulate import optics
from screening_assets.simulate.optics import blur, log_uniform, sometimes, texture


@dataclass(frozen=True)
class Look:
    """How a spheroid changes the logarithm of the light. The defaults are an ordinary phase-contrast spheroid."""

    absorption: float = 0.8
    flatness: float = 0.6
    core: float = 0.3
    rim: float = 0.3
    rim_px: float = 1.5
    halo: float = 0.25
    halo_px: float = 3.0
    lumen: float = 0.0
    grain: float = 0.12
    grain_px: float = 3.0
    mottle: float = 0.05
    membranes: float = 0.0
    relief: float = 0.0
    unevenness: float = 0.2
    defocus_px: float = 0.6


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
    _, parts, stats, _ = cv2.connectedComponentsWithStats(canvas)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    left, top, width, height = stats[largest, :4]
    return parts[top : top + height, left : left + width] == largest


def render_spheroids(labels: np.ndarray, *, rng: Generator, look: Look | None = None, debris: int = 20) -> np.ndarray:
    """A float32 image, from 0 to 1, of the shapes in a label image, with `debris` loose particles among them."""
    labels = labels.astype(np.int32)
    light = 0.04 * texture(rng, labels.shape, max(labels.shape) / 2)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            _add(light, _contrast(rng, labels[box] == label, look or Look()), box[0].start, box[1].start, labels[box])
    light += 0.5 * optics.specks(rng, labels.shape, rng.uniform(0, labels.shape, (debris, 2)), 2.0) * (labels == 0)
    return np.clip(0.55 * np.exp(light) + 0.008 * texture(rng, labels.shape, 1), 0, 1)


def random_scene(rng: Generator, side_px: int = 208) -> tuple[np.ndarray, np.ndarray]:
    """A random image and its labels: one spheroid, a scatter of colonies, a field of organoids, or nothing."""
    shape = (side_px, side_px)
    light, labels = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    kind = rng.choice(["single", "colonies", "field", "empty"], p=[0.42, 0.1, 0.42, 0.06])
    family = rng.choice(["dense", "translucent", "phase", "bright", "faint"], p=[0.3, 0.33, 0.2, 0.09, 0.08])
    diameter = log_uniform(rng, 9, 75) if kind == "field" else log_uniform(rng, 16 if rng.random() < 0.3 else 50, 230)
    centre = side_px * rng.normal(0.5, 0.08, 2) + rng.normal(0, max(0, diameter - 130) / 2, 2)
    outside = _vessel(rng, shape, centre, diameter, crowded=kind == "field")
    look = _random_look(rng, family, diameter)

    if kind == "field" or rng.random() < 0.2:
        for _ in range(rng.integers(0, 12)):
            _add_ghost(rng, light, log_uniform(rng, 6, 70), look)
    previous, clumping = centre, sometimes(rng, 0.5, 0, 0.6)
    for number, size in enumerate(_sizes(rng, kind, diameter, side_px), start=1):
        mask = _random_shape(rng, size, tidy=kind == "field")
        if kind == "field" and rng.random() > clumping:
            place = rng.uniform(0, side_px, 2)
        else:
            heading = rng.uniform(0, 2 * np.pi)
            step = (diameter + size) / 2 * rng.uniform(0.8, 1.3 if kind == "field" else 2) * (number > 1)
            place = (previous if kind == "field" else centre) + step * np.array([np.sin(heading), np.cos(heading)])
        previous = place
        top, left = (place - np.array(mask.shape) / 2).astype(int)
        target, source = _overlap(shape, mask.shape, top, left)
        visible = mask[source]
        if not visible.any() or (labels[target][visible] > 0).mean() > 0.25 or outside[target][visible].max() > 0:
            continue
        own = _random_look(rng, family, size) if kind == "field" and rng.random() < 0.4 else look
        own = _vary(rng, own, size, depth_of_field=kind == "field")
        _add(light, _contrast(rng, mask, own), top, left, mask)
        labels[target][visible & (labels[target] == 0)] = number

    strength = 0.25 if family == "faint" else 1.0
    light += strength * _litter(rng, labels, centre, diameter, around=kind != "field") * (outside < 0)
    light += strength * optics.uneven_light(rng, shape)
    image = np.exp(np.clip(light, -5, 2)) * (0.35 if family == "bright" else 1)
    if outside.max() > -20:
        image *= optics.vessel_wall(rng, outside)
    image = optics.camera(rng, image, noise=strength * log_uniform(rng, 0.002, 0.05))
    if rng.random() < 0.2:
        optics.burn_in_caption(rng, image, labels)
    return image, labels


def _sizes(rng: Generator, kind: str, diameter: float, side_px: int) -> list[float]:
    if kind == "field":
        count = int(np.clip(log_uniform(rng, 0.06, 0.7) * (side_px / diameter) ** 2, 2, 36))
        sizes = diameter * rng.lognormal(0, rng.uniform(0.15, 0.6), count)
        return sorted(np.clip(sizes, 8, 150).tolist(), reverse=True)
    others = {"single": rng.poisson(0.25), "colonies": rng.integers(2, 9), "empty": 0}[kind]
    return [diameter] * (kind != "empty") + [max(9, diameter * rng.uniform(0.2, 0.7)) for _ in range(others)]


def _random_shape(rng: Generator, diameter: float, *, tidy: bool) -> np.ndarray:
    wild = 0.35 if tidy else 1.0
    return spheroid_shape(
        rng,
        diameter,
        elongation=1 + rng.exponential(0.1 + 0.15 * wild),
        lobes=log_uniform(rng, 0.01, 0.06 + 0.2 * wild),
        roughness=sometimes(rng, 0.7 * wild, 0, 0.06),
        buds=int(sometimes(rng, 0.3 * wild + 0.05, 1, 14)),
        spikes=int(sometimes(rng, 0.17 * wild, 2, 35)) * (diameter > 30),
        holes=int(sometimes(rng, 0.08, 1, 4)) * (diameter > 60 and not tidy),
    )


def _random_look(rng: Generator, family: str, diameter: float) -> Look:
    uniform = rng.uniform
    look = Look(
        absorption=uniform(0.4, 2.4),
        flatness=log_uniform(rng, 0.2, 2.5),
        core=sometimes(rng, 0.5, -0.3, 1.8),
        rim=sometimes(rng, 0.6, 0, 0.7),
        rim_px=max(0.7, diameter * log_uniform(rng, 0.008, 0.06)),
        halo=sometimes(rng, 0.5, 0, 0.3),
        halo_px=max(1, diameter * log_uniform(rng, 0.015, 0.1)),
        grain=log_uniform(rng, 0.02, 0.25),
        grain_px=max(1, diameter * log_uniform(rng, 0.012, 0.1)),
        mottle=uniform(0, 0.22),
        membranes=sometimes(rng, 0.35, -0.2, 0.5),
        relief=sometimes(rng, 0.2, 0, 1),
        unevenness=uniform(0.05, 0.55),
    )
    if family == "translucent":
        lumen, core = sometimes(rng, 0.5, -0.3, 0.4), sometimes(rng, 0.5, -0.4, 0.6)
        return replace(look, absorption=uniform(-0.15, 0.55), rim=uniform(0.2, 1.2), lumen=lumen, core=core)
    if family == "phase":
        rim, halo = (uniform(-1, -0.3), uniform(-0.4, 0.1)) if rng.random() < 0.5 else (look.rim, uniform(0.3, 0.9))
        lumen, core = sometimes(rng, 0.4, -0.5, 0.5), uniform(-0.3, 0.5)
        return replace(look, absorption=uniform(-0.4, 0.7), rim=rim, halo=halo, lumen=lumen, core=core)
    if family == "bright":
        return replace(look, absorption=uniform(-1.7, -0.5), core=uniform(-0.3, 0.5), rim=uniform(-0.4, 0.2))
    if family == "faint":
        faint = replace(look, absorption=uniform(-0.03, 0.15), rim=look.rim / 5, halo=look.halo / 4, core=0.0)
        return replace(faint, grain=uniform(0.04, 0.12), grain_px=uniform(1, 3), mottle=0.02, relief=0.0)
    return look


def _vary(rng: Generator, look: Look, diameter: float, *, depth_of_field: bool) -> Look:
    """One object's own version of a scene's look."""
    defocus = log_uniform(rng, 0.4, min(2.5, 0.6 + diameter / (25 if depth_of_field else 70)))
    return replace(
        look,
        absorption=look.absorption * rng.uniform(0.6, 1.3),
        rim=look.rim * rng.uniform(0.7, 1.3),
        rim_px=min(look.rim_px, diameter / 10),
        defocus_px=defocus,
    )


def _contrast(rng: Generator, mask: np.ndarray, look: Look) -> np.ndarray:
    """One object's log contrast, on its mask's box with an equal margin on every side."""
    margin = int(2.5 * (look.halo_px + look.defocus_px)) + 2
    inside = cv2.copyMakeBorder(mask.astype(np.uint8), margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    shape, body = inside.shape, inside.astype(np.float32)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    radius = float(depth.max())
    signed = depth - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5) + 0.5 - body
    inward = blur(depth / radius, radius / 10)
    thickness = body * np.maximum(inward * (2 - inward), 1e-4) ** (look.flatness / 2)
    patchy = np.maximum(1 + look.unevenness * texture(rng, shape, radius * 0.8), 0.1)

    light = -look.absorption * (0.2 * body + 0.8 * thickness)
    light -= look.core * body * (0.5 + 0.5 * np.tanh((inward * patchy - rng.uniform(0.3, 0.7)) * rng.uniform(3, 10)))
    light -= look.rim * patchy * np.exp(-(((signed - look.rim_px * 0.8) / look.rim_px) ** 2))
    light += look.halo * patchy * (1 - body) * np.exp(-(((signed + look.halo_px / 2) / look.halo_px) ** 2))
    light += body * (look.grain * texture(rng, shape, look.grain_px) + look.mottle * texture(rng, shape, radius / 3))
    if look.lumen:
        wall = signed - radius * rng.uniform(0.15, 0.45) * patchy**0.5
        light += look.lumen * body * (0.3 + 0.3 * np.tanh(wall) - np.exp(-((wall / look.rim_px) ** 2)))
    if look.membranes:
        light -= look.membranes * body * np.exp(-12 * texture(rng, shape, 2.5 * look.grain_px) ** 2)
    if look.relief:
        light += look.relief * radius**0.5 * optics.slope(blur(thickness, 1), rng.uniform(0, 2 * np.pi))
    return blur(light, look.defocus_px)


def _add_ghost(rng: Generator, light: np.ndarray, diameter: float, look: Look) -> None:
    """An object far out of focus, which cannot be measured and is not labelled: a smudge, a ring or a hot spot."""
    distance = optics.radius_from(light.shape, *rng.uniform(0, light.shape)) / (diameter / 2)
    light += rng.uniform(-0.35, 0.1) * np.exp(-(((distance - rng.uniform(0, 0.8)) / rng.uniform(0.35, 0.7)) ** 2))
    light += sometimes(rng, 0.5, 0, 0.6) * np.exp(-((distance / rng.uniform(0.2, 0.5)) ** 2))
    light += sometimes(rng, 0.5, 0, 0.15) * np.exp(-(((distance - 1.4) / 0.3) ** 2))
    if rng.random() < 0.3:
        mask = _random_shape(rng, diameter, tidy=True)
        far = replace(look, defocus_px=2.5 + diameter * rng.uniform(0.08, 0.2))
        _add(light, 0.6 * _contrast(rng, mask, far), *rng.integers(0, light.shape), mask)


def _litter(rng: Generator, labels: np.ndarray, centre: np.ndarray, diameter: float, *, around: bool) -> np.ndarray:
    """Dirt, lint, the grain of a gel, and the loose cells that lie around a spheroid."""
    shape = labels.shape
    litter = sometimes(rng, 0.2, 0, 0.06) * texture(rng, shape, log_uniform(rng, 1.5, 8))
    for _ in range(rng.integers(0, 3)):
        places = rng.uniform(0, shape, (int(log_uniform(rng, 2, 150)), 2))
        litter += rng.uniform(0.2, 1) * optics.specks(rng, shape, places, log_uniform(rng, 0.6, 3))
    if rng.random() < 0.2:
        litter += rng.uniform(-0.7, 0.3) * optics.fibres(rng, shape)
    if around and rng.random() < 0.5:
        cell_px = max(0.7, diameter * log_uniform(rng, 0.008, 0.05))
        count = int(min(900, log_uniform(rng, 0.01, 0.6) * (diameter / cell_px) ** 2))
        heading = rng.vonmises(rng.uniform(-3, 3), rng.uniform(0, 2), count)
        distance = diameter * (0.48 + rng.exponential(log_uniform(rng, 0.05, 0.5), count))
        places = centre + distance[:, None] * np.c_[np.sin(heading), np.cos(heading)]
        litter += rng.uniform(0.25, 0.8) * optics.specks(rng, shape, places, cell_px)
    return litter * (1 - 0.8 * (labels > 0).astype(np.float32))


def _vessel(rng: Generator, shape: tuple[int, int], centre: np.ndarray, diameter: float, crowded: bool) -> np.ndarray:
    """Each pixel's distance beyond the wall of a round or square vessel. Most frames show no wall."""
    if rng.random() > 0.3:
        return np.full(shape, -1e3, np.float32)
    radius = max(diameter * 0.85, shape[0] * log_uniform(rng, 0.45 if crowded else 0.25, 1.6 if crowded else 0.8))
    y, x = centre + rng.uniform(-0.65, 0.65, 2) * (radius - diameter * 0.7)
    if rng.random() < 0.2:
        rows, columns = np.indices(shape, dtype=np.float32)
        return np.maximum(abs(rows - float(y)), abs(columns - float(x))) - radius
    return optics.radius_from(shape, y, x) - radius


def _overlap(shape: tuple[int, ...], size: tuple[int, ...], top: int, left: int) -> tuple[tuple, tuple]:
    """Where a patch of `size` at (top, left) meets a frame: slices into the frame, and into the patch."""
    spans = [(min(max(a, 0), n), max(min(a + s, n), 0), a) for n, s, a in zip(shape, size, (top, left), strict=True)]
    return tuple(slice(a, b) for a, b, _ in spans), tuple(slice(a - at, b - at) for a, b, at in spans)


def _add(light: np.ndarray, contrast: np.ndarray, top: int, left: int, mask: np.ndarray) -> None:
    margin = (contrast.shape[0] - mask.shape[0]) // 2
    target, source = _overlap(light.shape, contrast.shape, top - margin, left - margin)
    light[target] += contrast[source]
