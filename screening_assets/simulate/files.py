"""Writing simulated images and plate maps as instruments and people would."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from screening_assets.atomic import write_bytes


def write_tiff(path: Path, image: np.ndarray) -> None:
    """An image with values from 0 to 1, as an uncompressed 8-bit TIFF."""
    pixels = np.rint(255 * image).astype(np.uint8)
    write_bytes(path, cv2.imencode(".tif", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes())


def write_plate_map(folder: Path, rows: pd.DataFrame) -> None:
    """A plate's platemap.csv. Without wells, it gets a row for each dish's subfolder."""
    if "well" not in rows:
        rows = rows.drop_duplicates("dish")
        rows.insert(0, "file", rows["dish"] + "/*")
    write_bytes(folder / "platemap.csv", rows.to_csv(index=False, lineterminator="\n").encode())
