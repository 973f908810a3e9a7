import numpy as np
import pandas as pd

from screening_assets import heteroid
from screening_assets.assays.spheroid import figures
from screening_assets.assays.spheroid.cluster_names import cluster_names
from screening_assets.assays.spheroid.proportion_figures import proportions
from screening_assets.report.figures.conditions import MOST_SHOWN
from screening_assets.report.palette import Palette
from screening_assets.simulate import spheroid_truth as truth
from screening_assets_tests.report.drawn import draw_all


def test_clusters_are_named_by_what_they_look_like():
    looks = [
        (1, 1, 0.97, 0.98, 1, 1.1, 100, "1: round"),
        (1, 2, 0.97, 0.98, 5, 1.1, 20, "2: round, in pieces"),
        (1, 3, 0.75, 0.97, 1, 2.2, 100, "3: elongated"),
        (2, 1, 0.50, 0.78, 1, 1.2, 50, "N1: ragged, small"),
        (2, 2, 0.50, 0.78, 1, 1.2, 150, "N2: ragged, large"),
        (2, 3, *[np.nan] * 5, "N3"),
    ]
    rows = pd.DataFrame(
        looks, columns=["level", "cluster", "circularity", "solidity", "n_colonies", "aspect_ratio", "area", "name"]
    )
    assert list(cluster_names(rows.iloc[:, :5], rows).values()) == list(rows["name"])


def test_a_tiny_study_gets_the_reason_for_its_one_cluster():
    items = truth.simulate_plates([[truth.CONTROL._replace(n=6, shares=(1, 0, 0, 0))]], rng=np.random.default_rng(0))
    model = heteroid.fit_clusters(items, repeats=2)
    figure = figures.silhouettes(model.search, model.members, model.clusters, level=1)
    assert "too few" in figure.caption
    assert figure.png


def test_a_large_screen_shows_its_controls_and_its_most_changed_conditions():
    inert = [truth.CONTROL._replace(treatment=f"inert {i}", dose=1, n=12) for i in range(340)]
    items = truth.plan_plate(
        [truth.CONTROL, *inert, truth.PAPER_CONDITIONS[1]], plate="P", rng=np.random.default_rng(0)
    )
    clusters = pd.DataFrame({"level": 1, "cluster": [1, 2]})
    counts = heteroid.count_clusters(items.assign(cluster=1 + (items["type"] != "round")), clusters)
    (figure,) = proportions(counts, {(1, 1): "1: round", (1, 2): "2: other"}, Palette(), level=1)
    assert {"DMSO", "PF573228"} <= {text.split()[0] for text in draw_all([figure])[figure.title]}
    assert figure.numbers["condition"].nunique() <= MOST_SHOWN + 1
