"""Arithmetic, activations, normalizations, reductions and conversions."""

from collections.abc import Callable

import numpy as np

from inspector.errors import UnsupportedError
from inspector.formats.table import Family, Operator
from inspector.formats.tflite.bindings.common import fused
from inspector.ir import Node
from inspector.ops.base.activation import Activation
from inspector.ops.base.op import Op
from inspector.ops.elementwise import arithmetic, cast, unary
from inspector.ops.normalization import local_response, lp_norm, softmax
from inspector.ops.quantization.dequantize import Densify, Dequantize
from inspector.ops.quantization.quantize import FakeQuantize, Quantize
from inspector.ops.reduction import cumulative, reductions


def _binary(function: arithmetic.BinaryFunction, about: str) -> Operator:
    def bind(node: Node) -> Op:
        shifts = node.attributes.get("pot_scale_int16", False)
        return arithmetic.Binary(function, fused(node), shifts)

    return Operator(Family.ARITHMETIC, "x y", about, bind)


def _unary(function: unary.UnaryFunction, about: str) -> Operator:
    return Operator(Family.ARITHMETIC, "x", about, unary.Unary(function))


def _activation(
    function: unary.UnaryFunction | Callable[[Node], unary.UnaryFunction], about: str
) -> Operator:
    def bind(node: Node) -> Op:
        return unary.Unary(function(node) if callable(function) else function)

    return Operator(Family.ACTIVATION, "x", about, bind)


def _reduction(reduction: reductions.Reducer, about: str) -> Operator:
    def bind(node: Node) -> Op:
        return reductions.Reduce(node.attributes.get("keep_dims", False), reduction)

    return Operator(Family.REDUCTION, "x axes", about, bind)


def _l2_normalization(node: Node) -> Op:
    if fused(node) is not Activation.NONE:
        raise UnsupportedError("the runtimes take no fused activation here")
    return lp_norm.LpNormalization(least_norm=1e-6)


def _local_response_normalization(node: Node) -> Op:
    radius, *constants = (node.attributes[name] for name in ("radius", "bias", "alpha", "beta"))
    # LiteRT's reference kernel stops one channel short; its optimized one takes `radius` after.
    return local_response.LocalResponseNormalization(radius, radius - 1, *constants)


def _fake_quantize(node: Node) -> Op:
    options = node.attributes
    if options["narrow_range"] or not 1 <= options["num_bits"] <= 30:
        raise UnsupportedError("the runtimes take only a full range of 1 to 30 bits here")
    return FakeQuantize(options["min"], options["max"], options["num_bits"])


def _retyped(op: Callable[..., Op]) -> Callable[[Node], Op]:
    def bind(node: Node) -> Op:
        if any(tensor and tensor.dtype == object for tensor in (*node.inputs, *node.outputs)):
            raise UnsupportedError("only numbers and booleans can be converted")
        return op(node.outputs[0].dtype)

    return bind


