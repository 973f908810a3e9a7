"""The report of a library of 2,000 treatments with images: its size, and how soon it opens in Chromium.

`python -m benchmarks.report FOLDER` simulates and runs that study in FOLDER, unless it is there already.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

from screening_assets import Study
from screening_assets.assays.registry import open_study
from screening_assets.ingest.wells import ROW_LETTERS
from screening_assets.report.page import write_report
from screening_assets_tests.report.browsers import chromium
from screening_assets_tests.studies import write_image, write_map

TREATMENTS = 2000
_WELLS = [f"{row}{column:02}" for row in ROW_LETTERS[:16] for column in range(1, 25)]
_CONTROLS = 32
_SHOWN_AFTER_MS = """new Promise(resolve => {
    const look = () => document.body?.dataset.shown === undefined ? setTimeout(look, 5) : resolve(performance.now());
    look();
})"""


def simulate(study: Study) -> None:
    """Duplicate 384-well plates of spheroids, with images and masks. One treatment in twenty halves the area."""
    names = [f"compound {number}" for number in range(TREATMENTS)]
    for start in range(0, TREATMENTS, len(_WELLS) - _CONTROLS):
        for copy in (1, 2):
            rng, plate = np.random.default_rng([start, copy]), study.path / "inbox" / "spheroid" / f"P{start}-{copy}"
            drugs = rng.permutation(["DMSO"] * _CONTROLS + names[start : start + len(_WELLS) - _CONTROLS])
            write_map(plate / "platemap.csv", wells := list(zip(_WELLS, drugs, strict=False)))
            for well, drug in wells:
                radius = (28 if drug != "DMSO" and int(drug.split()[1]) % 20 == 0 else 40) * rng.normal(1, 0.03)
                seed = rng.integers(2**32)
                for name, as_mask in ((f"{well}.png", False), (f"masks/{well}.png", True)):
                    write_image(plate / name, radius, np.random.default_rng(seed), as_mask=as_mask)


def main(folder: Path) -> None:
    """Print the figures."""
    if not folder.exists():
        simulate(Study.init(folder))
        Study.open(folder).run()
    start = time.process_time()
    report = write_report(open_study(folder))
    print(f"Written in {time.process_time() - start:.1f} CPU s; {report.stat().st_size / 1e6:.1f} MB")
    with chromium(shutil.which("chromium"), folder) as tab:
        session = tab.page.context.new_cdp_session(tab.page)
        for address in ("", "drug/" + next((folder / "results/spheroid/effects").glob("*.parquet")).name.split(".")[0]):
            tab.go("about:blank", 1280)
            session.send("Performance.disable")
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            tab.go(f"{report.as_uri()}#{address}", 1280)
            elapsed_s = tab.run(_SHOWN_AFTER_MS) / 1000
            busy_s = next(
                m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
            )
            print(f"#{address} is drawn after {elapsed_s:.2f} s, and {busy_s:.2f} CPU s of the page's thread")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
