"""Ops that pick elements by their indices."""

import math
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.indices import coordinates, element_index, in_range
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind
from inspector.ops.base.shape_rules import common_shape, shape_rule, with_dim
from inspector.ops.shape.rearrangement import Rearrangement


class Gather(Rearrangement):
    """For axis 1, y[i, j…, k] = x[i, indices[j…], k]."""

    axis: int = 0
    batch_dims: int = 0
    """How many leading axes the values and the indices share."""
    from_end: bool = False
    """Whether a negative index counts from the end, rather than being an error."""

    kind = Kind.GATHER

    def forward(self, values: Array, indices: Array) -> Array:
        shape = self._shape(values.shape, indices.shape)
        reserve(shape, values.dtype)
        in_range(indices, values.shape[self.axis], self.from_end)
        if not self.batch_dims and not values.flags.c_contiguous:
            # `take` would copy the whole table first.
            index: Any = (*[slice(None)] * (self.axis % values.ndim), indices, ...)
            return np.asarray(values[index])
        if not self.batch_dims:
            return np.asarray(values.take(indices, self.axis), values.dtype)
        shared, axis = len(indices.shape[: self.batch_dims]), self.axis % values.ndim
        lined_up = [1] * values.ndim
        lined_up[:shared], lined_up[axis] = shape[:shared], math.prod(indices.shape[shared:])
        return np.take_along_axis(values, indices.reshape(lined_up), axis).reshape(shape)

    def prepare(self, context: KernelContext) -> Kernel:
        if context.input().type_name == "int4" and context.output().dtype == np.int8:
            return lambda values, indices: self.forward(values, indices).astype(np.int8)
        return super().prepare(context)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self._shape(inputs[0].shape, inputs[1].shape)]

    def _shape(self, values: Shape, indices: Shape) -> Shape:
        batch = indices[: self.batch_dims]
        if batch and common_shape([batch, values[: self.axis][: len(batch)]]) is None:
            raise ModelError(f"{values} and {indices} do not share {self.batch_dims} batch axes")
        return with_dim(values, self.axis, *indices[len(batch) :])


class GatherColumns(Rearrangement):
    """y[i…, j] = x[i…, indices.flat[j]]. A vector counts as one row."""

    kind = "gather columns"

    def forward(self, values: Array, indices: Array) -> Array:
        return Gather(-1).forward(values[None] if values.ndim == 1 else values, indices.ravel())

    def shapes(self, *inputs: Any) -> list[Shape]:
        rows = inputs[0].shape[:-1] or (1,)
        return [(*rows, math.prod(inputs[1].shape))]


class GatherNd(Rearrangement):
    """y[i…] = x[*indices[i…]]"""

    from_end: bool = False
    batch_dims: int = 0

    kind = "gather nd"

    def forward(self, values: Array, indices: Array) -> Array:
        reserve(self._shape(values.shape, indices.shape), values.dtype)
        batch = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        at = coordinates(indices, values.shape[self.batch_dims :], self.from_end)
        index: Any = (*batch, *at, ...)
        return values[index]

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self._shape(inputs[0].shape, inputs[1].shape)]

    def _shape(self, values: Shape, indices: Shape) -> Shape:
        return indices[:-1] + values[self.batch_dims + indices[-1] :]


class GatherElements(Rearrangement):
    """For axis 1, y[i, j, k] = x[i, indices[i, j, k], k]."""

    axis: int

    kind = "gather elements"

    def forward(self, values: Array, indices: Array) -> Array:
        return values[element_index(values.shape, indices, self.axis)]

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[1].shape]


class Compress(Rearrangement):
    axis: int | None

    kind = "compress"
    shape_inputs = (1,)

    def forward(self, values: Array, condition: Array) -> Array:
        return values.compress(condition, self.axis)

    @shape_rule
    def shapes(self, values: Shape, condition: Array) -> list[Shape]:
        count = int(np.count_nonzero(condition))
        return [(count,) if self.axis is None else with_dim(values, self.axis, count)]
