import tomllib

import cv2
import numpy as np
import pandas as pd
import pytest

from screening_assets.morphology.spheroids import measure_spheroids
from screening_assets.simulate import spheroid_demo, spheroid_truth


def test_the_paper_size_has_the_papers_856_spheroids_in_10_conditions():
    drops = spheroid_demo.plan_demo(size="paper", seed=0).query("plate != @spheroid_demo.SERIES_PLATE")
    assert sorted(drops.groupby(["treatment", "dose"], dropna=False).size()) == [
        44,
        63,
        85,
        87,
        87,
        88,
        88,
        93,
        109,
        112,
    ]


def test_every_planned_spheroid_is_written_and_mapped(tmp_path):
    settings = spheroid_demo.write_demo(tmp_path, size="small", seed=0)
    assert tomllib.loads(settings)["spheroid"]["pixel_size_um"] == 7.5
    for plate, planned in spheroid_demo.plan_demo(size="small", seed=0).groupby("plate"):
        folder = tmp_path / "inbox" / "spheroid" / plate
        mapped = {
            path.relative_to(folder).as_posix(): row["treatment"]
            for row in pd.read_csv(folder / "platemap.csv").to_dict("records")
            for path in folder.glob(row.get("file") or f"*_{row['well']}.tif")
        }
        assert mapped == dict(zip(planned["file"], planned["treatment"], strict=True))


@pytest.mark.parametrize("kind", spheroid_truth.TYPES)
def test_drawn_spheroids_fit_the_frame_and_only_fragments_are_in_pieces(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        mask = spheroid_truth.draw_mask(kind, shape=spheroid_demo.FRAMES["small"], rng=rng)
        (row,) = measure_spheroids(cv2.connectedComponents(mask.view(np.uint8))[1]).itertuples()
        assert (row.status, row.n_colonies > 2) == ("ok", kind == "fragmented")
