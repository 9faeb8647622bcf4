"""Arithmetic, comparisons and functions of one element."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    Binder,
    argument,
    common_type,
    entries,
    promoted,
    result_type,
)
from inspector.formats.pytorch.bindings.indexing import COORDINATES
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.ops.elementwise import arithmetic, unary
from inspector.ops.elementwise.arithmetic import Binary, BinaryFunction
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.elementwise.unary import Unary, UnaryFunction
from inspector.ops.indexing.select import Select
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.identity import Identity

_IS_INFINITE = unary.is_infinite(negative=True, positive=True)


def _sharing_ties(function: BinaryFunction, wins: Callable[..., Any]) -> BinaryFunction:
    """Autograd gives each of two equal operands half of the gradient."""
    return replace(
        function,
        slopes=(lambda x, y: wins(x, y) + (x == y) / 2, lambda x, y: wins(y, x) + (x == y) / 2),
    )


MAXIMUM = _sharing_ties(arithmetic.MAXIMUM, np.greater)
MINIMUM = _sharing_ties(arithmetic.MINIMUM, np.less)


def function(row: UnaryFunction) -> Binder:
    return partial(promoted, op=Unary(row))


def _binary(row: BinaryFunction) -> Binder:
    return partial(promoted, op=Binary(row))


def _comparison(row: BinaryFunction) -> Binder:
    return lambda node: promoted(node, Binary(row), common_type(node))


def _rounding(row: UnaryFunction) -> Binder:
    return lambda node: Identity() if result_type(node).kind in "biu" else Unary(row)


def formula(kind: str, recipe: Callable[..., Proxy]) -> Binder:
    """`recipe` takes the node, and then its operands in the result's type."""

    def bind(node: Node) -> Op:
        def follow(do: Recorder, *inputs: Proxy | None) -> Proxy:
            return recipe(node, *(x and x.astype(result_type(node)) for x in inputs))

        return Composed(follow, kind, Trait.ACCUMULATES)

    return bind


def applied(row: UnaryFunction, x: Proxy) -> Proxy:
    return x.do(Unary(row), x)


def _scaled_sum(row: BinaryFunction, node: Node) -> Op:
    alpha, dtype = argument(node, "alpha", 1), result_type(node)
    if alpha == 1 and node.op != "rsub":
        return promoted(node, Binary(row))

    def recipe(do: Recorder, *inputs: Proxy) -> Proxy:
        x, y = (each.astype(dtype) for each in inputs[:: -1 if node.op == "rsub" else 1])
        return do(Binary(row), x, y if alpha == 1 else y * alpha)

    return Composed(recipe, row.name, Trait.ACCUMULATES)


def _divide(node: Node) -> Op:
    mode = argument(node, "rounding_mode")
    op: Op = Binary(arithmetic.FLOOR_DIVIDE if mode == "floor" else arithmetic.DIVIDE)
    if mode == "trunc" and result_type(node).kind not in "iu":
        op = Composed(lambda do, x, y: applied(unary.TRUNCATE, x / y), "truncating divide")
    return promoted(node, op)


def _round(node: Node) -> Op:
    if result_type(node).kind in "biu":
        return Identity()
    decimals = argument(node, "decimals", 0)
    if not decimals:
        return Unary(unary.ROUND)
    power = 10.0 ** abs(decimals)
    if decimals > 0:
        return Composed(lambda do, x: applied(unary.ROUND, x * power) / power, "round to decimals")
    return Composed(lambda do, x: applied(unary.ROUND, x / power) * power, "round to decimals")


def _masked_fill(node: Node) -> Op:
    def recipe(do: Recorder, x: Proxy, mask: Proxy, value: Proxy) -> Proxy:
        return do(Select(), mask, value.astype(x.dtype), x)

    return Composed(recipe, Select.kind, Select.traits)


def _where(node: Node) -> Op:
    if len(node.inputs) == 1:
        return COORDINATES
    return promoted(node, Select(), slots=(1, 2))


