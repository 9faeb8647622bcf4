"""A convolution whose filter reads the input at shifted points."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve, widened
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.base.shape_rules import padded_operands, shape_rule


class DeformableConvolution(Op):
    """Operands: input, filter, offsets, bias, and a mask that weighs each point.

    Channels come first. Points are read by linear interpolation, with zeros outside the input.
    The options have an entry for each spatial axis, or none for their default.
    """

    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads_before: tuple[int, ...] = ()
    offset_groups: int = 1

    kind = "deformable convolution"
    traits = Trait.HAS_MACS

    @shape_rule
    def shapes(self, x: Shape, filters: Shape, offsets: Shape, *_: Any) -> list[Shape]:
        return [(x[0], filters[0], *offsets[2:])]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        return [{"outputs": math.prod(outputs[0]), "inputs each": math.prod(inputs[1][1:])}]

    def _points(self, filters: Array, offsets: Array) -> list[Array]:
        """For each axis, (batch, offset groups, 1, filter cells × output positions)."""
        rank = filters.ndim - 2
        cells, places = (np.indices(x.shape[2:]).reshape(rank, -1) for x in (filters, offsets))
        shifts = offsets.reshape(len(offsets), self.offset_groups, -1, rank, places.shape[1])
        ones = (1,) * rank
        options = self.strides or ones, self.dilations or ones, self.pads_before or (0,) * rank
        points = []
        for axis, (stride, dilation, pad) in enumerate(zip(*options, strict=True)):
            regular = cells[axis, :, None] * dilation + places[axis] * stride - pad
            at = widened(shifts[:, :, :, axis])
            points.append((at + regular.astype(at.dtype)).reshape(*at.shape[:2], 1, -1))
        return points

    def _corners(self, size: Shape, points: list[Array]) -> Iterator[tuple[Any, ...]]:
        """For each corner around the points: its sides, its flat index, and each axis's weight."""
        for sides in itertools.product((0, 1), repeat=len(size)):
            cells = [np.floor(at) + side for at, side in zip(points, sides, strict=True)]
            inside = np.all([(at >= 0) & (at < n) for at, n in zip(cells, size, strict=True)], 0)
            index = np.ravel_multi_index([np.where(inside, c, 0).astype(int) for c in cells], size)
            weights = [1 - abs(at - cell) for at, cell in zip(points, cells, strict=True)]
            yield sides, index, [inside, *weights]

    def _planes(self, x: Array) -> Array:
        return widened(x).reshape(len(x), self.offset_groups, -1, math.prod(x.shape[2:]))

    def _sampled(self, x: Array, points: list[Array]) -> Array:
        reserve((*x.shape[:2], points[0].shape[-1]), x.dtype)
        planes, corners = self._planes(x), self._corners(x.shape[2:], points)
        terms = (np.take_along_axis(planes, at, 3) * math.prod(w) for _, at, w in corners)
        return reduce(np.add, terms)

    def _matrices(self, x: Array, filters: Array, sampled: Array) -> tuple[Array, Array]:
        """The filters and the samples, by group, so that their product is the result."""
        groups, depth = x.shape[1] // filters.shape[1], filters[0].size
        rows = widened(filters).reshape(groups, -1, depth)
        return rows, sampled.reshape(len(x), groups, depth, -1)

    def _weighed(self, samples: Array, mask: Array | None) -> Array:
        return samples if mask is None else samples * mask.reshape(*samples.shape[:2], 1, -1)

    def forward(self, *inputs: Any) -> Array:
        x, filters, offsets, bias, mask = padded_operands(inputs, 5)
        sampled = self._weighed(self._sampled(x, self._points(filters, offsets)), mask)
        sums = np.matmul(*self._matrices(x, filters, sampled)).reshape(len(x), len(filters), -1)
        if bias is not None:
            sums += bias[:, None]
        return sums.reshape(*sums.shape[:2], *offsets.shape[2:]).astype(x.dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        x, filters, offsets, _, mask = padded_operands(step.inputs, 5)
        points, planes = self._points(filters, offsets), self._planes(x)
        sampled = self._sampled(x, points)
        rows, columns = self._matrices(x, filters, self._weighed(sampled, mask))
        dy = step.dy.reshape(len(x), *rows.shape[:2], -1)
        to_weighed = (rows.swapaxes(1, 2) @ dy).reshape(sampled.shape)
        to_sampled = self._weighed(to_weighed, mask)
        to_planes, to_points = np.zeros_like(planes), np.zeros((len(points), *points[0].shape))
        leading = np.indices(planes.shape, sparse=True)[:3]
        for sides, at, weights in self._corners(x.shape[2:], points):
            np.add.at(to_planes, (*leading, at), to_sampled * math.prod(weights))
            pull = (to_sampled * np.take_along_axis(planes, at, 3)).sum(2, keepdims=True)
            for axis, side in enumerate(sides):
                others = math.prod(weights[: axis + 1] + weights[axis + 2 :])
                to_points[axis] += pull * others * (1 if side else -1)
        by_cell = to_points.reshape(len(points), -1, dy.shape[-1])
        return {
            0: to_planes.reshape(x.shape),
            1: (dy @ columns.swapaxes(2, 3)).sum(0).reshape(filters.shape),
            2: by_cell.swapaxes(0, 1).reshape(offsets.shape),
            3: dy.sum((0, 3)).ravel(),
            4: None if mask is None else (to_weighed * sampled).sum(2).reshape(mask.shape),
        }
