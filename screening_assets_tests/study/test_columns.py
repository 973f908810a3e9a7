"""Columns that plates spell differently, and that releases declare differently."""

import numpy as np
import pandas as pd
import pytest

from screening_assets.study.arrow import to_arrow
from screening_assets.study.profiles import read_measurements
from screening_assets.study.records import Partition
from screening_assets.study.schema import Column, Table
from screening_assets.study.store import Store
from screening_assets_tests.study.lab import WELLS, Lab, put


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    lab, rng = Lab(tmp_path_factory.mktemp("columns"), ("cell",), analysed=True), np.random.default_rng(0)
    for name, donor, intensity in (("P1", "Donor", "Int"), ("P2", "donor", "int")):
        mapped = {"well": WELLS, "treatment": ["DMSO", "a"] * 3, donor: f"of {name}", "distance": "far"}
        put(lab.inbox / name / "platemap.csv", pd.DataFrame(mapped).to_csv(index=False))
        measured = {"well": np.repeat(WELLS, 30), intensity: rng.normal(size=180), "size": rng.normal(size=180)}
        put(lab.inbox / name / "features.csv", pd.DataFrame(measured).to_csv(index=False))
    lab.run()
    return lab


def test_columns_that_differ_only_in_case_are_one(cells):
    for rows in (cells.table("cell_features"), read_measurements(cells.open(), "cell").items):
        assert rows["Int"].notna().all()
        assert rows["Donor"].tolist() == ["of P1"] * 180 + ["of P2"] * 180
        assert not {"int", "donor"} & set(rows)


def test_a_map_column_never_replaces_one_of_ours(cells, tmp_path):
    scored = cells.table("cell_anomalies")
    assert (scored["distance"].count(), set(scored["map_distance"])) == (360, {"far"})
    anndata = pytest.importorskip("anndata")
    from screening_assets.study.export import export

    obs = anndata.read_h5ad(export(cells.open(), tmp_path / "out.h5ad")).obs
    assert (obs["distance"].tolist(), set(obs["map_distance"])) == (scored["distance"].tolist(), {"far"})


def test_stored_rows_are_read_as_they_are_declared_now(tmp_path):
    old = Table("cell", "a", "a", "", (Column("x", "int", ""), Column("dropped", "text", "")))
    new = Table("cell", "a", "a", "", (Column("added", "text", ""), Column("x", "float", "")))
    store, rows = Store(tmp_path), pd.DataFrame({"x": [1], "dropped": ["d"]})
    store.write(Partition("cell", "a", "P1"), {old: to_arrow(old, rows)}, name="P1", inputs="", notes={})
    assert store.read(new, "P1").to_dict("list") == {"added": [None], "x": [1.0]}
    assert store.read(Table("cell", "a", "side", "", new.columns), "P1").to_dict("list") == {"added": [], "x": []}
