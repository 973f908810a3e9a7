import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import layout, rows, write

COLUMNS = ("well", "treatment", "dose", "unit", "role")
D300 = ["Plate", "Dispensed\nwell", "Non-random\nwell", "Fluid", "Fluid name", "Dispensed concentration", "Units"]
ECHO = (
    "Source Well,Source Concentration,Source Concentration Units,Destination Plate Name,Destination Well,"
    "Destination Concentration,Destination Concentration Units,Sample Name,"
    "Transfer Volume,Actual Volume,Transfer Status"
)


def echo(details, exceptions=()):
    lines = ["Run ID,12", "", *(["[EXCEPTIONS]", ECHO, *exceptions, ""] if exceptions else []), "[DETAILS]", ECHO]
    return {"platemap.csv": "\n".join([*lines, *details, "", "Instrument Name,E5"])}


def test_a_d300e_report(tmp_path):
    transfers = [
        [1, "B02", "A01", 1, "Taxol", 9.99000999, "nM"],
        [1, "B02", "A01", 3, "DMSO normalization", None, None],
        [1, "B03", "A02", 3, "DMSO normalization", None, None],
        [1, "B04", "A03", 1, "Taxol", 9.98801, "nM"],
        [1, "B04", "A03", 2, "Rhosin", 2.00001, "µM"],
        [1, "B05", "A04", 4, "a+Tw normalization", None, None],
        [2, "B02", "A01", 2, "Rhosin", 1, "µM"],
    ]
    sheets = {"Summary": [["Well", "Note"], ["A1", "x"]], "Tabular detail": [D300, *transfers]}
    found = layout(write(tmp_path, {"platemap.xlsx": sheets})).plate_map
    assert rows(found, *COLUMNS) == [
        ("B02", "Taxol", 0.00999, "µM", "sample"),
        ("B03", "DMSO", None, None, "control"),
        ("B04", "Rhosin + Taxol", 2, "µM", "sample"),
        ("B05", "a+Tw", None, None, "control"),
    ]
    assert found["combination"][2] == "Rhosin 2 µM + Taxol 0.00999 µM"
    assert rows(layout(tmp_path, plate="P2").plate_map, "well", "treatment") == [("B02", "Rhosin")]


@pytest.mark.parametrize("columns", [{}, {"treatment": "Sample Name"}])
def test_an_echo_report_leaves_out_failed_transfers(tmp_path, columns):
    details = [
        "P1,,,D1,B2,,,DMSO,50,50,",
        "A1,,,D1,B3,2E-06,M,Taxol,25,25,",
        "A1,,,D1,B3,2E-06,M,Taxol,25,25,",
        "A1,,,D1,B4,2E-06,M,Taxol,25,10,",
        "P1,,,D1,B5,,,DMSO,25,25,",
    ]
    files = echo(details, ["A1,,,D1,B5,2E-06,M,Taxol,25,0,Fluid too low"])
    found = layout(write(tmp_path, files), columns=columns)
    assert rows(found.plate_map, *COLUMNS) == [
        ("B02", "DMSO", None, None, "control"),
        ("B03", "Taxol", 4, "µM", "sample"),
    ]
    assert "failed in B04, B05" in found.problems[0]


@pytest.mark.parametrize(
    ("stocks", "doses", "unit"), [(("10,mM", "1,mM"), [250, 50], "pmol"), ((",", ","), [25, 50], "nL")]
)
def test_without_concentrations_what_was_dispensed_is_the_dose(tmp_path, stocks, doses, unit):
    files = echo([f"A1,{stocks[0]},D1,B3,0,N/A,Taxol,25,25,", f"A1,{stocks[1]},D1,B4,0,N/A,Taxol,50,50,"])
    assert rows(layout(write(tmp_path, files)).plate_map, "dose", "unit") == [(dose, unit) for dose in doses]


def test_a_fluid_without_a_name_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'row 6: the fluid has no name. Fill in "Sample Name"'):
        layout(write(tmp_path, echo(["A1,,,D1,B3,1,uM,Taxol,25,25,", "A2,,,D1,B4,,,,25,25,"])))
