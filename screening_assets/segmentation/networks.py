"""The networks and their losses, in plain Keras 3. Importing this module loads the backend."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from screening_assets.segmentation.small_unet import NORM_EPSILON, wire
from screening_assets.segmentation.targets import CORE, FLOW_X, FLOW_Y, SIZE

VGG16_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


def build(architecture: str) -> keras.Model:
    """A network with random weights."""
    return {"small": small_unet, "unet": unet}.get(architecture, vgg16_unet)()


def named_weights(network: keras.Model) -> dict[str, np.ndarray]:
    """A network's weights, as a model folder stores them."""
    return {name: ops.convert_to_numpy(variable) for name, variable in _variables(network).items()}


def assign_weights(network: keras.Model, weights: Mapping[str, np.ndarray]) -> None:
    """Set those of a network's weights that are given."""
    variables = _variables(network)
    for name, value in weights.items():
        variables[name].assign(value)


def _variables(network: keras.Model) -> dict[str, keras.Variable]:
    return {f"{layer.name}/{variable.name}": variable for layer in network.layers for variable in layer.weights}


def small_unet() -> keras.Model:
    """A strided U-Net whose output has half the input's resolution.

    Its eight channels are the maps of `targets.object_maps`, then the foreground logits of the 2×2 input pixels.
    """

    def convolve(x: Any, name: str, width: int, size: int, stride: int) -> Any:
        x = layers.Conv2D(width, size, strides=stride, padding="same", use_bias=False, name=name)(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.95, epsilon=NORM_EPSILON, name=f"{name}_norm")(x))

    image = keras.Input((None, None, 2))
    x = wire(image, convolve, lambda coarse, fine: layers.UpSampling2D()(coarse) + fine)
    return keras.Model(image, layers.Conv2D(8, 3, padding="same", dtype="float32", name="head")(x))


def vgg16_unet() -> keras.Model:
    """The network of Vaidyanathan et al. 2021: VGG16's 13 convolutions, and a four-stage decoder."""
    return _plain_unet(VGG16_BLOCKS)


def unet() -> keras.Model:
    """The paper's baseline: the U-Net of Ronneberger et al. 2015, with padded convolutions."""
    return _plain_unet(((64, 2), (128, 2), (256, 2), (512, 2), (1024, 2)))


def _plain_unet(blocks: tuple[tuple[int, int], ...]) -> keras.Model:
    def convolve(x: Any, width: int, name: str) -> Any:
        return layers.Conv2D(width, 3, padding="same", activation="relu", kernel_initializer="he_normal", name=name)(x)

    x = image = keras.Input((None, None, 3))
    taps: list[Any] = []
    for block, (width, count) in enumerate(blocks, start=1):
        x = layers.MaxPooling2D()(x) if taps else x
        for number in range(1, count + 1):
            x = convolve(x, width, f"encoder{block}_{number}")
        taps.append(x)
    for skip, width in zip(taps[-2::-1], (512, 256, 128, 64), strict=True):
        x = layers.Concatenate()([layers.UpSampling2D()(x), skip])
        x = convolve(convolve(x, width, f"decoder{width}_1"), width, f"decoder{width}_2")
    # The sigmoid is left to the loss and the threshold, where it is exact in mixed precision too.
    return keras.Model(image, layers.Conv2D(1, 1, dtype="float32", name="head")(x))


def foreground_loss(truth: Any, output: Any) -> Any:
    """Binary cross-entropy. The last channel of `truth` is 0 where a patch reaches beyond its image."""
    return ops.mean(truth[..., 1:] * ops.binary_crossentropy(truth[..., :1], output, from_logits=True))


def object_loss(truth: Any, output: Any, *, flow_weight: float) -> Any:
    """The small network's loss, over its eight channels and the same last channel of `truth`."""
    inside = ops.mean(truth[..., 4:8], axis=-1)
    foreground = ops.mean(ops.binary_crossentropy(truth[..., 4:8], output[..., 4:], from_logits=True), axis=-1)
    core = ops.binary_crossentropy(truth[..., CORE], output[..., CORE], from_logits=True)
    flow = sum(ops.square(truth[..., axis] - output[..., axis]) for axis in (FLOW_Y, FLOW_X))
    size = ops.abs(truth[..., SIZE] - output[..., SIZE]) * ops.cast(inside > 0.99, "float32")
    emphasis = 1.0
    if not flow_weight:
        # A pixel of a small spheroid counts for more, or the few large ones would be all that is learned.
        emphasis += inside * ops.clip(0.5 - truth[..., SIZE], 0, 1.5)
    return ops.mean(
        truth[..., 8] * (emphasis * (foreground + 0.5 * core) + flow_weight * flow + (0.2 + 0.15 * flow_weight) * size)
    )


class OrthogonalMomentum(keras.optimizers.Adam):
    """Muon (Jordan et al. 2024) for hidden convolution kernels, and Adam for the other weights."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) < 4 or variable.shape[-1] <= 8:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.9 * momentum + gradient)
        step = ops.reshape(gradient + 0.9 * momentum, (-1, variable.shape[-1]))
        step = step / (ops.sqrt(ops.sum(ops.square(step))) + 1e-12)
        for _ in range(5):
            gram = ops.matmul(ops.transpose(step), step)
            step = 3.4445 * step + ops.matmul(step, 2.0315 * ops.matmul(gram, gram) - 4.775 * gram)
        size = 0.2 * max(step.shape) ** 0.5
        self.assign_sub(variable, learning_rate * size * ops.reshape(step, variable.shape))
