import numpy as np
import pytest

from screening_assets.ingest.images.pixels import read_image
from screening_assets.segmentation.framing import find_view
from screening_assets.segmentation.presence import is_missed, shows_objects
from screening_assets.simulate.empty_wells import empty_well
from screening_assets_tests.segmentation.scenes import ASSAYS, cells, segmenter, spheroid


def test_wells_with_only_dirt_and_rims_show_nothing():
    views = [find_view(empty_well(np.random.default_rng(seed))) for seed in range(40)]
    for assay in ASSAYS:
        assert sum(shows_objects(view, assay) for view in views) <= 2


@pytest.mark.parametrize("assay", ASSAYS)
def test_dirt_and_rims_are_seldom_outlined(assay):
    wells = (empty_well(np.random.default_rng(seed), (260, 348)) for seed in range(20))
    assert sum(segmenter(assay).segment(well).any() for well in wells) <= 2


@pytest.mark.parametrize("diameter", [40, 120, 400, 560])
def test_a_spheroid_of_any_size_shows(diameter):
    assert shows_objects(find_view(spheroid(diameter, 600)[0]), "spheroid")


def test_a_field_is_missed_when_hardly_any_of_its_cells_are_outlined():
    image, labels = cells()
    view = find_view(image)
    verdicts = [is_missed(view, labels * (labels <= outlined), "cell") for outlined in (0, 1, 25, 50)]
    assert verdicts == [True, True, False, False]


def test_real_fields_show_their_objects(real_data):
    names = ["cell/usiigaci/test", "cell/bbbc030/test", "cell/livecell", "spheroid/organoid_id"]
    fields = [(path, name.partition("/")[0]) for name in names for path in (real_data / name / "images").iterdir()]
    assert np.mean([shows_objects(find_view(read_image(path)), assay) for path, assay in fields]) >= 0.95
