"""The pictures that are saved with a trained model."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from screening_assets.segmentation.overlay import draw_overlay


def comparison_png(image: np.ndarray, truth: np.ndarray, found: np.ndarray) -> bytes:
    """The lab's outlines on the left, and the model's on the right."""
    buffer = io.BytesIO()
    Image.fromarray(np.hstack([draw_overlay(image, truth), draw_overlay(image, found)])).save(buffer, "png")
    return buffer.getvalue()


def learning_curves_png(history: Sequence[Mapping[str, float]]) -> bytes:
    """Each epoch's loss on the training patches, and on patches of other images."""
    from matplotlib.figure import Figure

    figure = Figure((5, 3.2), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlabel="Step", ylabel="Loss")
    for key, name in (("loss", "Training"), ("validation_loss", "Validation")):
        if key in history[0]:
            axes.plot([epoch["step"] for epoch in history], [epoch[key] for epoch in history], "o-", ms=3, label=name)
    axes.legend(frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
