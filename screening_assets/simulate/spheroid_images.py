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
from screening_assets.simulate.spheroid_shapes import invasive_shape, random_shape

_FAMILIES = {
    "dense": (0.35, 0.14),
    "translucent": (0.14, 0.16),
    "refracting": (0.15, 0.35),
    "cyst": (0.05, 0.2),
    "phase": (0.13, 0.09),
    "bright": (0.06, 0.03),
    "faint": (0.07, 0.02),
    "plain": (0.05, 0.01),
}
"""How often each look is drawn: for a spheroid by itself, and for a field of organoids."""
_IN_GEL = ("dense", "translucent", "cyst", "refracting")


@dataclass(frozen=True)
class Look:
    """How a spheroid changes the logarithm of the light. The defaults are an ordinary phase-contrast spheroid.

    A cyst has a `shell` that darkens towards its edge, the `beads` of single cells along its rim, and `contents`
    shed into its lumen. `sheet` darkens thick and thin parts alike. With `refraction`, the light is instead
    traced through a clear body, of which `lumen` is the hollow share.
    """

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
    fraying: float = 0.0
    defocus_px: float = 0.6
    shell: float = 0.0
    beads: float = 0.0
    contents: float = 0.0
    sheet: float = 0.0
    refraction: float = 0.0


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
    kind = rng.choice(["single", "invasive", "colonies", "field", "empty"], p=[0.3, 0.09, 0.06, 0.45, 0.1])
    family = rng.choice(list(_FAMILIES), p=[shares[int(kind == "field")] for shares in _FAMILIES.values()])
    diameter = log_uniform(rng, 11, 90) if kind == "field" else log_uniform(rng, 16 if rng.random() < 0.3 else 50, 230)
    if kind == "invasive":
        diameter, family = log_uniform(rng, 45, 220), "dense" if family in ("cyst", "faint", "refracting") else family
    centre = side_px * rng.normal(0.5, 0.08, 2) + rng.normal(0, max(0, diameter - 130) / 2, 2)
    outside = _vessel(rng, shape, centre, diameter, crowded=kind == "field")
    look = _random_look(rng, family, diameter)
    if kind == "invasive":
        look = replace(look, fraying=0.0, sheet=sometimes(rng, 0.6, 0, 0.3) * np.sign(look.absorption))
    mixed = kind == "field" and family in _IN_GEL and rng.random() < 0.55

    if kind == "field" or rng.random() < 0.2:
        for _ in range(rng.integers(0, 14)):
            _add_ghost(rng, light, log_uniform(rng, 6, 70), look)
    previous, clumping = centre, sometimes(rng, 0.5, 0, 0.6)
    for number, size in enumerate(_sizes(rng, kind, diameter, side_px), start=1):
        invades = kind == "invasive" and number == 1
        mask = invasive_shape(rng, size) if invades else random_shape(rng, size, tidy=kind == "field")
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
        own = look
        if kind == "field" and rng.random() < 0.4:
            own = _random_look(rng, rng.choice(_IN_GEL) if mixed else family, size)
        own = _vary(rng, own, size, depth_of_field=kind == "field")
        _add(light, _contrast(rng, mask, own), top, left, mask)
        labels[target][visible & (labels[target] == 0)] = number

    if family == "plain" and rng.random() < 0.6:
        return optics.camera(rng, np.exp(light), noise=sometimes(rng, 0.5, 0, 0.03)), labels
    strength = 0.25 if family == "faint" else 1.0
    litter = _litter(rng, labels, centre, diameter, around=kind != "field")
    litter *= 1 - (0.1 if family in ("cyst", "refracting") else 0.8) * (labels > 0).astype(np.float32)
    if rng.random() < (0.5 if family == "cyst" else 0.2):
        litter += optics.grainy_ground(rng, shape) * log_uniform(rng, 0.015, 0.11)
    light += strength * litter * (outside < 0)
    light += strength * optics.uneven_light(rng, shape)
    if rng.random() < (0.5 if family == "bright" else 0.1):
        # A round-bottomed well is a lens, and lights its middle very differently from its sides.
        bowl = optics.radius_from(shape, *centre) / max(diameter, side_px * rng.uniform(0.25, 0.6))
        light += (
            rng.uniform(-1.5, 1.5 if family == "bright" else 0.4) * np.minimum(bowl, 1.3) ** rng.uniform(1.5, 4) / 1.5
        )
        light += rng.uniform(0, 0.12) * np.sin(bowl * rng.uniform(5, 25)) * (bowl > 0.6)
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
    others = {"single": rng.poisson(0.25), "colonies": int(rng.integers(2, 9))}.get(kind, 0)
    return [diameter] * (kind != "empty") + [max(9, diameter * rng.uniform(0.2, 0.7)) for _ in range(others)]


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
    if family == "plain":
        shade = log_uniform(rng, 0.2, 2.5) * (1 if rng.random() < 0.85 else -0.4)
        return Look(absorption=0.0, core=0.0, rim=0.0, halo=0.0, grain=0.0, mottle=0.0, sheet=shade)
    if family == "refracting":
        clear = replace(look, absorption=log_uniform(rng, 0.03, 0.9), contents=sometimes(rng, 0.3, 0.1, 1), halo_px=5.0)
        return replace(clear, refraction=log_uniform(rng, 0.12, 0.7), lumen=sometimes(rng, 0.6, 0.6, 0.95))
    if family == "cyst":
        clear = replace(
            look, absorption=uniform(-0.08, 0.12), core=0.0, mottle=uniform(0, 0.06), relief=look.relief / 4
        )
        wall = replace(clear, rim=log_uniform(rng, 0.13, 0.9), rim_px=log_uniform(rng, 0.6, 1.2 + diameter / 50))
        wall = replace(wall, halo=sometimes(rng, 0.6, 0, 0.6) * wall.rim, halo_px=uniform(1, 3))
        wall = replace(wall, shell=sometimes(rng, 0.7, -0.25, 0.5), beads=uniform(0.05, 0.5))
        inside = {"grain": log_uniform(rng, 0.008, 0.09), "membranes": sometimes(rng, 0.3, 0, 0.12)}
        return replace(wall, contents=sometimes(rng, 0.35, 0.1, 1.2), **inside)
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
    if diameter > 45 and rng.random() < 0.45:
        frayed = replace(look, fraying=uniform(0.06, 0.22), rim=look.rim / 3, halo=0.0, lumen=0.0, membranes=0.0)
        return replace(frayed, grain=uniform(0.02, 0.1), grain_px=uniform(1, 2.2), absorption=uniform(0.4, 2))
    return replace(look, contents=sometimes(rng, 0.25, -0.4, 0.8))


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
    margin = int(2.5 * (look.halo_px + look.defocus_px) + look.fraying * max(mask.shape)) + 2
    inside = cv2.copyMakeBorder(mask.astype(np.uint8), margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    shape, body = inside.shape, inside.astype(np.float32)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    radius = float(depth.max())
    signed = depth - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5) + 0.5 - body
    inward = blur(depth / radius, radius / 10)
    thickness = body * np.maximum(inward * (2 - inward), 1e-4) ** (look.flatness / 2)
    patchy = np.maximum(1 + look.unevenness * texture(rng, shape, radius * 0.8), 0.1)

    if look.refraction:
        return _refracted(rng, look, body, depth) * np.exp(-((np.minimum(signed, 0) / (0.7 * margin)) ** 4))

    light = -look.absorption * (0.2 * body + 0.8 * thickness)
    light -= look.core * body * (0.5 + 0.5 * np.tanh((inward * patchy - rng.uniform(0.3, 0.7)) * rng.uniform(3, 10)))
    rim = look.rim * np.maximum(1 + look.beads * texture(rng, shape, 3), 0) if look.beads else look.rim
    light -= look.sheet * body + look.shell * body * np.exp(-depth / (1 + 0.12 * radius))
    light -= rim * patchy * np.exp(-(((signed - look.rim_px * 0.8) / look.rim_px) ** 2))
    light += look.halo * patchy * (1 - body) * np.exp(-(((signed + look.halo_px / 2) / look.halo_px) ** 2))
    light += body * (look.grain * texture(rng, shape, look.grain_px) + look.mottle * texture(rng, shape, radius / 3))
    if look.lumen:
        wall = signed - radius * rng.uniform(0.15, 0.45) * patchy**0.5
        light += look.lumen * body * (0.3 + 0.3 * np.tanh(wall) - np.exp(-((wall / look.rim_px) ** 2)))
    if look.contents:
        clumps = 0.5 + 0.5 * np.tanh(3 * (texture(rng, shape, radius * rng.uniform(0.4, 1.2)) + inward - 1.1))
        light -= look.contents * body * clumps * (1 + 0.35 * texture(rng, shape, 1.8))
    if look.membranes:
        light -= look.membranes * body * np.exp(-12 * texture(rng, shape, 2.5 * look.grain_px) ** 2)
    if look.relief:
        light += look.relief * radius**0.5 * optics.slope(blur(thickness, 1), rng.uniform(0, 2 * np.pi))
    if look.fraying:
        # Where cells crawl out, the edge is a gradual, grainy slope.
        frayed = 0.5 + 0.5 * np.tanh(2 * texture(rng, shape, 1.5 * radius) + rng.uniform(0, 2.5))
        fringe = np.exp(-((signed / (1.5 * look.fraying * radius)) ** 2))
        light += frayed * np.exp(-((inward / 0.6) ** 2)) * (blur(light, look.fraying * radius) - light)
        light += frayed * fringe * rng.uniform(0.03, 0.14) * texture(rng, shape, look.grain_px)
    return blur(light, look.defocus_px)


