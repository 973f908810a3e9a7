from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from screening_assets.mechanics import PROPERTIES, population
from screening_assets.simulate.afm_properties import PAPER_DRUGS, Drug, simulate_properties
from screening_assets.som import Grid, Training

QUICK = population.MapOptions(training=Training(restarts=2, epochs=100))
SMALL = [replace(drug, cells=60) for drug in PAPER_DRUGS]


def cells_of(drugs=SMALL, *, rng=0, **design):
    return population.collect_cells(simulate_properties(drugs, rng=rng, **design))[0]


def mapped(cells, options=QUICK, **choices):
    return population.cluster_map(population.fit_cell_map(cells, rng=0, options=options), cells, rng=0, **choices)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_node_is_the_mean_of_its_cells_in_their_own_units(scale):
    cells = cells_of()
    cell_map = mapped(cells, replace(QUICK, scale=scale))
    placed = cell_map.place(cells)
    forward, back = (np.log, np.exp) if scale == "log" else (np.array, np.array)
    busiest = cell_map.nodes.loc[cell_map.nodes["n_cells"].idxmax()]
    members = placed.loc[placed["node"] == busiest["node"], list(PROPERTIES)].to_numpy()
    np.testing.assert_allclose(busiest[list(PROPERTIES)], back(forward(members).mean(axis=0)))
    np.testing.assert_array_equal(cell_map.count(placed), cell_map.nodes["n_cells"])
    assert placed["distance"].mean() == pytest.approx(cell_map.summary["quantization_error"][0])


def test_the_same_seed_gives_the_same_clusters_in_any_order_of_rows():
    fits = simulate_properties(SMALL, rng=0)
    first, second = (population.collect_cells(rows)[0] for rows in (fits, fits.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(mapped(first).place(first), mapped(second[::-1]).place(second), check_exact=True)


def test_there_is_a_cluster_per_condition_numbered_from_the_softest():
    stiffness = mapped(cells_of()).nodes.groupby("cluster")["e_inst_pa"].mean()
    assert stiffness.index.tolist() == [1, 2, 3, 4]
    assert stiffness.is_monotonic_increasing
    assert mapped(cells_of(), clusters=6).nodes["cluster"].nunique() == 6


def test_beyond_eight_conditions_the_silhouette_chooses():
    drugs = [Drug(f"drug{k}", 20, (1 + 29 * (k % 2),) * 2) for k in range(10)]
    assert mapped(cells_of(drugs), replace(QUICK, scale="log")).nodes["cluster"].nunique() == 2


@pytest.mark.parametrize("grid", [Grid(11, 18), Grid(9, 4), Grid(3, 7, "rectangular", False)])
def test_a_chosen_grid_is_used(grid):
    options = replace(QUICK, shape=(grid.columns, grid.rows), topology=grid.topology, toroidal=grid.toroidal)
    cell_map = mapped(cells_of(), options)
    assert (cell_map.grid, len(cell_map.nodes)) == (grid, grid.size)


def test_new_cells_are_placed_on_a_saved_map(tmp_path):
    fitted = mapped(cells_of())
    for name, table in vars(fitted).items():
        table.to_parquet(tmp_path / name)
    saved = population.CellMap(**{name: pd.read_parquet(tmp_path / name) for name in vars(fitted)})
    new = cells_of([Drug("stiff", 50, (6, 6)), Drug("soft", 50, (0.4, 0.4))], rng=1)
    placed = saved.place(new)
    pd.testing.assert_frame_equal(placed, fitted.place(new), check_exact=True)
    assert placed.query("treatment == 'stiff'")["cluster"].min() > placed.query("treatment == 'soft'")["cluster"].max()


def test_blanks_do_not_shape_the_map():
    cells = cells_of()
    glass = cells_of([Drug("glass", 30, (1e4, 1e4), role="blank")])
    pd.testing.assert_frame_equal(mapped(pd.concat([cells, glass], ignore_index=True)).nodes, mapped(cells).nodes)


def test_a_plate_with_fewer_properties_does_not_impoverish_the_map():
    sparse = cells_of(plate="supplied", rng=1).drop(columns=[name for name in PROPERTIES if name != "e_inst_pa"])
    cells = pd.concat([cells_of(), sparse], ignore_index=True)
    cell_map = mapped(cells)
    assert tuple(cell_map.scaling["property"]) == PROPERTIES
    placed = cell_map.place(sparse).query("status == 'ok'")
    assert len(placed) > 235
    assert placed["node"].isna().all()
    assert set(placed["reason"]) == {"The map needs indentation_m, which this cell lacks."}


def test_a_map_takes_the_properties_there_are_and_leaves_out_a_constant_one():
    fits = simulate_properties(SMALL, rng=0).drop(columns=list(PROPERTIES[1:6] + PROPERTIES[7:])).assign(tau2_s=3.0)
    cells, _ = population.collect_cells(fits, further=["planted"])
    cell_map = mapped(cells)
    assert cell_map.scaling["property"].tolist() == ["indentation_m", "planted"]
    assert cell_map.nodes.groupby("cluster")["indentation_m"].mean().is_monotonic_decreasing


@pytest.mark.parametrize(
    ("size", "shape", "reason"), [(19, None, "20 usable cells, and there are 19"), (100, (11, 18), "smaller `grid`")]
)
def test_too_few_cells_give_a_reason_instead_of_a_map(size, shape, reason):
    cells = cells_of([Drug("drug", size)])
    placed = mapped(cells, replace(QUICK, shape=shape)).place(cells)
    assert (placed["status"] == "ok").all()
    assert placed["cluster"].isna().all()
    assert placed["reason"].str.contains(reason).all()


def test_a_codebook_holds_a_treatment_and_its_matched_controls_only():
    one = cells_of([Drug("DMSO", 40, role="control"), Drug("stiff", 30, (8, 8)), Drug("other", 25)], plate="one")
    unmatched = cells_of([Drug("DMSO", 50, role="control")], plate="one").assign(group="another line")
    two = cells_of([Drug("DMSO", 35, role="control"), Drug("other", 25)], plate="two")
    plates = [population.match_cells(pd.concat([one, unmatched], ignore_index=True)), population.match_cells(two)]
    nodes = population.fit_codebook(plates, "STIFF", rng=0, options=QUICK).nodes
    assert (nodes["n_cells"].sum(), nodes["n_treated"].sum()) == (70, 30)
    assert nodes.query("n_treated > 0")["e_inst_pa"].min() > nodes.query("n_cells > n_treated")["e_inst_pa"].max()
    assert population.fit_codebook(plates, "absent", rng=0).summary["reason"][0] == "The treatment has no usable cell."
