import numpy as np
import pytest

from screening_assets.morphology.appearance import measure_appearance
from screening_assets.morphology.spheroids import measure_spheroids

Y, X = np.indices((300, 400))
LABELS = ((np.hypot(Y - 150, X - 120) < 50) + 2 * (np.hypot(Y - 150, X - 215) < 40)).astype(np.int32)
TRANSMISSION = np.array([1, 0.3, 0.8], np.float32)[LABELS]


@pytest.mark.parametrize("light", [1, 7.5, 1 + X / 800, np.where(np.hypot(Y - 150, X - 160) < 145, 1, 0.02)])
def test_brightness_is_the_share_of_light_let_through_whatever_the_light(light):
    found = measure_appearance((100 * light * TRANSMISSION).astype(np.float32), LABELS)
    assert [found[label][0] for label in (1, 2)] == pytest.approx([0.3, 0.8], rel=0.02)


def test_a_saturated_background_gives_no_brightness():
    found = measure_appearance(np.minimum(300 * TRANSMISSION, 255), LABELS)
    assert np.isnan(found[1][:2]).all() and np.isfinite(found[1][2:]).all()


@pytest.mark.parametrize(("long", "short"), [(60, 60), (120, 40)])
def test_diameter_and_volume_are_those_of_the_ellipsoid(long, short):
    labels = (np.hypot((X - 200) / long, (Y - 150) / short) < 1).astype(np.int32)
    row = measure_spheroids(labels, pixel_size_um=2).iloc[0]
    assert row["diameter"] == pytest.approx(2 * 2 * np.sqrt(long * short), rel=0.005)
    assert row["volume"] == pytest.approx(4 / 3 * np.pi * long * short**2 * 2**3, rel=0.015)
    assert np.isnan(row["intensity_mean"])
