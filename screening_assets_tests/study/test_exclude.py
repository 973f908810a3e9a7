import shutil

import cv2
import numpy as np
import pytest

from screening_assets.study.checks import exclusion_problems
from screening_assets.study.reading import read_table
from screening_assets_tests.study.lab import Lab, add_plate, areas, put


def test_a_plate_is_withdrawn_from_one_assay_alone(tmp_path):
    lab = Lab(tmp_path, ("cell", "spheroid"))
    plate = add_plate(lab, "P1", entry="images")
    lab.run()
    assert len(lab.table("cell_features"))
    plate.rename(tmp_path / "inbox/spheroid/P1")
    lab.configure('exclude = ["cell:P1"]')
    lab.run()
    assert (len(lab.table("cell_features")), lab.areas()) == (0, areas())
    assert lab.table("left_out")[["assay", "status"]].to_numpy().tolist() == [["cell", "excluded"]]


def test_one_object_is_withdrawn_even_from_an_archived_plate(lab):
    plate, labels = add_plate(lab, "P1"), np.zeros((60, 90), np.uint8)
    labels[5:25, 5:25], labels[5:25, 35:60], labels[35:55, 5:35] = 1, 2, 3
    put(plate / "masks/B02.png", cv2.imencode(".png", labels)[1].tobytes())
    lab.configure('[spheroid]\nobjects = "each"')
    lab.run()
    shutil.rmtree(plate)
    lab.configure('exclude = ["P1/masks/B02.png#2", "P1/b3#9"]\n[spheroid]\nobjects = "each"')
    assert not {asset for asset, _ in lab.run()} & {"spheroid/masks", "spheroid/features"}
    for rows in (lab.table("spheroid_features"), read_table(lab.open().store, lab.catalog.tables["spheroid_features"])):
        assert rows.query("status != 'ok'")[["area", "status"]].to_numpy().tolist() == [[500, "excluded"]]
    assert "B03.png#9" in lab.notices()["P1", "no_such_object"]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("P11", 'Did you mean "P1"'),
        ("sferoid:P1", 'Did you mean "spheroid:P1"'),
        ("P1/masks/B2.png", "no well or file"),
        ("P1/masks#1", "not one image"),
        ("spheroid:p1/masks/B02.png#1", None),
        ("P1\\masks\\B02.png", None),
    ],
)
def test_a_mistyped_entry_is_found_before_any_run(lab, entry, said):
    add_plate(lab, "P1")
    lab.configure(f"exclude = ['{entry}']")
    assert [said in problem for problem in exclusion_problems(lab.open())] == [True] * bool(said)


@pytest.mark.parametrize(("entry", "left"), [("P1", []), ("P1/B02", areas(2, 5))])
def test_what_was_withdrawn_stays_so_when_its_plate_is_renamed(lab, entry, left):
    plate = add_plate(lab, "P1")
    lab.run()
    lab.configure(f'exclude = ["{entry}"]')
    lab.run()
    for name in ("P1 (contaminated)", "2026 P1"):
        plate = plate.rename(plate.with_name(name))
        lab.run()
        assert lab.areas() == left
    lab.configure("")
    lab.run()
    assert lab.areas() == areas()
