"""Raw files that leave the inbox never remove a measurement."""

import shutil

import cv2
import pandas as pd
import pytest

from screening_assets.segmentation import bundled_model
from screening_assets.study.reading import read_table
from screening_assets_tests.study.lab import MAP, Lab, add_curves, add_plate, area_of, areas, mask_of, put, tip

ENTRIES = ["masks", "images", "table"]
NOTES = "Moved to the archive on Monday.\nAsk the facility.\n"


def stored_masks(lab):
    return {path.name: path.read_bytes() for path in lab.results.glob("spheroid/masks/*/*")}


def superseded_areas(lab):
    return sorted(pd.concat(map(pd.read_parquet, lab.results.glob("superseded/**/features.parquet")))["area"])


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("notes_came_first", [True, False])
def test_notes_left_behind_are_no_feature_table(lab, entry, notes_came_first):
    plate = add_plate(lab, "P1", entry=entry)
    if notes_came_first:
        put(plate / "notes.txt", NOTES)
    lab.run()
    masks = stored_masks(lab)
    shutil.rmtree(plate)
    put(plate / "notes.txt", NOTES)
    lab.run()
    assert (lab.areas(), stored_masks(lab)) == (areas(), masks)
    assert 'exclude = ["P1"]' in lab.notices()["P1", "archived"]


@pytest.mark.parametrize("left", ["notes.txt", "notes.xlsx", "half"])
def test_fits_outlive_their_curves(tmp_path, left):
    lab = Lab(tmp_path, ("afm",))
    lab.configure(tip(22))
    plate = add_curves(lab, "day1")
    lab.run()
    before = {name: lab.table(name) for name in ("afm_maxwell_fits", "afm_curve_fits", "afm_fit_traces")}
    assert before["afm_maxwell_fits"]["e_inst_pa"].count() == 4
    shutil.rmtree(plate / "DMSO" if left == "half" else plate)
    if left != "half":
        put(plate / left, NOTES)
    lab.run()
    lab.run(force=True)
    for name, rows in before.items():
        pd.testing.assert_frame_equal(lab.table(name), rows, obj=name)


@pytest.mark.parametrize("entry", ["masks", "images"])
def test_half_a_plate_leaves_with_its_map_while_the_rest_changes(lab, tmp_path, entry):
    plate = add_plate(lab, "P1", entry=entry)
    lab.run()
    masks, whole = stored_masks(lab), shutil.copytree(plate, tmp_path / "backup")
    for path in (plate / "platemap.csv", *plate.rglob("[BC]0*.png")):
        path.unlink()
    lab.run()
    lab.run(force=True)
    assert (lab.areas(), stored_masks(lab)) == (areas(), masks)
    assert lab.sql("SELECT count(*) FROM spheroid_files WHERE archived").iat[0, 0] == (8 if entry == "images" else 4)
    assert 'exclude = ["P1/' in lab.notices()["P1", "archived"]

    put(plate / "masks/D03.png", mask_of(50))
    lab.run()
    assert (lab.areas(), superseded_areas(lab)) == ([*areas(count=5), area_of(50)], [area_of(6)])
    lab.configure('exclude = ["P1/B02"]')
    lab.run()
    assert lab.areas() == [*areas(2, 4), area_of(50)]

    lab.configure("")
    shutil.copytree(whole, plate, dirs_exist_ok=True)
    lab.run()
    assert (lab.areas(), lab.notices()) == (areas(), {})


def test_an_empty_well_is_a_result_too(lab):
    plate = add_plate(lab, "P1")
    for well in ("B03", "C03", "D03"):
        put(plate / f"masks/{well}.png", mask_of(0))
    lab.run()
    (plate / "masks/B03.png").unlink()
    lab.run()
    assert lab.sql("SELECT well FROM spheroid_features WHERE status = 'empty'")["well"].tolist() == [
        "B03",
        "C03",
        "D03",
    ]


def test_a_file_that_could_not_be_read_is_forgotten_and_replaces_nothing(lab):
    plate = add_plate(lab, "P1")
    junk = put(plate / "masks/B02_s2.png", "no picture")
    lab.run()
    junk.unlink()
    put(plate / "masks/B03.png", mask_of(2)[:60])
    lab.run()
    assert (lab.areas(), set(lab.table("spheroid_features")["status"])) == (areas(), {"ok"})


