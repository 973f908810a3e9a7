import numpy as np
import pandas as pd
import pytest
import scipy.stats
from statsmodels.stats.multitest import multipletests

from screening_assets import stats
from screening_assets.assays.results import tables as results
from screening_assets.simulate.scores import Arm, controls, simulate_scores
from screening_assets.study.arrow import to_arrow, to_frame

S0 = [stats.Readout("s0")]


def plate(*arms, seed=0, **options):
    return simulate_scores(arms, rng=np.random.default_rng(seed), **options)


def contrasts(items, readouts=S0, **options):
    return stats.compare_plate(stats.summarise_replicates(items, readouts), **options)


def hits(items, readouts=S0):
    return stats.call_hits(stats.combine_plates(contrasts(items, readouts))).set_index("treatment")


def dosed(name, dose, *, unit="µM", shift=0, **columns):
    return Arm(name, shift=shift, columns={"dose": dose, "unit": unit, **columns})


def test_three_wells_against_three_is_students_test():
    items = plate(controls(), Arm("drug", shift=2))
    expected = scipy.stats.ttest_ind(items["s0"][3:], items["s0"][:3])
    row = stats.combine_readouts(contrasts(items)).iloc[0]
    assert row["p_value"] == pytest.approx(expected.pvalue)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval())


def test_effect_is_the_shift_in_pooled_sds_and_difference_has_its_sign():
    items = plate(controls(), Arm("drug")).assign(s0=[9.0, 10, 11, 4, 5, 6])
    row = hits(items).loc["drug"]
    assert (row["effect"], row["difference"], row["n"], row["replicate"]) == pytest.approx((5, -5, 3, "well"))


def test_inert_conditions_lend_their_degrees_of_freedom():
    items = plate(controls(), Arm("a"), Arm("b"), Arm("c")).assign(s0=np.tile([0.0, 1, 2], 4))
    assert contrasts(items)["df"].tolist() == [8, 8, 8]


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_one_dish_each_assumes_the_dish_variance(share):
    items = plate(controls(1), Arm("drug", 1, shift=3), items=40, replicate="dish")
    variances = items.groupby("treatment")["s0"].var()
    row = contrasts(items, dish_variance=share).iloc[0]
    assert row["se"] == pytest.approx(np.sqrt(variances.sum() * (share / (1 - share) + 1 / 40)))
    assert row["assumed"]
    assert "dish_variance" in hits(items).loc["drug", "reason"]


def test_without_wells_or_dishes_a_condition_is_one_dish():
    row = hits(plate(controls(), Arm("drug", shift=4), items=20).assign(well=None)).loc["drug"]
    assert (row["replicate"], row["n"], row["n_items"], row["hit"]) == ("dish", 1, 60, True)


def test_repeated_measurements_of_a_specimen_count_once():
    items = plate(controls(1), Arm("drug", 1, shift=1), items=12, replicate="dish")
    marked = items.assign(specimen=(items.index % 12).astype(str))
    repeated = marked.loc[marked.index.repeat(1 + marked.index % 5)]
    pd.testing.assert_frame_equal(contrasts(repeated), contrasts(items))


def test_flagged_items_enter_nothing_but_a_score_of_the_well_survives_them():
    items = plate(controls(), Arm("killer"), items=5).assign(count=lambda rows: np.where(rows.index < 15, 50.0, 0))
    items["count"] += items.index // 5 % 3
    items.loc[items["treatment"] == "killer", "status"] = "empty"
    row = hits(items, [*S0, stats.Readout("count", per_replicate=True)]).loc["killer"]
    assert (row["hit"], row["readout"], row["difference"]) == (True, "count", -50)
    assert contrasts(items)["n"].tolist() == [0]


def test_a_readout_without_weight_changes_no_verdict():
    items = plate(controls(), Arm("drug", shift=30), Arm("other", shift=30), scores=2)
    alone = hits(items, [stats.Readout("s1")])
    pd.testing.assert_frame_equal(hits(items, [stats.Readout("s0", weight=0), stats.Readout("s1")]), alone)


def test_readouts_are_combined_by_weighted_simes():
    items = plate(controls(), Arm("drug", shift=4), scores=2)
    readouts = [stats.Readout("s0", weight=3), stats.Readout("s1")]
    first, second = contrasts(items, readouts)["p_value"]
    assert first < second
    assert hits(items, readouts).loc["drug", "p_value"] == pytest.approx(min(first / 0.75, second))


