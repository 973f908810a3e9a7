import numpy as np
import pandas as pd
import pytest

from screening_assets.simulate.well_tables import simulate_matrix
from screening_assets.stats import synergy
from screening_assets.stats.synergy import estimate_synergy


def sizes(*rows):
    frame = pd.DataFrame(rows, columns=["treatment", "dose", "combination", "size"]).explode("size", ignore_index=True)
    role = np.where(frame["treatment"] == "DMSO", "control", "sample")
    about = {"plate": "P1", "experiment": "E1", "unit": None, "group": None, "time_h": np.nan, "measurement": "signal"}
    return frame.astype({"size": float, "dose": float}).assign(role=role, replicate_id=frame.index.astype(str), **about)


def many(n, **design):
    rng = np.random.default_rng(0)
    return estimate_synergy(pd.concat([simulate_matrix(rng, **design).assign(group=str(i)) for i in range(n)]))


def test_the_excesses_of_a_case_worked_by_hand():
    (row,) = estimate_synergy(
        sizes(
            ("DMSO", 0, None, [190, 210]),
            ("compound 2", 5, None, [150, 170]),
            ("Compound 1", 1e-5, None, [95, 105]),
            ("compound 2 + compound 1", 5, "compound 2 5 + compound 1 1e-05", [38, 42]),
        )
    ).itertuples()
    assert (row.drug_a, row.dose_a, row.drug_b, row.dose_b) == ("compound 1", 1e-5, "compound 2", 5)
    assert (row.percent_a, row.percent_b, row.percent_of_control) == pytest.approx((50, 80, 20))
    assert (row.bliss_excess, row.hsa_excess) == pytest.approx((20, 30))
    assert row.bliss_low < 20 < row.bliss_high


def test_drugs_without_doses_are_a_pair_only_if_both_were_tested_alone():
    rows = [("DMSO", 0, None, [100]), ("siRNA 1", None, None, [50]), ("siRNA 2", None, None, [50])]
    rows += [("siRNA 1 + siRNA 2", None, None, [10]), ("Medium + serum", None, None, [90])]
    (row,) = estimate_synergy(sizes(*rows)).itertuples()
    assert (row.drug_a, row.drug_b, row.bliss_excess) == ("siRNA 1", "siRNA 2", pytest.approx(15))
    assert np.isnan(row.bliss_low)
    assert row.reason == synergy.NO_REPLICATES


def test_a_pair_whose_drug_was_not_tested_alone_says_so():
    found = estimate_synergy(
        sizes(("DMSO", 0, None, [9, 11]), ("A", 1, None, [5, 6]), ("A + B", 1, "A 1 + B 2", [2, 3]))
    )
    assert found["reason"].tolist() == [synergy.NOT_ALONE]
    assert found["percent_of_control"].item() == pytest.approx(25)
    assert np.isnan(found["bliss_excess"].item())


@pytest.mark.parametrize(
    "design",
    [
        {"experiments": 1, "wells": 3},
        {"experiments": 1, "wells": 2, "controls": 2},
        {"experiments": 3, "wells": 1, "controls": 1},
        {"experiments": 3, "potency_sd": 0.4, "condition_sd": 0.1},
    ],
)
def test_the_interval_of_independent_drugs_seldom_excludes_zero(design):
    found = many(60, **design)
    assert found["bliss_low"].notna().all()
    assert 0.01 < ((found["bliss_low"] > 0) | (found["bliss_high"] < 0)).mean() <= 0.07


def test_a_planted_synergy_is_found():
    found = many(10, excess=0.4)
    expected = 0.4 * found["percent_a"] * found["percent_b"] / 100
    assert (found["bliss_excess"] - expected).mean() == pytest.approx(0, abs=1)
    assert (found["bliss_low"] > 0).mean() > 0.75


def test_uneven_seeding_is_no_synergy_where_time_0_was_measured():
    rows = [("DMSO", 0, None, [400, 400]), ("A", 1, None, [200, 200]), ("B", 1, None, [200, 200])]
    later = sizes(*rows, ("A + B", 1, "A 1 + B 1", [50, 50])).assign(time_h=72.0)
    start = later.assign(time_h=0.0, size=np.where(later["treatment"] == "A + B", 50.0, 100))
    (row,) = estimate_synergy(pd.concat([start, later], ignore_index=True)).itertuples()
    assert (row.time_h, row.bliss_excess) == (72, pytest.approx(0))
