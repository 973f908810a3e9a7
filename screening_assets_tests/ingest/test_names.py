import pytest

from screening_assets.ingest.images.names import describe_images
from screening_assets.ingest.options import ReadOptions
from screening_assets_tests.plates import rows

GUID = "0A1B2C3D-1111-2222-3333-44445555666{}"


def describe(files, *columns, **options):
    return rows(describe_images(files, options=ReadOptions(**options)), *columns)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("VID12_C4_1_01d23h30m.tif", ("C04", "1", None, None, 47.5)),
        ("VID12_B3_2_2018y08m14d_16h55m.jpg", ("B03", "2", None, None, 0)),
        ("A172_Phase_C7_1_00d20h00m_4.tif", ("C07", "1", "Phase", None, 20)),
        ("masks/H9_C7_1_00d20h00m_cp_masks.png", ("C07", "1", None, None, 20)),
        (f"TimePoint_1/run_C07_s1_w1{GUID.format(0)}.tif", ("C07", "1", "w1", None, None)),
        ("9987_B02.TIF", ("B02", None, None, None, None)),
        ("r01c02f01p01-ch2sk1fk1fl1.tiff", ("A02", "1", "ch2", "1", None)),
        ("run_D08_T0001F001L01A01Z01C01.tif", ("D08", "1", "C01", "1", None)),
        ("A1_01_1_1_Phase Contrast_001.tif", ("A01", "1", "Phase Contrast", None, None)),
        ("B2_02_1_3Z4_Bright Field_001.tif", ("B02", "3", "Bright Field", "4", None)),
        ("run_Plate_R_p00_0_A01f00d0.TIF", ("A01", "0", "d0", None, None)),
        ("B03.png", ("B03", None, None, None, None)),
        ("d4.png", ("D04", None, None, None, None)),
        ("exp_b3.ome.tif", ("B03", None, None, None, None)),
        ("U87_P001_B3_s2_z05_24h.tif", ("B03", "2", None, "5", 24)),
        ("T24 well C-03 day3.tif", ("C03", None, None, None, 72)),
        ("image_12.tiff", (None,) * 5),
        ("org01_wt2D_d02_LabA.png", (None,) * 5),
        ("A172_1.tif", (None,) * 5),
        ("H9_B03.tif", (None,) * 5),
    ],
)
def test_what_a_name_gives(file, expected):
    assert describe([file], "well", "site", "channel", "plane", "time_h") == [expected]


def test_dates_count_from_the_first_scan_and_a_scan_is_one_time():
    stamps = {"A1": ["14d_16h55m", "15d_04h55m"], "A2": ["14d_16h58m", "15d_04h59m"]}
    files = [f"VID1_{well}_1_2018y08m{stamp}.jpg" for well in stamps for stamp in stamps[well]]
    assert describe(files, "time_h") == [0, 12, 0, 12]


@pytest.mark.parametrize(
    "template",
    [
        "TimePoint_{}/run_C07_s1_w1.tif",
        "r01c02f01p01-ch1sk{}fk1fl1.tiff",
        "run_D08_T000{}F001L01A01Z01C01.tif",
        "A1_01_1_1_Phase Contrast_00{}.tif",
        "run_Plate_R_p0{}_0_A01f00d4.TIF",
        "B03_t0{}.tif",
    ],
)
def test_numbered_scans_stay_apart(template):
    files = [template.format(scan) for scan in (1, 2, 4)]
    assert describe(files, "time_h") == [1, 2, 4]
    assert describe(files, "time_h", scan_interval_h=6) == [0, 6, 18]


