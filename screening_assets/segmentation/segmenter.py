"""Images in, label images out."""

import functools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from screening_assets.segmentation import scaling
from screening_assets.segmentation.devices import choose_device
from screening_assets.segmentation.keras_runner import KerasRunner
from screening_assets.segmentation.model import CARD_FILE, WEIGHTS_FILE, read_card, read_weights
from screening_assets.segmentation.tiling import Runner, run_tiled


class Segmenter:
    """A model on a device. `device` is "auto", "cpu" or "gpu"; the attribute holds the one in use."""

    def __init__(self, model: Path, *, device: str = "auto", batch_size: int = 8) -> None:
        card, weights = read_card(model), read_weights(model)
        self.assay: str = card.assay
        self.device = choose_device(device)
        # On a CPU a batch is no faster than its images one by one, and takes more memory.
        self._batch_size = batch_size if self.device == "gpu" else 1
        self._small = card.architecture == "small"
        self._run: Runner
        if self._small and self.device == "cpu":
            from screening_assets.segmentation.small_unet import SmallUnet

            self._run = SmallUnet(weights)
        else:
            self._run = KerasRunner(card.architecture, weights, device=self.device, batch_size=self._batch_size)

    def segment(self, image: np.ndarray) -> np.ndarray:
        """A 2-D image's int32 labels: 0 is background, and objects count from 1. Safe to call from several threads."""
        return self._segment_batch([image])[0]

    def segment_many(self, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Labels for each image in turn. The next batch is drawn from `images` while this one is segmented."""
        ahead = _read_ahead(iter(images), self._batch_size)
        while batch := list(islice(ahead, self._batch_size)):
            yield from self._segment_batch(batch)

    def _segment_batch(self, images: list[np.ndarray]) -> list[np.ndarray]:
        images = [scaling.clean(image) for image in images]
        # Imported late, so that finding a model's folder does not wait for numba and scikit-image.
        from screening_assets.segmentation import search

        procedure = search.with_small_network if self._small else search.with_paper_network
        running = {i: procedure(image, self.assay) for i, image in enumerate(images) if image.any()}
        labels = [np.zeros(image.shape, np.int32) for image in images]
        inputs = {i: next(steps) for i, steps in running.items()}
        while inputs:
            tile_px = 1536 if self._small else 1056
            outputs = run_tiled(self._run, list(inputs.values()), tile_px=tile_px, batch_size=self._batch_size)
            for i, output in zip(list(inputs), outputs, strict=True):
                try:
                    inputs[i] = running[i].send(output)
                except StopIteration as finished:
                    labels[i] = finished.value
                    del inputs[i]
        return labels


def load_segmenter(model: Path, *, device: str = "auto", batch_size: int = 8) -> Segmenter:
    """A `Segmenter` that is kept for the process's next call, until the model's files change."""
    files = [path.stat() for path in (model / CARD_FILE, model / WEIGHTS_FILE) if path.exists()]
    return _load(model, device, batch_size, tuple((file.st_ino, file.st_size, file.st_mtime_ns) for file in files))


@functools.lru_cache(maxsize=4)
def _load(model: Path, device: str, batch_size: int, stamp: tuple) -> Segmenter:
    return Segmenter(model, device=device, batch_size=batch_size)


def _read_ahead(images: Iterator[np.ndarray], count: int) -> Iterator[np.ndarray]:
    with ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(lambda: next(images, None)) for _ in range(count))
        while (image := pending.popleft().result()) is not None:
            pending.append(reader.submit(lambda: next(images, None)))
            yield image
