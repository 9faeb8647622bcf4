"""Element-wise functions of one operand: the op, and the table of functions and activations."""

import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from inspector.errors import RunError
from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels.arrays import in_blocks, in_single_precision
from inspector.kernels.erf import erf, erfc, gelu
from inspector.kernels.lookup_tables import Elementwise, rounded_once, tabulated
from inspector.kernels.probabilities import sigmoid
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext, InputGradients, no_backward, passed_back
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.integer_stages import (
    ALL_QUANTIZED,
    BYTES,
    SIGNED,
    Narrated,
    narrate,
    uniform_affines,
)
from inspector.ops.base.kinds import ProbabilityTransform, Trait
from inspector.ops.base.shapes import Broadcasting, Pointwise
from inspector.ops.base.worksheet import Worksheet, added, number
from inspector.ops.elementwise import integer_unary as integer
from inspector.ops.elementwise import on_formulas
from inspector.ops.elementwise.arithmetic import leaky, refuse_types
from inspector.ops.elementwise.integer_unary import Builder
from inspector.ops.elementwise.on_formulas import has_formulas


class UnaryFunction(Frozen):
    name: str
    apply: Elementwise
    """On plain numbers."""
    integer: Builder | None = None
    quantized_types: Collection[str] = ()
    """The types that `integer` takes."""
    is_root: bool = False
    """A quantized operand below zero stops the run, as it does in the runtimes."""
    slope: Callable[[Array, Array], Any] | None = None
    """The derivative, given the operand and the result."""
    clamp: tuple[float, float] | None = None
    """Given if all that it does is to keep values within this range."""
    on_formulas: Callable[[Any], Any] | None = None
    """On one element of a shape, which may be a formula of named dims."""
    refused_types: str = "O"
    """The NumPy dtype kinds that it has no meaning for."""


class Unary(Pointwise):
    """y = function(x). The functions are the rows of the table below."""

    function: UnaryFunction

    @property
    def kind(self) -> str:
        return self.function.name

    def clamp_range(self, *bounds: Array | None) -> tuple[float, float] | None:
        return self.function.clamp

    def forward(self, x: Array) -> Array:
        if has_formulas(x):
            return on_formulas.each(self.function.on_formulas, x)
        return self.function.apply(x)

    def backward(self, step: BackwardContext) -> InputGradients:
        if self.function.slope is None:
            raise no_backward()
        return {0: step.dy * self.function.slope(step.x, step.y)}

    def probability_transform(self) -> ProbabilityTransform | None:
        return ProbabilityTransform(None) if self.function is SIGMOID else None

    def prepare(self, context: KernelContext) -> Kernel:
        refuse_types(context, self.function.refused_types)
        return super().prepare(context)

    def quantized(self, context: KernelContext) -> Kernel:
        function = self.function
        if function.integer is None:
            raise context.unsupported()
        source, target = uniform_affines(context, function.quantized_types)
        look_up = tabulated(function.integer(context, source, target), source.dtype)

        def root(x: Array) -> Array:
            if (x < source.zero_point).any():
                raise RunError(f"a quantized value below zero has no {function.name}")
            return look_up(x)

        return root if function.is_root else look_up

    def explain(self, sheet: Worksheet) -> None:
        function, x = self.function, sheet.operand("x", 0, sheet.index)
        if not sheet.context.quantized or function.integer is None:
            sheet.step(function.name, f"of {number(x)}", self.forward(x))
            return
        source, target = uniform_affines(sheet.context, function.quantized_types)
        kernel = function.integer(sheet.context, source, target)
        if isinstance(kernel, Narrated):
            narrate(kernel, sheet, {"x": x})
            return
        real = sheet.centre("x", x, source) * source.scale
        exact = sheet.step(function.name, f"of {number(real)}", self.forward(np.array([real])))
        formula = f"{number(exact)} ÷ {added(target.scale, target.zero_point)}"
        sheet.step("ideal stored value", formula, exact / target.scale + target.zero_point)
        formula = f"what its table or fixed-point routine gives for {number(x)}"
        sheet.result("the kernel's value", formula, kernel(x))


class BiasedUnary(Broadcasting):
    """y = function(x + bias)."""

    function: UnaryFunction

    traits = Trait.ACCUMULATES

    @property
    def kind(self) -> str:
        return f"biased {self.function.name}"

    def forward(self, x: Array, bias: Array) -> Array:
        return self.function.apply(x + bias)

    def backward(self, step: BackwardContext) -> InputGradients:
        back = passed_back(Unary(self.function), step, step.dy, step.x + step.inputs[1])[0]
        return {0: back, 1: back}


# Mathematical functions


def _flat(x: Array, y: Array) -> int:
    return 0


def is_infinite(negative: bool, positive: bool) -> UnaryFunction:
    return UnaryFunction("is infinite", lambda x: np.isinf(x) & np.where(x < 0, negative, positive))


