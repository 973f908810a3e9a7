"""Writing simulated curves as JPK's instruments would."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from screening_assets.atomic import replacing
from screening_assets.simulate.force_curves import Recording

_TYPES = {
    "approach": "z-extend-force",
    "hold": "constant-height-pause",
    "creep": "constant-force-pause",
    "retract": "z-retract-height",
}
_STYLES = {"approach": "extend", "hold": "pause", "creep": "pause", "retract": "retract"}
_SENSITIVITY_M_V = 50e-9
_VOLTS_PER_COUNT = 1e-5
_PIEZO_M_V = 1e-5


def write_jpk_force(path: Path, recording: Recording) -> None:
    """A `.jpk-force` file. The same recording gives the same bytes."""
    header = {
        "jpk-data-file": "spm-forcefile",
        "file-format-version": "2.0",
        "type": "force-scan-series",
        "force-scan-series.force-segments.count": len(recording.stages),
        "force-scan-series.description.instrument": "simulated",
    }
    _write(path, {"header.properties": _properties(header), **_shared(recording), **_segments(recording)})


def write_jpk_map(path: Path, recordings: Sequence[Recording], *, columns: int = 1) -> None:
    """A `.jpk-force-map` file of recordings taken with one cantilever, row by row on a grid with a pitch of 1 µm."""
    rows = -(-len(recordings) // columns)
    grid = {
        "xcenter": 0,
        "ycenter": 0,
        "ulength": columns * 1e-6,
        "vlength": rows * 1e-6,
        "ilength": columns,
        "jlength": rows,
    }
    header = {"type": "force-scan-map"} | {f"force-scan-map.position-pattern.grid.{key}": grid[key] for key in grid}
    members = {"header.properties": _properties(header), **_shared(recordings[0])}
    for index, recording in enumerate(recordings):
        members |= {f"index/{index}/{name}": content for name, content in _segments(recording).items()}
    _write(path, members)


def _write(path: Path, members: Mapping[str, bytes]) -> None:
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _properties(entries: Mapping[str, object]) -> bytes:
    return "".join(f"{key}={value}\n" for key, value in entries.items()).encode("latin-1")


def _shared(recording: Recording) -> dict[str, bytes]:
    channels = {
        "measuredHeight": {"nominal": (_PIEZO_M_V, "m")},
        "vDeflection": {"distance": (_SENSITIVITY_M_V, "m"), "force": (recording.protocol.spring_constant_n_m, "N")},
    }
    entries: dict[str, object] = {"lcd-infos.count": len(channels)}
    for number, (channel, conversions) in enumerate(channels.items()):
        block = {
            "type": "integer-data",
            "channel.name": channel,
            "encoder.type": "signedinteger",
            **_scaling("encoder", _VOLTS_PER_COUNT, "V"),
            "conversion-set.conversions.list": " ".join(conversions),
            "conversion-set.conversions.default": list(conversions)[-1],
            "conversion-set.conversions.base": "volts",
        }
        for base, (slot, (multiplier, unit)) in zip(["volts", *conversions], conversions.items(), strict=False):
            name = f"conversion-set.conversion.{slot}"
            block |= {f"{name}.defined": "true", f"{name}.base-calibration-slot": base}
            block |= _scaling(name, multiplier, unit)
        entries |= {f"lcd-info.{number}.{key}": value for key, value in block.items()}
    return {"shared-data/header.properties": _properties(entries)}


def _scaling(name: str, multiplier: float, unit: str) -> dict[str, object]:
    entries = {"type": "linear", "style": "offsetmultiplier", "offset": 0.0, "multiplier": multiplier}
    return {f"{name}.scaling.{key}": value for key, value in (entries | {"unit.unit": unit}).items()}


def _segments(recording: Recording) -> dict[str, bytes]:
    members = {}
    newtons_per_volt = _SENSITIVITY_M_V * recording.protocol.spring_constant_n_m
    for index, stage in enumerate(recording.stages):
        volts = {"measuredHeight": stage.height_m / _PIEZO_M_V, "vDeflection": stage.force_n / newtons_per_volt}
        header = {
            "force-segment-header.duration": len(stage.force_n) / recording.protocol.rate_hz,
            "force-segment-header.num-points": len(stage.force_n),
            "force-segment-header.settings.style": _STYLES[stage.kind],
            "force-segment-header.settings.segment-settings.type": _TYPES[stage.kind],
            "channels.list": " ".join(volts),
        }
        for number, (channel, values) in enumerate(volts.items()):
            header |= {
                f"channel.{channel}.lcd-info.*": number,
                f"channel.{channel}.data.file.name": f"channels/{channel}.dat",
            }
            counts = np.rint(values / _VOLTS_PER_COUNT).astype(">i4")
            members[f"segments/{index}/channels/{channel}.dat"] = counts.tobytes()
        members[f"segments/{index}/segment-header.properties"] = _properties(header)
    return members
