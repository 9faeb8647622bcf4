"""Writing one op as a few others. The same recipe is followed on arrays and on shapes alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Shape
from inspector.ir.formula import Undecided, size_array
from inspector.ops.base.context import as_tuple
from inspector.ops.base.op import Op, Operand
from inspector.ops.elementwise.arithmetic import ADD, DIVIDE, MULTIPLY, SUBTRACT, Binary
from inspector.ops.elementwise.cast import Cast
from inspector.ops.shape.reshape import Reshape

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = map(Binary, (ADD, SUBTRACT, MULTIPLY, DIVIDE))


@dataclass(eq=False, slots=True)
class Proxy:
    """An operand or a result within a recipe. Arithmetic on it applies our own ops."""

    do: Recorder
    data: Any
    """An array; or an Operand, when only shapes are followed."""

    @property
    def shape(self) -> Shape:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return len(self.data.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def reshape(self, *dims: int) -> Proxy:
        return self.do(Reshape(dims), self)

    def astype(self, dtype: Any) -> Proxy:
        return self if self.dtype == dtype else self.do(Cast(np.dtype(dtype)), self)

    def __add__(self, other: Any) -> Proxy:
        return self.do(_ADD, self, other)

    def __sub__(self, other: Any) -> Proxy:
        return self.do(_SUBTRACT, self, other)

    def __mul__(self, other: Any) -> Proxy:
        return self.do(_MULTIPLY, self, other)

    def __truediv__(self, other: Any) -> Proxy:
        return self.do(_DIVIDE, self, other)


class Part(NamedTuple):
    """One use of an op within a recipe."""

    op: Op
    operands: list[Proxy | None]
    results: list[Proxy]

    @property
    def inputs(self) -> list[Any]:
        return [operand and operand.data for operand in self.operands]


class Recorder:
    """`do(op, *operands)` gives the op's result, or a tuple of several, and notes the step.

    A number among the operands takes the type of the last value there; a list holds sizes or axes.
    """

    def __init__(self, only_shapes: bool = False) -> None:
        self.only_shapes = only_shapes
        self.parts: list[Part] = []

    def __call__(self, op: Op, *arguments: Any) -> Any:
        dtypes = [each.dtype for each in arguments if isinstance(each, Proxy)]
        operands = [self._value(each, dtypes[-1] if dtypes else None) for each in arguments]
        part = Part(op, operands, [])
        if self.only_shapes:
            shapes = op.shapes(*part.inputs)
            if shapes is None:
                raise Undecided(f"the shape that a {op.kind} gives")
            dtype = getattr(op, "dtype", None) or (dtypes or [part.inputs[-1].dtype])[0]
            part.results.extend(self.blank(shape, dtype) for shape in shapes)
        else:
            arrays = as_tuple(op.forward(*part.inputs))
            part.results.extend(Proxy(self, np.asarray(array)) for array in arrays)
        self.parts.append(part)
        return part.results[0] if len(part.results) == 1 else tuple(part.results)

    def blank(self, shape: Shape, dtype: np.dtype[Any]) -> Proxy:
        """A result of which only the shape is told, for a recipe that cannot follow formulas."""
        return Proxy(self, Operand(tuple(shape), dtype))

    def constant(self, array: Any) -> Proxy:
        array = np.asarray(array)
        known = Operand(array.shape, array.dtype, lambda: array) if self.only_shapes else array
        return Proxy(self, known)

    def _value(self, argument: Any, dtype: np.dtype[Any] | None) -> Proxy | None:
        if argument is None or isinstance(argument, Proxy):
            return argument
        if isinstance(argument, list | tuple):
            return self.constant(size_array(argument))
        if isinstance(argument, np.ndarray | np.generic):
            return self.constant(argument)
        if self.only_shapes:
            return self.blank((), dtype or np.dtype(np.float32))
        return self.constant(np.array(argument).astype(dtype))
