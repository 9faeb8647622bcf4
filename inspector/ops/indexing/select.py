"""Ops that take each element from one of two values."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.shape_rules import shape_rule, sizes, with_dim, with_new_axes
from inspector.ops.base.shapes import SameShape, broadcast_shapes
from inspector.ops.shape.rearrangement import Rearrangement


class Select(Rearrangement):
    vector_picks_rows: bool = False
    """Whether a 1-D condition goes along the first axis; broadcasting puts it along the last."""
    shape: Shape | None = None
    """The result's, where it is not the one that broadcasting gives."""

    kind = "select"
    moved = slice(1, 3)

    def forward(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        condition = condition.reshape(self._lined_up(condition.shape, if_true.shape))
        reserve(np.broadcast(condition, if_true, if_false).shape, if_true.dtype)
        result = np.where(condition, if_true, if_false)
        return result if self.shape is None else result.reshape(self.shape)

    def shapes(self, *inputs: Any) -> list[Shape]:
        if self.shape is not None:
            return [self.shape]
        condition, if_true, if_false = (operand.shape for operand in inputs)
        return [broadcast_shapes(self._lined_up(condition, if_true), if_true, if_false)]

    def _lined_up(self, condition: Shape, values: Shape) -> Shape:
        picks_rows = self.vector_picks_rows and len(condition) == 1
        return condition + (1,) * (len(values) - 1) if picks_rows else condition


class OneHot(Rearrangement):
    """y[i…, c] = on if indices[i…] == c, else off. An index out of range turns nothing on.

    The operands are the indices, the depth, and then on and off, or one vector [off, on].
    """

    axis: int = -1
    from_end: bool = False
    """Whether a negative index counts from the end."""

    kind = "one-hot"
    moved = slice(2, 4)
    shape_inputs = (1,)

    def forward(self, indices: Array, depth: Array, *values: Array) -> Array:
        on, off = values if len(values) > 1 else (values[0][1:], values[0][:1])
        shape, indices = self._shape(indices.shape, depth), indices.astype(np.int64)
        count = shape[self.axis]
        reserve(shape, on.dtype)
        reserve([count], np.intp)
        if self.from_end:
            indices = indices + count * (indices < 0)
        classes = np.arange(count).reshape(with_dim((1,) * len(shape), self.axis, -1))
        hot = np.expand_dims(indices, self.axis) == classes
        return np.where(hot, on.reshape(()), off.reshape(()))

    @shape_rule
    def shapes(self, indices: Shape, depth: Array, *_: Shape) -> list[Shape]:
        return [self._shape(indices, depth)]

    def _shape(self, indices: Shape, depth: Array) -> Shape:
        (count,) = sizes(depth if depth.dtype == object else depth.astype(np.int64))
        return with_new_axes(indices, [self.axis], count)


class Hardmax(SameShape):
    """1 at the first largest value along an axis, and 0 elsewhere."""

    axis: int

    kind = "hardmax"

    def forward(self, x: Array) -> Array:
        result = np.zeros_like(x)
        np.put_along_axis(result, x.argmax(self.axis, keepdims=True), 1, self.axis)
        return result
