import pandas as pd
import pytest

from benchmarks.som_accuracy import NULL_DESIGNS, contrasts_of, false_positive_rate, interval_coverage, paper_experiment
from screening_assets import stats
from screening_assets.mechanics import PROPERTIES, population
from screening_assets.simulate.afm_properties import Drug, simulate_properties
from screening_assets.som import Training


def test_the_papers_experiment_is_recovered_in_16_of_20_seeds():
    options = population.MapOptions(training=Training(restarts=1))
    runs = pd.DataFrame([paper_experiment(seed, options=options) for seed in range(20)])
    assert runs.iloc[:, :4].all(axis=1).sum() >= 16


@pytest.mark.parametrize("design", [name for name in NULL_DESIGNS if "10%" in name])
def test_inert_drugs_are_rarely_significant(design):
    assert false_positive_rate(400, cells=30, **NULL_DESIGNS[design]) <= 0.07


def test_intervals_hold_a_planted_fold_change():
    assert 0.92 <= interval_coverage(300) < 1


def test_a_change_of_relaxation_time_alone_is_a_hit_and_is_named():
    drugs = [Drug("DMSO", 300, role="control"), Drug("slower", 300, slowing=2), Drug("softer", 300, (0.5, 0.5))]
    contrasts = contrasts_of(population.collect_cells(simulate_properties(drugs, rng=0, dish_variance=0))[0])
    folds = population.fold_changes(stats.combine_readouts(contrasts))
    hits = stats.call_hits(population.with_stiffness_fold(stats.combine_plates(contrasts), folds)).set_index(
        "treatment"
    )
    assert hits["hit"].all()
    assert "tau" in hits["readout"]["slower"]
    assert hits["e_inst_fold"].to_dict() == pytest.approx({"slower": 1, "softer": 0.5}, rel=0.1)
    slower = folds.set_index(["treatment", "property"])["fold_change"]["slower"]
    assert slower.to_dict() == pytest.approx({name: 2 if name.endswith("_s") else 1 for name in PROPERTIES}, rel=0.1)


@pytest.mark.parametrize("kept", ["e_inst_pa", "e1_pa", "indentation_m"])
def test_one_property_is_enough_for_a_hit(kept):
    fits = simulate_properties(rng=0).drop(columns=[name for name in PROPERTIES if name != kept])
    hits = stats.call_hits(stats.combine_plates(contrasts_of(population.collect_cells(fits)[0])))
    assert set(hits.loc[hits["hit"], "treatment"]) == {"Estrogen", "Resveratrol"}
