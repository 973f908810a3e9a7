"""The mixed model against statsmodels and lmerTest, and what it does with experiments, times, losses and libraries."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.formula.api as smf

from benchmarks.stats_accuracy import six_doses
from screening_assets import stats
from screening_assets.simulate.scores import Arm, controls, simulate_scores
from screening_assets.stats.baseline import first_scans
from screening_assets.stats.library import median_polish

AREA = stats.Readout("s0", measurement="area", unit="µm²", transform="log", amount=True)


def study(*arms, seed=0, **options):
    return simulate_scores(arms, rng=np.random.default_rng(seed), **options)


def fit(items, readouts=(AREA,), **options):
    return stats.fit_model(stats.compare_plate(stats.summarise_replicates(items, readouts), **options))


def conditions(model):
    return stats.call_hits(stats.condition_tests(model)).set_index("treatment")


def treatments(model):
    called, points = stats.call_hits(stats.condition_tests(model)), stats.dose_points(model)
    parts = stats.treatment_tests(model), called, stats.measured_changes(model), stats.fit_curves(points, called)
    return stats.summarise_treatments(*parts).set_index("treatment")


@pytest.mark.parametrize(("wells", "experiment"), [(1, None), (1, "one day"), (3, "one day")])
def test_a_dose_series_in_blocks_is_statsmodels_anova(wells, experiment):
    same = []
    for seed in range(10):
        items = study(*six_doses(wells, top=4), plates=4, seed=seed).assign(experiment=experiment)
        expected, found = smf.ols("s0 ~ C(dose) + C(plate)", items.fillna({"dose": 0})).fit(), fit(items).estimates
        np.testing.assert_allclose(found["difference"], expected.params.filter(like="dose"))
        same += [*(np.isclose(found["se"], expected.bse.filter(like="dose")) & (found["df"] == expected.df_resid))]
    # By chance, a dose now and then looks erratic and gets a variance of its own.
    assert np.mean(same) >= 0.85


def test_wells_on_several_days_are_statsmodels_mixed_model():
    items = study(*six_doses(3, top=4), plates=4, day_sd=1).fillna({"dose": 0})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        groups = items["plate"] + items["dose"].astype(str)
        expected = smf.mixedlm("s0 ~ C(dose) + C(plate)", items, groups=groups).fit()
    model = fit(items)
    np.testing.assert_allclose(model.estimates["difference"], expected.fe_params.filter(like="dose"))
    np.testing.assert_allclose(model.estimates["se"], expected.bse_fe.filter(like="dose"), rtol=1e-3)
    sds = model.variances.loc[0, ["replicate_sd", "experiment_sd"]].tolist()
    assert sds == pytest.approx(np.sqrt([expected.scale, expected.cov_re.iloc[0, 0]]), rel=1e-3)
    assert (model.estimates["df"] == 18).all()


def test_the_trend_is_the_regression_on_the_doses_ranks():
    items = study(*six_doses(1, top=1), plates=4, seed=1).fillna({"dose": 0})
    items["rank"] = items["dose"].rank(method="dense")
    slope, blocks = (smf.ols(f"s0 ~ {term} + C(plate)", items).fit() for term in ("rank", "C(dose)"))
    t = slope.tvalues["rank"] * np.sqrt(slope.scale / blocks.scale)
    assert fit(items).trends["p_value"].item() == pytest.approx(2 * scipy.stats.t.sf(abs(t), blocks.df_resid))


def test_real_cells_on_three_days_are_no_hit_as_in_lmertest(real_data):
    cells = pd.read_csv(real_data / "cell/superviolin/data.csv.gz")
    expected = pd.read_csv(real_data / "cell/superviolin/reference.csv").iloc[0]
    absent = dict.fromkeys(["unit", "group", "versus", "well", "dish", "specimen"]) | {"dose": np.nan, "time_h": np.nan}
    role = np.where(cells["condition"] == "Drug", "sample", "control")
    items = cells.assign(
        plate="P", experiment=cells["day"].astype(str), treatment=role, role=role, status="ok", **absent
    )
    found = fit(items, [stats.Readout("value")]).estimates.iloc[0]
    assert list(found[["difference", "se", "df", "p_value"]]) == pytest.approx(
        list(expected[["estimate", "se", "df", "p"]]), rel=0.005
    )


def test_an_effect_on_one_day_is_no_hit_and_does_not_blunt_a_steady_one():
    items = study(controls(6), Arm("steady", 6, shift=-5), Arm("once", 6), plates=3)
    items.loc[(items["treatment"] == "once") & (items["plate"] == "P0001"), "s0"] -= 30
    found = treatments(fit(items))
    assert found["hit"].to_dict() == {"steady": True, "once": False}
    assert found.loc["steady", "evidence"] == "18 wells, 3 experiments"
    assert treatments(fit(items.assign(experiment="Monday"))).loc["steady", "evidence"] == "18 wells, 1 experiment"


def test_a_bell_shaped_response_is_a_hit_and_is_described_at_its_peak():
    doses = dict(zip((0.1, 0.3, 1, 3, 10, 30), (0, 0, 8, 0, 0, -0.5), strict=True))
    items = study(controls(), *(Arm("drug", shift=shift, columns={"dose": dose}) for dose, shift in doses.items()))
    row = treatments(fit(items)).loc["drug"]
    assert (row["hit"], row["dose"], row["lowest_active_dose"]) == (True, 1, 1)


def test_replicated_dishes_anywhere_in_the_study_replace_the_assumed_variance():
    single = study(controls(1), Arm("drug", 1), items=20, replicate="dish")
    other = study(controls(4), Arm("other", 4), items=20, replicate="dish", seed=1).assign(plate="Q")
    assert "dish_variance" in conditions(fit(single)).loc["drug", "reason"]
    for group in (None, "another line"):
        both = pd.concat([single, other.assign(group=group)])
        first, second = (conditions(fit(both, dish_variance=share)).loc["drug"] for share in (0, 0.9))
        assert (first["reason"], first["p_value"]) == (None, second["p_value"])


def on_plates(*plates, experiment="1"):
    parts = [study(*arms, seed=seed).assign(plate=f"P{seed}") for seed, arms in enumerate(plates)]
    return pd.concat(parts, ignore_index=True).assign(experiment=experiment)


def test_controls_on_one_other_plate_give_the_change_and_no_test():
    items = on_plates([controls(12)], [Arm("drug", shift=-9)])
    model = fit(items)
    assert model.estimates["difference"].item() == pytest.approx(items["s0"][12:].mean() - items["s0"][:12].mean())
    assert np.isnan(model.estimates["p_value"].item())
    assert "another plate" in conditions(model).loc["drug", "reason"]
    assert "no controls" in conditions(fit(items.assign(experiment=None))).loc["drug", "reason"]


def test_controls_on_several_other_plates_put_the_plates_variance_in_the_error():
    items = on_plates(*[[controls(12)]] * 5, [Arm("drug", 12, shift=-9)])
    means = items.groupby("plate")["s0"].mean().to_numpy()
    found = fit(items).estimates.iloc[0]
    assert found["se"] == pytest.approx(means[:5].std(ddof=1) * np.sqrt(1 + 1 / 5), rel=0.1)
    assert 4 <= found["df"] < 6


def test_a_condition_with_controls_on_one_of_its_plates_borrows_none():
    items = on_plates([controls(6), Arm("drug", shift=-9)], [Arm("drug", shift=-9)])
    assert fit(items).estimates["p_value"].item() == fit(items[items["plate"] == "P0"]).estimates["p_value"].item()


def test_an_outdated_plate_keeps_its_test_but_gives_no_absolute_value():
    items = study(controls(), Arm("drug", shift=-3), plates=2)
    contrasts = stats.compare_plate(stats.summarise_replicates(items, [AREA]))
    model = stats.fit_model(contrasts.assign(outdated=contrasts["plate"] == "P0000"))
    change = stats.measured_changes(model).iloc[0]
    assert (change["n"], change["control"]) == pytest.approx((6, np.exp(items["s0"][6:9].mean())))


def test_what_was_measured_in_another_way_is_not_compared():
    items = study(controls(), Arm("drug", shift=9)).assign(protocol=["10 s hold"] * 3 + ["5 s hold"] * 3)
    row = conditions(fit(items)).loc["drug"]
    assert pd.isna(row["hit"])
    assert "(5 s hold)" in row["reason"]
    assert "(10 s hold)" in row["reason"]


def time_course(*arms, times=(0.0, 48.0)):
    """Wells whose arms' shifts are there from the start."""
    start = study(*arms)
    noise = np.random.default_rng(1).normal(0, 0.2, (len(times), len(start)))
    return pd.concat(
        [start.assign(time_h=time, s0=start["s0"] + time / 48 + own) for time, own in zip(times, noise, strict=True)],
        ignore_index=True,
    )


