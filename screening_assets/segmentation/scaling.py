"""Bringing an image to the size and the range of values that a network expects."""

from collections.abc import Generator, Sequence

import cv2
import numpy as np

from screening_assets.simulate.optics import blur

Procedure = Generator[np.ndarray, np.ndarray, np.ndarray]
"""Yields network inputs, is sent their outputs, and returns labels."""

_SAMPLED_PIXELS = 40_000
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SD = np.array([0.229, 0.224, 0.225], np.float32)


def clean(image: np.ndarray) -> np.ndarray:
    """A float32 image from 0 to 1, with hot pixels tamed. All zeros if it shows nothing else."""
    (lowest, highest), (low, high) = cv2.minMaxLoc(image)[:2], cv2.minMaxLoc(cv2.medianBlur(image, 3))[:2]
    low, high = max(lowest, low - (high - low) / 2), min(highest, high + (high - low) / 2)
    image = np.clip(image, low, high)
    image -= low
    image /= high - low or 1
    return np.zeros_like(image) if _is_noise(image) else image


def _is_noise(image: np.ndarray) -> bool:
    """Whether 4×4 blocks differ no more than they would in noise of one strength throughout."""
    rows, columns = image.shape[0] // 4, image.shape[1] // 4
    if rows * columns < 100:
        return False
    blocks = resize(image[: 4 * rows, : 4 * columns], (rows, columns))
    expected_sd = cv2.meanStdDev(image)[1].item() / 4
    if blocks.std() >= 1.1 * expected_sd or abs(blocks - blocks.mean()).max() >= 8 * expected_sd:
        return False
    # Small cells in a flattened image average out as noise does, but unlike noise they are stronger in some places.
    energy = resize(np.square(image - image.mean()), (-(-rows // 4), -(-columns // 4)))
    return bool(energy.std() < 0.35 * energy.mean())


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample without aliasing."""
    if image.shape[:2] == shape:
        return image
    # Averaging over whole pixels is several times as fast as over fractions of them.
    while (
        image.shape[0] >= 3 * shape[0] and image.shape[1] >= 3 * shape[1] and not (image.shape[0] | image.shape[1]) % 2
    ):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    how = cv2.INTER_AREA if shape[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, shape[::-1], interpolation=how)


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample a label image, keeping pixel centres aligned."""
    if labels.shape == shape:
        return labels
    return cv2.resize(labels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def scaled_shape(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    """An image's shape after magnifying it by `scale`, made even for the small network's half-size output."""
    return 2 * max(1, round(shape[0] * scale / 2)), 2 * max(1, round(shape[1] * scale / 2))


def percentiles(image: np.ndarray, percents: Sequence[float]) -> list[float]:
    """Percentiles of an even sample of the pixels."""
    step = max(1, int((image.size / _SAMPLED_PIXELS) ** 0.5))
    ordered = np.sort(image[::step, ::step], axis=None)
    return [float(ordered[round(percent / 100 * (len(ordered) - 1))]) for percent in percents]


def standardise(image: np.ndarray, background: float | None = None) -> np.ndarray:
    """Put the background, by default the median, at 0, and make the range 2 wide, less outliers."""
    low, median, high = percentiles(image, [0.1, 50, 99.9])
    median = median if background is None else background
    # An object smaller than the trimmed tails must not be blown up along with the noise.
    spread = max(high - low, float(np.ptp(image)) / 4)
    return (image - median) * (2 / spread) if spread else np.zeros_like(image)


def with_detail(image: np.ndarray) -> np.ndarray:
    """A standardised image beside its flattened, locally equalised detail, in which faint objects stand out."""
    detail = image - blur(image, 4)
    detail /= np.sqrt(blur(detail * detail, 16) + 0.015**2)
    return cv2.merge([np.clip(image, -3, 3) * 1.5, np.clip(detail, -5, 5) * 0.6])


def network_input(image: np.ndarray, scale: float, background: float | None = None) -> np.ndarray:
    """What the small network is shown of an image that is magnified by `scale`."""
    return with_detail(standardise(resize(image, scaled_shape(image.shape, scale)), background))


def on_ladder(scale: float) -> float:
    """The nearest of the scales in use. They are few, so that a plate's images tend to share a shape and a batch."""
    return float(2 ** (round(4 * np.log2(scale)) / 4))


def as_imagenet(image: np.ndarray) -> np.ndarray:
    """A grey image stretched to 0..1, as RGB with ImageNet's mean and SD, which is what VGG16 expects."""
    image = standardise(image)
    grey = np.clip((image - float(np.percentile(image[::2, ::2], 0.1))) / 2, 0, 1)
    return (grey[..., None] - _IMAGENET_MEAN) / _IMAGENET_SD


def paint_over(image: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill the unknown pixels smoothly from the known ones, by averaging over ever coarser grids."""
    if known.all() or not known.any():
        return np.ascontiguousarray(image)
    size = (-(-image.shape[1] // 2), -(-image.shape[0] // 2))
    weight = cv2.resize(known.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    total = cv2.resize(image * known, size, interpolation=cv2.INTER_AREA)
    coarse = paint_over(total / np.maximum(weight, 1e-6), weight >= 0.5 * weight.max())
    return np.where(known, image, cv2.resize(coarse, image.shape[::-1]))
