"""Running a Keras network in batches that fit in the device's memory."""

import threading
from collections.abc import Mapping

import numpy as np

from screening_assets.segmentation.devices import on_device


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
