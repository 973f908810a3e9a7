import random

import numpy as np
import pytest

from screening_assets.errors import InputError
from screening_assets.ingest.doses import convert, parse_dose, split_dose, split_parts
from screening_assets.ingest.numbers import decimal_mark, parse_number, parse_numbers
from screening_assets.ingest.times import parse_hours, scan_starts
from screening_assets.ingest.wells import parse_well, well_at, well_position


@pytest.mark.parametrize("text", ["C3", "c03", "C-3", "r03c03", "R3C3", " C 03 ", "C_3", "C003", "Well C3"])
def test_spellings_of_a_well(text):
    assert parse_well(text) == "C03"


@pytest.mark.parametrize("text", ["", "C", "3", "C0", "C49", "AG1", "A172", "1005", "r00c01", "r33c01", "C3x", "C٣"])
def test_other_text_is_no_well(text):
    assert parse_well(text) is None


def test_every_well_of_1536_round_trips_in_random_spellings():
    rng = random.Random(0)
    for row in range(1, 33):
        letters = chr(64 + row) if row <= 26 else "A" + chr(64 + row - 26)
        for column in range(1, 49):
            well = f"{letters}{column:02}"
            typed = (
                rng.choice([letters, letters.lower()])
                + rng.choice(["", "-", " "])
                + str(column).zfill(rng.randint(1, 3))
            )
            assert parse_well(typed) == parse_well(f"r{row:02}c{column:02}") == well
            assert well_at(letters, str(column)) == well_at(str(row), f"{column}.0") == well
            assert well_position(well) == (row, column)


@pytest.mark.parametrize(
    "text",
    [
        "10uM",
        "10 µM",
        "10 μM",
        "10 UM",
        "0.01 mM",
        "0,01 mM",
        "1e-5 M",
        "1E-05 M",
        "10000 nM",
        "10 umol/L",
        "1x10^-5 M",
        "10 micromolar",
    ],
)
def test_spellings_of_one_dose(text):
    assert convert(*parse_dose(text)) == (10, "µM")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5 ug/ml", (5, "µg/mL")),
        ("5 mcg/mL", (5, "µg/mL")),
        ("20ng/ML", (20, "ng/mL")),
        ("0.1%", (0.1, "%")),
        ("2 gy", (2, "Gy")),
        ("3 pulses", (3, "pulses")),
        ("7", (7, None)),
    ],
)
def test_other_units_are_kept(text, expected):
    assert convert(*parse_dose(text)) == expected


@pytest.mark.parametrize(
    "text", ["high", "-5", "02-Jan", "1. Feb", "1.2.3", "1:1000", ">10", "10-20 uM", "1e999", "#DIV/0!", "01.05.2027"]
)
def test_what_is_not_a_dose_is_refused(text):
    with pytest.raises(InputError, match="is not a dose"):
        parse_dose(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rhosin 20 uM", ("Rhosin", 20, "µM")),
        ("PF573228_10uM", ("PF573228", 10, "µM")),
        ("ML141 (500 nM)", ("ML141", 0.5, "µM")),
        ("Y-27632-10uM", ("Y-27632", 10, "µM")),
        ("nocodazole-5uM", ("nocodazole", 5, "µM")),
        ("10 µM 5-FU/LV", ("5-FU/LV", 10, "µM")),
        ("Taxol, 0,5 µM", ("Taxol", 0.5, "µM")),
        ("Taxol_0p5uM", ("Taxol", 0.5, "µM")),
        ("Taxol_0_5uM", ("Taxol", 0.5, "µM")),
        ("Taxol 1e-5 M", ("Taxol", 10, "µM")),
        ("Taxol 1 000 nM", ("Taxol", 1, "µM")),
        ("Compound 1 100 nM", ("Compound 1", 0.1, "µM")),
        ("EGF_50ngml", ("EGF", 50, "ng/mL")),
        ("0.1% DMSO", ("DMSO", 0.1, "%")),
    ],
)
def test_a_dose_within_a_name(text, expected):
    assert split_dose(text) == expected


