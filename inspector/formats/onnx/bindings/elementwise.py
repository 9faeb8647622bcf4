"""Element-wise ops, casts and reductions."""

import math
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.onnx.bindings import normalization
from inspector.formats.onnx.bindings.common import (
    Binder,
    dtype_option,
    flag,
    option,
    refusal,
    table,
)
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.ops.base.op import Op
from inspector.ops.base.wrappers import BroadcastFromAxis
from inspector.ops.elementwise import arithmetic, unary
from inspector.ops.elementwise.arithmetic import Binary, BinaryFunction, Variadic
from inspector.ops.elementwise.cast import Bitcast, Cast
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.elementwise.unary import Unary, UnaryFunction
from inspector.ops.reduction import reductions
from inspector.ops.reduction.cumulative import Cumulative
from inspector.ops.reduction.reductions import PositionOfExtreme, Reduce, Reducer

_FLOAT8 = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
_ROUNDS_UP_FROM = {"up": math.nextafter(0.5, 1), "nearest": 0.75, "down": 1.0}


def _lined_up(node: Node, op: Op) -> Op:
    return BroadcastFromAxis(op, node.attributes["axis"]) if "axis" in node.attributes else op


def _binary(function: BinaryFunction) -> Binder:
    op = Binary(function)

    def bind(node: Node) -> Op:
        return _lined_up(node, op)

    return bind


def _variadic(function: BinaryFunction) -> Binder:
    general = Variadic(function)
    return lambda node: Binary(function) if len(node.inputs) == 2 else general


def _power(node: Node) -> Op:
    types = {tensor.dtype for tensor in node.inputs if tensor}
    alike = len(types) == 1 and types != {np.dtype(object)}
    return _lined_up(node, Binary(arithmetic.POWER if alike else arithmetic.MIXED_POWER))


def _prelu(node: Node) -> Op:
    op, slope = Binary(arithmetic.PRELU), node.input(1)
    by_channel = node.version < 7 and slope is not None and len(slope.shape) == 1
    return BroadcastFromAxis(op, 1) if by_channel else op


def _with(make: Any, **defaults: Any) -> Binder:
    """A function of one operand that is made from the node's attributes."""
    return lambda node: Unary(make(*(option(node, *entry) for entry in defaults.items())))


def _elu(alpha: float) -> UnaryFunction:
    return unary.ELU if alpha == 1 else unary.scaled_elu(alpha, 1)


def _gelu(approximate: str) -> UnaryFunction:
    return {"none": unary.GELU, "tanh": unary.GELU_BY_TANH}[approximate]


def _cast(node: Node) -> Op:
    like = node.input(1)
    dtype = like.dtype if like else dtype_option(node, "to")
    untyped = like is not None and like.type_name == UNKNOWN_TYPE
    if dtype is None or untyped:
        raise refusal(f"casting to {node.outputs[0].type_name}")
    if dtype.name == "float8_e8m0fnu":
        threshold = _ROUNDS_UP_FROM[option(node, "round_mode", "up")]
        return Cast(dtype, flag(node, "saturate", True), threshold)
    return Cast(dtype, dtype.name in _FLOAT8 and flag(node, "saturate", True))


def _reduce(reduction: Reducer) -> Binder:
    return lambda node: Reduce(
        flag(node, "keepdims", True),
        reduction,
        axes=option(node, "axes", ()),
        none_means_all=not flag(node, "noop_with_empty_axes"),
    )


def _position(node: Node, largest: bool) -> Op:
    keep, last = flag(node, "keepdims", True), flag(node, "select_last_index")
    return PositionOfExtreme(keep, largest, last, axes=(option(node, "axis", 0),))


def _biased(function: UnaryFunction) -> Binder:
    return lambda node: unary.BiasedUnary(function) if node.input(1) else Unary(function)


