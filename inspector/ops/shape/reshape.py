"""Ops that keep every element and change only the shape or the order."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.indices import in_range
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.receptive_field import SourcePositions, compacted
from inspector.ops.base.shape_rules import (
    differ,
    integers,
    is_negative,
    per_axis,
    shape_rule,
    with_new_axes,
)
from inspector.ops.base.shapes import SameShape
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.shape.rearrangement import Rearrangement


class _Reshaping(Rearrangement):
    """The same elements in the same order. Each op says how it comes by the new shape."""

    kind = Kind.RESHAPE
    traits = Rearrangement.traits | Trait.KEEPS_ORDER
    shape_inputs: ClassVar[tuple[int, ...]] = (1,)

    def reshaped(self, old: Shape, operand: Any) -> Shape:
        raise NotImplementedError

    def forward(self, values: Array, operand: Any = None) -> Array:
        return values.reshape(self.reshaped(values.shape, operand))

    @shape_rule
    def shapes(self, values: Shape, operand: Any = None) -> list[Shape]:
        return [self.reshaped(values, operand)]

    def prepare(self, context: KernelContext) -> Kernel:
        self.check_types(context)
        reshaped = cache_by_identity(self.reshaped)
        return lambda values, operand=None: values.reshape(reshaped(values.shape, operand))

    def origin(self, sheet: Worksheet) -> tuple[int, Shape]:
        flat = np.ravel_multi_index(sheet.index, sheet.shape) if sheet.shape else 0
        return 0, sheet.flat_index(0, int(flat))

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        if sources[0] is None:
            return None
        return compacted(np.broadcast_to(sources[0], inputs[0].shape).reshape(shape))


class Reshape(_Reshaping):
    shape: Shape | None = None
    """None takes it from the second input. One dim may be -1: whatever is left over."""
    zero_copies: bool = False
    """A dim of 0 stands for the input's dim on that axis."""

    @property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return (1,) if self.shape is None else ()

    def reshaped(self, old: Shape, operand: Any) -> Shape:
        dims = integers(operand) if self.shape is None else list(self.shape)
        if self.zero_copies and 0 in dims:
            dims = [old[axis] if dim == 0 else dim for axis, dim in enumerate(dims)]
        rest = dims.index(-1) if -1 in dims else None
        given = dims if rest is None else dims[:rest] + dims[rest + 1 :]
        if any(map(is_negative, given)):
            raise ModelError(f"{dims} is not a shape")
        size = math.prod(old)
        if rest is not None and 0 in given:
            # Any size would fit, so LiteRT works it out from the dims that are not 0.
            whole, part = (math.prod(dim for dim in each if dim != 0) for each in (old, given))
            dims[rest] = whole // part
        elif rest is not None:
            dims[rest] = size // math.prod(given)
        if differ(math.prod(dims), size):
            raise ValueError(f"cannot reshape {size} elements into shape {tuple(dims)}")
        return tuple(dims)

    def prepare(self, context: KernelContext) -> Kernel:
        """TFLite Micro ignores the shape operand, and goes by the output's shape in the file."""
        kernel, output = super().prepare(context), context.output()
        if not context.micro or output.shape_signature is not None:
            return kernel
        return lambda values, shape=None: (
            values.reshape(output.shape) if values.size == output.size else kernel(values, shape)
        )


class Flatten(_Reshaping):
    """A matrix: the axes before `axis` become its rows, and the rest its columns."""

    axis: int

    def reshaped(self, old: Shape, operand: Any) -> Shape:
        return math.prod(old[: self.axis]), math.prod(old[self.axis :])


class Squeeze(_Reshaping):
    axes: tuple[int, ...] | None = None
    """A second input overrides them. None drops every axis of size 1."""

    def reshaped(self, old: Shape, operand: Any) -> Shape:
        axes = self.axes if operand is None else integers(operand) or None
        if axes is None:
            return tuple(
                dim for dim in old if dim - 1
            )  # Unlike !=, this does not guess for a name.
        dropped = {range(len(old))[axis] for axis in axes}
        if any(differ(old[axis], 1) for axis in dropped):
            raise ValueError(f"the axes {list(axes)} of {old} are not all of size 1")
        return tuple(dim for axis, dim in enumerate(old) if axis not in dropped)


class ExpandDims(_Reshaping):
    axes: tuple[int, ...] | None = None
    """None takes them from the second input."""

    def reshaped(self, old: Shape, operand: Any) -> Shape:
        return with_new_axes(old, integers(operand) if self.axes is None else self.axes)


class Transpose(Rearrangement):
    """Axis i of the result is axis order[i] of the values."""

    order: tuple[int, ...] | None = None
    """None takes it from the second input."""
    reverses: bool = False
    """Without an order, the axes are reversed."""

    kind = Kind.TRANSPOSE
    shape_inputs = (1,)

    def forward(self, values: Array, order: Array | None = None) -> Array:
        return values.transpose(self._order(values.ndim, order))

    @shape_rule
    def shapes(self, values: Shape, order: Array | None = None) -> list[Shape]:
        axes = per_axis(self._order(len(values), order), len(values))
        return [tuple(values[axis] for axis in normalize_axis_tuple(axes, len(values)))]

    def backward(self, step: BackwardContext) -> InputGradients:
        order = self._order(step.x.ndim, *step.inputs[1:])
        return {0: np.moveaxis(step.dy, range(step.x.ndim), order)}

    def _order(self, rank: int, operand: Array | None = None) -> Sequence[int]:
        if self.order is not None:
            return self.order
        return range(rank)[::-1] if self.reverses else integers(operand)


class Reverse(SameShape, Rearrangement):
    kind = "reverse"

    def forward(self, values: Array, axes: Array) -> Array:
        return np.flip(values, tuple(integers(axes)))


class ReverseSequence(SameShape, Rearrangement):
    """Reverses the first `lengths[b]` steps of each sequence b."""

    sequence_axis: int
    batch_axis: int

    kind = "reverse sequence"

    def forward(self, values: Array, lengths: Array) -> Array:
        axes = self.batch_axis, self.sequence_axis
        sequences = np.moveaxis(values, axes, (0, 1))
        batch, steps = np.ogrid[: sequences.shape[0], : sequences.shape[1]]
        ends = in_range(lengths, steps.size + 1).reshape(batch.shape)
        sources = np.where(steps < ends, ends - 1 - steps, steps)
        return np.moveaxis(sequences[batch, sources], (0, 1), axes)
