"""Segmenting and measuring a folder of images that is no plate of a study."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from screening_assets import own_files
from screening_assets.assays.imaging.measuring import ImageJob, measure_images, outline_images
from screening_assets.errors import UsageError
from screening_assets.ingest.images.items import open_images
from screening_assets.ingest.images.pixels import read_header
from screening_assets.ingest.listing import IMAGE_SUFFIXES, FileStat, Listing, list_plate
from screening_assets.parallel import map_in_threads
from screening_assets.segmentation import bundled_model
from screening_assets.study.csv_file import write_csv
from screening_assets.study.reading import stack

_BATCH = 4


def find_images(images: Path, out: Path, *, pixel_size_um: float | None, channel: str | None = None) -> list[ImageJob]:
    """A job for each image. Subfolders are kept, and images of one stem also keep their suffix."""
    folder = images if images.is_dir() and images.suffix.lower() != ".zarr" else images.parent
    if out.resolve() == folder.resolve() or folder.resolve().is_relative_to((out / "masks").resolve()):
        raise UsageError(
            f"{out} holds the images, and masks of your own there would be overwritten. Name another folder."
        )
    listing = (
        list_plate(images, kind="images") if folder == images else Listing(folder, data=(FileStat(images.name, 1, 0),))
    )
    names = [file.path for file in open_images(listing).data]
    if out.resolve().is_relative_to(folder.resolve()):
        names = [name for name in names if not (folder.resolve() / name).is_relative_to(out.resolve())]
    if not names:
        raise UsageError(f"{images} holds no images. These are read: {', '.join(IMAGE_SUFFIXES)}.")
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    return [
        ImageJob(
            name,
            folder / name,
            channel=channel,
            mask=out / f"masks/{stem}.png",
            overlay=out / f"overlays/{stem}.jpg",
            pixel_size_um=pixel_size_um,
        )
        for name in names
        for stem in [stems[name] if uses[stems[name].casefold()] == 1 else name]
    ]


def segment_images(
    assay: str,
    jobs: Sequence[ImageJob],
    out: Path,
    *,
    model: Path | None,
    device: str,
    each: bool,
    done: Callable[[int], None],
) -> pd.DataFrame:
    """Write the masks, the overlays and features.csv, and return the features."""
    model = model or bundled_model(assay)
    options = {"objects": "each" if each else "largest"} if assay == "spheroid" else {}

    def process(chunk: Sequence[ImageJob]) -> pd.DataFrame:
        outlined = outline_images(chunk, assay=assay, model=model, device=device, batch_size=_BATCH)
        failed = outlined[outlined["status"] != "ok"].reindex(columns=["source", "status", "reason"])
        good = [_with_pixel_size(job) for job in chunk if job.source not in set(failed["source"])]
        done(len(chunk))
        return stack([measure_images(good, assay=assay, **options), failed] if good else [failed])

    size = min(_BATCH, -(-len(jobs) // 4))
    pictures = [path for job in jobs for path in (job.mask, job.overlay) if path]
    with own_files.writing(out, [out / "features.csv", *pictures]):
        features = stack(map_in_threads(process, (jobs[start : start + size] for start in range(0, len(jobs), size))))
        features.insert(0, "file", features.pop("source"))
        features = features.sort_values("file", kind="stable", ignore_index=True)
        write_csv(features, out / "features.csv")
    return features


def _with_pixel_size(job: ImageJob) -> ImageJob:
    assert job.image
    return replace(job, pixel_size_um=job.pixel_size_um or read_header(job.image).pixel_size_um)
