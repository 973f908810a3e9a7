"""A reader for each image format. Each gives the file's positions, and decodes a plane only when asked."""

from contextlib import ExitStack
from pathlib import Path

from screening_assets.ingest.images.formats.position import Position


def open_positions(path: Path, closing: ExitStack, *, only: str = "") -> list[Position]:
    """A file's positions, readable until `closing` closes. A Zarr plate opens just the well of the item `only`."""
    # Each library takes up to a second to import.
    match path.suffix.lower():
        case ".nd2":
            from screening_assets.ingest.images.formats.nikon import open_nd2

            return open_nd2(path, closing)
        case ".czi":
            from screening_assets.ingest.images.formats.zeiss import open_czi

            return open_czi(path, closing)
        case ".lif":
            from screening_assets.ingest.images.formats.leica import open_lif

            return open_lif(path, closing)
        case ".zarr":
            from screening_assets.ingest.images.formats.ngff import open_zarr

            return open_zarr(path, only=only)
    stream = closing.enter_context(path.open("rb"))
    magic = stream.read(2)
    stream.seek(0)
    if magic in (b"II", b"MM"):
        from screening_assets.ingest.images.formats.tiff import Tiff

        return Tiff(stream, path).positions()
    from screening_assets.ingest.images.formats.pictures import open_picture

    return [open_picture(stream, magic, name=path.name)]
