import csv
import datetime
import io
import random
import re
import zipfile
from xml.sax.saxutils import quoteattr

import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import layout, rows, workbook, write

CLEAN = "well,treatment,dose,unit\nA1,DMSO,0,uM\nA2,Rhosin,0.5,uM\nB1,Rhosin,20,uM\n"
TIDY = [
    ("A01", "DMSO", 0, "µM", "control"),
    ("A02", "Rhosin", 0.5, "µM", "sample"),
    ("B01", "Rhosin", 20, "µM", "sample"),
]


def read(folder, content, name="platemap.csv", **options):
    return rows(
        layout(write(folder, {name: content}), **options).plate_map, "well", "treatment", "dose", "unit", "role"
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("0.5", "0,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("0.5", '"0,5"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Plate 7, seeded on Monday\nFile,layout.xlsx\n\n" + CLEAN,
        "Plate 7;;;\n;;;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace(",", "\u00a0, ").replace("\n", " \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("well,treatment,dose,unit", "WELL,Treatment,DoSe,Unit"),
        CLEAN.replace(
            "well,treatment,dose,unit", "Metadata_Well,Metadata_Compound,Metadata_Concentration,Metadata_Units"
        ),
        CLEAN.replace("well,treatment,dose,unit", "well_position,drug,conc,conc_unit"),
        CLEAN.replace("well,treatment", "Vertiefung,agent"),
        CLEAN + CLEAN,
        CLEAN + "\nChecked on Tuesday\nTotal,,20.5,\n",
        "well,treatment,Dose (nM)\nA1,DMSO,0\nA2,Rhosin,500\nB1,Rhosin,20000\n",
        "well,treatment,dose\n,,[nM]\nA1,DMSO,0\nA2,Rhosin,500\nB1,Rhosin,20000\n",
        "well,treatment,dose（uM）\nＡ1,DMSO\0,０\nA2,Rhosin,0.5\nB1,Ｒhosin\u200b,20\n",
        "well,treatment,dose_mM\nA1,DMSO,0\nA2,Rhosin,0.0005\nB1,Rhosin,0.02\n",
        "well,treatment,dose\nA1,DMSO,0 M\nA2,Rhosin,500nM\nB1,Rhosin,2e-5 M\n",
        "well,treatment\nA1,DMSO 0 uM\nA2,Rhosin 0.5 uM\nB1,Rhosin 20 uM\n",
        "row,column,treatment,dose,unit\nA,1,DMSO,0,uM\na,2,Rhosin,0.5,uM\n2,1,Rhosin,20,uM\n",
        '"well"\t"treatment"\t"dose"\t"unit"\n"1"\t"A1"\t"DMSO"\t0\t"uM"\n"2"\t"A2"\t"Rhosin"\t0.5\t"uM"\n"3"\t"B1"\t"Rhosin"\t20\t"uM"\n',
        ",1,2\nA,DMSO 0 uM,Rhosin 0.5 uM\nB,Rhosin 20 uM,\n",
        "Well,1,2,3\nA,DMSO 0 uM,Rhosin 0.5 uM\nB,Rhosin 20 uM,\n",
        "1\t2\nA\tDMSO 0 uM\tRhosin 0.5 uM\nB\tRhosin 20 uM\t\n",
        ";A;B\n1;DMSO 0 uM;Rhosin 20 uM\n2;Rhosin 0,5 uM;\n",
        "My plate\n\n,,1,2\n,A,DMSO 0 uM,Rhosin 0.5 uM\n\n,B,Rhosin 20 uM,\n",
        "drug,1,2\nA,DMSO,Rhosin\nB,Rhosin,\nDose (uM),1,2\nA,0,0.5\nB,20,\n",
        "Dose (uM)\n,1,2\nA,0,0.5\nB,20,\n\nCompound\n,1,2\nA,DMSO,Rhosin\nB,Rhosin,\n",
        "drug,1,2,,Dose (uM),1,2\nA,DMSO,Rhosin,,A,0,0.5\nB,Rhosin,,,B,20,\n",
        "P1,1,2\nA,DMSO 0 uM,Rhosin 0.5 uM\nB,Rhosin 20 uM,\n\nP2,1,2\nA,x,y\nB,z,\n",
    ],
)
def test_a_map_as_it_was_saved_gives_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == TIDY


