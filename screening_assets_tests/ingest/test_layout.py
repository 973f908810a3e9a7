import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import layout, rows, write


def plate(folder, files, plate_map=None, **options):
    write(folder, files)
    return layout(write(folder, {"platemap.csv": plate_map} if plate_map else {}), **options)


def test_nothing_is_lost_in_the_join(tmp_path):
    files, text = ["A1.tif", "A2.tif", "A3.tif", "H9_B3.tif", "x.tif"], "well,treatment\nA1,DMSO\nA2,\nA4,drug\n"
    found = plate(tmp_path, files, text)
    assert rows(found.sources, "source", "treatment", "status") == [
        ("A1.tif", "DMSO", "ok"),
        *((file, None, "unmapped") for file in files[1:]),
    ]
    assert rows(found.plate_map, "well") == ["A01", "A02", "A04"]
    problems = "\n".join(found.problems)
    for said in (
        "A02. Its treatment is blank",
        "A03. The plate map lacks",
        "H9 and B3 could each",
        "x.tif. The name gives no well",
        "without data: A04",
    ):
        assert said in problems


def test_defaults_are_never_for_unmapped_wells(tmp_path):
    found = plate(tmp_path, ["A1.tif", "A2.tif"], "well,treatment\nA1,\n", defaults={"treatment": "DMSO"})
    assert rows(found.sources, "treatment", "status") == [("DMSO", "ok"), (None, "unmapped")]


@pytest.mark.parametrize(
    ("file", "message"), [("B7.tif", r"A01 \(row 2\).*wells B07"), ("image_1.tif", "no file has a well.*`pattern`")]
)
def test_a_map_that_matches_nothing_is_an_error(tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        plate(tmp_path, [file], "well,treatment\nA1,DMSO\n")


def test_a_plate_with_no_map_is_unmapped_but_usable(tmp_path):
    found = plate(tmp_path, ["image_1.tiff", "image_2.tiff"])
    assert rows(found.sources, "status") == ["unmapped"] * 2
    assert found.plate_map.empty
    assert "platemap.csv" in found.problems[0]


def test_a_map_outside_the_inbox_wins(tmp_path):
    write(tmp_path, {"platemaps/P1.csv": "well,treatment\nA1,new\n"})
    found = plate(tmp_path / "P1", ["A1.tif"], "well,treatment\nA1,old\n", outside_map=tmp_path / "platemaps/P1.csv")
    assert rows(found.sources, "treatment") == ["new"]


def test_two_maps_in_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="several plate maps"):
        plate(tmp_path, ["platemap.xlsx", "platemap.csv"])


def test_a_map_of_files_and_globs(tmp_path):
    files = ["images/a1.tif", "images/a2.tif", "images/sub/b[1].tif", "images/sub/c.tif", "images/z.tif"]
    text = "file,treatment,dish\na*,DMSO,\n*1.tif,,first\nA2.TIF,x,\nsub\\b[1].tif,y,\nc,z,\n"
    found = plate(tmp_path, files, text)
    assert rows(found.sources, "treatment", "dish") == [
        ("DMSO", "first"),
        ("x", None),
        ("y", None),
        ("z", None),
        (None, None),
    ]
    assert set(found.plate_map["file"]) == set(files[:4])
    with pytest.raises(InputError, match=r"rows 2 and 3: both match images/a1\.tif.*treatment"):
        plate(tmp_path, files, "file,treatment\na*,DMSO\n*1.tif,x\n")


def test_masks_alone_are_mapped_by_their_images_names(tmp_path):
    found = plate(tmp_path, ["masks/a_cp_masks.png", "masks/b.png"], "file,treatment\na.tif,x\nb.png,y\n")
    assert rows(found.sources, "treatment") == ["x", "y"]


def test_a_map_may_change_with_time(tmp_path):
    files = [f"V_A1_1_0{day}d00h05m.tif" for day in range(3)]
    found = plate(tmp_path, files, "well,day,treatment\nA1,0,DMSO\nA1,1,x\n")
    assert rows(found.sources, "treatment", "time_h")[:2] == [("DMSO", 0), ("x", 24)]
    assert rows(found.sources, "status")[2] == "unmapped"
    with pytest.raises(InputError, match="rows 2 and 3"):
        plate(tmp_path / "untimed", ["A1.tif"], "well,day,treatment\nA1,0,DMSO\nA1,1,x\n")


def test_one_time_in_the_map_does_not_flatten_a_time_lapse(tmp_path):
    files = [f"V_A1_1_0{day}d00h00m.tif" for day in range(2)]
    assert rows(plate(tmp_path, files, "well,day,treatment\nA1,3,x\n").sources, "time_h") == [0, 24]


@pytest.mark.parametrize("wrapper", ["", "export/", "run 7/", "images/"])
def test_subfolders_give_treatment_and_dish(tmp_path, wrapper):
    files = [
        "DMSO/dish1/TimePoint_1/a.tif",
        "DMSO/dish2/a.tif",
        "E2/a.tif",
        "PF573228 10uM/a.tif",
        "Rhosin/500 nM/dish1/a.tif",
    ]
    assert rows(
        plate(tmp_path, [wrapper + file for file in files]).sources, "treatment", "dose", "role", "dish", "well"
    ) == [
        ("DMSO", None, "control", "dish1", None),
        ("DMSO", None, "control", "dish2", None),
        ("E2", None, "sample", None, None),
        ("PF573228", 10, "sample", None, None),
        ("Rhosin", 0.5, "sample", "dish1", None),
    ]