def test_uneven_seeding_is_reported_and_is_no_hit():
    items = time_course(controls(6), Arm("small", 6, shift=-6), Arm("slow", 6))
    items.loc[(items["treatment"] == "slow") & (items["time_h"] > 0), "s0"] -= 1
    model = fit(items)
    found = treatments(model)
    assert found["hit"].to_dict() == {"slow": True, "small": False}
    assert "seeded unevenly" in found.loc["small", "summary"]
    assert conditions(model).loc["small", "hit"].tolist() == [False, False]
    assert treatments(fit(items, baseline=False)).loc["small", "hit"]


def test_a_specimen_is_its_own_baseline():
    items = time_course(controls(12), Arm("drug", 12)).assign(specimen=lambda rows: rows["well"], well=None)
    # The largest treated specimens are not found again, which must not pass for shrinkage.
    later = items[(items["time_h"] > 0) & (items["treatment"] == "drug")]
    model = fit(items.drop(later.nlargest(6, "s0").index))
    assert abs(model.estimates["difference"].iloc[-1]) < 0.3


def test_differences_at_the_start_that_follow_the_dose_are_pointed_out():
    assert "baseline = false" in treatments(fit(time_course(*six_doses(3, top=6)))).loc["drug", "reason"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [((0, 24), 1), ((-2, 0, 24), 2), ((1, 72), 1), ((24, 48), 0), ((1, 2, 4), 0), ((0,), 0), ((np.nan,), 0)],
)
def test_only_a_scan_before_the_drug_could_act_is_a_baseline(times, expected):
    assert first_scans(pd.DataFrame({"plate": "P", "time_h": times})).sum() == expected


