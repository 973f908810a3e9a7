import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import features, layout, rows, write

SPHEROID = ("area", "perimeter", "circularity", "solidity", "aspect_ratio")
AFM = ("indentation_m", "e_inf_pa", "e1_pa", "tau1_s", "eta1_pa_s")


def annotated(folder, **options):
    return features(folder, **options).items.merge(
        layout(folder, **options).sources.drop(columns=["status", "reason"]), on="source", validate="m:1", how="left"
    )


def measured(n):
    rng = np.random.default_rng(0)
    drugs = np.resize(["007", "NA", "DMSO"], n)
    return pd.DataFrame(
        {
            "well": np.resize(["B2", "B3", "B4"], n),
            "drug": drugs,
            "area": rng.uniform(900, 2000, n).round(3),
            "shape": rng.random(n).round(6),
        }
    )


def to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database:
        for name, table in frame.items() if isinstance(frame, dict) else [("measurements", frame)]:
            table.to_sql(name, database, index=False)


def german(frame):
    grouped = frame.assign(area=[f"{x:,.3f}".translate(str.maketrans(",.", ".,")) for x in frame["area"]])
    return grouped.to_csv(sep=";", decimal=",", index=False)


SAVED = {
    "plain.csv": lambda frame: frame.to_csv(index=False),
    "indexed.csv": lambda frame: frame.to_csv(),
    "tabs.tsv": lambda frame: frame.to_csv(sep="\t", index=False),
    "german.csv": german,
    "windows.csv": lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
    "mac.csv": lambda frame: frame.to_csv(index=False, lineterminator="\r"),
    "titled.csv": lambda frame: "Run 7,,,\nPlates,2\n\n" + frame.to_csv(index=False) + ",,,\nMean,,1450,0.5\n",
    "gaps.csv": lambda frame: frame.to_csv(index=False).replace("\n", " \n\n"),
    "joined.csv": lambda frame: frame[:3].to_csv(index=False) + frame[3:].to_csv(index=False),
    "packed.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "arrow.parquet": lambda frame: frame.astype({"drug": "category"}).to_parquet(),
    "excel.xlsx": lambda frame: {"About": [["made on"], ["Monday"]], "Data": [list(frame), *frame.to_numpy().tolist()]},
}


@pytest.mark.parametrize("n", [6, 300])
@pytest.mark.parametrize("saved", [*SAVED, "lite.sqlite"])
def test_a_table_gives_the_same_however_it_was_saved(tmp_path, saved, n):
    frame, name = measured(n), "features." + saved.partition(".")[2]
    write(tmp_path, {name: SAVED[saved](frame)}) if saved in SAVED else to_sqlite(frame, tmp_path / name)
    assert features(tmp_path).features == ("area", "shape")
    items = annotated(tmp_path)
    assert rows(items, "treatment", "area", "shape") == rows(frame, "drug", "area", "shape")
    assert rows(items, "well", "status")[:2] == [("B02", "ok"), ("B03", "ok")]


def test_bookkeeping_is_never_a_feature(tmp_path):
    others = (
        "ImageNumber,ObjectNumber,Object No,cell_id,label,Field,X,Y,XM,centroid-0,Position X [µm],Location_Center_X,"
    )
    others += "AreaShape_Center_Y,AreaShape_BoundingBoxMinimum_X,Parent_Nuclei,Metadata_Site,Number_Object_Number,"
    others += "Neighbors_FirstClosestObjectNumber_5,PlateID,ScreenID,passage,Unnamed: 0"
    kept = [
        "AreaShape_EulerNumber",
        "Shape index",
        "AreaShape_BoundingBoxArea",
        "Neighbors_NumberOfNeighbors_5",
        "Cell Area",
        "width",
    ]
    n = len(others.split(",")) + len(kept)
    write(
        tmp_path,
        {
            "features.csv": f"well,class,{others},{','.join(kept)}\n"
            + "".join(f"A1,{c}{f',{k}' * n}\n" for k, c in enumerate("ab"))
        },
    )
    assert features(tmp_path, columns={"plate": []}).features == tuple(kept)


def test_a_number_that_describes_the_well_is_no_feature_of_its_cells(tmp_path):
    frame = measured(30).assign(confluence=np.resize([0.2, 0.5, 0.7], 30))
    write(tmp_path, {"features.csv": frame.to_csv(index=False)})
    assert features(tmp_path).features == ("area", "shape")
    assert "confluence" in layout(tmp_path).notes[0]
    assert features(tmp_path, features=["confluence", "sh*"]).features == ("confluence", "shape")


