"""Segmentation scores on the public data in SCREENING_TEST_DATA.

With no argument, the bundled networks. `spheroid`, `cell` or `vgg16-unet` trains on one half of a set's images, for
the minutes given next (default 5), and scores the other half.
"""

import os
import sys
import tempfile
from pathlib import Path

from screening_assets.segmentation import bundled_model
from screening_assets.segmentation.evaluation import score_models
from screening_assets.segmentation.labelled import find_examples
from screening_assets.segmentation.training import TrainingOptions, train_model

_BUNDLED = (
    ("spheroid", "organoid_id", "dice", 0.87),
    ("cell", "usiigaci/test", "f1", 0.75),
    ("cell", "bbbc030/test", "f1", 0.90),
    ("cell", "livecell", "f1", 0.70),
)
_TRAINED = {
    "spheroid": ("spheroid", "organoid_id", "small", "Dice 0.87"),
    "cell": ("cell", "livecell", "small", "F1 0.60"),
    "vgg16-unet": ("spheroid", "organoid_id", "vgg16-unet", "at most 0.01 above the small network's Dice"),
}


def _bundled(data: Path) -> None:
    for assay, name, metric, target in _BUNDLED:
        scores = score_models(assay, {"bundled": bundled_model(assay)}, find_examples(data / assay / name))
        means = scores[["dice", "edge_dice", "iou", "f1"]].mean().round(3).to_dict()
        print(f"{name}: {means}; target {metric} {target}")


def _trained(data: Path, which: str, minutes: float) -> None:
    assay, name, architecture, target = _TRAINED[which]
    examples = find_examples(data / assay / name)
    training, held_out = examples[::2], examples[1::2]
    before = score_models(assay, {"bundled": bundled_model(assay)}, held_out)[["dice", "f1"]].mean().round(3).to_dict()
    # Within minutes of CPU time, the paper's batch of 32 would allow only a few dozen updates.
    options = TrainingOptions(architecture=architecture, minutes=minutes, batch_size=2)
    with tempfile.TemporaryDirectory() as out:
        card = train_model(assay, training, held_out, Path(out), options=options)
    last, after = card.settings["epochs"][-1], {key: round(value, 3) for key, value in card.scores["mean"].items()}
    print(f"{name}, {architecture}, {last['step']} steps in {last['seconds']:.0f} s: {after}")
    print(f"Bundled, on the same images: {before}; target {target}")


def main(which: str | None = None, minutes: str = "5") -> None:
    if not (data := os.environ.get("SCREENING_TEST_DATA")):
        print("Skipped: SCREENING_TEST_DATA is not set.")
    elif which:
        _trained(Path(data), which, float(minutes))
    else:
        _bundled(Path(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
