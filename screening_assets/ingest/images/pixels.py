"""Microscope images, of any common format, as one grey plane.

A file with several positions or times acts as a folder: `scan.nd2/B02_t003` is the path of one image in it.
"""

import hashlib
import os
import re
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from screening_assets.errors import InputError, some
from screening_assets.ingest.images.channels import is_transmitted, look_of, only_fluorescence, pick_channel
from screening_assets.ingest.images.formats import open_positions
from screening_assets.ingest.images.formats.position import Plane, Position
from screening_assets.ingest.listing import split_item
from screening_assets.ingest.text import decoding

SHARPEST = "sharpest"
"""The value of `channel` that declares a TIFF's unlabelled pages to be a z-stack."""

Items = dict[str, tuple[Position, int]]
"""A position and a time point under each item's name. A file's only item has the name ""."""


@dataclass(frozen=True)
class ImageHeader:
    """What an image file says of itself."""

    width: int
    height: int
    bit_depth: int
    pixel_size_um: float | None


def read_header(path: Path) -> ImageHeader:
    """An image's size and calibration, without decoding its pixels."""
    with _open_item(path) as (position, _):
        return ImageHeader(position.width, position.height, position.bit_depth, position.pixel_size_um)


def read_image(path: Path, *, channel: str | int | None = None) -> NDArray[np.float32]:
    """An image's grey values, on the file's own scale.

    Of several channels, this is `channel` or the transmitted-light one; of a z-stack, the sharpest plane.
    """
    planes = map(_grey, read_planes(path, channel=channel))
    best, best_score = next(planes), None
    for plane in planes:
        best_score = sharpness(best) if best_score is None else best_score
        if (score := sharpness(plane)) > best_score:
            best, best_score = plane, score
    return best


def image_digest(path: Path) -> tuple[int, str]:
    """The size and SHA-256 of an image: of its file or, for an item inside a file, of its own planes."""
    if not split_item(path.as_posix())[1]:
        with path.open("rb") as file:
            return path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()
    size, digest = 0, hashlib.sha256()
    with _open_item(path) as (position, time):
        for channel, plane in np.ndindex(len(position.channels), position.n_planes):
            values = np.ascontiguousarray(position.read(time, channel, plane).values)
            size += values.nbytes
            digest.update(values.data)
    return size, digest.hexdigest()


def sharpness(image: NDArray[Any]) -> float:
    """The energy of the gradient, relative to the brightness. Binning first keeps pixel noise from deciding."""
    height, width = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
    if min(height, width) < 4:
        return 0.0
    rows = image[0:height:2, :width].astype(np.float32) + image[1:height:2, :width]
    binned = rows[:, ::2] + rows[:, 1::2]
    energy = sum(float(np.square(np.diff(binned, axis=axis)).mean()) for axis in (0, 1))
    return energy / (float(np.abs(binned).mean()) ** 2 or 1.0)


def read_planes(path: Path, *, channel: str | int | None = None) -> Iterator[Plane]:
    """The z-planes of the channel to analyse, as they are stored: at least one."""
    with _open_item(path) as (position, time):
        for index in _choose(position, time, channel, name=_shown(path)):
            for z in range(position.n_planes):
                plane = position.read(time, index, z)
                if plane.values.ndim not in (2, 3) or plane.values.dtype.kind not in "buif":
                    raise ValueError("its pixels are not a plane of real numbers")
                yield plane


