"""A model folder: the weights, and the card that says what they are for and where they came from."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pydantic
import safetensors.numpy
from safetensors import SafetensorError

from screening_assets import atomic
from screening_assets.errors import UsageError

Assay = Literal["spheroid", "cell"]
Architecture = Literal["small", "vgg16-unet", "vgg16-unet-scratch", "unet"]
CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"


class Card(pydantic.BaseModel, frozen=True):
    """What a model is. Only `assay` and `architecture` affect its masks; the rest is its record."""

    assay: Assay
    architecture: Architecture
    data: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    scores: dict[str, Any] = {}


def bundled_model(assay: str) -> Path:
    """The folder of the model that comes with the package."""
    if assay not in get_args(Assay):
        raise UsageError(f'There is no segmentation for "{assay}". Choose spheroid or cell.')
    return Path(__file__).parent / "weights" / assay


def read_card(model: Path) -> Card:
    """A model's card."""
    try:
        return Card.model_validate_json((model / CARD_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{model} is not a model: it has no {CARD_FILE}. Make one with `screening train`.") from None
    except pydantic.ValidationError:
        raise UsageError(f"{model / CARD_FILE} is damaged. Restore it, or train the model again.") from None


def read_weights(model: Path) -> dict[str, np.ndarray]:
    """A model's weights, by name."""
    try:
        return safetensors.numpy.load_file(model / WEIGHTS_FILE)
    except (FileNotFoundError, SafetensorError):
        raise UsageError(f"{model / WEIGHTS_FILE} is missing or damaged. Restore it, or train again.") from None


def write_weights(model: Path, weights: Mapping[str, np.ndarray]) -> None:
    """Save a model's weights."""
    atomic.write_bytes(model / WEIGHTS_FILE, safetensors.numpy.save(dict(weights)))


def write_card(model: Path, card: Card) -> None:
    """Save a model's card. A folder is a model once it has one, so this comes last."""
    atomic.write_bytes(model / CARD_FILE, (json.dumps(card.model_dump(), indent=2, ensure_ascii=False) + "\n").encode())