@pytest.mark.parametrize(
    "name", ["ML141", "PF573228", "Y-27632", "MG 132", "AR-97Q", "1-2", "007", "ML14110uM", "T790M", "5 mice"]
)
def test_digits_in_a_name_are_no_dose(name):
    assert split_parts(name) == [(name, None, None)]


def test_a_plus_separates_compounds_only_between_doses():
    assert split_parts("A 1uM+B 2 nM") == [("A", 1, "µM"), ("B", 0.002, "µM")]
    assert split_parts("(+)-JQ1 1 uM") == [("(+)-JQ1", 1, "µM")]
    assert split_parts("Ca2+ 1 mM + B 2 uM") == [("Ca2+", 1000, "µM"), ("B", 2, "µM")]
    assert split_parts("LAMP1-488 + MitoRed") == [("LAMP1-488 + MitoRed", None, None)]


def test_random_doses_in_any_unit_and_locale():
    rng = random.Random(1)
    for _ in range(500):
        micromolar = rng.randint(1, 999) * 10.0 ** rng.randint(-4, 2)
        unit, per_unit = rng.choice(
            [("M", 1e6), ("mM", 1e3), ("uM", 1), ("µM", 1), ("μM", 1), ("nM", 1e-3), ("pM", 1e-6)]
        )
        mark, name = rng.choice(".,"), rng.choice(["ML141", "PF573228", "5-FU", "Y-27632", "cyto D"])
        text = f"{micromolar / per_unit:.6g}".replace(".", mark) + rng.choice(["", " "]) + unit
        expected = (float(f"{micromolar:.6g}"), "µM")
        assert convert(*parse_dose(text, mark=mark)) == expected, text
        assert split_parts(name + rng.choice(" _") + text, mark=mark) == [(name, *expected)], text


@pytest.mark.parametrize(
    ("cell", "others", "delimiter", "expected"),
    [
        ("1.234", [], ",", 1.234),
        ("1,234", [], ";", 1.234),
        ("1,234", ["0.5"], ",", 1234),
        ("1.234", ["0,5"], ";", 1234),
        ("1.234", ["0.5"], ";", 1.234),
        ("1.234,5", [], ";", 1234.5),
        ("1 234,5", [], ";", 1234.5),
        ("1'234.5", [], ";", 1234.5),
        ("0,125", [], ",", 0.125),
    ],
)
def test_the_file_shows_its_decimal_mark(cell, others, delimiter, expected):
    assert parse_number(cell, mark=decimal_mark([cell, *others], delimiter=delimiter)) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter"), [(["1,234"], ","), (["1,234"], "\t"), (["1.234"], ";"), (["1.234", "0.5", "0,5"], ";")]
)
def test_a_number_that_could_mean_two_things_is_refused(cells, delimiter):
    with pytest.raises(InputError, match=r"could be 1\.234 or 1234"):
        parse_numbers(cells, mark=decimal_mark(cells, delimiter=delimiter), where="here")


def test_a_column_tells_missing_values_from_words():
    values, is_text = parse_numbers(["1,5", "", "NA", "#DIV/0!", "Inf", "oops", "−2"], mark=",", where="here")
    np.testing.assert_array_equal(values, [1.5, np.nan, np.nan, np.nan, np.nan, np.nan, -2])
    assert is_text.tolist() == [False] * 5 + [True, False]


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("24h", 24),
        ("Day 3", 72),
        ("1d 12h", 36),
        ("01d23h30m", 47.5),
        ("90 min", 1.5),
        ("36:30", 36.5),
        ("1,5 h", 1.5),
        ("3", None),
        ("soon", None),
    ],
)
def test_durations(text, hours):
    assert parse_hours(text) == hours


def test_a_scan_ends_when_a_well_is_visited_again():
    visits = [(0.0, "A1"), (0.1, "A2"), (0.25, "A1"), (0.35, "A2"), (5.0, "A3")]
    assert scan_starts(visits) == {0.0: 0.0, 0.1: 0.0, 0.25: 0.25, 0.35: 0.25, 5.0: 5.0}
