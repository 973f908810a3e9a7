"""Files that hold many positions or times."""

import numpy as np
import pytest
import tifffile

from screening_assets.errors import InputError
from screening_assets.ingest.images.items import open_images
from screening_assets.ingest.images.pixels import image_digest, read_header, read_image
from screening_assets.ingest.listing import list_plate
from screening_assets_tests.microscopes import WRITERS, picture, scan, write_nd2, write_ome_tiff, write_zarr
from screening_assets_tests.plates import layout, rows, write
from screening_assets_tests.study.lab import Lab

PIXELS, WELLS, CHANNELS = scan(), ["B02", "C03"], ["GFP", "Brightfield"]
MAP = {"platemap.csv": "well,treatment\nB02,DMSO\nC03,Drug\n"}
EVERY_WELL_AND_DAY = [("B02", 0, "DMSO"), ("B02", 24, "DMSO"), ("C03", 0, "Drug"), ("C03", 24, "Drug")]


def items(folder):
    return open_images(list_plate(folder, kind="images")).data


@pytest.mark.parametrize("channels", [CHANNELS, ["one", "two"]], ids=["named", "told by the pixels"])
@pytest.mark.parametrize("name", WRITERS)
def test_each_position_and_time_is_an_item_with_its_sharpest_transmitted_plane(tmp_path, name, channels):
    WRITERS[name](tmp_path / name, PIXELS, WELLS, channels)
    found = layout(write(tmp_path, MAP))
    assert rows(found.sources, "well", "time_h", "treatment") == EVERY_WELL_AND_DAY
    assert not found.problems
    for source, at in zip(found.sources["source"], np.ndindex(2, 2), strict=True):
        np.testing.assert_array_equal(read_image(tmp_path / source), PIXELS[at][1, 1])
        np.testing.assert_array_equal(read_image(tmp_path / source, channel=channels[0]), PIXELS[at][1, 0])
        assert read_header(tmp_path / source).pixel_size_um == 0.65
    assert len({image_digest(tmp_path / source) for source in found.sources["source"]}) == 4


@pytest.mark.parametrize("name", WRITERS)
def test_fluorescence_alone_gets_a_question(tmp_path, name):
    WRITERS[name](tmp_path / name, PIXELS[:, :, :, :1].copy(), WELLS, ["GFP"])
    path = tmp_path / items(tmp_path)[0].path
    with pytest.raises(InputError, match=r'only fluorescence.*`channel = "GFP"`'):
        read_image(path)
    np.testing.assert_array_equal(read_image(path, channel="GFP"), PIXELS[0, 0, 1, 0])


@pytest.mark.parametrize("name", [name for name in WRITERS if "zarr" not in name])
def test_a_file_that_is_still_being_copied_gets_a_status(tmp_path, name):
    WRITERS[name](path := tmp_path / name, PIXELS, WELLS, CHANNELS)
    content = path.read_bytes()
    for share in (0, 0.01, 0.5, 0.9):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match=f"{name}.*still being copied"):
            for item in items(tmp_path):
                read_image(tmp_path / item.path)


def test_a_scan_that_was_stopped_gives_what_it_finished(tmp_path):
    write_nd2(tmp_path / "scan.nd2", PIXELS, WELLS, CHANNELS, n_frames=10)
    assert rows(layout(write(tmp_path, MAP)).sources, "well", "time_h", "treatment") == EVERY_WELL_AND_DAY[:3]


def test_a_map_can_name_items_and_files(tmp_path):
    write_nd2(tmp_path / "a.nd2", PIXELS, ["", ""], CHANNELS)
    write_nd2(tmp_path / "b.nd2", PIXELS, ["", ""], CHANNELS)
    write(tmp_path, {"platemap.csv": "file,treatment\na.nd2/pos001*,DMSO\na.nd2/pos002_t002,x\nb.nd2,y\n"})
    assert rows(layout(tmp_path).sources, "treatment") == ["DMSO", "DMSO", None, "x", *"yyyy"]


def test_a_file_for_each_day_or_well(tmp_path):
    for day in (0, 1):
        write_nd2(tmp_path / f"day{day}.nd2", PIXELS[:, day : day + 1], WELLS, CHANNELS)
    found = rows(layout(write(tmp_path, MAP)).sources, "well", "time_h", "treatment")
    assert sorted(found) == EVERY_WELL_AND_DAY
    (tmp_path / "day1.nd2").rename(tmp_path / "later.nd2")
    (tmp_path / "day0.nd2").rename(tmp_path / "first.nd2")
    with pytest.raises(InputError, match="would be pooled"):
        layout(tmp_path)


def test_imagej_frames_are_time_points(tmp_path):
    for well, pixels in zip(WELLS, PIXELS, strict=True):
        told = {"axes": "TZCYX", "finterval": 24, "tunit": "h"}
        tifffile.imwrite(tmp_path / f"{well}.tif", pixels, imagej=True, metadata=told)
    assert rows(layout(write(tmp_path, MAP)).sources, "well", "time_h", "treatment") == EVERY_WELL_AND_DAY
    assert rows(layout(tmp_path, scan_interval_h=6).sources, "time_h") == [0, 6, 0, 6]
    np.testing.assert_array_equal(read_image(tmp_path / "C03.tif/t002"), PIXELS[1, 1, 1, 1])


