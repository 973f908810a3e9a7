"""What a run computes, and what it leaves alone."""

import asyncio
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from screening_assets import Study
from screening_assets.assays.imaging import measuring
from screening_assets.assays.registry import catalog, open_study
from screening_assets.errors import UsageError
from screening_assets.study.reading import read_table
from screening_assets_tests.studies import (
    add_plate,
    all_tables,
    assert_same_tables,
    configure,
    file_stamps,
    hits,
    layout,
    rewritten,
    write_image,
    write_map,
)

MEASURING = {"spheroid/images", "spheroid/masks", "spheroid/features"}


def assets(result):
    return {asset for asset, _ in result.computed}


@pytest.fixture
def outlined(monkeypatch):
    """The sources whose masks are written from now on."""
    sources, save = [], measuring._save_outlines
    monkeypatch.setattr(measuring, "_save_outlines", lambda job, *rest: sources.append(job.source) or save(job, *rest))
    return sources


def test_images_become_hits_and_nothing_is_computed_twice(study, outlined):
    plate = add_plate(study, "P1", ["shrinker", "inert"], entry="images")
    (plate / "B02_s2.png").write_bytes((plate / "B02.png").read_bytes()[:900])
    write_image(plate / "C02_s2.png", 0, np.random.default_rng(0))
    assert study.run().ok
    assert hits(study) == {"shrinker": True, "inert": False}
    statuses = study.table("spheroid_features").set_index("file")["status"]
    assert statuses[statuses != "ok"].to_dict() == {"B02_s2.png": "unreadable", "C02_s2.png": "empty"}

    before = file_stamps(study)
    assert study.run().computed == ()
    assert file_stamps(study) == before

    outlined.clear()
    os.utime(plate / "B03.png", (1e9, 1e9))
    assert assets(study.run()) == {"spheroid/files"}
    shutil.copy(plate / "B02.png", plate / "B02_s2.png")
    study.run()
    assert outlined == ["B02_s2.png"]

    before = file_stamps(study)
    add_plate(study, "P2", ["new"], entry="images", seed=1)
    study.run()
    assert hits(study)["new"]
    assert not [name for name in rewritten(before, file_stamps(study)) if name.startswith(tuple(MEASURING))]


def test_a_corrected_map_changes_the_hits_without_measuring_again(study):
    add_plate(study, "P1", ["shrinker", "inert"])
    study.run()
    write_map(study.path / "platemaps" / "P1.csv", layout(["inert", "shrinker"]))
    assert not assets(study.run()) & MEASURING
    assert hits(study) == {"shrinker": False, "inert": True}
    configure(study, "[spheroid]\ndish_variance = 0.2")
    assert not assets(study.run()) & MEASURING


def test_the_order_in_which_plates_arrive_does_not_matter(study, tmp_path):
    plates = [("P1", ["Drug", "inert"], "masks"), ("P2", ["drug", "other"], "table")]
    other = Study.init(tmp_path / "other")
    for target, order in ((study, plates), (other, plates[::-1])):
        for name, drugs, entry in order:
            add_plate(target, name, drugs, entry=entry, seed=len(entry) + len(drugs[1]))
            target.run()
    assert hits(study) == {"Drug": True, "inert": False, "other": True}
    assert_same_tables(other, all_tables(study))


def test_a_failed_plate_blocks_nothing_and_is_named(study):
    add_plate(study, "P1", ["a"])
    plate = add_plate(study, "P2", ["a", "b"], seed=1)
    study.run()
    good = (plate / "platemap.csv").read_text()
    (plate / "platemap.csv").write_text(good + "B02,b,10,uM\n")
    (failure,) = study.run().failed
    assert (failure.plate, failure.asset) == ("P2", "plate_map")
    assert "B02" in failure.reason
    assert study.table("spheroid_hits")[["treatment", "n"]].to_numpy().tolist() == [["a", 3]]
    assert set(study.table("spheroid_features")["plate"]) == {"P1"}
    assert list(study.status().left_out["plate"]) == list(study.table("left_out")["plate"]) == ["P2"]
    assert "P2" in (study.path / "results" / "report.html").read_text(encoding="utf-8")

    again = study.run()
    assert (again.computed, again.ok) == ((), False)
    (plate / "platemap.csv").write_text(good)
    assert study.run().ok
    assert hits(study) == {"a": True, "b": True}


