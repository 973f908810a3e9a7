import numpy as np
import pandas as pd
import pytest

from screening_assets.assays.well.scores import choose_scale, net_values
from screening_assets.assays.well.words import find_size, plain_words


@pytest.mark.parametrize(
    ("headers", "size"),
    [
        (["value"], "value"),
        (["area", "Cell count"], "Cell count"),
        (["Dead cell count", "Live"], "Live"),
        (["Green intensity", "Phase Object Confluence (%)"], "Phase Object Confluence (%)"),
        (["Caspase signal"], None),
        (["% inhibition"], None),
        (["roundness", "texture"], None),
    ],
)
def test_the_size_is_what_follows_the_living_cells(headers, size):
    assert find_size(headers) == size


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("cell_count", ("cell count", None)),
        ("RLU", ("RLU", None)),
        ("Phase Object Confluence (Percent)", ("phase object confluence", "%")),
        ("Nuclei_AreaShape_Area", ("nuclear area", None)),
        ("Cells_Intensity_MeanIntensity_Actin", ("cell mean intensity of Actin", None)),
    ],
)
def test_columns_get_plain_words(header, words):
    assert plain_words(header) == words


@pytest.mark.parametrize(
    ("relative", "scale"),
    [([1, 0.5, 0.02], ("log", 0)), ([1, 0], ("log", 0.05)), ([1, -0.04], ("log", 0.1)), ([1, -3, 40], ("linear", 0))],
)
def test_the_scale_follows_the_lowest_values(relative, scale):
    assert choose_scale(np.array(relative, float)) == scale


@pytest.mark.parametrize(("blank", "expected"), [(10, [90, 30]), (80, [100, 40])])
def test_blanks_are_subtracted_unless_they_hold_cells(blank, expected):
    wells = pd.DataFrame({"role": ["control", "sample", "blank"], "signal": [100.0, 40, blank]})
    net = net_values(wells.assign(status="ok", group=None, time_h=np.nan), "signal", subtract_blanks=True)
    assert net[:2].tolist() == expected
