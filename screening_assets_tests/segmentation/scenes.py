"""Simulated images with known outlines, for the tests of segmentation."""

import shutil

import numpy as np

from screening_assets.segmentation import bundled_model, load_segmenter
from screening_assets.segmentation.model import read_weights, write_weights
from screening_assets.simulate.cell_images import render_cells
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells
from screening_assets.simulate.spheroid_images import render_spheroids
from screening_assets.simulate.spheroid_shapes import spheroid_shape

ASSAYS = ["spheroid", "cell"]


def segmenter(assay):
    return load_segmenter(bundled_model(assay), device="cpu")


def blind_model(assay, folder):
    """A copy of the bundled model that never sees anything."""
    weights = read_weights(shutil.copytree(bundled_model(assay), folder))
    write_weights(folder, weights | {"head/bias": weights["head/bias"] - 100})
    return folder


def spheroid(diameter, side, look=None, seed=None, **form):
    rng = np.random.default_rng(diameter if seed is None else seed)
    shape = spheroid_shape(rng, diameter, **form)
    labels = np.pad(shape, [((side - n) // 2, side - n - (side - n) // 2) for n in shape.shape]).astype(np.int32)
    return render_spheroids(labels, rng=rng, look=look), labels


def cells(seed=0, side=320):
    rng = np.random.default_rng(seed)
    labels = arrange_cells(rng, (side, side), [Phenotype()] * 50, spacing=0.95, clumping=0.7)
    return render_cells(labels, rng=rng), labels


def sample(assay):
    return spheroid(90, 300) if assay == "spheroid" else cells()
