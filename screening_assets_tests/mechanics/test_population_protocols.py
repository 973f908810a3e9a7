import numpy as np
import pandas as pd
import pytest

from screening_assets.assays.afm.curve_tables import CURVE_FITS, SHORTENED_FITS
from screening_assets.mechanics import PROPERTIES, population
from screening_assets.mechanics.population.protocols import name_protocols
from screening_assets.simulate.afm_properties import Drug, simulate_properties
from screening_assets.study.reading import empty

K = 0.1


def pressed(end, *, stiffening=4, seed=0):
    """Cells under a pyramid, where F = E·δ² in units that make 1 nN press a control 2 µm deep."""
    fits = simulate_properties([Drug("DMSO", 45, role="control"), Drug("drug", 45, (stiffening,) * 2)], rng=seed)
    cells, rng = population.collect_cells(fits)[0], np.random.default_rng(seed)
    stiffness = cells["e_inst_pa"].to_numpy() / 1150 * 250
    load_n, depth_m = end(stiffness, (cells["treatment"] == "drug").to_numpy(), rng)
    return cells.assign(
        tip="pyramid",
        speed_m_s=5e-6 * rng.lognormal(0, 0.03, 90),
        load_n=load_n * rng.lognormal(0, 0.04, 90),
        indentation_m=depth_m * rng.lognormal(0, 0.03, 90),
        spring_constant_n_m=K,
    )


def to_force(ratio):
    return lambda stiffness, drug, _: (load := np.where(drug, ratio, 1) * 1e-9, np.sqrt(load / stiffness))


def to_depth(ratio):
    return lambda stiffness, drug, _: (stiffness * (depth := np.where(drug, ratio, 1) * 2e-6) ** 2, depth)


def fixed_ramp(stiffness, _, rng):
    depth_m = 2e-6 * rng.lognormal(0, 0.25, len(stiffness))
    return stiffness * depth_m**2, depth_m


@pytest.mark.parametrize("end", [to_force(1), to_depth(1), fixed_ramp], ids=["force", "depth", "ramp"])
@pytest.mark.parametrize("seed", range(3))
def test_what_a_stiffer_cell_does_to_the_load_or_the_depth_is_no_other_protocol(end, seed):
    assert name_protocols(pressed(end, seed=seed))[0].nunique() == 1


@pytest.mark.parametrize(("end", "words"), [(to_force(2), "to about 2 nN"), (to_depth(0.5), "about 1 µm")])
def test_another_setpoint_is_another_protocol(end, words):
    cells = pressed(end, stiffening=1)
    named = name_protocols(cells)[0].groupby(cells["treatment"]).unique()
    assert [len(each) for each in named] == [1, 1]
    assert words in named["drug"][0]
    assert words not in named["DMSO"][0]


def test_two_setpoints_in_one_dish_are_told_apart():
    cells = pressed(to_force(1))
    cells.loc[::4, "load_n"] *= 2
    cells.loc[::4, "indentation_m"] *= 2**0.5
    assert name_protocols(cells)[0].str.endswith("2 nN").tolist() == [number % 4 == 0 for number in range(90)]


def test_another_tip_is_another_protocol_and_a_lost_cell_has_that_of_its_dish():
    cells = pressed(to_force(1))
    cells.loc[cells["treatment"] == "drug", "tip"] = "sphere"
    cells.loc[[0, 89], ["tip", "load_n"]] = None, np.nan
    assert name_protocols(cells)[0].str.split().str[0].value_counts().to_dict() == {"pyramid": 45, "sphere": 45}


def test_a_hold_that_was_broken_off_shortens_no_other():
    lengths = {f"a/{n}": 10.0 for n in range(4)} | {"a/stopped": 1.3, "b/1": 5.0, "b/2": 5.01, "c/plain": np.nan}
    shorter = population.shorter_holds(pd.DataFrame({"source": list(lengths), "pause_s": list(lengths.values())}))
    assert shorter == {source: (5.0,) if length == 10 else () for source, length in lengths.items()}


def test_a_property_that_few_cells_of_a_condition_have_is_not_compared():
    cells = population.collect_cells(simulate_properties([Drug("DMSO", 30, role="control"), Drug("drug", 30)], rng=0))[
        0
    ]
    cells.loc[(cells["treatment"] == "drug") & (cells["tau2_s"] > cells["tau2_s"].median()), "tau2_s"] = np.nan
    counts = population.score_replicates(cells).groupby(["readout", "treatment"])["n"].sum()
    assert (counts["log_tau2_s"].tolist(), counts["log_e_inst_pa"].tolist()) == ([30, 0], [30, 30])


def test_a_plate_stored_without_curve_fits_keeps_its_cells_beside_one_that_has_them():
    old, new = (simulate_properties([Drug("DMSO", 30, role="control")], rng=0, plate=name) for name in ("old", "new"))
    old, new = (fits.assign(source=fits["file"], curve=0, hold=1) for fits in (old, new))
    curves = new.reindex(columns=[column.name for column in CURVE_FITS.columns]).assign(e_hertz_pa=900.0)
    joined = population.join_fits(pd.concat([old, new]), curves, empty(SHORTENED_FITS))
    cells = population.collect_cells(joined)[0].set_index("plate")
    alone = population.collect_cells(old)[0].set_index("plate")
    pd.testing.assert_frame_equal(cells.loc["old", ["status", *PROPERTIES]], alone[["status", *PROPERTIES]])
    assert cells["e_hertz_pa"].groupby("plate").count().to_dict() == {"new": 30, "old": 0}
