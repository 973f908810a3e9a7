"""Training a model on a lab's labelled images."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from screening_assets import __version__, atomic, own_files
from screening_assets.errors import UsageError
from screening_assets.parallel import map_in_threads
from screening_assets.segmentation import imagenet, model
from screening_assets.segmentation.devices import choose_device, on_device
from screening_assets.segmentation.fitting import TrainingRecipe, fit
from screening_assets.segmentation.labelled import Example, hold_out
from screening_assets.segmentation.pictures import comparison_png, learning_curves_png
from screening_assets.segmentation.progress import Progress
from screening_assets.segmentation.scores import METRICS, score_masks
from screening_assets.segmentation.segmenter import Segmenter

FINE_TUNING_STEPS = 1000
_OVERLAYS, _CURVES = "overlays", "learning_curves.png"


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """`steps` and `minutes` each limit training; by default it is as long as the architecture's recipe says.

    `batch_size` is for the paper's networks, and `imagenet_weights` for VGG16-U-Net.
    """

    architecture: model.Architecture = "small"
    steps: int | None = None
    minutes: float | None = None
    batch_size: int = 32
    seed: int = 0
    device: str = "auto"
    imagenet_weights: Path | None = None


def check_ready(training: Sequence[Example], options: TrainingOptions) -> dict[str, np.ndarray]:
    """Raise whatever would stop this training. Returns the pretrained encoder, for an architecture that has one."""
    if not any(example.has_objects for example in training):
        raise UsageError("No image left for training has an object in its mask. Label more images.")
    choose_device(options.device)
    if options.architecture != "vgg16-unet":
        return {}
    return imagenet.encoder_weights(options.imagenet_weights or imagenet.download())


def train_model(
    assay: model.Assay,
    training: Sequence[Example],
    held_out: Sequence[Example],
    out: Path,
    *,
    options: TrainingOptions,
    progress: Progress = lambda what, done: None,
) -> model.Card:
    """Train on `training`, score on `held_out`, and write the model, its curves and its overlays to `out`.

    The held-out images affect nothing in the weights. An interrupted call is resumed by the same call.
    """
    encoder = check_ready(training, options)
    written = _files(out, [example.name for example in held_out]) | {out / model.CHECKPOINT_FILE}
    with own_files.writing(out, sorted(written - _files_of_model(out))):
        return _train(assay, training, held_out, out, options, encoder, progress)


def _files(out: Path, held_out: Sequence[str]) -> set[Path]:
    overlays = (f"{_OVERLAYS}/{name}.png" for name in held_out)
    return {out / name for name in (model.WEIGHTS_FILE, model.CARD_FILE, _CURVES, *overlays)}


def _files_of_model(out: Path) -> set[Path]:
    """The files of the model that is in a folder, if there is one: its card vouches that training wrote them."""
    try:
        return _files(out, model.read_card(out).data.get("held_out", []))
    except UsageError:
        return set()


def _train(
    assay: model.Assay,
    training: Sequence[Example],
    held_out: Sequence[Example],
    out: Path,
    options: TrainingOptions,
    encoder: dict[str, np.ndarray],
    progress: Progress,
) -> model.Card:
    device = choose_device(options.device)
    settings = {key: value for key, value in asdict(options).items() if key != "imagenet_weights"}
    data = {
        "trained_on": {example.name: example.image_hash for example in training},
        "held_out": [example.name for example in held_out],
    }
    identity = repr((__version__, assay, settings, [(e.image_hash, e.mask_hash) for e in training], data))
    checkpoint = out / model.CHECKPOINT_FILE
    with on_device(device, seed=options.seed):
        from screening_assets.segmentation.networks import named_weights

        recipe = _recipe(assay, training, held_out, options, encoder)
        history = fit(
            recipe,
            seed=options.seed,
            minutes=options.minutes,
            checkpoint=checkpoint,
            identity=identity,
            progress=progress,
        )
    weights = named_weights(recipe.network)

    if options.architecture == "small":
        data["started_from"] = {"bundled": model.read_card(model.bundled_model(assay)).data.get("credits", [])}
    elif encoder:
        data["started_from"] = {"imagenet": imagenet.REPOSITORY}
    settings |= {"device": device, "version": __version__, "epochs": history}
    card = model.Card(assay=assay, architecture=options.architecture, data=data, settings=settings)
    with tempfile.TemporaryDirectory() as draft:
        model.write_weights(Path(draft), weights)
        model.write_card(Path(draft), card)
        scores = _score(Segmenter(Path(draft), device=device), held_out, out / _OVERLAYS, progress)
    card = card.model_copy(update={"scores": scores})
    atomic.write_bytes(out / _CURVES, learning_curves_png(history))
    model.write_weights(out, weights)
    model.write_card(out, card)
    checkpoint.unlink()
    return card


def _recipe(
    assay: str,
    training: Sequence[Example],
    held_out: Sequence[Example],
    options: TrainingOptions,
    encoder: dict[str, np.ndarray],
) -> TrainingRecipe:
    from screening_assets.segmentation.paper_recipe import paper_recipe
    from screening_assets.segmentation.small_recipe import small_recipe

    if options.architecture == "small":
        start = model.read_weights(model.bundled_model(assay))
        steps = options.steps or FINE_TUNING_STEPS
        # Some simulation stays in, so that empty frames, rims and scale bars are not forgotten.
        return small_recipe(
            assay, training, held_out, start=start, steps=steps, rate=0.0015, simulated_share=0.1, distortion=0.15
        )
    # Stopping early is a choice made on data, so it gets images of its own and not the held-out ones.
    fitted, stopping = hold_out(training, 0.1 if len(training) > 3 else 0, np.random.default_rng(options.seed))
    return paper_recipe(
        options.architecture, fitted, stopping, encoder=encoder, steps=options.steps, batch_size=options.batch_size
    )


def _score(segmenter: Segmenter, examples: Sequence[Example], overlays: Path, progress: Progress) -> dict[str, Any]:
    started = count()

    def score(example: Example) -> tuple[str, dict[str, float]]:
        progress("Scoring the held-out images", next(started) / len(examples))
        image, truth = example.read()
        found = segmenter.segment(image)
        atomic.write_bytes(overlays / f"{example.name}.png", comparison_png(image, truth, found))
        return example.name, score_masks(truth, found)

    images = dict(map_in_threads(score, examples))
    if not images:
        return {}
    return {"mean": {name: float(np.mean([s[name] for s in images.values()])) for name in METRICS}, "images": images}
