"""Listing and checking a plate, and reading tables and many-position files.

`python -m benchmarks.inputs 5` reads a file of 5 GB.
"""

import contextlib
import io
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.harness import Ratio, best_time
from screening_assets.cli.check import check
from screening_assets.ingest.images.items import open_images
from screening_assets.ingest.images.pixels import image_digest, read_header, read_image
from screening_assets.ingest.listing import list_plate
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.tables.supplied import read_features

_WELLS = [f"{row}{column}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]


def run() -> Iterator[Ratio]:
    for measure in (_listing, _check, _table, _many_positions):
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


def _check(study: Path) -> Ratio:
    (plate := study / "inbox/spheroid/P1").mkdir(parents=True)
    tifffile.imwrite(stream := io.BytesIO(), np.zeros((16, 16), np.uint8))
    header, rng = stream.getvalue()[:-256], np.random.default_rng(0)
    names = [f"exp_{well}_{n}_{dye}.tif" for well in _WELLS for n in range(1, 19) for dye in ("BF", "PI", "Calcein")]
    for name in names:
        (plate / name).write_bytes(header + rng.bytes(256))
    (plate / "platemap.csv").write_text(
        "well,treatment\n" + "".join(f"{w},{w[1:] * (w[1:] != '1') or 'DMSO'}\n" for w in _WELLS)
    )
    with contextlib.redirect_stdout(io.StringIO()):
        ours = best_time(lambda: check(study), repeats=1)
    return Ratio(f"Check {len(names):,} files with unknown channels", ours, "the limit", 3, 1)


def _many_positions(folder: Path, gigabytes: float = 0.5) -> Ratio:
    """All that a run does with the files. Outlining costs the same for both, and would hide a difference."""
    plane = np.random.default_rng(0).integers(2000, 3000, (2048, 2048), np.uint16)
    n_positions = round(gigabytes * 1e9 / plane.nbytes)
    for part in ("one", "many"):
        (folder / part).mkdir()
    with tifffile.TiffWriter(folder / "one/scan.ome.tif", bigtiff=True) as file:
        for _ in range(n_positions):
            file.write(plane)
    for number in range(n_positions):
        tifffile.imwrite(folder / f"many/{number}.tif", plane)

    def read(plate: Path) -> None:
        for file in open_images(list_plate(plate, kind="images")).data:
            for work in (image_digest, read_header, read_image):
                work(plate / file.path)

    peer = best_time(lambda: read(folder / "many"), repeats=1, warm_up=False)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours = best_time(lambda: read(folder / "one"), repeats=1, warm_up=False)
    grown_mb = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    what = f"Hash and read {n_positions} positions from one file of {gigabytes:g} GB, peak memory +{grown_mb:.0f} MB"
    return Ratio(what, ours, "single TIFFs", peer, 1 / 1.2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(_many_positions(Path(scratch), float(sys.argv[1])))
