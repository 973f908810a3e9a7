import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import matplotlib
import numpy as np
import pandas as pd
import pytest

from screening_assets import Study
from screening_assets.assays.registry import open_study
from screening_assets.assays.spheroid import figures as spheroid
from screening_assets.report import section
from screening_assets.report.page import write_report
from screening_assets_tests.studies import add_plate, configure, write_image

SCRIPT = "<script>document.title='ran'</script><img src=x onerror=alert(1)>"
FIGURES = {
    "spheroid": ["Dose-response", "UMAP", "Choice of clusters", "Representative", "Proportions"],
    "cell": ["Distance", "Principal components", "Classifier", "Plate "],
    "afm": ["U-matrix", "Component planes"],
}


@pytest.fixture(scope="module")
def browser(program, awkward_study):
    """Started after the study has run, as Playwright keeps an event loop going."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_report(browser):
    """Opens a study's report, and fails the test on any error in the page or request beyond it."""
    page, troubles = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("request", lambda request: request.url.endswith("/report.html") or troubles.append(request.url))

    def go(folder):
        page.goto((folder / "results" / "report.html").as_uri())
        return page

    yield go
    page.close()
    assert not troubles


@pytest.fixture(scope="module")
def awkward_study(tmp_path_factory):
    """Markup for a drug's name, a misshapen spheroid, an unreadable mask, and a plate that fails."""
    study = Study.init(tmp_path_factory.mktemp("report") / "study")
    plate = add_plate(study, "P&1 <b>", [SCRIPT, "inert 1", "inert 2"])
    write_image(plate / "masks" / "C04.png", 9, np.random.default_rng(0), as_mask=True)
    (plate / "masks" / "D05.png").write_bytes(b"not an image")
    (add_plate(study, "broken", ["drug"]) / "platemap.csv").write_text("well,treatment\nB02,DMSO\nB02,drug\n")
    configure(study, "seed = 42\n")
    study.run()
    return study.path


def column(page, heading):
    at = page.locator("#hit-table th").all_text_contents().index(heading) + 1
    return page.locator(f"#hit-table tbody tr:not([hidden]) td:nth-child({at})").all_text_contents()


def test_the_demos_report_has_every_figure_and_needs_nothing_else(demo_study, open_report):
    page = open_report(demo_study)
    assert "simulated" in page.locator(".banner").inner_text()
    assert page.locator("main > section").evaluate_all("all => all.map(each => each.id)") == [
        *("hits", "left-out", "spheroid", "cell", "afm", "look-up", "methods")
    ]
    for assay, wanted in FIGURES.items():
        titles = " ".join(page.locator(f"#{assay} h4").all_text_contents())
        assert [title for title in wanted if title not in titles] == []
    assert min(page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")) > 100
    hits = pd.concat([Study.open(demo_study).table(f"{assay}_hits")["hit"].astype("boolean") for assay in FIGURES])
    assert (len(column(page, "Hit")), column(page, "Hit").count("hit")) == (len(hits), hits.sum())


def test_the_hit_table_sorts_by_value_and_filters(demo_study, open_report):
    page = open_report(demo_study)
    for descending in (False, True):
        page.locator("#hit-table th").get_by_text("p", exact=True).click()
        values = [float(text) for text in column(page, "p") if text]
        assert values == sorted(values, reverse=descending)
    page.check("#only-hits")
    assert set(column(page, "Hit")) == {"hit"}
    page.fill("#filter", "AFM resver")
    assert set(column(page, "Treatment")) == {"Resveratrol"}


def test_users_text_stays_text(awkward_study, open_report):
    page = open_report(awkward_study)
    page.locator("#hit-table a", has_text="onerror").click()
    assert SCRIPT in page.locator("#found h3").first.inner_text()
    assert page.locator("#found figure img").count() == 1
    assert page.title() == "study: screening report"
    assert (page.locator("script").count(), page.locator("img[src=x], td b").count()) == (2, 0)


def test_what_was_left_out_is_named_and_real_data_are_not_called_simulated(awkward_study, open_report):
    page = open_report(awkward_study)
    left_out = page.locator("#left-out").inner_text()
    assert all(word in left_out for word in ("broken", "B02", "unreadable", "D05.png"))
    assert page.locator(".banner").count() == 0
    assert "seed = 42" in page.locator("#methods").inner_text()
    assert f"numpy {np.__version__}" in page.locator("#methods").inner_text()


def test_an_outlier_leads_to_its_file_and_its_plate(awkward_study, open_report):
    page = open_report(awkward_study)
    first = page.locator(".outliers .card").first
    assert "masks/C04.png" in first.inner_text()
    first.get_by_role("link").first.click()
    assert page.locator("#found table").count() == 3
    assert page.locator("#found tr", has_text="D05.png").inner_text().split()[-1] == "unreadable"


def test_the_demos_outliers_and_files_lead_to_their_overlays(demo_study, open_report):
    page = open_report(demo_study)
    assert page.locator("#cell .outliers img").count() > 0
    page.locator("#cell .outliers a").first.click()
    links = page.locator("a[href^='./']").evaluate_all("all => all.map(link => link.href)")
    assert len(links) > 20
    assert all(Path(url2pathname(urlparse(link).path)).is_file() for link in links)


def test_an_unchanged_assay_is_not_drawn_again_and_a_broken_figure_loses_no_hits(awkward_study, tmp_path, monkeypatch):
    study = open_study(shutil.copytree(awkward_study, tmp_path / "study"))
    before = write_report(study).read_text("utf-8")
    monkeypatch.setattr(spheroid, "panels", lambda table, palette: 1 / 0)
    with monkeypatch.context() as patch:
        patch.setattr(section, "build_section", None)
        assert write_report(study).read_text("utf-8") == before
    next(study.store.root.glob("spheroid/hits/*.parquet")).touch()
    after = write_report(study).read_text("utf-8")
    assert "Some figures are missing" in after
    assert after.count('class="hit"') == before.count('class="hit"') == 1


def test_a_study_without_results_has_a_report(study, open_report):
    write_report(open_study(study.path))
    assert "No condition has been tested" in open_report(study.path).locator("#hits").inner_text()


def test_the_users_own_matplotlib_settings_neither_change_nor_matter(study):
    add_plate(study, "P1", ["a"])
    study.run()
    expected = (study.path / "results/report.html").read_bytes()
    assert matplotlib.rcParams["axes.spines.top"]
    (study.path / "results/.report.spheroid.json").unlink()
    with matplotlib.rc_context({"figure.facecolor": "black", "font.size": 30}):
        assert write_report(open_study(study.path)).read_bytes() == expected
        assert matplotlib.rcParams["font.size"] == 30