ABSOLUTE = UnaryFunction(
    "absolute value",
    np.abs,
    integer.absolute,
    SIGNED,
    slope=lambda x, y: np.sign(x),
    on_formulas=on_formulas.absolute,
)
NEGATIVE = UnaryFunction(
    "negative", np.negative, slope=lambda x, y: -1, on_formulas=operator.neg, refused_types="Ob"
)
EXP = UnaryFunction(
    "exp", np.exp, integer.by_table(rounded_once(np.exp)), SIGNED, slope=lambda x, y: y
)
LOG = UnaryFunction("log", np.log, integer.logarithm, SIGNED, slope=lambda x, y: 1 / x)
SQRT = UnaryFunction(
    "square root", np.sqrt, integer.square_root, SIGNED, is_root=True, slope=lambda x, y: 0.5 / y
)
INVERSE_SQRT = UnaryFunction(
    "inverse square root",
    lambda x: 1 / np.sqrt(x),
    integer.inverse_square_root,
    SIGNED,
    is_root=True,
    slope=lambda x, y: -0.5 * y / x,
)
SQUARE = UnaryFunction("square", np.square, slope=lambda x, y: 2 * x)
SIN = UnaryFunction("sin", np.sin, slope=lambda x, y: np.cos(x))
COS = UnaryFunction("cos", np.cos, slope=lambda x, y: -np.sin(x))
FLOOR = UnaryFunction("floor", np.floor, slope=_flat)
CEIL = UnaryFunction("ceil", np.ceil, slope=_flat)
ROUND = UnaryFunction("round", np.rint, slope=_flat)
TRUNCATE = UnaryFunction("truncate", np.trunc, slope=_flat)
SIGN = UnaryFunction("sign", np.sign, slope=_flat, refused_types="Ob")
REAL = UnaryFunction("real part", np.real)
IMAGINARY = UnaryFunction("imaginary part", np.imag)
LOGICAL_NOT = UnaryFunction("not", np.logical_not)
ERF = UnaryFunction("erf", erf, slope=lambda x, y: 2 / math.sqrt(math.pi) * np.exp(-x * x))
RECIPROCAL = UnaryFunction("reciprocal", np.reciprocal, slope=lambda x, y: -y * y)
TAN = UnaryFunction("tan", np.tan, slope=lambda x, y: 1 + y * y)
ARCSIN = UnaryFunction("arcsin", np.arcsin, slope=lambda x, y: (1 - x * x) ** -0.5)
ARCCOS = UnaryFunction("arccos", np.arccos, slope=lambda x, y: -((1 - x * x) ** -0.5))
ARCTAN = UnaryFunction("arctan", np.arctan, slope=lambda x, y: 1 / (1 + x * x))
SINH = UnaryFunction("sinh", np.sinh, slope=lambda x, y: np.cosh(x))
COSH = UnaryFunction("cosh", np.cosh, slope=lambda x, y: np.sinh(x))
ARCSINH = UnaryFunction("arcsinh", np.arcsinh, slope=lambda x, y: (x * x + 1) ** -0.5)
ARCCOSH = UnaryFunction("arccosh", np.arccosh, slope=lambda x, y: (x * x - 1) ** -0.5)
ARCTANH = UnaryFunction("arctanh", np.arctanh, slope=lambda x, y: 1 / (1 - x * x))
EXPM1 = UnaryFunction("exp − 1", np.expm1, slope=lambda x, y: np.exp(x))
LOG1P = UnaryFunction("log of 1 more", np.log1p, slope=lambda x, y: 1 / (1 + x))
LOG2 = UnaryFunction("log to base 2", np.log2, slope=lambda x, y: 1 / (x * math.log(2)))
LOG10 = UnaryFunction("log to base 10", np.log10, slope=lambda x, y: 1 / (x * math.log(10)))
SOFTSIGN = UnaryFunction(
    "softsign", lambda x: x / (1 + abs(x)), slope=lambda x, y: (1 + abs(x)) ** -2
)
IS_FINITE = UnaryFunction("is finite", np.isfinite)
IS_NAN = UnaryFunction("is NaN", np.isnan)
BITWISE_NOT = UnaryFunction("bitwise not", np.invert, refused_types="Ofc")


# Activations


def _hard_swish(x: Array) -> Array:
    gate = Activation.RELU6.apply(x + 3)
    gate *= x
    return gate / 6


_erfc = in_single_precision(erfc)


def _gelu(x: Array, erfc: Elementwise = _erfc) -> Array:
    return 0.5 * x * erfc(x * -math.sqrt(0.5))


def _float_gelu(x: Array) -> Array:
    return in_blocks(gelu, x) if x.dtype == np.float32 else _gelu(x)


def _gelu_by_tanh(x: Array, tanh: Elementwise = np.tanh) -> Array:
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))


def _gelu_slope(x: Array, y: Array) -> Array:
    return 0.5 * erfc(x * -math.sqrt(0.5)) + x * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def _gelu_by_tanh_slope(x: Array, y: Array) -> Array:
    gate = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x)))
    inner = math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * x * x)
    return 0.5 * (1 + gate) * (1 + x * (1 - gate) * inner)


def _hard_swish_slope(x: Array, y: Array) -> Array:
    return np.where(abs(x) < 3, x / 3 + 0.5, x > 0)


