"""Operators on any kind of sample: constants, casts, arithmetic and rearrangements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.errors import ModelError, RunError, UnsupportedError
from inspector.formats.dali.bindings.binding import SampleArguments, converted, runnable
from inspector.formats.dali.loader.expression import COMPARISONS, parse_expression, working_type
from inspector.formats.table import Family
from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.kernels.fixed_point import round_half_away
from inspector.ops.elementwise import arithmetic, unary
from inspector.ops.shape.creation import ShapeOf
from inspector.ops.shape.join import Concatenate
from inspector.ops.shape.reshape import ExpandDims, Reshape, Squeeze, Transpose


def _power(x: Array, y: Array) -> Array:
    """An integer to a negative power is 0, even if it is 1."""
    return x**y if x.dtype.kind == "f" else np.where(y < 0, 0, x ** np.maximum(y, 0))


_BINARY = {
    "add": arithmetic.ADD,
    "sub": arithmetic.SUBTRACT,
    "mul": arithmetic.MULTIPLY,
    "div": arithmetic.DIVIDE,
    "fdiv": arithmetic.DIVIDE,
    "min": arithmetic.MINIMUM,
    "max": arithmetic.MAXIMUM,
    "mod": arithmetic.BinaryFunction("remainder", np.fmod, divides=True),
    "pow": arithmetic.BinaryFunction("power", _power),
    "fpow": arithmetic.POWER,
    "atan2": arithmetic.ARCTAN2,
    "eq": arithmetic.EQUAL,
    "neq": arithmetic.NOT_EQUAL,
    "lt": arithmetic.LESS,
    "leq": arithmetic.LESS_EQUAL,
    "gt": arithmetic.GREATER,
    "geq": arithmetic.GREATER_EQUAL,
    "bitand": arithmetic.BinaryFunction("bitwise and", np.bitwise_and),
    "bitor": arithmetic.BinaryFunction("bitwise or", np.bitwise_or),
    "bitxor": arithmetic.BITWISE_XOR,
}
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: arithmetic.Binary(function).forward for name, function in _BINARY.items()},
    # NumPy has these under the same names.
    **{
        name: getattr(np, name)
        for name in """sqrt cbrt exp log log2 log10 abs fabs floor ceil sin cos tan asin acos atan
        sinh cosh tanh asinh acosh atanh""".split()
    },
    "plus": np.positive,
    "minus": np.negative,
    "rsqrt": unary.INVERSE_SQRT.apply,
    "clamp": lambda x, low, high: np.where(x < low, low, np.where(high < x, high, x)),
}


def _arithmetic(call: SampleArguments, *samples: Array) -> Array:
    function, operands = parse_expression(call.arguments, samples)
    if function not in _FUNCTIONS:
        raise UnsupportedError(f"there is no kernel for the function {function}")
    dtype = working_type(function, [operand.dtype for operand in operands])
    # Integers are compared by value, whatever their types.
    if function not in COMPARISONS or dtype.kind == "f":
        operands = [operand.astype(dtype, copy=False) for operand in operands]
    return _FUNCTIONS[function](*operands)


def _constant(call: SampleArguments) -> Array:
    real = "fdata" in call
    data = np.array(call.several("fdata" if real else "idata"), np.float32 if real else np.int32)
    values = converted(data, call.dtype(data.dtype))
    shape = call.several("shape", () if values.size == 1 else values.size)
    reserve(shape, values.dtype)
    return np.full(shape, values[0]) if values.size == 1 else values.reshape(shape)


def _reshape(call: SampleArguments, x: Array, shape: Array | None = None) -> Array:
    dims = call.several("shape") if shape is None else shape.tolist()
    if shape is None and "shape" not in call:
        factors = call.several("rel_shape")
        sources = call.several("src_dims", range(len(factors) or x.ndim))
        sizes = [x.shape[at] if 0 <= at < x.ndim else 1 for at in sources]
        scaled = zip(sizes, factors or [1] * len(sizes), strict=True)
        dims = [-1 if f < 0 else round_half_away(np.float32(size * f)) for size, f in scaled]
    return Reshape(tuple(max(int(dim), -1) for dim in dims)).forward(x)


def _subscript(call: SampleArguments, x: Array) -> Array:
    if call.one("num_subscripts", 0) > x.ndim:
        raise RunError(f"{call.one('num_subscripts')} subscripts are too many for {x.shape}")
    index: list[Any] = [
        call.one(f"at_{at}", slice(*(call.one(f"{part}_{at}") for part in ("lo", "hi", "step"))))
        for at in range(x.ndim)
    ]
    return x[(*index, ...)]


def _named_axes(call: SampleArguments, names: str) -> list[int]:
    if not set(names) <= set(call.axes):
        raise ModelError(f"the layout {call.axes!r} does not have the axes {names!r}")
    return [call.axes.index(name) for name in names]


def _cat(call: SampleArguments, *parts: Array) -> Array:
    (axis,) = _named_axes(call, call.one("axis_name", "")) or [call.one("axis", 0)]
    return Concatenate(axis).forward(*parts)


def _stack(call: SampleArguments, *parts: Array) -> Array:
    axis = call.one("axis", 0)
    return Concatenate(axis).forward(*(np.expand_dims(part, axis) for part in parts))


def _squeeze(call: SampleArguments, x: Array) -> Array:
    axes = _named_axes(call, call.one("axis_names", "")) or call.several("axes")
    return Squeeze(tuple(axes)).forward(x)


def _split(call: SampleArguments, x: Array) -> tuple[Array, Array]:
    note = "Both branches of a conditional run on every sample; DALI runs only the chosen one"
    if note not in call.notes:
        call.notes.append(note)
    return x, x


def _shape(about: str, compute: Callable[..., Any], roles: str = "input") -> Any:
    return runnable(Family.SHAPE, roles, about, compute)


_SHAPE_OF = _shape(
    "Gives the dims of the sample.",
    lambda call, x: converted(ShapeOf().forward(x), call.dtype(np.int64)),
)

OPERATORS = {
    "Constant": runnable(Family.OTHER, "", "Gives the same values for every sample.", _constant),
    "Cast": runnable(
        Family.QUANTIZATION,
        "input",
        "Converts to another type, rounding to the nearest value and saturating.",
        lambda call, x: converted(x, call.dtype(x.dtype)),
    ),
    "CastLike": runnable(
        Family.QUANTIZATION,
        "input type_like",
        "Converts to the type of the second input.",
        lambda _, x, like: converted(x, like.dtype),
    ),
    "ArithmeticGenericOp": runnable(
        Family.ARITHMETIC,
        "operand*",
        "Applies one function element by element: &0 is an operand, $0 a constant.",
        _arithmetic,
    ),
    "Reshape": _shape("Gives the same elements other dims.", _reshape, "input new_shape"),
    "Transpose": _shape(
        "Reorders the axes.",
        lambda call, x: Transpose(tuple(call.several("perm") or range(x.ndim)[::-1])).forward(x),
    ),
    "TensorSubscript": _shape("Indexes and slices the sample, as Python's [...] does.", _subscript),
    "SubscriptDimCheck": _shape("Checks that the sample has enough axes to index.", _subscript),
    "Cat": _shape("Joins the inputs along an axis.", _cat, "values*"),
    "Stack": _shape("Joins the inputs along a new axis.", _stack, "values*"),
    "Squeeze": _shape("Drops axes of size 1.", _squeeze),
    "ExpandDims": _shape(
        "Adds axes of size 1.",
        lambda call, x: ExpandDims().forward(x, np.array(call.several("axes"), int)),
    ),
    "ElementExtract": _shape(
        "Gives chosen frames of a sequence, each as an output.",
        lambda call, x: tuple(x[at] for at in call.several("element_map")),
    ),
    "Copy": _shape("Copies the sample, possibly to another device.", lambda _, x: x),
    "Shape": _SHAPE_OF,
    "Shapes": _SHAPE_OF,
    "conditional__Split": runnable(
        Family.CONTROL, "input", "Sends each sample to the true or the false branch.", _split
    ),
    "conditional__Merge": runnable(
        Family.CONTROL,
        "if_true if_false",
        "Takes each sample from the branch that it was sent to.",
        lambda call, if_true, if_false: if_true if call.one("predicate") else if_false,
    ),
}