_ARITHMETIC = {
    "ADD": _binary(arithmetic.ADD, "Adds x and y."),
    "SUB": _binary(arithmetic.SUBTRACT, "Subtracts y from x."),
    "MUL": _binary(arithmetic.MULTIPLY, "Multiplies x by y, element by element."),
    "DIV": _binary(arithmetic.DIVIDE, "Divides x by y; plain integers round toward zero."),
    "FLOOR_DIV": _binary(arithmetic.FLOOR_DIVIDE, "Divides x by y and rounds down."),
    "FLOOR_MOD": _binary(arithmetic.FLOOR_MODULO, "Gives the remainder of x / y, signed like y."),
    "POW": _binary(arithmetic.POWER, "Raises x to the power y."),
    "MAXIMUM": _binary(arithmetic.MAXIMUM, "Takes the larger of x and y."),
    "MINIMUM": _binary(arithmetic.MINIMUM, "Takes the smaller of x and y."),
    "SQUARED_DIFFERENCE": _binary(arithmetic.SQUARED_DIFFERENCE, "Squares x minus y."),
    "ATAN2": Operator(
        Family.ARITHMETIC,
        "y x",
        "Gives the angle of the point (x, y), in radians.",
        arithmetic.Binary(arithmetic.ARCTAN2),
    ),
    "ADD_N": Operator(
        Family.ARITHMETIC, "terms*", "Adds any number of tensors.", arithmetic.Variadic()
    ),
    "BITWISE_XOR": _binary(arithmetic.BITWISE_XOR, "Sets the bits in which x and y differ."),
    "RIGHT_SHIFT": _binary(arithmetic.SHIFT_RIGHT, "Shifts the bits of x right by y places."),
    "EQUAL": _binary(arithmetic.EQUAL, "Tells where x equals y."),
    "NOT_EQUAL": _binary(arithmetic.NOT_EQUAL, "Tells where x differs from y."),
    "LESS": _binary(arithmetic.LESS, "Tells where x is less than y."),
    "LESS_EQUAL": _binary(arithmetic.LESS_EQUAL, "Tells where x is at most y."),
    "GREATER": _binary(arithmetic.GREATER, "Tells where x is greater than y."),
    "GREATER_EQUAL": _binary(arithmetic.GREATER_EQUAL, "Tells where x is at least y."),
    "LOGICAL_AND": _binary(arithmetic.LOGICAL_AND, "Tells where both x and y are true."),
    "LOGICAL_OR": _binary(arithmetic.LOGICAL_OR, "Tells where x or y is true."),
    "LOGICAL_NOT": _unary(unary.LOGICAL_NOT, "Swaps true and false."),
    "ABS": _unary(unary.ABSOLUTE, "Drops each value's sign."),
    "NEG": _unary(unary.NEGATIVE, "Flips each value's sign."),
    "SIGN": _unary(unary.SIGN, "Gives -1, 0 or 1 as a value is negative, zero or positive."),
    "EXP": _unary(unary.EXP, "Raises e to the power of each value."),
    "LOG": _unary(unary.LOG, "Takes the natural logarithm."),
    "SQRT": _unary(unary.SQRT, "Takes the square root."),
    "RSQRT": _unary(unary.INVERSE_SQRT, "Gives one over the square root."),
    "SQUARE": _unary(unary.SQUARE, "Multiplies each value by itself."),
    "SIN": _unary(unary.SIN, "Takes the sine of angles in radians."),
    "COS": _unary(unary.COS, "Takes the cosine of angles in radians."),
    "FLOOR": _unary(unary.FLOOR, "Rounds down to a whole number."),
    "CEIL": _unary(unary.CEIL, "Rounds up to a whole number."),
    "ROUND": _unary(unary.ROUND, "Rounds to the nearest whole number, and ties to the even one."),
    "REAL": _unary(unary.REAL, "Takes the real part of complex numbers."),
    "IMAG": _unary(unary.IMAGINARY, "Takes the imaginary part of complex numbers."),
    "COMPLEX_ABS": _unary(unary.ABSOLUTE, "Takes the magnitude of complex numbers."),
}

_ACTIVATIONS = {
    "RELU": _activation(unary.RELU, "Replaces negative values with zero."),
    "RELU6": _activation(unary.RELU6, "Clamps values to the range 0 to 6."),
    "RELU_N1_TO_1": _activation(unary.RELU_N1_TO_1, "Clamps values to the range -1 to 1."),
    "RELU_0_TO_1": _activation(unary.RELU_0_TO_1, "Clamps values to the range 0 to 1."),
    "LEAKY_RELU": _activation(
        lambda node: unary.leaky_relu(node.attributes.get("alpha", 0.0)),
        "Multiplies negative values by a fixed slope.",
    ),
    "PRELU": Operator(
        Family.ACTIVATION,
        "x alpha",
        "Multiplies negative values by learned slopes.",
        arithmetic.Binary(arithmetic.PRELU),
    ),
    "ELU": _activation(unary.ELU, "Replaces each negative x with exp(x) - 1."),
    "GELU": _activation(
        lambda node: unary.GELU_BY_TANH if node.attributes.get("approximate") else unary.GELU,
        "Multiplies x by the chance that a standard normal value is below it.",
    ),
    "HARD_SWISH": _activation(
        unary.HARD_SWISH, "Multiplies x by a ramp that rises from 0 at -3 to 1 at 3."
    ),
    "LOGISTIC": _activation(unary.SIGMOID, "Squeezes values into 0 to 1, as 1 / (1 + exp(-x))."),
    "TANH": _activation(unary.TANH, "Squeezes values into -1 to 1, by the hyperbolic tangent."),
    "SOFTMAX": Operator(
        Family.ACTIVATION,
        "logits",
        "Turns the scores along the last axis into probabilities that sum to 1.",
        lambda node: softmax.Softmax(beta=node.attributes.get("beta", 0.0)),
    ),
    "LOG_SOFTMAX": Operator(
        Family.ACTIVATION,
        "logits",
        "Turns the scores along the last axis into logarithms of probabilities.",
        softmax.LogSoftmax(),
    ),
}

