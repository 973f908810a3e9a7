"""Listing a plate and reading a table, beside the calls that a script would use."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Ratio, best_time
from screening_assets.ingest.listing import list_plate
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.tables.supplied import read_features

_WELLS = [f"{row}{column}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]


def run() -> Iterator[Ratio]:
    for measure in (_listing, _table):
        with tempfile.TemporaryDirectory() as folder:
            yield measure(Path(folder))


def _table(folder: Path) -> Ratio:
    """Ours also finds the header, the decimal mark, the measurements and the wells, and checks every value."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(200_000, 14))).add_prefix("feature_")
    frame.insert(0, "well", np.sort(rng.choice(_WELLS, len(frame))))
    frame.to_csv(path := folder / "features.csv", index=False)
    listing = list_plate(folder, kind="images")
    ours = best_time(lambda: read_features(listing, plate="P1", options=ReadOptions(), known=None), wall=True)
    peer = best_time(lambda: pd.read_csv(path, engine="pyarrow"), wall=True)
    return Ratio("A feature table of 200,000 × 14 from CSV, elapsed", ours, "pandas with pyarrow", peer, 2)


def _listing(folder: Path) -> Ratio:
    names = [f"VID1_{well}_1_{day:02}d00h00m.tif" for well in _WELLS for day in range(50)]
    for name in names:
        (folder / name).touch()
    ours = best_time(lambda: list_plate(folder, kind="images"))
    peer = best_time(lambda: sorted((path, path.stat()) for path in folder.rglob("*") if path.is_file()))
    return Ratio(f"List {len(names):,} files with size and time", ours, "pathlib", peer, 2)
