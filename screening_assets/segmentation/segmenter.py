"""Images in, label images out."""

import functools
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from screening_assets.segmentation.devices import choose_device
from screening_assets.segmentation.framing import View, find_view
from screening_assets.segmentation.keras_runner import KerasRunner
from screening_assets.segmentation.model import CARD_FILE, WEIGHTS_FILE, read_card, read_weights
from screening_assets.segmentation.onnx_runner import OnnxRunner
from screening_assets.segmentation.tiling import Runner, run_tiled

_LOADING = threading.Lock()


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
            self._run = OnnxRunner(weights)
        else:
            self._run = KerasRunner(card.architecture, weights, device=self.device, batch_size=self._batch_size)

    def segment(self, image: np.ndarray) -> np.ndarray:
        """A 2-D image's int32 labels: 0 is background, and objects count from 1. Safe to call from several threads."""
        return self._segment_batch([find_view(image)])[0]

    def segment_many(self, images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Labels for each image in turn. The next batch is drawn from `images` while this one is segmented."""
        return self.segment_views(map(find_view, images))

    def segment_views(self, views: Iterable[View]) -> Iterator[np.ndarray]:
        """`segment_many`, for images whose fields of view are already known."""
        ahead = _read_ahead(iter(views), self._batch_size)
        while batch := list(islice(ahead, self._batch_size)):
            yield from self._segment_batch(batch)

    def _segment_batch(self, views: list[View]) -> list[np.ndarray]:
        # Imported late, so that finding a model's folder does not wait for numba and scikit-image.
        from screening_assets.segmentation import search

        running = [search.outline(view, self.assay, small=self._small) for view in views]
        labels: dict[int, np.ndarray] = {}
        outputs: dict[int, Any] = dict.fromkeys(range(len(views)))
        while True:
            inputs = {}
            for i, output in outputs.items():
                try:
                    inputs[i] = running[i].send(output)
                except StopIteration as finished:
                    labels[i] = finished.value
            if not inputs:
                return [labels[i] for i in range(len(views))]
            tile_px = 1728 if self._small else 1056
            done = run_tiled(self._run, list(inputs.values()), tile_px=tile_px, batch_size=self._batch_size)
            outputs = dict(zip(inputs, done, strict=True))


def load_segmenter(model: Path, *, device: str = "auto", batch_size: int = 8) -> Segmenter:
    """A `Segmenter` that is kept for the process's next call, until the model's files change."""
    files = [path.stat() for path in (model / CARD_FILE, model / WEIGHTS_FILE) if path.exists()]
    # Without the lock, each thread that came before the first had finished would build a network of its own.
    with _LOADING:
        return _load(model, device, batch_size, tuple((file.st_ino, file.st_size, file.st_mtime_ns) for file in files))


@functools.lru_cache(maxsize=4)
def _load(model: Path, device: str, batch_size: int, stamp: tuple) -> Segmenter:
    return Segmenter(model, device=device, batch_size=batch_size)


def _read_ahead(images: Iterator[View], count: int) -> Iterator[View]:
    with ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(lambda: next(images, None)) for _ in range(count))
        while (image := pending.popleft().result()) is not None:
            pending.append(reader.submit(lambda: next(images, None)))
            yield image