def _elu(x: Array) -> Array:
    return np.maximum(x, 0) + np.expm1(np.minimum(x, 0))


def leaky_relu(slope: float) -> UnaryFunction:
    return UnaryFunction(
        "leaky relu",
        lambda x: leaky(x, slope),
        integer.leaky(slope),
        ALL_QUANTIZED,
        slope=lambda x, y: np.where(x > 0, 1, slope),
    )


def hard_sigmoid(slope: float, offset: float) -> UnaryFunction:
    return UnaryFunction(
        "hard sigmoid",
        lambda x: np.clip(x * slope + offset, 0, 1),
        slope=lambda x, y: slope * ((y > 0) & (y < 1)),
    )


def continuous_elu(alpha: float) -> UnaryFunction:
    return UnaryFunction(
        "celu",
        lambda x: np.maximum(x, 0) + np.minimum(alpha * np.expm1(x / alpha), 0),
        slope=lambda x, y: np.exp(np.minimum(x, 0) / alpha),
    )


def thresholded_relu(threshold: float) -> UnaryFunction:
    return UnaryFunction(
        "thresholded relu",
        lambda x: np.where(x > threshold, x, 0),
        slope=lambda x, y: x > threshold,
    )


def shrink(threshold: float, bias: float) -> UnaryFunction:
    return UnaryFunction(
        "shrink",
        lambda x: np.where(abs(x) > threshold, x - np.sign(x) * bias, 0).astype(x.dtype),
        slope=lambda x, y: abs(x) > threshold,
    )


def _softplus(x: Array) -> Array:
    return np.logaddexp(x, 0)


def scaled_elu(
    alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805
) -> UnaryFunction:
    """The defaults keep a mean of 0 and a variance of 1 from layer to layer."""
    return UnaryFunction(
        "selu",
        lambda x: scale * (np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))),
        slope=lambda x, y: scale * np.where(x > 0, 1, alpha * np.exp(np.minimum(x, 0))),
    )


def swish(sharpness: float, name: str = "swish") -> UnaryFunction:
    return UnaryFunction(
        name,
        lambda x: x * sigmoid(x if sharpness == 1 else sharpness * x),
        slope=lambda x, y: sharpness * y + sigmoid(sharpness * x) * (1 - sharpness * y),
    )


def _mish_slope(x: Array, y: Array) -> Array:
    gate = np.tanh(_softplus(x))
    return gate + x * (1 - gate * gate) * sigmoid(x)


RELU = UnaryFunction(
    "relu",
    lambda x: np.maximum(x, 0),
    integer.clamp(Activation.RELU),
    ALL_QUANTIZED,
    slope=lambda x, y: x > 0,
    clamp=(0.0, math.inf),
)
RELU6 = UnaryFunction(
    "relu6",
    lambda x: x.clip(0, 6),
    integer.clamp(Activation.RELU6),
    ALL_QUANTIZED,
    slope=lambda x, y: (x > 0) & (x < 6),
    clamp=(0.0, 6.0),
)
RELU_N1_TO_1 = UnaryFunction(
    "clamp to [-1, 1]",
    lambda x: x.clip(-1, 1),
    integer.clamp(Activation.RELU_N1_TO_1),
    BYTES,
    slope=lambda x, y: abs(x) < 1,
    clamp=(-1.0, 1.0),
)
RELU_0_TO_1 = UnaryFunction(
    "clamp to [0, 1]",
    lambda x: x.clip(0, 1),
    integer.clamp_to_unit,
    BYTES,
    slope=lambda x, y: (x > 0) & (x < 1),
    clamp=(0.0, 1.0),
)
ELU = UnaryFunction(
    "elu",
    _elu,
    integer.by_table(rounded_once(_elu)),
    ("int8",),
    slope=lambda x, y: np.exp(np.minimum(x, 0)),
)
GELU = UnaryFunction(
    "gelu",
    _float_gelu,
    integer.by_table(lambda x: _gelu(x, rounded_once(erfc))),
    ALL_QUANTIZED,
    slope=_gelu_slope,
)
GELU_BY_TANH = UnaryFunction(
    "gelu by tanh",
    _gelu_by_tanh,
    integer.by_table(lambda x: _gelu_by_tanh(x, rounded_once(np.tanh))),
    ALL_QUANTIZED,
    slope=_gelu_by_tanh_slope,
)
HARD_SWISH = UnaryFunction(
    "hard swish", _hard_swish, integer.hard_swish, BYTES, slope=_hard_swish_slope
)
SIGMOID = UnaryFunction(
    "sigmoid", sigmoid, integer.sigmoid, ALL_QUANTIZED, slope=lambda x, y: y * sigmoid(-x)
)
TANH = UnaryFunction("tanh", np.tanh, integer.tanh, ALL_QUANTIZED, slope=lambda x, y: 1 - y * y)
SOFTPLUS = UnaryFunction("softplus", _softplus, slope=lambda x, y: sigmoid(x))
SWISH = swish(1)
MISH = UnaryFunction("mish", lambda x: x * np.tanh(_softplus(x)), slope=_mish_slope)
GELU_BY_SIGMOID = swish(1.702, "gelu by sigmoid")