def test_only_our_names_are_taken_from_a_spheroid_table(tmp_path):
    text = (
        "day;drug concentration (uM);Name;Wells;multiple;Area (pix2);Centroid;Aspect ratio;SOLIDITY;viability score\n"
    )
    text += (
        "0;0;2_1005_0;1005;False;1977;(73, 80);0,59;0,81;78,7\n2;0,1;3_1305_0;1305;True;1720,5;(75, 76);0,92;0,95;\n"
    )
    write(tmp_path, {"features.csv": text})
    table = features(tmp_path, known=SPHEROID)
    assert (table.features, table.length_unit) == (("area", "aspect_ratio", "solidity"), "px")
    items = annotated(tmp_path, known=SPHEROID, defaults={"treatment": "etoposide"})
    assert rows(items, "well", "role", "dose", "time_h", "area", "status") == [
        (None, "control", 0, 0, 1977, "ok"),
        (None, "sample", 0.1, 48, 1720.5, "ok"),
    ]
    assert features(tmp_path, known=SPHEROID, features=["Solidity", "viability score"]).features == (
        "solidity",
        "viability score",
    )
    with pytest.raises(InputError, match=r'"Solidty".*Did you mean "SOLIDITY"'):
        features(tmp_path, known=SPHEROID, features=["Solidty"])


