import numpy as np
import pandas as pd
import pytest

from screening_assets.report.page import write_report
from screening_assets_tests.report.drawn import CHINESE, MARKUP
from screening_assets_tests.studies import write_image
from screening_assets_tests.study.lab import Lab

DOSES_UM = [0.01, 0.1, 1, 10, 100]


def area_left(dose_um):
    """Etoposide has an EC50 of 1 µM, and leaves 30% of the area."""
    return 0.3 + 0.7 / (1 + dose_um)


@pytest.fixture(scope="session")
def awkward_study(tmp_path_factory):
    """A dose series on two days, names that are markup or Chinese, a misshapen spheroid, three unreadable masks, and
    a plate that fails."""
    lab = Lab(tmp_path_factory.mktemp("report") / "my study", analysed=True)
    (lab.path / "study.toml").write_text("seed = 42\n[spheroid]\npixel_size_um = 5\nrepeats = 2\n")
    conditions = [("DMSO", 0, 1), *(("Etoposide", dose, area_left(dose)) for dose in DOSES_UM)]
    conditions += [(MARKUP, 10, 0.4), (CHINESE, 0.01, 1), ("DHT", 1, 1)]
    for day, plate in enumerate(["P&1 <b>", "day's 2"]):
        rng, rows = np.random.default_rng(day), []
        for column, (drug, dose, area) in enumerate(conditions, 2):
            for well in (f"{row}{column:02}" for row in "BCD"):
                rows.append((well, drug, dose, "uM", f"day {day + 1}"))
                radius = 9 if (day, well) == (0, "C10") else 40 * np.sqrt(area) * rng.normal(1, 0.02)
                write_image(lab.inbox / plate / "masks" / f"{well}.png", radius, rng, as_mask=True)
        names = ["well", "treatment", "dose", "unit", "experiment"]
        pd.DataFrame(rows, columns=names).to_csv(lab.inbox / plate / "platemap.csv", index=False)
    for well in ("D03", "D09", "D10"):
        (lab.inbox / "day's 2" / "masks" / f"{well}.png").write_bytes(f"no image of {well}".encode())
    write_image(lab.inbox / "broken" / "masks" / "B02.png", 30, rng, as_mask=True)
    (lab.inbox / "broken" / "platemap.csv").write_text("well,treatment\nB02,DMSO\nB02,drug\n")
    lab.run(failing=True)
    write_report(lab.open())
    return lab
