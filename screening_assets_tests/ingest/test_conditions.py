import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import layout, rows, write


def mapped(folder, text, *columns, **options):
    return rows(layout(write(folder, {"platemap.csv": text}), **options).plate_map, *columns)


def by_well(header, *lines):
    return f"well,{header}\n" + "".join(f"A{number},{line}\n" for number, line in enumerate(lines, 1))


def test_controls_are_named_or_at_dose_zero(tmp_path):
    text = by_well("treatment,dose", "DMSO 0.1%,", "Vehicle,", "Rhosin,0", "Rhosin,5", "Rhosin,DMSO", "blank,", "EtOH,")
    assert mapped(tmp_path, text, "role") == ["control", "control", "control", "sample", "control", "blank", "sample"]
    assert mapped(tmp_path, by_well("treatment", "DMSO", "etoh"), "role", controls=["EtOH"]) == ["sample", "control"]


def test_a_role_column_wins_and_may_have_its_own_codes(tmp_path):
    text = by_well("treatment,role", "DMSO,S", "siNT,C", ",B", "x,Positive control", "DMSO,", ",control")
    assert mapped(tmp_path, text, "treatment", "role", roles={"S": "sample", "C": "control", "B": "blank"}) == [
        ("DMSO", "sample"),
        ("siNT", "control"),
        (None, "blank"),
        ("x", "positive"),
        ("DMSO", "control"),
        ("control", "control"),
    ]
    with pytest.raises(InputError, match=r'row 2: the role "S".*roles = '):
        layout(tmp_path)


def test_letter_case_and_spaces_make_no_new_treatment_or_group(tmp_path):
    text = by_well("treatment,cell_line", "dmso ,HeLa", "DMSO,hela", "DMSO,HeLa\u00a0")
    assert set(mapped(tmp_path, text, "treatment", "group")) == {("DMSO", "HeLa")}


@pytest.mark.parametrize("dose", ["", "10"])
def test_awkward_names_stay_as_typed(tmp_path, dose):
    names = [
        "NA",
        "None",
        "Null",
        "nan",
        "007",
        "1-2",
        "1e5",
        "TRUE",
        "=1+1",
        "<b>x</b>",
        "../x",
        "a|b",
        "O'Neil",
        "5-FU/LV 10 µM",
    ]
    assert mapped(tmp_path, by_well("treatment,dose", *(f"{name},{dose}" for name in names)), "treatment") == names


def test_units_are_never_mixed_within_a_treatment(tmp_path):
    with pytest.raises(InputError, match=r'"EGF" is dosed both in ng/mL \(.*row 2\) and in µM \(.*row 3\)'):
        mapped(tmp_path, by_well("treatment,dose", "EGF,5 ng/ml", "EGF,1 nM"))
    with pytest.raises(InputError, match="without a unit"):
        mapped(tmp_path, by_well("treatment,dose", "EGF,5 nM", "EGF,1"))
    with pytest.raises(InputError, match='the dose is "5 nM", but its unit is "uM"'):
        mapped(tmp_path, by_well("treatment,dose,unit", "EGF,5 nM,uM"))


def test_defaults_fill_blank_cells_and_absent_columns(tmp_path):
    defaults = {"treatment": "DMSO", "dose": 500, "unit": "nM", "group": "HeLa", "time_d": 2}
    text = by_well("treatment,dose", ",", "x,", "x,20", "x,3 uM")
    assert mapped(tmp_path, text, "treatment", "dose", "group", "time_h", defaults=defaults) == [
        ("DMSO", None, "HeLa", 48),
        ("x", 0.5, "HeLa", 48),
        ("x", 0.02, "HeLa", 48),
        ("x", 3, "HeLa", 48),
    ]


def test_columns_names_ours_and_joins_a_list(tmp_path):
    text = by_well("treatment,agent,line,density,t", "old,x,HeLa,2000,3")
    columns = {"treatment": "Agent", "group": ["line", "density"], "time_d": "t"}
    assert mapped(tmp_path, text, "treatment", "group", "time_h", "map_treatment", columns=columns) == [
        ("x", "HeLa / 2000", 72, "old")
    ]
    with pytest.raises(InputError, match=r'no column "lime".*Did you mean "line"'):
        layout(tmp_path, columns={"treatment": "agent", "group": "lime"})


@pytest.mark.parametrize(
    ("header", "cell", "hours"),
    [
        ("day", "2", 48),
        ("Time (min)", "90", 1.5),
        ("time_h", "6", 6),
        ("time_d", "0.5", 12),
        ("Time [s]", "7200", 2),
        ("time", "24 h", 24),
        ("Timepoint", "Day 3", 72),
    ],
)
def test_times_become_hours(tmp_path, header, cell, hours):
    assert mapped(tmp_path, by_well(f"treatment,{header}", f"x,{cell}"), "time_h") == [hours]


