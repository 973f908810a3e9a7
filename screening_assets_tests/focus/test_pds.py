import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.decomposition import PCA

from benchmarks.cell_accuracy import classifier_accuracy, plates, relative_pds
from screening_assets import focus
from screening_assets.focus.dunnett import dunnett
from screening_assets.focus.pds import distinct, value_columns, with_comparators
from screening_assets.morphology.cells import PARAMETERS
from screening_assets.simulate.cell_tables import Condition, Noise, controls

DOSES = [Condition("drug", dose=dose, responders=share) for dose, share in [(0.1, 0.1), (1, 0.25), (10, 0.5)]]


def pds_of(cells, **options):
    return focus.population_data(focus.score_plate(cells), **options)


def test_a_pd_has_the_papers_27_values_and_a_wells_are_those_of_its_cells():
    (cells,) = plates([controls(4), DOSES[2]], 1)
    cells = cells.rename(columns={f"f{i}": name for i, name in enumerate(PARAMETERS)})
    scored = focus.score_plate(cells)
    pds = focus.population_data(scored)
    assert len(value_columns(pds)) == 27
    assert "sd_length_width_ratio" not in pds
    assert pds[pds.draw.notna()].groupby(["treatment", "kind"]).size().to_dict() == dict.fromkeys(
        [("DMSO", "bootstrap"), ("DMSO", "pseudo_focused"), ("drug", "bootstrap"), ("drug", "focused")], 10
    )
    well = cells[cells.well == "A06"].assign(distance=scored.anomalies.distance)
    found = pds[pds.replicate_id == "A06"].set_index("kind")
    for kind, chosen in [("raw", well), ("focused", well.nlargest(150, "distance"))]:
        assert [found.mean_area[kind], found.sd_width[kind]] == pytest.approx([chosen.area.mean(), chosen.width.std()])


def test_draws_follow_the_seed_and_not_the_plates_other_treatments():
    (cells,) = plates([controls(4), Condition("another"), DOSES[2]], 1)
    together, alone, reseeded = (
        pds.loc[(pds.treatment == "drug") & pds.draw.notna(), "mean_f0"].to_numpy()
        for pds in (pds_of(cells), pds_of(cells[cells.treatment != "another"]), pds_of(cells, seed=1))
    )
    assert (together == alone).all()
    assert (together != reseeded).all()


def test_a_condition_with_fewer_than_100_cells_says_so():
    (cells,) = plates([controls(4), Condition("toxic", survival=0.1)], 1)
    reasons = pds_of(cells).groupby("treatment").reason.first()
    assert reasons["DMSO"] is None
    assert "90 cells" in reasons["toxic"]


def test_treatments_share_their_comparators_pds_and_the_study_counts_them_once():
    pds = pds_of(*plates([controls(4), Condition("A"), Condition("B")], 1))
    rows = with_comparators(pds)
    assert set(pds.treatment.iloc[rows["a"]]) == {"A", "DMSO"}
    pd.testing.assert_frame_equal(distinct(pds.iloc[np.concatenate([rows["b"], rows["a"]])]), distinct(pds))


def test_as_published_focused_pds_vary_less_than_raw_ones_where_wells_differ():
    (cells,) = plates([controls(), *DOSES], 1, Noise(cells=100, well_sd=0.5, skew=0.3))
    stability = focus.measure_stability(pds_of(cells))
    cvs = stability[~stability.is_comparator].pivot(index="dose", columns="kind", values="average_cv")
    assert (cvs.focused < cvs.raw).all()


def test_as_published_focused_pds_order_by_dose_and_lie_further_apart_than_bootstrap_ones():
    profiles = focus.map_profiles(relative_pds(*plates([controls(), *DOSES], 1)))
    profiles = profiles.fillna({"dose": 0}).replace({"kind": {"pseudo_focused": "focused"}})
    centres = profiles.groupby(["kind", "dose"]).pc1.mean()
    steps = np.diff(centres["focused"])
    assert (steps > 0).all() or (steps < 0).all()
    assert np.ptp(centres["focused"]) > 1.5 * np.ptp(centres["bootstrap"])


