"""Whatever an instrument calls its channels, planes and times, they never become replicates."""

import io
import itertools
import os
import random
import re
from collections import Counter

import pytest
import tifffile

from screening_assets.errors import InputError
from screening_assets_tests.microscopes import picture
from screening_assets_tests.plates import layout, measured, rows, write

N_SCHEMES = int(os.environ.get("SCREENING_TEST_SCHEMES", 60))


def encoded(pixels):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, metadata=None)
    return stream.getvalue()


LIT, DARK = encoded(picture(1)), encoded(picture(2, dark=True))


def word(rng):
    return "".join(rng.choice("bdgjklvwxy") + rng.choice("aeiou") for _ in range(rng.randint(2, 3))).title()


def values(rng, axis, n):
    """What an instrument writes for each step along an axis."""
    label, gap, width = word(rng), rng.choice(["", "", "_", " ", "-"]), rng.randint(1, 4)
    labelled = [f"{label}{gap}{step + 1:0{width}}" for step in range(n)]
    lettered = [f"{letter}{step + 1}" for letter in rng.choice("qxykjl") for step in range(n)]
    words = [f"{word(rng)}{'abc'[step]}" for step in range(n)]
    special = {
        "site": [[f"{label}{step + 1}" for step in range(n)] for label in ("s", "fld ", "Pos", "tile", "")],
        "channel": [["BF", *words[1:]], ["1", "2", "3"], ["405 nm", "488 nm", "561 nm"], ["405", "488", "561"]],
        "plane": [["-10um", "0um", "10um"], ["100", "150", "200"], ["z1", "z2", "z3"]],
        "time": [["0", "24", "48"], ["20260101", "20260102", "20260103"], ["T001", "T002", "T003"], ["0h", "6h", "9h"]],
    }[axis]
    return rng.choice(special if axis == "site" else [labelled, lettered, words, rng.choice(special)])[:n]


def invent(rng, *, has_wells):
    """Files by name, each with its well or treatment and its step along each axis."""
    counts = {axis: rng.choice([1, 1, 2, 3]) for axis in ("channel", "plane", "time")}
    counts["site"] = rng.choice([1, 2, 3] if has_wells else [2, 3])
    axes = [axis for axis in counts if counts[axis] > 1 or rng.random() < 0.2]
    rng.shuffle(axes)
    spelt = {axis: values(rng, axis, counts[axis]) for axis in axes}
    joint, start, well_at = (
        rng.choice(["_", "_", "-", " ", "--"]),
        rng.choice(["", word(rng)]),
        rng.randint(0, len(axes)),
    )
    in_folder = rng.choice([None] * 6 + [axis for axis in axes if axis != "site" and has_wells])
    files = {}
    for home, *steps in itertools.product(("B02", "B03"), *(range(counts[axis]) for axis in axes)):
        at = dict.fromkeys(counts, 0) | dict(zip(axes, steps, strict=True))
        parts = [spelt[axis][at[axis]] * (axis != in_folder) for axis in axes]
        parts.insert(well_at, home * has_wells)
        folder = f"{spelt[in_folder][at[in_folder]]}/" if in_folder else "" if has_wells else f"drug{home[-1]}/"
        files[f"{folder}{joint.join(filter(None, (start, *parts)))}.tif"] = at | {"home": home}
    return files, counts


@pytest.mark.parametrize("has_wells", [True, False])
def test_an_invented_scheme_gives_the_true_items_or_a_question(tmp_path, has_wells):
    outcomes = Counter()
    for seed in range(N_SCHEMES):
        files, counts = invent(random.Random(seed), has_wells=has_wells)
        folder = write(tmp_path / str(seed), {name: DARK if at["channel"] else LIT for name, at in files.items()})
        try:
            used = measured(folder, mapped=has_wells)
        except InputError as error:
            assert error.status in ("unclear_name", "ambiguous_channel") or "`pattern" in str(error), (seed, error)
            outcomes["question"] += 1
            continue
        truth = [files[file] for file in used["file"]]
        expected = list(itertools.product(("B02", "B03"), range(counts["site"]), range(counts["time"]), [0]))
        assert sorted((at["home"], at["site"], at["time"], at["channel"]) for at in truth) == expected, (seed, files)
        assert used["time_h"].nunique(dropna=False) == counts["time"], (seed, files)
        outcomes["settled"] += 1
    assert min(outcomes["settled"], outcomes["question"]) > N_SCHEMES / 8


@pytest.mark.parametrize(
    "template",
    [
        "VID12_B{w}_{n}_01d00h00m.tif",
        "A172_Phase_B{w}_1_01d00h00m_{n}.tif",
        "TimePoint_1/run_B0{w}_s{n}_w10A1B2C3D-1111-2222-3333-4444555566{w}{n}.tif",
        "r02c0{w}f0{n}p01-ch1sk1fk1fl1.tiff",
        "run_B0{w}_T0001F00{n}L01A01Z01C01.tif",
        "B{w}_01_1_{n}_Phase Contrast_001.tif",
        "run_Plate_R_p00_0_B0{w}f0{n}d4.TIF",
        "B0{w}_{n}.tif",
        "B0{w} ({n}).tif",
        "HeLa_B0{w}_00{n}_BF.tif",
        "B0{w}_spheroid{n}.tif",
        "B0{w}/IMG_2{w}0{n}.jpg",
        "B0{w}_drug{w}x_{n}.tif",
    ],
)
def test_sites_and_running_numbers_need_no_setting(tmp_path, template):
    write(tmp_path, [template.format(w=well, n=n) for well in (2, 3) for n in (1, 2, 3)])
    assert rows(measured(tmp_path), "well") == ["B02"] * 3 + ["B03"] * 3


@pytest.mark.parametrize(
    "names",
    [
        ["1", "2", "7"],
        ["aggregate 1", "aggregate 2", "aggregate 12"],
        ["IMG_20260101_120001", "IMG_20260101_120417", "IMG_20260102_090000"],
        ["rep1_sph1", "rep1_sph2", "rep2_sph1"],
        ["big one", "small", "Snap-12"],
    ],
)
def test_a_folder_of_spheroids_needs_no_setting(tmp_path, names):
    write(tmp_path, [f"{drug}/{name}.tif" for drug in ("DMSO", "x") for name in names])
    assert rows(layout(tmp_path).sources, "status") == ["ok"] * 6


@pytest.mark.parametrize(
    "names", [("{}", "{}_b"), ("{}/layer 1", "{}/layer 2"), ("{}_s1_1", "{}_s1_2"), ("{}_0", "{}_24"), ("1/{}", "2/{}")]
)
def test_what_may_be_planes_or_times_is_asked_about(tmp_path, names):
    with pytest.raises(InputError, match="would be pooled"):
        measured(write(tmp_path, [f"{name.format(well)}.tif" for well in ("B02", "B03") for name in names]))


@pytest.mark.parametrize("steps", [("oben", "unten"), ("q1", "q2"), ("10_x", "20_x"), ("10", "20")])
def test_the_pattern_that_a_question_suggests_answers_it(tmp_path, steps):
    write(tmp_path, [f"{well}_{step}.tif" for well in ("B02", "B03") for step in steps])
    with pytest.raises(InputError) as error:
        measured(tmp_path)
    pattern = re.search(r"`pattern = '(.*)'`", str(error.value))[1]
    assert len(measured(tmp_path, pattern=pattern.replace("channel", "site"))) == 4
    assert len(measured(tmp_path, pattern=pattern.replace("channel", "plane"))) == 2
    assert len(measured(tmp_path, pattern=pattern, channel=1 if steps[0] == "q1" else steps[0][:2])) == 2
