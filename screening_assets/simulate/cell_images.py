"""Simulated label-free micrographs of adherent cells, with their true outlines.

`render_cells` turns a label image (see `cell_shapes.arrange_cells`) into the cells' optical thickness, and that into
an image. `random_scene` draws the cell type, the crowding and the optics at random, for training.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from screening_assets.simulate import optics
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells
from screening_assets.simulate.optics import blur, log_uniform, sometimes, texture

_KINDS = {
    "epithelial": 0.27,
    "sheet": 0.17,
    "fibroblast": 0.16,
    "neuronal": 0.19,
    "spindle": 0.13,
    "round": 0.04,
    "none": 0.04,
}
"""How often each kind of culture is drawn."""


@dataclass(frozen=True)
class Look:
    """What cells are made of, in units of optical thickness, and how the microscope shows it.

    Phase contrast shows thickness less its local mean over `halo_px`, which gives both halo and shade-off. `relief`
    mixes in DIC, `defocus` brightfield, and `opacity` a stain or, if negative, a quantitative phase image. `fibrils`
    are lines within a cell, and `variety` is how much neighbours differ in depth. The defaults are ordinary phase
    contrast.
    """

    lamella: float = 0.25
    dome: float = 0.6
    edge_px: float = 2.0
    ruffles: float = 0.15
    junctions: float = 0.3
    nucleus: float = -0.1
    nucleus_size: float = 0.42
    envelope: float = 0.1
    nucleoli: float = 0.5
    granules: float = 0.25
    vacuoles: float = 0.0
    grain: float = 0.06
    grain_px: float = 1.6
    phase: float = 1.0
    halo_px: float = 5.0
    glare: float = 0.5
    relief: float = 0.0
    defocus: float = 0.0
    opacity: float = 0.0
    fibrils: float = 0.0
    variety: float = 0.0
    junction_px: float = 0.0


def render_cells(
    labels: np.ndarray, *, rng: Generator, look: Look | None = None, granularity: np.ndarray | None = None
) -> np.ndarray:
    """A float32 image, from 0 to 1, of the cells in a label image. `granularity[i]` scales label i + 1's texture."""
    look, count = look or Look(), int(labels.max())
    grainy = np.r_[0, np.ones(count) if granularity is None else granularity[:count]]
    thickness = _thickness(rng, labels, look, np.zeros(count + 1, bool), grainy)
    light = 0.8 * _contrast(rng, thickness, look) + 0.03 * texture(rng, labels.shape, max(labels.shape) / 2)
    return np.clip(0.45 * np.exp(blur(light, 0.6)) + 0.006 * texture(rng, labels.shape, 1), 0, 1)


