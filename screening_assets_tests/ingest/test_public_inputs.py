import shutil

import pandas as pd
import pytest

from screening_assets.assays import spheroid
from screening_assets_tests.plates import features, layout, rows

MAPS = {
    "grid_free_text.csv": ({}, 54, 0, ("G11", "R2 T6 P24 yH2AX-488", None, None, None)),
    "grid_sheet_per_variable.xlsx": ({}, 384, 24, ("B02", "carmustine", 2, None, "U2OS")),
    "incucyte.PlateMap": ({}, 60, 10, ("C02", "PDD00017273", 30, "µM", "8 x 10e4/mL")),
    "long_384_blank_is_solvent.tsv": (
        {"columns": {"treatment": "broad_sample"}, "defaults": {"treatment": "DMSO"}},
        *(384, 64, ("A02", "DMSO", None, None, None)),
    ),
    "long_blank_wells.txt": ({}, 16, 0, ("C03", "si-Control", None, None, None)),
    "long_incucyter.tsv": ({}, 60, 0, ("D02", "EGF", None, None, None)),
    "long_numeric_row_col.txt": (
        {"columns": {"treatment": "sampleid", "group": "growthcondition"}},
        *(60, 10, ("B05", "DMSO", 0.1, "%", "4 x 10e4/mL")),
    ),
    "long_untidy_units.csv": ({}, 64, 16, ("G02", "drug_x", 0.014, "µM", None)),
    "stacked_grids.csv": ({"columns": {"group": "Bacteria"}}, 88, 0, ("F04", "B", 0.8, None, "S. enterocolitis")),
}


@pytest.mark.parametrize("name", MAPS)
def test_maps_from_other_labs(real_data, tmp_path, name):
    options, n_wells, n_controls, example = MAPS[name]
    mapped = layout(tmp_path, outside_map=real_data / "platemaps" / name, **options).plate_map
    assert (len(mapped), (mapped["role"] == "control").sum()) == (n_wells, n_controls)
    assert example in rows(mapped, "well", "treatment", "dose", "unit", "group")


def test_an_incucyte_map_agrees_with_another_tools_export_of_it(real_data, tmp_path):
    ours, theirs = (
        layout(tmp_path, outside_map=real_data / "platemaps" / name, columns=columns).plate_map
        for name, columns in [
            ("incucyte.PlateMap", {"group": "GrowthCondition"}),
            ("long_numeric_row_col.txt", {"treatment": "sampleid", "group": "growthcondition"}),
        ]
    )
    compared = ["well", "treatment", "dose", "unit", "role", "group"]
    pd.testing.assert_frame_equal(ours[compared], theirs[compared])


@pytest.mark.parametrize(
    ("name", "options", "n_objects", "n_features", "n_wells"),
    [
        ("cellprofiler_csv", {"defaults": {"treatment": "DMSO"}}, 36, 1874, 1),
        ("cellprofiler_sqlite", {"columns": {"treatment": "genotype"}}, 242, 369, 8),
        ("datarail", {}, 21_233, 13, 10),
        ("cellphe", {}, 407, 74, 3),
        ("sirna_screen", {"plate": "HTIF00177"}, 162_865, 7, 384),
    ],
)
def test_cell_tables_from_other_labs(real_data, name, options, n_objects, n_features, n_wells):
    folder = real_data / "cell" / name
    table, sources = features(folder, **options), layout(folder, **options).sources
    assert (len(table.items), len(table.features), sources["well"].nunique()) == (n_objects, n_features, n_wells)
    assert set(table.items["source"]) == set(sources["source"][sources["status"] == "ok"])


def test_the_etoposide_tables_as_saved(real_data, tmp_path):
    options = {"known": spheroid.ASSAY.known_features, "defaults": {"treatment": "etoposide"}}
    for path in sorted((real_data / "spheroid/etoposide").iterdir()):
        shutil.copyfile(path, tmp_path / "features.csv")
        table = features(tmp_path, **options)
        items = table.items.merge(layout(tmp_path, **options).sources, on="source", how="left")
        theirs = pd.read_csv(path, sep=";", decimal=",", float_precision="round_trip")
        theirs["hours"] = theirs["day"] * 24
        assert rows(items, "dose", "time_h", "area") == rows(theirs, "drug concentration (uM)", "hours", "Area (pix2)")
        assert table.features == ("area", "perimeter", "solidity", "circularity", "aspect_ratio")
        assert items["well"].isna().all()
