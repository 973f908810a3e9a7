import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.cell_accuracy import plates
from screening_assets import focus
from screening_assets.assays.cell import figures, profile_figures
from screening_assets.assays.cell.gallery import anomalous_cells
from screening_assets.report.figures.conditions import choose
from screening_assets.report.palette import Palette
from screening_assets.simulate.cell_tables import Condition, Noise, controls
from screening_assets_tests.report.drawn import MARKUP, draw_all, pixels


@pytest.fixture(scope="module")
def library():
    drugs = [Condition(f"{MARKUP}{i}", 2, responders=i / 30) for i in range(30)]
    design = [controls(4), Condition("weak positive", 2, 0.05, role="positive"), *drugs]
    (cells,) = plates(design, 1, Noise(cells=40, features=3))
    return focus.score_plate(cells.rename(columns={"f0": MARKUP}))


def test_every_figure_is_drawn_whatever_the_names(library):
    pds = focus.population_data(library)
    relative, palette = focus.relative_pds(pds, library.spaces.assign(plate="P1")), Palette.of(pds)
    profiles = focus.map_profiles(relative)
    drawn = [
        figures.distance_distributions(focus.distance_percentiles(library), palette),
        figures.progress_towards_positives(focus.classify(relative)[1], palette),
        profile_figures.principal_components(profiles, palette),
        profile_figures.clustered_heat_map(profiles, palette, str, kind="focused"),
        profile_figures.stability_matrix(focus.measure_stability(pds), str),
        profile_figures.significance_matrix(focus.compare_values(relative).dropna(subset="p_value"), str),
    ]
    assert all(any("weak positive" in text for text in texts) for texts in draw_all(drawn).values())
    assert "Of 31 conditions" in drawn[0].caption


def test_a_crowded_figure_keeps_the_comparator_the_positive_and_the_most_changed(library):
    distances = focus.distance_percentiles(library)
    shown, _ = choose(distances, distances.p50, most=3)
    assert shown.treatment.iloc[0] == "DMSO"
    assert set(shown.treatment[1:]) == {"weak positive", *distances.nlargest(2, "p50").treatment}


def test_the_gallery_cuts_the_cell_out_of_a_scaled_down_overlay(library, tmp_path):
    overlay = np.zeros((100, 200, 3), np.uint8)
    overlay[10:30, 150:170] = (255, 0, 0)
    Image.fromarray(overlay).save(tmp_path / "a.png")
    place = {"plate": "P1", "source": "a.tif"}
    image = {"file": "a.tif", "well": None, "mask": tmp_path, "width": 400, "height": 200, "um_per_px": np.nan}
    images = pd.DataFrame([place | image | {"overlay": tmp_path / "a.png"}])
    box = {"box_top": 20, "box_bottom": 60, "box_left": 300, "box_right": 340, "object": 7, "distance": 3.0}
    examples = focus.distance_percentiles(library).tail(1).assign(**place, **box)
    (tile,) = anomalous_cells(examples, images).rows
    assert (pixels(tile["_image"])[..., 0] > 128).mean() == pytest.approx(1 / 1.25**2, abs=0.03)
    assert anomalous_cells(examples, images.assign(overlay=tmp_path / "gone.png")) is None
