"""How the bundled networks bear frames, captions and zoom, and whether a failure is told from an empty well.

`exports` and `failures` run one half. They read the public data in SCREENING_TEST_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np

from screening_assets.segmentation import Segmenter, bundled_model, score_masks
from screening_assets.segmentation.framing import find_view
from screening_assets.segmentation.labelled import find_examples
from screening_assets.segmentation.presence import is_missed
from screening_assets.simulate.empty_wells import empty_well
from screening_assets.simulate.exports import EXPORTS

_SETS = ("spheroid/organoid_id", "cell/usiigaci/test", "cell/bbbc030/test", "cell/livecell")
_EMPTY_WELLS = 100


def _dice(truth: np.ndarray, found: np.ndarray) -> float:
    return score_masks(truth, found)["dice"] if truth.size < 2e6 else _dice(truth[::2, ::2], found[::2, ::2])


def _exports(data: Path, name: str) -> None:
    segmenter = Segmenter(bundled_model(name.partition("/")[0]))
    pairs = [example.read() for example in find_examples(data / name)]
    found = [segmenter.segment(image) for image, _ in pairs]
    print(f"{name}: Dice {np.mean([_dice(truth, plain) for (_, truth), plain in zip(pairs, found, strict=True)]):.3f}")
    for export, change in EXPORTS.items():
        before, after = [], []
        for (image, truth), plain in zip(pairs, found, strict=True):
            changed, changed_truth = change(image, truth)
            # A field stop hides objects, so the plain score too is taken on what is left in view.
            before.append(_dice(changed_truth, change(image, plain)[1]) if "stop" in export else _dice(truth, plain))
            after.append(_dice(changed_truth, segmenter.segment(changed)))
        cost, worst = np.mean(before) - np.mean(after), np.min(np.divide(after, before))
        print(f"  {export}: costs {cost:+.3f} (at most 0.03); the worst image keeps {worst:.0%} (half)", flush=True)


def _failures(data: Path, sets: tuple[str, ...]) -> None:
    for name in sets:
        views = [find_view(example.read()[0]) for example in find_examples(data / name)]
        missed = [is_missed(view, np.zeros(view.image.shape, np.int32), name.partition("/")[0]) for view in views]
        print(f"{name}, with nothing outlined: {sum(missed)} of {len(missed)} are not_outlined (95%)")
    views = [find_view(empty_well(np.random.default_rng([2, seed]))) for seed in range(_EMPTY_WELLS)]
    for assay in dict.fromkeys(name.partition("/")[0] for name in sets):
        found = list(Segmenter(bundled_model(assay)).segment_views(views))
        outlined = sum(bool(labels.any()) for labels in found)
        missed = [is_missed(view, labels[view.box], assay) for view, labels in zip(views, found, strict=True)]
        print(f"Of {len(views)} empty wells, {outlined} get a false {assay} and {sum(missed)} are not_outlined (5%)")


def main(which: str | None = None, *sets: str) -> None:
    if not (data := os.environ.get("SCREENING_TEST_DATA")):
        print("Skipped: SCREENING_TEST_DATA is not set.")
        return
    if which != "failures":
        for name in sets or _SETS:
            _exports(Path(data), name)
    if which != "exports":
        _failures(Path(data), sets or _SETS)


if __name__ == "__main__":
    main(*sys.argv[1:])
