"""Zeiss's CZI, through `pylibCZIrw`."""

import math
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from pylibCZIrw import czi

from screening_assets.ingest.images.channels import channel_from
from screening_assets.ingest.images.formats.position import (
    Plane,
    Position,
    check_axes,
    check_shape,
    parse_xml,
    pixel_size_um,
)
from screening_assets.ingest.wells import parse_well

_BIT_DEPTHS = {"Gray8": 8, "Bgr24": 8, "Gray16": 16, "Bgr48": 16}


def open_czi(path: Path, closing: ExitStack) -> list[Position]:
    """The file's scenes. The library joins the tiles of a scene into one image."""
    # The library would report a fault of the disk like damage.
    path.open("rb").close()
    file = closing.enter_context(czi.open_czi(str(path)))
    sizes = {axis: end - start for axis, (start, end) in file.total_bounding_box.items()}
    check_axes(path.name, sizes, known="TZCYX")
    areas = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
    for area in areas.values():
        n_in_all = math.prod(sizes[axis] for axis in "TZC") * len(areas)
        check_shape(path.name, width=area.w, height=area.h, n_planes=sizes["Z"] * sizes["C"], n_in_all=n_in_all)

    # The library paints what was never acquired black.
    acquired: dict[int | None, dict[int, set[tuple[int, int]]]] = defaultdict(lambda: defaultdict(set))

    def note(_: int, block: Any) -> bool:
        at = block.coordinate.to_dict()
        acquired[at.get("S")][at.get("T", 0)].add((at.get("C", 0), at.get("Z", 0)))
        return True

    file.enumerate_subblocks(note)

    def read(scene: int | None, time: int, channel: int, plane: int) -> Plane:
        # A channel may have been taken in one plane of the stack only.
        taken = [z for c, z in acquired[scene][time] if c == channel]
        if not taken:
            raise EOFError("a channel was not acquired")
        at = {"T": time, "C": channel, "Z": plane if plane in taken else min(taken)}
        return Plane(file.read(roi=areas[scene], plane=at, scene=scene)[..., ::-1].squeeze())

    metadata = parse_xml(file.raw_metadata)
    described = metadata.findall(".//Information/Image/Dimensions/Channels/Channel")
    channels = [
        channel_from(it.get("Name") or str(n), it.findtext("ContrastMethod"), it.findtext("IlluminationType"))
        for n, it in enumerate(described if len(described) == sizes["C"] else [Element("")] * sizes["C"], 1)
    ]
    sides = [float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") or 0) for axis in "XY"]
    interval_s = float(metadata.findtext(".//Information/Image/Dimensions/T/Positions/Interval/Increment") or 0)
    scenes = {int(it.get("Index", -1)): it for it in metadata.iterfind(".//Dimensions/S/Scenes/Scene")}
    positions = []
    for scene, area in sorted(areas.items()):
        told = scenes.get(scene or 0, Element(""))
        shape = told.find("Shape")
        well = parse_well(told.findtext("ArrayName") or "") or parse_well(
            "" if shape is None else shape.get("Name", "")
        )
        times = sorted(acquired[scene]) if sizes["T"] > 1 else []
        positions.append(
            Position(
                width=area.w,
                height=area.h,
                bit_depth=_BIT_DEPTHS.get(file.get_channel_pixel_type(0), 32),
                read=partial(read, scene),
                channels=channels,
                n_planes=sizes["Z"],
                times={time: time * interval_s / 3600 if interval_s else None for time in times},
                pixel_size_um=pixel_size_um(sides[0], sides[1], "m"),
                name=told.get("Name", ""),
                well=well,
                site=(scene or 0) + 1 if len(areas) > 1 else None,
            )
        )
    return positions
