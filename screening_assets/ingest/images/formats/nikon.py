"""Nikon's ND2, through `nd2`."""

import io
import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import nd2

from screening_assets.ingest.images.channels import Channel, channel_from
from screening_assets.ingest.images.formats.position import Plane, Position, check_axes, check_shape, pixel_size_um


class _Unmapped(io.BufferedReader):
    """`nd2` maps any file that has a descriptor, and memory then grows with every plane that is read."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


def open_nd2(path: Path, closing: ExitStack) -> list[Position]:
    """The points of the file's XY loop. A scan that was stopped gives the time points that it finished."""
    file: Any = closing.enter_context(nd2.ND2File(closing.enter_context(_Unmapped(io.FileIO(path)))))
    sizes = dict(file.sizes)
    check_axes(path.name, sizes, known="PTZCYXS")
    n_points, n_times, n_planes, n_channels, height, width = (sizes.get(axis, 1) for axis in "PTZCYX")
    n_frames = math.prod((n_points, n_times, n_planes))
    check_shape(path.name, width=width * n_channels, height=height, n_planes=n_planes, n_in_all=n_frames)
    frames = {
        (at.get("P", 0), at.get("T", 0), at.get("Z", 0)): frame
        for frame, at in enumerate(file.loop_indices[: file.attributes.sequenceCount])
    }

    def read(point: int, time: int, channel: int, plane: int) -> Plane:
        values = file.read_frame(frames[point, time, plane])
        # The library fills a frame that is not in the file with zeros.
        if not values.any():
            raise EOFError("a frame is missing")
        return Plane(values.reshape(n_channels, height, width, -1)[channel].squeeze())

    described = file.metadata.channels or []
    channels = [_channel(it) for it in described]
    is_calibrated = bool(described) and described[0].volume.axesCalibrated[0]
    names = next(([p.name for p in loop.parameters.points] for loop in file.experiment if loop.type == "XYPosLoop"), [])
    milliseconds = {
        time: file.frame_metadata(frames[0, time, 0]).channels[0].time.relativeTimeMs
        for time in range(n_times)
        if n_times > 1 and (0, time, 0) in frames
    }
    return [
        Position(
            width=width,
            height=height,
            bit_depth=8 * file.dtype.itemsize,
            read=partial(read, point),
            channels=channels if len(channels) == n_channels else [channel_from(str(n + 1)) for n in range(n_channels)],
            n_planes=n_planes,
            times={
                time: (elapsed - milliseconds[0]) / 3.6e6
                for time, elapsed in milliseconds.items()
                if (point, time, n_planes - 1) in frames
            },
            pixel_size_um=pixel_size_um(*file.voxel_size()[:2]) if is_calibrated else None,
            name=(names[point] or "") if len(names) == n_points else "",
            site=point + 1 if n_points > 1 else None,
        )
        for point in range(n_points)
        if (point, 0, n_planes - 1) in frames
    ]


def _channel(described: nd2.structures.Channel) -> Channel:
    # The flag "fluorescence" is the default of any monochrome camera, and tells nothing without a wavelength.
    # For a colour camera, the library makes a wavelength up.
    emits = bool(described.channel.emissionLambdaNm) and described.volume.componentCount == 1
    flags = [] if emits else [flag for flag in described.microscope.modalityFlags if flag != "fluorescence"]
    return channel_from(described.channel.name, *flags, emits=emits)