def test_a_time_without_a_unit_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="hours or days"):
        mapped(tmp_path, by_well("treatment,time", "x,1", "x,2"))


@pytest.mark.parametrize(
    "text",
    [
        by_well("treatment", "A 1 uM + B 5 uM", "A 1 uM + B 10 uM", "B 20 uM + A 1000 nM", "A 0 uM + B 5 uM"),
        by_well("drug1,conc1 (uM),drug2,conc2 (uM)", "A,1,B,5", "A,1,B,10", "B,20,A,1", "DMSO,,B,5"),
        by_well("Drug A,Dose A,Drug B,Dose B,unit", "A,1,B,5,uM", "A,1,B,10,uM", "A,1,B,20,uM", "NA,NA,B,5,uM"),
    ],
)
def test_a_combination_has_the_dose_of_the_part_that_varies(tmp_path, text):
    assert mapped(tmp_path, text, "treatment", "dose", "combination") == [
        ("A + B", 5, "A 1 µM + B 5 µM"),
        ("A + B", 10, "A 1 µM + B 10 µM"),
        ("A + B", 20, "A 1 µM + B 20 µM"),
        ("B", 5, None),
    ]


def test_different_mixtures_are_never_one_condition(tmp_path):
    text = by_well("treatment", *(f"A {a} uM + B {b} uM" for a in (1, 2, 3) for b in (5, 10)))
    assert mapped(tmp_path, text, "treatment", "dose") == [(f"A + B {b} µM", a) for a in (1, 2, 3) for b in (5, 10)]


@pytest.mark.parametrize("header", ["well", "Wells"])
def test_a_row_may_describe_a_block_of_wells(tmp_path, header):
    text = f'{header},treatment\nA1-A2,a\nA3 - 4,b\nB1:C2,c\n"D1, D3",d\nE-3,e\n'
    wells = ["A01", "A02", "A03", "A04", "B01", "B02", "C01", "C02", "D01", "D03", "E03"]
    assert mapped(tmp_path, text, "well", "treatment") == list(zip(wells, "aabbccccdde", strict=True))


def test_a_grid_of_doses_for_the_default_drug(tmp_path):
    found = mapped(tmp_path, ",1,2\nA,0,500 nM\nB,DMSO,2\n", "dose", "role", defaults={"treatment": "x", "unit": "uM"})
    assert found == [(0, "control"), (0.5, "sample"), (0, "control"), (2, "sample")]


def test_a_default_does_not_hide_a_misspelt_column(tmp_path):
    with pytest.raises(InputError, match='Did you mean "sample_id"'):
        mapped(tmp_path, by_well("sample_id", "x"), columns={"treatment": "sampel_id"}, defaults={"treatment": "DMSO"})


def test_one_well_twice_with_different_values(tmp_path):
    with pytest.raises(InputError) as error:
        mapped(tmp_path, "well,treatment\nB3,DMSO\nB4,x\n\nb03,Rhosin\n")
    assert (
        str(error.value)
        == 'P1/platemap.csv, rows 2 and 5: well B03 is both "DMSO" and "Rhosin". Keep one of the two rows.'
    )
    with pytest.raises(InputError, match=r"rows 2 and 3.*group"):
        mapped(tmp_path, "well,treatment,group\nB3,x,a\nB3,x,b\n")
    assert mapped(tmp_path, "well,treatment,dose,site\nB3,x,10 uM,1\nB03,X,0.01 mM,2\n", "well", "dose") == [
        ("B03", 10)
    ]


@pytest.mark.parametrize(("plate", "drug"), [("P002", "y"), ("p2", "y"), ("2026-11-03_P001", "x")])
def test_a_map_of_several_plates_gives_this_folders_rows(tmp_path, plate, drug):
    assert mapped(tmp_path, "plate,well,treatment\nP001,A1,x\nP002,A1,y\n", "treatment", plate=plate) == [drug]


def test_a_map_of_several_plates_that_lacks_this_one(tmp_path):
    with pytest.raises(InputError, match='P001, P002 in "plate", and none is called "P0011"'):
        mapped(tmp_path, "plate,well,treatment\nP001,A1,x\nP002,A1,y\n", plate="P0011")
    with pytest.raises(InputError, match="blank in some rows"):
        mapped(tmp_path, "plate,well,treatment\nP1,A1,x\n,A2,x\nP2,A1,y\n")