_ACTIVATIONS = table(
    Family.ACTIVATION,
    "input",
    Relu=("Replaces negative values with 0.", Unary(unary.RELU)),
    LeakyRelu=("Scales negative values by a small slope.", _with(unary.leaky_relu, alpha=0.01)),
    Sigmoid=("Squashes values into 0 to 1.", Unary(unary.SIGMOID)),
    Tanh=("Squashes values into −1 to 1.", Unary(unary.TANH)),
    HardSigmoid=("A line, clamped to 0 to 1.", _with(unary.hard_sigmoid, alpha=0.2, beta=0.5)),
    HardSwish=("x × clamp(x + 3, 0, 6) ÷ 6.", Unary(unary.HARD_SWISH)),
    Elu=("x above 0, and alpha × (exp(x) − 1) below.", _with(_elu, alpha=1.0)),
    Celu=("An ELU whose slope has no jump at 0.", _with(unary.continuous_elu, alpha=1.0)),
    Selu=(
        "An ELU scaled to keep the mean and variance.",
        _with(unary.scaled_elu, alpha=1.6732632423543772, gamma=1.0507009873554805),
    ),
    Gelu=("x × the chance that a normal value is below x.", _with(_gelu, approximate="none")),
    Swish=("x × sigmoid(alpha × x).", _with(unary.swish, alpha=1.0)),
    Mish=("x × tanh(softplus(x)).", Unary(unary.MISH)),
    Softplus=("log(1 + exp(x)): a smooth ReLU.", Unary(unary.SOFTPLUS)),
    Softsign=("x ÷ (1 + |x|).", Unary(unary.SOFTSIGN)),
    ThresholdedRelu=("x above a threshold, else 0.", _with(unary.thresholded_relu, alpha=1.0)),
    Shrink=(
        "Moves values toward 0, and zeroes small ones.",
        _with(unary.shrink, lambd=0.5, bias=0),
    ),
)
_FUNCTIONS = {
    "Abs": ("The magnitude of", unary.ABSOLUTE),
    "Neg": ("The negative of", unary.NEGATIVE),
    "Sign": ("The sign of", unary.SIGN),
    "Exp": ("e to the power of", unary.EXP),
    "Expm1": ("One less than e to the power of", unary.EXPM1),
    "Log": ("The natural logarithm of", unary.LOG),
    "Log1p": ("The natural logarithm of one more than", unary.LOG1P),
    "Sqrt": ("The square root of", unary.SQRT),
    "Reciprocal": ("One over", unary.RECIPROCAL),
    "Erf": ("The error function of", unary.ERF),
    "Floor": ("The whole number at or below", unary.FLOOR),
    "Ceil": ("The whole number at or above", unary.CEIL),
    "Round": ("The whole number nearest to", unary.ROUND),
    "Sin": ("The sine of", unary.SIN),
    "Cos": ("The cosine of", unary.COS),
    "Tan": ("The tangent of", unary.TAN),
    "Asin": ("The inverse sine of", unary.ARCSIN),
    "Acos": ("The inverse cosine of", unary.ARCCOS),
    "Atan": ("The inverse tangent of", unary.ARCTAN),
    "Sinh": ("The hyperbolic sine of", unary.SINH),
    "Cosh": ("The hyperbolic cosine of", unary.COSH),
    "Asinh": ("The inverse hyperbolic sine of", unary.ARCSINH),
    "Acosh": ("The inverse hyperbolic cosine of", unary.ARCCOSH),
    "Atanh": ("The inverse hyperbolic tangent of", unary.ARCTANH),
    "Not": ("The opposite of", unary.LOGICAL_NOT),
    "BitwiseNot": ("The inverted bits of", unary.BITWISE_NOT),
    "IsNaN": ("A test for NaN on", unary.IS_NAN),
}
_PAIRS = {
    "Add": ("a + b", arithmetic.ADD),
    "Sub": ("a − b", arithmetic.SUBTRACT),
    "Mul": ("a × b", arithmetic.MULTIPLY),
    "Div": ("a ÷ b", arithmetic.DIVIDE),
    "Equal": ("Whether a = b", arithmetic.EQUAL),
    "Less": ("Whether a < b", arithmetic.LESS),
    "LessOrEqual": ("Whether a ≤ b", arithmetic.LESS_EQUAL),
    "Greater": ("Whether a > b", arithmetic.GREATER),
    "GreaterOrEqual": ("Whether a ≥ b", arithmetic.GREATER_EQUAL),
    "And": ("Whether both are true", arithmetic.LOGICAL_AND),
    "Or": ("Whether either is true", arithmetic.LOGICAL_OR),
    "Xor": ("Whether just one is true", arithmetic.LOGICAL_XOR),
    "BitwiseAnd": ("The bits set in both", arithmetic.BITWISE_AND),
    "BitwiseOr": ("The bits set in either", arithmetic.BITWISE_OR),
    "BitwiseXor": ("The bits set in just one", arithmetic.BITWISE_XOR),
}
_REDUCTIONS = {
    "Sum": ("sum", reductions.SUM),
    "Mean": ("mean", reductions.MEAN),
    "Prod": ("product", reductions.PRODUCT),
    "Max": ("largest value", reductions.UNBOUNDED_MAXIMUM),
    "Min": ("smallest value", reductions.UNBOUNDED_MINIMUM),
    "L1": ("sum of magnitudes", reductions.SUM_OF_MAGNITUDES),
    "L2": ("root of the sum of squares", reductions.norm(2)),
    "SumSquare": ("sum of squares", reductions.SUM_OF_SQUARES),
    "LogSum": ("logarithm of the sum", reductions.LOG_SUM),
    "LogSumExp": ("logarithm of the sum of exps", reductions.LOG_SUM_EXP),
}
_SHIFTS = {"LEFT": arithmetic.SHIFT_LEFT, "RIGHT": arithmetic.UNBOUNDED_SHIFT_RIGHT}

