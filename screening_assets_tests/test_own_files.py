"""No command replaces a file that it did not write."""

import pandas as pd
import pytest

from screening_assets import Study, own_files
from screening_assets.assays.imaging.standalone import find_images, segment_images
from screening_assets.cli import query
from screening_assets.cli.demo import simulate
from screening_assets.errors import UsageError
from screening_assets.study.export import export
from screening_assets_tests.study.lab import MAP, Lab, add_plate, image_of, put


def segment(images, out):
    jobs = find_images(images, out, pixel_size_um=None)
    return segment_images("spheroid", jobs, out, model=None, device="cpu", each=False, done=lambda count: None)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("own"))
    put(add_plate(lab, "P1", entry="table") / "platemap.csv", MAP.replace(",a", ",=1+1"))
    lab.run()
    return lab


@pytest.mark.parametrize("name", ["masks/a.png", "overlays/a.jpg", "features.csv"])
def test_segment_leaves_the_users_masks_and_table_alone(tmp_path, name):
    put(tmp_path / "images/a.png", image_of(1))
    mine = put(tmp_path / name, "mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UsageError, match=f"already has {name}"):
        segment(tmp_path / "images", tmp_path)
    assert (mine.read_text(), set(tmp_path.rglob("*"))) == ("mine", before)


def test_segment_replaces_its_own_output_until_that_is_edited(tmp_path):
    put(tmp_path / "images/a.png", image_of(1))
    assert segment(tmp_path / "images", tmp_path).equals(segment(tmp_path / "images", tmp_path))
    put(tmp_path / "masks/a.png", "corrected in Fiji")
    with pytest.raises(UsageError, match=r"masks/a\.png"):
        segment(tmp_path / "images", tmp_path)


@pytest.mark.parametrize(("out", "name"), [("a.xlsx", "a.xlsx"), ("a.h5ad", "a.h5ad"), (".", "columns.csv")])
def test_export_leaves_the_users_files_alone(lab, tmp_path, out, name):
    mine = put(tmp_path / name, "mine")
    with pytest.raises(UsageError, match=f"already has {name}"):
        export(lab.open(), tmp_path / out)
    assert mine.read_text() == "mine"


def test_an_export_can_be_repeated(lab, tmp_path):
    for _ in range(2):
        export(lab.open(), tmp_path)
        export(lab.open(), tmp_path / "a.xlsx")
    assert len(pd.read_csv(tmp_path / "spheroid_features.csv")) == 6


def test_a_command_that_was_killed_can_be_repeated(tmp_path):
    killed = own_files.writing(tmp_path, [tmp_path / "a"])
    killed.__enter__()
    put(tmp_path / "a", "half")
    assert own_files.is_own(tmp_path, tmp_path / "a")


def test_init_and_demo_leave_the_users_files_alone(tmp_path):
    mine = [put(tmp_path / name, "# mine") for name in ("study.toml", "platemaps/_template.csv")]
    Study.init(tmp_path)
    with pytest.raises(UsageError, match="other than this demo"):
        simulate(tmp_path, size="small", seed=0)
    assert [path.read_text() for path in mine] == ["# mine"] * 2


@pytest.mark.parametrize(("raw", "printed"), [(False, "'=a,n\n'=1+1,-1\n"), (True, "=a,n\n=1+1,-1\n")])
def test_sql_prints_no_formula_unless_asked(lab, capsys, raw, printed):
    query.sql(lab.path, 'SELECT min(treatment) AS "=a", -1 AS n FROM spheroid_features', csv=True, raw=raw)
    assert capsys.readouterr().out == printed
