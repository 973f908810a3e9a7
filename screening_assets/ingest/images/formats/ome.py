"""OME-XML, in a TIFF or in a companion file: which page of which file is which position, time, channel and plane."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

import tifffile

from screening_assets.ingest.images.channels import Channel, channel_from
from screening_assets.ingest.images.formats.position import parse_xml, pixel_size_um
from screening_assets.ingest.limits import MAX_FILE_PLANES, MAX_METADATA_BYTES
from screening_assets.ingest.text import check_size
from screening_assets.ingest.times import HOURS
from screening_assets.ingest.wells import well_at

_HOURS = HOURS | {"µs": 1 / 3.6e9, "ns": 1 / 3.6e12}

Pages = dict[tuple[int, int, int], int]
"""The page of each time point, channel and z-plane."""


@dataclass(frozen=True)
class OmeImage:
    """One Image element. In `files`, each file is known by its name and its UUID; "" is the file with the XML."""

    name: str
    well: str | None
    site: int | None
    pixel_size_um: float | None
    sizes: dict[str, int]
    channels: list[Channel]
    hours: dict[int, float]
    files: dict[tuple[str, str], Pages]


def images_in(path: Path, description: str) -> list[tuple[OmeImage, Pages]]:
    """The images that have pages in this TIFF, with those pages."""
    root = parse_xml(description)
    if (elsewhere := root.find("{*}BinaryOnly")) is None:
        images = list(read_images(root, name=path.name))
    elif (other := path.with_name(PureWindowsPath(elsewhere.get("MetadataFile", "")).name)).is_file():
        stat = other.stat()
        images = _companion(other, stat.st_size, stat.st_mtime_ns)
    else:
        return []
    # The UUID finds a file that has been renamed.
    for part, own in ((0, path.name), (1, root.get("UUID")), (0, "")):
        found = [(image, pages) for image in images for key, pages in image.files.items() if key[part] == own]
        if found:
            return found
    return []


@lru_cache(maxsize=4)
def _companion(path: Path, size: int, mtime_ns: int) -> list[OmeImage]:
    if path.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as file:
            return list(read_images(parse_xml(file.pages.first.description), name=path.name))
    check_size(path.name, size, MAX_METADATA_BYTES, "bytes")
    return list(read_images(parse_xml(path.read_bytes()), name=path.name))


def read_images(root: Element, *, name: str) -> Iterator[OmeImage]:
    """Every image that an OME document describes."""
    wells = {
        reference.get("ID"): well_at(str(int(well.attrib["Row"]) + 1), str(int(well.attrib["Column"]) + 1))
        for well in root.iterfind("{*}Plate/{*}Well")
        for reference in well.iterfind(".//{*}ImageRef")
    }
    images, n_planes = root.findall("{*}Image"), 0
    for number, image in enumerate(images, 1):
        pixels = image.find("{*}Pixels")
        if pixels is None:
            continue
        described = pixels.findall("{*}Channel")
        sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "XYZCT"}
        sizes["C"] = max(1, sizes["C"] // int(described[0].get("SamplesPerPixel", 1) if described else 1))
        n_planes += math.prod(max(sizes[axis], 1) for axis in "ZCT")
        check_size(name, n_planes, MAX_FILE_PLANES, "planes or more")
        x, y = (float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XY")
        yield OmeImage(
            # The name of a lone image is that of the file it was converted from.
            name=image.get("Name", "") if len(images) > 1 else "",
            well=wells.get(image.get("ID")),
            site=number if len(images) > 1 else None,
            pixel_size_um=pixel_size_um(x, y, *(pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XY")),
            sizes=sizes,
            channels=[_channel(described[c] if c < len(described) else Element(""), c) for c in range(sizes["C"])],
            hours=_hours(pixels, sizes["T"]),
            files=_files(pixels, sizes, name=name),
        )


def _channel(told: Element, index: int) -> Channel:
    methods = told.get("ContrastMethod"), told.get("IlluminationType")
    name = told.get("Name") or told.get("Fluor") or next(filter(None, methods), str(index + 1))
    return channel_from(name, *methods, emits=float(told.get("EmissionWavelength", 0)) > 0)


def _hours(pixels: Element, n_times: int) -> dict[int, float]:
    first: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]") if n_times > 1 else ():
        time, hours = int(plane.attrib["TheT"]), float(plane.attrib["DeltaT"])
        first[time] = min(first.get(time, math.inf), hours * _HOURS.get(plane.get("DeltaTUnit", "s"), 0))
    if len(set(first.values())) == len(first) > 1:
        start = min(first.values())
        return {time: hours - start for time, hours in first.items()}
    step = float(pixels.get("TimeIncrement", 0)) * _HOURS.get(pixels.get("TimeIncrementUnit", "s"), 0)
    return {time: time * step for time in range(n_times)} if step > 0 else {}


def _files(pixels: Element, sizes: dict[str, int], *, name: str) -> dict[tuple[str, str], Pages]:
    order = pixels.get("DimensionOrder", "XYZCT")[2:]
    strides = {axis: math.prod(sizes[faster] for faster in order[:at]) for at, axis in enumerate(order)}
    n_planes = math.prod(sizes[axis] for axis in "ZCT")
    files: dict[tuple[str, str], Pages] = defaultdict(dict)
    n_listed = 0
    for block in pixels.findall("{*}TiffData") or [Element("")]:
        uuid = block.find("{*}UUID")
        key = ("", "") if uuid is None else (PureWindowsPath(uuid.get("FileName", "")).name, (uuid.text or "").strip())
        first = sum(int(block.get(f"First{axis}", 0)) * strides[axis] for axis in "ZCT")
        page = int(block.get("IFD", 0))
        count = min(int(block.get("PlaneCount", 1 if "IFD" in block.attrib else n_planes)), n_planes - max(first, 0))
        check_size(name, n_listed := n_listed + max(count, 0), MAX_FILE_PLANES, "planes or more")
        for offset in range(count):
            time, channel, plane = ((first + offset) // strides[axis] % sizes[axis] for axis in "TCZ")
            files[key][time, channel, plane] = page + offset
    return dict(files)
