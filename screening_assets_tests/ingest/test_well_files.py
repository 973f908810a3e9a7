import numpy as np
import pandas as pd
import pytest

from screening_assets.errors import InputError
from screening_assets.ingest.listing import list_plate
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.tables.supplied import read_features
from screening_assets_tests.plates import layout, write

WELLS = ["A01", "A02", "A03", "B01", "B02", "B03"]
MAP = "well,treatment\nA1:A3,DMSO\nB1:B3,Drug\n"
START, END = [10.5, 11, 12, 13, 14, 15], [40.5, 41, 42, 23, 24, 25]
TWO_TIMES = {(w, t): v for t, values in ((0, START), (72, END)) for w, v in zip(WELLS, values, strict=True)}
ONE_TIME = {(well, None): value for well, value in zip(WELLS, END, strict=True)}


def read(folder, files, *, plate="P1", **options):
    write(folder, files)
    table = read_features(list_plate(folder, kind="wells"), plate=plate, options=ReadOptions(**options), known=None)
    sources = layout(folder, kind="wells", plate=plate, **options).sources.drop(columns=["status", "reason"])
    return table.items.merge(sources, on="source", validate="m:1"), table.features


def values(items, name):
    means = items.groupby(["well", "time_h"], dropna=False)[name].mean()
    return {(well, None if pd.isna(time_h) else time_h): value for (well, time_h), value in means.items()}


def grid(numbers, corner="", tail=()):
    return [[corner, 1, 2, 3], ["A", *numbers[:3], *tail], ["B", *numbers[3:], *tail]]


def text(*rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows)


def long(*columns):
    return text(*zip(*columns, strict=True))


INCUCYTE = [["Label: Plate of 30 January"], ["Metric: Confluence (%)"], ["Notes: "], []]
HEADER = ["Date Time", "Elapsed", "A1", "A2", "A3", "B1", "B2", "B3"]
SCANS = [["30/01/2026 17:00:00", 0, *START], ["02/02/2026 17:00:00", 72, *END]]


@pytest.mark.parametrize(
    ("files", "name", "expected"),
    [
        ({"ctg.csv": long(["Well", *WELLS], ["RLU", *END])}, "RLU", ONE_TIME),
        ({"counts.csv": long(["well", *WELLS], ["Cell count", *END])}, "Cell count", ONE_TIME),
        ({"ctg_72h.csv": text(*grid(END))}, "signal", ONE_TIME),
        ({"ctg.csv": text(*grid(END), delimiter=";").replace(".", ",")}, "signal", ONE_TIME),
        (
            {
                "tecan.xlsx": {
                    "Result": [["Label: Lum"], ["Start Time:", "10:04"], *grid(END, "<>"), ["End Time:", "x"]]
                }
            },
            "signal",
            ONE_TIME,
        ),
        ({"gen5.txt": text(["Results"], *grid(END, tail=["Lum"]), delimiter="\t")}, "signal", ONE_TIME),
        ({"two.csv": text(*grid(START, "P2"), [], *grid(END, "P1"))}, "signal", ONE_TIME),
        ({"with_layout.csv": text(*grid(["SPL"] * 6, "Layout"), [], *grid(END, "Results"))}, "signal", ONE_TIME),
        ({"T0.csv": text(*grid(START)), "ctg day 3.csv": text(*grid(END))}, "signal", TWO_TIMES),
        ({"0h/read.csv": text(*grid(START)), "72h/read.csv": text(*grid(END))}, "signal", TWO_TIMES),
        ({"days.xlsx": {"Day 0": grid(START), "Day 3": grid(END)}}, "signal", TWO_TIMES),
        ({"days.csv": text(["0 h"], *grid(START), [], ["72 h"], *grid(END))}, "signal", TWO_TIMES),
        ({"wide.csv": long(["well", *WELLS], ["Day 0", *START], ["Day 3", *END])}, "signal", TWO_TIMES),
        (
            {"a_0h.csv": long(["Well", *WELLS], ["RLU", *START]), "a_72h.csv": long(["well", *WELLS], ["rlu", *END])},
            "RLU",
            TWO_TIMES,
        ),
        ({"zoom.txt": text(*INCUCYTE, HEADER, *SCANS, delimiter="\t")}, "Confluence (%)", TWO_TIMES),
        ({"totals.csv": text(HEADER, *SCANS, ["Total", 72, *END])}, "signal", TWO_TIMES),
        ({"reversed.csv": text(*(row[::-1] for row in (HEADER, *SCANS)))}, "signal", TWO_TIMES),
        (
            {"zoom.txt": text(*INCUCYTE, HEADER, *SCANS, delimiter="\t").replace(".", ",").encode("utf-16")},
            "Confluence (%)",
            TWO_TIMES,
        ),
        (
            {
                "errors.txt": text(
                    *INCUCYTE,
                    [*HEADER[:2], *(f": {w}" for w in HEADER[2:]), *(f": {w} (Std Err Img)" for w in HEADER[2:])],
                    *([*scan, *[0.1] * 6] for scan in SCANS),
                    delimiter="\t",
                )
            },
            "Confluence (%)",
            TWO_TIMES,
        ),
        (
            {
                "images.txt": text(
                    *INCUCYTE,
                    [*HEADER[:2], *(f"{well}, Image {image}" for image in (1, 2) for well in HEADER[2:])],
                    *([*scan[:2], *np.add(scan[2:], 1), *np.add(scan[2:], -1)] for scan in SCANS),
                    delimiter="\t",
                )
            },
            "Confluence (%)",
            TWO_TIMES,
        ),
        (
            {
                "matrix.txt": text(
                    *INCUCYTE,
                    *(
                        row
                        for stamp, hours, *numbers in SCANS
                        for row in (
                            ["Time Stamp:", stamp, "Elapsed:", hours, "hours"],
                            *grid(numbers),
                            ["Std Err Img"],
                            *grid([0.1] * 6),
                        )
                    ),
                    delimiter="\t",
                )
            },
            "Confluence (%)",
            TWO_TIMES,
        ),
        (
            {"kinetic.csv": text(["Time", "T° 600", *HEADER[2:]], ["0:00:00", 37, *START], ["72:00:00", 37, *END])},
            "signal",
            TWO_TIMES,
        ),
    ],
)
def test_each_layout_gives_the_same_wells(tmp_path, files, name, expected):
    items, features = read(tmp_path, files | {"platemap.csv": MAP})
    assert features == (name,)
    assert values(items, name) == expected
    assert set(zip(items["well"].str[0], items["treatment"], strict=True)) == {("A", "DMSO"), ("B", "Drug")}


