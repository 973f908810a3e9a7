import os
import subprocess
import sys

import pytest

from screening_assets.ingest.listing import list_plate
from screening_assets_tests.plates import write


def paths(files):
    return [file.path for file in files]


def test_files_are_sorted_by_what_they_are_for(tmp_path):
    junk = [".DS_Store", "._a.tif", "Thumbs.db", "~$platemap.xlsx", "__MACOSX/a.tif", "run_C07_s1_w1_thumb.tif"]
    junk.append("run_C07_s1_w1_thumb0A1B2C3D-1111-2222-3333-444455556666.tif")
    write(
        tmp_path, [*junk, "b/c/a.TIF", "a.png", "masks/a.png", "b_cp_masks.png", "PlateMap.csv", "notes.docx", "a.oir"]
    )
    listing = list_plate(tmp_path, kind="images")
    assert paths(listing.data) == ["a.png", "b/c/a.TIF"]
    assert paths(listing.masks) == ["b_cp_masks.png", "masks/a.png"]
    assert paths(listing.maps) == ["PlateMap.csv"]
    assert paths(listing.unknown) == ["a.oir", "notes.docx"]
    assert listing.data[0].mtime_ns == (tmp_path / "a.png").stat().st_mtime_ns


def test_curves_are_any_text_but_the_map_and_the_table(tmp_path):
    curves = [
        "a.csv",
        "a.jpk-force",
        "a.jpk-force-map",
        "a.jpk-qi-data",
        "a.jpk-qi-series",
        "a.tsv",
        "a.txt",
        "a.txt.gz",
    ]
    listing = list_plate(write(tmp_path, [*curves, "platemap.csv", "README.txt", "cell.jpg"]), kind="curves")
    assert (paths(listing.data), paths(listing.unknown)) == (curves, ["README.txt", "cell.jpg"])


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        (["a.tif", "masks/a.png", "counts.csv"], "raw"),
        (["masks/a.png"], "masks"),
        (["a.tif", "features.parquet"], "table"),
        (["Cells.csv", "Image.csv"], "table"),
        (["platemap.csv", "a.oir"], "empty"),
    ],
)
def test_the_depth_at_which_a_plate_enters(tmp_path, files, entry):
    assert list_plate(write(tmp_path, dict.fromkeys(files, "x")), kind="images").entry == entry


def test_links_are_followed_but_never_in_a_circle(tmp_path):
    plate = write(tmp_path, ["P1/DMSO/a.tif", "P2/other.tif", "store/b.tif"]) / "P1"
    links = {
        "DMSO/again": plate,
        "Alias": plate / "DMSO",
        "up": tmp_path,
        "drug": tmp_path / "store",
        "self.tif": "self.tif",
    }
    for name, target in links.items():
        (plate / name).symlink_to(target)
    listing = list_plate(plate, kind="images")
    assert (paths(listing.data), paths(listing.unknown)) == (["DMSO/a.tif", "drug/b.tif"], ["self.tif"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_unicode_is_listed_as_unknown(tmp_path):
    write(tmp_path, [os.fsdecode(b"10 \xb5M.tif")])
    assert paths(list_plate(tmp_path, kind="images").unknown) == ["10 ?M.tif"]


def test_a_folder_that_is_away_is_an_error_of_the_disk(tmp_path):
    with pytest.raises(FileNotFoundError):
        list_plate(tmp_path / "gone", kind="images")


def test_listing_needs_no_heavy_library():
    code = "import sys, screening_assets.ingest.listing; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
