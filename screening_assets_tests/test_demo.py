"""The demo, from instrument files to the lineage page."""

import shutil

import pandas as pd
from playwright.sync_api import sync_playwright

from screening_assets import Study
from screening_assets.assays.registry import catalog
from screening_assets.planning.graph import asset_graph
from screening_assets_tests.serving import served

STATS = "{ assetNodes { assetKey { path } partitionStats { numPartitions numMaterialized numFailed } } }"
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def test_the_demo_finds_the_planted_drugs_and_not_the_inert_ones(demo_study):
    study, printed = Study.open(demo_study), (demo_study.parent / "demo.stdout").read_text(encoding="utf-8")
    for assay, active, inert in (
        ("spheroid", {"Etoposide"}, set()),
        ("cell", {"DHT", "Pioglitazone"}, {"Inert drug"}),
        ("afm", {"Estrogen", "Resveratrol"}, {"Tamoxifen"}),
        ("well", {"Etoposide", "Berzosertib"}, {"Inert drug"}),
    ):
        hits = set(study.sql(f"SELECT treatment FROM {assay}_hits WHERE hit")["treatment"])
        assert active <= hits
        assert not inert & hits
        assert all(name in printed for name in active)
    # Pioglitazone undoes DHT, in wells that hold both.
    assert not study.table("cell_treatments")["summary"].str.contains("most like").any()
    assert printed.rstrip().endswith("report.html")
    assert study.status().assets[["due", "failed", "blocked"]].to_numpy().sum() == 0


def test_the_lineage_page_shows_every_asset_with_filled_partitions(demo_study, tmp_path, program):
    copy = shutil.copytree(demo_study, tmp_path / "demo")
    with served(copy) as server, sync_playwright() as playwright:
        counts = [node["partitionStats"] for node in server.graphql(STATS)["assetNodes"] if node["partitionStats"]]
        assert len(counts) == sum(recipe.scope != "study" for recipe in asset_graph(catalog()).order)
        assert all(count["numMaterialized"] == count["numPartitions"] > 0 for count in counts)

        browser = playwright.chromium.launch(executable_path=program("chromium"), args=BROWSER_FLAGS)
        page, errors = browser.new_page(viewport={"width": 3600, "height": 3000}), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        for assay in catalog().assays:
            page.goto(f"{server.url}/locations/screening_assets/asset-groups/{assay}/lineage", timeout=120_000)
            for recipe in asset_graph(catalog()).order:
                if recipe.assay == assay:
                    page.get_by_text(recipe.name, exact=True).first.wait_for(state="attached", timeout=120_000)
            n = len(asset_graph(catalog()).by_path[f"{assay}/quality"].checks)
            page.get_by_text(f"{n} / {n} Passed").first.wait_for(state="attached", timeout=120_000)
            page.screenshot(path=tmp_path / f"{assay}.png")
        browser.close()
    assert errors == []


def test_a_library_screen_gives_a_report_that_can_be_mailed(study, real_data):
    cells = pd.read_parquet(real_data / "cell/sirna_screen/cells.parquet")
    for plate, rows in cells.groupby("plate", observed=True):
        (folder := study.path / f"inbox/cell/{plate}").mkdir()
        rows.to_parquet(folder / "features.parquet")
        shutil.copy(real_data / "cell/sirna_screen/platemap.csv", folder)
    assert study.run().ok
    called = study.table("cell_hits").set_index("treatment")["hit"]
    assert called[["LMNA", "LMNB1", "SYNE2", "killer"]].all()
    assert list(called[called.index.str.contains("siNEG")]) == [False, False]
    assert called.mean() < 0.15
    assert (study.path / "results/report.html").stat().st_size < 20e6
