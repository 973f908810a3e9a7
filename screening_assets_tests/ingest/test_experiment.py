import pandas as pd
import pytest

from screening_assets.ingest.layout import read_layout
from screening_assets.ingest.listing import list_plate
from screening_assets.ingest.options import ReadOptions


def experiments(folder, columns, **options):
    table = {"well": ["B2", "B3", "B4"], "treatment": ["DMSO", "DMSO", "Rhosin"], "area": [5.5, 6.5, 7.5]}
    pd.DataFrame(table | columns).to_csv(folder / "features.csv", index=False)
    listing = list_plate(folder, kind="images")
    layout = read_layout(listing, plate="P1", options=ReadOptions(**options), known=None, outside_map=None)
    assert list(layout.features) == ["area"]
    return list(layout.sources["experiment"])


@pytest.mark.parametrize("header", ["experiment", "Experiment ID", "Repeat", "Metadata_Experiment"])
def test_the_experiment_is_read_under_its_usual_names_and_is_no_feature(tmp_path, header):
    assert experiments(tmp_path, {header: [1, 2, 2]}) == ["1", "2", "2"]


def test_experiment_wins_over_repeat(tmp_path):
    assert experiments(tmp_path, {"repeat": ["a", "b", "c"], "experiment": ["Mon", "mon", "Mon"]}) == ["Mon"] * 3


def test_a_default_names_the_experiment_of_a_whole_plate(tmp_path):
    assert experiments(tmp_path, {}) == [None] * 3
    assert experiments(tmp_path, {}, defaults={"experiment": "week 1"}) == ["week 1"] * 3