def test_a_condition_meets_only_the_controls_of_its_plate_group_and_time():
    strata = [{"group": group, "time_h": time} for group in "AB" for time in (0.0, 24.0)]
    items = plate(*(arm for where in strata for arm in (controls(**where), Arm("drug", columns=where))), plates=2)
    offset = items.groupby(["plate", "group", "time_h"]).ngroup() * 100.0
    shifted = contrasts(items.assign(s0=items["s0"] + offset))
    np.testing.assert_allclose(shifted["difference"], contrasts(items)["difference"])
    assert len(shifted) == 8


def test_dose_zero_of_a_drug_is_pooled_with_the_other_controls():
    found = contrasts(plate(controls(), dosed("drug", 0, role="control"), dosed("drug", 1)))
    assert found[["dose", "n_comparator"]].to_numpy().tolist() == [[1, 6]]


RESCUE = [
    controls(group="AR-97Q"),
    Arm("untreated", shift=50, columns={"role": "control", "group": "AR-97Q"}),
    dosed("DHT", 0.01, shift=100, group="AR-97Q"),
    dosed("DHT", 0.1, shift=200, group="AR-97Q"),
    dosed("A + B", 5, shift=300, group="AR-97Q"),
    dosed("X: 1", np.nan, unit=None, shift=400, group="AR-97Q"),
    Arm("DMSO", shift=500, columns={"role": "control", "group": "WT"}),
]


@pytest.mark.parametrize(
    ("versus", "group", "level"),
    [
        ("DHT 10 nM", "AR-97Q", 100),
        ("dht  0,1 uM", "AR-97Q", 200),
        ("AR-97Q: DHT 10nM", "WT", 100),
        ("ar-97q:DHT 1e-7 M", "no controls", 200),
        ("untreated", "AR-97Q", 50),
        ("B 1 uM + A 5 uM", "AR-97Q", 300),
        ("X: 1", "AR-97Q", 400),
        ("WT: controls", "AR-97Q", 500),
        ("WT: DMSO", "AR-97Q", 500),
    ],
)
def test_versus_names_the_comparator(versus, group, level):
    items = plate(*RESCUE, Arm("drug", columns={"group": group, "versus": versus}))
    assert contrasts(items).set_index("treatment").loc["drug", "difference"] == pytest.approx(-level, abs=4)
    (found,) = (each for each in stats.comparisons(items) if each.key["treatment"] == "drug")
    means = [items["s0"].iloc[rows].mean() for rows in (found.comparator_rows, found.rows)]
    assert means[0] - means[1] == pytest.approx(level, abs=4)


def test_a_condition_that_names_itself_is_compared_with_the_controls():
    found = contrasts(plate(controls(), dosed("DHT", 0.01, versus="DHT 10 nM")))
    assert found["comparator"].tolist() == ["controls"]


@pytest.mark.parametrize(
    ("arms", "change", "reason"),
    [
        ([Arm("drug")], {}, "no controls"),
        ([controls(group="A"), Arm("drug", columns={"group": "B"})], {}, "no controls"),
        ([controls(1), Arm("drug", 1)], {}, "no replicates"),
        ([controls(), Arm("drug")], {"s0": [0.1] * 3 + [0.7] * 3}, "do not vary"),
        ([controls(), Arm("drug")], {"status": ["ok"] * 3 + ["empty"] * 3}, "Nothing usable was measured in this"),
        ([controls(), Arm("drug")], {"status": ["empty"] * 3 + ["ok"] * 3}, "is compared with"),
        ([controls(), Arm("drug", shift=50, columns={"role": "blank"})], {}, "Blanks"),
        ([controls(), Arm("drug", columns={"versus": "DHT 1 nM"})], {}, "not on this plate"),
        ([controls(), dosed("DHT", 1), dosed("DHT", 2), Arm("drug", columns={"versus": "DHT"})], {}, "several doses"),
        ([controls(), Arm("a"), Arm("drug", 2)], {"versus": [None] * 6 + ["a", "DMSO"]}, "differ in `versus`"),
    ],
)
def test_without_a_valid_test_there_is_a_reason_and_no_verdict(arms, change, reason):
    row = hits(plate(*arms).assign(**change)).loc["drug"]
    assert reason in row["reason"]
    assert row[["p_value", "q_value", "hit"]].isna().all()


