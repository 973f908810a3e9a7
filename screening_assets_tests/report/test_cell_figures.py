import io

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.cell_accuracy import plates
from screening_assets import focus, stats
from screening_assets.assays.cell.figures import panels
from screening_assets.assays.cell.gallery import gallery
from screening_assets.report.figures.conditions import choose
from screening_assets.report.palette import Palette
from screening_assets.simulate.cell_tables import Condition, Noise, controls


def library(count):
    drugs = [Condition(f"$\\drug{{{i}$", 2, responders=i / count) for i in range(count)]
    design = [controls(4), Condition("weak positive", 2, 0.05, role="positive"), *drugs]
    (cells,) = plates(design, 1, Noise(cells=40, features=3))
    return focus.score_plate(cells.rename(columns={"f0": "$\\bad{$"}))


def test_every_figure_is_drawn_whatever_the_names():
    scored = library(30)
    pds = focus.population_data(scored)
    relative = focus.relative_pds(pds, scored.spaces.assign(plate="P1"))
    tables = {
        "hits": stats.call_hits(focus.estimate_effects(scored.contrasts)[0]),
        "examples": focus.example_cells(scored),
        "distances": focus.distance_percentiles(scored),
        "profiles": focus.map_profiles(relative),
        "stability": focus.measure_stability(pds),
        "significance": focus.compare_values(relative),
        **dict(zip(("classifier", "predictions"), focus.classify(relative), strict=True)),
    }
    drawn = list(panels(tables.__getitem__, Palette.of(pds)))
    assert len({panel.title for panel in drawn}) == 9
    assert all(np.asarray(Image.open(io.BytesIO(panel.png))).std() > 10 for panel in drawn)
    assert "Of 31 conditions" in drawn[0].caption


def test_a_crowded_figure_keeps_the_comparator_the_positive_and_the_most_changed():
    distances = focus.distance_percentiles(library(30))
    shown, _ = choose(distances, distances.p50, most=3)
    assert shown.treatment.iloc[0] == "DMSO"
    assert set(shown.treatment[1:]) == {"weak positive", *distances.nlargest(2, "p50").treatment}


def test_the_gallery_cuts_the_cell_out_of_a_scaled_down_overlay(tmp_path):
    overlay = np.zeros((100, 200, 3), np.uint8)
    overlay[10:30, 150:170] = (255, 0, 0)
    Image.fromarray(overlay).save(tmp_path / "a.png")
    place = {"plate": "P1", "source": "a.tif"}
    masks = pd.DataFrame([place | {"well": None, "overlay": str(tmp_path / "a.png"), "width": 400}])
    box = {"box_top": 20, "box_bottom": 60, "box_left": 300, "box_right": 340, "object": 7, "distance": 3.0}
    examples = focus.distance_percentiles(library(1)).tail(1).assign(**place, **box)
    pixels = np.asarray(Image.open(io.BytesIO(gallery(examples, masks, Palette()).png)))
    assert (pixels == (255, 0, 0)).all(axis=2).sum() > 5000
    (tmp_path / "a.png").unlink()
    assert gallery(examples, masks, Palette()) is None
