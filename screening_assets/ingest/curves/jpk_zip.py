"""JPK's zip files: single curves, force maps and QI data."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves.curve import (
    Curve,
    Kind,
    Samples,
    Segment,
    check_curve_size,
    mark_holds,
    position,
    positive,
    reporting_damage,
)

MAX_MEMBER_BYTES = 64 * 2**20
MAX_HEADER_BYTES = 4 * 2**20
# Real maps reach gigabytes but are noise, which packs only a few times over. So the limit on the whole is a ratio.
MAX_PACKING_RATIO = 50

HEIGHT_CHANNELS = ("measuredHeight", "capacitiveSensorHeight", "strainGaugeHeight", "height")

_SEGMENT_HEADER = re.compile(r"((?:index/(\d{1,9})/)?segments/(\d{1,9})/)segment-header\.properties")
_GRID_ENTRY = re.compile(rb"\.position-pattern\.(?:grid\.)?([\w-]+)=(\S+)")
_PLACE_ENTRY = re.compile(rb"\.(position\.[xy]|position-index)=(\S+)")
_SAMPLE_TYPES = {
    "signedshort": ">i2",
    "unsignedshort": ">u2",
    "signedinteger": ">i4",
    "unsignedinteger": ">u4",
    "signedlong": ">i8",
}


class _Scale(NamedTuple):
    """How a channel's stored numbers become physical ones."""

    sample_type: str
    multiplier: float
    offset: float
    unit: str
    spring_constant_n_m: float | None
    sensitivity_m_v: float | None


def segment_kind(segment_type: str) -> Kind:
    """Our name for one of JPK's segment types."""
    if "extend" in segment_type:
        return "approach"
    if "retract" in segment_type:
        return "retract"
    if segment_type in ("constant-height-pause", "constant-height"):
        return "pause"
    if segment_type in ("constant-force-pause", "constant-force", "feedback-on"):
        return "creep"
    return "modulation"


def read_jpk_zip(path: Path) -> Iterator[Curve]:
    """Each curve in order of index. Its segments can be decoded until the next curve is asked for."""
    with path.open("rb") as file:
        with reporting_damage():
            archive = _Archive(zipfile.ZipFile(file), packed_bytes=path.stat().st_size)
        for index, folders in sorted(archive.segment_folders.items()):
            try:
                with reporting_damage():
                    curve = archive.curve(index, folders)
            except InputError as error:
                curve = Curve("jpk", (), index, error=error)
            yield curve