OPERATORS = {
    **normalization.OPERATORS,
    **_ACTIVATIONS,
    **{
        op: Operator(Family.ARITHMETIC, "input", f"{what} each value.", Unary(function))
        for op, (what, function) in _FUNCTIONS.items()
    },
    **{
        op: Operator(Family.ARITHMETIC, "a b", f"{what}, element by element.", _binary(function))
        for op, (what, function) in _PAIRS.items()
    },
    **{
        f"Reduce{op}": Operator(
            Family.REDUCTION, "input axes", f"The {what} along some axes.", _reduce(reduction)
        )
        for op, (what, reduction) in _REDUCTIONS.items()
    },
    **table(
        Family.ARITHMETIC,
        "a b",
        Pow=("a to the power b, element by element.", _power),
        Mod=(
            "What is left of a ÷ b, element by element.",
            lambda node: Binary(
                arithmetic.REMAINDER if flag(node, "fmod") else arithmetic.FLOOR_MODULO
            ),
        ),
        BitShift=(
            "Moves the bits of a by b places.",
            lambda node: Binary(_SHIFTS[option(node, "direction")]),
        ),
    ),
    **table(
        Family.ARITHMETIC,
        "inputs*",
        Sum=("Adds its inputs, element by element.", _variadic(arithmetic.ADD)),
        Max=("The largest of its inputs, element by element.", _variadic(arithmetic.MAXIMUM)),
        Min=("The smallest of its inputs, element by element.", _variadic(arithmetic.MINIMUM)),
        Mean=("The mean of its inputs, element by element.", Variadic(arithmetic.ADD, True)),
    ),
    **table(
        Family.REDUCTION,
        "input axis",
        ArgMax=("Where the largest value along an axis is.", partial(_position, largest=True)),
        ArgMin=("Where the smallest value along an axis is.", partial(_position, largest=False)),
        CumSum=(
            "Running totals along an axis.",
            lambda node: Cumulative(np.add, flag(node, "exclusive"), flag(node, "reverse")),
        ),
        CumProd=(
            "Running products along an axis.",
            lambda node: Cumulative(np.multiply, flag(node, "exclusive"), flag(node, "reverse")),
        ),
    ),
    "IsInf": Operator(
        Family.ARITHMETIC,
        "input",
        "A test for infinity on each value.",
        _with(
            lambda *signs: unary.is_infinite(*map(bool, signs)),
            detect_negative=1,
            detect_positive=1,
        ),
    ),
    "PRelu": Operator(
        Family.ACTIVATION, "input slope", "Scales negative values by learned slopes.", _prelu
    ),
    "Clip": Operator(
        Family.ACTIVATION,
        "input min max",
        "Keeps values between two bounds.",
        lambda node: Clamp(option(node, "min"), option(node, "max")),
    ),
    "Cast": Operator(
        Family.QUANTIZATION, "input", "Converts to another type.", _cast, decodes_constant=True
    ),
    "CastLike": Operator(Family.QUANTIZATION, "input like", "Converts to another's type.", _cast),
    "BitCast": Operator(
        Family.QUANTIZATION,
        "input",
        "Reads the same bits as another type.",
        lambda node: Bitcast(np.dtype(dtype_option(node, "to"))),
    ),
}
RUNTIME_OPERATORS = normalization.RUNTIME_OPERATORS | table(
    Family.ACTIVATION,
    "input bias",
    Gelu=(_ACTIVATIONS["Gelu"].about, Unary(unary.GELU)),
    BiasGelu=("GELU, after adding a bias.", _biased(unary.GELU)),
    FastGelu=("GELU by way of tanh, after adding any bias.", _biased(unary.GELU_BY_TANH)),
    QuickGelu=(_ACTIVATIONS["Swish"].about, _with(unary.swish, alpha=1.702)),
)
