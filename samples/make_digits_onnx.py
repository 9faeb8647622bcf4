"""Writes the float digit model as ONNX: the same weights, with the channels first.

python samples/make_digits_onnx.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

import inspector

DATA = Path(__file__).parent / "data"


def main() -> None:
    twin = inspector.load(DATA / "digits_float.tflite")
    weighted = (node for node in twin.nodes if len(node.inputs) == 3)
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def add(op: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(name: str, values: Any) -> str:
        constants.append(onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def layer(op: str, name: str, x: str, order: tuple[int, ...], **attributes: Any) -> str:
        _, weights, bias = next(weighted).inputs
        stored = constant(f"{name}.weight", weights.data.transpose(order))
        return add(op, name, x, stored, constant(f"{name}.bias", bias.data), **attributes)

    # TFLite's filters are OHWI, or IHWO if they are depthwise.
    plain, depthwise, same = (0, 3, 1, 2), (3, 0, 1, 2), [1, 1, 1, 1]
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    x = add("Relu", "stem_relu", layer("Conv", "stem", "image", plain, pads=same))
    x = add("MaxPool", "max_pool", x, **halving)
    skip = add("Relu", "widen_relu", layer("Conv", "widen", x, plain, pads=same))
    x = layer("Conv", "depthwise", skip, depthwise, pads=same, group=16)
    x = add("Clip", "depthwise_relu6", x, constant("zero", 0), constant("six", 6))
    x = add("Relu", "relu", add("Add", "residual", skip, layer("Conv", "pointwise", x, plain)))
    x = add("Relu", "reduce_relu", layer("Conv", "reduce", x, plain, strides=[2, 2]))
    x = add("AveragePool", "average_pool", x, **halving)
    # The classifier learned its features with the channels last.
    x = add("Flatten", "flatten", add("Transpose", "channels_last", x, perm=[0, 2, 3, 1]))
    add("Softmax", "probabilities", layer("Gemm", "classify", x, (0, 1), transB=1))

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 28, 28])
    scores = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 10])
    model = helper.make_model(
        helper.make_graph(nodes, "digits", [image], [scores], constants),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name="graph-inspector",
        doc_string="Reads one handwritten digit, white on black.",
    )
    names = repr(dict(enumerate(twin.class_names)))
    helper.set_model_props(model, {"Image.NominalPixelRange": "Normalized_0_1", "names": names})
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, DATA / "digits.onnx")

    examples = np.load(DATA / "digits.npz")
    images = examples["inputs"].transpose(0, 3, 1, 2)
    np.savez_compressed(DATA / "digits_nchw.npz", inputs=images, labels=examples["labels"])


if __name__ == "__main__":
    main()
