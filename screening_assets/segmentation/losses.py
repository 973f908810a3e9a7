"""What the networks are trained to minimise. Importing this module loads Keras's backend."""

from typing import Any

from keras import ops

from screening_assets.segmentation.targets import CORE, FLOW_X, FLOW_Y, SIZE


def foreground_loss(truth: Any, output: Any) -> Any:
    """Binary cross-entropy. The last channel of `truth` is 0 where a patch reaches beyond its image."""
    return ops.mean(truth[..., 1:] * ops.binary_crossentropy(truth[..., :1], output, from_logits=True))


def object_loss(truth: Any, output: Any, *, flow_weight: float) -> Any:
    """The small network's loss, over its eight channels. The last channel of `truth` weights each pixel."""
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
