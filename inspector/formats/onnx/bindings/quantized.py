"""Quantization, and the layers that work on integers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from inspector.formats.onnx.bindings import elementwise, layers, normalization
from inspector.formats.onnx.bindings.common import Binder, dtype_option, flag, option
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.base.wrappers import WithMovedAxis
from inspector.ops.indexing.select import Select
from inspector.ops.linear.matmul import MatrixProduct
from inspector.ops.normalization.softmax import Softmax
from inspector.ops.quantization.dequantize import Dequantize
from inspector.ops.quantization.integer_layer import IntegerLayer
from inspector.ops.quantization.qlinear import QLinear
from inspector.ops.quantization.quantize import DynamicQuantize, Quantize
from inspector.ops.shape.join import Concatenate

_TO_SUMS: dict[str, Any] = {"weights": 1, "zero_points": (2, 3)}
_TO_STEPS: dict[str, Any] = {
    "weights": 3,
    "zero_points": (2, 5),
    "scales": (1, 4),
    "output_scale": 6,
}


def _roles(*names: str) -> str:
    return " ".join(f"{name} {name}_scale {name}_zero_point" for name in names)


_OUTPUT = "output_scale output_zero_point"


def _linear_fields(node: Node) -> tuple[int, int, Any]:
    return (
        option(node, "axis", 1),
        option(node, "block_size", 0),
        dtype_option(node, "output_dtype"),
    )


def _convolution(node: Node, **slots: Any) -> Op:
    return layers.by_filter_rank(
        node,
        lambda _, rank: IntegerLayer(layers.convolution(node, rank), **slots, channel_axis=1),
        slots["weights"],
    )


def _gemm(node: Node) -> Op:
    product = MatrixProduct(flag(node, "transA"), flag(node, "transB"))
    layer = IntegerLayer(product, **_TO_STEPS, bias=6, alpha=option(node, "alpha", 1.0))
    return replace(layer, output_scale=7)


def _in_floats(about: str, bind: Binder, family: Family, *names: str) -> Operator:
    def between(node: Node) -> Op:
        op = bind if isinstance(bind, Op) or bind is None else bind(node)
        assert op is not None
        if flag(node, "channels_last"):
            op = WithMovedAxis(op, (0,), -1, 1, moves_back=True)
        return QLinear(op, tuple(range(0, 3 * len(names), 3)), 3 * len(names))

    return Operator(family, f"{_roles(*names)} {_OUTPUT}", f"{about} Quantized.", between)


def _like(op: str, *names: str, bind: Callable[[Node], Op] | None = None) -> Operator:
    plain = elementwise.OPERATORS.get(op) or layers.OPERATORS.get(op) or normalization.OPERATORS[op]
    return _in_floats(plain.about, bind or plain.bind, plain.family, *(names or ["input"]))


_CONVERSIONS = {
    "QuantizeLinear": Operator(
        Family.QUANTIZATION,
        "input scale zero_point",
        "Stores real values as steps of a scale.",
        lambda node: Quantize(
            *_linear_fields(node),
            saturates=flag(node, "saturate", True),
            precision=dtype_option(node, "precision"),
        ),
        decodes_constant=True,
    ),
    "DequantizeLinear": Operator(
        Family.QUANTIZATION,
        "input scale zero_point",
        "The real values that stored steps stand for.",
        lambda node: Dequantize(*_linear_fields(node)),
        decodes_constant=True,
    ),
}
OPERATORS = _CONVERSIONS | {
    "DynamicQuantizeLinear": Operator(
        Family.QUANTIZATION,
        "input",
        "Quantizes to uint8 over the input's own range, and gives the scale and zero point.",
        DynamicQuantize(),
    ),
    "MatMulInteger": Operator(
        Family.DENSE,
        "a b a_zero_point b_zero_point",
        "Multiplies 8-bit matrices into int32 sums.",
        IntegerLayer(MatrixProduct(), **_TO_SUMS),
    ),
    "ConvInteger": Operator(
        Family.CONVOLUTION,
        "input filter input_zero_point filter_zero_point",
        "Convolves 8-bit values into int32 sums.",
        partial(_convolution, **_TO_SUMS),
    ),
    "QLinearMatMul": Operator(
        Family.DENSE,
        f"{_roles('a', 'b')} {_OUTPUT}",
        "Multiplies quantized matrices.",
        IntegerLayer(MatrixProduct(), **_TO_STEPS),
    ),
    "QLinearConv": Operator(
        Family.CONVOLUTION,
        f"{_roles('input', 'filter')} {_OUTPUT} bias",
        "Convolves quantized values.",
        partial(_convolution, **_TO_STEPS, bias=8),
    ),
}
RUNTIME_OPERATORS = _CONVERSIONS | {
    "QGemm": Operator(
        Family.DENSE,
        f"{_roles('input', 'weights')} bias {_OUTPUT}",
        "Multiplies quantized matrices, and adds a bias.",
        _gemm,
    ),
    "QLinearAdd": _like("Add", "a", "b"),
    "QLinearMul": _like("Mul", "a", "b"),
    "QLinearSigmoid": _like("Sigmoid"),
    "QLinearLeakyRelu": _like("LeakyRelu"),
    "QLinearAveragePool": _like("AveragePool"),
    "QLinearGlobalAveragePool": _like("GlobalAveragePool"),
    "QLinearSoftmax": _like(
        "Softmax", bind=lambda node: normalization.along_axis(node, Softmax, option(node, "opset"))
    ),
    "QLinearWhere": Operator(
        Family.SHAPE,
        f"condition {_roles('if_true', 'if_false')} {_OUTPUT}",
        "Takes each element from one of two quantized tensors.",
        QLinear(Select(), (1, 4), output_scale=7, plain=1),
    ),
    "QLinearConcat": Operator(
        Family.SHAPE,
        f"{_OUTPUT} inputs*",
        "Joins quantized tensors along an axis.",
        lambda node: QLinear(
            Concatenate(node.attributes["axis"]), tuple(range(2, len(node.inputs), 3)), 0
        ),
    ),
}
