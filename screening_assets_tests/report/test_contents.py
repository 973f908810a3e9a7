"""What the pages hold, for studies of several shapes."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from screening_assets.assays.spheroid import figures as spheroid
from screening_assets.errors import UsageError
from screening_assets.report import export, pictures, results, thumbnails, treatment_pages
from screening_assets.report.blocks import Fault, Page, ThumbnailSheet, Variants, plate_link, treatment_link
from screening_assets.report.contents import Contents
from screening_assets.report.page import write_report
from screening_assets_tests.report.conftest import area_left
from screening_assets_tests.report.drawn import CHINESE, MARKUP, draw_all, pages_of, pixels, texts, titled
from screening_assets_tests.studies import add_plate, write_image, write_map, write_plate
from screening_assets_tests.study.lab import Lab, put


@pytest.fixture(scope="module")
def pages(awkward_study):
    return pages_of(awkward_study.open())


def first_figure(page):
    return next(iter(titled(page.blocks).values()))


def add_table(lab, plate, rows):
    (lab.inbox / plate).mkdir()
    pd.DataFrame(rows).to_csv(lab.inbox / plate / "features.csv", index=False)


def test_the_curve_and_its_points_are_in_percent_of_control(pages):
    numbers = first_figure(pages["drug/etoposide"]).numbers
    for part, tolerance in (("fit", 5), ("mean", 10), ("replicate", 20)):
        rows = numbers[numbers["part"] == part]
        assert rows["percent_of_control"].tolist() == pytest.approx(
            (100 * area_left(rows["dose"].fillna(0))).tolist(), abs=tolerance
        )
    assert set(numbers["experiment"].dropna()) == {"day 1", "day 2"}


def test_images_share_one_scale_which_the_bar_gives(pages, awkward_study):
    figure = titled(pages["drug/etoposide"].blocks)["Typical images"]
    assert [row["label"] for row in figure.rows][::5] == ["DMSO", "Etoposide 100 µM"]
    picture, _, bar, label = (layer["mark"] for layer in figure.spec["spec"]["layer"][:4])
    side_um = float(label["text"].removesuffix(" µm")) * picture["width"] / (bar["x2"] - bar["x"])
    areas = awkward_study.table("spheroid_features").set_index(["plate", "file"])["area"]
    for row in figure.rows:
        inside = (pixels(row["_image"]).max(axis=2) > 127).mean()
        assert inside * side_um**2 == pytest.approx(areas[row["plate"], row["file"]], rel=0.1)


def test_a_heat_map_shows_each_well_where_it_is(pages, awkward_study):
    (maps,) = (each for each in pages[plate_link("spheroid", "P&1 <b>").address].blocks if isinstance(each, Variants))
    measured = awkward_study.sql("SELECT perimeter FROM spheroid_features WHERE plate LIKE 'P&%' AND well = 'C10'")
    at = [(row["_row"], row["_column"]) for row in maps.figure.rows].index(("C", 10))
    assert maps.values["Perimeter (µm)"][at] == pytest.approx(measured["perimeter"].item(), rel=1e-4)
    assert "Area (µm²)" in texts(maps.figure)


def test_an_outlier_comes_with_the_line_that_withdraws_it(pages):
    table = titled(pages["assay/spheroid"].blocks)["Least like the rest of their condition"]
    assert table.rows[0][-1] == '`exclude = ["P&1 <b>/masks/C10.png#1"]`'


def test_any_name_is_drawn_as_text_and_no_axis_is_a_column_name(pages):
    for name in (MARKUP, CHINESE):
        drawn = draw_all([*titled(pages[treatment_link(name).address].blocks).values()][-6:])
        assert any(name[:8] in text for text in drawn["Typical images"])
    assert [title for page in pages.values() for title in titled(page.blocks) if "_" in title] == []


def test_only_images_are_capped_hits_come_first_and_the_report_says_so(awkward_study, monkeypatch):
    monkeypatch.setattr(treatment_pages, "IMAGE_BYTES", 1)
    monkeypatch.setattr(thumbnails, "IMAGE_BYTES", 1)
    pages = pages_of(awkward_study.open())
    drugs = {page.title: " ".join(titled(page.blocks)) for page in pages.values() if page.kind == "Treatment"}
    assert [name for name, titles in drugs.items() if "Typical images" in titles] in (["Etoposide"], [MARKUP])
    assert all("esponse: " in titles and "Its wells" in titles for titles in drugs.values())
    images = [
        each for page in pages.values() for b in page.blocks if isinstance(b, ThumbnailSheet) for each in b.images
    ]
    assert (len(images), {image["condition"][:3] for image in images if image["image"]}) == (
        51,
        {"DMS", "Eto", MARKUP[:3]},
    )
    assert "the images of 3 treatments and 19 thumbnails" in pages["plates"].blocks[0].rows[-1][2]


def test_a_broken_figure_costs_nothing_else_and_is_announced(awkward_study, monkeypatch):
    monkeypatch.setattr(spheroid, "profiles", lambda *_, **__: 1 / 0)
    monkeypatch.setattr(spheroid, "representatives", lambda *_, **__: 1 / 0)
    contents = Contents(awkward_study.open())
    (page,) = (page for page in contents.pages() if page.address == "assay/spheroid")
    assert any(isinstance(block, Fault) for block in page.blocks)
    assert "Outliers" in titled(page.blocks)
    assert "ZeroDivisionError" in contents.concerns[-1].what


def test_the_dagster_pictures_are_the_reports_figures(awkward_study):
    changes, fits, responses, replicates = (
        awkward_study.table(f"spheroid_{name}") for name in ("changes", "dose_response", "responses", "replicates")
    )
    own = [rows[rows["treatment"] == "Etoposide"] for rows in (changes, fits)]
    assert pictures.treatment_picture(*own, responses).startswith(b"\x89PNG")
    assert pictures.plate_picture(replicates[replicates["plate"] == "day's 2"]).startswith(b"\x89PNG")
    assert pictures.treatment_picture(changes[:0], fits[:0], responses) is None
    assert pictures.plate_picture(replicates.assign(replicate="dish")) is None


def test_figures_are_exported_in_three_formats_with_their_numbers(awkward_study, pages, tmp_path, monkeypatch):
    figure = first_figure(pages["drug/etoposide"])
    monkeypatch.setattr(
        Contents, "pages", lambda *_, **__: [Page("drug/etoposide", "", "", pages["drug/etoposide"].blocks[:3])]
    )
    svg, pdf, png, csv = export.export_figures(awkward_study.open(), tmp_path)
    assert svg.relative_to(tmp_path).as_posix().startswith("drug/etoposide/01-dose-response")
    assert ("Dose (µM)" in svg.read_text("utf-8"), pdf.read_bytes()[:4]) == (True, b"%PDF")
    with Image.open(png) as picture:
        assert picture.info["dpi"][0] == pytest.approx(300, abs=0.1)
    assert pd.read_csv(csv)["percent_of_control"].tolist() == pytest.approx(figure.numbers["percent_of_control"])
    svg.write_text("retouched")
    with pytest.raises(UsageError, match="Nothing was replaced"):
        export.export_figures(awkward_study.open(), tmp_path)


@pytest.mark.parametrize("untimed_plate", [False, True])
def test_a_time_course_without_doses_is_drawn_also_beside_an_untimed_plate(tmp_path, untimed_plate):
    lab, rng = Lab(tmp_path / "study", analysed=True), np.random.default_rng(0)
    put(lab.path / "study.toml", "[spheroid]\nrepeats = 2\n")

    def rows(time_h):
        return [
            {
                "well": f"{row}{column:02}",
                "treatment": drug,
                "area": 1e4 * rate ** ((time_h or 0) / 24) * rng.normal(1, 0.03),
            }
            | {"circularity": rng.normal(0.9, 0.01), **({} if time_h is None else {"time_h": time_h})}
            for column, (drug, rate) in enumerate([("DMSO", 2), ("knock-out", 1.2)], 2)
            for row in "BCDE"
        ]

    add_table(lab, "timed", [row for time_h in (0, 24, 48) for row in rows(time_h)])
    if untimed_plate:
        add_table(lab, "untimed", rows(None))
    lab.run()
    pages = pages_of(lab.open())
    blocks = titled(pages["drug/knock-out"].blocks)
    assert {"Control", "Treated", "Time (h)"} < set(draw_all(blocks.values())["Growth: area"])
    last = blocks["Growth: area"].numbers.query("time_h == 48").set_index("dose")["mean"]
    assert last.to_dict() == pytest.approx({"Control": 4, "Treated": 1.44}, rel=0.06)
    assert all(texts(first_figure(page)) for address, page in pages.items() if address.startswith("plate/"))
    assert write_report(lab.open()).exists()


def test_a_library_has_a_volcano_plot_that_starts_at_zero(tmp_path):
    lab, rng = Lab(tmp_path / "study", assays=("well",), analysed=True), np.random.default_rng(0)
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 9)]
    for plate in ("P1", "P2"):
        drugs = rng.permutation(["DMSO"] * 4 + ["killer", *(f"drug {number}" for number in range(59))])
        signal = np.where(drugs == "killer", 200, 1000) * rng.normal(1, 0.03, len(wells))
        add_table(lab, plate, {"well": wells, "treatment": drugs, "signal": signal})
    lab.run()
    pages = pages_of(lab.open())
    volcano = first_figure(pages[""])
    assert "killer" in texts(volcano)
    assert volcano.spec["layer"][1]["encoding"]["y"]["scale"]["domainMin"] == 0
    assert volcano.numbers.set_index("treatment").loc["killer", "change_percent"] == pytest.approx(-80, abs=3)
    assert sum("Response: signal" in titled(page.blocks) for page in pages.values()) == 60


def test_when_the_only_plate_fails_the_headline_says_so(tmp_path):
    lab = Lab(tmp_path / "study", analysed=True)
    write_image(lab.inbox / "P1" / "masks" / "B02.png", 30, np.random.default_rng(0), as_mask=True)
    write_map(lab.inbox / "P1" / "platemap.csv", [("B02", "DMSO"), ("B02", "drug")])
    lab.run(failing=True)
    html = write_report(lab.open()).read_text("utf-8")
    assert ("Some data are missing" in html, "Every check passed" in html) == (True, False)


def test_a_blurred_control_is_said_to_be_in_use_with_the_line_that_withdraws_it(tmp_path):
    lab = Lab(tmp_path / "study", analysed=True)
    plate = add_plate(lab, "P1", ["a", "b"], entry="images")
    write_plate(plate, ["a", "b"], entry="masks")
    cv2.imwrite(plate / "B02.png", cv2.GaussianBlur(cv2.imread(plate / "B02.png"), (0, 0), 5))
    lab.run()
    (remedy,) = (concern.remedy for concern in Contents(lab.open()).concerns if "focus" in concern.what)
    assert remedy.startswith("1 blurred image in use, among them 1 of the controls")
    assert 'exclude = ["P1/B02.png"]' in remedy


def test_cells_on_the_border_are_no_concern_and_a_plate_without_controls_is_still_drawn(tmp_path):
    lab, mask = Lab(tmp_path / "study", assays=("cell",), analysed=True), np.zeros((120, 120), np.uint8)
    for number, x in enumerate((0, 30, 60, 90), 1):
        cv2.circle(mask, (x, 60), 10 + number, number, -1)
    put(lab.inbox / "P1" / "masks" / "B02.png", cv2.imencode(".png", mask)[1].tobytes())
    image = np.random.default_rng(0).normal(120, 9, mask.shape) - 60 * (mask > 0)
    put(lab.inbox / "P1" / "B02.png", cv2.imencode(".png", image.astype(np.uint8))[1].tobytes())
    write_map(lab.inbox / "P1" / "platemap.csv", [("B02", "alone")])
    lab.run()
    pages = pages_of(lab.open())
    assert (
        "3 cells measured. Set aside, as is usual: 1 cut by the image's edge." in pages["plate/cell/P1"].blocks[1].parts
    )
    assert not any("border" in concern.what for concern in Contents(lab.open()).concerns)
    assert "Cell count" in texts(first_figure(pages["drug/alone"]))


def test_an_assay_needs_no_figures_module(awkward_study, monkeypatch):
    monkeypatch.setattr(results, "find_spec", lambda name: None)
    pages = pages_of(awkward_study.open())
    assert {"Dose-response: area", "Typical images", "Changes"} < set(titled(pages["drug/etoposide"].blocks))
    assert "Kinds of shape" not in titled(pages["drug/etoposide"].blocks)


def test_plates_that_were_scanned_minutes_apart_have_their_images_shown_together(tmp_path):
    lab = Lab(tmp_path / "study", analysed=True)
    for seed, time_h in enumerate((47.8, 48.3)):
        path = add_plate(lab, f"P{seed}", ["a"], seed=seed) / "platemap.csv"
        pd.read_csv(path).assign(time_h=time_h).to_csv(path, index=False)
    lab.run()
    labels = [row["label"] for row in titled(pages_of(lab.open())["drug/a"].blocks)["Typical images"].rows]
    assert [label.split(",")[0] for label in labels] == ["DMSO"] * 3 + ["a 10 µM"] * 3