def random_scene(rng: Generator, side_px: int = 208) -> tuple[np.ndarray, np.ndarray]:
    """A random image and its labels. Most cells are near the network's working size; the rest teach it to tell size."""
    shape = (side_px, side_px)
    diameter = 34 * rng.lognormal(0, 0.22) if rng.random() < 0.7 else log_uniform(rng, 13, 100)
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    in_sheet, kind = kind == "sheet", "epithelial" if kind == "sheet" else kind
    cover = (
        log_uniform(rng, 0.1, 0.5)
        if rng.random() < (0.75 if kind == "spindle" else 0.35) or kind == "round"
        else rng.uniform(0.4, 1.5)
    )
    cover = 1.6 if in_sheet else cover
    count = min(220, 1 + int(cover * (side_px / diameter) ** 2 * 1.4)) * (kind != "none")
    rounded = rng.random(count) < (0.9 if kind == "round" else log_uniform(rng, 0.01, 0.2))
    spread = rng.uniform(0.12, 0.38)
    # Cells that press on each other end up smaller than they would be alone.
    swell, tension = 1.2 if kind == "epithelial" else 1.05, rng.uniform(0.2, 1.2)
    cells = [_random_cell(rng, kind, diameter * swell * rng.lognormal(0, spread), ball, tension) for ball in rounded]
    spacing = rng.uniform(0.5, 0.75) if kind == "epithelial" else rng.uniform(0.45, 0.95)
    clumping = rng.uniform(0.6, 0.97) if kind == "epithelial" else rng.uniform(0, 0.9)
    labels = arrange_cells(rng, shape, cells, spacing=spacing, clumping=clumping, alignment=rng.uniform(0, 0.9))
    if in_sheet:
        labels = _spread(labels, texture(rng, shape, 2 * diameter) < rng.uniform(1, 3))
    elif kind == "epithelial" and rng.random() < 0.7:
        # A colony has one smooth edge, with no notch to show where its cells meet.
        labels = _spread(labels, blur((labels > 0).astype(np.float32), diameter * rng.uniform(0.1, 0.25)) > 0.45)
    labels = _crumple(rng, labels, diameter)

    look = _random_look(rng, kind, diameter)
    thickness = _thickness(rng, labels, look, np.r_[False, rounded], rng.lognormal(0, 0.35, count + 1))
    light = _contrast(rng, thickness + _debris(rng, shape, diameter), look)
    if look.glare and rng.random() < 0.75:
        # A cell that is rounding up acts as a lens, and shines, most of all just inside its edge.
        lens = np.clip(2 * (thickness - rng.uniform(1.0, 1.6)), 0, 1)
        lens = blur(lens - rng.uniform(0.3, 1) * blur(lens, diameter / 8), diameter / 30)
        light += rng.uniform(2, 6) * np.maximum(lens, 0)
    # People draw a cell's outline around its edge, not through it, and the labelled images must agree with these.
    labels = _spread(
        labels, cv2.dilate((labels > 0).view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
    )
    if rng.random() < 0.2:
        light += optics.grainy_ground(rng, shape) * log_uniform(rng, 0.005, 0.04)
    light *= log_uniform(rng, 0.4, 1.0) if look.phase > 0.5 else log_uniform(rng, 0.2, 0.9)
    if rng.random() < (0.55 if look.lamella < 0.3 else 0.15):
        # Plate imagers flatten and sharpen their frames, which leaves little but edges and organelles.
        image = 1 + 0.9 * np.tanh(1.5 * (light - blur(light, max(1, diameter * log_uniform(rng, 0.03, 0.15)))))
    else:
        image = np.exp(np.clip(light, -2, 0.9) + 0.3 * optics.uneven_light(rng, shape))
    if rng.random() < 0.07:
        radius = side_px * rng.uniform(0.6, 3)
        outside = optics.radius_from(shape, side_px / 2, side_px * rng.uniform(0.6, 1) - radius) - radius
        image = np.where(outside > 0, 1, image) * optics.vessel_wall(rng, outside)
        labels[outside > 0] = 0
    image = optics.camera(rng, image, noise=log_uniform(rng, 0.003, 0.025))
    if rng.random() < 0.14:
        optics.burn_in_caption(rng, image, labels)
    return image, labels


def _random_cell(rng: Generator, kind: str, diameter: float, rounded: bool, tension: float) -> Phenotype:
    uniform, integers = rng.uniform, rng.integers
    if rounded:
        size = diameter * (1 if kind == "round" else uniform(0.45, 0.75))
        return Phenotype(size, uniform(1, 1.25), tips=0, irregularity=uniform(0, 0.04))
    if kind == "fibroblast":
        return Phenotype(diameter, log_uniform(rng, 1.1, 5), int(integers(2, 6)), uniform(0.3, 1.4), rng.poisson(0.25))
    if kind == "spindle":
        tips, irregularity = int(rng.choice([2, 2, 2, 3])), uniform(0.03, 0.1)
        return Phenotype(diameter, log_uniform(rng, 3, 12), tips, uniform(0.1, 0.9), rng.poisson(0.4), irregularity)
    if kind == "neuronal":
        return Phenotype(
            diameter, log_uniform(rng, 1.2, 6), int(rng.choice([2, 2, 3, 4])), uniform(0.4, 1.5), rng.poisson(1), 0.07
        )
    return Phenotype(
        diameter,
        1 + rng.exponential(0.2 + 0.4 * tension),
        int(integers(0, 6)),
        tension * uniform(0, 0.6),
        0,
        uniform(0.04, 0.11),
    )


def _spread(labels: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Give each pixel of `region` to the nearest cell."""
    if not labels.any():
        return labels
    outside = (labels == 0).view(np.uint8)
    nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return np.where(region, labels[labels > 0][nearest - 1], labels)


def _debris(rng: Generator, shape: tuple[int, int], diameter: float) -> np.ndarray:
    """The optical thickness of what is no cell: specks, lint, ragged clumps, and things afloat above the focus."""
    debris = np.zeros(shape, np.float32)
    for _ in range(rng.integers(0, 3)):
        places = rng.uniform(0, shape, (int(log_uniform(rng, 2, 200) * min(1, 28 / diameter)), 2))
        debris -= rng.uniform(0.2, 1.2) * optics.specks(rng, shape, places, diameter * log_uniform(rng, 0.02, 0.08))
    if rng.random() < 0.1:
        debris += rng.uniform(-0.6, 0.8) * optics.fibres(rng, shape)
    if rng.random() < 0.3:
        seeds = np.repeat(rng.uniform(0, shape, (rng.integers(1, 5), 2)), 14, axis=0)
        places = seeds + rng.normal(0, diameter * rng.uniform(0.03, 0.2, 2), seeds.shape)
        clumps = optics.specks(rng, shape, places, diameter * rng.uniform(0.04, 0.1))
        debris -= rng.uniform(0.4, 1.5) * blur(clumps, log_uniform(rng, 0.3, 3))
    return debris


def _crumple(rng: Generator, labels: np.ndarray, diameter: float) -> np.ndarray:
    rows, columns = np.indices(labels.shape, dtype=np.float32)
    size, grain = diameter * log_uniform(rng, 0.003, 0.028), diameter * rng.uniform(0.2, 0.4)
    x, y = (axis + size * texture(rng, labels.shape, grain) for axis in (columns, rows))
    return cv2.remap(labels.astype(np.float32), x, y, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE).astype(np.int32)


def _random_look(rng: Generator, kind: str, diameter: float) -> Look:
    uniform, zoom = rng.uniform, diameter / 32
    flat = kind != "neuronal" and rng.random() < 0.65
    grain = log_uniform(rng, 0.025, 0.2)
    look = Look(
        lamella=log_uniform(rng, 0.025, 0.3),
        dome=log_uniform(rng, 0.06, 0.5) if flat else uniform(0.4, 1.5),
        edge_px=zoom * log_uniform(rng, 1, 7),
        ruffles=log_uniform(rng, 0.02, 0.45),
        junctions=(0.06 + grain) * log_uniform(rng, 0.25, 3) * (1 if rng.random() < 0.72 else -0.7),
        nucleus=uniform(-0.25, 0.12),
        nucleus_size=uniform(0.35, 0.62),
        envelope=(0.05 + grain) * sometimes(rng, 0.75, -1.2, 1.5),
        nucleoli=(0.1 + grain) * sometimes(rng, 0.92, 1.5, 5),
        granules=grain * log_uniform(rng, 1.5, 7),
        vacuoles=grain * sometimes(rng, 0.4, 0, 5),
        grain=grain,
        grain_px=max(1, zoom * uniform(1, 2.2)),
        halo_px=max(0.9, zoom * log_uniform(rng, 1.1, 8)),
        glare=sometimes(rng, 0.7, 0, 1.5),
        defocus=sometimes(rng, 0.3, -0.5, 1),
        fibrils=grain * sometimes(rng, 0.5, -1, 1.8),
        variety=sometimes(rng, 0.5, 0, 0.4),
        junction_px=zoom * sometimes(rng, 0.3, 0.5, 1.5),
    )
    optic = rng.random() * (0.55 if kind == "spindle" else 1)
    if optic < 0.11:
        return replace(look, phase=uniform(0, 0.2), relief=uniform(1.5, 3.5), glare=0.0, defocus=0.0)
    if optic < 0.26:
        # In brightfield a thin cell all but vanishes, and the lamp is seldom on the axis.
        defocus, relief = uniform(0.8, 2.5) * int(rng.choice([-1, 1])), sometimes(rng, 0.5, 0, 1)
        bright = replace(look, phase=uniform(0, 0.2), glare=0.0, defocus=defocus, relief=relief)
        return replace(bright, opacity=sometimes(rng, 0.5, 0, 0.25), lamella=log_uniform(rng, 0.06, 0.6))
    if optic < 0.3:
        return replace(look, phase=uniform(0, 0.3), glare=0.0, opacity=uniform(0.3, 1) * int(rng.choice([-1, -1, 1])))
    if rng.random() < {"neuronal": 0.7, "epithelial": 0.1}.get(kind, 0.3):
        # Plump cells under a classic phase ring: dark, in a wide halo, and shining where they are thickest.
        plump = replace(look, lamella=uniform(0.3, 0.7), dome=uniform(0.5, 1.8), edge_px=zoom * uniform(1.5, 4))
        return replace(plump, halo_px=zoom * uniform(3, 7), glare=uniform(0.5, 1.4), defocus=0.0, grain=grain / 2)
    return look


def _thickness(rng: Generator, labels: np.ndarray, look: Look, rounded: np.ndarray, grainy: np.ndarray) -> np.ndarray:
    """Optical thickness: a thin sheet, a dome over the nucleus, organelles, and grooves where cells meet."""
    shape, count = labels.shape, len(rounded)

    def each(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32)[labels]

    body, coded, cross = (labels > 0).astype(np.float32), labels.astype(np.float32), np.ones((2, 2), np.uint8)
    border = cv2.dilate(coded, cross) != cv2.erode(coded, cross)
    contact = (border & (cv2.erode(coded, cross) > 0)).astype(np.float32)
    depth = (cv2.distanceTransform(((labels > 0) & ~border).view(np.uint8), cv2.DIST_L2, 3) + 0.5) * body
    depth = np.minimum(depth, max(shape))
    shore = np.minimum(cv2.distanceTransform((labels > 0).view(np.uint8), cv2.DIST_L2, 3), max(shape))
    radii = np.sqrt(np.maximum(np.bincount(labels.ravel(), minlength=count), 1) / np.pi)
    typical = float(np.median(radii[labels[labels > 0]])) if labels.any() else 14.0
    centres, distance = _nuclei(rng, labels, depth, radii * look.nucleus_size)
    nucleus = body * (0.5 - 0.5 * np.tanh((distance - 1) * 8)) * np.minimum(depth / 2, 1)
    patchy = np.maximum(0.8 + 0.7 * texture(rng, shape, typical * 0.7), 0)

    # In a sheet, cells hardly thin out towards each other, and only their nuclei and junctions tell them apart.
    fused = rng.uniform(0, 1) ** 0.5
    rise = fused * np.tanh(shore / look.edge_px) + (1 - fused) * np.tanh(depth / look.edge_px)
    bulk = each(rng.lognormal(0, 0.4, count) * np.clip(typical / radii, 0.5, 2.2))
    thickness = look.lamella * body + look.dome * bulk * rise * (0.35 + 0.65 * np.exp(-((distance / 1.9) ** 2)))
    thickness += look.ruffles * body * np.exp(-shore / 1.5) * np.maximum(texture(rng, shape, typical * 0.4), 0) * 2
    thickness -= look.junctions * 2 * blur(contact, rng.uniform(0.5, 1.0) + look.junction_px) * patchy
    if look.variety:
        thickness += look.lamella * body * each(rng.lognormal(0, look.variety, count) - 1)
    organelles = look.nucleus * nucleus + look.envelope * body * np.exp(-(((distance - 1) * 7) ** 2))

    cytoplasm = each(grainy) * body * (1 - rng.uniform(0.65, 0.95) * nucleus)
    # Organelles crowd around the nucleus, and leave a spread cell's rim almost clear.
    inner = np.exp(-((distance / rng.uniform(1.4, 2.7)) ** 4)) * np.minimum(depth / rng.uniform(1, 4), 1)
    cytoplasm *= inner + (1 - inner) * rng.uniform(0.1, 0.8)
    organelles += look.grain * cytoplasm * 1.3 * texture(rng, shape, look.grain_px)
    organelles += look.grain * 0.25 * body * texture(rng, shape, 3 * look.grain_px)
    if look.fibrils:
        threads = np.exp(-10 * texture(rng, shape, look.grain_px * rng.uniform(2.5, 5)) ** 2)
        organelles += look.fibrils * cytoplasm * threads * np.clip(texture(rng, shape, 4 * look.grain_px) + 0.5, 0, 1.5)
    for strength, grain in ((look.granules, look.grain_px), (-look.vacuoles, 1.6 * look.grain_px)):
        dots = np.clip(2 * (texture(rng, shape, grain) + inner - rng.uniform(1.3, 2.3)), 0, 1)
        organelles += strength * cytoplasm * dots
    owners = np.repeat(np.arange(1, count), rng.integers(1, rng.integers(3, 6), count - 1))
    sizes = radii[owners] * look.nucleus_size
    places = centres[owners] + rng.normal(0, 0.33, (len(owners), 2)) * sizes[:, None]
    spots = optics.discs(shape, places, sizes * rng.uniform(0.08, 0.24, len(owners)), rng.uniform(0.4, 1, len(owners)))
    thickness += organelles + look.nucleoli * spots * nucleus

    if rounded.any():
        height = np.minimum(depth / each(radii), 1)
        ball = each(rng.uniform(0.8, 3, count)) * np.sqrt(height * (2 - height))
        ball += each(rng.uniform(0.05, 0.4, count)) * texture(rng, shape, 1.5 * look.grain_px)
        thickness = np.where(rounded[labels], ball, thickness)
    return blur(thickness, 0.45)


def _nuclei(rng: Generator, labels: np.ndarray, depth: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each nucleus's (y, x), and every pixel's distance from its own in nuclear radii. It lies along its cell."""
    rows, columns = np.mgrid[: labels.shape[0], : labels.shape[1]]
    weight = (depth**3).ravel()
    total = np.bincount(labels.ravel(), weight, len(radii)) + 1e-9

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels.ravel(), weight * values.ravel(), len(radii)) / total

    centres = np.c_[mean(rows), mean(columns)] + rng.normal(0, 0.25, (len(radii), 2)) * radii[:, None]
    y, x = rows - centres[labels, 0], columns - centres[labels, 1]
    yy, xx, xy = mean(y * y), mean(x * x), mean(x * y)
    yy, xx = yy + 0.3 * (yy + xx) + 1, xx + 0.3 * (yy + xx) + 1
    norm = np.sqrt(yy * xx - xy**2) * (radii * rng.lognormal(0, 0.12, len(radii))) ** 2
    squared = (xx / norm)[labels] * y * y + (yy / norm)[labels] * x * x - 2 * (xy / norm)[labels] * x * y
    return centres, np.sqrt(np.maximum(squared, 0)).astype(np.float32)


def _contrast(rng: Generator, thickness: np.ndarray, look: Look) -> np.ndarray:
    """The log intensity. Beyond a quarter wave phase contrast reverses, so thick cells glare."""
    shift = thickness - rng.uniform(0.85, 1) * blur(thickness, look.halo_px)
    light = look.phase * (look.glare * np.minimum(shift * shift, 2) - np.tanh(shift)) * (1 + 1.5 / look.halo_px)
    if look.relief:
        light += look.relief * optics.slope(thickness, rng.uniform(0, 2 * np.pi))
    if look.defocus:
        light += look.defocus * 2 * (blur(thickness, 1.6) - blur(thickness, 0.8))
    light -= look.opacity * thickness
    # Real halos outshine what this linear model gives them.
    return light + look.phase * look.glare * np.maximum(-shift, 0)
