"""Circle's ops: all of TFLite's, and a few of its own."""

from dataclasses import replace
from typing import Any

from inspector.errors import UnsupportedError
from inspector.formats.table import Dialect, Family, Operator
from inspector.formats.tflite import bindings as tflite
from inspector.formats.tflite.bindings.common import fused
from inspector.ir import Node
from inspector.ir.editing import edited
from inspector.ops.base.op import Op, Operand
from inspector.ops.linear.convolution import Convolution
from inspector.ops.normalization.layer_norm import (
    InstanceNormalization,
    LayerNormalization,
    RMSNormalization,
)
from inspector.ops.normalization.local_response import LocalResponseNormalization
from inspector.ops.pooling.base import Pool
from inspector.ops.resize.resize import Resize
from inspector.ops.shape.blocks import DepthToSpace, SpaceToDepth

_ADJOINTS = {"adjoint_lhs": "adj_x", "adjoint_rhs": "adj_y"}


def _instance_norm(node: Node) -> Op:
    rank = len(node.outputs[0].shape)
    # ONE's interpreter takes 4-D tensors as NHWC, and 3-D ones as (batch, channel, position).
    axes, channel = {4: ((1, 2), 3), 3: ((2,), 1)}[rank]
    epsilon = node.attributes["epsilon"]
    return InstanceNormalization(axes, epsilon, parameter_axis=channel, activation=fused(node))


def _channels_first(node: Node, op: Op) -> Op:
    """The same op for NCHW tensors. Filters keep their order."""
    x, filters = node.input(0), node.input(1)
    match op:
        case _ if node.attributes["data_format"] != "NCHW":
            pass
        case Convolution() if x and filters and filters.quantization and not x.quantization:
            pass  # How a float input gets quantized is decided by its last axis.
        case Convolution() | Pool() | DepthToSpace() | SpaceToDepth():
            return _checked(node, replace(op, channels_first=True))
        case Resize():
            return _checked(node, replace(op, axes=(2, 3)))
        case LocalResponseNormalization():
            return replace(op, axis=1)
        case LayerNormalization():
            return replace(op, axes=(2, 3), parameter_axis=1) if len(op.axes) == 2 else op
    raise UnsupportedError(
        f"there is no kernel for the data format {node.attributes['data_format']}"
    )


def _checked(node: Node, op: Op) -> Op:
    """Refuses a graph that says CHANNELS_FIRST but whose dims are those of NHWC tensors."""

    def operand(tensor: Any) -> Operand | None:
        value = (lambda: tensor.data) if tensor and tensor.is_constant else None
        return tensor and Operand(tensor.shape, tensor.dtype, value)

    if not any(tensor.shape_signature for tensor in node.outputs):
        shapes = op.shapes(*map(operand, node.inputs))
        if shapes is not None and shapes != [tensor.shape for tensor in node.outputs]:
            raise UnsupportedError("its graph is CHANNELS_FIRST, but its dims do not fit NCHW")
    return op


class _CircleDialect(Dialect):
    def make_op(self, node: Node) -> Op:
        if node.op == "BATCH_MATMUL":
            renamed = {_ADJOINTS.get(name, name): value for name, value in node.attributes.items()}
            node = edited(node, attributes=renamed)
        op = super().make_op(node)
        # The reader gives this attribute to the nodes whose meaning the graph's format changes.
        if "data_format" not in node.attributes or not self.knows(node):
            return op
        return _channels_first(node, op)


_OWN = {
    "INSTANCE_NORM": Operator(
        Family.NORMALIZATION,
        "input gamma beta",
        "Brings each channel of each image to mean 0 and variance 1, then scales and shifts it.",
        _instance_norm,
    ),
    "RMS_NORM": Operator(
        Family.NORMALIZATION,
        "input gamma beta",
        "Divides each row by its root mean square, then scales it.",
        lambda node: RMSNormalization((-1,), node.attributes["epsilon"]),
    ),
    "BCQ_FULLY_CONNECTED": Operator(
        Family.DENSE,
        "input weights_scales weights_binary bias weights_clusters",
        "A fully connected layer whose weights are sums of scaled sign bits.",
    ),
    "BCQ_GATHER": Operator(
        Family.SHAPE,
        "input_scales input_binary indices input_clusters",
        "Picks rows of a table whose values are sums of scaled sign bits.",
    ),
    "GRU": Operator(
        Family.RECURRENT,
        "input hidden_hidden hidden_hidden_bias hidden_input hidden_input_bias state",
        "Runs a gated recurrent unit over a sequence.",
    ),
    "ROPE": Operator(
        Family.ARITHMETIC,
        "input sin_table cos_table",
        "Rotates pairs of features by angles that encode their position.",
    ),
    "RUN_MODEL": Operator(Family.CONTROL, "values*", "Runs a model that is in another file."),
    "ATTENTION": Operator(
        Family.DENSE,
        "input wq wk wv wo cos sin mask key_cache value_cache position",
        "A whole attention layer, with its cache of keys and values.",
    ),
}

DIALECT = _CircleDialect(
    "Circle",
    {**tflite.DIALECT.operators, **{("", op): entry for op, entry in _OWN.items()}},
    {**tflite.DIALECT.labels, **_ADJOINTS},
    tflite.DIALECT.unset,
)
