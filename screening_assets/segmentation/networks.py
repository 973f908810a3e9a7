"""The networks, in plain Keras 3. Importing this module loads the backend."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from screening_assets.segmentation.small_unet import NORM_EPSILON, wire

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


def small_unet(*, refined: bool = True) -> keras.Model:
    """A strided U-Net whose output has half the input's resolution.

    Its eight channels are the maps of `targets.object_maps`, then the foreground logits of the 2×2 input pixels.
    """

    def convolve(x: Any, name: str, width: int, size: int, stride: int) -> Any:
        x = layers.Conv2D(width, size, strides=stride, padding="same", use_bias=False, name=name)(x)
        # The decoder's residual layers start small, so that at first they change little.
        gain = keras.initializers.Constant(0.1 if name.startswith("refine") else 1.0)
        norm = layers.BatchNormalization(
            momentum=0.95, epsilon=NORM_EPSILON, gamma_initializer=gain, name=f"{name}_norm"
        )
        return layers.ReLU()(norm(x))

    image = keras.Input((None, None, 2))
    x = wire(image, layer=convolve, add=ops.add, double=lambda x: layers.UpSampling2D()(x), refined=refined)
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
