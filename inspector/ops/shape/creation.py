"""Ops that measure shapes, or make a tensor from a few numbers."""

import math
from typing import Any

import numpy as np

from inspector.errors import RunError
from inspector.ir import Array, Shape, Tensor
from inspector.ir.formula import maximum, size_array
from inspector.kernels.arrays import widened
from inspector.kernels.padding import filled
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand
from inspector.ops.base.shape_rules import is_negative, shape_rule, sizes
from inspector.ops.base.shapes import SameShape, broadcast_shapes
from inspector.ops.base.worksheet import Worksheet, number
from inspector.ops.shape.rearrangement import Rearrangement


class _FromShape(Op):
    traits = Trait.READS_ONLY_SHAPES

    def quantized(self, context: KernelContext) -> Kernel:
        return self.forward

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self.forward(inputs[0]).shape]


class ShapeOf(_FromShape):
    """values.shape[start:end]"""

    start: int = 0
    end: int | None = None

    kind = "shape"

    def forward(self, values: Array | Operand) -> Array:
        return size_array(values.shape[self.start : self.end])


class SizeOf(_FromShape):
    kind = "size"

    def forward(self, values: Array | Operand) -> Array:
        return size_array([math.prod(values.shape)]).reshape(())


class RankOf(_FromShape):
    kind = "rank"

    def forward(self, values: Array | Operand) -> Array:
        return np.array(len(values.shape), np.int64)


class ZerosLike(SameShape, _FromShape):
    """A stored 0, as in the runtimes, whatever the zero point."""

    kind = "zeros like"

    def forward(self, values: Array) -> Array:
        return np.zeros(values.shape, values.dtype)


class BroadcastShapes(Op):
    kind = "broadcast shapes"

    def forward(self, first: Array, second: Array) -> Array:
        return np.array(
            broadcast_shapes(sizes(first), sizes(second)), np.result_type(first, second)
        )

    @shape_rule
    def shapes(self, first: Shape, second: Shape) -> list[Shape]:
        return [(maximum(math.prod(first), math.prod(second)),)]


class Constant(Op):
    tensor: Tensor

    kind = "constant"

    def forward(self) -> Array | None:
        return self.tensor.data

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        return [self.tensor.shape]


class Fill(Rearrangement, eq=False):
    """A tensor of a given shape, with one value throughout."""

    value: Any = None
    """An array of one element. None takes it from the second input."""

    kind = "fill"
    moved = slice(1, 2)
    shape_inputs = (0,)

    def forward(self, shape: Array, value: Any = None) -> Array:
        value = value if self.value is None else self.value
        return filled(sizes(shape), value, value.dtype)

    @shape_rule
    def shapes(self, shape: Array, *_: Shape) -> list[Shape]:
        return [sizes(shape)]

    def filler(self, context: KernelContext) -> Any:
        return self.value.item()


class Range(Op):
    """Each value is the one before plus the step, so floats gather rounding as they go.

    Half floats are summed in float32.
    """

    may_lead_away: bool = False
    """Steps that lead away from the limit give no values, rather than an error."""

    kind = "range"
    shape_inputs = (0, 1, 2)

    def forward(self, start: Array, limit: Array, step: Array) -> Array:
        dtype = np.result_type(widened(start), widened(step))
        steps = filled([self._length(start, limit, step)], step, dtype)
        steps[:1] = start.item()
        return steps.cumsum(dtype=dtype)

    @shape_rule
    def shapes(self, start: Array, limit: Array, step: Array) -> list[Shape]:
        return [(self._length(start, limit, step),)]

    def explain(self, sheet: Worksheet) -> None:
        start, _, step = (each.item() for each in sheet.inputs)
        (count,) = sheet.index
        sheet.magnitude = (abs(start) + abs(step) * count) * count
        formula = f"{number(start)} + {count} × {number(step)}"
        sheet.step("count", formula, start + count * step)

    def _length(self, start: Array, limit: Array, step: Array) -> int:
        """⌈(limit − start) / step⌉"""
        first, last, stride = start.item(), limit.item(), step.item()
        if not stride or (is_negative((last - first) * stride) and not self.may_lead_away):
            raise RunError(f"steps of {stride} do not lead from {first} to {last}")
        if start.dtype.kind in "iuO":
            return maximum(-((first - last) // stride), 0)
        return max(math.ceil(((widened(limit) - widened(start)) / widened(step)).item()), 0)
