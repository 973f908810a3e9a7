"""Outlines that the user has corrected, in `corrections/<assay>/{images,masks}/`.

A correction's name ends with the start of its image's content hash. It therefore follows the image when the file or the
plate is renamed, and lapses when the image is replaced by another.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from screening_assets.ingest.listing import list_plate
from screening_assets.study.folder import StudyFolder
from screening_assets.study.records import content_hash, fingerprint

CORRECTED = "corrected"
_HASH_DIGITS = 12
_IMAGE_HASH = re.compile(rf".*-([0-9a-f]{{{_HASH_DIGITS}}})(?![0-9a-f])", re.DOTALL)


class Correction(NamedTuple):
    """An image's corrected mask. More than one path is a mistake, which is reported when the image is outlined."""

    paths: tuple[Path, ...]
    content_hash: str


def folder(study: StudyFolder, assay: str) -> Path:
    """Where an assay's corrections are."""
    return study.root / "corrections" / assay


def exist(study: StudyFolder, assay: str) -> bool:
    """Whether the assay may have corrections."""
    return folder(study, assay).is_dir()


def file_stem(plate: str, source: str, image_hash: str) -> str:
    """The name, less its suffix, that an image and its mask have among the corrections."""
    readable = re.sub(r"[^\w-]+", "_", f"{plate}_{PurePosixPath(source).with_suffix('')}", flags=re.ASCII)
    return f"{readable.strip('_')[-100:]}-{image_hash[:_HASH_DIGITS]}"


def mask_files(study: StudyFolder, assay: str, image_hashes: Iterable[str | None]) -> dict[str, list[Path]]:
    """Every mask that the corrections hold for these images, edited or not, by the image's hash."""
    if not exist(study, assay):
        return {}
    wanted = {digest[:_HASH_DIGITS]: digest for digest in image_hashes if isinstance(digest, str)}
    found = defaultdict(list)
    for file in list_plate(folder(study, assay), kind="images").masks:
        if (named := _IMAGE_HASH.match(PurePosixPath(file.path).name)) and named[1] in wanted:
            found[wanted[named[1]]].append(folder(study, assay) / file.path)
    return dict(found)


def find(study: StudyFolder, assay: str, image_hashes: Iterable[str | None]) -> dict[str, Correction]:
    """The corrections of these images, by the image's hash."""
    found = {
        digest: _correction(tuple((path, (stat := path.stat()).st_size, stat.st_ctime_ns) for path in paths))
        for digest, paths in mask_files(study, assay, image_hashes).items()
    }
    return {digest: correction for digest, correction in found.items() if correction.paths}


@lru_cache(maxsize=4096)
def _correction(stamps: tuple[tuple[Path, int, int], ...]) -> Correction:
    from screening_assets.segmentation.mask_file import masks_that_count

    paths = masks_that_count([path for path, _, _ in stamps])
    return Correction(tuple(paths), fingerprint([content_hash(path) for path in paths]))
