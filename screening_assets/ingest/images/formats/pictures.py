"""PNG, JPEG and BMP."""

from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, ExifTags, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from screening_assets.ingest.images.formats.position import Plane, Position, check_shape

# Not Image.open: it would try dozens of other formats, and apply a pixel limit of its own.
_FORMATS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_PNG_BIT_DEPTH_OFFSET = 24
_ON_ITS_SIDE = (5, 6, 7, 8)


def open_picture(stream: BinaryIO, magic: bytes, *, name: str) -> Position:
    """The one plane of a file that starts with `magic`. A JPEG is turned as its EXIF orientation says."""
    if magic not in _FORMATS:
        raise ValueError("it is not a TIFF, PNG, JPEG or BMP" if magic else "it is empty")
    image = _FORMATS[magic](stream)
    width, height = image.size
    check_shape(name, width=width, height=height)
    if image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE:
        width, height = height, width
    stream.seek(_PNG_BIT_DEPTH_OFFSET)
    bit_depth = stream.read(1)[0] if image.format == "PNG" else 1 if image.mode == "1" else 8
    return Position(width=width, height=height, bit_depth=bit_depth, read=lambda *_: _decode(image, stream))


def _decode(image: ImageFile.ImageFile, stream: BinaryIO) -> Plane:
    if image.mode == "P":
        colours = np.zeros((256, 3))
        listed = np.reshape(image.getpalette() or [], (-1, 3))
        colours[: len(listed)] = listed
        return Plane(np.asarray(image), colours)
    if image.format == "PNG":
        # Pillow would keep only the upper 8 bits of a 16-bit colour PNG. It checks that the file is whole.
        image.verify()
        stream.seek(0)
        return Plane(imagecodecs.png_decode(stream.read()))
    ImageOps.exif_transpose(image, in_place=True)
    return Plane(np.asarray(image.convert("RGB") if image.mode == "CMYK" else image), lossy=image.format == "JPEG")
