"""`screening train` and `screening evaluate`: segmentation models for a lab's own images."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from screening_assets.cli.console import print_table, stderr
from screening_assets.cli.query import RawCsv
from screening_assets.cli.segment import ImageAssay
from screening_assets.errors import UsageError


class Architecture(StrEnum):
    small = "small"
    vgg16_unet = "vgg16-unet"
    vgg16_unet_scratch = "vgg16-unet-scratch"
    unet = "unet"


Labelled = Annotated[Path, typer.Argument(help="A folder with images/ and masks/.", show_default=False)]
Steps = Annotated[int | None, typer.Option(min=1, help="Batches to train on. Default: the architecture's recipe.")]
Minutes = Annotated[float | None, typer.Option(min=0.01, help="Shorten training to end within this time.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Patches per batch, for the paper's three networks.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Decides the split, the patches and the first weights.")]
Device = Annotated[str, typer.Option(help="auto, cpu or gpu.")]
ImagenetWeights = Annotated[Path | None, typer.Option(help="VGG16's model.safetensors. Default: download it.")]


def train(
    assay: ImageAssay,
    labelled: Labelled,
    out: Annotated[Path, typer.Option(file_okay=False, help="The model's folder.", show_default=False)],
    architecture: Annotated[
        Architecture, typer.Option(help="small fine-tunes the bundled network.")
    ] = Architecture.small,
    holdout: Annotated[float, typer.Option(min=0, max=0.9, help="The share of images kept for scoring.")] = 0.2,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = 32,
    seed: Seed = 0,
    device: Device = "auto",
    imagenet_weights: ImagenetWeights = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the model that is in the folder.")] = False,
) -> None:
    """Train a segmentation model on labelled images. After an interruption, the same command carries on."""
    import numpy as np

    from screening_assets.segmentation.labelled import find_examples, hold_out
    from screening_assets.segmentation.model import CARD_FILE
    from screening_assets.segmentation.progress import progress_bar
    from screening_assets.segmentation.training import TrainingOptions, train_model

    if (out / CARD_FILE).exists() and not force:
        raise UsageError(f"{out} already holds a model. Choose another --out, or replace it with --force.")
    examples = find_examples(labelled)
    if len({example.image_hash for example in examples}) < 2:
        raise UsageError(
            f"{labelled} has only one labelled image, and a model must be scored on images that it was not trained "
            "on. Label at least two; five to ten is a good start."
        )
    training, held_out = hold_out(examples, holdout, np.random.default_rng(seed))
    options = TrainingOptions(
        architecture=architecture.value,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        seed=seed,
        device=device,
        imagenet_weights=imagenet_weights,
    )
    stderr.print(f"Images: {len(training)} to train on, {len(held_out)} held out.")
    with progress_bar() as progress:
        card = train_model(assay.value, training, held_out, out, options=options, progress=progress)
    if card.scores:
        print("Held-out images: " + ", ".join(f"{name} {value:.3f}" for name, value in card.scores["mean"].items()))
    print(f"Model: {out}")


def evaluate(
    assay: ImageAssay,
    labelled: Labelled,
    model: Annotated[
        list[str] | None, typer.Option(help="A model's folder, or bundled (the default). May be repeated.")
    ] = None,
    architecture: Annotated[
        list[Architecture] | None, typer.Option(help="Cross-validate this architecture. May be repeated.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, help="Repeats of the cross-validation. The paper made 10.")] = 2,
    csv: Annotated[bool, typer.Option("--csv", help="Print the scores of each image as CSV.")] = False,
    raw: RawCsv = False,
    steps: Steps = None,
    minutes: Minutes = None,
    batch_size: BatchSize = 32,
    seed: Seed = 0,
    device: Device = "auto",
    imagenet_weights: ImagenetWeights = None,
) -> None:
    """Score models on labelled images, or compare architectures by cross-validation."""
    from screening_assets.segmentation import bundled_model
    from screening_assets.segmentation.evaluation import compare_models, cross_validate, score_models
    from screening_assets.segmentation.labelled import find_examples
    from screening_assets.segmentation.progress import progress_bar
    from screening_assets.segmentation.scores import METRICS
    from screening_assets.segmentation.training import TrainingOptions
    from screening_assets.study.csv_file import print_csv

    if model and architecture:
        raise UsageError("Give --model to score trained models, or --architecture to cross-validate, but not both.")
    examples = find_examples(labelled)
    with progress_bar() as progress:
        if architecture:
            options = TrainingOptions(
                steps=steps,
                minutes=minutes,
                batch_size=batch_size,
                seed=seed,
                device=device,
                imagenet_weights=imagenet_weights,
            )
            names: list[Any] = [choice.value for choice in dict.fromkeys(architecture)]
            scores = fair = cross_validate(
                assay.value, names, examples, folds=folds, repeats=repeats, options=options, progress=progress
            )
        else:
            folders = {name: bundled_model(assay) if name == "bundled" else Path(name) for name in model or ["bundled"]}
            scores = score_models(assay.value, folders, examples, device=device, progress=progress)
            fair = scores[~scores["trained_on"]]
    if csv or raw:
        print_csv(scores, raw=raw)
        return
    print_table(scores, digits=3)
    if len(fair) < len(scores):
        stderr.print("Images that a model was trained on are left out of its means and comparisons.")
    if len(fair):
        by_model = fair.groupby("model", sort=False)
        print()
        print_table(by_model[list(METRICS)].mean().assign(images=by_model["file"].nunique()).reset_index(), digits=3)
        if len(pairs := compare_models(fair, metric="dice" if assay == "spheroid" else "f1")):
            print()
            print_table(pairs, digits=3)
