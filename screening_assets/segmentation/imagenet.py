"""VGG16's ImageNet weights, from Hugging Face or a local file."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from screening_assets.errors import UsageError

REPOSITORY = "timm/vgg16.tv_in1k"
_FILE = "model.safetensors"
_SOURCE = f"https://huggingface.co/{REPOSITORY}/resolve/main/{_FILE}"
_BLOCKS = ((64, (0, 2)), (128, (5, 7)), (256, (10, 12, 14)), (512, (17, 19, 21)), (512, (24, 26, 28)))


def download() -> Path:
    """The weights' file, fetched once (530 MB) into Hugging Face's cache."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, _FILE))
    # The library lets its HTTP client's errors through, and their classes change between its versions.
    except Exception as error:
        raise UsageError(
            f"VGG16's ImageNet weights could not be downloaded ({type(error).__name__}). Connect to the network, or "
            f"fetch {_SOURCE} on another machine and name it with --imagenet-weights."
        ) from error


def encoder_weights(path: Path) -> dict[str, np.ndarray]:
    """The 13 convolutions of a torchvision-style file, under the names and in the layout of our encoder."""
    wrong = UsageError(f"{path} does not hold VGG16's weights. Use the file {_SOURCE}.")
    weights, channels = {}, 3
    try:
        with safe_open(path, "numpy") as file:
            for block, (width, indices) in enumerate(_BLOCKS, start=1):
                for number, index in enumerate(indices, start=1):
                    kernel, bias = (file.get_tensor(f"features.{index}.{part}") for part in ("weight", "bias"))
                    if kernel.shape != (width, channels, 3, 3) or bias.shape != (width,):
                        raise wrong
                    weights[f"encoder{block}_{number}/kernel"] = kernel.transpose(2, 3, 1, 0).astype(np.float32)
                    weights[f"encoder{block}_{number}/bias"] = bias.astype(np.float32)
                    channels = width
    except (SafetensorError, OSError) as error:
        raise wrong from error
    return weights
