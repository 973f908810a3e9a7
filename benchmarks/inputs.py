"""Listing a plate, which the sensor does on every tick, beside the call that a script would use."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Ratio, best_time
from screening_assets.ingest.listing import list_plate

_WELLS = [f"{row}{column}" for row in "ABCDEFGHIJKLMNOP" for column in range(1, 25)]


def run() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        yield _listing(Path(folder))


def _listing(folder: Path) -> Ratio:
    names = [f"VID1_{well}_1_{day:02}d00h00m.tif" for well in _WELLS for day in range(50)]
    for name in names:
        (folder / name).touch()
    ours = best_time(lambda: list_plate(folder, kind="images"))
    peer = best_time(lambda: sorted((path, path.stat()) for path in folder.rglob("*") if path.is_file()))
    return Ratio(f"List {len(names):,} files with size and time", ours, "pathlib", peer, 2)
