"""Convolutions, products, pools and recurrent layers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

from inspector.formats.onnx.bindings import recurrent
from inspector.formats.onnx.bindings.common import Binder, by_rank, flag, option, refusal, table
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.activation import Activation
from inspector.ops.base.op import Op
from inspector.ops.elementwise import unary
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.elementwise.unary import Unary
from inspector.ops.linear.convolution import Convolution
from inspector.ops.linear.deformable_convolution import DeformableConvolution
from inspector.ops.linear.dense import FullyConnected
from inspector.ops.linear.einsum import Einsum
from inspector.ops.linear.filters import FilterOrder
from inspector.ops.linear.fused import FusedLayer
from inspector.ops.linear.matmul import MatrixProduct, ScaledProduct
from inspector.ops.linear.transposed_convolution import TransposedConvolution
from inspector.ops.linear.window import Window
from inspector.ops.pooling.pool import AveragePool, MaxPool, NormPool
from inspector.ops.reduction.reductions import MEAN, UNBOUNDED_MAXIMUM, Reduce, Reducer, norm
from inspector.ops.shape.identity import Identity

_AUTOMATIC_PADDING = {"SAME_UPPER": "SAME", "SAME_LOWER": "SAME_LOWER", "VALID": "VALID"}
_CLAMPS = {
    (None, ()): Activation.NONE,
    ("Relu", ()): Activation.RELU,
    ("Clip", (0, 6)): Activation.RELU6,
}
_FUSED_ACTIVATIONS: dict[str | None, Callable[..., Op]] = {
    None: Identity,
    "Relu": lambda *_: Unary(unary.RELU),
    "Tanh": lambda *_: Unary(unary.TANH),
    "Sigmoid": lambda *_: Unary(unary.SIGMOID),
    "HardSwish": lambda *_: Unary(unary.HARD_SWISH),
    "LeakyRelu": lambda alpha=0.01: Unary(unary.leaky_relu(alpha)),
    "HardSigmoid": lambda alpha=0.2, beta=0.5: Unary(unary.hard_sigmoid(alpha, beta)),
    "Clip": Clamp,
    "Softplus": lambda: Unary(unary.SOFTPLUS),
    "Softsign": lambda: Unary(unary.SOFTSIGN),
    "Elu": lambda alpha=1.0: Unary(unary.scaled_elu(alpha, 1.0)),
    "Selu": lambda alpha=1.6732632, gamma=1.050701: Unary(unary.scaled_elu(alpha, gamma)),
    "ThresholdedRelu": lambda alpha=1.0: Unary(unary.thresholded_relu(alpha)),
}


def _window(node: Node, rank: int) -> Window:
    """`rank` counts the spatial axes."""
    pads, automatic = option(node, "pads", ()), option(node, "auto_pad") or "NOTSET"
    padding: Any = tuple(zip(pads[:rank], pads[rank:], strict=True)) if any(pads) else "VALID"
    if min(pads, default=0) < 0:
        raise refusal("negative pads")
    strides, dilations = (option(node, name) or (1,) * rank for name in ("strides", "dilations"))
    if not 0 < rank == len(strides) == len(dilations):
        raise ValueError(f"the window does not have {rank} axes")
    return Window(
        strides,
        dilations,
        padding if automatic == "NOTSET" else _AUTOMATIC_PADDING[automatic],
        flag(node, "ceil_mode"),
    )


def convolution(node: Node, rank: int) -> Convolution:
    return Convolution(_window(node, rank - 2), FilterOrder.OIHW, channels_first=True)


def _transposed(node: Node, rank: int) -> Op:
    window = _window(node, rank - 2)
    return TransposedConvolution(
        window,
        FilterOrder.IOHW,
        channels_first=True,
        groups=option(node, "group", 1),
        output_padding=option(node, "output_padding", ()),
        output_size=option(node, "output_shape", ())[2 - rank :],
        scales_by_stride=window.same,
    )


def by_filter_rank(node: Node, make: Callable[[Node, int], Op], slot: int = 1) -> Op:
    """Where the filter's rank is not declared, the window's options may still tell it."""
    filters = node.input(slot)
    axes = len(option(node, "strides") or option(node, "dilations", ()))
    axes = axes or len(option(node, "pads", ())) // 2
    if axes and not (filters and filters.shape):
        return make(node, axes + 2)
    return by_rank(node, partial(make, node), slot)


def _by_filter(make: Callable[[Node, int], Op]) -> Binder:
    return partial(by_filter_rank, make=make)


def _fused_convolution(node: Node, rank: int) -> Op:
    name, parameters = option(node, "activation"), option(node, "activation_params", ())
    layer = convolution(node, rank)
    if (name, parameters) in _CLAMPS and not node.input(3):
        return replace(layer, activation=_CLAMPS[name, parameters])
    if name not in _FUSED_ACTIVATIONS:
        return replace(layer, activation=Activation.OTHER)
    return FusedLayer(layer, _FUSED_ACTIVATIONS[name](*parameters))


def _product(node: Node) -> Op:
    """Gemm and MatMul. The plain cases are the layers that other formats have too."""
    left, right, addend = map(node.input, range(3))
    transposes = flag(node, "transA"), flag(node, "transB")
    general = ScaledProduct(*transposes, option(node, "alpha", 1.0), option(node, "beta", 1.0))
    if not (left and right) or min(len(left.shape), len(right.shape)) < 2 or general.alpha != 1:
        return general
    units = right.shape[-1 - transposes[1]]
    if addend and (general.beta != 1 or units < 0 or addend.shape not in ((units,), (1, units))):
        return general
    if transposes == (False, True) and len(right.shape) == 2:
        return FullyConnected(keeps_dims=True)
    return MatrixProduct(*transposes)


def _fused_product(node: Node) -> Op:
    name = option(node, "activation")
    if name not in _FUSED_ACTIVATIONS:
        raise refusal(f"the activation {name}")
    given = {key: option(node, f"activation_{key}") for key in ("alpha", "beta", "gamma")}
    parameters = {key: value for key, value in given.items() if value is not None}
    make = _FUSED_ACTIVATIONS[name]
    if not parameters.keys() <= signature(make).parameters.keys():
        raise refusal(f"{name} with {', '.join(parameters)}")
    return FusedLayer(_product(node), make(**parameters))


def _deformable(node: Node) -> Op:
    pads = option(node, "pads", ())
    return DeformableConvolution(
        option(node, "strides", ()),
        option(node, "dilations", ()),
        pads[: len(pads) // 2],
        option(node, "offset_group", 1),
    )


def _pool_fields(node: Node) -> dict[str, Any]:
    size = node.attributes["kernel_shape"]
    return {"window": _window(node, len(size)), "size": size, "channels_first": True}


def _max_pool(node: Node) -> Op:
    if len(node.outputs) == 1:
        return MaxPool(**_pool_fields(node))
    return MaxPool(**_pool_fields(node), index_order="F" if flag(node, "storage_order") else "C")


def average_pool(node: Node) -> Op:
    return AveragePool(**_pool_fields(node), counts_padding=flag(node, "count_include_pad"))


def global_pool(node: Node, reduction: Reducer = MEAN) -> Op:
    return by_rank(node, lambda rank: Reduce(True, reduction, axes=tuple(range(2, rank))))


OPERATORS = {
    **table(
        Family.CONVOLUTION,
        "input filter bias",
        Conv=("Slides filters over the input, summing the products.", _by_filter(convolution)),
        ConvTranspose=(
            "Each input cell adds a scaled copy of the filter to a larger output.",
            _by_filter(_transposed),
        ),
    ),
    "DeformConv": Operator(
        Family.CONVOLUTION,
        "input filter offsets bias mask",
        "Convolves at shifted points.",
        _deformable,
    ),
    "Gemm": Operator(
        Family.DENSE, "input weights bias", "A matrix product, plus a bias.", _product
    ),
    "MatMul": Operator(Family.DENSE, "a b", "Multiplies matrices, or stacks of them.", _product),
    "Einsum": Operator(
        Family.DENSE,
        "inputs*",
        "Sums of products, written in Einstein's notation.",
        lambda node: Einsum(node.attributes["equation"]),
    ),
    **table(
        Family.POOL,
        "input",
        MaxPool=("The largest value in each window.", _max_pool),
        AveragePool=("The mean of each window.", average_pool),
        LpPool=(
            "The norm of each window.",
            lambda node: NormPool(**_pool_fields(node), power=option(node, "p", 2)),
        ),
        GlobalAveragePool=("The mean of each channel.", global_pool),
        GlobalMaxPool=(
            "The largest value of each channel.",
            partial(global_pool, reduction=UNBOUNDED_MAXIMUM),
        ),
        GlobalLpPool=(
            "The norm of each channel.",
            lambda node: global_pool(node, norm(option(node, "p", 2))),
        ),
    ),
    **recurrent.OPERATORS,
}
RUNTIME_OPERATORS = {
    "FusedConv": Operator(
        Family.CONVOLUTION,
        "input filter bias addend",
        "A convolution and its activation.",
        _by_filter(_fused_convolution),
    ),
    "FusedGemm": Operator(
        Family.DENSE, "input weights bias", "A dense layer and its activation.", _fused_product
    ),
}
