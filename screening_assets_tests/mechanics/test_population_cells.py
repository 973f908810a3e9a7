import numpy as np
import pandas as pd
import pytest

from screening_assets.mechanics import PROPERTIES, population
from screening_assets.simulate.afm_properties import Drug, simulate_properties

CONTROL = Drug("DMSO", 120, role="control")
MODULI = ["e_inf_pa", "e1_pa", "e2_pa", "e_inst_pa", "eta1_pa_s", "eta2_pa_s"]


def plate(*drugs, **design):
    return simulate_properties([CONTROL, *drugs], rng=0, **design)


def test_the_holds_of_one_file_are_one_cell_with_their_median():
    fits = plate(repeats=5)
    fits.loc[0, ["status", "reason", "e_inst_pa"]] = "poor_fit", "It fits poorly.", 1e9
    cells, holds = population.collect_cells(fits)
    expected = fits[1:].groupby("file")[list(PROPERTIES)].median()
    pd.testing.assert_frame_equal(cells.set_index("file")[list(PROPERTIES)].sort_index(), expected)
    assert cells["holds"].tolist() == [4] + [5] * 119
    assert (cells["status"] == "ok").all()
    assert holds.groupby("cell")["file"].nunique().eq(1).all()
    assert holds["status"].tolist() == ["poor_fit"] + ["ok"] * 599


def test_a_specimen_joins_files_within_a_dish_only():
    fits = plate(dishes=2).assign(specimen=[f"cell {k // 10}" for k in range(120)])
    assert population.collect_cells(fits)[0]["holds"].tolist() == [5] * 24


@pytest.mark.parametrize("file", ["features.csv", "Features.TSV", "cells.xlsx", None])
def test_each_row_of_a_supplied_table_is_a_cell(file):
    assert len(population.collect_cells(plate().assign(file=file, source="rows"))[0]) == 120


def test_a_cell_with_no_usable_hold_keeps_its_row():
    fits = plate()
    fits.loc[0, ["status", "reason"]] = "no_hold", "The curve has no hold."
    fits.loc[1, "e1_pa"] = -3
    fits.loc[2, "tau1_s"] = 0
    fits.loc[3, list(PROPERTIES)] = np.inf
    cells, holds = population.collect_cells(fits)
    assert holds["status"][:5].tolist() == ["no_hold", "impossible", "impossible", "missing", "ok"]
    assert "e1_pa" in holds["reason"][1]
    assert len(cells) == 120
    assert cells.loc[cells["status"] != "ok", "e_inst_pa"].isna().tolist() == [True] * 4


def test_what_follows_from_a_tables_columns_is_worked_out():
    fits = plate()
    cells, _ = population.collect_cells(fits.drop(columns=["e_inst_pa", "eta1_pa_s", "eta2_pa_s"]))
    pd.testing.assert_frame_equal(cells, population.collect_cells(fits)[0])


def test_outliers_are_judged_within_their_condition():
    fits = plate(Drug("stiffener", 12, (30, 30)))
    fits.loc[5, MODULI] *= 30
    cells, holds = population.collect_cells(fits)
    assert cells.loc[cells["status"] == "outlier", "file"].tolist() == [fits["file"][5]]
    labelled = population.label_holds(holds, cells.assign(node=1, cluster=1, distance=0.0))
    assert np.flatnonzero(labelled["status"] == "outlier").tolist() == [5]


def test_a_responding_minority_is_kept_but_not_what_lies_far_beyond_it():
    fits = plate(Drug("drug", 200, (20, 20), responding=0.15))
    fits.loc[200, MODULI] *= 5000
    cells, _ = population.collect_cells(fits)
    assert (fits["planted"] > 1).sum() > 20
    assert cells.loc[cells["status"] == "outlier", "file"].tolist() == [fits["file"][200]]


@pytest.mark.parametrize("size", [3, 6, 10, 30, 300])
def test_ordinary_cells_are_rarely_outliers_however_few(size):
    drugs = [Drug(f"drug{k}", size) for k in range(3000 // size)]
    cells, _ = population.collect_cells(simulate_properties(drugs, rng=size))
    assert (cells["status"] == "outlier").mean() < 0.004


def test_fluid_cells_with_no_equilibrium_modulus_stay_in_the_test():
    fits = plate(Drug("fluidiser", 60))
    fits.loc[120:, "e_inst_pa"] -= fits["e_inf_pa"]
    fits.loc[120:, "e_inf_pa"] = 0.0
    replicates = population.score_replicates(population.collect_cells(fits)[0])
    scores = replicates[replicates["readout"] == "log_e_inf_pa"].groupby("treatment")
    assert scores["n"].sum().tolist() == [120, 60]
    assert np.exp(scores["score"].mean()["fluidiser"]) == pytest.approx(0.01 * 330, rel=0.3)


def test_the_three_tables_equal_pandas():
    cells, _ = population.collect_cells(plate(Drug("drug", 60, (2, 2)), Drug("glass", 9, (1e3, 1e3), role="blank")))
    cells["cluster"] = np.where(cells["e_inst_pa"] > 700, 2, 1)
    cells.loc[0, "status"] = "outlier"
    used = cells[1:].query("role != 'blank'")
    for table, by in ((population.properties_by_treatment, "treatment"), (population.properties_by_cluster, "cluster")):
        found = table(cells).query("property == 'tau2_s'")[["n_cells", "mean", "se"]]
        np.testing.assert_allclose(found, used.groupby(by)["tau2_s"].agg(["size", "mean", "sem"]))
    shares = population.clusters_by_treatment(cells)
    for column, normalize in {"n_cells": False, "share_of_condition": "index", "share_of_cluster": "columns"}.items():
        expected = pd.crosstab(used["treatment"], used["cluster"], normalize=normalize)
        np.testing.assert_allclose(shares.pivot(index="treatment", columns="cluster", values=column), expected)
