"""Trains a bundled network: `python -m screening_assets.segmentation.pretraining --help`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from screening_assets.segmentation import model
from screening_assets.segmentation.devices import choose_device, on_device
from screening_assets.segmentation.fitting import fit, progress_bar
from screening_assets.segmentation.labelled import find_examples, hold_out


def pretrain(
    assay: str,
    out: Path,
    steps: Annotated[int, typer.Option(min=1)],
    labelled: Annotated[list[Path] | None, typer.Option(help="Labelled folders to mix with the simulation.")] = None,
    credit: Annotated[list[str] | None, typer.Option(help="Their authors and terms, for the card.")] = None,
    start: Annotated[Path | None, typer.Option(help="A model to continue from. Default: random weights.")] = None,
    rate: float = 0.004,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Train the small network on simulated images, and write it to OUT."""
    examples = [example for folder in labelled or [] for example in find_examples(folder)]
    training, held = hold_out(examples, 0.08, np.random.default_rng(0)) if examples else ([], [])
    share = 0.65 if examples else 1.0
    stage = {"steps": steps, "rate": rate, "seed": seed, "simulated_share": share}
    card = model.Card.model_validate(
        {
            "assay": assay,
            "architecture": "small",
            "data": {
                "simulator": f"{assay}_images",
                "credits": credit or [],
                "held_out": [e.name for e in held],
                "trained_on": {e.name: e.image_hash for e in training},
            },
            "settings": {"stages": [*(model.read_card(start).settings.get("stages", []) if start else []), stage]},
        }
    )
    with on_device(choose_device(device), seed=seed):
        from screening_assets.segmentation.networks import named_weights
        from screening_assets.segmentation.small_recipe import small_recipe

        weights = model.read_weights(start) if start else {}
        recipe = small_recipe(
            assay, training, held, start=weights, steps=steps, rate=rate, simulated_share=share, distortion=1.0
        )
        checkpoint = out / model.CHECKPOINT_FILE
        with progress_bar() as progress:
            fit(recipe, seed=seed, minutes=None, checkpoint=checkpoint, identity=repr(card), progress=progress)
    model.write_weights(out, named_weights(recipe.network))
    model.write_card(out, card)
    checkpoint.unlink()


if __name__ == "__main__":
    typer.run(pretrain)
