"""OME-Zarr plates and images, versions 0.1 to 0.5, through `zarr`."""

import math
import os
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from screening_assets.ingest.images.channels import channel_from
from screening_assets.ingest.images.formats.position import Plane, Position, check_axes, check_shape, pixel_size_um
from screening_assets.ingest.limits import MAX_IMAGE_PIXELS
from screening_assets.ingest.text import check_size
from screening_assets.ingest.times import HOURS
from screening_assets.ingest.wells import well_at

_AXES = {"time": "T", "channel": "C"}


def open_zarr(path: Path, *, only: str = "") -> list[Position]:
    """Each field of each well, at full resolution."""
    # Consolidated metadata goes stale when a time point is appended.
    root: Any = zarr.open_group(path, mode="r", use_consolidated=False)
    told = _ome(root)
    if "multiscales" in told:
        return [_position(path, root, name="")]
    if "plate" not in told:
        numbered = sorted((key for key in root.group_keys() if key.isdecimal()), key=int)
        return [_position(path, root[key], name=f"s{int(key) + 1}") for key in numbered]
    positions = []
    for entry in told["plate"]["wells"]:
        well = well_at(*entry["path"].split("/"))
        name = well or re.sub(r"[\W_]+", "_", entry["path"])
        if (only and not only.startswith(f"{name}_")) or not (path / entry["path"]).is_dir():
            continue
        group = root[entry["path"]]
        n_fields: Counter[object] = Counter()
        for image in _ome(group)["well"]["images"]:
            # A further acquisition shows the same fields again.
            n_fields[acquisition := image.get("acquisition")] += 1
            again = list(n_fields).index(acquisition)
            label = f"{name}_s{n_fields[acquisition]}" + (f"_acquisition{again + 1}" if again else "")
            if not only or only == label or only.startswith(f"{label}_"):
                positions.append(_position(path, group[str(image["path"])], name=label, well=well))
    return positions


def _ome(group: Any) -> Any:
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _position(path: Path, group: Any, *, name: str, well: str | None = None) -> Position:
    told = _ome(group)
    pyramid = told["multiscales"][0]
    dataset = pyramid["datasets"][0]
    array = group[str(dataset["path"])]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    letters = [_AXES.get(axis.get("type", "")) or axis["name"].upper() for axis in axes]
    sizes = dict(zip(letters, array.shape, strict=True))
    check_axes(path.name, sizes, known="TCZYX")
    n_times, n_channels, n_planes, height, width = (sizes.get(axis, 1) for axis in "TCZYX")
    n_in_all = n_times * n_channels * n_planes
    check_shape(path.name, width=width, height=height, n_planes=n_planes * n_channels, n_in_all=n_in_all)
    check_size(path.name, math.prod(array.chunks), 2 * MAX_IMAGE_PIXELS, "pixels to a chunk")

    steps = dict.fromkeys(letters, 1.0)
    for change in (*dataset.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
        for letter, factor in zip(letters, change.get("scale", ()), strict=False):
            steps[letter] *= factor
    units = {letter: axis.get("unit", "") for letter, axis in zip(letters, axes, strict=True)}
    interval_h = steps.get("T", 0) * HOURS.get(units.get("T", ""), 0)
    labels = [channel.get("label") for channel in told.get("omero", {}).get("channels", ())]

    def read(time: int, channel: int, plane: int) -> Plane:
        at = {"T": time, "C": channel, "Z": plane, "Y": slice(None), "X": slice(None)}
        return Plane(array[tuple(at.get(letter, 0) for letter in letters)])

    per_chunk = (array.shards or array.chunks)[0] if letters[0] == "T" else 0
    return Position(
        width=width,
        height=height,
        bit_depth=8 * array.dtype.itemsize,
        read=read,
        channels=[
            channel_from(label or str(number))
            for number, label in enumerate(labels if len(labels) == n_channels else [""] * n_channels, 1)
        ],
        n_planes=n_planes,
        times={time: time * interval_h if interval_h else None for time in range(sizes.get("T", 0))},
        pixel_size_um=pixel_size_um(steps["X"], steps["Y"], units["X"], units["Y"]),
        name=name,
        well=well,
        stamps=partial(_stamps, path / array.path, n_times, per_chunk),
    )


def _stamps(folder: Path, n_times: int, per_chunk: int) -> dict[int, tuple[int, int]]:
    """The size and latest time stamp of each time point's chunks. A chunk's key starts with its place in time."""
    chunks: dict[int, tuple[int, int]] = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            file = os.path.join(parent, name)
            if key := re.fullmatch(r"(?:c\W)?(\d+)(?:\W\d+)*", file[len(str(folder)) + 1 :]):
                index, stat = int(key[1]) if per_chunk else 0, os.stat(file)
                size, latest = chunks.get(index, (0, 0))
                chunks[index] = size + stat.st_size, max(latest, stat.st_mtime_ns)
    indices = {time: time // per_chunk if per_chunk else 0 for time in range(n_times)}
    return {time: chunks[index] for time, index in indices.items() if index in chunks}
