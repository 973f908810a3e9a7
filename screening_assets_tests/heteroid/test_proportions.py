import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

from benchmarks import spheroid_accuracy as accuracy
from screening_assets import heteroid
from screening_assets.simulate import spheroid_truth as truth

CLUSTERS = pd.DataFrame({"level": 1, "cluster": [1, 2]})


def wells(plate="P1", **arms):
    """One spheroid per well; each arm is (round ones, all)."""
    conditions = [truth.CONTROL._replace(treatment=name, n=n) for name, (_, n) in arms.items()]
    items = truth.plan_plate(conditions, plate=plate, rng=np.random.default_rng(0), per_dish=1)
    return items.assign(cluster=np.concatenate([1 + (np.arange(n) >= hits) for hits, n in arms.values()]))


def roundest(*plates, treatment="drug"):
    counts = pd.concat([heteroid.count_clusters(plate, CLUSTERS) for plate in plates])
    (row,) = heteroid.estimate_proportions(counts).query("cluster == 1 and treatment == @treatment").itertuples()
    return row


@pytest.mark.parametrize(
    ("drug", "control"), [((0, 3), (3, 3)), ((1, 3), (0, 100)), ((20, 50), (35, 50)), ((9, 9), (7, 7))]
)
def test_one_plate_of_single_spheroids_gives_fishers_test(drug, control):
    table = [[hits, n - hits] for hits, n in (drug, control)]
    expected = min(1, 2 * min(fisher_exact(table, alternative=side).pvalue for side in ("less", "greater")))
    row = roundest(wells(DMSO=control, drug=drug))
    assert row.p_value == pytest.approx(expected)
    assert row.difference_low <= row.difference == pytest.approx(drug[0] / drug[1] - control[0] / control[1])


def test_the_interval_is_that_of_a_bootstrap_within_plates():
    row = roundest(wells(drug=(90, 200)), wells("P2", drug=(170, 300)))
    draws = np.random.default_rng(0).binomial([200, 300], [90 / 200, 170 / 300], (10_000, 2)).sum(axis=1) / 500
    assert (row.proportion_low, row.proportion_high) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.003)
    assert "no controls" in row.reason


def test_an_empty_cluster_still_has_an_interval():
    row = roundest(wells(DMSO=(5, 5), drug=(0, 10)))
    assert (row.proportion_low, row.proportion_high) == pytest.approx(binomtest(0, 10).proportion_ci(method="wilson"))


def test_plates_that_differ_do_not_make_a_difference():
    row = roundest(wells(DMSO=(90, 100), drug=(9, 10)), wells("P2", DMSO=(1, 10), drug=(10, 100)))
    assert (row.difference, row.p_value) == pytest.approx((0, 1))


def test_spheroids_of_one_dish_count_for_less_and_a_specimen_counts_once():
    items = wells(DMSO=(40, 50), drug=(25, 50))
    alone, shared = roundest(items), roundest(items.assign(dish=None))
    assert alone.p_value < 0.01 < 0.1 < shared.p_value
    assert shared.proportion_low < alone.proportion_low
    assert roundest(pd.concat([items.assign(specimen="1")] * 3, ignore_index=True)).p_value == alone.p_value


def test_versus_replaces_the_controls():
    items = wells(DMSO=(20, 20), toxin=(2, 20), drug=(12, 20))
    row = roundest(items.assign(versus=items["treatment"].map({"drug": "toxin"})))
    assert (row.comparator, row.comparator_proportion, row.difference) == ("toxin", 0.1, pytest.approx(0.5))


def test_treatments_are_compared_in_pairs_or_with_the_rest():
    pairs = heteroid.compare_treatments(heteroid.count_clusters(wells(DMSO=(9, 9), a=(2, 20), b=(18, 20)), CLUSTERS))
    assert pairs[["treatment", "other_treatment"]].to_numpy().tolist() == [["a", "b"]] * 2
    assert pairs["difference"].tolist() == pytest.approx([-0.8, 0.8])
    screen = wells(odd=(0, 10), **{f"drug{i}": (8, 10) for i in range(40)})
    rest = heteroid.compare_treatments(heteroid.count_clusters(screen, CLUSTERS)).query("cluster == 1")
    assert len(rest) == 41
    assert rest.loc[rest["q_value"] < 0.05, "difference"].tolist() == pytest.approx([-0.8])


def test_dish_effects_alone_are_not_significant():
    items = accuracy.experiments(truth.CONTROL._replace(n=25), runs=100, per_dish=25)
    assert accuracy.share_of_proportions_significant(items) <= 0.07
