"""From files in the well inbox to answers."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from screening_assets import Study
from screening_assets.assays.registry import catalog
from screening_assets.planning.left_out import failures
from screening_assets.planning.session import run_due
from screening_assets.simulate import well_demo
from screening_assets.simulate.well_tables import simulate_profiles, surviving
from screening_assets.study.assay import Catalog
from screening_assets_tests.plates import write
from screening_assets_tests.studies import configure

CATALOG = Catalog(
    catalog().assays.values(), tables=[], recipes=lambda: [recipe for recipe in catalog().recipes() if recipe.assay]
)
"""Without the report."""


def run(study):
    session = run_due(study.path, CATALOG)
    assert [failure.reason for failure in failures(session.planner)] == []
    return session


def add(study, plate, table, name="data.csv"):
    write(study.path / "inbox/well" / plate, {name: table.to_csv(index=False)})


def viability(seed, *, gain=1.0, background=0.0):
    """Drug A leaves half at 1 µM and nothing at 100 µM."""
    rng = np.random.default_rng(seed)
    dose = np.repeat([0, 0, 0.03, 0.1, 0.3, 1, 3, 10, 100, np.nan], 3)
    signal = np.nan_to_num(surviving(dose, ec50=1, floor=0)) * rng.normal(1, 0.04, 30) + rng.normal(0, 0.005, 30)
    return pd.DataFrame(
        {
            "well": [f"{row}{column}" for column in range(2, 12) for row in "BCD"],
            "treatment": np.where(np.isnan(dose), "blank", "A"),
            "dose (µM)": dose,
            "RLU": 1e4 * gain * (signal + background),
        }
    )


@pytest.fixture(scope="module")
def growth_study(tmp_path_factory):
    study = Study.init(tmp_path_factory.mktemp("growth"))
    well_demo.write_demo(study.path, size="small", seed=3)
    run(study)
    return study


def test_a_growth_experiment_gives_the_planted_hits_and_gr50(growth_study):
    lines = growth_study.table("well_treatments").set_index("treatment")
    assert lines.loc[["Etoposide", "Berzosertib", "Inert drug"], "hit"].tolist() == [True, True, False]
    assert "confluence" in lines.loc["Etoposide", "summary"]
    planted = brentq(lambda dose: 2 ** well_demo.growth_rate(dose, 0) - 1.5, 0.01, 10)
    assert lines.loc["Etoposide", "gr50"] == pytest.approx(planted, rel=0.2)
    assert f"GR50 {lines.loc['Etoposide', 'gr50']:.2g} µM" in lines.loc["Etoposide", "summary"]
    assert np.isnan(lines.loc["Inert drug", "gr50"])
    curve = growth_study.sql(
        "FROM well_dose_response WHERE treatment = 'Etoposide' AND time_h = 72 AND measurement = 'confluence'"
    )
    assert curve["gr_max"].tolist() == pytest.approx([2 ** well_demo.growth_rate(10, 0) - 1] * len(curve), abs=0.05)
    assert len(curve)


def test_a_growth_experiment_gives_the_planted_synergy(growth_study):
    pairs = growth_study.sql("FROM well_synergy WHERE time_h = 72")
    assert (len(pairs), *pairs[["drug_a", "drug_b"]].drop_duplicates().values[0]) == (9, "Berzosertib", "Etoposide")

    def left(etoposide, berzosertib):
        return 2 ** (72 / well_demo.DOUBLING_H * (well_demo.growth_rate(etoposide, berzosertib) - 1))

    planted = 100 * (left(pairs["dose_b"], 0) * left(0, pairs["dose_a"]) - left(pairs["dose_b"], pairs["dose_a"]))
    assert planted.between(pairs["bliss_low"], pairs["bliss_high"]).sum() >= 7
    assert (pairs["bliss_low"] > 0).sum() >= 5
    summaries = growth_study.table("well_treatments").set_index("treatment")["summary"]
    assert "more inhibition than independent drugs" in summaries["Etoposide + Berzosertib 0.1 µM"]


def test_blanks_and_the_readers_gain_do_not_move_the_ic50(study):
    add(study, "P1", viability(1, background=0.3))
    add(study, "P2", viability(2, gain=40, background=0.1).rename(columns={"RLU": "rlu"}))
    run(study)
    (line,) = study.table("well_treatments").itertuples()
    assert line.ic50 == pytest.approx(1, rel=0.12)
    assert line.largest_change_percent == pytest.approx(-100, abs=2)
    assert line.n_experiments == 2


def test_an_endpoint_read_gets_its_gr50_from_a_plate_read_at_time_0(study):
    end = viability(1).assign(time_h=72, experiment="May")
    add(study, "end", end)
    start = end[end["dose (µM)"] == 0].assign(time_h=0, RLU=np.linspace(2450, 2550, 6))
    add(study, "start", start)
    run(study)
    # After two doublings, GR is 0.5 where 1.5² / 4 of the control is left.
    expected = brentq(lambda dose: surviving(dose, ec50=1, floor=0) - 1.5**2 / 4, 0.1, 10)
    assert study.table("well_treatments")["gr50"].item() == pytest.approx(expected, rel=0.2)


def test_a_new_plate_leaves_the_other_plates_scores_alone(study):
    add(study, "P1", viability(1))
    run(study)
    add(study, "P2", viability(2))
    assert {key for asset, key in run(study).outcomes if asset == "well/replicates"} == {"P2"}


def test_profiles_give_hits_and_name_the_drug_of_the_same_mechanism(study):
    keys, values = simulate_profiles(np.random.default_rng(0), drugs=6, mechanisms=3, features=40, shift=3)
    inert = (keys["treatment"] == "DMSO") & (keys.groupby("plate").cumcount() == 0)
    table = keys[["plate"]].assign(treatment=keys["treatment"].mask(inert, "Inert"))
    table = table.join(
        pd.DataFrame(values).add_prefix("Cells_Texture_").rename(columns={"Cells_Texture_0": "Nuclei_AreaShape_Area"})
    )
    for plate, rows in table.groupby("plate"):
        add(study, plate, rows)
    run(study)
    lines = study.table("well_treatments").set_index("treatment")
    assert lines["hit"].to_dict() == {"Inert": False} | {f"Drug {number}": True for number in range(6)}
    assert all(f"most like Drug {(number + 3) % 6}" in lines["summary"][f"Drug {number}"] for number in range(6))
    assert set(study.table("well_changes")["measurement"]) == {"nuclear area"}
    assert "Inert" not in set(study.table("well_similarity")["other"])


def test_a_misspelt_size_names_the_nearest_column(study):
    add(study, "P1", viability(1))
    configure(study, '[well]\nsize = "RUL"\n')
    (failure,) = [each for each in failures(run_due(study.path, CATALOG).planner) if each.assay == "well"]
    assert 'Did you mean "RLU"' in failure.reason