def test_reference_plates_keep_a_new_plate_from_rewriting_the_others(study):
    configure(study, '[spheroid]\nreference_plates = ["P1"]')
    add_plate(study, "P1", ["a", "b"])
    study.run()
    before = file_stamps(study)
    add_plate(study, "P2", ["b", "c"], seed=1)
    study.run()
    changed = {
        (Path(name).parent.name, Path(name).name.partition(".")[0]) for name in rewritten(before, file_stamps(study))
    }
    assert {key for _, key in changed} == {"a", "b", "study", "report"}
    # The new plate informs the pooled variances, and so the tests of a treatment that is not on it.
    assert {asset for asset, key in changed if key == "a"} == {"effects", "dose_response"}
    assert "cluster_model" not in {asset for asset, _ in changed}


def test_a_failed_reference_plate_is_an_error_and_never_a_fit_on_the_rest(study):
    configure(study, '[spheroid]\nreference_plates = ["P1", "P2"]')
    add_plate(study, "P1", ["a"])
    (add_plate(study, "P2", ["a"], seed=1) / "platemap.csv").write_text("well,treatment\nB02,a\nB02,b\n")
    failed = {failure.asset: failure.reason for failure in study.run().failed}
    assert "reference plate P2" in failed["cluster_model"]
    assert hits(study) == {}


@pytest.mark.parametrize("entry", ["masks", "table"])
def test_an_archived_plate_stays_until_it_is_excluded(study, tmp_path, entry):
    add_plate(study, "P1", ["a", "inert"], entry=entry)
    study.run()
    expected, inbox = all_tables(study), study.path / "inbox" / "spheroid"
    inbox.rename(tmp_path / "away")
    assert assets(study.run()) == {"spheroid/files", "report"}
    assert hits(study) == {"a": True, "inert": False}
    assert list(study.table("left_out")["status"]) == ["archived"]

    configure(study, 'exclude = ["P1/b3"]')
    study.run()
    assert study.sql("SELECT well FROM spheroid_features WHERE status = 'excluded'")["well"].tolist() == ["B03"]
    assert study.sql("SELECT n FROM spheroid_hits WHERE treatment = 'a'")["n"].tolist() == [2]
    configure(study, 'exclude = ["P1"]')
    study.run()
    assert hits(study) == {}
    assert study.table("spheroid_features").empty

    configure(study, "")
    study.run()
    assert hits(study) == {"a": True, "inert": False}
    (tmp_path / "away").rename(inbox)
    assert not assets(study.run()) & MEASURING
    assert_same_tables(study, expected)


def test_the_map_of_an_archived_plate_can_still_be_corrected(study):
    plate = add_plate(study, "P1", ["a", "inert"])
    study.run()
    shutil.rmtree(plate)
    write_map(study.path / "platemaps" / "P1.csv", layout(["b", "inert"]))
    assert study.run().ok
    assert hits(study) == {"b": True, "inert": False}
    assert not list((study.path / "results").rglob("a.parquet"))


def test_deleted_results_come_back(study, outlined):
    add_plate(study, "P1", ["a"])
    study.run()
    expected, files, results = all_tables(study), set(file_stamps(study)), study.path / "results"
    outlined.clear()
    for pattern in (
        "masks/P1/B02*.png",
        "features/P1.parquet",
        "cluster_assignments/P1.contrasts.parquet",
        "effects/a.parquet",
    ):
        next((results / "spheroid").glob(pattern)).unlink()
    (results / "spheroid/hits/study.parquet").write_bytes(b"PAR1")
    (results / "report.html").unlink()
    assert study.run().ok
    assert outlined == ["masks/B02.png"]
    assert set(file_stamps(study)) == files
    assert_same_tables(study, expected)