@pytest.mark.parametrize(
    "file",
    [
        "TimePoint_1/run_C07_s1_w1.tif",
        "run/2026-11-02/9987/TimePoint_1/run_C07_s1_w1.tif",
        "Images/r01c02f01p01-ch2sk1fk1fl1.tiff",
    ],
)
def test_instrument_folders_are_never_treatments(tmp_path, file):
    assert rows(plate(tmp_path, [file]).sources, "treatment", "status") == [(None, "unmapped")]


def test_folders_says_what_each_level_means(tmp_path):
    found = plate(tmp_path, ["HeLa/x 1uM/2/d1/a.csv"], kind="curves", folders=["group", "treatment", "time_d", "dish"])
    assert rows(found.sources, "group", "treatment", "dose", "time_h", "dish") == [("HeLa", "x", 1, 48, "d1")]


def test_a_folder_for_each_day_gives_the_time(tmp_path):
    found = plate(tmp_path, ["day 1/A1.tif", "day 2/A1.tif"], "well,treatment\nA1,x\n")
    assert (rows(found.sources, "time_h"), found.confounders) == ([24, 48], ())


def test_what_may_be_days_in_file_names_is_pointed_out(tmp_path):
    found = plate(tmp_path, ["x/a_d02.png", "x/a_d05.png"])
    assert rows(found.sources, "well", "time_h") == [(None, None)] * 2
    assert "d02, d05" in found.problems[0]
    assert rows(layout(tmp_path, pattern=r"_d(?P<time_d>\d+)").sources, "time_h") == [48, 120]


def test_afm_file_names_give_no_well(tmp_path):
    found = plate(tmp_path, ["estrogen/E2_cell03.jpk-force"], kind="curves")
    assert rows(found.sources, "well", "treatment") == [(None, "estrogen")]


def test_a_pattern_can_give_the_map_columns(tmp_path):
    pattern = r"(?P<specimen>org\d+)_(?P<treatment>[^_]+)_d(?P<time_d>\d+)_(?P<lab>Lab.)"
    found = plate(tmp_path, ["masks/org01_wt2D_d02_LabA.png", "masks/other.png"], pattern=pattern)
    assert rows(found.sources, "specimen", "treatment", "time_h", "lab")[0] == ("org01", "wt2D", 48, "LabA")
    assert "does not match `pattern`" in found.sources["reason"][1]


@pytest.mark.parametrize(
    ("files", "wells"),
    [
        (["DMSO/B2.tif", "DMSO/B3.tif", "x/C2.tif"], ["B02", "B03", "C02"]),
        (["DMSO/C1.tif", "DMSO/C2.tif", "x/C1.tif"], [None] * 3),
        (["DMSO/C1.tif", "DMSO/C2.tif", "x/lung.tif"], [None] * 3),
    ],
)
def test_guessed_wells_must_make_up_one_plate(tmp_path, files, wells):
    assert rows(plate(tmp_path, files).sources, "well") == wells


def test_names_that_differ_only_in_punctuation_are_reported(tmp_path):
    names = ["Y27632", "Y-27632", "si 1-2", "si 12", "Mu\u0308ller", "Müller"]
    found = plate(tmp_path, [f"{name}/{n}.tif" for n, name in enumerate(names)])
    assert found.sources["treatment"].nunique() == 5
    assert [problem.partition(" are")[0] for problem in found.problems] == ['"Y-27632" and "Y27632"']


@pytest.mark.parametrize("header", ["Menge (µM)", "mmoles_per_liter"])
def test_doses_under_an_unknown_header_are_not_pooled_unseen(tmp_path, header):
    text = f"well,drug,{header}\nA1,x,1\nA2,x,2\nA3,x,4\n"
    assert plate(tmp_path, ["A1.tif", "A2.tif", "A3.tif"], text).confounders == (header,)


def test_two_vessels_in_one_folder(tmp_path):
    files = ["VID12_A1_1_00d00h00m.tif", "VID13_A2_1_00d00h00m.tif"]
    with pytest.raises(InputError, match="VID12, VID13"):
        plate(tmp_path, files, "well,treatment\nA1,x\nA2,y\n")


@pytest.mark.parametrize("template", ["{}_{}_s1.tif", "{}_{}.tif", "{}/{}.tif"])
def test_two_plates_under_other_names_are_not_pooled(tmp_path, template):
    files = [template.format(start, well) for start in ("one", "two") for well in ("A01", "A02")]
    with pytest.raises(InputError, match=r"\(one, two\).*a folder each"):
        plate(tmp_path, files, "well,treatment\nA1,x\nA2,y\n")


def test_a_running_number_may_come_first(tmp_path):
    assert not plate(tmp_path, ["001_A1.tif", "002_A1.tif", "003_A2.tif"], "well,treatment\nA1,x\nA2,y\n").problems


def test_unclear_channels_stop_the_plate(tmp_path):
    files = [f"r01c01f01p01-ch{n}sk1fk1fl1.tiff" for n in (1, 2)]
    with pytest.raises(InputError, match=r"ch1, ch2.*`channel = "):
        plate(tmp_path, files, "well,treatment\nA1,x\n")
    assert rows(layout(tmp_path, channel=1).sources, "status", "treatment") == [("ok", "x"), ("other_channel", "x")]


def test_a_factor_that_varies_within_a_condition_is_named(tmp_path):
    text = "well,treatment,coat,rep,lot,viability,notes\n" + "".join(
        f"A{n},{'xy'[n // 5]},{'ab'[n % 2]},{n % 4},{'pq'[n // 5]},{90 + n / 7:.2f},{'ok' * (n % 2)}\n"
        for n in range(1, 9)
    )
    files = [f"A{n}.tif" for n in range(1, 9)]
    assert plate(tmp_path, files, text).confounders == ("coat",)
    assert layout(tmp_path, columns={"group": "coat"}).confounders == ()
    assert rows(layout(tmp_path).sources, "lot") == list("ppppqqqq")