@pytest.mark.parametrize(
    "files",
    [
        {"reads.csv": text(*grid(START, "Dead"), [], *grid(END, "Live"))},
        {"a.csv": long(["well", *WELLS], ["Dead", *START]), "b.csv": long(["Well", *HEADER[2:]], ["Live", *END])},
        {"tidy.csv": long(["well", *WELLS * 2], ["metric", *["Dead"] * 6, *["Live"] * 6], ["value", *START, *END])},
    ],
)
def test_two_measurements_of_a_well_share_its_row(tmp_path, files):
    items, features = read(tmp_path, files | {"platemap.csv": MAP})
    assert features == ("Dead", "Live")
    assert items[["well", "Dead", "Live"]].values.tolist() == [list(row) for row in zip(WELLS, START, END, strict=True)]


def test_a_well_is_left_out_only_if_it_has_no_number_at_all(tmp_path):
    files = {"data.csv": "well,treatment,live,dead\nA1,DMSO,1,\nA2,DMSO,OVRFLW,\nA3,Drug,2,5\nA4,Drug,3,6\n"}
    items, _ = read(tmp_path, files)
    assert items["status"].tolist() == ["ok", "missing_value", "ok", "ok"]
    assert items["live"][0] == 1


def test_without_wells_each_row_is_a_replicate(tmp_path):
    items, features = read(tmp_path, {"data.csv": "drug,dose,response\nA,0,100\nA,0,98\nA,1,50\nA,1,50\n"})
    assert features == ("response",)
    assert items["dish"].tolist() == ["row 2", "row 3", "row 4", "row 5"]


def test_numbered_replicates_are_followed_over_time(tmp_path):
    items, _ = read(tmp_path, {"data.csv": "drug,replicate,day,size\nA,1,0,1\nA,2,0,2\nA,1,1,3\nA,2,1,4\n"})
    assert items.groupby("dish")["size"].apply(list).to_dict() == {"1": [1, 3], "2": [2, 4]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": text(*grid(START)), "b.csv": text(*grid(END))}, r'a\.csv.*b\.csv.*both give "signal" for well A01'),
        ({"a_0h.csv": text(*grid(START)), "b.csv": text(*grid(END))}, r"b\.csv has no time"),
        ({"a.csv": text(*grid(START, "Plate 7"), [], *grid(END, "Plate 8"))}, 'none is called "P1"'),
        ({"a.csv": text(*grid(START), [], *grid(END))}, "both give"),
        ({"a.csv": "well,value\nA1,1\nA2,2\nA1,3\n"}, "rows 2 and 4: well A1 comes twice.*two plates"),
        ({"a.csv": "well,area\n" + "A1,1\nB1,2\n" * 20}, "rows are cells"),
        ({"a.csv": text(HEADER, SCANS[0], ["x", "#N/A", *END])}, 'row 3: "#N/A" under "Elapsed" is not a time'),
        ({"layout.csv": text(*grid(["DMSO"] * 6))}, "holds no numbers"),
        ({"zoom.txt": text(*INCUCYTE, HEADER, delimiter="\t")}, "no numbers below the wells"),
    ],
)
def test_files_that_cannot_be_read_rightly_get_a_message(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, files | {"platemap.csv": MAP})


@pytest.mark.parametrize("known", [None, ("area",)])
@pytest.mark.parametrize(
    "content",
    [long(["well", *WELLS], ["RLU", *END]), text(*grid(END)), text(*INCUCYTE, HEADER, *SCANS, delimiter="\t")],
)
def test_numbers_for_wells_in_another_inbox_are_pointed_to_the_well_inbox(tmp_path, content, known):
    with pytest.raises(InputError, match="inbox/well"):
        layout(write(tmp_path, {"features.csv": content, "platemap.csv": MAP}), known=known)


def test_one_spheroid_to_a_well_is_no_table_of_wells(tmp_path):
    files = {"features.csv": long(["well", *WELLS], ["area", *END]), "platemap.csv": MAP}
    assert len(layout(write(tmp_path, files), known=("area",)).sources) == 6


def test_an_incucyte_export_as_saved_meets_its_own_map(tmp_path, real_data):
    saved = real_data / "well/incucyte/confluence.txt"
    files = {saved.name: saved.read_bytes(), "a.PlateMap": (real_data / "platemaps/incucyte.PlateMap").read_bytes()}
    items, (name,) = read(tmp_path, files)
    expected = pd.read_csv(saved, sep="\t", skiprows=7, index_col="Elapsed")
    assert items["treatment"].notna().all()
    assert items.loc[items["well"] == "G11", name].tolist() == expected["G11"].tolist()
    assert len(items) == 60 * len(expected)
