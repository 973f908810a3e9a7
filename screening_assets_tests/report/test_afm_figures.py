import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image

from screening_assets import stats
from screening_assets.assays.afm import figures as afm
from screening_assets.assays.afm import map_figures as afm_maps
from screening_assets.assays.afm.curve_tables import FIT_TRACES
from screening_assets.mechanics import PROPERTIES, population
from screening_assets.report.figures.conditions import MOST_SHOWN
from screening_assets.report.figures.table import table_panel
from screening_assets.report.palette import Palette
from screening_assets.report.panel import to_panel
from screening_assets.simulate.afm_properties import Drug, simulate_properties
from screening_assets.som import Grid, Training
from screening_assets.study.reading import empty

MAP_TITLES = ["U-matrix", "Codebook fans", "Cells per node", "Treatment map", "Component planes"]


def tables_of(fits, **options):
    cells, _ = population.collect_cells(fits)
    options = population.MapOptions(training=Training(restarts=1, epochs=30), **options)
    cell_map = population.cluster_map(population.fit_cell_map(cells, rng=0, options=options), cells, rng=0)
    cells = cell_map.place(cells)
    contrasts = stats.compare_plate(population.score_replicates(cells), dish_variance=0.1)
    summaries = ("properties_by_treatment", "clusters_by_treatment", "properties_by_cluster")
    return {
        "cells": cells,
        "fit_traces": empty(FIT_TRACES),
        "fold_changes": population.fold_changes(stats.combine_readouts(contrasts)),
        **dict(zip(["study_som", "som_scaling", "som_summary"], vars(cell_map).values(), strict=True)),
        **{name: getattr(population, name)(cells) for name in summaries},
    }


@pytest.fixture
def draw(monkeypatch):
    """Gives each panel by its title, with the texts that were drawn in it."""
    texts = {}

    def watched(figure, title, caption):
        texts[title] = [text.get_text().strip() for text in figure.findobj(Text)]
        return to_panel(figure, title, caption)

    def watched_table(header, rows, title, caption, **options):
        texts[title] = [cell for row in (header, *rows) for cell in row]
        return table_panel(header, rows, title, caption, **options)

    for module in (afm, afm_maps):
        monkeypatch.setattr(module, "to_panel", watched)
    monkeypatch.setattr(afm, "table_panel", watched_table)
    return lambda tables: {
        panel.title: (panel, texts[panel.title]) for panel in afm.panels(tables.get, Palette.of(tables["cells"]))
    }


def test_every_figure_is_drawn_and_names_stay_text(draw):
    drugs = [Drug("DMSO", 60, role="control"), Drug(r"$\nosuch{$", 40, (4, 4)), Drug("_under", 40)]
    tables = tables_of(simulate_properties(drugs, rng=0))
    drawn = draw(tables)
    first, last = ["Fold changes", "Properties by treatment"], ["Clusters by treatment", "Properties by cluster"]
    assert list(drawn) == first + MAP_TITLES + last
    assert all(np.asarray(Image.open(io.BytesIO(panel.png))).std() > 5 for panel, _ in drawn.values())
    assert {"DMSO", r"\$\nosuch{\$", "_under"} <= set(drawn["Treatment map"][1])
    depth_um = tables["cells"].query("treatment == 'DMSO' and status == 'ok'")["indentation_m"] * 1e6
    assert {"δ (µm)", f"{depth_um.mean():.3f} ± {depth_um.sem():.3f}"} <= set(drawn["Properties by treatment"][1])


def test_a_library_shows_its_controls_and_its_clearest_changes(draw):
    drugs = [Drug("vehicle", 60, role="control"), *(Drug(f"drug{k}", 9) for k in range(339)), Drug("zzz", 9, (6, 6))]
    drawn = draw(tables_of(simulate_properties(drugs, rng=0)))
    for title in ("Fold changes", "Properties by treatment", "Clusters by treatment"):
        panel, texts = drawn[title]
        assert "zzz" in texts
        assert ("vehicle" in texts) == (title != "Fold changes")
        assert len({text for text in texts if text.startswith("drug")}) < MOST_SHOWN
        assert "have all" in panel.caption
    assert sum(len(panel.png) for panel, _ in drawn.values()) < 2e6


def test_without_a_map_or_controls_the_means_are_still_shown(draw):
    assert list(draw(tables_of(simulate_properties([Drug("alone", 1)], rng=0)))) == ["Properties by treatment"]


def test_one_property_on_a_planar_rectangular_grid(draw):
    fits = simulate_properties(rng=0).drop(columns=[name for name in PROPERTIES if name != "e_inst_pa"])
    drawn = draw(tables_of(fits, topology="rectangular", toroidal=False))
    assert set(MAP_TITLES) < set(drawn)
    assert "joined" not in drawn["U-matrix"][0].caption


@pytest.mark.parametrize("grid", [Grid(5, 6), Grid(7, 4), Grid(4, 5, "rectangular")])
def test_a_border_runs_along_each_edge_of_a_lone_node(grid):
    summary = {"n_columns": grid.columns, "n_rows": grid.rows, "topology": grid.topology, "toroidal": True}
    nodes = pd.DataFrame({"cluster": [2] + [1] * (grid.size - 1)})
    sheet = afm_maps._Sheet(population.CellMap(nodes, pd.DataFrame(), pd.DataFrame([summary])))
    sides = len(sheet.tiles[0])
    assert len(sheet.borders) == 2 * sides
    to_corners = np.linalg.norm(sheet.borders[:sides, :, None] - sheet.tiles[0], axis=3)
    assert (to_corners < 1e-9).sum(axis=(0, 1)).tolist() == [2] * sides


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
    assert afm.mean_and_error(mean, se) == text