def _finite(node: Node, x: Proxy) -> Proxy:
    if x.dtype.kind in "biu":
        return x
    largest = float(np.finfo(x.dtype).max)
    for test, name, default in (
        (unary.IS_NAN, "nan", 0.0),
        (unary.is_infinite(negative=False, positive=True), "posinf", largest),
        (unary.is_infinite(negative=True, positive=False), "neginf", -largest),
    ):
        x = x.do(Select(), applied(test, x), argument(node, name, default), x)
    return x


def _clamp(node: Node) -> Op:
    return promoted(node, Clamp(passes_at_bounds=True))


_FUNCTIONS = {
    "neg negative": ("The negative", unary.NEGATIVE),
    "exp": ("The exponential", unary.EXP),
    "expm1": ("One less than the exponential", unary.EXPM1),
    "log": ("The natural logarithm", unary.LOG),
    "log2": ("The logarithm to base 2", unary.LOG2),
    "log10": ("The logarithm to base 10", unary.LOG10),
    "log1p": ("The logarithm of one more than the value", unary.LOG1P),
    "sqrt": ("The square root", unary.SQRT),
    "rsqrt": ("One over the square root", unary.INVERSE_SQRT),
    "square": ("The square", unary.SQUARE),
    "reciprocal": ("The reciprocal", unary.RECIPROCAL),
    "sign": ("The sign", unary.SIGN),
    "sin": ("The sine", unary.SIN),
    "cos": ("The cosine", unary.COS),
    "tan": ("The tangent", unary.TAN),
    "asin arcsin": ("The inverse sine", unary.ARCSIN),
    "acos arccos": ("The inverse cosine", unary.ARCCOS),
    "atan arctan": ("The inverse tangent", unary.ARCTAN),
    "sinh": ("The hyperbolic sine", unary.SINH),
    "cosh": ("The hyperbolic cosine", unary.COSH),
    "asinh arcsinh": ("The inverse hyperbolic sine", unary.ARCSINH),
    "acosh arccosh": ("The inverse hyperbolic cosine", unary.ARCCOSH),
    "atanh arctanh": ("The inverse hyperbolic tangent", unary.ARCTANH),
    "erf special_erf": ("The error function", unary.ERF),
    "bitwise_not": ("The inverted bits", unary.BITWISE_NOT),
    "logical_not": ("The logical opposite", unary.LOGICAL_NOT),
}
_COMPARISONS = {
    "eq": ("equals", arithmetic.EQUAL),
    "ne not_equal": ("differs from", arithmetic.NOT_EQUAL),
    "lt less": ("is less than", arithmetic.LESS),
    "le less_equal": ("is at most", arithmetic.LESS_EQUAL),
    "gt greater": ("is greater than", arithmetic.GREATER),
    "ge greater_equal": ("is at least", arithmetic.GREATER_EQUAL),
}
_arithmetic = partial(entries, Family.ARITHMETIC)

