"""StableHLO's general pad, gather, scatter and windowed reduction, for any rank."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inspector.frozen import Frozen
from inspector.ir import Array, Shape
from inspector.ir.formula import maximum
from inspector.kernels.arrays import reserve
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import DataMovement, Op
from inspector.ops.base.shape_rules import integers, shape_rule
from inspector.ops.base.shapes import SameShape

Axes = tuple[int, ...]


class InteriorPad(DataMovement):
    """Pads the ends of each axis and between its elements. A negative end crops."""

    low: Axes
    high: Axes
    between: Axes

    kind = Kind.PAD

    def forward(self, x: Array, filler: Array) -> Array:
        shape = self.padded(x.shape)
        reserve(shape, x.dtype)
        result = np.full(shape, filler.reshape(()), x.dtype)
        places = [
            low + np.arange(size) * (between + 1)
            for size, low, between in zip(x.shape, self.low, self.between, strict=True)
        ]
        inside = [(at >= 0) & (at < size) for at, size in zip(places, shape, strict=True)]
        targets = [at[kept] for at, kept in zip(places, inside, strict=True)]
        result[np.ix_(*targets)] = x[np.ix_(*inside)]
        return result

    def padded(self, shape: Shape) -> Shape:
        axes = zip(shape, self.low, self.high, self.between, strict=True)
        return tuple(
            maximum(low + n + maximum(n - 1, 0) * gap + high, 0) for n, low, high, gap in axes
        )

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self.padded(inputs[0].shape)]


def _window_counts(shape: Shape, sizes: Any, strides: Any, dilations: Any) -> Shape:
    axes = zip(shape, sizes, strides, dilations, strict=True)
    return tuple(maximum((n - (size - 1) * gap - 1) // step + 1, 0) for n, size, step, gap in axes)


def _windows(x: Array, sizes: Any, strides: Any, dilations: Any) -> Array:
    """A view with the windows' positions first, then the positions within a window."""
    if 0 in (counts := _window_counts(x.shape, sizes, strides, dilations)):
        return np.empty((*counts, *sizes), x.dtype)
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilations, strict=True)]
    steps = tuple(slice(None, None, step) for step in (*strides, *dilations))
    return sliding_window_view(x, spans)[steps]


class ReduceWindow(Op):
    """The window's sizes, strides and dilations are operands."""

    combine: np.ufunc
    kind = "reduce window"
    shape_inputs = (2, 3, 4)

    def forward(self, x: Array, start: Array, *window: Array) -> Array:
        windows = _windows(x, *map(integers, window))
        within = tuple(range(x.ndim, windows.ndim))
        return self.combine.reduce(windows, within, initial=start.item()).astype(x.dtype)

    @shape_rule
    def shapes(self, x: Shape, start: Shape, *window: Array) -> list[Shape]:
        return [_window_counts(x, *map(integers, window))]


class ReduceWindowByGraph(Op):
    """A graph combines two values. It is given all windows' values at once."""

    graph: int
    padding: InteriorPad
    sizes: Axes
    strides: Axes
    dilations: Axes
    kind = "reduce window"
    traits = Trait.USES_CONTEXT

    def forward(self, run: RunContext, x: Array, start: Array) -> Array:
        padded = self.padding.forward(x, start)
        windows = _windows(padded, self.sizes, self.strides, self.dilations)
        result = np.broadcast_to(start.reshape(()), windows.shape[: x.ndim])
        for place in np.ndindex(self.sizes):
            run.count_iteration()
            (result,) = run.call(self.graph, [result, windows[..., *place]])
        return result

    def shapes(self, *inputs: Any) -> list[Shape]:
        padded = self.padding.padded(inputs[0].shape)
        return [_window_counts(padded, self.sizes, self.strides, self.dilations)]


class Slices(Frozen):
    """How an array of indices picks slices of an operand, and how those are laid out together."""

    window_axes: Axes
    """The axes of the slices' array that run within a slice; the others follow the indices."""
    collapsed: Axes
    """The operand's axes on which a slice has one element, and no axis of its own."""
    indexed: Axes
    """The operand's axis for each number of an index."""
    index_axis: int
    """The axis of the indices that holds those numbers."""

    def shape(self, indices: Shape, sizes: Sequence[int]) -> Shape:
        shape = [size for axis, size in enumerate(indices) if axis != self.index_axis]
        kept = [size for axis, size in enumerate(sizes) if axis not in self.collapsed]
        for axis, size in zip(self.window_axes, kept, strict=True):
            shape.insert(axis, size)
        return tuple(shape)

    def coordinates(
        self, indices: Array, shape: Shape, adjust: Callable[[Array, int], Array]
    ) -> list[Array]:
        """For each axis of the operand, where each element of the slices' array lies."""
        if self.index_axis == indices.ndim:
            indices = indices[..., np.newaxis]
        starts = dict(zip(self.indexed, np.moveaxis(indices, self.index_axis, 0), strict=True))
        grid = np.indices(shape, sparse=True)
        offsets = (grid[axis] for axis in self.window_axes)
        coordinates = []
        for axis in range(len(self.window_axes) + len(self.collapsed)):
            at = np.int64(0) if axis in self.collapsed else next(offsets)
            if axis in starts:
                at = at + np.expand_dims(adjust(starts[axis], axis), self.window_axes)
            coordinates.append(np.broadcast_to(at, shape))
        return coordinates


class GatherSlices(DataMovement):
    """A slice that would stick out is moved back inside."""

    slices: Slices
    sizes: Axes

    kind = "gather slices"

    def forward(self, x: Array, indices: Array) -> Array:
        def inside(starts: Array, axis: int) -> Array:
            return np.clip(starts.astype(np.int64), 0, x.shape[axis] - self.sizes[axis])

        shape = self.slices.shape(indices.shape, self.sizes)
        reserve((*shape, x.ndim), np.int64)
        return x[tuple(self.slices.coordinates(indices, shape, inside))]

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self.slices.shape(inputs[1].shape, self.sizes)]


class ScatterSlices(SameShape):
    """A graph combines the old value and the update. Updates that fall outside are dropped."""

    slices: Slices
    graph: int
    kind = "scatter slices"
    traits = Trait.USES_CONTEXT

    def forward(self, run: RunContext, x: Array, indices: Array, updates: Array) -> Array:
        coordinates = self.slices.coordinates(indices, updates.shape, lambda starts, _: starts)
        inside = np.logical_and.reduce(
            [(at >= 0) & (at < size) for at, size in zip(coordinates, x.shape, strict=True)]
        )
        places = np.ravel_multi_index([at[inside] for at in coordinates], x.shape)
        order = np.argsort(places, kind="stable")
        places, values = places[order], updates[inside][order]
        # Updates to one place take turns; each turn does the next update of every place.
        _, due, counts = np.unique(places, return_index=True, return_counts=True)
        result = x.reshape(math.prod(x.shape)).copy()
        while len(due):
            run.count_iteration()
            (result[places[due]],) = run.call(self.graph, [result[places[due]], values[due]])
            due, counts = due[counts > 1] + 1, counts[counts > 1] - 1
        return result.reshape(x.shape)