def test_scans_of_two_plates_a_few_minutes_apart_are_one_time():
    items = time_course(controls(), Arm("drug"))
    model = fit(pd.concat([items, items.assign(plate="Q", time_h=items["time_h"] + 0.2)]))
    assert model.estimates[["time_h", "n_plates"]].to_numpy().tolist() == [[0, 2], [48, 2]]


def with_losses(items, lost, status="empty"):
    items = items.assign(status=np.where(items.index.isin(lost), status, "ok"))
    scored, intact = stats.with_loss(items, lost=["empty"], measurement="spheroids left")
    return treatments(fit(scored, [AREA, intact]))


def test_a_drug_that_leaves_nothing_is_the_strongest_hit():
    found = with_losses(study(controls(6), Arm("dissolver", 6), Arm("shrinker", 6, shift=-9)), range(6, 12))
    assert (found.index[0], found["hit"].tolist()) == ("dissolver", [True, True])
    assert found["p_value"].iloc[0] == pytest.approx(scipy.stats.fisher_exact([[6, 0], [0, 6]]).pvalue / 2)
    assert found["summary"].iloc[0] == "In 6 wells, 1 experiment: 0% of spheroids left against 100%."
    assert found["largest_change_percent"].iloc[0] == -100


def test_unreadable_files_and_one_empty_well_are_no_loss():
    items = study(controls(60), Arm("drug", 6))
    assert pd.isna(with_losses(items, range(60, 66), "unreadable").loc["drug", "hit"])
    assert with_losses(items, [60]).loc["drug", "p_value"] > 0.2


def test_losing_most_cells_of_every_dish_is_a_hit():
    items = study(controls(), Arm("drug"), items=10, replicate="dish")
    assert with_losses(items, [*range(30, 38), *range(40, 48), *range(50, 56)]).loc["drug", "p_value"] < 0.001


def test_a_well_that_was_empty_from_the_start_is_not_lost():
    items = time_course(controls(6), Arm("drug", 6))
    assert not with_losses(items, [*range(6, 10), *range(18, 22)]).loc["drug", "hit"]


def library(*, with_controls, seed=0):
    """Two plates of 384 wells with row and column effects, on which every sample differs from the controls."""
    samples = [Arm(f"inert {number}", 1, shift=5) for number in range(382 - 16 * with_controls)]
    arms = [
        *samples[:50],
        Arm("down", 1, shift=-5),
        Arm("up", 1, shift=15),
        *samples[50:],
        *[controls(16)] * with_controls,
    ]
    items = study(*arms, plates=2, seed=seed)
    return items.assign(s0=items["s0"] + 9 * items["well"].str.startswith("C") + 9 * items["well"].str.endswith("07"))


