"""Trains a bundled network: `python -m screening_assets.segmentation.pretraining --help`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from screening_assets.segmentation import model
from screening_assets.segmentation.devices import choose_device, on_device
from screening_assets.segmentation.fitting import fit
from screening_assets.segmentation.labelled import find_examples, hold_out
from screening_assets.segmentation.progress import progress_bar


def pretrain(
    assay: str,
    out: Path,
    steps: Annotated[int, typer.Option(min=1)],
    labelled: Annotated[list[Path] | None, typer.Option(help="Labelled folders to mix with the simulation.")] = None,
    credit: Annotated[list[str] | None, typer.Option(help="Their authors and terms, for the card.")] = None,
    start: Annotated[Path | None, typer.Option(help="A model to continue from. Default: random weights.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Shorten training to end within this time.")] = None,
    rate: float = 0.004,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Train the small network on simulated images, and write it to OUT."""
    examples = [example for folder in labelled or [] for example in find_examples(folder)]
    training, held = hold_out(examples, 0.08, np.random.default_rng(0)) if examples else ([], [])
    share = 0.45 if examples else 1.0
    stage = {"steps": steps, "rate": rate, "seed": seed, "simulated_share": share}
    data = {
        "simulator": f"screening_assets.simulate.{assay}_images",
        "credits": credit or [],
        "trained_on": {example.name: example.image_hash for example in training},
        "held_out": [example.name for example in held],
    }
    card = model.Card.model_validate({"assay": assay, "architecture": "small", "data": data})
    earlier = model.read_card(start).settings.get("stages", []) if start else []
    with on_device(choose_device(device), seed=seed):
        from screening_assets.segmentation.networks import named_weights
        from screening_assets.segmentation.small_recipe import small_recipe

        weights = model.read_weights(start) if start else {}
        recipe = small_recipe(
            assay, training, held, start=weights, steps=steps, rate=rate, simulated_share=share, distortion=0.5
        )
        checkpoint, identity = out / model.CHECKPOINT_FILE, repr((card, earlier, stage, minutes))
        with progress_bar() as progress:
            history = fit(
                recipe, seed=seed, minutes=minutes, checkpoint=checkpoint, identity=identity, progress=progress
            )
    model.write_weights(out, named_weights(recipe.network))
    stages = [*earlier, stage | {"steps": history[-1]["step"]}]
    model.write_card(out, card.model_copy(update={"settings": {"stages": stages}}))
    checkpoint.unlink()


if __name__ == "__main__":
    typer.run(pretrain)
