import errno
import io
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from screening_assets.errors import InputError
from screening_assets.ingest.images.pixels import read_header, read_image, sharpness

GREY = cv2.GaussianBlur(np.random.default_rng(0).uniform(-300, 550, (40, 56)), (0, 0), 1).clip(0, 255).astype(np.uint8)
DEEP = GREY.astype(np.uint16) * 16
RGB = np.dstack([GREY] * 3)
BLURRED = cv2.GaussianBlur(GREY, (0, 0), 2)
OTHER = 255 - GREY


def tiff(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, np.asarray(values), **options)
    return stream.getvalue()


def pillow(image, kind, **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(stream, kind, **options)
    return stream.getvalue()


def with_palette():
    image = Image.fromarray(255 - GREY).convert("P")
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


FORMATS = {
    "tiff": (tiff(GREY), GREY),
    "lzw 12 bits in 16": (tiff(DEEP, compression="lzw", predictor=True), DEEP),
    "big-endian tiled": (tiff(DEEP, byteorder=">", tile=(16, 16), compression="zlib", bigtiff=True), DEEP),
    "float": (tiff(GREY / np.float32(255)), GREY / np.float32(255)),
    "ome": (tiff(DEEP, ome=True), DEEP),
    "imagej": (tiff(DEEP, imagej=True), DEEP),
    "rgb tiff": (tiff(RGB), GREY),
    "planar rgb": (tiff([GREY] * 3, photometric="rgb", planarconfig="separate"), GREY),
    "rgba tiff": (pillow(np.dstack([RGB, np.full_like(GREY, 255)]), "TIFF"), GREY),
    "white is zero": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "palette tiff": (pillow(with_palette(), "TIFF"), GREY),
    "png": (pillow(GREY, "PNG"), GREY),
    "16-bit png": (pillow(DEEP, "PNG"), DEEP),
    "16-bit rgb png": (cv2.imencode(".png", np.dstack([DEEP] * 3))[1].tobytes(), DEEP),
    "rgba png": (pillow(np.dstack([RGB, np.full_like(GREY, 255)]), "PNG"), GREY),
    "grey and alpha png": (pillow(np.dstack([GREY, np.full_like(GREY, 255)]), "PNG"), GREY),
    "palette png": (pillow(with_palette(), "PNG"), GREY),
    "bmp": (pillow(GREY, "BMP"), GREY),
    "rgb bmp": (pillow(RGB, "BMP"), GREY),
    "jpeg": (pillow(RGB, "JPEG", quality=100), GREY),
    "z-stack": (tiff([BLURRED, GREY, BLURRED], imagej=True, metadata={"axes": "ZYX"}), GREY),
    "named channels": (
        tiff([OTHER, GREY], ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "Phase"]}}),
        GREY,
    ),
    "channels as slices": (tiff([OTHER, GREY], imagej=True, metadata={"axes": "ZYX", "Labels": ["GFP", "BF"]}), GREY),
    "hyperstack": (
        tiff(
            [[OTHER, BLURRED], [OTHER, GREY]],
            imagej=True,
            metadata={"axes": "ZCYX", "Labels": ["GFP", "Brightfield"] * 2},
        ),
        GREY,
    ),
}


def saved(folder, content):
    path = folder / "image.tif"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_plane(tmp_path, kind):
    content, expected = FORMATS[kind]
    image, header = read_image(saved(tmp_path, content)), read_header(tmp_path / "image.tif")
    assert image.dtype == np.float32
    np.testing.assert_allclose(image, expected, atol=2 if kind == "jpeg" else 0)
    assert (header.width, header.height, header.bit_depth) == (56, 40, expected.itemsize * 8)


def test_a_thumbnail_page_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(GREY, metadata=None)
        writer.write(GREY[::4, ::4], metadata=None, subfiletype=1)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), GREY)


def test_one_file_of_a_multi_file_ome_set_is_read_alone(tmp_path):
    whole = tifffile.TiffFile(io.BytesIO(tiff([OTHER, GREY], ome=True, metadata={"axes": "TYX"}))).ome_metadata
    np.testing.assert_array_equal(read_image(saved(tmp_path, tiff(GREY, description=whole, metadata=None))), GREY)