@pytest.mark.parametrize(
    "files",
    [
        ["A1_01_2_1_Phase Contrast_001.tif", "A1_01_1_1_DAPI_001.tif"],
        ["VID1_Phase_A1_1_00d00h00m.tif", "VID1_Green_A1_1_00d00h00m.tif"],
        ["Phase/VID1_A1_1_00d00h00m.tif", "Red/VID1_A1_1_00d00h00m.tif"],
        ["DMSO/img1_BF.tif", "DMSO/img1_GFP.tif"],
        ["B03.tif", "B03_GFP.tif"],
        ["WellB03_ChannelPhase_Seq0001.tif", "WellB03_ChannelGFP_Seq0002.tif"],
        ["B - 03(fld 1 wv TL-Brightfield - Cy3).tif", "B - 03(fld 1 wv DAPI - DAPI).tif"],
    ],
)
def test_the_transmitted_channel_is_used_where_the_name_tells(files):
    assert describe(files, "status") == ["ok", "other_channel"]


@pytest.mark.parametrize(
    ("files", "channels"),
    [
        ([f"run_C07_s1_w{n}{GUID.format(n)}.tif" for n in (1, 2)], [2, "2", "w2"]),
        ([f"r01c02f01p01-ch{n}sk1fk1fl1.tiff" for n in (1, 2)], [2, "CH2"]),
        ([f"run_D08_T0001F001L01A0{n}Z01C0{n}.tif" for n in (1, 2)], [2, "C02"]),
        ([f"run_Plate_R_p00_0_A01f00d{n}.TIF" for n in (0, 4)], [4, "d4"]),
        (["A01_f00_d0.tif", "A01_f00_d4.tif"], ["d4"]),
        (["x_DAPI.tif", "x_GFP.tif"], ["gfp"]),
    ],
)
def test_otherwise_the_channel_is_asked_for(files, channels):
    assert describe(files, "status") == describe(files, "status", channel="w7") == ["ambiguous_channel"] * 2
    assert "`channel = " in describe(files, "reason")[0]
    for channel in channels:
        assert describe(files, "status", channel=channel) == ["other_channel", "ok"]


def test_a_treatment_called_like_a_channel_is_kept():
    assert describe(["GFP_B02.tif", "RFP_B03.tif", "ctrl_B04.tif"], "status") == ["ok"] * 3
    assert describe(["GFP/1.tif", "RFP/1.tif", "ctrl/1.tif"], "status") == ["ok"] * 3
    assert describe(["GFP_1.tif", "RFP_1.tif"], "status", channel="none") == ["ok"] * 2


@pytest.mark.parametrize(
    "template",
    [
        "r01c02f0{site}p0{z}-ch1sk1fk1fl1.tiff",
        "run_D08_T0001F00{site}L01A01Z0{z}C01.tif",
        "TimePoint_1/ZStep_{z}/run_C07_s{site}_w1" + GUID.format("{z}") + ".tif",
        "A1_01_1_{site}Z{z}_Bright Field_001.tif",
        "spheroid{site}_z{z}.tif",
    ],
)
def test_z_planes_share_a_field_and_sites_do_not(template):
    a, b, c, d = describe([template.format(site=site, z=z) for site in (1, 2) for z in (1, 2)], "field")
    assert a == b != c == d


def test_copies_of_an_image_count_once():
    assert describe(["B03.jpg", "B03.tif"], "status") == ["duplicate", "ok"]
    assert describe(["s_Plate_D_p00_0_A01f00d4.TIF", "s_Plate_R_p00_0_A01f00d4.TIF"], "status") == ["duplicate", "ok"]


def test_a_pattern_reads_any_name():
    pattern = r"(?P<row>\d)-(?P<column>\d+)_d(?P<time_d>\d+)_(?P<channel>\w)"
    files = ["x2-11_d03_a.tif", "x2-11_d03_b.tif", "B04.tif"]
    assert describe(files, "well", "time_h", "status", pattern=pattern, channel="b") == [
        ("B11", 72, "other_channel"),
        ("B11", 72, "ok"),
        (None, None, "ok"),
    ]
    assert describe(["H9_B03.tif"], "well", pattern=r"(?P<group>H9)_") == ["B03"]


def test_folders_are_wells_only_if_all_of_them_are():
    assert describe(["B02/1.tif", "B03/1.tif"], "well") == ["B02", "B03"]
    assert describe(["DMSO/1.tif", "E2/1.tif"], "well") == [None, None]
