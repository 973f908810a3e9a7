"""What plate imagers write beside their TIFFs: Harmony's index, and Yokogawa's measurement files."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element

from screening_assets.ingest.images.channels import channel_from
from screening_assets.ingest.images.formats.position import parse_xml, pixel_size_um
from screening_assets.ingest.limits import MAX_METADATA_BYTES
from screening_assets.ingest.text import check_size, decoding
from screening_assets.ingest.times import date_hours

_HARMONY = re.compile(r"r\d+c\d+f\d+.*-ch(?P<channel>\d+)", re.IGNORECASE)
_YOKOGAWA = re.compile(r"_T\d{4}F\d{3}L\d\dA\d\dZ\d+C(?P<channel>\d\d)", re.IGNORECASE)

Fields = dict[str, Any]
"""Some fields of a `Position`."""


def told_beside(path: Path) -> Fields:
    """The pixel size, channel and date that the instrument's own files give for an image."""
    if match := _HARMONY.search(path.name):
        names = ("Index.idx.xml", "Index.xml", "Index.ref.xml")
        files = [(folder / name, _harmony) for folder in path.parents[:2] for name in names]
    elif match := _YOKOGAWA.search(path.name):
        files = [(path.with_name("MeasurementDetail.mrf"), _detail), (path.with_name("MeasurementData.mlf"), _records)]
    else:
        return {}
    fields: Fields = {}
    for file, read in files:
        told = _read(file, read)
        if settings := told.get("settings"):
            fields |= _read(file.with_name(settings["name"]), _settings).get(int(match["channel"]), {})
        fields = told.get(int(match["channel"]), {}) | told.get(path.name, {}) | fields
    return fields


def _read(path: Path, read: Callable[[Element], dict[int | str, Fields]]) -> dict[int | str, Fields]:
    """What a file, if it is there, says of each channel by its number, and of each image by its name."""
    if not path.is_file():
        return {}
    stat = path.stat()
    return _parse(path, stat.st_size, stat.st_mtime_ns, read)


@lru_cache(maxsize=8)
def _parse(
    path: Path, size: int, mtime_ns: int, read: Callable[[Element], dict[int | str, Fields]]
) -> dict[int | str, Fields]:
    check_size(path.name, size, MAX_METADATA_BYTES, "bytes")
    with decoding(path.name, "the instrument's metadata"):
        return read(parse_xml(path.read_bytes()))


def _harmony(root: Element) -> dict[int | str, Fields]:
    # Harmony 5 describes the channel with every image, and later versions once, in a map.
    space = root.tag[: root.tag.find("}") + 1]
    told: dict[int | str, Fields] = defaultdict(dict)
    for entry in (*root.iterfind(f"{space}Maps//{space}Entry"), *root.iterfind(f"{space}Images/{space}Image")):
        channel = told[int(entry.get("ChannelID") or entry.findtext(f"{space}ChannelID") or 0)]
        if "channels" not in channel and (name := entry.findtext(f"{space}ChannelName")):
            methods = (entry.findtext(space + tag) for tag in ("ChannelType", "IlluminationType"))
            channel["channels"] = [channel_from(name, *methods)]
        if "pixel_size_um" not in channel and (side := entry.find(f"{space}ImageResolutionX")) is not None:
            height = float(entry.findtext(f"{space}ImageResolutionY") or 0)
            channel["pixel_size_um"] = pixel_size_um(float(side.text or 0), height, side.get("Unit", "m"))
        if file := entry.findtext(f"{space}URL"):
            told[file.rpartition("/")[2]]["date_h"] = date_hours(entry.findtext(f"{space}AbsTime") or "")
    return dict(told)


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}


def _detail(root: Element) -> dict[int | str, Fields]:
    told: dict[int | str, Fields] = {}
    for channel in map(_attributes, root.iterfind("{*}MeasurementChannel")):
        width, height = (float(channel.get(f"{axis}PixelDimension", 0)) for axis in ("Horizontal", "Vertical"))
        told[int(channel["Ch"])] = {"pixel_size_um": pixel_size_um(width, height)}
    if name := PureWindowsPath(_attributes(root).get("MeasurementSettingFileName", "")).name:
        told["settings"] = {"name": name}
    return told


def _settings(root: Element) -> dict[int | str, Fields]:
    return {
        int(channel["Ch"]): {
            "channels": [
                channel_from(channel.get("Target") or channel["Ch"], channel.get("Kind"), channel.get("Method"))
            ]
        }
        for channel in map(_attributes, root.iterfind("{*}ChannelList/{*}Channel"))
    }


def _records(root: Element) -> dict[int | str, Fields]:
    space = root.tag[: root.tag.find("}") + 1]
    return {record.text or "": {"date_h": date_hours(record.get(f"{space}Time", ""))} for record in root}