class _Archive:
    def __init__(self, archive: zipfile.ZipFile, *, packed_bytes: int) -> None:
        self._zip = archive
        sizes = [member.file_size for member in archive.filelist]
        if max(sizes, default=0) > MAX_MEMBER_BYTES or sum(sizes) > MAX_MEMBER_BYTES + MAX_PACKING_RATIO * packed_bytes:
            raise InputError(
                f"The file would unpack to {sum(sizes) / 2**20:,.0f} MiB. The limits are {MAX_MEMBER_BYTES >> 20} MiB "
                f"for one channel and {MAX_PACKING_RATIO} times the file's size for all of them.",
                "too_large",
            )
        self.segment_folders: dict[int, dict[int, str]] = defaultdict(dict)
        names = archive.namelist()
        for match in filter(None, map(_SEGMENT_HEADER.fullmatch, names)):
            self.segment_folders[int(match[2] or 0)][int(match[3])] = match[1]
        if not self.segment_folders:
            raise InputError("The file is a zip that holds no JPK force curve. Unpack it if it holds curve files.")
        shared = "shared-data/header.properties"
        self._shared = self._properties(shared) if shared in names else {}
        self._shared_scales: dict[str, _Scale] = {}
        is_map = "segments/0/segment-header.properties" not in self._zip.NameToInfo
        self._grid = self._entries("header.properties", _GRID_ENTRY) if is_map else {}

    def curve(self, index: int, folders: dict[int, str]) -> Curve:
        check_curve_size(segments=len(folders))
        if max(folders) != len(folders) - 1:
            raise ValueError("a segment is missing")
        segments, scales, commanded = [], set(), False
        for _, folder in sorted(folders.items()):
            header = self._properties(f"{folder}segment-header.properties")
            samples = int(header["force-segment-header.num-points"])
            if samples == 0:
                continue
            duration_s = positive(header["force-segment-header.duration"])
            if samples < 0 or (duration_s is None and samples > 1):
                raise ValueError("a segment has no duration")
            channels = header["channels.list"].split()
            height = next((name for name in HEIGHT_CHANNELS if name in channels), None)
            if height is None or "vDeflection" not in channels:
                raise InputError("The curve was saved without its height or vDeflection channel.")
            height_scale, force_scale = self._scale(header, height), self._scale(header, "vDeflection")
            if height_scale.unit != "m":
                raise InputError(f"The channel {height} is not calibrated in metres.", "no_calibration")
            scales.add((force_scale.unit, force_scale.spring_constant_n_m, force_scale.sensitivity_m_v))
            commanded |= height == "height"
            stored = [
                (folder + header[f"channel.{name}.data.file.name"], scale)
                for name, scale in ((height, height_scale), ("vDeflection", force_scale))
            ]
            decode = partial(self._samples, stored, samples, duration_s or 0.0)
            segments.append(Segment(self._kind(header), samples, duration_s or 0.0, decode))
        if len(scales) != 1:
            raise ValueError("its segments differ in calibration" if scales else "it has no samples")
        unit, spring_constant, sensitivity = scales.pop()
        return Curve(
            "jpk",
            mark_holds(segments),
            index,
            unit,
            spring_constant,
            sensitivity,
            position_m=self._position(index, folders[0]),
            commanded_height=commanded,
        )

    def _position(self, index: int, folder: str) -> tuple[float, float] | None:
        """A point of a grid is placed by its number, so that a rotated map still has straight rows."""
        place = self._entries(f"{folder.removesuffix('segments/0/')}header.properties", _PLACE_ENTRY)
        if "ilength" not in self._grid:
            return position(place.get("position.x"), place.get("position.y"))
        columns, rows = int(self._grid["ilength"]), int(self._grid["jlength"])
        row, column = divmod(int(place.get("position-index", index)), columns)
        if row % 2 and self._grid.get("back-and-forth") == "true":
            column = columns - 1 - column
        return (
            float(self._grid["xcenter"]) + float(self._grid["ulength"]) * ((column + 0.5) / columns - 0.5),
            float(self._grid["ycenter"]) + float(self._grid["vlength"]) * ((row + 0.5) / rows - 0.5),
        )

    def _entries(self, name: str, pattern: re.Pattern[bytes]) -> dict[str, str]:
        """The few keys that are wanted of a header, which may be absent."""
        content = self._read(name, MAX_HEADER_BYTES) if name in self._zip.NameToInfo else b""
        return {key.decode(): value.decode("latin-1") for key, value in pattern.findall(content)}

    def _kind(self, header: dict[str, str]) -> Kind:
        link = header.get("force-segment-header.force-segment-header-info.*")
        block, prefix = (
            (self._shared, f"force-segment-header-info.{link}") if link else (header, "force-segment-header")
        )
        return segment_kind(block[f"{prefix}.settings.segment-settings.type"])

    def _scale(self, header: dict[str, str], channel: str) -> _Scale:
        link = header.get(f"channel.{channel}.lcd-info.*")
        if link is None:
            return _compose_scale(header, f"channel.{channel}.", data=f"channel.{channel}.data.")
        if link not in self._shared_scales:
            self._shared_scales[link] = _compose_scale(self._shared, f"lcd-info.{link}.", data=f"lcd-info.{link}.")
        return self._shared_scales[link]

    def _samples(self, stored: list[tuple[str, _Scale]], samples: int, duration_s: float) -> Samples:
        channels = []
        with reporting_damage():
            for name, scale in stored:
                values = np.frombuffer(self._read(name, MAX_MEMBER_BYTES), scale.sample_type)
                if len(values) != samples:
                    raise ValueError(f"{name} has {len(values)} of {samples} samples")
                channels.append(values.astype(np.float64) * scale.multiplier + scale.offset)
        return Samples(np.arange(0.5, samples) * (duration_s / samples), *channels)

    def _properties(self, name: str) -> dict[str, str]:
        lines = self._read(name, MAX_HEADER_BYTES).decode("latin-1").splitlines()
        return dict([line.split("=", 1) for line in lines if "=" in line])

    def _read(self, name: str, limit: int) -> bytes:
        member = self._zip.getinfo(name)
        if member.file_size > limit:
            raise InputError(f"{name} is larger than the limit of {limit >> 20} MiB.", "too_large")
        # zipfile bounds the output of deflate only, and only when it is given a size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is packed with a method that JPK does not use")
        with self._zip.open(member) as file:
            return file.read(member.file_size + 1)


def _compose_scale(block: dict[str, str], prefix: str, *, data: str) -> _Scale:
    """Fold the encoder and each defined conversion, from the base slot up, into one multiplier and offset."""
    encoder = block.get(f"{data}encoder.type")
    if encoder is None and not block[f"{data}type"].startswith("float"):
        raise ValueError("a channel has no encoder")
    first = [] if encoder is None else [f"{data}encoder.scaling."]
    # Slots form a tree. The last that is defined is the most calibrated.
    routes = {block[f"{prefix}conversion-set.conversions.base"]: first}
    steps, factors = first, dict.fromkeys(("force", "distance"))
    for name in block[f"{prefix}conversion-set.conversions.list"].split():
        conversion = f"{prefix}conversion-set.conversion.{name}."
        if block.get(f"{conversion}defined") != "true" or block[f"{conversion}base-calibration-slot"] not in routes:
            continue
        if name in factors:
            factors[name] = positive(block[f"{conversion}scaling.multiplier"])
            if factors[name] is None:
                continue
        steps = routes[name] = [*routes[block[f"{conversion}base-calibration-slot"]], f"{conversion}scaling."]
    multiplier, offset = 1.0, 0.0
    unit = block.get(f"{prefix}unit.unit") or block.get(f"{data}unit.unit", "V")
    for step in steps:
        factor = float(block[f"{step}multiplier"])
        multiplier, offset = multiplier * factor, offset * factor + float(block[f"{step}offset"])
        unit = block.get(f"{step}unit.unit") or block[f"{step}unit"]
    sample_type = ">f4" if encoder is None else _SAMPLE_TYPES[encoder]
    return _Scale(sample_type, multiplier, offset, unit, factors["force"], factors["distance"])
