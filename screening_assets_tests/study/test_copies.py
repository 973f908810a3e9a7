"""The same data count once, under any name and in any order."""

import os
import shutil

import cv2
import pytest

from screening_assets.study.checks import copy_problems
from screening_assets_tests.study.lab import MAP, WELLS, Lab, add_curves, add_plate, area_of, areas, mask_of, put, tip


def plates(lab):
    return {plate for plate, _ in lab.counted()}


@pytest.mark.parametrize("entry", ["masks", "table"])
def test_copied_plates_are_no_replicates(tmp_path, entry):
    lab = Lab(tmp_path, analysed=True)
    plate = add_plate(lab, "P1", entry=entry)
    lab.run()
    alone = lab.table("spheroid_hits")
    copies = [shutil.copytree(plate, plate.with_name(name)) for name in ("P1 - Copy", "P1 - Copy (2)")]
    lab.run()
    assert lab.table("spheroid_hits").equals(alone)
    assert set(lab.notices()) == {(copy.name, "copy") for copy in copies}
    assert "as P1." in lab.notices()["P1 - Copy", "copy"]
    assert set(lab.table("spheroid_quality")["plate"]) == {"P1"}


@pytest.mark.parametrize("entry", ["masks", "table"])
def test_the_original_counts_though_the_copy_came_first(lab, entry):
    add_plate(lab, "P1 - Copy", entry=entry)
    lab.run()
    add_plate(lab, "P1", entry=entry)
    lab.run()
    assert (plates(lab), lab.areas()) == ({"P1"}, areas())
    lab.configure('exclude = ["P1"]')
    lab.run()
    assert (plates(lab), lab.areas()) == ({"P1 - Copy"}, areas())


@pytest.mark.parametrize("name", ["B03 - Copy.png", "D03_s2.png"])
def test_a_copied_file_counts_once_and_can_be_deleted(lab, name):
    plate = add_plate(lab, "P1")
    copy = put(plate / "masks" / name, mask_of(2))
    assert f"P1/masks/{name} is the same file as P1/masks/B03.png" in copy_problems(lab.open())[0]
    lab.run()
    assert (lab.areas(), lab.counted()["P1", "masks/B03.png"]) == (areas(), area_of(2))
    copy.unlink()
    lab.run()
    assert (len(lab.table("spheroid_features")), lab.notices(), copy_problems(lab.open())) == (6, {}, [])


def test_a_copied_curve_counts_once(tmp_path):
    lab = Lab(tmp_path, ("afm",))
    lab.configure(tip(22))
    plate = add_curves(lab, "day1")
    shutil.copy(plate / "a/cell0.jpk-force", plate / "a/cell0 - Copy.jpk-force")
    lab.run()
    assert lab.sql("SELECT file FROM afm_maxwell_fits WHERE status != 'ok'").values.tolist() == [
        ["a/cell0 - Copy.jpk-force"]
    ]


def test_empty_masks_are_copies_only_in_a_copied_plate(lab):
    for name, first in (("P1", 1), ("P2", 11), ("P3", 1)):
        plate = add_plate(lab, name, first)
        for well in ("C03", "D03"):
            put(plate / f"masks/{well}.png", mask_of(0))
    lab.run()
    found = lab.sql("SELECT DISTINCT plate, status FROM spheroid_sources ORDER BY 1")
    assert found.to_numpy().tolist() == [["P1", "ok"], ["P2", "ok"], ["P3", "copy"]]


def test_plates_whose_dead_wells_all_read_alike_are_no_copies(lab):
    for name, alive in (("P1", [250, 251]), ("P2", [250, 262])):
        rows = zip(WELLS, [*alive, 1, 1, 1, 1], strict=True)
        put(
            add_plate(lab, name, entry="table") / "features.csv", "well,area\n" + "".join(f"{w},{a}\n" for w, a in rows)
        )
    lab.run()
    assert len(lab.areas()) == 12


@pytest.mark.parametrize("entry", ["masks", "table"])
@pytest.mark.parametrize("run_between", [True, False])
def test_a_renamed_plate_is_renamed_for_good(lab, entry, run_between):
    plate = add_plate(lab, "P1", entry=entry)
    lab.run()
    plate = plate.rename(plate.with_name("P2"))
    if run_between:
        lab.run()
    put(plate / "platemap.csv", MAP.replace("D03,a\n", ""))
    lab.run()
    assert (set(lab.table("spheroid_features")["plate"]), lab.areas()) == ({"P2"}, areas(count=5))
    assert not lab.run()

    shutil.rmtree(plate)
    lab.run()
    assert (lab.areas(), set(lab.notices())) == (areas(count=5), {("P1", "renamed"), ("P2", "archived")})
    lab.configure('exclude = ["P2"]')
    lab.run()
    assert lab.areas() == []