def as_text(table, rng):
    delimiter, stream = rng.choice(",;\t"), io.StringIO()
    cells = [
        [str(c).replace(".", ",") if delimiter == ";" and isinstance(c, float) else c for c in row] for row in table
    ]
    csv.writer(stream, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"])).writerows(cells)
    return rng.choice(["", "\ufeff"]) + stream.getvalue()


def as_incucyte(truth):
    item = '<well row="{}" col="{}"><items><wellItem type="Compound" concentration="{}" concentrationUnits="nM">'
    item += '<referenceItem type="Compound" description={} /></wellItem></items></well>'
    wells = "".join(item.format(r, c, dose * 1000, quoteattr(name)) for (r, c), (name, dose) in truth.items())
    return f"<plateMap><wellStore><wells>{wells}</wells></wellStore></plateMap>"


@pytest.mark.parametrize("seed", range(12))
def test_a_random_layout_round_trips_through_every_format(tmp_path, seed):
    rng = random.Random(seed)
    n_rows, n_columns = [(2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24)][seed % 6] if seed else (32, 48)
    letters = [chr(65 + row) if row < 26 else "A" + chr(39 + row) for row in range(n_rows)]
    names = ["NA", "None", "Null", "007", "1-2", "5-FU/LV", "ML141", "a;b", "x, y", 'say "z"', "B", "A1", "<b>x</b>"]
    truth = {
        (row, column): (rng.choice(names), rng.choice([0.004, 0.5, 1.25, 20.0, 1000.0]))
        for row in range(n_rows)
        for column in range(n_columns)
        if rng.random() < 0.8 or row == column
    }

    def grid(corner, show):
        cells = [[show(*truth[r, c]) if (r, c) in truth else "" for c in range(n_columns)] for r in range(n_rows)]
        return [
            [corner, *range(1, n_columns + 1)],
            *([letter, *row] for letter, row in zip(letters, cells, strict=True)),
        ]

    long = [[f"{letters[r]}{c + 1}", *truth[r, c]] for r, c in rng.sample(sorted(truth), len(truth))]
    long.insert(0, ["Well", "Drug", "Dose (µM)"])
    text_grid = grid("", lambda name, dose: f"{name} {dose} uM")
    stacked = [*grid("Compound", lambda name, _: name), [], *grid("Conc [uM]", lambda _, dose: dose)]
    formats = [
        ("platemap.csv", as_text(long, rng)),
        ("platemap.csv", as_text(text_grid, rng)),
        ("platemap.csv", as_text(list(zip(*text_grid, strict=True)), rng)),
        ("platemap.csv", as_text(stacked, rng)),
        ("platemap.xlsx", {"Sheet1": long}),
        ("platemap.xlsx", {"Treatment": grid("", lambda name, _: name), "Dose (uM)": grid("", lambda _, dose: dose)}),
        ("plate 7.PlateMap", as_incucyte(truth)),
    ]
    expected = sorted((f"{letters[r]}{c + 1:02}", *truth[r, c], "µM", "sample") for r, c in truth)
    for number, (name, content) in enumerate(formats):
        assert read(tmp_path / str(number), content, name) == expected, number


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.5", "0,5"), "row 3: it has 5 cells and the header has 4"),
        (",1,2\nA,DMSO,Rhosin 0,5 uM\nB,x,y\n", "row 2: it has more cells than the grid"),
        (CLEAN.replace("DMSO", '"DMSO'), "line 2.*quotation mark"),
        (CLEAN.replace("A2", "Z99"), 'row 3: "Z99" is not a well'),
        (CLEAN.replace("0.5", "01-May"), 'row 3: "01-May" is not a dose.*date'),
        ("well;treatment;dose\nA1;x;1.000\n", "row 2.*could be 1 or 1000"),
        ("row,col,treatment\n0,0,x\n0,1,y\n", "counted from 1"),
        ("well,drug,compound\nA1,x,y\n", r'both "drug" and "compound".*columns = '),
        ("well,drug,drug\nA1,x,y\n", "columns = "),
        ("well,gene\nA1,x\n", 'no `treatment` column.*treatment = "gene"'),
        ("treatment,dose\nx,1\n", "neither a `well` or `file` column nor a grid"),
        (",1,2\nA,x,y\n,1 uM,2 uM\nB,x,y\n,1 uM,2 uM\n", "row 4.*after a break"),
        (",1,2\nA,x,y\nB,x,y\n\n,1,2\nA,5,6\nB,5,6\n", "rows 1, 5 are not told apart"),
        ("", "neither"),
    ],
)
def test_a_map_that_cannot_be_read_rightly_gets_a_message(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_excel_cells_are_read_as_they_are_shown(tmp_path):
    book = workbook(
        {
            "Map": [
                ["well", "treatment", "dose"],
                ["A1", "DMSO", 0.001],
                ["A2", 7, 1.125],
                ["A3", "=1+1", 500],
                ["A4", None, 3.0],
            ]
        }
    )
    sheet = book.active
    sheet["C2"].number_format, sheet["B3"].number_format = "0.0%", "000"
    sheet["C4"].number_format = sheet["C5"].number_format = '0 "nM"'
    sheet["B4"].data_type = "s"
    sheet.merge_cells("B4:B5")
    book.create_sheet("Old").append(["well", "treatment"])
    book["Old"].append(["A1", "something else"])
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "platemap.xlsx")
    assert rows(layout(tmp_path).plate_map, "treatment", "dose", "unit") == [
        ("DMSO", 0.1, "%"),
        ("007", 1.125, None),
        ("=1+1", 0.5, "µM"),
        ("=1+1", 0.003, "µM"),
    ]


