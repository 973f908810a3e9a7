import numpy as np
import pytest

from screening_assets.segmentation import instances, score_masks
from screening_assets.segmentation.patches import Scene, random_patch
from screening_assets.segmentation.targets import CORE, FLOW_X, FLOW_Y, SIZE, object_maps, without_contacts
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells


@pytest.mark.parametrize("decode", [instances.cells, instances.spheroids])
@pytest.mark.parametrize("seed", range(3))
def test_a_perfect_output_gives_back_the_touching_objects(decode, seed):
    kinds = [Phenotype(24, tips=0)] * 30
    truth = arrange_cells(np.random.default_rng(seed), (160, 160), kinds, spacing=0.9, clumping=0.9)
    maps = object_maps(truth, flows=True)
    maps[..., CORE] = 10 * maps[..., CORE] - 5
    output = np.dstack([maps, *[np.where(truth > 0, 5, -5)] * 4]).astype(np.float32)
    maps_at_half_size = output + np.eye(8, dtype=np.float32)[SIZE]
    assert score_masks(truth, decode(maps_at_half_size))["f1"] > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_a_turned_and_zoomed_patch_keeps_its_targets_true(seed):
    labels = (np.hypot(*(np.indices((96, 96)) - 47.5)) < 20).astype(np.int32)
    scene = Scene.of(labels.astype(np.float32), labels, flows=True)
    _, truth = random_patch(np.random.default_rng(seed), scene, 128, distortion=0)
    inside = truth[..., 4:8].min(axis=2) > 0.99
    inwards = np.argwhere(inside).mean(axis=0) - np.argwhere(inside)
    flow = truth[inside][:, [FLOW_Y, FLOW_X]]
    assert np.median((flow * inwards).sum(axis=1) / (np.hypot(*inwards.T) + 1e-9)) > 0.97
    diameter = 2 * np.sqrt(truth[..., 4:8].sum() / np.pi)
    assert 32 * 2 ** np.median(truth[inside][:, SIZE]) == pytest.approx(diameter, rel=0.02)


def test_only_contacts_are_cut_out_of_the_foreground():
    np.testing.assert_array_equal(without_contacts(np.array([[0, 1, 1, 2, 2, 0, 3]])), [[0, 1, 0, 0, 1, 0, 1]])


@pytest.mark.parametrize("fill_holes", [True, False])
def test_objects_are_renumbered_and_lose_their_stray_pieces(fill_holes):
    labels = np.zeros((12, 12), np.int32)
    labels[1:6, 1:6], labels[3, 3], labels[10, 1], labels[7:9, 7:9] = 9, 0, 9, 4
    tidied = instances.tidy(labels, fill_holes=fill_holes)
    assert np.bincount(tidied.ravel())[1:].tolist() == [24 + fill_holes, 4]
