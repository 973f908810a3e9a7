"""Studies as earlier releases stored them. The archives in stored/ are never rewritten.

Each holds a study whose plates have left the inbox, and under expected/ what that release's views gave.
`format1_raw_plates` has images of spheroids and cells, force curves, a renamed plate and a trained model.
"""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from screening_assets.study.records import FORMAT_VERSION
from screening_assets_tests.studies import write_image, write_map
from screening_assets_tests.study.lab import Lab, add_curves, put

STORED = sorted((Path(__file__).parents[1] / "stored").glob("format*.zip"))
ASSAYS = ("spheroid", "cell", "afm")
MEASURED = ("plate_map", "images", "masks", "features", "curves", "maxwell_fits", "fit_traces")


def unpack(name, folder, **options):
    with zipfile.ZipFile(STORED[0].with_name(name)) as archive:
        archive.extractall(folder)
    return Lab(folder, ASSAYS, **options), {path.stem: pd.read_parquet(path) for path in folder.glob("expected/*")}


def assert_whole(lab, expected):
    for name, rows in expected.items():
        pd.testing.assert_frame_equal(lab.table(name)[rows.columns], rows, obj=name)


def test_every_format_has_a_stored_study():
    assert {int(path.stem.partition("_")[0].removeprefix("format")) for path in STORED} == {
        *range(1, FORMAT_VERSION + 1)
    }


@pytest.mark.parametrize("name", [path.name for path in STORED])
def test_a_stored_study_opens_whole_and_keeps_counting(tmp_path, name):
    lab, expected = unpack(name, tmp_path, analysed=True)
    assert {"spheroid_features", "cell_features", "afm_maxwell_fits"} <= expected.keys()
    assert_whole(lab, expected)
    pictures = {path: path.read_bytes() for path in lab.results.glob("*/masks/*/*")}

    lab.run(force=True)
    assert_whole(lab, {name: rows for name, rows in expected.items() if name.endswith(MEASURED)})
    assert pictures == {path: path.read_bytes() for path in lab.results.glob("*/masks/*/*")}
    assert set(lab.notices()) == set(expected["left_out"][["plate", "status"]].itertuples(index=False, name=None))
    for assay in ASSAYS:
        now, then = (
            rows.set_index("treatment")["n"] for rows in (lab.table(f"{assay}_hits"), expected[f"{assay}_hits"])
        )
        assert now.to_dict() == then.to_dict()
        assert lab.table(f"{assay}_hits")["hit"].any()
    assert not lab.run()


def test_an_upgraded_study_goes_on(tmp_path):
    """Its trained model outlines new images, its archived names stay taken, and its plates can become outdated."""
    lab, expected = unpack("format1_raw_plates.zip", tmp_path)
    settings = (tmp_path / "study.toml").read_text() + '[spheroid.plates."P3"]\nmodel = "mine"\n'
    lab.configure(settings)
    write_map(lab.inbox / "P3/platemap.csv", [("B02", "DMSO")])
    write_image(lab.inbox / "P3/B02.png", 30, np.random.default_rng(0))
    add_curves(lab, "day1")
    lab.run(failing=True)
    assert [(failure.plate, failure.status) for failure in lab.failed] == [("day1", "refused")]
    assert_whole(lab, {"afm_maxwell_fits": expected["afm_maxwell_fits"]})
    assert lab.counted()["P3", "B02.png"] == pytest.approx(np.pi * 30**2, rel=0.15)

    put(tmp_path / "study.toml", settings.replace("0.62", "0.31"))
    lab.run(failing=True)
    assert [plate for plate, status in lab.notices() if status == "outdated"] == ["C1"]


def test_a_changed_number_in_format_1_is_damage(tmp_path):
    lab, _ = unpack("format1_raw_plates.zip", tmp_path)
    rows = pq.read_table(path := lab.results / "cell/features/C1.parquet")
    at = rows.schema.get_field_index("area")
    pq.write_table(rows.set_column(at, "area", pc.multiply(rows["area"], 0.0)), path)
    lab.run()
    assert [plate for plate, status in lab.notices() if status == "lost"] == ["C1"]
