import csv

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.utils.escape import unescape

from screening_assets import Study, own_files
from screening_assets.assays.registry import open_study
from screening_assets.errors import UsageError
from screening_assets.study.csv_file import write_csv
from screening_assets.study.export import export
from screening_assets.study.workbook import write_workbook

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "  =1", "=1", '=HYPERLINK("x")']


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A plate of spheroids, two to a well, one of them not measured."""
    study = Study.init(tmp_path_factory.mktemp("export") / "study")
    (plate := study.path / "inbox" / "spheroid" / "P1").mkdir(parents=True)
    wells = [f"B{column:02}" for column in range(2, 8)]
    columns = {"well": wells, "treatment": ["DMSO"] * 3 + ["=1+1"] * 3, "lot/batch": "µ-7"}
    pd.DataFrame(columns).to_csv(plate / "platemap.csv", index=False)
    areas = [100, 102, 104, 106, 99, 101, 50, 52, 47, 49, 51, np.nan]
    features = {
        "well": np.repeat(wells, 2),
        "area": areas,
        "circularity": np.random.default_rng(0).normal(0.9, 0.01, 12),
    }
    pd.DataFrame(features).to_csv(plate / "features.csv", index=False)
    assert study.run().ok
    return open_study(study.path)


def test_the_workbook_starts_with_the_hits_and_holds_no_formula(study, tmp_path):
    book = openpyxl.load_workbook(export(study, tmp_path / "results.xlsx"))
    assert (book.sheetnames[0], book.sheetnames[-1]) == ("spheroid_hits", "columns")
    assert book["spheroid_hits"]["A2"].value == "=1+1"
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    expected, found = Study.open(study.root).table("spheroid_hits"), pd.read_excel(tmp_path / "results.xlsx")
    assert found[["p_value", "hit", "n"]].to_numpy().tolist() == expected[["p_value", "hit", "n"]].to_numpy().tolist()


def test_any_value_survives_a_workbook(tmp_path):
    texts = [*FORMULAS, "007", "<a & b>", " µM 日本 ", "two\nlines", "bell\x07\r", "_x0041_", "#N/A", None]
    numbers = [*np.random.default_rng(0).lognormal(0, 50, len(texts) - 1).tolist(), None]
    write_workbook(
        [("t", pa.table({"=text": texts, "number": numbers, "none": pa.nulls(len(texts))}))], tmp_path / "b.xlsx"
    )
    rows = list(openpyxl.load_workbook(tmp_path / "b.xlsx")["t"].iter_rows(values_only=True, max_row=len(texts) + 1))
    assert [row[0] and unescape(row[0]) for row in rows] == ["=text", *texts]
    assert [row[1] for row in rows[1:]] == numbers


def test_a_table_too_long_for_a_sheet_continues_on_the_next(tmp_path):
    write_workbook([("x" * 31, pa.table({"n": range(7)}))], tmp_path / "long.xlsx", sheet_rows=4)
    sheets = pd.read_excel(tmp_path / "long.xlsx", sheet_name=None)
    assert [sheet["n"].tolist() for sheet in sheets.values()] == [[0, 1, 2], [3, 4, 5], [6]]
    assert list(sheets)[1] == "x" * 27 + " (2)"


def test_csv_disarms_formulas_and_leaves_numbers_and_other_text(tmp_path):
    harmless = ["-1.5", "-", "5-FU", "a=b", 'µ, "quoted"']
    write_csv(pd.DataFrame({"=name": [*FORMULAS, *harmless], "shift": -2.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        texts, numbers = zip(*csv.reader(file), strict=True)
    assert texts == ("'=name", *(f"'{text}" for text in FORMULAS), *harmless)
    assert set(numbers[1:]) == {"-2.5"}


def test_the_csv_folder_keeps_every_item_and_explains_its_columns(study, tmp_path):
    folder = export(study, tmp_path / "out")
    features = pd.read_csv(folder / "spheroid_features.csv")
    assert (len(features), set(features["treatment"]), set(features["lot/batch"])) == (12, {"DMSO", "'=1+1"}, {"µ-7"})
    described = pd.read_csv(folder / "columns.csv").query("table == 'spheroid_hits'")["column"]
    assert described.tolist() == list(pd.read_csv(folder / "spheroid_hits.csv"))


def test_a_table_left_by_an_earlier_export_is_set_aside(study, tmp_path):
    with own_files.writing(tmp_path, [tmp_path / "cell_hits.csv"]):
        (tmp_path / "cell_hits.csv").write_text("earlier")
    export(study, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("cell_hits*") if path.suffix == ".old"] == ["earlier"]
    assert not (tmp_path / "cell_hits.csv").exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_well_profiles_load_in_pycytominer_with_its_defaults(study, tmp_path):
    path = export(study, tmp_path) / "spheroid_well_profiles.csv"
    assert pd.read_csv(path)["Cells_area"].tolist() == [51, 48, 51, 101, 105, 100]
    pycytominer = pytest.importorskip("pycytominer")
    normalised = pycytominer.normalize(str(path), samples="Metadata_role == 'control'")
    assert normalised.query("Metadata_role == 'control'")["Cells_area"].mean() == pytest.approx(0)
    assert normalised["Metadata_Well"].nunique() == 6


def test_anndata_has_an_observation_per_item_and_the_hits(study, tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.read_h5ad(export(study, tmp_path / "out.h5ad"))
    assert list(data.var_names) == ["area", "circularity"]
    assert data.X[data.obs["well"] == "B03", 0].tolist() == [104, 106]
    assert (data.obs["status"] == "ok").sum() == 11
    assert data.uns["spheroid_hits"]["treatment"].tolist() == ["=1+1"]


def test_anndata_of_three_assays_keeps_their_features_apart(demo_study, tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.read_h5ad(export(open_study(demo_study), tmp_path / "demo.h5ad"))
    cells = data[data.obs["assay"] == "cell"]
    np.testing.assert_allclose(
        cells[:, "cell_area"].X[:, 0], Study.open(demo_study).table("cell_features")["area"], rtol=1e-6
    )
    assert np.isnan(cells[:, "spheroid_area"].X).all()
    assert cells.obs["anomaly"].any()
    assert data.obs["cluster"][data.obs["assay"] == "afm"].notna().any()


@pytest.mark.parametrize(
    ("out", "message"),
    [("old.xls", "ends in .xlsx"), ("inbox/spheroid/P1", "never written"), ("study.toml/x.xlsx", "Cannot write")],
)
def test_a_wrong_target_is_refused(study, out, message):
    with pytest.raises(UsageError, match=message):
        export(study, study.root / out)


def test_a_study_that_has_not_run_is_refused(tmp_path):
    with pytest.raises(UsageError, match="screening run"):
        export(open_study(Study.init(tmp_path / "new").path), tmp_path / "out.xlsx")
