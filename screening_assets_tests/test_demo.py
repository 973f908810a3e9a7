"""The demo, from instrument files to the lineage page."""

import shutil

from playwright.sync_api import sync_playwright

from screening_assets import Study
from screening_assets.defs.graph import asset_graph
from screening_assets_tests.serving import served

STATS = "{ assetNodes { assetKey { path } partitionStats { numPartitions numMaterialized numFailed } } }"
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def test_the_demo_finds_the_planted_drugs_and_not_the_inert_ones(demo_study):
    study, printed = Study.open(demo_study), (demo_study.parent / "demo.stdout").read_text(encoding="utf-8")
    for assay, active, inert in (
        ("spheroid", {"Etoposide"}, set()),
        ("cell", {"DHT", "Pioglitazone"}, {"Inert drug"}),
        ("afm", {"Estrogen", "Resveratrol"}, {"Tamoxifen"}),
    ):
        hits = set(study.sql(f"SELECT treatment FROM {assay}_hits WHERE hit")["treatment"])
        assert active <= hits
        assert not inert & hits
        assert all(name in printed for name in active)
    assert printed.rstrip().endswith("report.html")
    assert study.status().assets[["due", "failed", "blocked"]].to_numpy().sum() == 0


def test_the_lineage_page_shows_every_asset_with_filled_partitions(demo_study, tmp_path, program):
    copy = shutil.copytree(demo_study, tmp_path / "demo")
    with served(copy) as server, sync_playwright() as playwright:
        counts = [node["partitionStats"] for node in server.graphql(STATS)["assetNodes"] if node["partitionStats"]]
        assert len(counts) == sum(recipe.scope != "study" for recipe in asset_graph().order)
        assert all(count["numMaterialized"] == count["numPartitions"] > 0 for count in counts)

        browser = playwright.chromium.launch(executable_path=program("chromium"), args=BROWSER_FLAGS)
        page, errors = browser.new_page(viewport={"width": 2600, "height": 1000}), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.fulfill(body=""))
        for assay in ("spheroid", "cell", "afm"):
            page.goto(f"{server.url}/asset-groups/{assay}", timeout=120_000)
            for recipe in asset_graph().order:
                if recipe.assay == assay:
                    page.get_by_text(recipe.name, exact=True).first.wait_for(state="attached", timeout=120_000)
        page.screenshot(path=tmp_path / "lineage.png")
        browser.close()
    assert errors == []
