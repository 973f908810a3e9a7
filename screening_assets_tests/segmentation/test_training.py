import io
import shutil

import cv2
import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import typer
from typer.testing import CliRunner

from screening_assets.cli.train import evaluate, train
from screening_assets.errors import UsageError
from screening_assets.segmentation import Segmenter, bundled_model, imagenet, read_card
from screening_assets.segmentation.fitting import TrainingRecipe, fit
from screening_assets.segmentation.labelled import deal, find_examples, hold_out
from screening_assets.segmentation.model import CHECKPOINT_FILE, read_weights
from screening_assets.segmentation.training import TrainingOptions, train_model
from screening_assets.simulate.spheroid_images import render_spheroids

VGG16_CONVOLUTIONS = {0: 64, 2: 64, 5: 128, 7: 128, 10: 256, 12: 256, 14: 256} | dict.fromkeys(
    (17, 19, 21, 24, 26, 28), 512
)


def command(*arguments):
    app = typer.Typer()
    app.command()(train)
    app.command()(evaluate)
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


@pytest.fixture
def labelled(tmp_path):
    """A lab that outlines only the dark middle of its spheroids, as the bundled network does not."""
    rng, folder = np.random.default_rng(0), tmp_path / "labelled"
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for number in range(4):
        distance = np.hypot(*(np.indices((96, 96)) - rng.uniform(40, 56, (2, 1, 1))))
        image = render_spheroids(distance < 28, rng=rng)
        cv2.imwrite(str(folder / f"images/{number}.png"), (image * 255).astype(np.uint8))
        cv2.imwrite(str(folder / f"masks/{number}.png"), (distance < 20).astype(np.uint8) * 255)
    return folder


@pytest.fixture(scope="module")
def vgg16_file(tmp_path_factory):
    """Random weights in torchvision's layout."""
    rng, tensors, channels = np.random.default_rng(0), {}, 3
    for index, width in VGG16_CONVOLUTIONS.items():
        kernel = rng.standard_normal((width, channels, 3, 3), np.float32)
        tensors[f"features.{index}.weight"] = kernel * (2 / 9 / channels) ** 0.5
        tensors[f"features.{index}.bias"] = rng.standard_normal(width, np.float32) / 10
        channels = width
    path = tmp_path_factory.mktemp("vgg16") / "model.safetensors"
    safetensors.numpy.save_file(tensors, path)
    return path


@pytest.fixture
def cached_download():
    path = huggingface_hub.try_to_load_from_cache(imagenet.REPOSITORY, "model.safetensors")
    if not isinstance(path, str):
        pytest.skip(f"{imagenet.REPOSITORY} has not been downloaded")
    return path


@pytest.mark.parametrize("source", ["vgg16_file", "cached_download"])
def test_the_converted_encoder_computes_what_the_file_describes(source, request):
    import keras

    from screening_assets.segmentation import networks

    path = request.getfixturevalue(source)
    network = networks.build("vgg16-unet")
    assert network.count_params() == 24_891_137
    networks.assign_weights(network, imagenet.encoder_weights(path))
    image = np.random.default_rng(1).standard_normal((32, 48, 3), np.float32)
    ours = keras.Model(network.input, network.get_layer("encoder5_3").output).predict_on_batch(image[None])[0]

    x = image.transpose(2, 0, 1).astype(float)
    with safetensors.safe_open(path, "numpy") as file:
        for index in VGG16_CONVOLUTIONS:
            if index in (5, 10, 17, 24):
                x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
            kernel, bias = (file.get_tensor(f"features.{index}.{part}") for part in ("weight", "bias"))
            padded, (_, height, width) = np.pad(x, [(0, 0), (1, 1), (1, 1)]), x.shape
            taps = (
                np.tensordot(kernel[:, :, i, j], padded[:, i : i + height, j : j + width], 1)
                for i, j in np.ndindex(3, 3)
            )
            x = np.maximum(sum(taps) + bias[:, None, None], 0)
    assert x.max() > 0.1
    np.testing.assert_allclose(ours, x.transpose(1, 2, 0), atol=1e-3)


def test_fine_tuning_learns_a_labs_outlines_and_evaluate_counts_only_unseen_images(labelled, tmp_path):
    model = tmp_path / "model"
    assert "Held-out images: dice" in command("train", "spheroid", labelled, "--out", model, "--steps", 40)
    card = read_card(model)
    (held_out,) = card.data["held_out"]
    files = {path.name for path in model.rglob("[!.]*.*")}
    assert files == {"card.json", "weights.safetensors", "learning_curves.png", f"{held_out}.png"}

    arguments = ("evaluate", "spheroid", labelled, "--model", "bundled", "--model", model)
    scores = pd.read_csv(io.StringIO(command(*arguments, "--csv"))).set_index(["model", "file"])
    assert scores["trained_on"].sum() == 3
    assert scores.loc[(str(model), held_out), "dice"] == pytest.approx(card.scores["mean"]["dice"])
    assert card.scores["mean"]["dice"] > 0.85 > scores.loc["bundled", "dice"].max()
    summary = [line.split() for line in command(*arguments).splitlines() if line.startswith(str(model))][-1]
    assert (float(summary[1]), summary[-1]) == (pytest.approx(card.scores["mean"]["dice"], abs=1e-3), "1")

    with pytest.raises(UsageError, match="already holds a model"):
        command("train", "spheroid", labelled, "--out", model)
    with pytest.raises(UsageError, match="is a spheroid model"):
        command("evaluate", "cell", labelled, "--model", model)


@pytest.mark.parametrize("name", ["weights.safetensors", "card.json", "learning_curves.png", CHECKPOINT_FILE])
def test_training_replaces_no_file_of_the_users(labelled, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=f"already has {name}"):
        command("train", "spheroid", labelled, "--out", tmp_path, "--force")
    assert (tmp_path / name).read_text() == "mine"


