"""Microscope images, of any common format, as one grey plane."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, ImageFile, JpegImagePlugin, PngImagePlugin

from screening_assets.errors import InputError
from screening_assets.ingest.images.tiff import Tiff
from screening_assets.ingest.limits import MAX_IMAGE_PIXELS
from screening_assets.ingest.text import check_size, decoding

# Not Image.open: it would try dozens of other formats, and apply a pixel limit of its own.
_PILLOW_FORMATS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_PNG_BIT_DEPTH_OFFSET = 24


@dataclass(frozen=True)
class ImageHeader:
    """What an image file says of itself."""

    width: int
    height: int
    bit_depth: int
    pixel_size_um: float | None


@dataclass(frozen=True)
class Plane:
    """Stored values, with any colour samples last, and what is needed to show them."""

    values: NDArray[Any]
    palette: NDArray[Any] | None = None
    inverted: bool = False
    lossy: bool = False


def read_header(path: Path) -> ImageHeader:
    """An image's size and calibration, without decoding its pixels."""
    with path.open("rb") as stream, decoding(path.name, "an image"):
        image = _open(stream, path.name)
        if isinstance(image, Tiff):
            page = image.page
            return ImageHeader(
                page.imagewidth, page.imagelength, int(np.max(page.bitspersample)), image.pixel_size_um()
            )
        stream.seek(_PNG_BIT_DEPTH_OFFSET)
        bit_depth = stream.read(1)[0] if image.format == "PNG" else 1 if image.mode == "1" else 8
        return ImageHeader(image.width, image.height, bit_depth, None)


def read_image(path: Path, *, channel: str | int | None = None) -> NDArray[np.float32]:
    """An image's grey values, on the file's own scale.

    Of a TIFF with several channels, this is `channel` or the transmitted-light one; of a z-stack, the sharpest plane.
    """
    planes = map(_grey, read_planes(path, channel=channel))
    best, best_score = next(planes), None
    for plane in planes:
        best_score = sharpness(best) if best_score is None else best_score
        if (score := sharpness(plane)) > best_score:
            best, best_score = plane, score
    return best


def sharpness(image: NDArray[Any]) -> float:
    """The energy of the gradient, relative to the brightness. Binning first keeps pixel noise from deciding."""
    height, width = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
    if min(height, width) < 4:
        return 0.0
    rows = image[0:height:2, :width].astype(np.float32) + image[1:height:2, :width]
    binned = rows[:, ::2] + rows[:, 1::2]
    energy = sum(float(np.square(np.diff(binned, axis=axis)).mean()) for axis in (0, 1))
    return energy / (float(np.abs(binned).mean()) ** 2 or 1.0)


def read_planes(path: Path, *, channel: str | int | None = None) -> Iterator[Plane]:
    """The z-planes of an image file as they are stored: at least one."""
    with path.open("rb") as stream, decoding(path.name, "an image"):
        image = _open(stream, path.name)
        if isinstance(image, Tiff):
            page = image.page
            palette = (
                page.colormap.T >> 8 * int(page.colormap.max() > 255)
                if page.photometric == 3 and page.bitspersample <= 8
                else None
            )
            for values in image.planes(channel):
                if values.ndim not in (2, 3) or values.dtype.kind not in "buif":
                    raise ValueError("its pixels are not a plane of real numbers")
                yield Plane(values, palette, inverted=page.photometric == 0, lossy=page.compression == 7)
        elif image.mode == "P":
            colours = np.zeros((256, 3))
            listed = np.reshape(image.getpalette() or [], (-1, 3))
            colours[: len(listed)] = listed
            yield Plane(np.asarray(image), colours)
        elif image.format == "PNG":
            # Pillow would keep only the upper 8 bits of a 16-bit colour PNG. It checks that the file is whole.
            image.verify()
            stream.seek(0)
            yield Plane(imagecodecs.png_decode(stream.read()))
        else:
            yield Plane(
                np.asarray(image.convert("RGB") if image.mode == "CMYK" else image), lossy=image.format == "JPEG"
            )


def _open(stream: BinaryIO, name: str) -> Tiff | ImageFile.ImageFile:
    magic = stream.read(2)
    stream.seek(0)
    image: Tiff | ImageFile.ImageFile
    if magic in (b"II", b"MM"):
        image = Tiff(stream, name)
        size = image.page.imagewidth, image.page.imagelength
    elif magic in _PILLOW_FORMATS:
        image = _PILLOW_FORMATS[magic](stream)
        size = image.size
        check_size(name, size[0] * size[1], MAX_IMAGE_PIXELS, "pixels")
    else:
        raise ValueError("it is not a TIFF, PNG, JPEG or BMP" if magic else "it is empty")
    if min(size) < 2:
        raise InputError(f"{name} is only {size[0]} × {size[1]} pixels. Export it again.")
    return image


def _grey(plane: Plane) -> NDArray[np.float32]:
    values = plane.values
    if plane.palette is not None:
        return _grey(Plane(plane.palette[None]))[0].take(values.astype(np.uint8), mode="clip")
    with np.errstate(over="ignore", invalid="ignore"):
        if values.ndim == 3 and values.shape[2] >= 3:
            red, green, blue = (values[..., i].astype(np.float32) for i in range(3))
            # Rec. 601 luma, arranged so that a grey image saved as RGB keeps its exact values.
            grey = green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
        else:
            grey = (values[..., 0] if values.ndim == 3 else values).astype(np.float32)
    if values.dtype.kind == "f" and not (finite := np.isfinite(grey)).all():
        grey[~finite] = np.median(grey[finite]) if finite.any() else 0
    if plane.inverted:
        grey = (np.iinfo(values.dtype).max if values.dtype.kind == "u" else grey.max()) - grey
    return grey
