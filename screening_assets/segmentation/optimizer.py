"""The small network's optimizer. Importing this module loads Keras's backend."""

from typing import Any

import keras
from keras import ops


class OrthogonalMomentum(keras.optimizers.Adam):
    """Muon (Jordan et al. 2024) for hidden convolution kernels, and Adam for the other weights."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4 or variable.shape[-1] <= 8:
            super().update_step(gradient, variable, learning_rate)
            return
        # Keras has no public way to a variable's Adam state. Sharing it keeps one list of variables to checkpoint.
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.9 * momentum + gradient)
        step = ops.reshape(gradient + 0.9 * momentum, (-1, variable.shape[-1]))
        step = step / (ops.sqrt(ops.sum(ops.square(step))) + 1e-12)
        for _ in range(5):
            gram = ops.matmul(ops.transpose(step), step)
            step = 3.4445 * step + ops.matmul(step, 2.0315 * ops.matmul(gram, gram) - 4.775 * gram)
        size = 0.2 * max(step.shape) ** 0.5
        self.assign_sub(variable, learning_rate * size * ops.reshape(step, variable.shape))
