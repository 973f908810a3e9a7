"""Handing a plate's images and their present masks to the user, for correction."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile

from screening_assets import atomic
from screening_assets.assays.imaging import corrections
from screening_assets.assays.imaging.tables import images_table, masks_table
from screening_assets.errors import UsageError, some
from screening_assets.ingest.images.pixels import image_digest, read_image
from screening_assets.segmentation.mask_file import draft_notes, encode_mask, read_labels
from screening_assets.study.folder import PlateFolder, StudyFolder


class Draft(NamedTuple):
    """An image among the corrections. Its mask is not `new` if one was there already, and then it was left alone."""

    source: str
    image: Path
    mask: Path
    new: bool


def write_drafts(study: StudyFolder, plate_name: str, files: Sequence[str]) -> list[Draft]:
    """Put some of a plate's images, and their masks, among the corrections. No file is ever replaced."""
    plate = _find_plate(study, plate_name)
    outlined = _outlined_images(study, plate)
    sources = list(dict.fromkeys(_find_source(plate, outlined, file) for file in files))
    for source in sources:
        _check_unchanged(plate, source, outlined.at[source, "content_hash"])
    present = corrections.mask_files(study, plate.assay, outlined["content_hash"])
    folder = corrections.folder(study, plate.assay)
    channel = study.settings.of(plate.assay).for_plate(plate.name).channel  # type: ignore[attr-defined]
    drafts = []
    for source, digest, stored in outlined.loc[sources, ["content_hash", "mask"]].itertuples():
        stem = corrections.file_stem(plate.name, source, digest)
        image = next(folder.glob(f"images/*-{stem.rpartition('-')[2]}.tif"), folder / "images" / f"{stem}.tif")
        if not image.exists():
            atomic.write_bytes(image, _as_tiff(read_image(plate.path / source, channel=channel)))
        mask = present[digest][0] if digest in present else folder / "masks" / f"{image.stem}.png"
        if digest not in present:
            labels = read_labels(study.store.root / stored)
            atomic.write_bytes(mask, encode_mask(labels, draft_notes(labels)))
        drafts.append(Draft(source, image, mask, digest not in present))
    return drafts


def _find_plate(study: StudyFolder, name: str) -> PlateFolder:
    """The plate of images called `name` or `<assay>:<name>`."""
    plates = [
        plate
        for assay in study.assays.values()
        if masks_table(assay.name) in assay.tables
        for plate in study.plates(assay.name)
    ]
    named = [p for p in plates if name.casefold() in (p.name.casefold(), f"{p.assay}:{p.name}".casefold())]
    if not named:
        there = f"The inboxes hold {some(plate.name for plate in plates)}." if plates else "The inboxes hold none."
        raise UsageError(
            f"There is no plate of images called {name}. {there} An archived plate must be put back first."
        )
    if len(named) > 1:
        raise UsageError(f"Two assays have a plate {name}. Write {' or '.join(f'{p.assay}:{name}' for p in named)}.")
    return named[0]


def _outlined_images(study: StudyFolder, plate: PlateFolder) -> pd.DataFrame:
    """The `content_hash`, `mask` and `reason` of each of a plate's images, by source."""
    images, masks = images_table(plate.assay), masks_table(plate.assay)
    if not all(study.store.path(table, plate.key).exists() for table in (images, masks)):
        raise UsageError(f"{plate.name} has not been outlined yet. Run `screening run` first.")
    hashes = study.store.read(images, plate.key, ["source", "content_hash"])
    return study.store.read(masks, plate.key, ["source", "mask", "reason"]).merge(hashes).set_index("source")


def _find_source(plate: PlateFolder, outlined: pd.DataFrame, file: str) -> str:
    """The image that a user means by its path in the plate's folder, its name alone, or its path on the disk."""
    typed = file.replace("\\", "/").casefold()
    paths = {source: f"/{plate.name}/{source}".casefold() for source in outlined.index}
    found = [source for source in paths if source.casefold() == typed]
    found = found or [source for source, path in paths.items() if path.endswith(f"/{typed}") or typed.endswith(path)]
    if not found:
        raise UsageError(f"{plate.name} has no outlined image {file}. It has {some(paths) or 'none'}.")
    if len(found) > 1:
        raise UsageError(f"{plate.name} has several images called {file}: {some(found)}. Give the whole path.")
    if pd.isna(outlined.at[found[0], "mask"]):
        raise UsageError(f"{found[0]} has no mask to correct. {outlined.at[found[0], 'reason']}")
    return str(found[0])


def _check_unchanged(plate: PlateFolder, source: str, digest: str) -> None:
    try:
        if image_digest(plate.path / source)[1] != digest:
            raise UsageError(f"{source} has changed since it was outlined. Run `screening run` first.")
    except FileNotFoundError:
        raise UsageError(f"{source} is no longer in {plate.path}. Put it back to correct it.") from None


def _as_tiff(image: np.ndarray) -> bytes:
    """The plane that was outlined, in the smallest type that holds its values."""
    whole = (kind for kind in (np.uint8, np.uint16) if np.array_equal(image, image.clip(0, np.iinfo(kind).max).round()))
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, image.astype(next(whole, np.float32)))
    return buffer.getvalue()
