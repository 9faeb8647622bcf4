"""Pooling of regions of interest to a fixed size, as detectors do."""

import math
from collections.abc import Iterator

import numpy as np

from inspector.errors import RunError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve, widened
from inspector.kernels.indices import in_range
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import shape_rule


class _RegionPool(Op):
    """The input is (batch, channels, height, width), and a box is (left, top, right, bottom)."""

    size: tuple[int, int]
    scale: float
    """What takes a box's coordinates to the input's."""

    @shape_rule
    def shapes(self, x: Shape, boxes: Shape, *_: Shape) -> list[Shape]:
        return [(boxes[0], x[1], *self.size)]

    def _blank(self, x: Array, boxes: Array) -> Array:
        if not np.isfinite(boxes).all():
            raise RunError("a region's corner is not a finite number")
        reserve(shape := (len(boxes), x.shape[1], *self.size), x.dtype)
        return np.zeros(shape, x.dtype)


class RoiAlign(_RegionPool):
    """Each cell of the result pools a grid of points, which are read by bilinear interpolation."""

    samples: int = 0
    """The points along each side of a cell; 0 for about one a pixel."""
    half_pixel: bool = True
    takes_maximum: bool = False
    """Of the weighted pixels around the points, as ONNX defines it, in place of the mean."""

    kind = "region align"

    def _taps(self, x: Array, box: Array) -> Iterator[tuple[Array, Array]]:
        """For each axis, the pixels and their weights, as (cells, points, the two neighbours)."""
        corners = widened(box).reshape(2, 2)[:, ::-1] * self.scale - 0.5 * self.half_pixel
        for start, end, cells, pixels in zip(*corners, self.size, x.shape[2:], strict=True):
            cell = (end - start if self.half_pixel else np.maximum(end - start, 1)) / cells
            count = self.samples or max(math.ceil(cell), 0)
            reserve((cells, count, x.shape[1]), x.dtype)
            own, point = (np.arange(n, dtype=corners.dtype) for n in (cells, count))
            at = start + own[:, None] * cell + (point + 0.5) * cell / max(count, 1)
            inside, at = (at >= -1) & (at <= pixels), np.clip(at, 0, pixels - 1)
            low = np.floor(at)
            weights = np.stack([1 - (at - low), at - low], -1) * inside[..., None]
            yield np.stack([low, np.minimum(low + 1, pixels - 1)], -1).astype(np.intp), weights

    def _means(self, x: Array, box: Array) -> Iterator[Array]:
        """For each axis, a matrix that takes the pixels to the cells."""
        for (at, weights), pixels in zip(self._taps(x, box), x.shape[2:], strict=True):
            matrix = np.zeros((len(at), pixels), weights.dtype)
            np.add.at(matrix, (np.arange(len(at))[:, None, None], at), weights)
            yield matrix / max(at.shape[1], 1)

    def forward(self, x: Array, boxes: Array, images: Array) -> Array:
        result = self._blank(x, boxes)
        for pooled, box, image in zip(result, boxes, in_range(images, len(x)), strict=True):
            if not self.takes_maximum:
                down, across = self._means(x, box)
                pooled[...] = down @ widened(x[image]) @ across.T
                continue
            (rows, down), (columns, across) = self._taps(x, box)
            if rows.size and columns.size:
                reserve((x.shape[1], rows.size, columns.size), x.dtype)
                weighted = x[image][:, rows][..., columns] * np.multiply.outer(down, across)
                pooled[...] = weighted.max((2, 3, 5, 6))
        return result

    def backward(self, step: BackwardContext) -> InputGradients:
        """The boxes count as fixed, as they do in the frameworks."""
        if self.takes_maximum:
            return {}
        x, boxes, images = step.inputs
        gradient = np.zeros_like(x)
        for own, box, image in zip(step.dy, boxes, images, strict=True):
            down, across = self._means(x, box)
            gradient[image] += down.T @ own @ across
        return {0: gradient}


class MaxRoiPool(_RegionPool):
    """The largest value in each cell, whose edges are whole pixels. A box starts with its image."""

    kind = "region max pool"

    def forward(self, x: Array, boxes: Array) -> Array:
        result = self._blank(x, boxes)
        images = in_range(boxes[:, 0].astype(np.int64), len(x))
        scaled = widened(boxes[:, 1:]) * self.scale
        rounded = np.trunc(scaled + np.copysign(0.5, scaled)).astype(np.int64)
        for pooled, (left, top, right, bottom), image in zip(result, rounded, images, strict=True):
            for row, rows in enumerate(_cells(top, bottom, self.size[0])):
                for column, columns in enumerate(_cells(left, right, self.size[1])):
                    if (cell := x[image, :, rows, columns]).size:
                        pooled[:, row, column] = cell.max((1, 2))
        return result


def _cells(first: int, last: int, count: int) -> list[slice]:
    edges = np.arange(count + 1, dtype=np.float32) * np.float32(max(last - first + 1, 1) / count)
    starts, ends = (np.maximum(at + first, 0) for at in (np.floor(edges), np.ceil(edges)))
    return [slice(int(start), int(end)) for start, end in zip(starts, ends[1:], strict=False)]
