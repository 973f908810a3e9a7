"""How VGG16-U-Net and its two baselines are trained, after Vaidyanathan et al. 2021."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import cv2
import keras
import numpy as np
from numpy.random import Generator

from screening_assets.segmentation import networks, scaling
from screening_assets.segmentation.fitting import Batch, TrainingRecipe
from screening_assets.segmentation.labelled import Example
from screening_assets.segmentation.losses import foreground_loss
from screening_assets.segmentation.patches import cut, placement
from screening_assets.segmentation.targets import without_contacts

_PATCH_PX = 128
_PATCHES_PER_IMAGE = 200
_ON_EDGE = 0.6
_RATE = 5e-4
_MOST_EPOCHS = 30
_PATIENCE = 3
_IMAGES_IN_MEMORY = 48


def paper_recipe(
    architecture: str,
    training: Sequence[Example],
    stopping: Sequence[Example],
    *,
    encoder: Mapping[str, np.ndarray],
    steps: int | None,
    batch_size: int,
) -> TrainingRecipe:
    """Train on random patches until the loss on `stopping` stalls. A given `encoder` is frozen."""
    network = networks.build(architecture)
    networks.assign_weights(network, encoder)
    for layer in network.layers:
        layer.trainable = f"{layer.name}/kernel" not in encoder
    network.compile(keras.optimizers.Adam(_RATE), foreground_loss, jit_compile=False)
    prepared = functools.lru_cache(_IMAGES_IN_MEMORY)(_prepare)

    def batches(rng: Generator, count: int, examples: Sequence[Example]) -> Iterator[Batch]:
        chosen = [examples[index] for index in rng.permutation(len(examples))]
        groups = np.array_split(np.arange(len(chosen)), -(-len(chosen) // _IMAGES_IN_MEMORY))
        for step in range(count):
            indices = rng.choice(groups[step * len(groups) // count], batch_size)
            inputs, truths = zip(*(_patch(rng, *prepared(chosen[index])) for index in indices), strict=True)
            yield np.stack(inputs), np.stack(truths)

    epoch_steps = -(-_PATCHES_PER_IMAGE * len(training) // batch_size)
    steps = steps or _MOST_EPOCHS * epoch_steps
    checks = min(-(-min(steps, epoch_steps) // 20), 16)
    return TrainingRecipe(
        network,
        functools.partial(batches, examples=training),
        list(batches(np.random.default_rng(0), checks, stopping)) if stopping else [],
        steps=steps,
        epoch_steps=epoch_steps,
        rate=lambda done: _RATE,
        patience=_PATIENCE,
    )


def _prepare(example: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The network's input; the foreground, with a channel of ones; and the (x, y) of the outlines' pixels."""
    image, labels = example.for_training()
    # These networks see only foreground, so a gap is all that can keep touching objects apart.
    foreground = without_contacts(labels).astype(np.float32)
    edges = np.argwhere(foreground > cv2.erode(foreground, np.ones((3, 3), np.uint8)))[:, ::-1]
    return scaling.as_imagenet(image), np.dstack([foreground, np.ones_like(foreground)]), edges


def _patch(rng: Generator, image: np.ndarray, truth: np.ndarray, edges: np.ndarray) -> Batch:
    on_edge = len(edges) and rng.random() < _ON_EDGE
    centre = edges[rng.integers(len(edges))] if on_edge else rng.uniform(0, image.shape[1::-1])
    affine = placement(rng, centre, _PATCH_PX, angle=rng.uniform(-np.pi / 2, np.pi / 2))
    return cut(image, affine, _PATCH_PX, cv2.BORDER_REFLECT), cut(truth, affine, _PATCH_PX)
