"""Masks made elsewhere: which image each belongs to, and its objects as labels."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from screening_assets.errors import InputError
from screening_assets.ingest.images.pixels import read_planes
from screening_assets.ingest.listing import MASK_ENDINGS

_LARGEST_LABEL = 2**16 - 1
_MOST_CLASSES = 8


def bare_name(path: str) -> str:
    """What an image and its mask share: the path without images/ or masks/, the suffix, or an ending like _masks."""
    *parents, name = path.split("/")
    stem = name.rpartition(".")[0].removesuffix(".ome") or name
    for ending in MASK_ENDINGS:
        if stem.lower().endswith(ending):
            stem = stem[: -len(ending)]
            break
    return "/".join([*(part for part in parents if part.lower() not in ("images", "masks")), stem])


def pair_masks(images: Iterable[str], masks: Iterable[str]) -> dict[str, str]:
    """Each image's mask, by relative path. An image with none is left out.

    Masks may also lie together in one folder, if the images' own names tell them apart.
    """
    by_name: dict[str, list[str]] = defaultdict(list)
    for mask in masks:
        by_name[bare_name(mask).lower()].append(mask)
    names = {image: bare_name(image).lower() for image in images}
    namesakes: dict[str, int] = defaultdict(int)
    for name in names.values():
        namesakes[name.rpartition("/")[2]] += 1

    pairs = {}
    for image, name in names.items():
        stem = name.rpartition("/")[2]
        found = by_name.get(name) or (by_name.get(stem) if namesakes[stem] == 1 else None)
        if found and len(found) > 1:
            raise InputError(f"{image} has two masks, {found[0]} and {found[1]}. Keep one of them.", "ambiguous_mask")
        if found:
            pairs[image] = found[0]
    return pairs


def read_mask(path: Path) -> NDArray[np.int32]:
    """A mask's objects, with 0 as background. Labels keep their numbers; other masks' pieces are numbered."""
    planes = read_planes(path)
    plane = next(planes)
    if next(planes, None) is not None:
        raise InputError(f"{path.name} is a stack of masks. Save the mask of one plane.", "stack")
    values, coloured = _one_value_per_pixel(plane.values, lossy=plane.lossy)
    values = np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values
    low, high = values.min(), values.max()
    if low == high:
        return np.zeros(values.shape, np.int32)

    between = (values > low) & (values < high)
    if not between.any():
        return _pieces(values == high)
    if plane.lossy or _is_shaded(values, between):
        level = (values.astype(np.float32) - low) / (float(high) - float(low))
        if np.count_nonzero(abs(level - 0.5) < 0.25) > min(np.count_nonzero(level > 0.75), values.size / 10):
            raise InputError(
                f"{path.name} has shades of grey, not objects. Save a binary or label mask, as PNG or TIFF."
            )
        return _pieces(level > 0.5)
    if low > 0 or coloured:
        shades, counts = np.unique(_border(values), return_counts=True)
        if shades[0] != 0:
            values = np.where(values == shades[counts.argmax()], 0, np.where(values == 0, -1, values))
    if (objects := _from_classes(values)) is not None:
        return objects
    if coloured or high > _LARGEST_LABEL:
        # Colours are reused for objects that do not touch.
        return _label(values.astype(np.int64) if coloured else values.astype(np.int64).clip(0))
    return values.clip(0).astype(np.int32)


def _from_classes(values: NDArray[Any]) -> NDArray[np.int32] | None:
    """The objects of a mask whose values are kinds of pixel, such as interior and rim. None if they are objects."""
    import cv2
    from skimage.segmentation import watershed

    # A sample settles it for most masks of objects, which have many values.
    if len(np.unique(values[::7, ::7])) > _MOST_CLASSES or len(shades := np.unique(values)) > _MOST_CLASSES:
        return None
    classes = [values == shade for shade in shades if shade > 0]
    rims, n_pieces = [], []
    for inside in classes:
        around = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~inside
        rims += [other for other in classes if np.count_nonzero(other & around) > 0.8 * np.count_nonzero(around)]
        areas = np.bincount(_label(inside).ravel())[1:]
        n_pieces.append(np.count_nonzero(areas >= 0.1 * areas.max()))
    # One object may be cut in two by another, but not most of them.
    if not rims and sum(n_pieces) < 2 * len(classes):
        return None
    foreground = values > 0
    seeds = _label(np.where(np.any([~foreground, *rims], axis=0), 0, values).astype(np.int64))
    grown = watershed(np.zeros(values.shape, np.uint8), seeds, mask=foreground, connectivity=2)
    unseeded = _label(foreground & (grown == 0))
    return np.where(unseeded > 0, unseeded + seeds.max(), grown).astype(np.int32)


def _one_value_per_pixel(values: NDArray[Any], *, lossy: bool) -> tuple[NDArray[Any], bool]:
    if values.ndim == 2:
        return values.astype(np.uint8) if values.dtype == bool else values, False
    colour = values[..., :3] if values.shape[2] >= 3 else values[..., :1]
    if values.shape[2] in (2, 4) and (alpha := values[..., -1]).min() < alpha.max():
        if not colour[alpha > 0].any():
            return alpha, False
        colour = colour * (alpha > alpha.max() / 2)[..., None]
    if lossy or (colour == colour[..., :1]).all():
        return colour.max(axis=2), False
    return colour.astype(np.int64) @ (1 << np.array([32, 16, 0])), True


def _is_shaded(values: NDArray[Any], between: NDArray[np.bool_]) -> bool:
    """Whether the in-between values are smoothed edges, probabilities or a photograph, rather than labels."""
    if values.dtype.kind == "f" and (values != np.rint(values)).any():
        return True
    n_between = np.count_nonzero(between)
    corner = values[:-1, :-1]
    n_flat = np.count_nonzero(between[:-1, :-1] & (corner == values[1:, :-1]) & (corner == values[:-1, 1:]))
    if n_flat > 0.2 * n_between:
        return False
    high = values.max()
    has_smoothed_edges = high >= 255 and np.count_nonzero(values == high) > n_between
    return bool(has_smoothed_edges or n_between > 20 * len(np.unique(values)))


def _border(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _pieces(foreground: NDArray[np.bool_]) -> NDArray[np.int32]:
    labels = _label(foreground)
    # One piece that runs round the frame is the background of a black-on-white mask.
    around = np.bincount(_border(labels), minlength=2)
    return _label(~foreground) if around[1:].max() > 0.75 * around.sum() else labels


def _label(values: NDArray[Any]) -> NDArray[np.int32]:
    from skimage.measure import label

    return label(values, connectivity=2).astype(np.int32, copy=False)
