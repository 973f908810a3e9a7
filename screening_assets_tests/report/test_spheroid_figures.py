import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from screening_assets import heteroid
from screening_assets.assays.spheroid import figures as spheroid
from screening_assets.assays.spheroid import proportion_figures as spheroid_proportions
from screening_assets.report.figures.conditions import MOST_SHOWN
from screening_assets.report.palette import Palette
from screening_assets.simulate import spheroid_truth as truth

BOX = {"box_top": 20, "box_left": 120, "box_bottom": 80, "box_right": 180}


def tables_of(conditions, overlay=None):
    items = truth.simulate_plates([conditions], rng=np.random.default_rng(0)).assign(**BOX)
    model = heteroid.fit_clusters(items, repeats=2)
    assigned = items.join(heteroid.assign_clusters(items, model)[["cluster", "subcluster"]])
    return {
        "features": items,
        "masks": items[["plate", "source"]].assign(width=200, overlay=overlay),
        "cluster_model": model.clusters,
        "cluster_members": model.members,
        "cluster_scaling": model.scaling,
        "cluster_search": model.search,
        "cluster_counts": heteroid.count_clusters(assigned, model.clusters),
        "embedding": heteroid.embed(model),
    }


def draw(tables):
    return {panel.title: panel for panel in spheroid.panels(tables.__getitem__, Palette.of(tables["features"]))}


def test_every_figure_is_drawn_at_both_levels_whatever_the_treatments_are_called(tmp_path):
    half_size = np.zeros((50, 100, 3), np.uint8)
    half_size[10:40, 60:90] = 255, 0, 255
    Image.fromarray(half_size).save(tmp_path / "overlay.png")
    drug = truth.PAPER_CONDITIONS[1]._replace(treatment=r"_$\bad{$ 薬")
    panels = draw(tables_of([truth.CONTROL, drug], str(tmp_path / "overlay.png")))

    names = ["UMAP", "Choice of clusters", "Representative spheroids", "What sets the clusters apart", "Proportions"]
    assert list(panels) == [f"{name}: {level} spheroids" for level in ("all", "non-circular") for name in names]
    sheet = np.asarray(Image.open(io.BytesIO(panels["Representative spheroids: non-circular spheroids"].png)))
    assert (sheet[:150, 100:250] == (255, 0, 255)).all(axis=2).mean() == pytest.approx(1 / 1.15**2, abs=0.2)


def test_a_tiny_study_gets_the_reason_for_its_one_cluster():
    (panel,) = draw(tables_of([truth.CONTROL._replace(n=6, shares=(1, 0, 0, 0))])).values()
    assert "too few" in panel.caption


def test_a_large_screen_shows_its_controls_and_its_most_changed_conditions(monkeypatch):
    inert = [truth.CONTROL._replace(treatment=f"inert {i}", dose=1, n=12) for i in range(340)]
    items = truth.plan_plate(
        [truth.CONTROL, *inert, truth.PAPER_CONDITIONS[1]], plate="P", rng=np.random.default_rng(0)
    )
    clusters = pd.DataFrame({"level": 1, "cluster": [1, 2]})
    counts = heteroid.count_clusters(items.assign(cluster=1 + (items["type"] != "round")), clusters)
    monkeypatch.setattr(spheroid_proportions, "proportions", lambda rows, *_, **__: set(rows["treatment"]))
    (shown,) = spheroid_proportions.proportion_panels(counts, Palette(), level=1)
    assert {"DMSO", "PF573228"} <= shown
    assert len(shown) <= MOST_SHOWN + 1
