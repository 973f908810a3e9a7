import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

from screening_assets.api import Study
from screening_assets.assays.spheroid.tables import FEATURE_NAMES
from screening_assets.simulate import spheroid_truth as truth


def run(folder, settings=""):
    (folder / "study.toml").write_text(settings, encoding="utf-8")
    result = Study.open(folder).run()
    assert result.failed == ()
    return Study.open(folder), result


def plate_folder(study, name):
    folder = study / "inbox" / "spheroid" / name
    folder.mkdir(parents=True)
    return folder


def write_table(study, name, conditions, seed):
    items = truth.simulate_plates([conditions], rng=np.random.default_rng(seed), per_dish=10)
    items.filter(["treatment", "dose", "unit", "dish", *FEATURE_NAMES]).to_csv(
        plate_folder(study, name) / "features.csv", index=False
    )
    return items


@pytest.fixture(scope="module")
def etoposide(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("etoposide")
    for table in (real_data / "spheroid" / "etoposide").glob("*.csv"):
        shutil.copy(table, plate_folder(folder, table.stem) / "features.csv")
    return run(folder, '[spheroid]\ndefaults = { treatment = "etoposide" }\n')[0]


def test_etoposide_is_a_hit_on_day_2_and_not_before_treatment(etoposide):
    hits = etoposide.table("spheroid_hits").set_index(["time_h", "dose"])["hit"]
    assert hits[48].loc[[5, 10, 20]].all()
    assert hits[0].tolist() == [False] * 7


def test_etoposide_empties_the_roundest_cluster(etoposide):
    day2 = etoposide.table("spheroid_hits").query("time_h == 48").set_index("dose").sort_index()
    assert day2["comparator_roundest_share"].min() > 0.8
    assert day2["roundest_share"].loc[[0.1, 1, 2, 5]].is_monotonic_decreasing
    assert day2["roundest_share"].loc[[5, 10, 20]].max() < 0.2
    (ec50,) = etoposide.table("spheroid_dose_response").query("time_h == 48 and readout == 'roundest_share'")["ec50"]
    assert 0.5 < ec50 < 5


def test_a_new_plate_is_scored_against_the_saved_reference_model(tmp_path):
    write_table(tmp_path, "first", [truth.CONTROL, *truth.PAPER_CONDITIONS[1:3]], seed=0)
    settings = '[spheroid]\nreference_plates = ["first"]\nrepeats = 5\n'
    run(tmp_path, settings)
    drug = truth.Condition("new drug", 1, 40, (0.1, 0.1, 0, 0.8))
    items = write_table(tmp_path, "second", [truth.CONTROL._replace(n=10), drug], seed=1)
    study, result = run(tmp_path, settings)

    assert not any("cluster_model" in asset for asset, _ in result.computed)
    found = study.table("spheroid_cluster_assignments").query("plate == 'second'").sort_values("object")
    expected = items["type"].map({"round": 1, "fragmented": 2, "elongated": 3, "dispersed": 4})
    assert sorted(found["cluster"]) == sorted(expected)
    (hit,) = study.table("spheroid_hits").query("treatment == 'new drug'").itertuples()
    assert hit.hit
    assert hit.roundest_share == pytest.approx((items["type"][items["role"] == "sample"] == "round").mean())
    differences = study.table("spheroid_treatment_differences").query("level == 1 and cluster == 2")
    assert differences[["treatment", "other_treatment"]].to_numpy().tolist() == [["ML141", "PF573228"]]
    assert differences["difference"].item() > 0.6


def test_six_masks_give_a_hit_without_any_clusters(tmp_path):
    rng, folder = np.random.default_rng(0), plate_folder(tmp_path, "six")
    (folder / "masks").mkdir()
    wells = {"B02": 1, "C02": 1, "D02": 1, "B03": 0.4, "C03": 0.4, "D03": 0.4}
    for well, area in wells.items():
        mask = truth.draw_mask("round", shape=(120, 160), rng=rng, area_factor=area)
        cv2.imwrite(str(folder / "masks" / f"{well}.png"), mask * np.uint8(255))
    pd.DataFrame({"well": list(wells), "treatment": ["DMSO"] * 3 + ["drug"] * 3}).to_csv(
        folder / "platemap.csv", index=False
    )
    study, _ = run(tmp_path)
    (hit,) = study.table("spheroid_hits").itertuples()
    assert (hit.hit, hit.readout, hit.difference) == (True, "log_area", pytest.approx(np.log(0.4), abs=0.25))
    assert "too few" in study.table("spheroid_cluster_model")["reason"].item()
