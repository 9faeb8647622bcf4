"""Sampling an image at given points."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve, widened
from inspector.kernels.resampling import cubic, cubic_slope, triangle
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.op import Op


class GridSample(Op):
    """Reads (batch, channels, ..., h, w) values at points (x, y, ...) that run from -1 to 1."""

    mode: str
    """`nearest`, `linear` or `cubic`."""
    border: str
    """`zeros`, `border` or `reflection`."""
    align_corners: bool

    kind = "grid sample"

    def _mirrors(self, dim: int) -> tuple[float, int]:
        """Where the first one stands, and how far it is to the second."""
        return (0, dim - 1) if self.align_corners else (-0.5, dim)

    def _inside(self, at: Array, dim: int) -> Array:
        if self.border == "reflection":
            low, span = self._mirrors(dim)
            at = low + span - abs((at - low) % max(2 * span, 1) - span)
        return at.clip(0, dim - 1)

    def _position(self, points: Array, dim: int) -> tuple[Array, Any]:
        """Among the cells of an axis, and how fast that moves with the point."""
        speed: Any = (dim - self.align_corners) / 2
        at = (points + 1) * speed - 0.5 * (not self.align_corners)
        if self.border == "zeros" or self.mode == "cubic":
            return at, speed
        if self.border == "reflection":
            low, span = self._mirrors(dim)
            speed = speed * np.where((at - low) % max(2 * span, 1) < span, 1, -1)
        at = self._inside(at, dim)
        return at, speed * ((at > 0) & (at < dim - 1))

    def _taps(self, points: Array, dim: int, slopes: bool = False) -> list[tuple[Array, Array]]:
        """The cells that are read, with their weights; or with the slopes of those by the point."""
        at, speed = self._position(points, dim)
        if self.mode == "nearest":
            taps = [(np.rint(at), np.full_like(at, not slopes))]
        elif self.mode == "linear":
            pairs = (np.floor(at), -1), (np.floor(at) + 1, 1)
            taps = [(cell, speed * sign if slopes else triangle(cell - at)) for cell, sign in pairs]
        else:
            cells = [np.floor(at) + offset for offset in (-1, 0, 1, 2)]
            window, factor = (cubic_slope, speed) if slopes else (cubic, 1)
            taps = [(cell, factor * window(at - cell, -0.75)) for cell in cells]
        if self.border == "zeros":
            taps = [(cell, weight * ((cell >= 0) & (cell < dim))) for cell, weight in taps]
        return [(self._inside(cell, dim).astype(np.intp), weight) for cell, weight in taps]

    def _corners(self, shape: Shape, grid: Array, by: int = -1) -> Iterator[tuple[Any, Array]]:
        """Each index into channels-last pixels, and its weight, or the slope by one coordinate."""
        images = np.arange(len(grid)).reshape(-1, *[1] * (grid.ndim - 2))
        dims = enumerate(reversed(shape[2:]))
        axes = [self._taps(grid[..., at], dim, at == by) for at, dim in dims][::-1]
        for corner in product(*axes):
            cells, weights = zip(*corner, strict=True)
            yield (images, *cells), np.asarray(math.prod(weights))[..., None]

    def forward(self, values: Array, grid: Array) -> Array:
        reserve((*grid.shape[:-1], values.shape[1]), values.dtype)
        pixels = np.moveaxis(widened(values), 1, -1)
        corners = self._corners(values.shape, widened(grid))
        return np.moveaxis(np.asarray(sum(pixels[at] * weight for at, weight in corners)), -1, 1)

    def backward(self, step: BackwardContext) -> InputGradients:
        values, grid = map(widened, step.inputs)
        pixels, dy = np.moveaxis(values, 1, -1), np.moveaxis(step.dy, 1, -1)
        to_pixels, to_grid = np.zeros(pixels.shape, dy.dtype), np.zeros(grid.shape, dy.dtype)
        for at, weight in self._corners(values.shape, grid):
            np.add.at(to_pixels, at, dy * weight)
        for by in range(grid.shape[-1]):
            for at, slope in self._corners(values.shape, grid, by):
                to_grid[..., by] += (dy * pixels[at] * slope).sum(-1)
        return {0: np.moveaxis(to_pixels, -1, 1), 1: to_grid}

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape[:2], *inputs[1].shape[1:-1])]