def test_a_run_can_be_limited_to_plates_and_treatments(study, outlined):
    for seed, (name, drugs) in enumerate({"P1": ["a", "b"], "P2": ["c"], "P3": ["d"]}.items()):
        add_plate(study, name, drugs, seed=seed)
    study.run(treatment="A")
    assert set(hits(study)) == {"a"}
    assert set(study.table("spheroid_features")["plate"]) == {"P1"}
    study.run(plate="P2")
    assert set(hits(study)) == {"a", "b", "c"}
    outlined.clear()
    forced = study.run(treatment="c", force=True)
    assert set(forced.computed) >= {("spheroid/effects", "c"), ("spheroid/dose_response", "c")}
    assert not outlined
    study.run(plate="P2", force=True)
    assert len(outlined) == 6
    with pytest.raises(UsageError, match=r'no plate "P22"\. Did you mean "P2"'):
        study.run(plate="P22")


def test_users_text_stays_text(study, tmp_path):
    names = ["=1+1", "<b>x</b>", "../x", "a|b", "O'Neil", "5-FU/LV 10 µM"]
    add_plate(study, "it's [a] plate*", names)
    before = set(tmp_path.rglob("*"))
    assert study.run().ok
    assert hits(study) == dict.fromkeys(names, True)
    assert len(study.sql("SELECT * FROM spheroid_features WHERE treatment = 'O''Neil'")) == 3
    new = {path.relative_to(study.path).parts[0] for path in set(tmp_path.rglob("*")) - before}
    assert new == {"results", ".dagster"}


def test_sql_and_the_analyses_see_the_same_items(study):
    configure(study, 'exclude = ["P1/C03"]')
    plate = add_plate(study, "P1", ["a"])
    write_image(plate / "masks/H11.png", 30, np.random.default_rng(0), as_mask=True)
    (plate / "masks/D02.png").write_bytes(b"no image")
    study.run()
    framed = read_table(open_study(study.path).store, catalog().tables["spheroid_features"])
    assert set(framed["status"]) == {"ok", "excluded", "unmapped", "unreadable"}
    pd.testing.assert_frame_equal(study.table("spheroid_features")[framed.columns], framed)


def test_two_inboxes_with_one_plate_name_are_refused(study, tmp_path):
    shutil.copytree(add_plate(study, "P1", ["a"]), tmp_path / "second" / "p1")
    configure(study, f"[spheroid]\ninbox = ['inbox/spheroid', '{tmp_path / 'second'}']")
    assert "two plates of one name" in study.run().failed[0].reason


def test_changing_a_plates_model_makes_exactly_its_masks_due(study):
    from screening_assets.segmentation import bundled_model

    for seed, (name, entry) in enumerate({"P1": "images", "P2": "images", "P3": "masks"}.items()):
        add_plate(study, name, ["a"], entry=entry, seed=seed)
    study.run()
    configure(study, '[spheroid.plates."P[23]"]\nmodel = "mine"')
    result = study.run()
    assert result.wrong_settings
    assert "screening train" in result.failed[0].reason
    shutil.copytree(bundled_model("spheroid"), study.path / "models" / "mine")
    result = study.run()
    assert result.ok
    assert [key for asset, key in result.computed if asset == "spheroid/masks"] == ["P2"]
    models = study.sql("SELECT DISTINCT plate, model FROM spheroid_masks ORDER BY plate")["model"]
    assert list(models) == ["bundled", "mine", "supplied"]


def test_a_combination_is_not_pooled_over_plates_that_mix_it_differently(study):
    for name, fixed in (("P1", 5), ("P2", 50)):
        plate = add_plate(study, name, ["x", "y", "z"], entry="table", seed=fixed)
        wells = layout([f"A 1 uM + B {fixed} uM", f"A 2 uM + B {fixed} uM", "z 1 uM"])
        pd.DataFrame(wells, columns=["well", "treatment"]).to_csv(plate / "platemap.csv", index=False)
    (failure,) = study.run().failed
    assert failure.treatment == "A + B"
    assert "B 50 µM" in failure.reason
    assert hits(study) == {"z": True}


def test_a_study_runs_inside_an_event_loop_as_in_a_notebook(study):
    async def cell():
        return study.run()

    add_plate(study, "P1", ["a"], entry="table")
    assert asyncio.run(cell()).ok


def test_settings_that_name_nothing_are_reported(study):
    configure(study, 'exclude = ["P07/B02"]\n[cell]\ninbox = "typo"')
    assert set(study.status().left_out["status"]) == {"no_such_plate", "no_inbox"}
