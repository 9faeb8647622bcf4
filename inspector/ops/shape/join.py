"""Ops that join tensors, split them or repeat them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import Affine, reserve
from inspector.kernels.fixed_point import round_half_away
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import Kind
from inspector.ops.base.shape_rules import (
    common_shape,
    differ,
    integers,
    is_negative,
    per_axis,
    shape_rule,
    sizes,
    with_dim,
    with_new_axes,
)
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.shape.rearrangement import Rearrangement


class Concatenate(Rearrangement):
    """Scalars count as vectors of one element."""

    axis: int

    kind = Kind.CONCATENATE
    moved = slice(None)

    def forward(self, *parts: Array) -> Array:
        reserve([sum(part.size for part in parts)], parts[0].dtype)
        return np.concatenate([part if part.ndim else part[None] for part in parts], self.axis)

    def quantized(self, context: KernelContext) -> Kernel:
        """Only uint8 is rescaled. int8 must have one scale throughout; int16 is copied as is."""
        output = context.output()
        if output.dtype not in (np.uint8, np.int8):
            return self.forward
        parts = [affine(context.input(slot)) for slot in range(len(context.node.inputs))]
        target = affine(output)
        if all(part == target for part in parts):
            return self.forward
        if output.dtype == np.int8:
            raise context.unsupported("joining int8 tensors of different scales or zero points")
        tables = [None if part == target else _rescaling_table(part, target) for part in parts]
        return lambda *stored: self.forward(
            *(
                x if table is None else table.take(x)
                for table, x in zip(tables, stored, strict=True)
            )
        )

    def shapes(self, *inputs: Any) -> list[Shape]:
        parts = [operand.shape or (1,) for operand in inputs]
        others = common_shape([with_dim(shape, self.axis, 0) for shape in parts])
        if others is None:
            raise ValueError(f"they may differ on axis {self.axis} only")
        return [with_dim(others, self.axis, sum(shape[self.axis] for shape in parts))]

    def explain(self, sheet: Worksheet) -> None:
        super().explain(sheet)
        copied = sheet.steps[-1]
        if copied.source and sheet.context.quantized and sheet.output.dtype == np.uint8:
            source, target = affine(copied.source.tensor), affine(sheet.output)
            if source != target:
                stored = _rescaling_table(source, target)[copied.value]
                sheet.result("rescaled", "to the output's scale and zero point", stored)

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return (), ()


def _rescaling_table(source: Affine, target: Affine) -> Array:
    """What each uint8 value becomes, in LiteRT's order of float32 operations."""
    ratio = np.float32(source.scale) * (np.float32(1) / np.float32(target.scale))
    steps = np.arange(256, dtype=np.float32) * ratio + np.float32(-source.zero_point) * ratio
    return (round_half_away(steps) + target.zero_point).clip(0, 255).astype(np.uint8)


class Stack(Rearrangement):
    axis: int

    kind = "stack"
    moved = slice(None)

    def forward(self, *parts: Array) -> Array:
        reserve([len(parts), *parts[0].shape], parts[0].dtype)
        return np.stack(parts, self.axis)

    @shape_rule
    def shapes(self, *parts: Shape) -> list[Shape]:
        shape = common_shape(parts)
        if shape is None:
            raise ValueError("they must all be the same")
        return [with_new_axes(shape, [self.axis], len(parts))]


class Unstack(Rearrangement):
    axis: int
    count: int

    kind = "unstack"

    def forward(self, values: Array) -> tuple[Array, ...]:
        self._check(values.shape)
        parts = np.moveaxis(values, self.axis, 0)
        return tuple(parts[at, ...] for at in range(self.count))

    @shape_rule
    def shapes(self, values: Shape) -> list[Shape]:
        self._check(values)
        return [with_dim(values, self.axis)] * self.count

    def _check(self, shape: Shape) -> None:
        if differ(shape[self.axis], self.count):
            raise ModelError(f"axis {self.axis} of {shape} is not of size {self.count}")


class Split(Rearrangement):
    """Into equal parts, or parts of the given lengths, of which one may be -1: the rest.

    The operands are the values, the lengths and the axis.
    """

    count: int
    axis: int | None = None
    lengths: Shape | None = None
    last_may_be_short: bool = False
    """Equal parts are rounded up, and the last takes what is left."""
    axis_first: bool = False
    """The operands are the axis and the values instead."""

    kind = "split"

    @property
    def moved(self) -> slice:
        return slice(1, 2) if self.axis_first else slice(0, 1)

    @property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return (0,) if self.axis_first else (1, 2)

    def forward(self, *inputs: Any) -> tuple[Array, ...]:
        values, *rest = self._in_order(inputs)
        axis, parts = self._parts(values.shape, *rest)
        before = (slice(None),) * (axis % values.ndim)
        spans = zip(accumulate(parts), parts, strict=True)
        return tuple(values[(*before, slice(end - length, end))] for end, length in spans)

    @shape_rule
    def shapes(self, *inputs: Any) -> list[Shape]:
        shape, *rest = self._in_order(inputs)
        axis, parts = self._parts(shape, *rest)
        return [with_dim(shape, axis, part) for part in parts]

    def _in_order(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return (inputs[1], None, inputs[0]) if self.axis_first else inputs

    def _parts(self, shape: Shape, lengths: Any = None, axis: Any = None) -> tuple[int, list[int]]:
        (axis,) = integers(axis) if self.axis is None else (self.axis,)
        total = shape[axis]
        parts = list(self.lengths or ()) if lengths is None else integers(lengths)
        if not parts and self.last_may_be_short:
            parts = [-(-total // self.count)] * (self.count - 1) + [-1]
        elif not parts:
            parts = [total // self.count] * self.count
        if parts.count(-1) == 1:
            parts[parts.index(-1)] = total - sum(parts) - 1
        if len(parts) != self.count or differ(sum(parts), total) or any(map(is_negative, parts)):
            raise ModelError(f"an axis of size {total} cannot be cut into {parts}")
        return axis, parts


class Tile(Rearrangement):
    kind = "tile"
    shape_inputs = (1,)

    def forward(self, values: Array, repeats: Array) -> Array:
        reserve(_tiled(values.shape, repeats), values.dtype)
        return np.tile(values, sizes(repeats))

    @shape_rule
    def shapes(self, values: Shape, repeats: Array) -> list[Shape]:
        return [_tiled(values, repeats)]


def _tiled(shape: Shape, repeats: Array) -> Shape:
    counts = per_axis(sizes(repeats), len(shape))
    return tuple(dim * count for dim, count in zip(shape, counts, strict=True))


class BroadcastTo(Rearrangement):
    both_ways: bool = False
    """The shape broadcasts against the values too, so a 1 in it keeps their dim."""

    kind = "broadcast"
    shape_inputs = (1,)

    def forward(self, values: Array, shape: Array) -> Array:
        dims = self._shape(values.shape, shape)
        # The view takes no memory, but whatever reads it will.
        reserve(dims, values.dtype)
        return np.broadcast_to(values, dims)

    @shape_rule
    def shapes(self, values: Shape, shape: Array) -> list[Shape]:
        return [self._shape(values, shape)]

    def _shape(self, values: Shape, shape: Array) -> Shape:
        return broadcast_shapes(values, sizes(shape)) if self.both_ways else sizes(shape)