@pytest.mark.parametrize(
    "content",
    [
        tiff([OTHER, GREY], imagej=True, metadata={"axes": "CYX"}),
        tiff([OTHER, GREY], ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["ch405", "ch488"]}}),
        tiff([OTHER, GREY], metadata=None),
        tiff(np.dstack([OTHER, GREY]), photometric="minisblack", planarconfig="contig", metadata=None),
    ],
    ids=["imagej", "ome", "pages", "samples"],
)
def test_unclear_channels_are_asked_for(tmp_path, content):
    with pytest.raises(InputError, match="`channel = ") as error:
        read_image(saved(tmp_path, content))
    assert error.value.status == "ambiguous_channel"
    np.testing.assert_array_equal(read_image(tmp_path / "image.tif", channel=2), GREY)


def test_unlabelled_pages_can_be_declared_a_z_stack(tmp_path):
    path = saved(tmp_path, tiff([BLURRED, GREY], metadata=None))
    np.testing.assert_array_equal(read_image(path, channel="sharpest"), GREY)


def test_a_time_lapse_in_one_file_is_not_taken_for_one_image(tmp_path):
    with pytest.raises(InputError, match="2 time points"):
        read_image(saved(tmp_path, tiff([GREY, GREY], imagej=True, metadata={"axes": "TYX"})))


def test_sharpness_falls_with_blur_whatever_the_exposure():
    rng, scene = np.random.default_rng(1), cv2.circle(np.full((128, 128), 200, np.float32), (64, 64), 30, 80, -1)
    scores = [
        sharpness(cv2.GaussianBlur(scene, (0, 0), blur) + rng.normal(0, 5, scene.shape)) for blur in (0.5, 1.5, 3, 6)
    ]
    assert scores == sorted(scores, reverse=True)
    assert sharpness(GREY) == pytest.approx(sharpness(DEEP))
    assert sharpness(np.zeros((9, 9))) == 0


def test_pixels_that_are_not_numbers_are_filled(tmp_path):
    assert read_image(saved(tmp_path, tiff(np.float32([[1, np.nan], [3, np.inf]])))).tolist() == [[1, 2], [3, 2]]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 1.24, "PhysicalSizeY": 1.24}}, 1.24),
        ({"ome": True, "metadata": {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}}, 0.65),
        ({"imagej": True, "resolution": (1 / 1.24, 1 / 1.24), "metadata": {"unit": "micron"}}, 1.24),
        ({"imagej": True, "resolution": (500, 500), "metadata": {"unit": "mm"}}, 2),
        ({"imagej": True, "resolution": (96, 96), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (28.35, 28.35), "metadata": {"unit": "cm"}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.78, "PhysicalSizeY": 352.78}}, None),
        ({"resolution": (72, 72), "resolutionunit": "INCH"}, None),
        ({"resolution": (96, 96), "resolutionunit": "INCH"}, None),
    ],
)
def test_a_pixel_size_comes_from_calibration_and_never_from_dpi(tmp_path, options, size):
    assert read_header(saved(tmp_path, tiff(GREY, **options))).pixel_size_um == size


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_flagged_or_whole(tmp_path, kind):
    content = FORMATS[kind][0]
    whole = read_image(saved(tmp_path, content))
    n_flagged = 0
    for length in [0, 1, 9, *np.linspace(20, len(content) - 1, 25).astype(int)]:
        try:
            np.testing.assert_array_equal(read_image(saved(tmp_path, content[:length])), whole, err_msg=str(length))
        except InputError:
            n_flagged += 1
    assert n_flagged >= 20


@pytest.mark.parametrize("kind", FORMATS)
def test_a_corrupted_file_gives_a_status_or_a_plane(tmp_path, kind):
    rng = np.random.default_rng(0)
    for _ in range(30):
        content = np.frombuffer(FORMATS[kind][0], np.uint8).copy()
        content[rng.integers(0, rng.choice([60, 300, len(content)]), 3)] = rng.integers(0, 256, 3)
        try:
            read_header(saved(tmp_path, content.tobytes()))
            image = read_image(tmp_path / "image.tif")
        except InputError as error:
            assert "image.tif" in str(error)
        else:
            assert image.ndim == 2 and np.isfinite(image).all()


def test_a_fault_of_the_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(errno.EIO, "Input/output error")

    with pytest.raises(FileNotFoundError):
        read_image(tmp_path / "gone.tif")
    monkeypatch.setattr(Path, "open", lambda *_: Failing())
    with pytest.raises(OSError, match="Input/output"):
        read_image(tmp_path / "a.tif")
