"""Padding an array, and viewing it as the patches under a sliding window, without a copy.

Arrays here have their channels last: (batch, *spatial, channels).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Array, Shape

Pads = tuple[tuple[int, int], ...]
"""The cells before and after each spatial axis."""

_FILL_WHOLE_BELOW = 1 << 15


@dataclass(frozen=True)
class PlacedWindow:
    """A window on an input of a known size. Each field has one entry for each spatial axis."""

    size: Shape
    strides: Shape
    dilations: Shape
    pads: Pads
    padded: Shape
    output: Shape

    @property
    def dims(self) -> Shape:
        """The input's."""
        return tuple(dim - sum(pair) for dim, pair in zip(self.padded, self.pads, strict=True))

    @cached_property
    def interior(self) -> tuple[slice, ...]:
        """Where the input lies within the padded array."""
        ends = zip(self.padded, self.pads, strict=True)
        return (slice(None), *(slice(before, dim - after) for dim, (before, after) in ends))

    def pad(self, x: Array, dtype: Any, fill: Any = 0, zero_point: int = 0) -> Array:
        """`x - zero_point` as a contiguous array of `dtype`, inside a border of `fill`."""
        if self.padded == x.shape[1:-1]:
            return subtract_zero_point(x, zero_point, dtype)
        shape = (len(x), *self.padded, x.shape[-1])
        padded = np.empty(shape, dtype)
        for part in self._border if x.size > _FILL_WHOLE_BELOW else (...,):
            padded[part] = fill + zero_point
        padded[self.interior] = x
        if zero_point:
            padded -= zero_point  # Quicker on the whole array than on its strided interior.
        return padded

    @cached_property
    def _border(self) -> list[Any]:
        return [
            (*[slice(None)] * axis, side)
            for axis, inside in enumerate(self.interior[1:], 1)
            for side in (slice(inside.start), slice(inside.stop, None))
        ]

    def patches(self, batch: int, channels: int, dtype: np.dtype[Any]) -> "StridedView":
        """patches[n, i, k, c] = padded[n, i × stride + k × dilation, c], on each spatial axis."""
        image, *spatial, channel = contiguous_strides((batch, *self.padded, channels), dtype)
        steps = map(mul, spatial, self.strides)
        cells = map(mul, spatial, self.dilations)
        shape = (batch, *self.output, *self.size, channels)
        return StridedView(shape, dtype, (image, *steps, *cells, channel))

    def cell_views(self, padded: Array) -> Iterator[tuple[Shape, Array]]:
        """Each cell of the window, and a view of what it meets: (batch, *output, channels)."""
        patches = self.patches(len(padded), padded.shape[-1], padded.dtype).of(padded)
        for cell in np.ndindex(*self.size) if patches.size else ():
            yield cell, patches[(..., *cell, slice(None))]


class StridedView(NamedTuple):
    """A way to look at the memory of a contiguous array, worked out before there is one."""

    shape: Shape
    dtype: np.dtype[Any]
    strides: Shape

    def of(self, array: Array) -> Array:
        # Unlike as_strided, this checks the bounds, and takes a tenth of the time.
        return np.ndarray(self.shape, self.dtype, array, 0, self.strides)

    def in_runs(self) -> "StridedView":
        """The same view with each contiguous run as one opaque element, which copies quicker."""
        shape, strides, width = self.shape, self.strides, self.dtype.itemsize
        while len(shape) > 2 and (strides[-1] == width or shape[-1] == 1):
            shape, strides, width = shape[:-1], strides[:-1], width * shape[-1]
        return StridedView(shape, np.dtype((np.void, width)), strides)


def contiguous_strides(shape: Shape, dtype: np.dtype[Any]) -> Shape:
    """For each axis, the bytes of one element times the dims after it."""
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def subtract_zero_point(x: Array, zero_point: int, dtype: Any) -> Array:
    """`x - zero_point` as a contiguous array of `dtype`."""
    values = x.astype(dtype, order="C", copy=bool(zero_point))
    if zero_point:
        values -= zero_point
    return values
