"""The work done on single images. It is the same on a thread, on a Dask worker and in `screening segment`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from screening_assets import atomic
from screening_assets.errors import InputError, UsageError
from screening_assets.ingest.images.masks import read_mask
from screening_assets.ingest.images.pixels import read_header, read_image, sharpness
from screening_assets.study.reading import stack
from screening_assets.study.records import content_hash

MOST_OBJECTS = 65535
OVERLAY_SIDE_PX = 1280


@dataclass(frozen=True)
class ImageJob:
    """One image, its supplied mask, or both, and where its outlines are kept."""

    source: str
    image: Path | None = None
    supplied_mask: Path | None = None
    channel: str | int | None = None
    needs_sharpness: bool = False
    mask: Path | None = None
    overlay: Path | None = None
    pixel_size_um: float | None = None


def _flagged(source: str, error: InputError) -> dict[str, Any]:
    return {"source": source, "status": error.status, "reason": str(error)}


def inspect_images(jobs: Sequence[ImageJob]) -> pd.DataFrame:
    """Each file's hash and header."""
    rows = []
    for job in jobs:
        path = job.image or job.supplied_mask
        assert path
        row: dict[str, Any] = {"source": job.source, "status": "ok", "size_bytes": path.stat().st_size}
        try:
            row |= asdict(read_header(path))
            row["content_hash"] = content_hash(path)
            row["mask_hash"] = content_hash(job.supplied_mask) if job.supplied_mask else None
            if job.needs_sharpness:
                row["sharpness"] = sharpness(read_image(path, channel=job.channel))
        except InputError as error:
            row |= _flagged(job.source, error)
        rows.append(row)
    return pd.DataFrame(rows)


def outline_images(
    jobs: Sequence[ImageJob], *, assay: str, model: Path | None, device: str, batch_size: int
) -> pd.DataFrame:
    """Write each image's mask and overlay. Without `model`, the masks are the supplied ones."""
    from screening_assets.segmentation import load_segmenter

    rows: list[dict[str, Any]] = []
    decoded: list[tuple[ImageJob, np.ndarray | None]] = []

    def readable() -> Iterator[Any]:
        for job in jobs:
            try:
                image = read_image(job.image, channel=job.channel) if job.image else None
                given = read_mask(job.supplied_mask) if job.supplied_mask and not model else image
            except InputError as error:
                rows.append(_flagged(job.source, error))
                continue
            decoded.append((job, image))
            yield given

    segmenter = load_segmenter(model, device=device, batch_size=batch_size) if model else None
    if segmenter and segmenter.assay != assay:
        raise UsageError(f"{model} is a {segmenter.assay} model. Name one that was trained for the {assay} assay.")
    for labels in segmenter.segment_many(readable()) if segmenter else readable():
        job, image = decoded.pop(0)
        try:
            rows.append(_save_outlines(job, image, labels) | {"device": segmenter.device if segmenter else None})
        except InputError as error:
            rows.append(_flagged(job.source, error))
    return pd.DataFrame(rows)


def _save_outlines(job: ImageJob, image: np.ndarray | None, labels: np.ndarray) -> dict[str, Any]:
    from screening_assets.morphology.blur import focus_score
    from screening_assets.segmentation.overlay import draw_overlay

    assert job.mask and job.overlay
    if image is not None and image.shape != labels.shape:
        sizes = [f"{shape[1]} × {shape[0]}" for shape in (image.shape, labels.shape)]
        raise InputError(
            f"{job.source} is {sizes[0]} px but its mask is {sizes[1]}. Export both at one size.", "bad_mask"
        )
    if labels.max() > MOST_OBJECTS:
        numbers = np.union1d(labels, [0])
        if len(numbers) > MOST_OBJECTS + 1:
            raise InputError(
                f"{job.source} has over {MOST_OBJECTS:,} objects. Cut it into smaller images.", "too_large"
            )
        labels = np.searchsorted(numbers, labels).astype(np.int32)
    overlay = draw_overlay(
        (labels > 0).astype(np.float32) if image is None else image, labels, max_side=OVERLAY_SIDE_PX
    )
    atomic.write_bytes(
        job.overlay, cv2.imencode(".jpg", overlay[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    )
    atomic.write_bytes(job.mask, cv2.imencode(".png", labels.astype(np.uint16))[1].tobytes())
    return {
        "source": job.source,
        "status": "ok",
        "n_objects": np.count_nonzero(np.bincount(labels[labels > 0])),
        "focus": None if image is None else focus_score(image),
        "width": labels.shape[1],
        "height": labels.shape[0],
    }


def measure_images(jobs: Sequence[ImageJob], *, assay: str, **options: Any) -> pd.DataFrame:
    """The features of the objects in each stored mask."""
    from screening_assets.morphology.cells import measure_cells
    from screening_assets.morphology.spheroids import measure_spheroids

    frames = []
    for job in jobs:
        assert job.mask
        labels = cv2.imdecode(np.fromfile(job.mask, np.uint8), cv2.IMREAD_UNCHANGED).astype(np.int32)
        try:
            if assay == "spheroid":
                frame = measure_spheroids(labels, pixel_size_um=job.pixel_size_um, **options)
            elif job.image:
                frame = measure_cells(
                    read_image(job.image, channel=job.channel), labels, pixel_size_um=job.pixel_size_um
                )
            else:
                raise InputError(f"{job.source} has no image, and cells need their intensities. Add it.", "no_image")
        except InputError as error:
            frame = pd.DataFrame([_flagged(job.source, error)])
        frames.append(frame.assign(source=job.source))
    return stack(frames)
