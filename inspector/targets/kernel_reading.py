"""What the runtimes' kernels read of a node, where that is less than the file says."""

from inspector.ir import Model, Node, Quantization, Tensor
from inspector.ir.editing import edited
from inspector.ops.base.context import Arithmetic
from inspector.targets import int8_spec, litert

LSTMS = frozenset({"LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"})
COMPARISONS = frozenset("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL".split())
_RECURRENT = LSTMS | {"RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN", "SVDF"}
RESCALING = frozenset(
    """
    ABS ADD ADD_N BATCH_MATMUL CUMSUM DEQUANTIZE DIV ELU EMBEDDING_LOOKUP EXP GELU HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX MEAN MUL PRELU QUANTIZE REDUCE_PROD RELU
    RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SOFTMAX SQRT SQUARED_DIFFERENCE SUB SUM TANH
    """.split()
).union(COMPARISONS, _RECURRENT, int8_spec.WEIGHTED)
"""Ops whose results depend on their tensors' scales."""
CLAMPING = frozenset(
    "ADD AVERAGE_POOL_2D CONV_3D CONV_3D_TRANSPOSE DIV L2_POOL_2D MAX_POOL_2D MUL SUB".split()
).union(int8_spec.WEIGHTED)
"""Ops that apply a fused activation as a lower and an upper bound."""
ACTIVATION = "fused_activation_function"


def misread_channels(node: Node, runtime: Arithmetic) -> list[Tensor]:
    """The per-channel tensors for which the node's kernel has room for just one scale.

    TFLite Micro puts the first channel's there, and LiteRT 0.
    """
    if node.op not in RESCALING or node.domain:
        return []
    found = [
        tensor
        for tensor in (*node.inputs, *node.outputs)
        if tensor and tensor.quantization and tensor.quantization.axes and tensor.bits <= 16
    ]
    if not found:
        return []
    if rule := int8_spec.WEIGHTED.get(node.op):
        return [tensor for tensor in found if tensor is not node.input(rule.weights)]
    if runtime is Arithmetic.TFLITE_MICRO:
        return [tensor for tensor in found if tensor.bits >= 8]  # It refuses packed ones.
    has_floats = any(t and t.dtype.kind == "f" for t in (node.input(0), *node.outputs))
    handled = node.op in ("QUANTIZE", "DEQUANTIZE", "EMBEDDING_LOOKUP", "BATCH_MATMUL")
    return [] if handled and has_floats else found


def skips_activation(node: Node) -> bool:
    """Whether its fused activation is one that no pair of bounds can stand for."""
    return node.op in CLAMPING and node.attributes.get(ACTIVATION) in ("TANH", "SIGN_BIT")


def as_read(model: Model, node: Node, runtime: Arithmetic) -> Node:
    """The node that the runtime in effect computes: nearly always `node` itself."""
    if model.format != litert.FORMAT:
        return node
    if skips_activation(node):
        node = edited(node, attributes={**node.attributes, ACTIVATION: "NONE"})
    if runtime is Arithmetic.TFLITE_MICRO and (misread := misread_channels(node, runtime)):
        read = {tensor: _with_first_scale(tensor) for tensor in misread}
        inputs = tuple(tensor and read.get(tensor, tensor) for tensor in node.inputs)
        outputs = tuple(read.get(tensor, tensor) for tensor in node.outputs)
        node = edited(node, inputs=inputs, outputs=outputs)
    return node


def _with_first_scale(tensor: Tensor) -> Tensor:
    assert tensor.quantization is not None
    first = Quantization.of(tensor.quantization.scales[0], tensor.quantization.zero_points[0])
    return edited(tensor, quantization=first)