@pytest.mark.parametrize("row", [["A1", datetime.date(2027, 1, 2), 1], ["A1", "x", datetime.date(2027, 5, 1)]])
def test_a_cell_that_excel_made_a_date_is_refused(tmp_path, row):
    with pytest.raises(InputError, match=r"row 2: Excel has turned the \w+ into a date"):
        read(tmp_path, {"Map": [["well", "treatment", "dose"], row]}, "platemap.xlsx")


def test_a_workbooks_numbers_do_not_decide_what_its_text_means(tmp_path):
    with pytest.raises(InputError, match=r"could be 1\.125 or 1125"):
        read(tmp_path, {"Map": [["well", "drug", "dose"], ["A1", "x", 0.5], ["A2", "x", "1,125"]]}, "platemap.xlsx")


def test_a_workbook_with_a_sheet_for_each_plate(tmp_path):
    sheets = {plate: [["", 1, 2], ["A", "DMSO", drug]] for plate, drug in [("P1", "x"), ("P2", "y")]}
    assert [row[1] for row in read(tmp_path, sheets, "platemap.xlsx", plate="P2")] == ["DMSO", "y"]
    with pytest.raises(InputError, match="P3"):
        read(tmp_path, sheets, "platemap.xlsx", plate="P3")


@pytest.mark.parametrize(
    ("name", "message"), [("platemap.xls", "Save it as .xlsx"), ("platemap.xlsx", "damaged"), ("a.PlateMap", "damaged")]
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CLEAN, name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_any_of_excels_encodings(tmp_path, encoding):
    assert read(tmp_path, CLEAN.replace("uM", "µM").encode(encoding)) == TIDY


@pytest.mark.parametrize(
    ("style", "value", "dose"),
    [
        ("0.0\\%", 0.5, (0.5, "%")),
        ('0.0"%"', 2, (2, "%")),
        ("0.0%;[Red]-0.0%", 0.02, (2, "%")),
        ('[>=1000]0.0," µM";0" nM"', 5, (0.005, "µM")),
        ('[>=1000]0.0," µM";0" nM"', 5000, (5, "µM")),
        ("0\\ \\n\\M", 50, (0.05, "µM")),
        ('General" ng/mL"', 1.5, (1.5, "ng/mL")),
        ("#,##0.00_);(#,##0.00)", 1234.5, (1234.5, None)),
        ("0.00E+00", 1e-6, (1e-6, None)),
    ],
)
def test_a_dose_is_what_its_number_format_shows(tmp_path, style, value, dose):
    book = workbook({"Map": [["well", "treatment", "dose"], ["A1", "x", value]]})
    book.active["C2"].number_format = style
    book.save(tmp_path / "platemap.xlsx")
    assert rows(layout(tmp_path).plate_map, "dose", "unit") == [dose]


def with_formula(path, cell, *, asks_for_computing):
    stream = io.BytesIO()
    workbook({"Map": [["well", "treatment", "dose"], ["A1", "x_x000D_\n", 9], ["A2", "x", "=C2/3"]]}).save(stream)
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            xml = re.sub(rb"<f>.*</f><v ?(?:/>|></v>)", cell, source.read(name))
            target.writestr(name, xml if asks_for_computing else xml.replace(b'fullCalcOnLoad="1"', b""))


@pytest.mark.parametrize("cell", [b"<f>C2/3</f><v>0</v>", b"<f>C2/3</f>", b'<f t="shared" si="0"/><v/>'])
def test_a_formula_that_was_never_computed_is_no_dose_of_0(tmp_path, cell):
    with_formula(tmp_path / "platemap.xlsx", cell, asks_for_computing=True)
    with pytest.raises(InputError, match=r"never computed: C3 \(="):
        layout(tmp_path)


@pytest.mark.parametrize("value", [0, 3])
def test_a_computed_formula_gives_its_value(tmp_path, value):
    with_formula(tmp_path / "platemap.xlsx", b"<f>C2/3</f><v>%d</v>" % value, asks_for_computing=False)
    assert rows(layout(tmp_path).plate_map, "treatment", "dose") == [("x", 9), ("x", value)]


@pytest.mark.parametrize(
    ("name", "content", "cells"),
    [
        ("platemap.xlsx", {"Map": [["well", "drug"], ["A1", "#N/A"], ["A2", "#REF!"]]}, r"B2 \(#N/A\), B3 \(#REF!\)"),
        ("platemap.xlsx", {"Map": [[None, 1, 2], ["A", "DMSO", "#NAME?"]]}, r"C2 \(#NAME\?\)"),
        ("platemap.csv", "well,drug,group\nA1,x,#WERT!\n", r'"group" in row 2'),
    ],
)
def test_a_spreadsheets_error_is_no_treatment(tmp_path, name, content, cells):
    with pytest.raises(InputError, match=cells):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    "text", ["well,drug,dose,unit\nA1,x,5,ÂµM\n", "well,drug,Dose (ÂµM)\nA1,x,5\n", ",1,2\nA,DMSO,x 5 ÂµM\n"]
)
def test_a_garbled_unit_is_reported(tmp_path, text):
    assert '"ÂµM" is no known unit' in layout(write(tmp_path, {"platemap.csv": text})).problems[0]


def test_the_unit_that_was_typed_is_kept_beside_the_dose(tmp_path):
    text = "well,drug,dose\nA1,x,50 nM\nA2,x,2 uM\nA3,y,1e-3 M\nA4,z,1 ng/mL\n"
    assert rows(layout(write(tmp_path, {"platemap.csv": text})).plate_map, "typed_unit") == ["nM", None, "M", None]
