"""Ops that place elements by their indices."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import widened
from inspector.kernels.indices import brackets, coordinates, element_index
from inspector.kernels.padding import filled
from inspector.ops.base.backward import BackwardContext, InputGradients, no_backward
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import known, sizes
from inspector.ops.base.shapes import SameShape
from inspector.ops.shape.rearrangement import Rearrangement


class _Scattering(SameShape):
    """The operands are the values, the indices and the updates, which go into a copy."""

    axis: int | Literal["each"] | None
    """The one that the indices run along. With None, their last axis lists coordinates.

    With "each" it is x[i, :, j]: the updates come second, and then an operand for each entry.
    """

    kind = "scatter"

    def _places(self, inputs: Sequence[Any]) -> tuple[Any, int]:
        """A NumPy index into the values, and the slot of the updates."""
        if self.axis == "each":
            return brackets(inputs[2:]), 1
        return element_index(inputs[0].shape, inputs[1], self.axis), 2


class Scatter(_Scattering, Rearrangement):
    """values[indices] = updates"""

    @property
    def moved(self) -> slice:
        return slice(0, 2) if self.axis == "each" else slice(0, None, 2)

    def forward(self, *inputs: Any) -> Array:
        (at, slot), result = self._places(inputs), inputs[0].copy()
        result[at] = inputs[slot]
        return result


class ScatterCombining(_Scattering):
    """values[indices] = combine(values[indices], updates), also where an index repeats."""

    combine: np.ufunc

    def forward(self, *inputs: Any) -> Array:
        (at, slot), result = self._places(inputs), widened(inputs[0]).copy()
        self.combine.at(result, at, widened(inputs[slot]))
        return result.astype(inputs[0].dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        (at, slot), y, dy = self._places(step.inputs), step.y, step.dy
        if self.combine is np.add:
            return dict.fromkeys(step.wanted) | {0: dy, slot: dy[at]}
        if self.combine not in (np.maximum, np.minimum):
            raise no_backward()
        # Those that equal the result share its gradient.
        kept, won = step.x == y, step.inputs[slot] == y[at]
        winners = kept.astype(dy.dtype)
        np.add.at(winners, at, won)
        return dict.fromkeys(step.wanted) | {0: kept * dy / winners, slot: won * (dy / winners)[at]}


class ScatterMean(_Scattering):
    """Of each value and its updates. A mean of integers is rounded down."""

    def forward(self, values: Array, indices: Array, updates: Array) -> Array:
        integers, add = values.dtype.kind in "iu", ScatterCombining(self.axis, np.add).forward
        wide = object if integers else np.float64  # Python's integers do not overflow.
        totals = add(values.astype(wide), indices, updates.astype(wide))
        counts = add(np.ones_like(totals), indices, np.ones(updates.shape, wide))
        return (totals // counts if integers else totals / counts).astype(values.dtype)


class ScatterAdd(Op):
    """Adds slices into zeros, at the coordinates that the last axis of the indices lists."""

    kind = "scatter"
    shape_inputs = (2,)

    def forward(self, indices: Array, updates: Array, shape: Array) -> Array:
        result = filled(sizes(shape), 0, updates.dtype)
        if updates.shape != indices.shape[:-1] + result.shape[indices.shape[-1] :]:
            raise ModelError(f"updates of {updates.shape} do not fit indices of {indices.shape}")
        np.add.at(result, coordinates(indices, result.shape), updates)
        return result

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: None, 1: step.dy[coordinates(step.x, step.y.shape)]}

    def quantized(self, context: KernelContext) -> Kernel:
        """LiteRT adds the stored values and lets them wrap."""
        return self.forward

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        shape = known(inputs[2])
        return None if shape is None else [sizes(shape)]


class SparseToDense(Rearrangement):
    kind = "sparse to dense"
    moved = slice(2, 4)
    shape_inputs = (1,)

    def forward(self, indices: Array, shape: Array, values: Array, default: Array) -> Array:
        dense = filled(sizes(shape), default, values.dtype)
        rows = indices if indices.ndim == 2 else indices.reshape(-1, 1)
        if rows.shape[1] != dense.ndim:
            raise ModelError(f"indices of shape {indices.shape} do not fit {dense.shape}")
        dense[coordinates(rows, dense.shape)] = values
        return dense

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        shape = known(inputs[1])
        return None if shape is None else [sizes(shape)]
