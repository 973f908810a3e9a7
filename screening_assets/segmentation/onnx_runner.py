"""Running the small network on the CPU, without the seconds and the memory that TensorFlow costs every worker."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from screening_assets.segmentation.small_unet import NORM_EPSILON, is_refined, wire


class OnnxRunner:
    """The network with given weights. It takes one core a call, and may be called from several threads."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        # ONNX Runtime reports its use to its maker, unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is kept for each input shape, and shapes seldom repeat.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(_as_onnx(weights), options, providers=["CPUExecutionProvider"])

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        """The output for each height × width × 2 input, whose sides are multiples of 32."""
        return [self._session.run(None, {"image": x[None]})[0][0] for x in inputs]


def _as_onnx(weights: Mapping[str, np.ndarray]) -> bytes:
    """The network as an ONNX model, with its normalisations folded into its kernels."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def constant(values: np.ndarray) -> str:
        constants.append(numpy_helper.from_array(values.astype(np.float32), f"constant{len(constants)}"))
        return str(constants[-1].name)

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"node{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def convolve(x: str, kernel: np.ndarray, bias: np.ndarray, stride: int) -> str:
        # Keras's "same" puts the odd pixel of padding after the image.
        before, after = (len(kernel) - stride) // 2, (len(kernel) - stride + 1) // 2
        shape = {"strides": [stride] * 2, "pads": [before, before, after, after]}
        return node("Conv", x, constant(kernel.transpose(3, 2, 0, 1)), constant(bias), **shape)

    def layer(x: str, name: str, width: int, size: int, stride: int) -> str:
        gain = weights[f"{name}_norm/gamma"] / np.sqrt(weights[f"{name}_norm/moving_variance"] + NORM_EPSILON)
        bias = weights[f"{name}_norm/beta"] - gain * weights[f"{name}_norm/moving_mean"]
        return node("Relu", convolve(x, weights[f"{name}/kernel"] * gain, bias, stride))

    def double(x: str) -> str:
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return node("Resize", x, "", constant(np.array([1, 1, 2, 2])), **nearest)

    x = node("Transpose", "image", perm=[0, 3, 1, 2])
    x = wire(x, layer=layer, add=lambda a, b: node("Add", a, b), double=double, refined=is_refined(weights))
    x = node("Transpose", convolve(x, weights["head/kernel"], weights["head/bias"], 1), perm=[0, 2, 3, 1])
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, "height", "width", 2])
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "small", [image], [output], constants)
    return bytes(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )
