"""The planes of a TIFF, as its OME, ImageJ or MetaSeries metadata arranges them."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from screening_assets.ingest.images.channels import Channel, channel_from, is_transmitted
from screening_assets.ingest.images.formats.ome import OmeImage, Pages, images_in
from screening_assets.ingest.images.formats.position import Plane, Position, check_shape, parse_xml, pixel_size_um
from screening_assets.ingest.images.formats.sidecars import Fields, told_beside
from screening_assets.ingest.limits import MAX_FILE_PLANES, MAX_IMAGE_PIXELS
from screening_assets.ingest.text import check_size
from screening_assets.ingest.times import HOURS, date_hours
from screening_assets.ingest.wells import parse_well

_TIME_OR_WELL = re.compile(r"\d+d\d+h|(?i:day) ?\d+|\d+ ?(?:h|min)\b|(?<![^\W_])(?:t[:=]?\d+|[A-P]\d\d(?!\d))")

Axes = list[tuple[str, int]]


class Tiff:
    """An open TIFF whose first page is complete and within the limits."""

    def __init__(self, stream: BinaryIO, path: Path) -> None:
        self.path = path
        self.file = tifffile.TiffFile(stream)
        self.page = self.file.pages.first
        self._check(self.page)

    def _check(self, page: Any) -> None:
        key = page.keyframe
        pixels = max(key.imagewidth * key.imagelength * key.imagedepth, key.tilewidth * key.tilelength * key.tiledepth)
        check_size(self.path.name, pixels * math.ceil(key.samplesperpixel / 4), MAX_IMAGE_PIXELS, "pixels")
        parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        size = self.file.filehandle.size
        if len(parts) < math.prod(key.chunked) or not all(0 < start < start + n <= size for start, n in parts):
            raise EOFError("it ends before its pixels do")

    def positions(self) -> list[Position]:
        """The file's positions. Only OME metadata can tell of more than one."""
        n_pages = len(self.file.pages)
        check_size(self.path.name, n_pages, MAX_FILE_PLANES, "pages")
        # tifffile stops quietly at a page that is not there yet, and a stack would pass for a single image.
        handle, form = self.file.filehandle, self.file.tiff
        handle.seek(self.file.pages.next_page_offset)
        if struct.unpack(form.offsetformat, handle.read(form.offsetsize))[0]:
            raise EOFError("it has fewer pages than it declares")

        if self.file.is_ome:
            listed = [
                (image, {at: page for at, page in pages.items() if 0 <= page < n_pages})
                for image, pages in images_in(self.path, self.page.description)
            ]
            # Smaller images are thumbnails, labels and overviews.
            size = self.page.imagewidth, self.page.imagelength
            if found := [(it, pages) for it, pages in listed if pages and (it.sizes["X"], it.sizes["Y"]) == size]:
                return [self._ome(image, pages) for image, pages in found]
        if self.file.is_imagej:
            position = self._imagej(n_pages)
        elif n_pages == 1 and not self.file.is_shaped:
            position = self._arrange([], self._page)
        else:
            position = self._series(n_pages)
        fields = self._metaseries() | told_beside(self.path)
        if len(position.channels) > 1:
            fields.pop("channels", None)
        return [replace(position, **{key: value for key, value in fields.items() if value is not None})]

    def _page(self, index: int, pages: Any = None) -> NDArray[Any]:
        page = (self.file.pages if pages is None else pages)[index]
        if page is None:
            raise EOFError("a page is missing")
        self._check(page)
        return page.asarray(maxworkers=1)

    def _arrange(self, outer: Axes, read_page: Callable[[int], NDArray[Any]], labels: Sequence[str] = ()) -> Position:
        """The position whose pages run along the `outer` axes. An axis that is no time or depth counts as channels."""
        page = self.page
        is_colour = page.photometric not in (0, 1) or any(page.extrasamples)
        outer = [(axis, n) for axis, n in outer if n > 1]
        inner = [(axis, n) for axis, n in zip(page.axes, page.shape, strict=True) if n > 1]
        kept = "YXS" if is_colour else "YX"
        roles = [axis if axis in "TZ" else "C" for axis, _ in outer]
        roles += ["" if axis in kept else "Z" if axis == "Z" else "C" for axis, _ in inner]
        lengths = [n for _, n in (*outer, *inner)]
        counts = {role: math.prod(n for its, n in zip(roles, lengths, strict=True) if its == role) for role in "TCZ"}
        shape = {"width": page.imagewidth, "height": page.imagelength}
        check_shape(self.path.name, **shape, n_planes=counts["C"] * counts["Z"], n_in_all=math.prod(counts.values()))

        def read(time: int, channel: int, plane: int) -> Plane:
            left = {"T": time, "C": channel, "Z": plane}
            index: list[Any] = [slice(None)] * len(roles)
            for at in reversed(range(len(roles))):
                if roles[at]:
                    left[roles[at]], index[at] = divmod(left[roles[at]], lengths[at])
            number = int(np.ravel_multi_index(index[: len(outer)], lengths[: len(outer)])) if outer else 0
            return self._plane(read_page(number).reshape(lengths[len(outer) :])[tuple(index[len(outer) :])])

        names = labels[: counts["C"]] if len(labels) >= counts["C"] else [""] * counts["C"]
        return Position(
            width=page.imagewidth,
            height=page.imagelength,
            bit_depth=int(np.max(page.bitspersample)),
            read=read,
            channels=[channel_from(name or str(number)) for number, name in enumerate(names, 1)],
            n_planes=counts["Z"],
            times=dict.fromkeys(range(counts["T"])) if counts["T"] > 1 else {},
            doubt="pages" if any(axis not in "TZCS" for axis, _ in outer) else "",
        )

    def _plane(self, values: NDArray[Any]) -> Plane:
        page = self.page
        palette = None
        if page.photometric == 3 and page.bitspersample <= 8:
            palette = page.colormap.T >> 8 * int(page.colormap.max() > 255)
        values = np.moveaxis(values, 0, -1) if values.ndim == 3 and page.planarconfig == 2 else values
        return Plane(values, palette, inverted=page.photometric == 0, lossy=page.compression == 7)

    def _series(self, n_pages: int) -> Position:
        """A TIFF of any other kind, as tifffile understands it."""
        if self.file.is_ome:
            # Its metadata is of no use, and tifffile would open the files that it names.
            return self._arrange([("I", n_pages)], self._page)
        alike = [series for series in self.file.series if series.keyframe.shape == self.page.shape]
        if len(alike) > 1:
            pages = [page for series in alike for page in series]
            return self._arrange([("I", len(pages))], lambda index: self._page(index, pages))
        axes = [(axis, n) for axis, n in zip(alike[0].axes, alike[0].shape, strict=True) if n > 1]
        n_outer = len(axes) - sum(n > 1 for n in self.page.shape)
        return self._arrange(axes[:n_outer], lambda index: self._page(index, alike[0]))

    def _imagej(self, n_pages: int) -> Position:
        told = self.file.imagej_metadata or {}
        n_images = told.get("images", 1)
        n_times, n_planes, n_channels = (told.get(key, 1) for key in ("frames", "slices", "channels"))
        labels = told.get("Labels", [])
        labels = [labels] if isinstance(labels, str) else list(labels)
        if n_times * n_planes * n_channels != n_images:
            outer = [("I", n_images)]
        elif n_channels == 1 < n_planes and sum(map(is_transmitted, labels[:n_planes])) == 1:
            # ImageJ calls the slices of any stack z, even those labelled with the names of channels.
            outer = [("T", n_times), ("C", n_planes)]
        else:
            outer = [("T", n_times), ("Z", n_planes), ("C", n_channels)]

        def unlisted(index: int) -> NDArray[Any]:
            self.file.filehandle.seek(self.page.dataoffsets[0] + index * self.page.nbytes)
            return self.file.filehandle.read_array(self.file.byteorder + self.page.dtype.char, self.page.size)

        # A lone channel's label is the name of a file, not of a light.
        has_channels = any(axis in "CI" and n > 1 for axis, n in outer)
        position = self._arrange(outer, self._page if n_images <= n_pages else unlisted, labels if has_channels else ())
        # ImageJ saves a stack of over 4 GB as one page, with the other planes' pixels behind its own.
        end = self.page.dataoffsets[0] + n_images * self.page.nbytes
        if n_images > n_pages and (n_pages > 1 or not self.page.is_final or end > self.file.filehandle.size):
            raise EOFError("it has fewer pages than it declares")

        step_h = told.get("finterval", 0) * HOURS.get(told.get("tunit", "s"), 0)
        if position.n_planes > 1 == n_times:
            n_moments = len({tuple(_TIME_OR_WELL.findall(label)) for label in labels})
            if n_moments > 1 or (step_h and "spacing" not in told):
                position = replace(position, doubt="slices")
        unit = str(told.get("unit", "")).lower()
        # ImageJ turns a print setting into a calibration in inches.
        x, y = (1 / n if n and "XResolution" in self.page.tags and unit != "inch" else 0 for n in self.page.resolution)
        times = {time: time * step_h if step_h else None for time in position.times}
        return replace(position, times=times, pixel_size_um=pixel_size_um(x, y, unit))

    def _ome(self, image: OmeImage, pages: Pages) -> Position:
        times, channels, planes = (sorted({at[axis] for at in pages}) for axis in range(3))
        single = self._arrange([], self._page)
        check_shape(self.path.name, width=single.width, height=single.height, n_planes=len(planes) * len(channels))
        n_samples = len(single.channels)

        def read(time: int, channel: int, plane: int) -> Plane:
            channel, sample = divmod(channel, n_samples)
            # A channel may have been taken in one plane of the stack only.
            taken = [pages[at] for z in (planes[plane], *planes) if (at := (time, channels[channel], z)) in pages]
            if not taken:
                raise EOFError("a page is missing")
            return self._arrange([], lambda _: self._page(taken[0])).read(0, sample, 0)

        numbered = [Channel(str(number + 1)) for number in range(len(channels) * n_samples)]
        return replace(
            single,
            read=read,
            channels=numbered if n_samples > 1 else [image.channels[channel] for channel in channels],
            n_planes=len(planes),
            times={time: image.hours.get(time) for time in times} if image.sizes["T"] > 1 else {},
            pixel_size_um=image.pixel_size_um,
            name=image.name,
            well=image.well,
            site=image.site,
            first_file=min(name for name, _ in image.files) if len(image.files) > 1 else "",
            plane=planes[0] if len(planes) < image.sizes["Z"] and len(image.files) > 1 else None,
        )

    def _metaseries(self) -> Fields:
        """What MetaMorph and MetaXpress write in the description."""
        if not self.file.is_metaseries:
            return {}
        told = {it.get("id"): it.get("value", "") for it in parse_xml(self.page.description).iterfind(".//*[@id]")}
        fields: Fields = {}
        if told.get("spatial-calibration-state") == "on":
            x, y = (float(told.get(f"spatial-calibration-{axis}", 0)) for axis in "xy")
            fields["pixel_size_um"] = pixel_size_um(x, y, told.get("spatial-calibration-units", ""))
        if light := told.get("_IllumSetting_"):
            fields["channels"] = [channel_from(light)]
        if place := re.fullmatch(r"(\w+) : Site \d+", told.get("stage-label", "")):
            fields["well"] = parse_well(place[1])
        taken = told.get("acquisition-time-local", "")
        fields["date_h"] = date_hours(f"{taken[:4]}-{taken[4:6]}-{taken[6:]}")
        return fields
