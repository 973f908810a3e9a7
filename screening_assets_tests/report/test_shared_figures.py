import pandas as pd
import pytest

from screening_assets.report.figures.comparisons import similarity_heat_map, synergy_matrix
from screening_assets.report.figures.time_course import change_over_time
from screening_assets.report.palette import CONTROL, OTHER, Palette
from screening_assets_tests.report.drawn import CHINESE, MARKUP, texts


def test_no_two_treatments_share_a_colour_and_positives_and_hits_get_theirs_first():
    roles = {f"drug {number:02}": "sample" for number in range(40)} | {"zinc": "positive", "DMSO": "control"}
    palette = Palette.of(pd.DataFrame({"treatment": list(roles), "role": list(roles.values())}), hits=["Drug 39"])
    own = [palette[name] for name in roles if palette[name] != OTHER]
    assert len(own) == len(set(own))
    assert (palette["dmso"], palette["drug 38"]) == (CONTROL, OTHER)
    assert palette.legend(["ZINC", "drug 38", "drug 39"])[0] == ["ZINC", "Others", "drug 39"]


def test_the_intervals_of_seven_doses_lie_apart():
    change = {
        "group": None,
        "unit": "µM",
        "measurement": "area",
        "change_percent": 5.0,
        "change_low": 0,
        "change_high": 9,
    }
    figure = change_over_time(
        [change | {"dose": dose, "time_h": time_h} for dose in range(1, 8) for time_h in (24, 48)]
    )
    assert len({row["_x"] for row in figure.rows}) == 14
    assert all(row["_x"] == pytest.approx(row["time_h"], abs=1) for row in figure.rows)
    assert {"7 µM", "Change in area (%)"} < set(texts(figure))


def test_the_synergy_matrix_stars_the_intervals_that_exclude_zero():
    pair = {"drug_a": CHINESE, "drug_b": MARKUP, "unit_a": "µM", "unit_b": None, "group": None, "time_h": None}
    pair |= {"measurement": "signal", "percent_of_control": 50.0, "hsa_excess": 1.0, "dose_b": 1.0}
    excesses = [(0.1, 2.0, -3.0, 7.0), (1.0, 25.0, 20.0, 30.0), (10.0, -12.0, None, None)]
    names = ("dose_a", "bliss_excess", "bliss_low", "bliss_high")
    drawn = texts(synergy_matrix([pair | dict(zip(names, each, strict=True)) for each in excesses]))
    assert {"+2.0", "+25*", "−12", f"{CHINESE} (µM)"} < set(drawn)


def test_the_similarity_heat_map_keeps_the_clustered_order():
    cells = [(row, column, name) for row, name in enumerate("cab") for column in range(3)]
    matrix = pd.DataFrame(cells[::-1], columns=["row", "column", "treatment"]).assign(similarity=0.5, group=None)
    assert [text for text in texts(similarity_heat_map(matrix)) if text in "abc"] == list("cabcab")
