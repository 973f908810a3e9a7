"""Plates as instruments and other programs leave them: odd names, by-products and metadata."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from screening_assets.errors import InputError
from screening_assets.ingest.images.pixels import read_header, read_image
from screening_assets.ingest.listing import list_plate
from screening_assets_tests.microscopes import picture
from screening_assets_tests.plates import MAP, layout, measured, rows, write

OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'
SHARP, BLURRED, DYE = picture(1), picture(2, blur=3), picture(3, dark=True)


def save(folder, name, pixels, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(folder / name, np.asarray(pixels), **{"metadata": None, "photometric": "minisblack"} | options)
    return folder / name


@pytest.mark.parametrize(
    ("template", "lit", "dye"),
    [
        ("plate_B0{w}f0{s}{c}.TIF", "d1", "d2"),
        ("B_0{w}_f{s}_{c}_mDAPI_z1_t1.tif", "c1_xTL-Brightfield", "c2_xUV"),
        ("B{w}-Site_{s}/img_000000000_{c}_000.tif", "BF", "Calcein"),
        ("0719__WellB0{w}_PointB0{w}_000{s}_Channel{c}{w}{s}.tiff", "Brightfield_Seq00", "SYTO_Seq01"),
        ("data/B{w}--W0001{w}--P0000{s}--Z00000--T00000--{c}.tif", "Transmission", "405 nm #1"),
        ("Exp-01-Scene-{w}{s}-P{s}-B0{w}_z1{c}_ORG.tif", "c2", "c1"),
        ("Well-B0{w}-s{s}-z1-{c}.ome.tiff", "BF", "CONC"),
        ("B0{w}_s{s}_{c}.tif", "BF", "PI"),
        ("B0{w}_{s}_{c}.tif", "Durchlicht", "Kerne"),
        ("B0{w}_s{s}_{c}.tif", "w1TL", "w2GFP"),
        ("B0{w}_s{s}_{c}.tif", "0", "1"),
        ("B0{w}_s{s}{c}.tif", "", "_live"),
    ],
)
def test_only_the_transmitted_images_are_measured(tmp_path, template, lit, dye):
    for seed, (well, site) in enumerate(np.ndindex(2, 2)):
        save(tmp_path, template.format(w=well + 2, s=site + 1, c=lit), picture(seed))
        save(tmp_path, template.format(w=well + 2, s=site + 1, c=dye), picture(seed, dark=True))
    used = measured(tmp_path)
    assert rows(used, "well") == ["B02", "B02", "B03", "B03"]
    assert all(read_image(tmp_path / file).mean() > 150 for file in used["file"])


def test_a_dye_is_not_measured_where_its_brightfield_image_is_missing(tmp_path):
    write(tmp_path, ["B02_BF.tif", "B02_PI.tif", "B03_PI.tif"])
    assert rows(measured(tmp_path), "file") == ["B02_BF.tif"]


def test_a_channels_number_does_not_pick_among_sites(tmp_path):
    assert len(measured(write(tmp_path, ["B02_1.tif", "B02_2.tif"]), channel=2)) == 2
    assert rows(measured(write(tmp_path / "a", ["B02_405.tif", "B02_488.tif"]), channel=488), "file") == ["B02_488.tif"]


def test_a_counter_that_runs_through_the_channels(tmp_path):
    for number in range(4):
        save(tmp_path, f"B0{2 + number // 2}_{number + 7:04}.tif", picture(number, dark=number % 2))
    assert rows(measured(tmp_path), "file") == ["B02_0007.tif", "B03_0009.tif"]


def test_a_plate_of_one_dye_gets_a_question(tmp_path):
    for well in ("B02", "B03"):
        save(tmp_path, f"{well}_GFP.tif", DYE)
    with pytest.raises(InputError, match="only fluorescence"):
        measured(tmp_path)
    assert len(measured(tmp_path, channel="GFP")) == 2


def test_in_cell_gives_milliseconds(tmp_path):
    name = "B - 0{}(fld 1 wv TL-Brightfield - Cy3 time {} - {}ms).tif"
    write(tmp_path, [name.format(well, day + 1, day * 86_400_000) for well in (2, 3) for day in range(3)])
    assert rows(measured(tmp_path), "time_h") == [0, 24, 48] * 2


@pytest.mark.parametrize(
    "other",
    ["B02_outlines.png", "B02_Simple Segmentation.tif", "MAX_B02.tif", "SC_BP445_M01_CH01.tif", "DC_DCAM#1_CAM3.tif"],
)
def test_by_products_are_no_images(tmp_path, other):
    listing = list_plate(write(tmp_path, ["B02.tif", other]), kind="images")
    assert ([file.path for file in listing.data], listing.by_products[0].path) == (["B02.tif"], other)


def test_a_projection_counts_only_without_its_planes(tmp_path):
    write(tmp_path, [f"{folder}run_B02_s1.tif" for folder in ("", "ZStep_1/", "ZStep_2/")] + ["MAX_B03.tif"])
    assert rows(layout(write(tmp_path, MAP)).sources, "status") == ["ok", "ok", "ok", "by_product"]


def test_an_unknown_programs_masks_are_told_by_their_pixels(tmp_path):
    for well in ("B02", "B03"):
        save(tmp_path, f"{well}.tif", SHARP)
        save(tmp_path, f"{well}_umriss.tif", (SHARP < 130).astype(np.uint8))
    assert rows(layout(write(tmp_path, MAP)).sources, "status") == ["ok", "by_product"] * 2


def test_a_stray_file_is_left_out_and_does_not_stop_the_plate(tmp_path):
    wells = [f"B0{n}" for n in range(2, 8)]
    write(tmp_path, [f"{well}.tif" for well in wells] + ["B02_old.tif", "B03 - Copy.tif"])
    found = layout(write(tmp_path, {"platemap.csv": "well,treatment\nB2:B7,x\n"}))
    assert rows(found.sources.query("status != 'ok'"), "file", "status") == [
        ("B02_old.tif", "unclear_name"),
        ("B03 - Copy.tif", "duplicate"),
    ]
    assert "B02_old.tif" in found.problems[0]


def ome_image(name, planes, *, n_times=1):
    data = "".join(
        f'<TiffData FirstC="{channel}" FirstT="{time}" IFD="{page}">'
        f'<UUID FileName="{file}">urn:{file}</UUID></TiffData>'
        for file, page, channel, time in planes
    )
    return (
        f'<Image ID="{name}" Name="{name}"><Pixels DimensionOrder="XYCZT" SizeX="56" SizeY="48" SizeZ="1" SizeC="2" '
        f'SizeT="{n_times}" PhysicalSizeX="6500" PhysicalSizeXUnit="&#197;" TimeIncrement="90" TimeIncrementUnit="min">'
        f'<Channel Name="Alexa" EmissionWavelength="520"/><Channel Name="Lamp" ContrastMethod="Phase"/>{data}'
        "</Pixels></Image>"
    )


@pytest.mark.parametrize("has_companion", [False, True])
@pytest.mark.parametrize("split", ["position", "channel", "plane"])
def test_ome_metadata_across_files_wins_over_their_names(tmp_path, split, has_companion):
    files, images = {}, ""
    for n, well in enumerate(("B02", "B03")):
        planes = []
        for time, channel in np.ndindex(2, 2):
            file = f"A01_{n}{channel * (split != 'position')}{time * (split == 'plane')}.ome.tif"
            planes.append((file, len(files.setdefault(file, [])), channel, time))
            files[file].append(picture(2 * n + time, dark=channel == 0))
        images += ome_image(well, planes, n_times=2)
    pointer = '<BinaryOnly MetadataFile="set.companion.ome"/>'
    for file, pages in files.items():
        save(tmp_path, file, pages, description=OME.format(f"urn:{file}", pointer if has_companion else images))
    used = measured(write(tmp_path, {"set.companion.ome": OME.format("urn:set", images)} if has_companion else {}))
    assert rows(used, "well", "time_h") == [("B02", 0), ("B02", 1.5), ("B03", 0), ("B03", 1.5)]
    for seed, file in enumerate(used["file"]):
        np.testing.assert_array_equal(read_image(tmp_path / file), picture(seed))
        assert read_header(tmp_path / file).pixel_size_um == 0.65


def metaseries(folder, scan, channel, light, day):
    told = {"spatial-calibration-state": "on", "spatial-calibration-x": 0.65, "spatial-calibration-units": "um"}
    told |= {
        "_IllumSetting_": light,
        "stage-label": "B02 : Site 1",
        "acquisition-time-local": f"202604{day} 09:00:0{scan}",
    }
    props = "".join(f'<prop id="{key}" value="{value}"/>' for key, value in told.items())
    name = f"TimePoint_{scan}/run_B02_w{channel}.tif"
    save(folder, name, SHARP, description=f"<MetaData>{props}</MetaData>", software="MetaSeries")


def harmony(folder, scan, channel, light, day):
    name = save(folder, f"r02c02f01p01-ch{channel}sk{scan}fk1fl1.tiff", SHARP, resolution=(1550, 1550)).name
    entry = f"<Image><URL>{name}</URL><ChannelID>{channel}</ChannelID><ChannelName>{light}</ChannelName>"
    entry += (
        f'<ImageResolutionX Unit="m">6.5E-07</ImageResolutionX><AbsTime>2026-04-{day}T09:00:00+01:00</AbsTime></Image>'
    )
    append(folder / "Index.idx.xml", entry, '<Data xmlns="urn:harmony"><Images>', "</Images></Data>")


def yokogawa(folder, scan, channel, light, day):
    name = save(folder, f"run_B02_T000{scan}F001L01A01Z01C0{channel}.tif", SHARP).name
    start, end = '<y:Data xmlns:y="urn:yokogawa" y:MeasurementSettingFileName="a.mes">', "</y:Data>"
    append(folder / "MeasurementData.mlf", f'<y:Record y:Time="2026-04-{day}T09:00:00">{name}</y:Record>', start, end)
    detail = f'<y:MeasurementChannel y:Ch="{channel}" y:HorizontalPixelDimension="0.65"/>'
    append(folder / "MeasurementDetail.mrf", detail, start, end)
    append(
        folder / "a.mes", f'<y:ChannelList><y:Channel y:Ch="{channel}" y:Kind="{light}"/></y:ChannelList>', start, end
    )


def append(path, element, start, end):
    path.write_text((path.read_text().removesuffix(end) if path.exists() else start) + element + end)


@pytest.mark.parametrize("instrument", [metaseries, harmony, yokogawa])
def test_an_instruments_metadata_gives_channel_time_and_pixel_size(tmp_path, instrument):
    for scan, day in ((1, 20), (2, 22)):
        for channel, light in ((1, "DAPI"), (2, "Brightfield")):
            instrument(tmp_path, scan, channel, light, day)
    used = measured(tmp_path)
    assert rows(used, "time_h") == [0, 48]
    assert used["file"].str.contains("w2|ch2|C02").all()
    assert read_header(tmp_path / used["file"].iloc[0]).pixel_size_um == 0.65
    assert not list_plate(tmp_path, kind="images").unknown


@pytest.mark.parametrize(("orientation", "quarter_turns"), [(1, 0), (6, -1), (3, 2), (8, 1)])
def test_a_jpeg_is_turned_as_it_is_shown(tmp_path, orientation, quarter_turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(SHARP).save(path := tmp_path / "a.jpg", exif=exif, quality=100)
    shown, header = np.rot90(SHARP, quarter_turns), read_header(path)
    np.testing.assert_allclose(read_image(path), shown, atol=2)
    assert (header.height, header.width) == shown.shape


def test_imagejs_form_for_huge_stacks(tmp_path):
    path = save(tmp_path, "a.tif", [BLURRED, SHARP, BLURRED], imagej=True, truncate=True, metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(read_image(path), SHARP)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="still being copied"):
        read_image(path)


@pytest.mark.parametrize("told", [{"finterval": 86_400}, {"Labels": ["B02_00d00h00m", "B02_01d00h00m"]}])
def test_a_time_lapse_saved_as_slices_is_asked_about(tmp_path, told):
    path = save(tmp_path, "a.tif", [BLURRED, SHARP], imagej=True, metadata={"axes": "ZYX"} | told)
    with pytest.raises(InputError, match="time points") as error:
        read_image(path)
    assert error.value.status == "stack"
    np.testing.assert_array_equal(read_image(path, channel="sharpest"), SHARP)
