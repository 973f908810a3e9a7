"""The planes of a TIFF, and what its OME or ImageJ metadata says of them."""

import math
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from defusedxml import ElementTree
from numpy.typing import NDArray

from screening_assets.errors import InputError
from screening_assets.ingest.images.channels import is_transmitted, pick_channel
from screening_assets.ingest.limits import MAX_IMAGE_PIXELS, MAX_IMAGE_PLANES
from screening_assets.ingest.text import check_size

SHARPEST = "sharpest"
"""The value of `channel` that declares a TIFF's unlabelled pages to be a z-stack."""

_MICROMETRES = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"), 1.0
)
_LARGEST_PIXEL_UM = 80
"""300 dpi is 85 µm: anything as coarse is a print setting, whatever its unit."""


class Tiff:
    """An open TIFF whose first page is complete and within the limits."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self.file = tifffile.TiffFile(stream)
        self.page = self.file.pages.first
        self._check(self.page)
        # Parsed here first, because tifffile's own XML parser expands entities.
        self._ome = ElementTree.fromstring(self.page.description) if self.file.is_ome else None

    def _check(self, page: Any) -> None:
        key = page.keyframe
        pixels = max(key.imagewidth * key.imagelength * key.imagedepth, key.tilewidth * key.tilelength * key.tiledepth)
        check_size(self.name, pixels * math.ceil(key.samplesperpixel / 4), MAX_IMAGE_PIXELS, "pixels")
        parts = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        size = self.file.filehandle.size
        if len(parts) < math.prod(key.chunked) or not all(0 < start < start + n <= size for start, n in parts):
            raise EOFError("it ends before its pixels do")

    def pixel_size_um(self) -> float | None:
        """The side of a square pixel. The resolution tags alone hold a print setting, and do not count."""
        sides = []
        if self._ome is not None and (pixels := self._ome.find(".//{*}Pixels")) is not None:
            sides = [
                float(size) * _MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                for axis in "XY"
                if (size := pixels.get(f"PhysicalSize{axis}"))
            ]
        elif self.file.is_imagej and "XResolution" in self.page.tags:
            unit = str(self.file.imagej_metadata.get("unit", "")).lower()
            sides = [_MICROMETRES.get(unit, 0) / per_unit for per_unit in self.page.resolution if per_unit]
        if sides and 0 < sides[0] < _LARGEST_PIXEL_UM and math.isclose(sides[0], sides[-1], rel_tol=0.01):
            return float(f"{sides[0]:.7g}")
        return None

    def planes(self, channel: str | int | None) -> Iterator[NDArray[Any]]:
        """The z-planes of the channel to analyse, one at a time, each with any colour samples last."""
        pages, axes = self._stack()
        in_page = [n for n in self.page.shape if n > 1]
        n_outer = len(axes) - len(in_page)
        is_colour = self.page.photometric not in (0, 1) or any(self.page.extrasamples)
        choices: list[Any] = []
        for position, (axis, n) in enumerate(axes):
            is_sample = position >= n_outer and is_colour and axis != "C" and n == self.page.samplesperpixel
            if axis in "YX" or is_sample:
                choices.append([slice(None)])
            else:
                choices.append(self._choose(axis, n, channel))
        for picks in np.ndindex(*map(len, choices)):
            index = tuple(choice[pick] for choice, pick in zip(choices, picks, strict=True))
            page = pages[int(np.ravel_multi_index(index[:n_outer], [n for _, n in axes[:n_outer]])) if n_outer else 0]
            if page is None:
                raise EOFError("a page is missing")
            self._check(page)
            plane = page.asarray(maxworkers=1).reshape(in_page)[index[n_outer:]]
            yield np.moveaxis(plane, 0, -1) if plane.ndim == 3 and self.page.planarconfig == 2 else plane

    def _stack(self) -> tuple[Any, list[tuple[str, int]]]:
        """The pages, and the axes longer than one."""
        n_pages = len(self.file.pages)
        check_size(self.name, n_pages, MAX_IMAGE_PLANES, "pages")
        # tifffile stops quietly at a page that is not there yet, and a stack would pass for a single image.
        handle, form = self.file.filehandle, self.file.tiff
        handle.seek(self.file.pages.next_page_offset)
        (next_page,) = struct.unpack(form.offsetformat, handle.read(form.offsetsize))
        if next_page or (self.file.is_imagej and self.file.imagej_metadata.get("images", 1) > n_pages):
            raise EOFError("it has fewer pages than it declares")
        if n_pages == 1 and not self.file.is_shaped:
            pages, axes, shape = [self.page], self.page.axes, self.page.shape
        else:
            if self._ome is not None:
                for pixels in self._ome.iterfind(".//{*}Pixels"):
                    declared = math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT")
                    check_size(self.name, declared, 4 * MAX_IMAGE_PLANES, "planes")
            # Smaller series are thumbnails.
            alike = [series for series in self.file.series if series.keyframe.shape == self.page.shape]
            pages, axes, shape = alike[0], alike[0].axes, alike[0].shape
            if len(alike) > 1 and self._ome is not None:
                raise InputError(f"{self.name} holds {len(alike)} positions. Export one file for each.", "stack")
            if len(alike) > 1:
                pages = [page for series in alike for page in series]
                axes, shape = "I" + self.page.axes, (len(pages), *self.page.shape)
        return pages, [(axis, n) for axis, n in zip(axes, shape, strict=True) if n > 1]

    def _choose(self, axis: str, n: int, channel: str | int | None) -> list[int]:
        # ImageJ calls the slices of any stack z, even those labelled with the names of channels.
        labels = self._channel_names(n) if axis == "Z" and self.file.is_imagej else []
        if sum(map(is_transmitted, labels)) == 1 and "channels" not in self.file.imagej_metadata:
            axis = "C"
        if axis == "Z" or (axis in "IQ" and channel == SHARPEST):
            return list(range(n))
        if axis == "T":
            raise InputError(f"{self.name} holds {n} time points. Export one file for each.", "stack")
        if axis not in "CS" and channel is None:
            raise InputError(
                f"{self.name} has {n} pages, and does not say what they are. If they are channels, give one, "
                f'as in `channel = 1`; for a z-stack set `channel = "{SHARPEST}"`; export time points one to a file.',
                "ambiguous_channel",
            )
        return [pick_channel(self._channel_names(n), channel, where=self.name)]

    def _channel_names(self, n: int) -> list[str]:
        names: list[str] = []
        if self._ome is not None:
            names = [
                " ".join(filter(None, (c.get("Name"), c.get("ContrastMethod", "").replace("Fluorescence", ""))))
                or c.get("IlluminationType", "")
                for c in self._ome.iterfind(".//{*}Channel")
            ]
        elif self.file.is_imagej:
            names = list(self.file.imagej_metadata.get("Labels", []))
        names = names[:n] if len(names) >= n else [""] * n
        return [name or str(number) for number, name in enumerate(names, 1)]
