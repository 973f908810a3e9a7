"""Studies as earlier releases stored them. The archives in stored/ are never rewritten.

Each holds a study whose plates have left the inbox, and under expected/ what that release's views gave.
"""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from screening_assets import Study

MEASURED = ("plate_map", "images", "masks", "features", "curves", "maxwell_fits")


@pytest.mark.parametrize("version", [1])
def test_a_stored_study_opens_whole_and_can_be_run(tmp_path, version):
    with zipfile.ZipFile(Path(__file__).parents[1] / f"stored/format{version}.zip") as archive:
        archive.extractall(tmp_path)
    study = Study.open(tmp_path)
    expected = {path.stem: pd.read_parquet(path) for path in (tmp_path / "expected").iterdir()}
    assert {"spheroid_features", "cell_features", "afm_maxwell_fits", "afm_hits"} <= expected.keys()

    def compare(names):
        for name in names:
            pd.testing.assert_frame_equal(study.table(name)[expected[name].columns], expected[name], obj=name)

    compare(expected)
    assert study.run(force=True).ok
    compare(name for name in expected if name.endswith(MEASURED))
    for assay in ("spheroid", "cell", "afm"):
        hits = study.table(f"{assay}_hits")
        assert set(hits["treatment"]) == set(expected[f"{assay}_hits"]["treatment"])
        assert hits["hit"].any()