@pytest.mark.parametrize(
    ("header", "name", "value", "unit"),
    [
        ("Area [mm²]", "area", 2e6, "µm"),
        ("area_um2", "area", 2, "µm"),
        ("Perimeter (mm)", "perimeter", 2e3, "µm"),
        ("AreaShape_Area", "area", 2, "px"),
        ("Area", "area", 2, None),
        ("E_inf (kPa)", "e_inf_pa", 2e3, None),
        ("e1_kpa", "e1_pa", 2e3, None),
        ("E1 [MPa]", "e1_pa", 2e6, None),
        ("e1_pa", "e1_pa", 2, None),
        ("τ1 (ms)", "tau1_s", 2e-3, None),
        ("eta1 (kPa·s)", "eta1_pa_s", 2e3, None),
        ("eta1_pa_s", "eta1_pa_s", 2, None),
        ("Indentation (nm)", "indentation_m", 2e-9, None),
        ("indentation_um", "indentation_m", 2e-6, None),
    ],
)
def test_a_headers_unit_is_converted(tmp_path, header, name, value, unit):
    table = features(write(tmp_path, {"features.csv": f"drug,{header}\nx,2\n"}), known=SPHEROID + AFM)
    assert (table.items[name][0], table.length_unit) == (pytest.approx(value), unit)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("drug,Area (px),Perimeter (um)\nx,1,2\n", "both in µm.*and in pixels"),
        ("drug,Area (px),area_um2\nx,1,2\n", "could be area"),
        ("drug,Area (inch)\nx,1\n", 'the unit of "Area'),
        ("drug,size\nx,1\n", "no usable column.*`features`"),
        ("drug,area\n", "no header with rows"),
        ("1,2\n3,4\n", "no header with rows"),
        ("drug;area\nx;1.234\ny;2.500\n", "could be 1.234 or 1234"),
        ("well,area\n1005,3\n", r"not a well.*well = \[\]"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_gets_a_message(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        layout(write(tmp_path, {"features.csv": text}), known=SPHEROID)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_reads_alike_in_the_encodings_that_windows_saves(tmp_path, encoding):
    read = features(write(tmp_path, {"features.csv": "drug,Area (µm²)\nx,1.5\n".encode(encoding)}), known=SPHEROID)
    assert (rows(read.items, "area"), read.length_unit) == ([1.5], "µm")


@pytest.mark.parametrize("n", [2, 300])
def test_a_row_of_units_belongs_to_the_header(tmp_path, n):
    table = features(
        write(tmp_path, {"features.csv": "well,Area,Solidity\n,mm²,-\n" + "A1,0.5,0.9\n" * n}), known=SPHEROID
    )
    assert (rows(table.items, "area"), table.length_unit) == ([5e5] * n, "µm")


def test_a_missing_value_flags_its_object_only_in_a_used_column(tmp_path):
    write(
        tmp_path,
        {"features.csv": "well,area,solidity,score\nA1,1,0.5,nan\nA1,NaN,0.5,1\nA1,3,inf,1\nA1,oops,0.5,1\nA1,5,0.5\n"},
    )
    items = features(tmp_path, known=SPHEROID).items
    assert rows(items, "status") == ["ok", "missing_value", "missing_value", "missing_value", "ok"]
    assert rows(items, "area") == [1, None, None, None, 5]
    assert '"solidity"' in items["reason"][2]


def test_a_table_of_several_plates_and_a_map_that_fills_it_in(tmp_path):
    table = "plate,well,day,area\nP1,A1,1,10\nP2,A1,1,20\nP2,A1,2,30\nP2,A2,2,40\n"
    write(tmp_path, {"features.csv": table, "platemap.csv": "plate,well,drug\nP1,A01,x\nP2,A01,y\n"})
    assert rows(annotated(tmp_path, plate="P2"), "area", "treatment", "time_h") == [
        (20, "y", 24),
        (30, "y", 48),
        (40, None, 48),
    ]


def test_file_names_in_a_table_give_wells_and_times(tmp_path):
    table = "file,area,status,reason,length_unit\n"
    table += "V_B2_1_01d00h00m.tif,5,ok,,px\nV_B3_1_01d00h00m.tif,,empty,No object.,px\n"
    write(tmp_path, {"features.csv": table, "platemap.csv": "well,drug\nB2,x\nB3,y\n"})
    assert rows(annotated(tmp_path, known=SPHEROID), "treatment", "time_h", "status") == [
        ("x", 24, "ok"),
        ("y", 24, "empty"),
    ]
    assert features(tmp_path, known=SPHEROID).length_unit == "px"


def test_fijis_labels_name_the_images(tmp_path):
    write(
        tmp_path,
        {"features.csv": " ,Label,Area\n1,B3.tif,5\n2,B4.tif:0001-0200,6\n", "platemap.csv": "well,drug\nB3,x\nB4,y\n"},
    )
    assert rows(annotated(tmp_path, known=SPHEROID), "treatment", "area") == [("x", 5), ("y", 6)]


def test_a_label_that_splits_a_condition_is_named(tmp_path):
    write(tmp_path, {"features.csv": "drug,coat,area\n" + "".join(f"x,{'ab'[n % 2]},{n}\n" for n in range(8))})
    assert layout(tmp_path, known=SPHEROID).confounders == ("coat",)


def test_columbus_and_harmony(tmp_path):
    text = "Database Name\tDB\nPlate Name\trun\nPopulation\tCells\n\n[Data]\n"
    text += "Row\tColumn\tTimepoint\tField\tObject No\tX\tY\tBounding Box\t"
    text += "Time [s]\tCompound\tConcentration\tCell Type\tCell Count\tCells - Area [µm²]\t\n"
    for n, (column, scan, seconds) in enumerate([(3, 0, 0), (4, 0, 40), (3, 1, 7200), (4, 1, 7240)]):
        text += f"2\t{column}\t{scan}\t1\t1\t5\t6\t[1,2,3,4]\t{seconds}\t\t\t\t\t{100 + n}\t\n"
    write(tmp_path, {"Objects_Population - Cells.txt": text, "platemap.csv": "well,drug\nB3,DMSO\nB4,x\n"})
    assert features(tmp_path).features == ("Cells - Area [µm²]",)
    assert rows(annotated(tmp_path), "well", "treatment", "time_h") == [
        ("B03", "DMSO", 0),
        ("B04", "x", 0),
        ("B03", "DMSO", 2),
        ("B04", "x", 2),
    ]


def cellprofiler():
    image = pd.DataFrame(
        {
            "ImageNumber": [1, 2, 3],
            "Metadata_Well": ["A1", "A2", "A3"],
            "FileName_Phase": ["a.tif", "b.tif", "c.tif"],
            "Count_Cells": [2, 1, 0],
        }
    )
    cells = pd.DataFrame(
        {
            "ImageNumber": [2, 1, 1],
            "Number_Object_Number": [1, 1, 2],
            "AreaShape_Area": [30.0, 10, 20],
            "Parent_Nuclei": [1, 2, 1],
        }
    )
    nuclei = pd.DataFrame({"ImageNumber": [1, 1, 2], "Number_Object_Number": [1, 2, 1], "AreaShape_Area": [2.0, 1, 3]})
    return {"Image": image, "Cells": cells, "Nuclei": nuclei}


@pytest.mark.parametrize("form", ["as saved", "renamed", "sqlite"])
def test_cellprofiler_objects_get_their_images_wells(tmp_path, form):
    tables, area = cellprofiler(), "AreaShape_Area"
    write(tmp_path, {"platemap.csv": "well,drug\nA1,x\nA2,y\nA3,killer\n"})
    if form == "sqlite":
        prefixed = {
            f"My_Per_{kind}": t.rename(columns=lambda c, kind=kind: c if c == "ImageNumber" else f"{kind}_{c}")
            for kind, t in tables.items()
        }
        to_sqlite(prefixed, tmp_path / "features.sqlite")
        area = "Cells_AreaShape_Area"
    else:
        names = (
            {"Cells": "features", "Image": "Image"} if form == "renamed" else {kind: f"My_{kind}" for kind in tables}
        )
        write(tmp_path, {f"{name}.csv": tables[kind].to_csv(index=False) for kind, name in names.items()})
    assert features(tmp_path).features == (area,)
    assert rows(annotated(tmp_path), "file", "treatment", area, "status") == [
        ("b.tif", "y", 30, "ok"),
        ("a.tif", "x", 10, "ok"),
        ("a.tif", "x", 20, "ok"),
        ("c.tif", "killer", None, "empty"),
    ]
    if form != "renamed":
        assert rows(features(tmp_path, features=[area, "Nuclei_AreaShape_Area"]).items, "Nuclei_AreaShape_Area") == [
            3,
            1,
            2,
            None,
        ]


@pytest.mark.parametrize("name", ["features.parquet", "features.sqlite", "features.xlsx", "features.csv.gz"])
def test_a_truncated_table_gets_a_message(tmp_path, name):
    frame = measured(2000)
    saved = next((key for key in SAVED if key.endswith(name[8:])), None)
    write(tmp_path, {name: SAVED[saved](frame)}) if saved else to_sqlite(frame, tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="damaged"):
        features(write(tmp_path, {name: whole[: len(whole) // 2]}))
