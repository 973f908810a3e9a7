"""Leica's LIF, through `liffile`."""

import math
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import liffile

from screening_assets.ingest.images.channels import Channel, channel_from
from screening_assets.ingest.images.formats.position import Plane, Position, check_axes, check_shape, pixel_size_um
from screening_assets.ingest.wells import well_at

_NAVIGATOR = re.compile(r"(?:^|/)(?P<row>[A-Z]{1,2})/(?P<column>\d{1,2})(?:/[RP] ?(?P<region>\d+))?(?=/|$)")


def open_lif(path: Path, closing: ExitStack) -> list[Position]:
    """The file's images, and each tile of a tile scan."""
    file = closing.enter_context(liffile.LifFile(closing.enter_context(path.open("rb"))))
    size = path.stat().st_size
    positions = []
    for image in file.images:
        sizes = image.sizes
        if image.is_flim or not {"X", "Y"} <= sizes.keys():
            continue
        check_axes(path.name, sizes, known="MTZCYXS")
        n_tiles, n_times, n_planes, n_channels, height, width = (sizes.get(axis, 1) for axis in "MTZCYX")
        n_in_all = math.prod((n_tiles, n_times, n_planes, n_channels))
        check_shape(path.name, width=width, height=height, n_planes=n_planes * n_channels, n_in_all=n_in_all)
        block = image.memory_block
        if block.size < image.nbytes or block.offset + block.size > size:
            raise EOFError("it ends before its pixels do")
        coords = image.coords
        sides = [abs(float(coords[axis][1] - coords[axis][0])) if axis in coords else None for axis in "XY"]
        seconds = coords.get("T")
        times = {
            time: None if seconds is None else float(seconds[time] - seconds[0]) / 3600
            for time in range(sizes.get("T", 0))
        }
        place = _NAVIGATOR.search(image.path)
        name = image.path
        if place and place["region"]:
            name = f"{name[: place.start('region')].rstrip('RP ')}region {name[place.start('region') :]}"
        channels = _channels(image.xml_element, n_channels)
        positions += [
            Position(
                width=width,
                height=height,
                bit_depth=8 * image.itemsize,
                read=partial(_read, image, tile),
                channels=channels,
                n_planes=n_planes,
                times=times,
                pixel_size_um=pixel_size_um(sides[0], sides[1], "m"),
                name=f"{name} tile{tile + 1}" if n_tiles > 1 else name,
                well=well_at(place["row"], place["column"]) if place else None,
            )
            for tile in range(n_tiles)
        ]
    return positions


def _read(image: Any, tile: int, time: int, channel: int, plane: int) -> Plane:
    at = zip("MTCZ", (tile, time, channel, plane), strict=True)
    return Plane(image.frame(**{axis: index for axis, index in at if axis in image.sizes}))


def _channels(image: Element, n: int) -> list[Channel]:
    """A channel has no name of its own: it is a widefield setting, or a confocal's detector that was switched on."""
    widefield = image.findall(".//WideFieldChannelInfo")
    sequence = image.find(".//LDM_Block_Sequential_List")
    detectors = (image if sequence is None else sequence).findall(".//Detector[@IsActive='1']")
    if len(widefield) == n:
        return [
            channel_from(it.get("UserDefName") or str(number), it.get("ContrastingMethodName"))
            for number, it in enumerate(widefield, 1)
        ]
    if len(detectors) == n:
        return [
            Channel(it.get("Name") or str(number), "transmitted" if it.get("ScanType") == "TLD" else "fluorescence")
            for number, it in enumerate(detectors, 1)
        ]
    return [Channel(str(number + 1)) for number in range(n)]