def read_middle_plane(path: Path) -> NDArray[np.float32] | None:
    """The grey values in the middle of an image's z-stack, or None if it has several channels."""
    with _open_item(path) as (position, time):
        return _grey(position.read(time, 0, position.n_planes // 2)) if len(position.channels) == 1 else None


def _choose(position: Position, time: int, wanted: str | int | None, *, name: str) -> Sequence[int]:
    channels = position.channels
    if position.doubt == "pages" and wanted == SHARPEST:
        return range(len(channels))
    if position.doubt == "pages" and wanted is None:
        raise InputError(
            f"{name} has {len(channels)} pages, and does not say what they are. If they are channels, give one, "
            f'as in `channel = 1`; for a z-stack set `channel = "{SHARPEST}"`; save time points as ImageJ frames.',
            "ambiguous_channel",
        )
    if position.doubt == "slices" and wanted is None:
        raise InputError(
            f"{name} has {position.n_planes} z-slices, but its frame interval or labels suggest time points or wells. "
            f'Make time points frames (in ImageJ: Image > Properties) or, for a z-stack, set `channel = "{SHARPEST}"`.',
            "stack",
        )
    wanted = None if wanted == SHARPEST else wanted
    if len(channels) > 1:

        def look(index: int) -> Any:
            return look_of(_grey(position.read(time, index, position.n_planes // 2)))

        return [pick_channel(channels, wanted, look=look, where=name)]
    if channels[0].light == "fluorescence" and (wanted is None or is_transmitted(str(wanted))):
        raise only_fluorescence(channels, where=name)
    return [0]


def name_items(positions: Sequence[Position]) -> Items:
    """Name each time point of each position by its well, its own name or its number, and then its time: `B02_t003`."""
    if not positions:
        raise ValueError("it holds no image")
    names = [re.sub(r"[\W_]+", "_", position.name).strip("_")[-80:] for position in positions]
    for at, position in enumerate(positions):
        if position.well and position.well not in names[at]:
            names[at] = f"{position.well}_{names[at]}".strip("_")
    uses = Counter(name.casefold() for name in names)
    items: Items = {}
    for number, (name, position) in enumerate(zip(names, positions, strict=True), 1):
        # A Zarr store grows, and its items must keep their names when it does.
        may_grow = position.stamps is not None
        if len(positions) == 1 and not may_grow:
            name = ""
        elif uses[name.casefold()] > 1 or not name:
            name = f"{name}_pos{position.site or number:03}".strip("_")
        for time in position.times or [0]:
            is_timed = len(position.times) > 1 or (may_grow and position.times)
            items[f"{name}_t{time + 1:03}".strip("_") if is_timed else name] = position, time
    return items


@contextmanager
def open_items(path: Path, *, only: str = "") -> Iterator[Items]:
    """The items of a file, open for reading."""
    with ExitStack() as closing, decoding(path.name, "an image"):
        yield name_items(open_positions(path, closing, only=only))


class _SharedFile:
    """A file of many items, kept open so that its index is read once. Its threads take turns to read."""

    def __init__(self, path: Path) -> None:
        closing, lock = ExitStack(), threading.Lock()
        weakref.finalize(self, closing.close)

        def locked(position: Position) -> Position:
            def read(time: int, channel: int, plane: int) -> Plane:
                with lock:
                    return position.read(time, channel, plane)

            return replace(position, read=read)

        self.items = name_items([locked(position) for position in open_positions(path, closing)])


@lru_cache(maxsize=16)
def _shared(path: Path, size: int, mtime_ns: int, process: int) -> _SharedFile:
    return _SharedFile(path)


@contextmanager
def _open_item(path: Path) -> Iterator[tuple[Position, int]]:
    label = split_item(path.as_posix())[1]
    file = path.parent if label else path
    with ExitStack() as closing, decoding(_shown(path), "an image"):
        if label and not file.is_dir():
            stat = file.stat()
            shared = _shared(file, stat.st_size, stat.st_mtime_ns, os.getpid())
            items = shared.items
        else:
            items = closing.enter_context(open_items(file, only=label))
        if label not in items:
            n_times = len({time for _, time in items.values()})
            holds = f"{n_times} time points" if n_times == len(items) > 1 else f"{len(items)} images"
            raise InputError(
                f"{file.name} holds {holds}. Name one of them: {some((f'{file.name}/{name}' for name in items), 3)}.",
                "stack",
            )
        yield items[label]


def _shown(path: Path) -> str:
    return f"{path.parent.name}/{path.name}" if split_item(path.as_posix())[1] else path.name


def _grey(plane: Plane) -> NDArray[np.float32]:
    values = plane.values
    if plane.palette is not None:
        return _grey(Plane(plane.palette[None]))[0].take(values.astype(np.uint8), mode="clip")
    with np.errstate(over="ignore", invalid="ignore"):
        if values.ndim == 3 and values.shape[2] >= 3:
            red, green, blue = (values[..., i].astype(np.float32) for i in range(3))
            # Rec. 601 luma, arranged so that a grey image saved as RGB keeps its exact values.
            grey = green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
        else:
            grey = (values[..., 0] if values.ndim == 3 else values).astype(np.float32)
    if values.dtype.kind == "f" and not (finite := np.isfinite(grey)).all():
        grey[~finite] = np.median(grey[finite]) if finite.any() else 0
    if plane.inverted:
        grey = (np.iinfo(values.dtype).max if values.dtype.kind == "u" else grey.max()) - grey
    return grey
