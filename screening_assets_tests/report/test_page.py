"""The report in a browser."""

import re
import shlex
import shutil
import subprocess
import tomllib
from io import StringIO
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from xml.etree import ElementTree

import pandas as pd
import pytest

from screening_assets.assays.registry import open_study
from screening_assets.report.blocks import plate_link, treatment_link
from screening_assets.report.page import write_report
from screening_assets_tests.report import browsers
from screening_assets_tests.report.drawn import CHINESE, MARKUP
from screening_assets_tests.studies import wait_until

SECOND_DAY = plate_link("spheroid", "day's 2").address
OFF_SCREEN = """[...document.querySelectorAll("body *")]
    .filter(each => !each.closest("svg *") && each.getBoundingClientRect().right > innerWidth + 1)
    .map(each => each.tagName + "." + each.className)"""


@pytest.fixture(
    scope="module",
    params=[("chromium", browsers.chromium), ("firefox-esr", browsers.firefox)],
    ids=["chromium", "firefox"],
)
def browser(request, program, tmp_path_factory, awkward_study):
    """Started after the study has run, as Playwright keeps an event loop going."""
    name, start = request.param
    with start(program(name), tmp_path_factory.mktemp("browser")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    """Fails the test on any message or error in the page, and on any request beyond it."""
    browser.troubles.clear()
    yield browser
    assert browser.texts(".fault") == []
    assert browser.troubles == []


@pytest.fixture
def report(awkward_study):
    return awkward_study.results / "report.html"


def names(tab):
    return tab.texts("#treatments th a")


def test_a_hit_leads_to_its_curve_images_and_wells_and_back(tab, report):
    tab.open(report).fill("#search", "etop")
    tab.click("#treatments a", "Etoposide")
    tab.wait_for("drug/etoposide")
    assert {"Typical images", "Its wells"} < set(tab.texts("figure h3"))
    assert {"Control", "Dose (µM)", "day 1", "day 2", "DMSO", "Etoposide 100 µM", "100 µm"} < set(tab.texts("svg text"))
    assert tab.texts("dt").count("EC50:") == 1

    tab.click(".links a", "day's 2")
    tab.wait_for(SECOND_DAY)
    tab.fill("figure select", "Solidity")
    wait_until(lambda: "Solidity" in tab.texts("svg text"))
    tab.run("history.go(-2)")
    assert names(tab.wait_for("")) == ["Etoposide"]


def test_search_knows_names_and_doses(tab, report):
    tab.open(report)
    for typed, expected, doses in [
        ("Etop", {"Etoposide"}, []),
        ("DHT", {"DHT"}, []),
        ("Etoposide 1 µM", {"Etoposide"}, ["At 1 µM"]),
        ("etoposide 100", {"Etoposide"}, ["At 100 µM"]),
        ("10 uM", {"Etoposide", MARKUP}, ["At 10 µM"] * 2),
        ("10 nM", {"Etoposide", CHINESE}, ["At 0.01 µM"] * 2),
        ("杉", {CHINESE}, []),
        ("DHT 10uM", set(), []),
    ]:
        tab.fill("#search", typed)
        assert (set(names(tab)), [text.partition(":")[0] for text in tab.texts("mark")]) == (expected, doses), typed
    tab.fill("#search", "day's")
    assert tab.texts("#found-plates a") == ["day's 2"]


def test_a_figure_is_saved_with_its_numbers(tab, report, awkward_study):
    tab.open(report, "drug/etoposide")
    assert "Dose (µM)" in "".join(ElementTree.fromstring(tab.save("svg")).itertext())
    saved = pd.read_csv(StringIO(tab.save("csv"))).query("part == 'replicate'")
    assert saved["treatment"].value_counts().to_dict() == {"Etoposide": 29, "DMSO": 6}
    areas = awkward_study.table("spheroid_features").query("status == 'ok' and treatment in ('DMSO', 'Etoposide')")
    assert sorted(saved["value"]) == pytest.approx(sorted(areas["area"]), rel=1e-3)


def test_the_printed_overview_has_every_number_and_tells_of_its_filter(tab, report, program):
    def printed():
        return subprocess.run(
            [program("pdftotext"), "-raw", "-", "-"], input=tab.pdf(), capture_output=True
        ).stdout.decode()

    def numbers(text):
        return re.findall(r"\d+(?:[.,]\d+)*", text)

    shown, paper = numbers(" ".join(tab.open(report).texts("#treatments tbody :is(th, td)"))), printed()
    assert len(shown) > 30
    assert [each for each in set(shown) if numbers(paper).count(each) < shown.count(each)] == []
    assert "Filtered" not in paper
    tab.click("#only-hits")
    assert "Filtered: 2 of 4 treatments (hits only)" in printed()


def test_nothing_lies_off_a_phones_screen(tab, report):
    tab.open(report, width=390)
    for address in ("", treatment_link(MARKUP).address, "drug/etoposide", SECOND_DAY, "plates", "methods"):
        tab.run(f"location.hash = '{address}'")
        assert tab.wait_for(address).run(OFF_SCREEN) == [], address


def test_users_text_stays_text(tab, report):
    tab.open(report).click("#treatments a", "onerror")
    tab.wait_for(treatment_link(MARKUP).address)
    assert tab.texts("#page h1") == [MARKUP]
    assert "P&1 <b>" in tab.texts("svg text")
    assert tab.run("[document.querySelectorAll('img[src=x], main script').length, document.title]") == [
        0,
        f"{MARKUP} · my study: screening report",
    ]
    assert f"'{MARKUP}" in set(pd.read_csv(StringIO(tab.save("csv")))["treatment"])


def test_what_should_shake_trust_comes_first(tab, report):
    (trust,) = tab.open(report).texts("#trust")
    assert trust.startswith("Some data are missing")
    assert [word for word in ("broken", "B02", "D03.png", "D09.png", "D10.png") if word not in trust] == []
    assert not any("simulated" in text for text in tab.texts(".banner"))


def test_ticked_images_give_lines_to_paste(tab, report):
    tab.open(report, SECOND_DAY)
    for well in ("B02", "C05"):
        tab.click(".tile b", well)
    files = ["masks/B02.png", "masks/C05.png"]
    assert tomllib.loads(*tab.texts("pre.exclude")) == {"exclude": [f"day's 2/{file}" for file in files]}
    assert shlex.split(*tab.texts("pre.correct")) == ["screening", "correct", ".", "day's 2", *files]


def test_overlays_are_linked_only_where_they_are(tab, report, tmp_path):
    links = "[...document.links].map(link => link.href).filter(href => !href.includes('#'))"
    at_home = tab.open(report, SECOND_DAY).run(links)
    assert len(at_home) == 24
    assert all(Path(url2pathname(urlparse(link).path)).is_file() for link in at_home)
    assert tab.open(Path(shutil.copy(report, tmp_path)), SECOND_DAY).run(links) == []
    assert len(tab.texts(".tile img")) == 24


def test_a_study_without_results_has_a_report(tab, study):
    assert tab.open(write_report(open_study(study.path))).texts("h1") == ["No treatment has been tested yet"]
    assert tab.open(study.path / "results/report.html", "drug/none").texts("h1") == ["This report has no such page"]


@pytest.mark.parametrize(
    ("assay", "wanted"),
    [
        ("spheroid", ["Representative", "Proportions", "UMAP", "Choice of clusters", "What sets"]),
        ("cell", ["Distance", "Anomalous", "Principal", "clustered", "Stability", "values changed", "Classifiers"]),
        ("afm", ["Hertz", "Maxwell", "U-matrix", "fans", "Treatment map", "Component planes", "by cluster"]),
    ],
)
def test_the_demo_has_each_papers_figures(tab, demo_study, assay, wanted):
    tab.open(demo_study / "results/report.html", f"assay/{assay}", width=390)
    assert "simulated" in tab.texts(".banner")[0]
    assert [title for title in wanted if title not in " ".join(tab.texts("h3"))] == []
    assert len(tab.texts(".drawing > :is(svg, canvas)")) == len(tab.texts("figure"))
    assert tab.run(OFF_SCREEN) == []
