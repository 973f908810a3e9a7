"""The work done on single images. It is the same on a thread, on a Dask worker and in `screening segment`."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import pandas as pd

from screening_assets import atomic
from screening_assets.errors import InputError, UsageError
from screening_assets.ingest.images.masks import read_mask
from screening_assets.ingest.images.pixels import read_header, read_image, sharpness
from screening_assets.study.reading import stack

if TYPE_CHECKING:
    from screening_assets.segmentation.framing import View

MOST_OBJECTS = 65535
OVERLAY_SIDE_PX = 1280
NOT_OUTLINED = "not_outlined"
OUTLINED = ("ok", NOT_OUTLINED)
"""The statuses of the images that have a mask and an overlay."""


@dataclass(frozen=True)
class ImageJob:
    """One image, its supplied mask, or both, and where its outlines are kept. A corrected mask wins over any other."""

    source: str
    image: Path | None = None
    supplied_mask: Path | None = None
    channel: str | int | None = None
    needs_sharpness: bool = False
    mask: Path | None = None
    overlay: Path | None = None
    pixel_size_um: float | None = None
    corrected_masks: tuple[Path, ...] = ()


def _flagged(source: str, error: InputError) -> dict[str, Any]:
    return {"source": source, "status": error.status, "reason": str(error)}


def inspect_images(jobs: Sequence[ImageJob]) -> pd.DataFrame:
    """Each file's header."""
    rows = []
    for job in jobs:
        path = job.image or job.supplied_mask
        assert path
        row: dict[str, Any] = {"source": job.source, "status": "ok"}
        try:
            row |= asdict(read_header(path))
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
    for job in jobs:
        if job.corrected_masks or not model:
            try:
                rows.append(_save_outlines(job, _view(job) if job.image else None, _given_labels(job), assay))
            except InputError as error:
                rows.append(_flagged(job.source, error))
    if not model or len(rows) == len(jobs):
        return pd.DataFrame(rows).assign(device=None)

    waiting: deque[tuple[ImageJob, View]] = deque()

    def readable() -> Iterator["View"]:
        for job in (job for job in jobs if not job.corrected_masks):
            try:
                view = _view(job)
            except InputError as error:
                rows.append(_flagged(job.source, error))
                continue
            waiting.append((job, view))
            yield view

    segmenter = load_segmenter(model, device=device, batch_size=batch_size)
    if segmenter.assay != assay:
        raise UsageError(f"{model} is a {segmenter.assay} model. Name one that was trained for the {assay} assay.")
    for labels in segmenter.segment_views(readable()):
        job, view = waiting.popleft()
        try:
            row = _save_outlines(job, view, labels, assay)
            rows.append(row | _verdict(job.source, view, labels, assay) | {"device": segmenter.device})
        except InputError as error:
            rows.append(_flagged(job.source, error))
    return pd.DataFrame(rows)


def _view(job: ImageJob) -> "View":
    from screening_assets.segmentation.framing import find_view

    assert job.image
    return find_view(read_image(job.image, channel=job.channel))


def _given_labels(job: ImageJob) -> np.ndarray:
    from screening_assets.segmentation.mask_file import number_pieces

    if len(job.corrected_masks) > 1:
        first, second = (path.name for path in job.corrected_masks[:2])
        raise InputError(
            f"{job.source} has two masks under corrections/, {first} and {second}. Keep one of them.", "ambiguous_mask"
        )
    if job.corrected_masks:
        return number_pieces(read_mask(job.corrected_masks[0]))
    assert job.supplied_mask
    return read_mask(job.supplied_mask)


def _verdict(source: str, view: "View", labels: np.ndarray, assay: str) -> dict[str, str]:
    from screening_assets.segmentation.presence import is_missed

    if not is_missed(view, labels[view.box], assay):
        return {}
    advice = "Look at its overlay, and mend it with `screening correct` or train a model."
    return {"status": NOT_OUTLINED, "reason": f"{source} shows something that was not outlined. {advice}"}


def _save_outlines(job: ImageJob, view: "View | None", labels: np.ndarray, assay: str) -> dict[str, Any]:
    from screening_assets.morphology.appearance import measure_appearance
    from screening_assets.morphology.blur import focus_score
    from screening_assets.segmentation.mask_file import encode_mask
    from screening_assets.segmentation.overlay import draw_overlay

    assert job.mask and job.overlay
    if view and view.whole.shape != labels.shape:
        sizes = [f"{shape[1]} × {shape[0]}" for shape in (view.whole.shape, labels.shape)]
        mask = f"corrected mask, {job.corrected_masks[0].name}," if job.corrected_masks else "mask"
        raise InputError(
            f"{job.source} is {sizes[0]} px but its {mask} is {sizes[1]}. Export both at one size.", "bad_mask"
        )
    if labels.max() > MOST_OBJECTS:
        numbers = np.union1d(labels, [0])
        if len(numbers) > MOST_OBJECTS + 1:
            raise InputError(
                f"{job.source} has over {MOST_OBJECTS:,} objects. Cut it into smaller images.", "too_large"
            )
        labels = np.searchsorted(numbers, labels).astype(np.int32)
    shown = view.whole if view else (labels > 0).astype(np.float32)
    overlay = draw_overlay(shown, labels, max_side=OVERLAY_SIDE_PX, contrast_from=view.image if view else None)
    atomic.write_bytes(
        job.overlay,
        cv2.imencode(".jpg", cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes(),
    )
    # What only the image can tell goes into the mask's notes, so that archived spheroids can still be measured again.
    notes: dict[str, Any] = {}
    if view and assay == "spheroid":
        appearance = measure_appearance(view.painted_over(), labels)
        notes = {"cut": view.cut_objects(labels), "appearance": list(appearance.items())}
    atomic.write_bytes(job.mask, encode_mask(labels, notes))
    return {
        "source": job.source,
        "status": "ok",
        "pixel_hash": hashlib.sha256(np.ascontiguousarray(view.whole if view else labels, np.float32).data).hexdigest()[
            :16
        ],
        "n_objects": np.count_nonzero(np.bincount(labels[labels > 0])),
        "focus": focus_score(view.image) if view else None,
        "width": labels.shape[1],
        "height": labels.shape[0],
    }


def measure_images(jobs: Sequence[ImageJob], *, assay: str, **options: Any) -> pd.DataFrame:
    """The features of the objects in each stored mask."""
    from screening_assets.morphology.cells import measure_cells
    from screening_assets.morphology.spheroids import measure_spheroids
    from screening_assets.segmentation.mask_file import read_labels, read_notes

    frames = []
    for job in jobs:
        assert job.mask
        labels, size = read_labels(job.mask), job.pixel_size_um
        try:
            if assay == "spheroid":
                notes = read_notes(job.mask)
                appearance, cut = dict(notes.get("appearance", ())), notes.get("cut", ())
                frame = measure_spheroids(labels, pixel_size_um=size, appearance=appearance, cut=cut, **options)
            elif job.image:
                view = _view(job)
                cut = view.cut_objects(labels) if labels.shape == view.whole.shape else ()
                frame = measure_cells(view.painted_over(), labels, pixel_size_um=size, cut=cut, hidden=view.hidden())
            else:
                raise InputError(f"{job.source} has no image, and cells need their intensities. Add it.", "no_image")
        except InputError as error:
            frame = pd.DataFrame([_flagged(job.source, error)])
        frames.append(frame.assign(source=job.source))
    alike = all(frame.columns.equals(frames[0].columns) for frame in frames)
    return pd.concat(frames, ignore_index=True) if alike else stack(frames)