@pytest.mark.parametrize("with_controls", [True, False])
def test_on_a_library_plate_the_samples_are_the_reference(with_controls):
    model = fit(library(with_controls=with_controls))
    found = conditions(model)
    assert set(found.index[found["hit"]]) == {"down", "up"}
    assert (found["hit"] == (found["q_value"] <= 0.05)).all()
    assert found.loc[["down", "up"], "difference"].tolist() == pytest.approx([-10, 10], abs=2)
    assert np.mean(found["p_value"] < 0.05) < 0.065
    assert "B-score" in stats.describe_methods(model.variances, model.contrasts)


def test_a_library_whose_doses_run_along_the_rows_is_not_polished():
    items = library(with_controls=False)
    contrasts = fit(items.assign(dose=items["well"].str[0].map(ord) * 1.0)).contrasts
    assert set(contrasts["library"]) == {"median"}


def test_median_polish_leaves_only_what_rows_and_columns_do_not_explain():
    rows, columns = np.divmod(np.arange(96), 12)
    odd = 7.0 * (np.arange(96) == 40)
    np.testing.assert_allclose(median_polish(rows**2 - 3.0 * columns + odd, rows, columns, rows >= 0), odd, atol=1e-9)


def test_the_methods_say_only_what_ran():
    def methods(items):
        model = fit(items)
        return stats.describe_methods(model.variances, model.contrasts)

    texts = [
        methods(study(controls(1), Arm("drug", 1), items=20, replicate="dish")),
        methods(study(*six_doses(3), plates=3)),
        methods(time_course(controls(), Arm("drug"))),
    ]
    for own, words in enumerate(
        (["10% of the variance"], ["experiment × condition", "trend", "EC50"], ["before treat"])
    ):
        for word in words:
            assert [word in text for text in texts] == [index == own for index in range(3)]


def awkward_study(seed):
    """Random groups, times, experiments, protocols, comparators, losses and gaps, all at once."""
    rng = np.random.default_rng(seed)

    def some(*values):
        return list(values[: rng.integers(1, len(values) + 1)])

    arms = []
    for group in some(None, "B"):
        for time_h in rng.permutation([some(np.nan), some(0.0, 24.0, 48.0), some(24.0, np.nan)][seed % 3]):
            where = {"group": group, "time_h": time_h}
            arms.append(controls(int(rng.integers(1, 4)), **where))
            for name, versus in some(("a", None), ("b + a 1 µM", None), ("c", "a 1 µM")):
                for dose in some(1.0, 3.0, 10.0, 30.0, 100.0):
                    columns = where | {"dose": dose, "unit": "µM", "versus": versus}
                    arms.append(Arm(name, int(rng.integers(1, 4)), -rng.exponential(2), columns=columns))
    items = study(*arms, seed=seed, plates=int(rng.integers(1, 5)), items=(1, int(rng.integers(1, 6))), scores=2)
    plate = pd.factorize(items["plate"])[0]
    items["well"] = items["well"].groupby([plate, items["time_h"].fillna(-1)]).rank("dense").map("A{:02.0f}".format)
    items["experiment"] = rng.choice([None, "x", "X", "y"], 5)[plate]
    items["protocol"] = rng.choice([None, None, "other"], 5)[plate]
    items["status"] = rng.choice(["ok", "empty", "unreadable"], len(items), p=rng.dirichlet([8, 1, 0.5]))
    return items[~((rng.random(5) < 0.3)[plate] & (items["role"] == "control"))]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_study_gives_consistent_answers_or_reasons(seed):
    items, intact = stats.with_loss(awkward_study(seed), lost=["empty"], measurement="spheroids left")
    replicates = stats.summarise_replicates(items, [AREA, stats.Readout("s1", measurement="one"), intact])
    model = stats.fit_model(stats.compare_plate(replicates))
    for table in (conditions(model), treatments(model)):
        assert (table["p_value"].between(0, 1) | table["reason"].notna()).all()
        assert (table["hit"].fillna(False) == (table["q_value"] <= 0.05)).all()
    assert not treatments(model)["summary"].str.contains("nan|None|inf").any()
    changes = stats.measured_changes(model).dropna(subset=["change_low", "p_value"])
    assert (changes["change_low"] <= changes["change_percent"] + 1e-9).all()
    assert (changes["change_percent"] <= changes["change_high"] + 1e-9).all()
    assert not ((changes["p_value"] < 0.05) & (changes["change_low"] < -1e-9) & (changes["change_high"] > 1e-9)).any()
    assert len(stats.replicate_responses(replicates, model)) == len(replicates)
    assert stats.describe_methods(model.variances, model.contrasts) or model.variances.empty
