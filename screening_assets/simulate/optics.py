"""What every simulated micrograph shares: textures, uneven light, dirt, vessel walls, the camera and captions."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy import fft


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """A uniform number with the given chance, else zero."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian blur. Wide ones are made on a reduced copy, so that the cost does not grow with the width."""
    step = int(sigma_px / 2)
    if step < 2:
        return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px > 0.2 else image
    height, width = image.shape
    small = cv2.resize(image, (-(-width // step), -(-height // step)), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / step), (width, height))


def texture(rng: Generator, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    """Smooth noise of about unit variance, with features `grain_px` across."""
    height, width = shape
    grain_px = min(max(grain_px, 1.0), 2.0 * max(shape))
    coarse = rng.standard_normal((int(height / grain_px) + 3, int(width / grain_px) + 3), dtype=np.float32)
    top, left = rng.integers(0, int(grain_px) + 1, 2)
    fine = cv2.resize(coarse, None, fx=grain_px, fy=grain_px, interpolation=cv2.INTER_CUBIC)
    return fine[top : top + height, left : left + width]


def slope(image: np.ndarray, angle: float) -> np.ndarray:
    """The derivative along a direction, which is what DIC and oblique light show."""
    along_x, along_y = cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)
    return (float(np.cos(angle)) * along_x + float(np.sin(angle)) * along_y) / 8


def through_lens(phase: np.ndarray, absorbance: np.ndarray, *, defocus: float, aperture: float) -> np.ndarray:
    """The logarithm of the brightfield intensity behind a thin object, by Fresnel propagation.

    `defocus` is the square of the first fringe's width in pixels, with the sign of the side. `aperture` is the steepest
    slope of phase, in radians per pixel, that the lens still gathers: light bent further is lost, which darkens rims.
    """
    steepness = np.hypot(slope(phase, 0), slope(phase, np.pi / 2)) / aperture
    wave = np.exp(-absorbance / 2 - np.minimum(steepness**2, 3) / 2 + 1j * phase) - 1
    shape = [fft.next_fast_len(side) for side in phase.shape]
    rows, columns = (2 * np.pi * fft.fftfreq(side).astype(np.float32) for side in shape)
    squared = rows[:, None] ** 2 + columns**2
    wave = 1 + fft.ifft2(fft.fft2(wave, shape) * np.exp(-(0.15 + 0.5j * defocus) * squared))
    # A wide condenser lights from many sides at once, and smears the more, the further the object is from focus.
    light = blur(abs(wave[: phase.shape[0], : phase.shape[1]]) ** 2, 0.4 + 0.16 * abs(defocus) * min(aperture, 1))
    return np.log((light + 0.08) / 1.08)


def radius_from(shape: tuple[int, ...], y: float, x: float) -> np.ndarray:
    """Each pixel's distance from a point."""
    rows, columns = np.arange(shape[0], dtype=np.float32), np.arange(shape[1], dtype=np.float32)
    return np.sqrt((rows[:, None] - float(y)) ** 2 + (columns - float(x)) ** 2)


def discs(shape: tuple[int, ...], centres: np.ndarray, radii: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Anti-aliased discs with values between 0 and 1, at (y, x) centres."""
    canvas = np.zeros(shape, np.uint8)
    for (y, x), radius, value in zip((centres * 8).tolist(), (radii * 8).tolist(), values.tolist(), strict=True):
        cv2.circle(canvas, (int(x), int(y)), int(radius), value * 255, -1, cv2.LINE_AA, 3)
    return canvas.astype(np.float32) / 255


def specks(rng: Generator, shape: tuple[int, ...], centres: np.ndarray, radius_px: float) -> np.ndarray:
    """The contrast of small particles: dark, bright or ringed, as their focus has it."""
    count = len(centres)
    body = blur(discs(shape, centres, radius_px * rng.uniform(0.3, 1.1, count), rng.uniform(0.3, 1, count)), 0.5)
    ring = body - blur(body, rng.uniform(0.8, 1.2 + radius_px / 2))
    grain = 1 + rng.uniform(0, 0.5) * texture(rng, shape, 1.5)
    return (rng.uniform(-0.9, 0.4) * body + rng.uniform(-2, 1.2) * ring) * grain


def fibres(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Scratches and lint, between 0 and 1."""
    canvas = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 5)):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, sometimes(rng, 0.6, 0, 0.4), 20))
        steps = np.c_[np.cos(heading), np.sin(heading)] * rng.uniform(1, max(shape) / 15)
        path = rng.uniform(0, shape[::-1]) + np.cumsum(steps, axis=0)
        cv2.polylines(canvas, [path.astype(np.int32)], False, 255, int(rng.integers(1, 4)), cv2.LINE_AA)
    return blur(canvas.astype(np.float32) / 255, log_uniform(rng, 0.5, 4))