@pytest.mark.parametrize("name", ["masks/{}.tif", "masks/export2_{}.png"])
@pytest.mark.parametrize("wells", [["B02"], ["B02", "B03", "C02", "C03", "D02", "D03"]])
def test_a_second_export_replaces_the_first(lab, name, wells):
    plate = add_plate(lab, "P1")
    lab.run()
    for well in wells:
        first = plate / f"masks/{well}.png"
        cv2.imwrite(str(plate / name.format(well)), cv2.imread(str(first), cv2.IMREAD_UNCHANGED) // 255)
        first.unlink()
    lab.run()
    assert (lab.areas(), superseded_areas(lab)) == (areas(), areas(count=len(wells)))
    assert len(list(lab.results.glob("superseded/**/masks/*.png"))) == len(wells)


def test_later_scans_count_beside_those_that_were_deleted(lab):
    plate = lab.inbox / "P1"
    put(plate / "platemap.csv", MAP)
    for day in range(3):
        for number, well in enumerate(["B02", "B03"], 1):
            put(plate / f"masks/VID1_{well}_1_0{day}d00h00m.png", mask_of(2 * day + number))
            (plate / f"masks/VID1_{well}_1_0{day - 2}d00h00m.png").unlink(missing_ok=True)
        lab.run()
    assert lab.areas() == areas()
    assert sorted(set(lab.table("spheroid_features")["time_h"])) == [0, 24, 48]


@pytest.mark.parametrize(
    ("answer", "numbers"), [('keep_archived = "P1"', [1, 2, 3, 4]), ('exclude = "P1/masks/a/old.png"', [1, 2, 4])]
)
def test_a_plate_asks_where_names_do_not_tell_what_replaces_what(lab, answer, numbers):
    masks = lab.inbox / "P1/masks"
    for number, name in enumerate(["DMSO/one.png", "a/two.png", "a/old.png"], 1):
        put(masks / name, mask_of(number))
    lab.run()
    (masks / "a/old.png").unlink()
    put(masks / "a/new.png", mask_of(4))
    lab.run(failing=True)
    assert lab.areas() == areas(count=3)
    assert "keep_archived" in lab.notices()["P1", "refused"]
    lab.configure(answer)
    lab.run()
    assert lab.areas() == [area_of(number) for number in numbers]


@pytest.mark.parametrize("entry", ["masks", "table"])
@pytest.mark.parametrize(("name", "run_between"), [("P1", True), ("p1", True), ("p1", False)])
def test_another_plate_under_an_archived_name_is_refused(lab, entry, name, run_between):
    first = add_plate(lab, "P1", entry=entry)
    lab.run()
    before = lab.table("spheroid_features")
    shutil.rmtree(first)
    if run_between:
        lab.run()
    second = add_plate(lab, name, 11, entry=entry)
    put(second / "platemap.csv", MAP.replace(",a", ",b"))
    for _ in range(2):
        lab.run(failing=True)
        assert "give the folder another name" in lab.failed[0].reason
        pd.testing.assert_frame_equal(lab.table("spheroid_features"), before)
    second.rename(second.with_name("P2"))
    lab.run()
    assert lab.areas() == areas() + areas(11)
    assert dict(lab.sql("SELECT plate, max(treatment) FROM spheroid_features GROUP BY 1").values) == {
        "P1": "a",
        "P2": "b",
    }


def test_other_images_with_another_map_are_another_plate_even_with_no_run_between(lab):
    put(add_plate(lab, "P1") / "masks/H12.png", mask_of(99))
    lab.run()
    put(add_plate(lab, "P1", 11) / "platemap.csv", MAP.replace(",a", ",b"))
    lab.run(failing=True)
    assert lab.areas() == areas()


def test_an_archived_table_may_come_back_corrected(lab):
    plate = add_plate(lab, "P1", entry="table")
    lab.run()
    table = (plate / "features.csv").read_text()
    shutil.rmtree(plate)
    lab.run()
    put(add_plate(lab, "P1", entry="table") / "features.csv", table.replace(str(area_of(6)), str(area_of(9))))
    lab.run()
    assert (lab.areas(), superseded_areas(lab)) == ([*areas(count=5), area_of(9)], areas())


@pytest.mark.parametrize("where", ["inbox/spheroid/P1/platemap.csv", "platemaps/P1.csv"])
def test_an_archived_plate_follows_its_map_and_keeps_it_when_that_leaves_too(lab, where):
    plate = add_plate(lab, "P1")
    own = (plate / "platemap.csv").rename(put(lab.path / where, MAP))
    lab.run()
    shutil.rmtree(plate / "masks")
    lab.run()
    put(own, MAP.replace(",a", ",b"))
    lab.run()
    own.unlink()
    lab.run()
    assert (set(lab.table("spheroid_features")["treatment"]), lab.areas()) == ({"DMSO", "b"}, areas())


def test_a_mask_that_changes_after_its_image_left_is_refused_until_the_image_is_back(lab):
    plate = add_plate(lab, "P1", entry="images")
    lab.run()
    image = (plate / "B02.png").read_bytes()
    (plate / "B02.png").unlink()
    put(plate / "masks/B02.png", mask_of(50))
    lab.run(failing=None)
    assert "masks/B02.png arrived or changed" in lab.notices()["P1", "refused"]
    assert lab.areas() == areas()
    put(plate / "B02.png", image)
    lab.run()
    assert area_of(50) in list(read_table(lab.open().store, lab.catalog.tables["spheroid_features"])["area"])
    assert ("P1", "refused") not in lab.notices()


def test_removing_all_supplied_masks_asks_for_the_network(lab):
    plate = add_plate(lab, "P1", entry="images")
    lab.run()
    shutil.rmtree(plate / "masks")
    lab.run()
    assert (set(lab.table("spheroid_masks")["model"]), superseded_areas(lab)) == ({"bundled"}, areas())
    assert "results/superseded/spheroid/P1/" in lab.notices()["P1", "superseded"]


def test_a_plate_that_cannot_follow_the_tip_is_outdated_and_not_pooled(tmp_path):
    lab = Lab(tmp_path, ("afm",), analysed=True)
    lab.configure(tip(22))
    old = add_curves(lab, "old", count=15)
    add_curves(lab, "new", seed=1, count=15)
    lab.run()
    away = old.rename(tmp_path / "away")
    lab.configure(tip(35))
    lab.run()

    def moduli():
        return dict(lab.sql("SELECT plate, median(e_inst_pa) FROM afm_maxwell_fits GROUP BY 1").to_numpy())

    def pooled():
        return lab.table("afm_study_som")["n_cells"].sum()

    assert moduli()["old"] / moduli()["new"] == pytest.approx(0.7002 / 0.4040, rel=0.05), "tan 35° / tan 22°"
    assert "`tip`" in lab.notices()["old", "outdated"]
    assert pooled() == (lab.table("afm_cells").query("plate == 'new'")["status"] == "ok").sum()
    assert set(lab.table("afm_contrasts")["plate"]) == {"old", "new"}

    away.rename(old)
    lab.run()
    assert (moduli()["old"], lab.notices()) == (pytest.approx(moduli()["new"], rel=0.05), {})
    assert pooled() == (lab.table("afm_cells")["status"] == "ok").sum()


def test_a_plate_is_never_measured_half_one_way_and_half_another(tmp_path):
    lab = Lab(tmp_path, ("afm",))
    lab.configure(tip(22))
    plate = add_curves(lab, "day1")
    lab.run()
    before = lab.table("afm_maxwell_fits")
    shutil.rmtree(plate / "DMSO")
    lab.configure(tip(35))
    lab.run()
    pd.testing.assert_frame_equal(lab.table("afm_maxwell_fits"), before)
    assert ("day1", "outdated") in lab.notices()

    lab.configure('exclude = ["day1/DMSO"]\n' + tip(35))
    lab.run()
    assert lab.table("afm_maxwell_fits")["e_inst_pa"].max() < 0.7 * before["e_inst_pa"].min()
    (kept,) = lab.results.glob("superseded/**/maxwell_fits.parquet")
    assert pd.read_parquet(kept)["e_inst_pa"].tolist() == before.query("treatment == 'DMSO'")["e_inst_pa"].tolist()


def test_an_archived_plate_is_measured_again_from_its_masks_but_cannot_follow_a_model(lab):
    plate = add_plate(lab, "P1", entry="images")
    shutil.rmtree(plate / "masks")
    add_plate(lab, "P2", 11).rename(lab.inbox / "P3")
    lab.run()
    shutil.rmtree(lab.inbox)
    lab.configure("[spheroid]\npixel_size_um = 2")
    lab.run()
    assert [area for (name, _), area in sorted(lab.counted().items()) if name == "P3"] == [4 * a for a in areas(11)]
    assert set(lab.notices()) == {("P1", "archived"), ("P3", "archived")}
    shutil.copytree(bundled_model("spheroid"), lab.path / "models/mine")
    lab.configure('[spheroid]\npixel_size_um = 2\nmodel = "mine"')
    lab.run()
    assert set(lab.notices()) == {("P1", "outdated"), ("P3", "archived")}


def test_an_archived_table_cannot_follow_a_new_map(lab):
    plate = add_plate(lab, "P1", entry="table")
    lab.run()
    shutil.rmtree(plate)
    put(lab.path / "platemaps/P1.csv", MAP.replace(",a", ",b"))
    lab.run()
    assert "changed map" in lab.notices()["P1", "outdated"]
    add_plate(lab, "P1", entry="table")
    lab.run()
    assert (set(lab.table("spheroid_features")["treatment"]), lab.notices()) == ({"DMSO", "b"}, {})