def test_one_time_lapse_among_many_plain_images_is_found(tmp_path):
    for n in range(120):
        tifffile.imwrite(tmp_path / f"{n}.tif", picture(n, side=8))
    tifffile.imwrite(tmp_path / "51.tif", PIXELS[0, :, 1, 1], imagej=True, metadata={"axes": "TYX"})
    assert [item.path for item in items(tmp_path) if "/" in item.path] == ["51.tif/t001", "51.tif/t002"]


def test_a_zarr_store_may_be_the_plate_folder(tmp_path):
    write_zarr(plate := tmp_path / "P1.zarr", PIXELS, WELLS, CHANNELS)
    sources = layout(write(plate, MAP)).sources
    assert rows(sources, "well", "time_h", "treatment") == EVERY_WELL_AND_DAY
    np.testing.assert_array_equal(read_image(plate / sources["source"][3]), PIXELS[1, 1, 1, 1])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_appended_time_point_leaves_the_others_as_they_were(tmp_path, zarr_format):
    import zarr

    write_zarr(tmp_path / "a.zarr", PIXELS[:, :1], WELLS, CHANNELS, zarr_format=zarr_format)
    before = items(tmp_path)
    array = zarr.open_array(tmp_path / "a.zarr/B/02/0/0", mode="r+")
    array.resize((5, *array.shape[1:]))
    array[1] = PIXELS[0, 1].swapaxes(0, 1)
    assert [item.path for item in items(tmp_path) if item not in before] == ["a.zarr/B02_s1_t002"]
    assert set(before) < set(items(tmp_path))


def test_items_are_measured_withdrawn_and_archived_like_files(tmp_path):
    lab = Lab(tmp_path)
    write_ome_tiff(write(lab.inbox / "P1", MAP) / "scan.ome.tif", scan(side=96), WELLS, CHANNELS)
    lab.run()
    query = "SELECT DISTINCT file, well, time_h, treatment FROM spheroid_features "
    query += "WHERE status IN ('ok', 'empty', 'not_outlined') ORDER BY file"
    assert rows(lab.sql(query), "well", "time_h", "treatment") == EVERY_WELL_AND_DAY
    (lab.inbox / "P1/scan.ome.tif").unlink()
    write(tmp_path, {"study.toml": 'exclude = ["P1/scan.ome.tif/C03_t002"]'})
    lab.run()
    assert rows(lab.sql(query), "well", "time_h", "treatment") == EVERY_WELL_AND_DAY[:3]


def test_real_nd2_files_agree_with_their_library(real_data):
    import nd2

    folder = real_data / "images/nd2"
    np.testing.assert_array_equal(
        read_image(folder / "example-cerevisiae.nd2"), nd2.imread(folder / "example-cerevisiae.nd2")[0]
    )
    with nd2.ND2File(folder / "example-timelapse.nd2") as file:
        frames, seconds = (
            file.asarray().copy(),
            np.array([event["Time [s]"] for event in file.events() if "T Index" in event]),
        )
    found = layout(folder).sources.query("source.str.contains('timelapse')")
    np.testing.assert_allclose(found["time_h"] * 3600, seconds - seconds[0], atol=0.01)
    for source, frame in zip(found["source"], frames, strict=True):
        np.testing.assert_array_equal(read_image(folder / source, channel="GFP"), frame)
    for name in ("example-zstack.nd2", "example-timelapse.nd2/t001"):
        with nd2.ND2File(folder / name.partition("/")[0]) as file:
            assert read_header(folder / name).pixel_size_um == pytest.approx(file.voxel_size().x)
        with pytest.raises(InputError, match="only fluorescence"):
            read_image(folder / name)


def test_a_real_lif_file_agrees_with_its_library(real_data):
    import liffile

    (path,) = (real_data / "images/lif").iterdir()
    whole, sources = liffile.imread(path), layout(path.parent).sources
    assert np.round(sources["time_h"] * 3600, 2).tolist() == [0, 8.27] * 4
    for source, (tile, time) in zip(sources["source"], np.ndindex(4, 2), strict=True):
        assert (read_image(path.parent / source, channel=2) == whole[time, tile, :, 1]).all(axis=(1, 2)).any()
        assert read_header(path.parent / source).pixel_size_um == pytest.approx(250 / 63)


@pytest.mark.parametrize(
    ("folder", "channel", "wells", "n_times", "pixel_size_um"),
    [
        ("czi", None, [None], 1, 1.083333),
        ("plate_ones.zarr", 1, ["B03"], 1, 0.1625),
        ("imagexpress_native", "Cy3", ["C07"], 2, 13.5504),
        ("operetta", 1, ["C03"], 1, 1.195952),
        ("yokogawa", "488", ["D08", "E03", "F08"], 1, 0.325),
    ],
)
def test_real_exports(real_data, folder, channel, wells, n_times, pixel_size_um):
    folder = real_data / "images" / folder
    used = layout(folder, channel=channel, defaults={"treatment": "x"}).sources.query("status == 'ok'")
    assert (sorted(set(rows(used, "well"))), used["time_h"].nunique(dropna=False)) == (wells, n_times)
    header = read_header(path := folder / used["source"].iloc[0])
    assert header.pixel_size_um == pixel_size_um
    assert read_image(path, channel=channel).shape == (header.height, header.width)
    if channel:
        with pytest.raises(InputError, match="`channel = "):
            read_image(path)
