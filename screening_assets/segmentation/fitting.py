"""The training loop that every architecture shares, with its checkpoints."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.random import Generator

from screening_assets import atomic
from screening_assets.errors import ScreeningError
from screening_assets.segmentation.progress import Progress

Batch = tuple[np.ndarray, np.ndarray]

_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class TrainingRecipe:
    """A compiled Keras network, and how to train it.

    `batches(rng, steps)` draws one epoch. `rate` maps the share of training done to the learning rate. With
    `patience`, training stops after that many epochs without a gain on `validation`, and the best epoch is kept.
    """

    network: Any
    batches: Callable[[Generator, int], Iterable[Batch]]
    validation: Sequence[Batch]
    steps: int
    epoch_steps: int
    rate: Callable[[float], float]
    patience: int | None = None


def fit(
    recipe: TrainingRecipe, *, seed: int, minutes: float | None, checkpoint: Path, identity: str, progress: Progress
) -> list[dict[str, float]]:
    """Train in place, and return each epoch's `step`, `seconds`, `loss` and `validation_loss`.

    Every epoch ends with a checkpoint, from which a later call with the same `identity` carries on. An epoch's
    batches depend only on the seed and its number, so the result is that of an unbroken run. With `minutes`, the
    schedule is shortened as far as needed to end by then.
    """
    network = recipe.network
    network.optimizer.build(network.trainable_variables)
    variables = [*network.weights, *network.optimizer.variables]
    history, best = _resume(checkpoint, identity, variables)
    step, spent = (int(history[-1]["step"]), history[-1]["seconds"]) if history else (0, 0.0)
    started = time.monotonic() - spent

    def done() -> float:
        return max(step / recipe.steps, (time.monotonic() - started) / (60 * minutes) if minutes else 0)

    while not history or (done() < 1 and _epochs_without_gain(history) != recipe.patience):
        losses = []
        count = min(recipe.epoch_steps, recipe.steps - step)
        for batch in recipe.batches(np.random.default_rng([seed, len(history)]), count):
            network.optimizer.learning_rate = recipe.rate(min(done(), 1))
            losses.append(_loss(network, network.train_on_batch, batch))
            step += 1
            progress(f"Training, loss {np.mean(losses[-50:]):.3f}", min(done(), 1))
            if done() >= 1:
                break
        if not np.isfinite(losses).all():
            raise ScreeningError("Training diverged. Check the images and masks, or try another --seed.")
        epoch = {"step": step, "seconds": time.monotonic() - started, "loss": float(np.mean(losses))}
        if recipe.validation:
            checked = [_loss(network, network.test_on_batch, batch) for batch in recipe.validation]
            epoch["validation_loss"] = float(np.mean(checked))
        history.append(epoch)
        if recipe.patience and not _epochs_without_gain(history):
            best = network.get_weights()
        arrays = {f"now{i}": variable.numpy() for i, variable in enumerate(variables)}
        arrays |= {f"best{i}": array for i, array in enumerate(best)}
        notes = {"identity": identity, "history": json.dumps(history)}
        atomic.write_bytes(checkpoint, safetensors.numpy.save({k: np.asarray(v) for k, v in arrays.items()}, notes))
    if best:
        network.set_weights(best)
    return history


def _loss(network: Any, run: Callable[..., Any], batch: Batch) -> float:
    # Keras reports the mean since its metrics were last reset.
    network.reset_metrics()
    return float(run(*batch))


def _epochs_without_gain(history: Sequence[dict[str, float]]) -> int:
    lowest, count = np.inf, 0
    for epoch in history:
        loss = epoch.get("validation_loss", epoch["loss"])
        lowest, count = (loss, 0) if loss < lowest - _LEAST_GAIN else (lowest, count + 1)
    return count


def _resume(checkpoint: Path, identity: str, variables: Sequence[Any]) -> tuple[list[dict[str, float]], list]:
    """Restore the variables; return the history and the best weights so far. A foreign or damaged file is ignored."""
    try:
        opened = safetensors.safe_open(checkpoint, "numpy")
    except (FileNotFoundError, safetensors.SafetensorError):
        return [], []
    with opened as saved:
        if saved.metadata()["identity"] != identity:
            return [], []
        for i, variable in enumerate(variables):
            variable.assign(saved.get_tensor(f"now{i}"))
        best = [saved.get_tensor(f"best{i}") for i in range(len(saved.keys()) - len(variables))]
        return json.loads(saved.metadata()["history"]), best