_NORMALIZATIONS = {
    "L2_NORMALIZATION": Operator(
        Family.NORMALIZATION,
        "x",
        "Scales each vector along the last axis to length 1.",
        _l2_normalization,
    ),
    "LOCAL_RESPONSE_NORMALIZATION": Operator(
        Family.NORMALIZATION,
        "x",
        "Damps each value by the sum of squares over the neighbouring channels.",
        _local_response_normalization,
    ),
}

_REDUCTIONS = {
    "MEAN": _reduction(reductions.MEAN, "Averages the values along the axes."),
    "SUM": _reduction(reductions.SUM, "Adds up the values along the axes."),
    "REDUCE_PROD": _reduction(reductions.PRODUCT, "Multiplies the values along the axes."),
    "REDUCE_MAX": _reduction(reductions.MAXIMUM, "Takes the largest value along the axes."),
    "REDUCE_MIN": _reduction(reductions.MINIMUM, "Takes the smallest value along the axes."),
    "REDUCE_ANY": _reduction(reductions.ANY, "Tells whether any value along the axes is true."),
    "REDUCE_ALL": _reduction(reductions.ALL, "Tells whether every value along the axes is true."),
    "ARG_MAX": Operator(
        Family.REDUCTION,
        "x axis",
        "Gives the index of the first largest value along the axis.",
        reductions.PositionOfExtreme(keep_dims=False, largest=True),
    ),
    "ARG_MIN": Operator(
        Family.REDUCTION,
        "x axis",
        "Gives the index of the first smallest value along the axis.",
        reductions.PositionOfExtreme(keep_dims=False, largest=False),
    ),
    "CUMSUM": Operator(
        Family.REDUCTION,
        "x axis",
        "Gives the running total along the axis.",
        lambda node: cumulative.Cumulative(
            np.add, node.attributes.get("exclusive", False), node.attributes.get("reverse", False)
        ),
    ),
}

_CONVERSIONS = {
    "QUANTIZE": Operator(
        Family.QUANTIZATION,
        "x",
        "Rounds values to integers with the output's scale and zero point.",
        Quantize(scales_on_tensors=True),
    ),
    "DEQUANTIZE": Operator(
        Family.QUANTIZATION,
        "x",
        "Turns quantized integers or float16 values into float32.",
        Dequantize(scales_on_tensors=True),
        decodes_constant=True,
    ),
    "DENSIFY": Operator(
        Family.QUANTIZATION,
        "x",
        "Fills in the zeros that a sparse constant leaves out.",
        Densify(),
        decodes_constant=True,
    ),
    "FAKE_QUANT": Operator(
        Family.QUANTIZATION,
        "x",
        "Rounds floats to the values that quantization would keep.",
        _fake_quantize,
    ),
    "CAST": Operator(
        Family.QUANTIZATION,
        "x",
        "Converts each value to another type.",
        _retyped(cast.Cast),
        decodes_constant=True,
    ),
    "BITCAST": Operator(
        Family.QUANTIZATION,
        "x",
        "Reads the same bytes as another type.",
        _retyped(cast.Bitcast),
    ),
}

OPERATORS = _ARITHMETIC | _ACTIVATIONS | _NORMALIZATIONS | _REDUCTIONS | _CONVERSIONS
