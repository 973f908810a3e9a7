import shutil

import numpy as np
import pytest

from screening_assets_tests.studies import add_plate, configure, hits, layout, write_image, write_map


def wells_of_a(study):
    return study.sql("SELECT n FROM spheroid_hits WHERE treatment = 'a'")["n"].tolist()


def left_out(study):
    return dict(study.table("left_out")[["plate", "status"]].to_numpy())


@pytest.mark.parametrize("entry", ["masks", "table"])
def test_a_renamed_plate_counts_once_whatever_happens_to_it_next(study, entry):
    plate = add_plate(study, "P2", ["a", "inert"], entry=entry)
    study.run()
    plate = plate.rename(plate.with_name("P1"))
    assert study.run().ok
    assert (wells_of_a(study), left_out(study)) == ([3], {"P2": "renamed"})
    assert set(study.table("spheroid_features")["plate"]) == {"P1"}
    assert not study.run().computed

    shutil.rmtree(plate)
    study.run()
    assert (wells_of_a(study), left_out(study)) == ([3], {"P1": "archived", "P2": "renamed"})
    configure(study, 'exclude = ["P1"]')
    study.run()
    assert hits(study) == {}


def test_a_plate_that_was_copied_and_then_grew_counts_once(study):
    plate = add_plate(study, "P1", ["a"])
    study.run()
    copy = shutil.copytree(plate, plate.with_name("P9"), copy_function=shutil.copyfile)
    shutil.rmtree(plate)
    write_image(copy / "masks/E03.png", 21, np.random.default_rng(1), as_mask=True)
    write_map(copy / "platemap.csv", [*layout(["a"]), ("E03", "a")])
    study.run()
    assert (wells_of_a(study), left_out(study)) == ([4], {"P1": "renamed"})


@pytest.mark.parametrize("entry", ["masks", "table"])
def test_another_plate_with_the_same_file_names_is_no_renaming(study, entry):
    plate = add_plate(study, "P1", ["a"], entry=entry)
    study.run()
    shutil.rmtree(plate)
    add_plate(study, "P2", ["a"], entry=entry, seed=1)
    study.run()
    assert (wells_of_a(study), left_out(study)) == ([6], {"P1": "archived"})


def test_the_old_name_counts_until_the_new_one_has_a_map(study):
    plate = add_plate(study, "P1", ["a"])
    outside = (plate / "platemap.csv").rename(study.path / "platemaps/P1.csv")
    study.run()
    plate.rename(plate.with_name("P2"))
    study.run()
    assert (wells_of_a(study), left_out(study)) == ([3], {"P1": "archived"})
    shutil.copy(outside, outside.with_stem("P2"))
    study.run()
    assert (wells_of_a(study), left_out(study)) == ([3], {"P1": "renamed"})