OPERATORS = {
    **_arithmetic(
        "input",
        {
            op: (f"{what}, for each element.", function(row))
            for op, (what, row) in _FUNCTIONS.items()
        },
    ),
    **_arithmetic(
        "input",
        {
            "abs absolute": ("The magnitude of each element.", Unary(unary.ABSOLUTE)),
            "floor": ("Rounds down.", _rounding(unary.FLOOR)),
            "ceil": ("Rounds up.", _rounding(unary.CEIL)),
            "trunc fix": ("Rounds toward zero.", _rounding(unary.TRUNCATE)),
            "round": ("Rounds to the nearest value, and a tie to the even one.", _round),
            "isnan": ("Whether each element is NaN.", Unary(unary.IS_NAN)),
            "isinf": ("Whether each element is infinite.", Unary(_IS_INFINITE)),
            "isfinite": ("Whether each element is a finite number.", Unary(unary.IS_FINITE)),
            "real": ("The real parts.", Unary(unary.REAL)),
            "imag": ("The imaginary parts.", Unary(unary.IMAGINARY)),
            "nan_to_num": ("Replaces NaN and infinities.", formula("make finite", _finite)),
            "exp2": (
                "2 to the power of each element.",
                formula("exp2", lambda _, x: applied(unary.EXP, x * math.log(2))),
            ),
            "frac": (
                "What follows the decimal point.",
                formula("fraction", lambda _, x: x - applied(unary.TRUNCATE, x)),
            ),
        },
    ),
    **_arithmetic(
        "input other",
        {
            op: (f"Whether each element {what} the other.", _comparison(row))
            for op, (what, row) in _COMPARISONS.items()
        },
    ),
    **_arithmetic(
        "input other",
        {
            "add": ("Adds two tensors.", partial(_scaled_sum, arithmetic.ADD)),
            "sub subtract": ("Subtracts the second.", partial(_scaled_sum, arithmetic.SUBTRACT)),
            "rsub": ("Subtracts the first.", partial(_scaled_sum, arithmetic.SUBTRACT)),
            "mul multiply": ("Multiplies element by element.", _binary(arithmetic.MULTIPLY)),
            "div divide true_divide": ("Divides element by element.", _divide),
            "floor_divide": ("Divides and rounds down.", _binary(arithmetic.FLOOR_DIVIDE)),
            "remainder": (
                "The remainder, signed as the divisor.",
                _binary(arithmetic.FLOOR_MODULO),
            ),
            "fmod": ("The remainder, signed as the dividend.", _binary(arithmetic.REMAINDER)),
            "maximum": ("The larger of each pair.", _binary(MAXIMUM)),
            "minimum": ("The smaller of each pair.", _binary(MINIMUM)),
            "atan2 arctan2": ("The angle of each point.", _binary(arithmetic.ARCTAN2)),
            "logical_and": ("Whether both are true.", _binary(arithmetic.LOGICAL_AND)),
            "logical_or": ("Whether either is true.", _binary(arithmetic.LOGICAL_OR)),
            "logical_xor": ("Whether just one is true.", _binary(arithmetic.LOGICAL_XOR)),
            "bitwise_and __and__": ("The bits set in both.", _binary(arithmetic.BITWISE_AND)),
            "bitwise_or __or__": ("The bits set in either.", _binary(arithmetic.BITWISE_OR)),
            "bitwise_xor __xor__": ("The bits set in just one.", _binary(arithmetic.BITWISE_XOR)),
            "bitwise_left_shift __lshift__": ("Shifts bits left.", _binary(arithmetic.SHIFT_LEFT)),
            "bitwise_right_shift __rshift__": (
                "Shifts bits right.",
                _binary(arithmetic.UNBOUNDED_SHIFT_RIGHT),
            ),
        },
    ),
    **_arithmetic("input exponent", {"pow": ("Raises to a power.", _binary(arithmetic.POWER))}),
    **_arithmetic(
        "input min max",
        {"clamp clip clamp_min clamp_max": ("Keeps each element between bounds.", _clamp)},
    ),
    **_arithmetic(
        "condition input other",
        {
            "where": (
                "Picks from one tensor or the other.",
                _where,
            )
        },
    ),
    **_arithmetic(
        "input mask value", {"masked_fill": ("Puts a value where a mask is true.", _masked_fill)}
    ),
    **_arithmetic(
        "input end weight",
        {
            "lerp": (
                "Goes a share of the way from one tensor to another.",
                formula("interpolate", lambda _, x, end, weight: x + (end - x) * weight),
            )
        },
    ),
    **_arithmetic(
        "input tensor1 tensor2",
        {
            "addcmul": (
                "Adds a product.",
                formula("add product", lambda n, x, a, b: x + a * argument(n, "value", 1) * b),
            ),
            "addcdiv": (
                "Adds a quotient.",
                formula("add quotient", lambda n, x, a, b: x + a * argument(n, "value", 1) / b),
            ),
        },
    ),
}
