"""From a study's files to its line for each drug."""

import numpy as np
import pandas as pd
import pytest

from screening_assets.assays.results.printout import treatment_lines
from screening_assets_tests.study.lab import Lab, mask_of, put

WELLS = [f"{row}{column}" for row in "BCDEFG" for column in range(2, 22)]
DOSES_NM = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, analysed=True)


def supply(lab, plate, left, *, seed=0, **columns):
    """Three wells of each treatment, whose areas are the share `left` of 200,000."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"treatment": np.repeat(list(left), 3), **columns})
    rows["area"] = 2e5 * np.repeat(list(left.values()), 3) * rng.lognormal(0, 0.02, len(rows))
    put(lab.inbox / plate / "features.csv", rows.assign(well=rng.permutation(WELLS)[: len(rows)]).to_csv(index=False))


def test_potencies_are_of_the_ratio_and_in_the_unit_that_was_typed(lab):
    strong = {f"Strong {dose} nM": 0.01 + 0.99 / (1 + dose / 1000) for dose in DOSES_NM}
    beside = {f"Water {dose} nM + Killer 2 uM": 0.3 for dose in DOSES_NM}
    supply(lab, "P1", {"DMSO": 1, "Killer 2 uM": 0.3, "Inert": 1} | strong | beside)
    lab.run()
    found = lab.table("spheroid_treatments").set_index("treatment")
    row = found.loc["Strong"]
    assert [row["ec50"], row["ic50"], row["largest_change_percent"]] == pytest.approx([1, 1.02, -95.8], rel=0.06)
    assert row["summary"].startswith("At 30,000 nM (3 wells, 1 experiment): area −96% (")
    assert "EC50 of area" in row["summary"]
    assert found.loc["Water + Killer", ["ec50", "ec50_low", "ec50_high", "ic50"]].isna().all()
    assert lab.table("spheroid_responses").query("treatment == 'Killer' and measurement == 'area'")[
        "percent_of_control"
    ].mean() == pytest.approx(30, rel=0.05)
    lines = treatment_lines(lab.open(), "spheroid")
    assert lines[:2] == ["spheroid: 3 of 4 treatments are hits", f"  * Strong: {row['summary']}"]
    assert lines[4].startswith("    Inert: No clear effect (3 wells, 1 experiment): area")


def test_controls_on_a_plate_of_their_own_give_the_curve_and_say_why_there_is_no_test(lab):
    supply(lab, "controls", {"DMSO": 1}, experiment="Monday")
    supply(lab, "drugs", {f"Dox {dose} nM": 0.2 + 0.8 / (1 + dose / 500) for dose in DOSES_NM}, seed=1, repeat="monday")
    lab.run()
    row = lab.table("spheroid_treatments").iloc[0]
    assert pd.isna(row["hit"])
    assert [row["ec50"], row["largest_change_percent"]] == pytest.approx([0.5, -78.7], rel=0.1)
    assert treatment_lines(lab.open(), "spheroid")[-1].startswith(
        "  Not tested: Dox. Its controls are on another plate"
    )


def test_a_time_course_allows_for_seeding_and_counts_a_dissolved_spheroid(lab):
    treatments = dict(zip(WELLS, np.repeat(["DMSO", "Small", "Dissolver"], 6), strict=False))
    put(lab.inbox / "P1/platemap.csv", "well,treatment\n" + "".join(f"{w},{t}\n" for w, t in treatments.items()))
    rng = np.random.default_rng(0)
    for number, (well, treatment) in enumerate(treatments.items()):
        start = (245 if treatment == "Small" else 300) + 2 * number
        later = 0 if treatment == "Dissolver" else round(1.7 * start) + rng.integers(-9, 9) - 240
        for day, size in ((0, start - 240), (2, later)):
            put(lab.inbox / f"P1/masks/VID1_{well}_1_{day:02}d00h00m.png", mask_of(size))
    supply(lab, "untimed", {"DMSO": 1, "Other": 0.99})
    lab.run()
    found = lab.table("spheroid_treatments").set_index("treatment")
    assert found.index[0] == "Dissolver"
    assert found["hit"].to_dict() == {"Dissolver": True, "Small": False, "Other": False}
    assert "seeded unevenly" in found.loc["Small", "summary"]