def test_scores_as_csv_hold_no_formula_unless_raw(labelled):
    for part in ("images", "masks"):
        (labelled / part / "0.png").rename(labelled / part / "=1+1.png")
    assert ",'=1+1.png," in command("evaluate", "spheroid", labelled, "--csv")
    assert ",=1+1.png," in command("evaluate", "spheroid", labelled, "--raw")


def test_an_interrupted_training_ends_where_an_unbroken_one_does(labelled, tmp_path):
    examples, options, reports = find_examples(labelled), TrainingOptions(steps=4, device="cpu"), []

    def interrupt(what, done):
        if done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model("cell", examples, [], tmp_path / "a", options=options, progress=interrupt)
    assert [path.name for path in (tmp_path / "a").glob("[!.]*")] == [CHECKPOINT_FILE]
    train_model("cell", examples, [], tmp_path / "a", options=options, progress=lambda _, done: reports.append(done))
    train_model("cell", examples, [], tmp_path / "b", options=options)
    assert reports == [0.75, 1]
    np.testing.assert_equal(read_weights(tmp_path / "a"), read_weights(tmp_path / "b"))


@pytest.mark.parametrize("architecture", ["vgg16-unet", "vgg16-unet-scratch", "unet"])
def test_each_of_the_papers_networks_lowers_its_loss(architecture, labelled, tmp_path, vgg16_file, monkeypatch):
    from screening_assets.segmentation import paper_recipe

    monkeypatch.setattr(paper_recipe, "_PATCH_PX", 32)
    monkeypatch.setattr(paper_recipe, "_PATCHES_PER_IMAGE", 4)
    examples = find_examples(labelled)
    options = TrainingOptions(architecture=architecture, steps=12, batch_size=2, imagenet_weights=vgg16_file)
    card = train_model("spheroid", examples[:3], [], tmp_path / "model", options=options)
    first, last = card.settings["epochs"]
    assert last["loss"] < first["loss"]
    weights, name = read_weights(tmp_path / "model"), "encoder3_1/kernel"
    assert np.array_equal(weights[name], imagenet.encoder_weights(vgg16_file)[name]) == (architecture == "vgg16-unet")
    assert Segmenter(tmp_path / "model").segment(examples[3].read()[0][:41, :50]).shape == (41, 50)


def test_training_stops_when_validation_stalls_and_keeps_the_best_epoch(tmp_path):
    import keras

    network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    network.compile(keras.optimizers.SGD(), "mean_absolute_error")
    one = np.ones((1, 1), np.float32)
    recipe = TrainingRecipe(
        network, lambda rng, n: [(one, 100 * one)] * n, [(one, 2 * one)], 50, 1, lambda _: 1.0, patience=3
    )
    history = fit(recipe, seed=0, minutes=None, checkpoint=tmp_path / "c", identity="", progress=lambda *_: None)
    assert [epoch["validation_loss"] for epoch in history] == [1, 0, 1, 2, 3]
    assert network.get_weights()[0] == 2


def test_cross_validation_scores_every_image_once(labelled):
    arguments = ("--architecture", "small", "--folds", 2, "--repeats", 1, "--steps", 1, "--csv")
    scores = pd.read_csv(io.StringIO(command("evaluate", "spheroid", labelled, *arguments)))
    assert sorted(scores["file"]) == ["0.png", "1.png", "2.png", "3.png"]
    assert scores["fold"].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_an_image_never_straddle_a_split(labelled, seed):
    for part in ("images", "masks"):
        shutil.copy(labelled / part / "0.png", labelled / part / "0 copy.png")
    examples, rng = find_examples(labelled), np.random.default_rng(seed)
    for kept, held in [*deal(examples, 3, rng), hold_out(examples, 0.01, rng), hold_out(examples, 0.9, rng)]:
        assert kept and held and len(kept) + len(held) == 5
        assert not {e.image_hash for e in kept} & {e.image_hash for e in held}


def overwrite(pattern, mask):
    return lambda folder: [cv2.imwrite(str(path), mask) for path in folder.glob(pattern)]


def remove(pattern):
    return lambda folder: [path.unlink() for path in folder.glob(pattern)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "is not a folder"),
        (remove("masks/*"), "holds no masks"),
        (remove("masks/2.png"), "no mask for images/2.png"),
        (remove("images/2.png"), "no image for masks/2.png"),
        (remove("*/[123].png"), "only one labelled image"),
        (overwrite("masks/1.png", np.eye(50, 60, dtype=np.uint8)), "1.png is 60×50 px, but its image is 96×96 px"),
        (overwrite("masks/*", np.zeros((96, 96), np.uint8)), "Every mask"),
    ],
)
def test_bad_labels_are_named_before_training_starts(labelled, tmp_path, spoil, message):
    spoil(labelled)
    with pytest.raises(UsageError, match=message):
        command("train", "spheroid", labelled, "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_unobtainable_imagenet_weights_are_explained_before_training_starts(labelled, tmp_path, monkeypatch):
    def offline(*arguments):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    arguments = ("train", "spheroid", labelled, "--out", tmp_path / "model", "--architecture", "vgg16-unet")
    with pytest.raises(UsageError, match=r"could not be downloaded.*--imagenet-weights"):
        command(*arguments)
    for wrong in (labelled / "images/0.png", bundled_model("cell") / "weights.safetensors", tmp_path / "absent"):
        with pytest.raises(UsageError, match="does not hold VGG16's weights"):
            command(*arguments, "--imagenet-weights", wrong)
    assert not (tmp_path / "model").exists()
