import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from screening_assets.simulate.well_tables import simulate_profiles
from screening_assets.stats.profiles import Profiles, condition_profiles, profile_distances, stack_profiles
from screening_assets.stats.similarity import nearest_conditions, resemblances, similarity_matrix


def wells(seed=0, **design):
    keys, values = simulate_profiles(np.random.default_rng(seed), **design)
    return Profiles(keys, values, [f"f{number}" for number in range(values.shape[1])])


def mechanism(names):
    return names.str.removeprefix("Drug ").astype(int) % 4


def conditions(vectors):
    keys = pd.DataFrame({"treatment": list(vectors)}).assign(dose=1.0, unit=None, group=None, time_h=np.nan)
    return Profiles(keys, np.array(list(vectors.values()), np.float32), ["x", "y", "z"])


def test_the_nearest_drugs_share_the_mechanism_despite_plates_and_shared_noise():
    nearest = nearest_conditions(condition_profiles(wells())).query("rank <= 2")
    assert len(nearest) == 24
    assert (mechanism(nearest["treatment"]) == mechanism(nearest["other"])).all()


def test_similarity_is_the_cosine_and_never_pairs_a_drug_with_itself():
    nearest = nearest_conditions(conditions({"A": [2, 0, 0], "a": [3, 0, 0], "B": [1, 1, 0], "C": [-1, 0, 0]}))
    own = nearest[nearest["treatment"] == "A"]
    assert own[["other", "rank"]].values.tolist() == [["B", 1], ["C", 2]]
    assert own["similarity"].tolist() == pytest.approx([0.5**0.5, -1])


def test_the_matrix_puts_each_mechanism_together():
    order = similarity_matrix(condition_profiles(wells())).query("row == 0").sort_values("column")["other"]
    assert len(order) == 12
    assert (mechanism(order).diff().fillna(0) != 0).sum() == 3


def test_units_missing_values_and_constant_features_leave_the_similarities_as_they_are():
    clean = wells()
    values = np.c_[clean.values * 1000 + 5, np.full(len(clean.values), 0.1)]
    values[20, 3], values[21, 4] = np.nan, np.inf
    plates = (
        Profiles(clean.keys.iloc[rows], values[rows], [*map(spell, clean.features), "constant"])
        for rows, spell in zip(np.split(np.arange(len(values)), 3), (str, str.upper, str), strict=True)
    )
    expected, found = (
        similarity_matrix(condition_profiles(each)).sort_values(["treatment", "other"])["similarity"]
        for each in (clean, stack_profiles(plates))
    )
    assert np.allclose(found, expected, atol=0.03)


def test_a_resemblance_is_named_only_where_it_is_clear():
    vectors = {"A": [1, 0, 0], "B": [1, 0.1, 0], "A + X 1 µM": [1, 0, 0.9], "C": [0, 1, 0], "D": [0, 1, 0.1]}
    named = resemblances(nearest_conditions(conditions(vectors | {"E": [0, 1, -0.1], "F": [-1, 0, 0]})))
    assert dict(named[["treatment", "resembles"]].values) == {"A": "B", "B": "A", "A + X 1 µM": "B"}


def test_an_inert_drug_lies_no_further_out_than_a_control_even_with_more_features_than_wells():
    shifts = []
    for seed in range(40):
        own = wells(seed, plates=1, controls=8, drugs=8, shift=0, features=30)
        logs = np.log(profile_distances(own))
        shifts.append(ttest_ind(logs[8:], logs[:8]).statistic)
    assert abs(np.mean(shifts)) < 0.5
    assert np.mean(np.abs(shifts) > 2.15) <= 0.1


def test_an_active_drug_lies_further_out_than_the_controls():
    own = wells()
    distances, is_control = profile_distances(own), own.keys["role"] == "control"
    assert np.median(distances[~is_control]) > distances[is_control].max()
