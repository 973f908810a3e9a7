"""A lab's labelled images: `images/` and `masks/` with the same names."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from screening_assets.errors import UsageError, some
from screening_assets.ingest.images.masks import bare_name, pair_masks, read_mask
from screening_assets.ingest.images.pixels import read_image
from screening_assets.ingest.listing import list_plate
from screening_assets.parallel import map_in_threads
from screening_assets.segmentation.framing import find_view
from screening_assets.segmentation.mask_file import masks_that_count, number_pieces
from screening_assets.segmentation.scaling import clean


@dataclass(frozen=True)
class Example:
    """One labelled image. It is read when needed, so that a large set need not fit in memory."""

    name: str
    image: Path
    mask: Path
    image_hash: str
    mask_hash: str
    has_objects: bool

    @classmethod
    def of(cls, name: str, image: Path, mask: Path) -> "Example":
        """Check a pair of files, and note what they hold."""
        pixels, labels = read_image(image), read_mask(mask)
        if pixels.shape != labels.shape:
            sizes = ["{1}×{0} px".format(*array.shape) for array in (labels, pixels)]
            raise UsageError(f"{mask} is {sizes[0]}, but its image is {sizes[1]}. Save the mask at the image's size.")
        hashes = [hashlib.sha256(array.tobytes()).hexdigest()[:16] for array in (pixels, labels)]
        return cls(name, image, mask, hashes[0], hashes[1], bool(labels.any()))

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The image, and its labels numbered from 1."""
        labels = read_mask(self.mask)
        return read_image(self.image), _renumbered(labels)

    def for_training(self) -> tuple[np.ndarray, np.ndarray]:
        """The image as a network will be shown it, and its labels, each in one piece."""
        image, labels = self.read()
        view = find_view(image)
        return clean(view.image), number_pieces(labels[view.box] * (True if view.visible is None else view.visible))


Split = tuple[list[Example], list[Example]]


def find_examples(folder: Path) -> list[Example]:
    """The labelled images in a folder. Every file is read once, so that a bad one stops the work before it starts."""
    layout = f"Put the images in {folder / 'images'} and their masks, under the same names, in {folder / 'masks'}."
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. {layout}")
    listing = list_plate(folder, kind="images")
    images, masks = [file.path for file in listing.data], [file.path for file in listing.masks]
    images = [path for path in images if path.lower().startswith("images/")] or images
    if not images or not masks:
        raise UsageError(f"{folder} holds no {'masks' if images else 'images'}. {layout}")
    images, masks = _without_drafts(folder, images, masks)
    pairs = pair_masks(images, masks)
    if alone := [path for path in images if path not in pairs]:
        raise UsageError(
            f"{folder}: there is no mask for {some(alone)}. Add one of the same name, or remove the image."
        )
    if alone := sorted(set(masks) - set(pairs.values())):
        raise UsageError(
            f"{folder}: there is no image for {some(alone)}. Add one of the same name, or remove the mask."
        )
    examples: list[Example] = map_in_threads(
        lambda path: Example.of(path.removeprefix("images/"), folder / path, folder / pairs[path]), images
    )
    if not any(example.has_objects for example in examples):
        raise UsageError(f"Every mask in {folder} is empty. Objects must be non-zero, on a background of 0.")
    return examples


def _without_drafts(folder: Path, images: list[str], masks: list[str]) -> tuple[list[str], list[str]]:
    """Leave out the drafts of `screening correct` that have been replaced, and the images that are still blank."""
    by_name = defaultdict(list)
    for mask in masks:
        by_name[bare_name(mask)].append(folder / mask)
    kept = {name: masks_that_count(paths) for name, paths in by_name.items()}
    return (
        [image for image in images if kept.get(bare_name(image), True)],
        [mask for mask in masks if folder / mask in kept[bare_name(mask)]],
    )


def deal(examples: Sequence[Example], folds: int, rng: np.random.Generator) -> list[Split]:
    """Split whole images into folds at random. For each fold: the other images, and its own."""
    places = _shuffled_ranks(examples, rng) % folds
    return [_divide(examples, places == fold) for fold in range(folds)]


def hold_out(examples: Sequence[Example], share: float, rng: np.random.Generator) -> Split:
    """The images to train on, and those held out: at least one of each, unless `share` is 0."""
    ranks = _shuffled_ranks(examples, rng)
    return _divide(examples, ranks < min(max(round(share * (ranks.max() + 1)), share > 0), ranks.max()))


def _renumbered(labels: np.ndarray) -> np.ndarray:
    used = np.bincount(labels.ravel()) > 0
    used[0] = False
    return np.cumsum(used, dtype=np.int32)[labels]


def _shuffled_ranks(examples: Sequence[Example], rng: np.random.Generator) -> np.ndarray:
    """Copies of one image share a rank, so that they land on the same side of any split."""
    hashes = list(dict.fromkeys(example.image_hash for example in examples))
    ranks = dict(zip(hashes, rng.permutation(len(hashes)), strict=True))
    return np.array([ranks[example.image_hash] for example in examples])


def _divide(examples: Sequence[Example], held: np.ndarray) -> Split:
    return list(compress(examples, ~held)), list(compress(examples, held))
