import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

from benchmarks.stats_accuracy import dose_series
from screening_assets import stats
from screening_assets.report.figures.plate import plate_heat_map
from screening_assets.report.figures.responses import dose_response_curves, time_courses
from screening_assets.report.figures.treatment import treatment_picture
from screening_assets.report.palette import CONTROL, Palette
from screening_assets.simulate.scores import Arm, controls, simulate_scores

AWKWARD = "_$\\nope{$ 日本\n" + "x" * 300


def scored(arms, name="drug", **options):
    items = simulate_scores(arms, rng=np.random.default_rng(0), **options)
    items["treatment"] = items["treatment"].replace("drug", name)
    replicates = stats.summarise_replicates(items, [stats.Readout("s0")])
    return replicates, stats.compare_plate(replicates)


def pixels(panel):
    return np.asarray(Image.open(io.BytesIO(panel.png)).convert("RGB")).astype(int)


def area(panel, colour):
    return (pixels(panel) == ImageColor.getrgb(colour)).all(axis=-1).sum()


def roles(**treatments):
    return pd.DataFrame({"treatment": list(treatments), "role": list(treatments.values())})


def test_a_treatment_keeps_its_colour_in_any_spelling_and_in_another_assay():
    first = Palette.of(roles(DMSO="control", a="sample", b="sample"))
    second = Palette.of(roles(B="sample", c="sample", d="sample"), earlier=first.colours)
    assert (first["dmso"], second["b"]) == (CONTROL, first["B"])
    assert len({second[name] for name in "bcd"}) == 3


def test_where_colours_are_short_positives_and_hits_get_them():
    library = roles(**{f"drug {number:02}": "sample" for number in range(40)}, zinc="positive")
    palette = Palette.of(library, hits=["drug 39"])
    assert [palette.named(name) for name in ("zinc", "drug 39", "drug 38")] == [True, True, False]


def test_a_bar_is_as_long_as_its_effect_and_filled_only_if_significant():
    effects, palette = stats.combine_plates(scored([controls(), Arm("drug")])[1]), Palette(["drug"])

    def painted(**values):
        return area(treatment_picture(effects.assign(**values), palette), palette["drug"])

    assert painted(effect=8, p_value=0.01) == pytest.approx(2 * painted(effect=4, p_value=0.01), rel=0.03)
    assert painted(effect=8, p_value=0.5) < painted(effect=8, p_value=0.01) / 4
    assert painted(effect=np.nan, p_value=np.nan) == 0
    assert area(treatment_picture(effects[:0], palette), palette["drug"]) == 0


def test_the_heat_map_shows_a_well_where_it_is():
    replicates = scored([controls(48), Arm("drug", 48)])[0].assign(plate="P")
    one, other = (
        replicates.assign(score=replicates["score"].mask(replicates["replicate_id"] == well)) for well in ("B03", "D07")
    )
    whole = pixels(plate_heat_map(replicates))
    grey = [
        np.argwhere(
            (pixels(plate_heat_map(rows)) - whole).any(-1) & (pixels(plate_heat_map(rows)) == (228, 230, 233)).all(-1)
        )
        for rows in (one, other)
    ]
    np.testing.assert_allclose(np.median(grey[1], axis=0) - np.median(grey[0], axis=0), [2 * 18, 4 * 18], atol=1)
    assert plate_heat_map(replicates.assign(replicate="dish")) is None


def test_any_name_can_be_drawn_in_its_own_colour():
    arms = [
        Arm(arm.treatment, shift=arm.shift * time / 24, columns={**arm.columns, "time_h": time, "group": AWKWARD})
        for time in (0.0, 24.0)
        for arm in dose_series(0.5, height=20)
    ]
    (replicates, contrasts), palette = scored(arms, AWKWARD), Palette([AWKWARD])
    panels = [
        dose_response_curves(stats.fit_dose_response(contrasts), replicates, contrasts, palette),
        time_courses(contrasts, palette),
        treatment_picture(stats.combine_plates(contrasts), palette),
    ]
    assert all(area(panel, palette[AWKWARD]) > 100 for panel in panels)


def test_one_dose_at_one_time_draws_neither_curve_nor_course():
    replicates, contrasts = scored([controls(), Arm("drug", shift=9)])
    assert dose_response_curves(stats.fit_dose_response(contrasts), replicates, contrasts, Palette()) is None
    assert time_courses(contrasts, Palette()) is None
