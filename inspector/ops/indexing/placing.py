"""Ops that put values back into a larger tensor: patches, pooled maxima, and a cache's steps."""

import math
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.indices import in_range
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import shape_rule, sizes
from inspector.ops.base.shapes import SameShape
from inspector.ops.shape.rearrangement import Rearrangement


class ColumnsToImage(Op):
    """Adds patches, given as (batch, channels × patch cells, patches), back into an image.

    The options have an entry for each spatial axis, or none for their default.
    """

    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    """Those before each axis, and then those after."""

    kind = "columns to image"
    shape_inputs = (1, 2)

    @shape_rule
    def shapes(self, x: Shape, image: Array, patch: Array) -> list[Shape]:
        return [(x[0], x[1] // math.prod(sizes(patch)), *sizes(image))]

    def _places(self, image: Shape, patch: Shape) -> Array:
        """The flat position of each (patch cell, patch); one past the image for padding."""
        rank, ones = len(image), (1,) * len(image)
        pads = self.pads or (0,) * (2 * rank)
        options = self.strides or ones, self.dilations or ones, pads[:rank], pads[rank:]
        axes = list(zip(image, patch, *options, strict=True))
        counts = [(n + a + b - gap * (k - 1) - 1) // step + 1 for n, k, step, gap, a, b in axes]
        reserve((*patch, *counts), np.intp)
        grid = np.indices((*patch, *counts), sparse=True)
        flat, inside = np.zeros((), np.intp), np.ones((), bool)
        for axis, (size, _, stride, dilation, before, _) in enumerate(axes):
            at = grid[axis] * dilation + grid[rank + axis] * stride - before
            flat, inside = flat * size + at, inside & (at >= 0) & (at < size)
        return np.where(inside, flat, math.prod(image)).reshape(math.prod(patch), -1)

    def forward(self, x: Array, image: Array, patch: Array) -> Array:
        size = sizes(image)
        places = self._places(size, sizes(patch))
        if x.shape[1] % len(places) or x.shape[2] != places.shape[1]:
            raise ModelError(f"columns of shape {x.shape} are not the patches of a {size} image")
        columns = x.reshape(len(x), x.shape[1] // len(places), *places.shape)
        reserve(shape := (*columns.shape[:2], math.prod(size) + 1), x.dtype)
        totals = np.zeros(shape, x.dtype)
        for cell, at in enumerate(places):
            totals[..., at] += columns[:, :, cell]
        return totals[..., :-1].reshape(*shape[:2], *size)

    def backward(self, step: BackwardContext) -> InputGradients:
        places = self._places(*map(sizes, step.inputs[1:]))
        flat = np.pad(step.dy.reshape(*step.dy.shape[:2], -1), [(0, 0), (0, 0), (0, 1)])
        return {0: flat[..., places].reshape(step.x.shape)}


class MaxUnpool(Rearrangement):
    """Puts each value at its flat index in a tensor of zeros, whose shape an operand may give."""

    size: tuple[int, ...]
    strides: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    """Those before each axis, and then those after."""

    kind = "max unpool"
    shape_inputs = (2,)

    def _unpooled(self, x: Shape) -> Shape:
        rank = len(self.size)
        pads = self.pads or (0,) * (2 * rank)
        options = self.size, self.strides or (1,) * rank, pads[:rank], pads[rank:]
        axes = zip(x[2:], *options, strict=True)
        return (*x[:2], *((n - 1) * stride + k - a - b for n, k, stride, a, b in axes))

    @shape_rule
    def shapes(self, x: Shape, _: Shape, shape: Array | None = None) -> list[Shape]:
        return [self._unpooled(x) if shape is None else sizes(shape)]

    def forward(self, x: Array, indices: Array, shape: Array | None = None) -> Array:
        reserve(dims := self._unpooled(x.shape) if shape is None else sizes(shape), x.dtype)
        result = np.zeros(dims, x.dtype)
        result.reshape(-1)[in_range(indices, result.size).ravel()] = x.ravel()
        return result


class CacheUpdate(SameShape, Rearrangement):
    """Writes new steps along an axis of a cache, from each sample's own start."""

    axis: int = -2
    wraps: bool = False

    kind = "cache update"
    moved = slice(0, 2)

    def forward(self, cache: Array, update: Array, starts: Any = None) -> Array:
        if range(cache.ndim)[self.axis] == 0:
            raise ModelError("the steps cannot lie along the batch axis")
        result = cache.copy()
        into, steps = (np.moveaxis(each, self.axis, 1) for each in (result, update))
        first = np.zeros(len(cache), int) if starts is None else starts
        at, room = first[:, None] + np.arange(steps.shape[1]), into.shape[1]
        into[np.arange(len(cache))[:, None], at % room if self.wraps else in_range(at, room)] = (
            steps
        )
        return result
