import numpy as np
import pandas as pd
import pytest

from screening_assets.assays.afm import curve_figures, figures, map_figures
from screening_assets.mechanics import PROPERTIES, population
from screening_assets.report.palette import Palette
from screening_assets.simulate.afm_properties import simulate_properties
from screening_assets.som import Grid, Training
from screening_assets_tests.report.drawn import MARKUP, draw_all, texts


def traces(treatments, *, status="ok", hold=1):
    time_s = np.linspace(-1, 10 if hold else 0, 40)
    force_n = 1e-9 * np.exp(-np.abs(time_s))
    curve = pd.DataFrame(
        {"plate": "P", "curve": 0, "hold": hold, "status": status, "time_s": time_s, "force_n": force_n}
    )
    if status == "ok":
        curve["fit_n" if hold else "hertz_n"] = 0.99 * force_n
    if not hold:
        curve["indentation_m"] = 1e-6 * (1 + time_s)
    rows = [
        curve.assign(source=f"{name}/1.csv", treatment=name, role="control" if name == "DMSO" else "sample")
        for name in treatments
    ]
    return curve_figures.traces_of(pd.concat(rows, ignore_index=True))


@pytest.mark.parametrize(
    ("hold", "title"), [(1, "Stress relaxation and the Maxwell fit"), (None, "Indentation and the Hertz fit")]
)
def test_a_curve_is_drawn_with_the_fit_that_it_has_and_controls_come_first(hold, title):
    (figure,) = curve_figures.fitted_curves(traces([MARKUP, None, "DMSO"], hold=hold), Palette())
    assert (figure.title, figure.rows[0]["curve"]) == (title, "1. DMSO\nP/DMSO/1.csv")
    assert (figure.numbers["force_nn"].max(), figure.numbers["residual_pn"].max()) == pytest.approx((1, 10), rel=0.2)
    assert {"1. DMSO", "Force (nN)"} < set(draw_all([figure])[title])


def test_a_curve_without_a_fit_is_drawn_under_its_status():
    assert "1. No contact" in texts(curve_figures.left_out_curves(traces(["x"], status="no_contact"), Palette()))


@pytest.mark.parametrize("across", [4, 96])
def test_a_stiffness_map_shows_each_place_and_merges_neighbours_when_large(across):
    y, x = np.indices((across, across)).reshape(2, -1)
    fits = pd.DataFrame({"x_m": 2e-6 * x - 5e-5, "y_m": 2e-6 * y, "e_hertz_pa": np.where(x < across / 2, 500.0, 4000)})
    fits = fits.assign(plate="P", source="map", treatment="a", role="sample", status=np.where(y < 2, "too_stiff", "ok"))
    figure = curve_figures.stiffness_maps(curve_figures.mapped_files(pd.concat([fits, fits[:1].assign(source="one")])))
    grid = figure.numbers.pivot(index="y_um", columns="x_um", values="stiffness_pa")
    assert grid.shape == (min(across, 48),) * 2
    assert (grid.iloc[0].isna().all(), grid.iloc[-1, 0], grid.iloc[-1, -1]) == (True, 500, 4000)
    assert max(row["_x2"] for row in figure.rows) == pytest.approx(2 * across)
    if across < 48:
        assert "Stiffness (Pa)" in texts(figure)


def test_one_property_on_a_planar_rectangular_grid():
    fits = simulate_properties(rng=0).drop(columns=[name for name in PROPERTIES if name != "e_inst_pa"])
    cells, _ = population.collect_cells(fits)
    options = population.MapOptions(training=Training(restarts=1, epochs=30), topology="rectangular", toroidal=False)
    cell_map = population.cluster_map(population.fit_cell_map(cells, rng=0, options=options), cells, rng=0)
    counts = map_figures.counts(cell_map, cell_map.place(cells))
    assert counts.numbers["cells"].sum() == (cells["status"] == "ok").sum()
    assert "joined" not in map_figures.u_matrix(cell_map).caption
    assert all(draw_all([counts, map_figures.u_matrix(cell_map)]).values())


@pytest.mark.parametrize("grid", [Grid(5, 6), Grid(7, 4), Grid(4, 5, "rectangular")])
def test_a_border_runs_along_each_edge_of_a_lone_node(grid):
    summary = {"n_columns": grid.columns, "n_rows": grid.rows, "topology": grid.topology, "toroidal": True}
    nodes = pd.DataFrame({"cluster": [2] + [1] * (grid.size - 1)})
    layout = map_figures._Layout(population.CellMap(nodes, pd.DataFrame(), pd.DataFrame([summary])), 300)
    sides = len(layout.corners)
    assert len(layout.borders) == 2 * sides
    corners = layout.centres[0] + layout.pitch * layout.corners
    to_corners = np.linalg.norm(layout.borders[:sides, :, None] - corners, axis=3)
    assert (to_corners < 1e-6).sum(axis=(0, 1)).tolist() == [2] * sides


@pytest.mark.parametrize(
    ("mean", "se", "text"),
    [
        (612.3, 12.2, "612 ± 12"),
        (0.19031, 0.00234, "0.1903 ± 0.0023"),
        (3.14159, np.nan, "3.14"),
        (np.nan, np.nan, "–"),
    ],
)
def test_a_mean_is_rounded_to_its_error(mean, se, text):
    assert figures.mean_and_error(mean, se) == text