def _refracted(rng: Generator, look: Look, body: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The log contrast of a ball of clear cells, solid or hollow, on either side of the focus."""
    shape, radius = body.shape, float(depth.max())
    across = 1 - np.minimum(depth, 0.5 * depth + 0.5 * blur(depth, radius / 5) + 0.5) / radius
    hollow = look.lumen * (1 + 0.1 * look.unevenness * texture(rng, shape, radius * 0.6))
    path = body * (np.sqrt(np.maximum(1 - across**2, 0)) - np.sqrt(np.maximum(hollow**2 - across**2, 0)))
    cells = look.grain * rng.uniform(2, 7) * np.sqrt(np.maximum(path, 0)) * texture(rng, shape, look.grain_px + 1)
    debris = look.contents * body * np.clip(2 * (texture(rng, shape, radius * 0.7) - 2 * across + 0.6), 0, 1)
    phase = blur(look.refraction * min(radius, 25) * path + cells + debris * texture(rng, shape, 2), 0.6)
    defocus = look.defocus_px**2 * rng.uniform(1, 3.5) * int(rng.choice([-1, 1]))
    light = optics.through_lens(phase, look.absorption * path + debris, defocus=defocus, aperture=rng.uniform(0.4, 1.3))
    return light * rng.uniform(0.5, 1)


def _add_ghost(rng: Generator, light: np.ndarray, diameter: float, look: Look) -> None:
    """An object far out of focus, which cannot be measured and is not labelled: a smudge, a ring or a hot spot."""
    distance = optics.radius_from(light.shape, *rng.uniform(0, light.shape)) / (diameter / 2)
    light += rng.uniform(-0.35, 0.1) * np.exp(-(((distance - rng.uniform(0, 0.8)) / rng.uniform(0.35, 0.7)) ** 2))
    light += sometimes(rng, 0.5, 0, 0.6) * np.exp(-((distance / rng.uniform(0.2, 0.5)) ** 2))
    light += sometimes(rng, 0.5, 0, 0.15) * np.exp(-(((distance - 1.4) / 0.3) ** 2))
    if rng.random() < 0.45:
        mask = random_shape(rng, diameter, tidy=True)
        far = replace(look, defocus_px=2 + diameter * rng.uniform(0.07, 0.18))
        top, left = rng.integers(0, light.shape).tolist()
        _add(light, rng.uniform(0.4, 0.9) * _contrast(rng, mask, far), top, left, mask)


def _litter(rng: Generator, labels: np.ndarray, centre: np.ndarray, diameter: float, *, around: bool) -> np.ndarray:
    """Dirt, lint, and the loose cells that lie around a spheroid."""
    shape = labels.shape
    litter = np.zeros(shape, np.float32)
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
    if around and labels.any() and rng.random() < 0.2:
        # Shed cells too small to tell apart make a grainy cloud that thins out with no edge.
        reach = optics.radius_from(shape, *(centre + rng.normal(0, 0.15 * diameter, 2))) / diameter
        cloud = np.exp(-((reach / rng.uniform(0.5, 0.9)) ** 2) + 0.4 * texture(rng, shape, diameter / 3))
        litter += cloud * (rng.uniform(0.08, 0.3) * texture(rng, shape, rng.uniform(1, 2.5)) - rng.uniform(0, 0.25))
    return litter


def _vessel(rng: Generator, shape: tuple[int, int], centre: np.ndarray, diameter: float, crowded: bool) -> np.ndarray:
    """Each pixel's distance beyond the wall of a round or square vessel. Most frames show no wall."""
    if rng.random() > 0.33:
        return np.full(shape, -1e3, np.float32)
    if diameter < 70 and rng.random() < 0.45:
        return optics.radius_from(shape, *(rng.normal(0.5, 0.02, 2) * shape)) - shape[0] * rng.uniform(0.33, 0.52)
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