def test_the_old_name_counts_until_the_new_one_has_a_map(lab):
    plate = add_plate(lab, "P1")
    outside = (plate / "platemap.csv").rename(put(lab.path / "platemaps/P1.csv", ""))
    lab.run()
    plate.rename(plate.with_name("P2"))
    lab.run()
    assert (plates(lab), set(lab.notices())) == ({"P1"}, {("P1", "archived")})
    shutil.copy(outside, outside.with_stem("P2"))
    lab.run()
    assert (plates(lab), set(lab.notices())) == ({"P2"}, {("P1", "renamed")})


def test_a_name_is_free_again_once_its_plate_is_renamed(lab):
    plate = add_plate(lab, "P1")
    lab.run()
    plate.rename(plate.with_name("P2"))
    put(add_plate(lab, "P1", 11) / "platemap.csv", MAP.replace(",a", ",b"))
    lab.run()
    assert lab.areas() == areas() + areas(11)


def test_a_partly_archived_plate_keeps_all_its_data_when_renamed(lab):
    plate = add_plate(lab, "P1")
    lab.run()
    (plate / "masks/B02.png").unlink()
    plate.rename(plate.with_name("P2"))
    lab.run()
    assert lab.areas() == areas()


def test_two_files_of_one_size_and_time_swap_their_names(lab):
    masks = add_plate(lab, "P1") / "masks"
    size = max(path.stat().st_size for path in masks.iterdir())
    for path in masks.iterdir():
        os.utime(put(path, path.read_bytes().ljust(size, b"\0")), ns=(10**18, 10**18))
    lab.run()
    for old, new in (("B02", "swap"), ("B03", "B02"), ("swap", "B03")):
        (masks / f"{old}.png").rename(masks / f"{new}.png")
    lab.run()
    assert [lab.counted()["P1", f"masks/{well}.png"] for well in ("B02", "B03")] == [area_of(2), area_of(1)]
    assert not (lab.results / "superseded").exists()


def test_two_plates_swap_their_names(lab):
    first, second = add_plate(lab, "P1"), add_plate(lab, "P2", 11)
    put(second / "platemap.csv", MAP.replace(",a", ",b"))
    lab.run()
    for old, new in ((first, lab.path / "swap"), (second, first), (lab.path / "swap", second)):
        old.rename(new)
    lab.run()
    assert (lab.counted()["P2", "masks/B02.png"], lab.areas()) == (area_of(1), areas() + areas(11))


def test_a_renamed_plate_counts_once_though_nothing_is_found_in_it_now(lab):
    plate = add_plate(lab, "P1", entry="images")
    lab.run()
    for path in plate.glob("masks/*"):
        put(path, mask_of(0))
    plate.rename(plate.with_name("P2"))
    lab.run()
    assert set(lab.table("spheroid_features")["plate"]) == {"P2"}


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_plate_exported_again_in_another_format_counts_once(lab, is_archived):
    plate = add_plate(lab, "P1")
    lab.run()
    put(lab.inbox / "P1 as TIFF/platemap.csv", MAP).with_name("masks").mkdir()
    for path in plate.glob("masks/*"):
        cv2.imwrite(str(lab.inbox / f"P1 as TIFF/masks/{path.stem}.tif"), cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
    if is_archived:
        shutil.rmtree(plate)
    lab.run()
    assert (plates(lab), lab.areas()) == ({"P1 as TIFF" if is_archived else "P1"}, areas())


def test_masks_so_plain_that_they_recur_are_copies_only_in_a_copied_plate(lab):
    for name in ("P1", "P1 - Copy"):
        plate = add_plate(lab, name)
        for number, well in enumerate(WELLS):
            put(plate / f"masks/{well}.png", mask_of(1 + number % 3))
    lab.run()
    assert (plates(lab), lab.areas()) == ({"P1"}, sorted(areas(count=3) * 2))


def test_a_deleted_copy_that_left_its_notes_behind_claims_nothing(lab):
    original, copy = (add_plate(lab, name, entry="table") for name in ("P1", "P2"))
    lab.run()
    shutil.rmtree(copy)
    lab.run()
    put(copy / "notes.txt", "Deleted, as it was a copy.\nSee P1.\n")
    shutil.rmtree(original)
    lab.run(failing=None)
    assert (plates(lab), lab.areas()) == ({"P1"}, areas())


def test_rows_follow_files_that_swapped_names_and_left_before_they_were_measured(lab, tmp_path, monkeypatch):
    def swap():
        for old, new in (("B02", "swap"), ("B03", "B02"), ("swap", "B03")):
            (plate / f"masks/{old}.png").rename(plate / f"masks/{new}.png")

    plate = add_plate(lab, "P1")
    lab.run()
    swap()
    with monkeypatch.context() as patch:
        patch.setattr("screening_assets.assays.imaging.measuring.inspect_images", None)
        lab.run(failing=True)
    plate.rename(tmp_path / "away")
    lab.run()
    assert lab.counted()["P1", "masks/B02.png"] == area_of(2)
    (tmp_path / "away").rename(plate)
    swap()
    lab.run()
    assert [lab.counted()["P1", f"masks/{well}.png"] for well in ("B02", "B03")] == [area_of(1), area_of(2)]
