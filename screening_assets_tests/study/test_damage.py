"""A damaged result is computed again or, where its raw files are gone, named as lost."""

import os
import shutil
import stat

import pyarrow.parquet as pq
import pytest

from screening_assets import atomic
from screening_assets.study import integrity
from screening_assets.study.integrity import DamagedError
from screening_assets_tests.study.lab import Lab, add_plate, areas, put


def zero_a_page(path, column="area"):
    """The end of a column's data, which leaves the page's header and the file's footer as they were."""
    metadata = pq.read_metadata(path)
    chunk = metadata.row_group(0).column(metadata.schema.names.index(column))
    with path.open("r+b") as file:
        file.seek(chunk.data_page_offset - 10)
        file.write(bytes(8))


def archived(lab, entry="masks"):
    plate = add_plate(lab, "P1", entry=entry)
    lab.run()
    shutil.rmtree(plate)
    lab.run()
    return lab.results / "spheroid"


@pytest.mark.parametrize("name", ["left_out.json", "spheroid/features/P1.failed.json", "spheroid/.contents"])
@pytest.mark.parametrize("content", ["", "\0\0\0", "[]"])
def test_a_damaged_note_is_written_again(lab, name, content):
    add_plate(lab, "P1")
    add_plate(lab, "P2", 11)
    lab.configure('exclude = ["P2"]')
    lab.run()
    put(lab.results / name, content)
    lab.run()
    assert (lab.areas(), set(lab.notices())) == (areas(), {("P2", "excluded")})


def test_a_zeroed_page_is_never_read_and_is_computed_again(lab):
    add_plate(lab, "P1")
    lab.run()
    zero_a_page(lab.results / "spheroid/features/P1.parquet")
    with pytest.raises(DamagedError, match=r"P1\.parquet is damaged"):
        lab.table("spheroid_features")
    assert lab.run() == {("spheroid/features", "P1")}
    assert lab.areas() == areas()


def test_damage_that_the_file_system_did_not_notice_is_mended_by_the_run_that_meets_it(lab):
    add_plate(lab, "P1")
    lab.run()
    zero_a_page(lab.results / "spheroid/masks/P1.parquet", "mask")
    os.utime(lab.results / ".verified", (4e9, 4e9))
    assert not lab.run()
    os.utime(lab.results / ".verified", (4e9, 4e9))
    lab.configure("[spheroid]\npixel_size_um = 2")
    lab.run()
    assert lab.areas() == [4 * area for area in areas()]


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_truncated_picture_is_drawn_again(lab, suffix):
    add_plate(lab, "P1")
    lab.run()
    path = next(lab.results.glob(f"spheroid/masks/P1/B03*{suffix}"))
    whole = path.read_bytes()
    put(path, whole[:-20])
    lab.run()
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("masks", "plate_map/P1.parquet"),
        ("masks", "plate_map/P1.sources.parquet"),
        ("masks", "plate_map/P1/platemap.csv"),
        ("masks", "files/P1.parquet"),
        ("masks", "features/P1.parquet"),
        ("table", "plate_map/P1.parquet"),
        ("table", "files/P1.parquet"),
    ],
)
def test_an_archived_plate_is_mended_from_what_else_is_stored(lab, entry, name):
    results = archived(lab, entry)
    before = {name: lab.table(name) for name in ("spheroid_features", "spheroid_plate_map")}
    (results / name).unlink()
    lab.run()
    assert all(lab.table(name).equals(rows) for name, rows in before.items())
    assert set(lab.notices()) == {("P1", "archived")}


@pytest.mark.parametrize(
    ("entry", "pattern", "counts"),
    [
        ("masks", "masks/P1/B03*.png", True),
        ("masks", "masks/P1.parquet", True),
        ("table", "plate_map/P1.sources.parquet", False),
        ("table", "features/P1.parquet", False),
    ],
)
def test_what_cannot_be_mended_is_named_and_kept_until_the_files_return(lab, entry, pattern, counts):
    path = next(archived(lab, entry).glob(pattern))
    put(path, cut := path.read_bytes()[:-20])
    for _ in range(2):
        lab.run()
        assert ("The rest counts" if counts else "no longer counts") in lab.notices()["P1", "lost"]
        assert lab.areas() == areas() * counts
    assert [kept.read_bytes() for kept in lab.results.glob("superseded/damaged/**/*.*.*")] == [cut]
    add_plate(lab, "P1", entry=entry)
    lab.run()
    assert (lab.areas(), lab.notices()) == (areas(), {})


def test_a_run_at_rest_reads_no_result_in_full(lab, monkeypatch):
    add_plate(lab, "P1")
    lab.run()
    lab.run()
    monkeypatch.setattr(integrity, "_CHECKED", {})
    monkeypatch.setattr(integrity, "is_sound", None)
    assert not lab.run()


def test_a_file_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    synced, target = [], tmp_path / "file"
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((stat.S_ISDIR(os.fstat(fd).st_mode), target.exists())))
    atomic.write_bytes(target, b"x")
    assert synced == [(False, False), (True, True)]


@pytest.mark.parametrize(("mode", "is_shared"), [(0o770, True), (0o755, False)])
def test_results_are_as_open_to_the_group_as_the_study(tmp_path, mode, is_shared):
    umask = os.umask(0o077)
    try:
        add_plate(lab := Lab(tmp_path), "P1")
        tmp_path.chmod(mode)
        lab.run()
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o060 for path in (lab.results, *lab.results.rglob("*"))} == {0o060 * is_shared}
