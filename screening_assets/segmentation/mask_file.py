"""The masks that we write: 16-bit PNGs of object numbers, with notes in a text chunk that image editors drop."""

import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
from scipy import ndimage

_CHUNK = b"tEXtscreening_assets\0"
_HEADER_BYTES = 33
"""A PNG's signature and its first chunk, after which the notes stand."""
_SMALLEST_PIECE_PX = 16


def encode_mask(labels: np.ndarray, notes: Mapping[str, Any]) -> bytes:
    """A label image and its notes, as a PNG."""
    png = cv2.imencode(".png", labels.astype(np.uint16, copy=False))[1].tobytes()
    if not notes:
        return bytes(png)
    chunk = _CHUNK + json.dumps(notes).encode()
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return bytes(png[:_HEADER_BYTES] + framed + png[_HEADER_BYTES:])


def read_labels(path: Path) -> np.ndarray:
    """The labels of a mask that `encode_mask` made."""
    return imagecodecs.png_decode(path.read_bytes()).astype(np.int32)


def read_notes(path: Path) -> dict[str, Any]:
    """A mask's notes. A file from elsewhere, or a damaged one, has none."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES + 4 + len(_CHUNK))
        if not start.endswith(_CHUNK):
            return {}
        text = file.read(struct.unpack_from(">I", start, _HEADER_BYTES)[0] + 4 - len(_CHUNK))
        return json.loads(text) if file.read(4) == struct.pack(">I", zlib.crc32(_CHUNK + text)) else {}


def draft_notes(labels: np.ndarray) -> dict[str, Any]:
    """The notes of a mask that is handed to the user for correction."""
    return {"draft": "outlined" if labels.any() else "blank"}


def masks_that_count(paths: Sequence[Path]) -> list[Path]:
    """Of one image's masks, those that the user saved or, failing that, the draft.

    A blank draft says only that the network found nothing, which must not pass for the user's word.
    """
    drafts = {path: read_notes(path).get("draft") for path in paths}
    return [path for path in paths if not drafts[path]] or [path for path in paths if drafts[path] == "outlined"]


def number_pieces(labels: np.ndarray) -> np.ndarray:
    """Give a new number to each sizeable piece of a label but its largest.

    People part two cells by erasing a line between them, and paint several missed ones with one brush.
    """
    result, last = labels.copy(), int(labels.max())
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is None:
            continue
        own = (labels[box] == label).view(np.uint8)
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(own, connectivity=4)
        areas = stats[1:, cv2.CC_STAT_AREA]
        for piece in np.argsort(-areas, kind="stable")[1:]:
            if areas[piece] >= max(_SMALLEST_PIECE_PX, areas.max() / 20):
                last += 1
                result[box][pieces == piece + 1] = last
    return result
