"""Finding a study's segmentation models, and telling when one has changed."""

from functools import lru_cache
from pathlib import Path

from screening_assets.errors import UsageError
from screening_assets.segmentation.model import CARD_FILE, WEIGHTS_FILE, bundled_model
from screening_assets.study.folder import StudyFolder
from screening_assets.study.records import content_hash, fingerprint

BUNDLED = "bundled"


def model_folder(study: StudyFolder, assay: str, name: str | None) -> Path:
    """The folder of the model that a `model` setting names."""
    folder = bundled_model(assay) if name is None else study.model(name)
    if not all(path.is_file() for path in weight_files(folder)):
        raise UsageError(
            f'study.toml names the {assay} model "{name}", but {folder} holds none. '
            f"Train it with `screening train {assay} LABELLED --out {folder}`, or remove `model`."
        )
    return folder


def weight_files(folder: Path) -> list[Path]:
    """The files that decide what a model does."""
    return [folder / WEIGHTS_FILE, folder / CARD_FILE]


def model_hash(folder: Path) -> str:
    """A hash of a model's content, wherever it lies."""
    return _hash(tuple((path, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in weight_files(folder)))


@lru_cache(maxsize=16)
def _hash(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    return fingerprint([content_hash(path) for path, _, _ in stamps])