def grainy_ground(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The contrast, of about unit variance, of a gel or of rough plastic: grains, pits or a mesh of fibrils."""
    ground = texture(rng, shape, log_uniform(rng, 1.3, 7))
    form = rng.random()
    if form < 0.3:
        ground = np.maximum(ground - rng.uniform(0.3, 1.3), 0) * int(rng.choice([-1, -1, 1]))
    elif form < 0.45:
        ground = abs(ground)
    if rng.random() < 0.5:
        ground = ground - blur(ground, rng.uniform(1.5, 4))
    patchy = np.maximum(1 + rng.uniform(0, 0.4) * texture(rng, shape, rng.uniform(20, 100)), 0)
    return patchy * (ground - ground.mean()) / (ground.std() + 1e-6)


def uneven_light(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The logarithm of the illumination: gradients, a vignette, and the shadows of things far out of focus."""
    side = max(shape)
    light = rng.uniform(0, 0.15) * texture(rng, shape, side * rng.uniform(0.4, 1.5))
    light += sometimes(rng, 0.4, 0, 0.07) * texture(rng, shape, log_uniform(rng, 6, 50))
    light -= sometimes(rng, 0.4, -0.6, 2) * (radius_from(shape, *(rng.uniform(0.3, 0.7, 2) * shape)) / side) ** 2
    if rng.random() < 0.3:
        band = radius_from(shape, *(rng.uniform(-1, 2, 2) * shape)) - side * rng.uniform(0.3, 1.2)
        light -= rng.uniform(-0.2, 0.5) * np.exp(-((band / rng.uniform(4, 25)) ** 2))
    return light


def vessel_wall(rng: Generator, outside_px: np.ndarray) -> np.ndarray:
    """The transmission of a well, droplet or field stop, given each pixel's distance beyond its edge."""
    softness = log_uniform(rng, 0.5, 14)
    beyond = rng.choice([0.02, rng.uniform(0.05, 0.7), rng.uniform(0.7, 1.3)])
    wall = 1 + (float(beyond) - 1) * (0.5 + 0.5 * np.tanh(outside_px / softness))
    for _ in range(rng.integers(0, 4)):
        ring = np.exp(-(((outside_px - rng.uniform(-4, 12)) / log_uniform(rng, 0.7, 6)) ** 2))
        wall *= 1 + rng.uniform(-0.9, 0.9) * ring
    return wall


def camera(rng: Generator, image: np.ndarray, *, noise: float) -> np.ndarray:
    """Blur, sharpening, noise, saturation and sometimes JPEG, on an image whose background is near 1."""
    image = blur(image, log_uniform(rng, 0.3, 1.1))
    image = image + noise * texture(rng, image.shape, 1 + sometimes(rng, 0.3, 0, 1.5))
    image += sometimes(rng, 0.2, 0, 1.5) * (image - blur(image, 1.5))
    white = rng.uniform(0.97, 1.3) if rng.random() < 0.1 else rng.uniform(1.5, 2.6)
    image = np.clip(image / white, 0, 1)
    if rng.random() < 0.15:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        encoded = cv2.imencode(".jpg", (image * 255).astype(np.uint8), quality)[1]
        return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE).astype(np.float32) / 255
    return np.round(image * 255) / 255 if rng.random() < 0.3 else image


def burn_in_caption(rng: Generator, image: np.ndarray, labels: np.ndarray) -> None:
    """Draw a scale bar and its text, sometimes on a box, and unlabel what they hide."""
    height, width = image.shape
    length = int(log_uniform(rng, 10, width / 2.5))
    x, y = int(rng.integers(0, width - length)), int(rng.integers(10, height))
    ink, cover = np.zeros(image.shape, np.uint8), np.zeros(image.shape, np.uint8)
    cv2.rectangle(ink, (x, y), (x + length, y + int(log_uniform(rng, 1, 12)) - 1), 255, -1)
    text = str(rng.choice(["100 um", "500 um", "0.8 mm", "B06 02d 08h", "200", "10x", "2024-08-06 09:36"]))
    size, weight = length / rng.uniform(50, 160), int(rng.integers(1, 3))
    cv2.putText(ink, text, (x, y - 3), cv2.FONT_HERSHEY_SIMPLEX, size, 255, weight, cv2.LINE_AA)
    shade = float(rng.choice([0, 1, image.max()]))
    if rng.random() < 0.35:
        cv2.rectangle(cover, (x - 4, y - length // 3), (x + length + 4, y + 8), 1, -1)
        image[cover > 0] = 1 - shade
        labels[cover > 0] = 0
    image += (shade - image) * blur(ink.astype(np.float32) / 255, 0.5)
