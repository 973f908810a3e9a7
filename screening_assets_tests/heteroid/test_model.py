from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

from benchmarks import spheroid_accuracy as accuracy
from screening_assets import heteroid
from screening_assets.errors import UsageError
from screening_assets.heteroid.features import SIZES
from screening_assets.morphology.spheroids import FEATURES
from screening_assets.simulate import spheroid_truth as truth

MIXED = truth.Condition("drug", 1, 120, (0.25, 0.25, 0.25, 0.25))


def plate(*conditions, name="new", seed=1):
    return truth.simulate_plates([conditions], rng=np.random.default_rng(seed)).assign(plate=name)


def true_clusters(items):
    return items["type"].map({"round": 1, "fragmented": 2, "elongated": 3, "dispersed": 4})


def at_level(table, level):
    return table[table["level"] == level]


@pytest.fixture(scope="module")
def items():
    return truth.simulate_plates(accuracy.PAPER_PLATES, rng=np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(items):
    return heteroid.fit_clusters(items, repeats=5)


@pytest.mark.parametrize(("masks", "repeats"), [(False, 100), (True, 10)])
def test_four_planted_types_of_unequal_size_are_recovered(masks, repeats):
    found = accuracy.recovery(0, masks=masks, repeats=repeats)
    assert found["clusters"] == 4
    assert found["ari"] >= 0.9
    assert found["consistency"] >= 0.96
    assert found["coverage"] >= 0.85


@pytest.mark.parametrize("seed", range(12))
def test_one_population_is_one_cluster(seed):
    assert accuracy.clusters_in_one_population(seed, repeats=3) == 1


def test_a_stray_second_colony_does_not_split_one_population():
    rng = np.random.default_rng(0)
    spheroids = plate(accuracy.ROUND._replace(n=400)).assign(n_colonies=1.0 + rng.poisson(0.15, 400))
    (cluster,) = heteroid.fit_clusters(spheroids, repeats=3).clusters.itertuples()
    assert cluster.reason.startswith("One cluster")


@pytest.mark.parametrize("ordered", [True, False])
def test_a_continuum_is_graded_only_if_conditions_differ_along_it(ordered):
    spheroids = plate(*(accuracy.ROUND._replace(treatment=name, n=150) for name in "ab")).drop(columns=list(FEATURES))
    circularity = np.random.default_rng(0).normal(0.8, 0.04, 300)
    spheroids["circularity"] = np.sort(circularity) if ordered else circularity
    clusters = at_level(heteroid.fit_clusters(spheroids, repeats=3).clusters, 1)
    assert (len(clusters) > 1) == ordered
    assert ("grades" if ordered else "one population") in clusters["reason"].iloc[0]


def test_overlapping_clusters_are_less_consistent_than_separate_ones(model):
    spheroids = plate(*(accuracy.ROUND._replace(treatment=name, n=100) for name in "ab"))
    spheroids = spheroids.sort_values("eccentricity").assign(treatment=["a"] * 100 + ["b"] * 100)
    graded = heteroid.fit_clusters(spheroids.drop(columns=["extent", "solidity", "circularity"]), repeats=20)
    assert 0.4 < graded.members["consistency"].mean() < 0.96 < model.members["consistency"].mean()


def test_clusters_are_numbered_from_the_roundest_and_only_noncircular_ones_are_split(items, model):
    assigned = heteroid.assign_clusters(items, model)
    assert assigned["cluster"].tolist() == true_clusters(items).tolist()
    assert at_level(model.clusters, 1)["noncircular"].tolist() == [False, False, True, True]
    assert assigned["subcluster"].notna().tolist() == (assigned["cluster"] > 2).tolist()


def test_level_two_finds_what_roundness_cannot_see():
    spheroids = plate(truth.CONTROL, MIXED._replace(shares=(0, 1, 0, 0)), MIXED._replace(shares=(0, 1, 0, 0), area=0.2))
    found = accuracy.clustered(spheroids, heteroid.fit_clusters(spheroids, repeats=3)).query("role == 'sample'")
    assert found["cluster"].nunique() == 1
    assert adjusted_rand_score(found["area_factor"] < 1, found["subcluster"]) > 0.95


def test_the_noncircular_clusters_can_be_named(items):
    members = heteroid.fit_clusters(items, noncircular=[2], repeats=1).members
    assert len(at_level(members, 2)) == (items["type"] == "fragmented").sum()
    with pytest.raises(UsageError, match="names cluster 7, but the study has clusters 1 to 4"):
        heteroid.fit_clusters(items, noncircular=[7], repeats=1)


def test_the_published_resolution_can_be_fixed(items):
    assert set(heteroid.fit_clusters(items, resolution=1, repeats=1).search["resolution"]) == {1}


def test_the_order_of_rows_does_not_matter(items, model):
    shuffled = heteroid.fit_clusters(items.sample(frac=1, random_state=0), repeats=5)
    for field in fields(model):
        pd.testing.assert_frame_equal(getattr(shuffled, field.name), getattr(model, field.name))


def test_a_large_study_is_fitted_on_a_sample_and_the_rest_assigned():
    spheroids = plate(truth.CONTROL._replace(n=5000))
    model = heteroid.fit_clusters(spheroids, repeats=2)
    assert len(at_level(model.members, 1)) == 1000
    assert (heteroid.assign_clusters(spheroids, model)["cluster"] == true_clusters(spheroids)).mean() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_plate_with_one_drug_and_few_controls_keeps_its_effect(seed):
    assert accuracy.one_drug_plate(seed, repeats=2) < 0.03


def test_a_few_unlucky_controls_do_not_move_their_plate(model):
    spheroids = plate(truth.CONTROL._replace(n=3, shares=(0, 1, 0, 0)), MIXED)
    assert (heteroid.assign_clusters(spheroids, model)["cluster"] == true_clusters(spheroids)).mean() > 0.97


def test_a_real_plate_offset_is_removed_with_controls_of_the_same_group_only(model):
    spheroids = plate(truth.CONTROL._replace(n=40), MIXED)
    shifted = spheroids.assign(circularity=spheroids["circularity"] - 0.4, solidity=spheroids["solidity"] - 0.2)
    right = {
        group: (
            heteroid.assign_clusters(shifted.assign(group=group), model)["cluster"] == true_clusters(spheroids)
        ).mean()
        for group in (None, "another line")
    }
    assert right[None] > 0.97 > 0.8 > right["another line"]


def test_a_plate_without_a_map_is_still_clustered(items):
    unmapped = items.assign(status="unmapped", treatment=None, role=None, dose=np.nan)
    assigned = heteroid.assign_clusters(unmapped, heteroid.fit_clusters(unmapped, repeats=2))
    assert assigned["cluster"].tolist() == true_clusters(items).tolist()


def test_flagged_rows_keep_their_place_and_get_no_cluster(model):
    spheroids = plate(MIXED).set_axis([7] * MIXED.n)
    spheroids["status"] = ["excluded", "on_border", "ok"] * 40
    assigned = heteroid.assign_clusters(spheroids, model)
    assert assigned["cluster"].notna().tolist() == [False, False, True] * 40


def test_a_plate_is_placed_by_fewer_features_only_if_they_suffice(model):
    spheroids = plate(MIXED)
    enough = heteroid.assign_clusters(spheroids.drop(columns="extent"), model)
    assert (enough["cluster"] == true_clusters(spheroids)).all()
    too_few = heteroid.assign_clusters(
        spheroids.drop(columns=["n_colonies", "solidity", "circularity", "extent"]), model
    )
    assert too_few["cluster"].isna().all()
    assert "n_colonies" in too_few["reason"].iloc[0]


def test_a_plate_with_few_features_does_not_impoverish_the_model(items):
    poor = plate(MIXED).drop(columns=[name for name in FEATURES if name != "circularity"])
    assert len(at_level(heteroid.fit_clusters(pd.concat([items, poor]), repeats=1).scaling, 1)) == 5


def test_sizes_in_another_unit_are_never_pooled(items):
    def subclusters(factor):
        other = plate(truth.CONTROL._replace(n=0), MIXED).assign(length_unit="µm")
        other[list(SIZES)] *= factor
        both = pd.concat([items, other])
        return heteroid.assign_clusters(both, heteroid.fit_clusters(both, repeats=2))["subcluster"]

    pd.testing.assert_series_equal(subclusters(1), subclusters(50))


def test_a_further_column_is_clustered_on():
    spheroids = plate(accuracy.ROUND._replace(n=200)).drop(columns=list(FEATURES))
    spheroids["grey level"] = np.random.default_rng(0).normal(np.arange(200) % 2 * 1e-4, 1e-5)
    assigned = heteroid.assign_clusters(spheroids, heteroid.fit_clusters(spheroids, further=["grey level"], repeats=3))
    assert adjusted_rand_score(np.arange(200) % 2, assigned["cluster"]) == 1
    with pytest.raises(UsageError, match="'level', a name that the results use"):
        heteroid.fit_clusters(spheroids.assign(level=1.0), further=["level"])


@pytest.mark.parametrize("n", [1, 2, 59])
def test_too_few_spheroids_are_one_cluster_with_a_reason(n):
    spheroids = plate(MIXED._replace(n=n))
    model = heteroid.fit_clusters(spheroids)
    assert "too few" in model.clusters["reason"].iloc[0]
    assert heteroid.assign_clusters(spheroids, model)["cluster"].tolist() == [1] * n
    assert heteroid.embed(model).empty == (n < 20)


def test_identical_spheroids_are_one_cluster():
    spheroids = plate(MIXED)
    model = heteroid.fit_clusters(spheroids.assign(**spheroids[list(FEATURES)].iloc[0]), repeats=2)
    assert len(at_level(model.clusters, 1)) == 1
    assert np.isfinite(heteroid.embed(model)["umap_1"]).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows[:0],
        lambda rows: rows.assign(status="empty"),
        lambda rows: rows.drop(columns=list(FEATURES)).assign(area=5.0),
    ],
)
def test_nothing_to_cluster_gives_a_reason(spoil):
    model = heteroid.fit_clusters(spoil(plate(MIXED)))
    assert model.clusters["reason"].iloc[0].startswith("There are no clusters")
    assert heteroid.assign_clusters(plate(MIXED), model)["cluster"].isna().all()
    assert heteroid.embed(model).empty


def test_the_umap_keeps_neighbours_together_and_clusters_apart(model):
    layout = at_level(heteroid.embed(model), 1)
    points = at_level(model.members, 1)[at_level(model.scaling, 1)["feature"]]
    assert trustworthiness(points.to_numpy(), layout[["umap_1", "umap_2"]].to_numpy(), n_neighbors=15) > 0.98
    places, cluster = layout[["umap_1", "umap_2"]].to_numpy(), layout["cluster"].to_numpy()
    assert (cluster[KDTree(places).query(places, k=15)[1]] == cluster[:, None]).mean() > 0.99
