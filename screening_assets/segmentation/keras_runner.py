"""Running a Keras network in batches that fit in the device's memory."""

import threading
from collections.abc import Mapping

import numpy as np

from screening_assets.segmentation.devices import is_out_of_memory, on_device
from screening_assets.segmentation.small_unet import is_refined

_CALLS_BEFORE_GROWING = 50


class KerasRunner:
    """Runs inputs of one shape through a network in batches.

    The batch is halved whenever memory runs out. It grows back after a while, since another program may have held it.
    """

    def __init__(self, architecture: str, weights: Mapping[str, np.ndarray], *, device: str, batch_size: int) -> None:
        self.device, self.batch_size = device, batch_size
        self._largest_batch, self._calls = batch_size, 0
        self._lock = threading.Lock()
        with on_device(device):
            from screening_assets.segmentation import networks

            small = architecture == "small"
            self.network = networks.small_unet(refined=is_refined(weights)) if small else networks.build(architecture)
            networks.assign_weights(self.network, weights)
            # XLA would compile again for every image shape.
            self.network.jit_compile = False

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        outputs: list[np.ndarray] = []
        with self._lock, on_device(self.device):
            self._calls += 1
            if self._calls % _CALLS_BEFORE_GROWING == 0:
                self.batch_size = min(2 * self.batch_size, self._largest_batch)
            while batch := inputs[len(outputs) : len(outputs) + self.batch_size]:
                try:
                    outputs.extend(self.network.predict_on_batch(np.stack(batch)))
                except Exception as error:
                    if len(batch) == 1 or not is_out_of_memory(error):
                        raise
                    self.batch_size = len(batch) // 2
        return outputs
