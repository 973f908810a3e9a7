"""Choosing between the CPU and a GPU, and putting Keras there."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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


def is_out_of_memory(error: Exception) -> bool:
    """TensorFlow, PyTorch and JAX each have their own way to say it."""
    names = ("ResourceExhaustedError", "OutOfMemoryError", "MemoryError")
    words = ("RESOURCE_EXHAUSTED", "out of memory", "OUT_OF_MEMORY", "ALLOC_FAILED")
    return type(error).__name__ in names or any(word in str(error) for word in words)


@contextmanager
def on_device(device: str, *, seed: int | None = None) -> Iterator[None]:
    """Build and run networks on a device: in mixed precision on a GPU, in single precision on the CPU.

    A GPU that is out of memory raises `OSError`, as other troubles do that may pass when another program ends.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow leaves oneDNN off on processors without AVX-512, where it still trains 1.4 times as fast.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    import keras

    if seed is not None:
        keras.utils.set_random_seed(seed)
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if device == "gpu" else "float32")
    try:
        with keras.device(f"{device}:0"):
            yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        advice = "Another program may be using it. Try again, lower the batch size, or set the device to cpu."
        raise OSError(errno.ENOMEM, f"The {device.upper()} is out of memory. {advice}") from error
    finally:
        keras.config.set_dtype_policy(before)
