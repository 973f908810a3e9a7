"""Missed outlines, corrections and darkness, from a plate's files to its tables."""

import shutil

import cv2
import numpy as np
import pytest

from screening_assets.assays.imaging import measuring
from screening_assets.assays.imaging.drafts import write_drafts
from screening_assets.errors import UsageError
from screening_assets.ingest.images.pixels import read_image
from screening_assets.segmentation.labelled import find_examples
from screening_assets.segmentation.mask_file import number_pieces, read_labels
from screening_assets.simulate.spheroid_images import Look, render_spheroids
from screening_assets_tests.segmentation.scenes import blind_model, spheroid
from screening_assets_tests.study.lab import Lab, put

SQUARE = np.pad(np.full((40, 40), 255, np.uint8), 60)


def save(path, image):
    put(path, cv2.imencode(path.suffix, image)[1].tobytes())


def add_plate(lab, images, treatments):
    for well, image in images.items():
        save(lab.inbox / "P1" / f"{well}.png", (100 + image * 20_000).astype(np.uint16))
    rows = [f"{well},{treatment}" for well, treatment in zip(images, treatments, strict=True)]
    put(lab.inbox / "P1" / "platemap.csv", "\n".join(["well,treatment", *rows]))


def use_blind_model(lab):
    blind_model("spheroid", lab.path / "models" / "blind")
    put(lab.path / "study.toml", '[spheroid]\nmodel = "blind"\n')


def features(lab):
    return lab.table("spheroid_features").set_index("well")


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    images = {f"B0{column}": spheroid(60, 160, seed=column)[0] for column in (2, 3, 4)}
    images["B05"] = render_spheroids(np.zeros((160, 160)), rng=np.random.default_rng(0))
    add_plate(lab, images, ["DMSO", "DMSO", "A", "A"])
    return lab


def test_a_missed_spheroid_is_not_an_empty_well_until_the_user_says_so(lab):
    use_blind_model(lab)
    lab.run()
    assert list(features(lab)["status"]) == ["not_outlined"] * 3 + ["empty"]
    assert all((lab.results / path).exists() for path in lab.table("spheroid_masks")["overlay"])

    drawn, confirmed, _ = write_drafts(lab.open(), "P1", ["B02.png", "B03.png", "B04.png"])
    save(drawn.mask, SQUARE)
    save(confirmed.mask, 0 * SQUARE)
    lab.run()
    assert list(features(lab)["status"]) == ["ok", "empty", "not_outlined", "empty"]
    assert [example.image for example in find_examples(drawn.image.parents[1])] == [drawn.image, confirmed.image]


def test_a_correction_redoes_one_image_and_outlasts_a_new_model_and_new_names(lab, monkeypatch):
    lab.run()
    before = features(lab)
    (draft,) = write_drafts(lab.open(), "spheroid:p1", ["b03.png"])
    np.testing.assert_array_equal(read_image(draft.image), read_image(lab.inbox / "P1" / "B03.png"))
    assert np.count_nonzero(read_labels(draft.mask)) == before.at["B03", "area"]

    save(draft.mask, SQUARE)
    seen = []

    def watched(work):
        return lambda jobs, **options: seen.extend(job.source for job in jobs) or work(jobs, **options)

    for name in ("outline_images", "measure_images"):
        monkeypatch.setattr(measuring, name, watched(getattr(measuring, name)))
    lab.run()
    assert seen == ["B03.png", "B03.png"]
    assert features(lab)["area"].dropna().to_dict() == before["area"].dropna().to_dict() | {"B03": 1600}
    assert list(lab.table("spheroid_masks")["model"]) == ["bundled", "corrected", "bundled", "bundled"]
    assert not write_drafts(lab.open(), "P1", ["B03.png"])[0].new
    assert lab.run() == set()

    (lab.inbox / "P1").rename(lab.inbox / "Monday")
    use_blind_model(lab)
    lab.run()
    assert features(lab)["area"].dropna().to_dict() == {"B03": 1600}

    shutil.rmtree(lab.path / "corrections")
    lab.run()
    assert features(lab).at["B03", "status"] == "not_outlined"


@pytest.mark.parametrize(
    ("saved", "status"),
    [
        ({"masks/{}.tif": SQUARE}, "ok"),
        ({"images/{}_cp_masks.png": SQUARE}, "ok"),
        ({"masks/{}.png": SQUARE[:100]}, "bad_mask"),
        ({"masks/{}.png": SQUARE, "masks/{}.tif": SQUARE}, "ambiguous_mask"),
    ],
)
def test_a_mask_saved_beside_the_draft_wins_and_a_wrong_one_spoils_only_its_image(lab, saved, status):
    lab.run()
    (draft,) = write_drafts(lab.open(), "P1", [str(lab.inbox / "P1" / "B03.png")])
    folder = draft.image.parents[1]
    for name, mask in saved.items():
        save(folder / name.format(draft.image.stem), mask)
    lab.run()
    assert list(features(lab)["status"]) == ["ok", status, "ok", "empty"]
    if status == "ok":
        assert features(lab).at["B03", "area"] == np.count_nonzero(find_examples(folder)[0].read()[1]) == 1600


def test_what_cannot_be_corrected_is_named_before_anything_is_written(lab):
    with pytest.raises(UsageError, match="has not been outlined yet"):
        write_drafts(lab.open(), "P1", ["B02.png"])
    lab.run()
    (lab.inbox / "P1" / "B03.png").unlink()
    save(lab.inbox / "P1" / "B04.png", SQUARE)
    for plate, file, message in [
        ("P2", "B02.png", "no plate of images called P2"),
        ("P1", "B09.png", "no outlined image B09.png"),
        ("P1", "B03.png", "no longer in"),
        ("P1", "B04.png", "has changed"),
    ]:
        with pytest.raises(UsageError, match=message):
            write_drafts(lab.open(), plate, ["B02.png", file])
    assert not (lab.path / "corrections").exists()


def test_an_erased_line_parts_two_cells():
    labels = np.pad(np.full((20, 20), 7, np.int32), 2)
    np.fill_diagonal(labels, 0)
    assert np.bincount(number_pieces(labels).ravel())[7:].tolist() == [190, 190]


def test_darkening_is_a_hit_and_exposure_is_not_and_archiving_keeps_it(tmp_path):
    lab = Lab(tmp_path, analysed=True)
    looks = {
        "DMSO": (Look(), 1),
        "darker": (Look(absorption=1.15), 1),
        "longer": (Look(), 1.6),
        "shorter": (Look(), 0.6),
    }
    images = {
        f"{row}0{column}": exposure * spheroid(60, 140, look, seed=[column, ord(row)])[0]
        for column, (look, exposure) in enumerate(looks.values(), start=2)
        for row in "BCDEFG"
    }
    add_plate(lab, images, np.repeat(list(looks), 6))
    lab.run()
    assert list(lab.sql("SELECT treatment FROM spheroid_hits WHERE hit")["treatment"]) == ["darker"]

    before = features(lab)
    shutil.rmtree(lab.inbox / "P1")
    put(lab.path / "study.toml", "[spheroid]\npixel_size_um = 2\n")
    lab.run()
    np.testing.assert_allclose(
        features(lab)[["diameter", "intensity_mean"]], before[["diameter", "intensity_mean"]] * [2, 1]
    )