def test_plates_with_different_comparators_are_not_averaged():
    items = plate(controls(), Arm("a"), Arm("drug"), plates=2)
    items.loc[(items["plate"] == "P0001") & (items["treatment"] == "drug"), "versus"] = "a"
    row = hits(items).loc["drug"]
    assert np.isnan(row["p_value"])
    assert "same `versus`" in row["reason"]


@pytest.mark.parametrize(("second", "is_hit"), [(10, True), (60, True), (-10, False), (0, False)])
def test_plates_must_agree_in_direction_but_not_in_size(second, is_hit):
    plates = [plate(controls(6), Arm("drug", shift=10)), plate(controls(6), Arm("DRUG", shift=second), seed=1)]
    row = hits(pd.concat([plates[0], plates[1].assign(plate="Q")])).loc["drug"]
    assert (row["hit"], row["n"], row["n_plates"]) == (is_hit, 6, 2)


def test_a_spoiled_control_well_makes_no_hits():
    items = plate(controls(), *(Arm(f"drug {number}") for number in range(20)))
    items.loc[0, "s0"] += 100
    assert (hits(items)["p_value"] > 0.2).all()


def test_one_spoiled_well_makes_no_hit():
    items = plate(controls(30), Arm("drug"))
    items.loc[32, "s0"] += 100
    assert hits(items).loc["drug", "p_value"] > 0.2


def test_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(0).uniform(size=200) ** 4
    q = stats.adjust_fdr(np.insert(p, 7, np.nan))
    assert np.isnan(q[7])
    np.testing.assert_allclose(np.delete(q, 7), multipletests(p, method="fdr_bh")[1])


def random_study(seed):
    rng = np.random.default_rng(seed)
    arms = [controls(int(rng.integers(1, 6)))]
    for dose in range(1, rng.integers(2, 8)):
        columns = {"dose": float(dose), "unit": "µM", "role": rng.choice(["sample", "sample", "positive", "blank"])}
        arms.append(Arm("ab"[dose // 6], int(rng.integers(1, 5)), rng.normal(dose), rng.lognormal(), columns=columns))
    options = {"items": (0, int(rng.integers(1, 20))), "replicate": str(rng.choice(["well", "dish"]))}
    items = simulate_scores(arms, rng=rng, plates=int(rng.integers(1, 4)), scores=2, **options)
    return items.assign(s0=items["s0"].mask(rng.uniform(size=len(items)) < 0.1), role=items["role"].map(str))


@pytest.mark.parametrize("seed", range(10))
def test_results_depend_on_neither_row_order_nor_units_and_fit_their_tables(seed):
    items, readouts = random_study(seed), [*S0, stats.Readout("s1", measurement="one")]
    other = items.sample(frac=1, random_state=0).assign(s0=lambda rows: 7 - 1000 * rows["s0"])
    stored = to_frame(to_arrow(results.contrasts("cell"), contrasts(other, readouts))).sample(frac=1, random_state=0)
    expected, found = (stats.combine_plates(table) for table in (contrasts(items, readouts), stored))
    pd.testing.assert_frame_equal(found.drop(columns="difference"), expected.drop(columns="difference"), rtol=1e-6)
    assert (found["p_value"].between(0, 1) | found["reason"].notna()).all()

    replicates, model = stats.summarise_replicates(items, readouts), stats.fit_model(stored)
    called, changes, fits = stats.call_hits(found), stats.measured_changes(model), stats.fit_dose_response(stored)
    declared = {table.name: {column.name for column in table.columns} for table in results.tables("cell")}
    for name, frame in {
        "replicates": replicates,
        "contrasts": contrasts(items, readouts),
        "model": model.variances,
        "tests": found,
        "treatment_tests": stats.treatment_tests(model),
        "readout_effects": stats.combine_readouts(stored),
        "changes": changes,
        "responses": stats.replicate_responses(replicates, model),
        "dose_points": stats.dose_points(model),
        "dose_response": fits,
        "hits": called,
        "treatments": stats.summarise_treatments(stats.treatment_tests(model), called, changes, fits),
    }.items():
        assert set(frame) == declared[name] - {"gr50", "gr_max"}


@pytest.mark.parametrize("change", [{}, {"treatment": None, "role": None}])
def test_a_plate_of_only_controls_or_without_a_map_gives_empty_tables(change):
    found = contrasts(plate(controls()).assign(**change))
    tables = stats.call_hits(stats.combine_plates(found)), stats.combine_readouts(found), stats.fit_dose_response(found)
    assert [len(table) for table in tables] == [0, 0, 0]
