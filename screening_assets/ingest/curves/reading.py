"""Opening a curve file, whose format is told by its content: the .txt of four instruments look alike by name."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from screening_assets.errors import InputError
from screening_assets.ingest.curves import asylum, jpk_text, nanoscope, nanoscope_text, optics11
from screening_assets.ingest.curves.curve import MAX_SAMPLES, MAX_TEXT_BYTES, Curve, check_curve_size, reporting_damage
from screening_assets.ingest.curves.delimited import read_delimited
from screening_assets.ingest.curves.jpk_zip import read_jpk_zip
from screening_assets.ingest.text import decode

_GZIP_SIGNATURE = b"\x1f\x8b"


def read_curves(
    path: Path | str,
    *,
    spring_constant: float | None = None,
    sensitivity_nm_v: float | None = None,
    recalibrate: bool = False,
) -> Iterator[Curve]:
    """Each curve of a JPK, Bruker, Asylum, Optics11 or CSV file.

    `spring_constant` (N/m) and `sensitivity_nm_v` serve curves that record none or, with `recalibrate`, all curves.
    Decode a curve's segments before asking for the next curve: a map is never held in memory, and is closed at its end.
    Bad content raises InputError, here or from `decode`. An OSError is the disk's, and is worth a retry.
    """
    sensitivity_m_v = sensitivity_nm_v and sensitivity_nm_v * 1e-9
    for curve in _read_as_saved(Path(path)):
        yield curve.calibrated(
            spring_constant_n_m=spring_constant, sensitivity_m_v=sensitivity_m_v, override=recalibrate
        )


def describe_file(path: Path | str) -> list[dict[str, Any]]:
    """A row per curve with what the file says about it, or one row with the reason it cannot be read."""
    try:
        return [_describe(curve) for curve in read_curves(path)]
    except InputError as error:
        return [_describe(Curve("", (), error=error)) | {"curve": None}]


def _describe(curve: Curve) -> dict[str, Any]:
    kinds = [segment.kind for segment in curve.segments]
    return {
        "status": curve.error.status if curve.error else "ok",
        "reason": str(curve.error) if curve.error else None,
        "curve": curve.index,
        "format": curve.format or None,
        "segments": ", ".join(kinds) or None,
        "holds": kinds.count("hold") if kinds else None,
        "samples": sum(segment.samples for segment in curve.segments) or None,
        "duration_s": sum(segment.duration_s for segment in curve.segments if curve.timed) or np.nan,
        "pause_s": next((each.duration_s for each in curve.segments if each.kind in ("hold", "creep")), np.nan),
        "spring_constant_n_m": curve.spring_constant_n_m or np.nan,
        "sensitivity_nm_v": (curve.sensitivity_m_v or np.nan) * 1e9,
        "tip_radius_m": curve.tip_radius_m or np.nan,
    }


def _read_as_saved(path: Path) -> Iterable[Curve]:
    with path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise InputError("The file is empty. It may still be being copied.")
    if start.startswith(b"PK") or path.suffix.lower().startswith(".jpk-"):
        return read_jpk_zip(path)
    if start.startswith(nanoscope.SIGNATURES) and path.suffix.lower() != ".txt":
        return nanoscope.read_nanoscope(path)
    if path.suffix.lower() == ".ibw":
        return [asylum.read_asylum(_read_within_limit(path, gzipped=False))]
    return [_read_text(path, gzipped=start.startswith(_GZIP_SIGNATURE))]


def _read_text(path: Path, *, gzipped: bool) -> Curve:
    content = _read_within_limit(path, gzipped=gzipped)
    if len(content) > MAX_SAMPLES:
        check_curve_size(samples=content.count(b"\n"))
    if not content.isascii() or b"\0" in content[:2]:
        content = decode(content, name="The file").encode()
    if content.startswith(jpk_text.SIGNATURE):
        return jpk_text.read_jpk_text(content)
    if optics11.SIGNATURE.search(content, 0, 2**16):
        return optics11.read_optics11(content.decode())
    if nanoscope_text.SIGNATURE.search(content, 0, 2**18):
        return nanoscope_text.read_nanoscope_text(content.decode())
    return read_delimited(content.decode())


def _read_within_limit(path: Path, *, gzipped: bool) -> bytes:
    chunks: list[bytes] = []
    size = path.stat().st_size
    with reporting_damage(), gzip.open(path) if gzipped else path.open("rb") as file:
        while size <= MAX_TEXT_BYTES and (chunk := file.read(2**20)):
            chunks.append(chunk)
            size = max(size, file.tell())
    if size > MAX_TEXT_BYTES:
        raise InputError(f"The file holds more than the limit of {MAX_TEXT_BYTES >> 20} MiB.", "too_large")
    return b"".join(chunks)
