"""Choosing between the CPU and a GPU, and running a Keras network there."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from screening_assets.errors import UsageError


def choose_device(wanted: str) -> str:
    """Resolve "auto", "cpu" or "gpu" to the device that will be used."""
    if wanted not in ("auto", "cpu", "gpu"):
        raise UsageError(f'The device "{wanted}" is unknown. Choose auto, cpu or gpu.')
    if wanted != "cpu" and _has_driver() and _claim_gpu():
        return "gpu"
    if wanted == "gpu":
        raise UsageError(
            'The device is set to "gpu", but no GPU can be used. Install the NVIDIA driver and '
            '`pip install ".[gpu]"`, or set the device to "auto".'
        )
    return "cpu"


def _has_driver() -> bool:
    """Asked first, because importing a backend only to learn that there is no GPU takes seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _claim_gpu() -> bool:
    """Whether Keras's backend sees a GPU. Its memory is then taken as needed, since a facility's card is shared."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import keras

    if keras.backend.backend() == "torch":
        return bool(sys.modules["torch"].cuda.is_available())
    if keras.backend.backend() == "jax":
        return sys.modules["jax"].default_backend() == "gpu"
    return bool(sys.modules["tensorflow"].config.list_physical_devices("GPU"))


@contextmanager
def on_device(device: str, *, seed: int | None = None) -> Iterator[None]:
    """Build and run networks on a device: in mixed precision on a GPU, in single precision on the CPU."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    if seed is not None:
        keras.utils.set_random_seed(seed)
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if device == "gpu" else "float32")
    try:
        with keras.device(f"{device}:0"):
            yield
    finally:
        keras.config.set_dtype_policy(before)


def is_out_of_memory(error: Exception) -> bool:
    """TensorFlow, PyTorch and JAX each have their own way to say it."""
    names = ("ResourceExhaustedError", "OutOfMemoryError", "MemoryError")
    return type(error).__name__ in names or "RESOURCE_EXHAUSTED" in str(error)


class KerasRunner:
    """Runs inputs of one shape through a network in batches, which it halves whenever memory runs out."""

    def __init__(self, architecture: str, weights: Mapping[str, np.ndarray], *, device: str, batch_size: int) -> None:
        self.device, self.batch_size = device, batch_size
        self._lock = threading.Lock()
        with on_device(device):
            from screening_assets.segmentation import networks

            self.network = networks.build(architecture)
            networks.assign_weights(self.network, weights)
            # XLA would compile again for every image shape.
            self.network.jit_compile = False

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        outputs: list[np.ndarray] = []
        with self._lock, on_device(self.device):
            while batch := inputs[len(outputs) : len(outputs) + self.batch_size]:
                try:
                    outputs.extend(self.network.predict_on_batch(np.stack(batch)))
                except Exception as error:
                    if len(batch) == 1 or not is_out_of_memory(error):
                        raise
                    self.batch_size = len(batch) // 2
        return outputs
