"""How the small network is trained: on patches of labelled images, mixed with simulated scenes."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from screening_assets.segmentation import cell_search, networks, spheroid_search
from screening_assets.segmentation.fitting import Batch, TrainingRecipe
from screening_assets.segmentation.labelled import Example
from screening_assets.segmentation.losses import object_loss
from screening_assets.segmentation.optimizer import OrthogonalMomentum
from screening_assets.segmentation.patches import Scene, random_patch
from screening_assets.segmentation.small_unet import is_refined
from screening_assets.segmentation.targets import diameters_px
from screening_assets.simulate import cell_images, spheroid_images

_SIMULATORS = {"spheroid": spheroid_images.random_scene, "cell": cell_images.random_scene}
_BATCH_SIZE_AND_SIDE = {"spheroid": (5, 160), "cell": (8, 128)}
_PATCHES_PER_SCENE = {"spheroid": 7, "cell": 9}
_IMAGES_IN_MEMORY = 80
_EPOCH_STEPS = 150


def small_recipe(
    assay: str,
    training: Sequence[Example],
    validation: Sequence[Example],
    *,
    start: Mapping[str, np.ndarray],
    steps: int,
    rate: float,
    simulated_share: float,
    distortion: float,
) -> TrainingRecipe:
    """Train from the weights `start`. `distortion` is how far the labelled images' optics are altered, from 0 to 1."""
    flows = assay == "cell"
    batch_size, side_px = _BATCH_SIZE_AND_SIDE[assay]
    network = networks.small_unet(refined=is_refined(start) or not start)
    networks.assign_weights(network, start)
    optimizer = OrthogonalMomentum(rate, weight_decay=0.03)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    network.compile(optimizer, functools.partial(object_loss, flow_weight=2.0 * flows), jit_compile=False)
    scenes_of = functools.lru_cache(_IMAGES_IN_MEMORY)(functools.partial(_scenes, assay))

    def batches(rng: Generator, count: int, examples: Sequence[Example], share: float) -> Iterator[Batch]:
        made = int(np.ceil(share * count * batch_size / _PATCHES_PER_SCENE[assay]))
        drawn = [_SIMULATORS[assay](rng) for _ in range(made)]
        simulated = [Scene.of(*scene, flows=flows) for scene in drawn]
        if flows:
            # The search must tell the size of cells that are too small to outline.
            simulated += [Scene.of(*scene, flows=True, scale=rng.uniform(0.3, 0.55)) for scene in drawn[: made // 12]]
        chosen = rng.permutation(len(examples))[:_IMAGES_IN_MEMORY]
        labelled = [entry for index in chosen for entry in scenes_of(examples[index])]
        weights = np.array([weight for _, weight in labelled])

        def patch() -> Batch:
            if rng.random() < share:
                return random_patch(rng, simulated[rng.integers(len(simulated))], side_px, distortion=0.25)
            scene, _ = labelled[rng.choice(len(labelled), p=weights / weights.sum())]
            return random_patch(rng, scene, side_px, distortion=distortion)

        for _ in range(count):
            inputs, truths = zip(*(patch() for _ in range(batch_size)), strict=True)
            yield np.stack(inputs), np.stack(truths)

    return TrainingRecipe(
        network,
        functools.partial(batches, examples=training, share=simulated_share),
        list(batches(np.random.default_rng(0), 8, validation, 0)) if validation else [],
        steps=steps,
        epoch_steps=min(_EPOCH_STEPS, -(-steps // 4)),
        rate=lambda done: rate * min(0.1 + 50 * done, 1, 0.02 + (1 - done) / 0.7),
    )


def _scenes(assay: str, example: Example) -> list[tuple[Scene, float]]:
    """An image at the scale at which it will be segmented, and at those that the search passes on its way there.

    Each scene comes with its weight in the draw, which grows with the number of objects to learn from.
    """
    image, labels = example.for_training()
    diameters = diameters_px(labels)
    diameters = diameters[diameters > 0]
    search = cell_search if assay == "cell" else spheroid_search
    first = search.first_scale(image.shape)
    working = search.working_scale(image.shape, diameters) if len(diameters) else min(1.0, 2.6 * first)
    other = 0.55 * working if assay == "cell" else spheroid_search.outline_scale(working, diameters.max(initial=1))
    shares = ((working, 0.72), (first, 0.16), (other, 0.12))
    weight = (2 + len(diameters)) ** 0.8
    return [(Scene.of(image, labels, flows=assay == "cell", scale=scale), weight * share) for scale, share in shares]