def test_the_published_test_finds_an_inert_drug_every_time_and_ours_does_not():
    published, ours = [], []
    for cells in plates([controls(6), Condition("inert")], 20, Noise(skew=0.3)):
        draws = pds_of(cells).dropna(subset="draw").set_index(["treatment", "kind"]).sort_index()
        control, target = (
            draws.loc[key, value_columns(draws)] for key in [("DMSO", "bootstrap"), ("inert", "focused")]
        )
        published.append((dunnett(control.to_numpy(), [target.to_numpy()])[1] < 0.05).mean())
        ours.append((focus.compare_values(relative_pds(cells)).query("kind == 'focused'").p_value < 0.05).mean())
    assert min(published) > 0.3
    assert np.mean(ours) < 0.08


@pytest.mark.parametrize("sizes", [(6, 3), (3, 3, 3, 3), (12, 1, 2, 5), (2, 2, 1)])
def test_dunnetts_p_values_are_scipys(sizes):
    rng = np.random.default_rng(0)
    control, *groups = (rng.normal(i, 1, (n, 3)) for i, n in enumerate(sizes))
    expected = [scipy.stats.dunnett(*(g[:, j] for g in groups), control=control[:, j], rng=0).pvalue for j in range(3)]
    np.testing.assert_allclose(dunnett(control, groups)[1].T, expected, atol=2e-3)


def test_stability_is_welchs_test_on_the_cvs():
    pds = pds_of(*plates([controls(4), DOSES[2]], 1)).query("treatment == 'drug' and (kind == 'raw' or draw > 0)")
    cvs = pds.groupby("kind")[value_columns(pds)].agg(lambda values: values.std() / values.mean())
    found = focus.measure_stability(pds).set_index("kind")
    assert found.average_cv.to_dict() == pytest.approx(cvs.mean(axis=1).to_dict())
    welch = scipy.stats.ttest_ind(cvs.loc["raw"], cvs.loc["focused"], equal_var=False)
    assert found.p_value["raw"] == pytest.approx(min(3 * welch.pvalue, 1))


def test_profiles_ignore_plate_offsets_and_units_and_cluster_by_mechanism():
    design = [controls(6), Condition("A", responders=0.6), Condition("B", responders=0.6, directions=(5, 6, 7))]
    first, second = plates(design, 2, Noise(plate_sd=3))
    second = second.assign(plate="P2", **{name: 50 * second[name] for name in ("f0", "f1")})
    profiles = focus.map_profiles(relative_pds(pd.concat([first, second]))).query("kind.str.endswith('focused')")
    clusters = profiles.groupby("treatment").cluster.agg(set)
    assert clusters["DMSO"] == {1}
    assert sorted(map(tuple, clusters)) == [(1,), (2,), (3,)]
    expected = PCA(2).fit(profiles[value_columns(profiles)])
    np.testing.assert_allclose(
        profiles[["pc1", "pc2"]], expected.transform(profiles[value_columns(profiles)]), atol=1e-8
    )
    assert profiles.pc1_share.iloc[0] == pytest.approx(expected.explained_variance_ratio_[0])


def test_each_positives_model_passes_the_blind_test_and_measures_progress():
    design = [
        controls(6),
        Condition("healthy", responders=1, role="positive"),
        Condition("rescued", responders=0.6, role="positive"),
        Condition("partial", responders=0.3),
        Condition("inert"),
    ]
    models, predictions = focus.classify(relative_pds(*plates(design, 1)))
    assert models[["model", "accuracy", "n_blind", "blind_accuracy"]].to_numpy().tolist() == [
        ["healthy", 1, 3, 1],
        ["rescued", 1, 3, 1],
    ]
    towards = predictions[predictions.model == "healthy"].set_index("treatment")
    assert towards.called_positive["inert"] == 0
    for treatment, share in {"inert": 0, "partial": 0.3, "rescued": 0.6}.items():
        assert share - 0.15 < towards.progress_low[treatment] < share < towards.progress_high[treatment] < share + 0.15


def test_the_classifier_cannot_learn_well_effects():
    experiments = plates([controls(5), Condition("inert", 5)], 30, Noise(cells=60, well_sd=0.5))
    assert classifier_accuracy(experiments) == pytest.approx(0.5, abs=0.1)


def test_a_positive_in_one_well_is_not_cross_validated():
    models, _ = focus.classify(relative_pds(*plates([controls(4), Condition("A", 1, 1, role="positive")], 1)))
    assert np.isnan(models.accuracy.item())
    assert "needs 2 wells" in models.reason.item()
