"""Pools: the largest, mean or root-mean-square value of each window."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape
from inspector.ir.quantization import integer_range
from inspector.ops.activation import Activation
from inspector.ops.base import Kernel, Op, Operand, Site, affine, reserve
from inspector.ops.window import Placement, Window, image_shape, spatial_dims


@dataclass(frozen=True)
class Pool(Op):
    window: Window
    size: Shape
    activation: Activation = Activation.NONE
    channels_first: bool = False

    def pool(self, x: Array, placement: Placement) -> Array:
        """A new array; both have their channels last."""
        raise NotImplementedError

    def _pooled(self, x: Array) -> Array:
        x = np.moveaxis(x, 1, -1) if self.channels_first else x
        placement = _place(self.window, x.shape[1:-1], self.size)
        reserve((len(x), *placement.padded, x.shape[-1]), x.dtype)
        result = self.pool(x, placement)
        return np.moveaxis(result, -1, 1) if self.channels_first else result

    def forward(self, x: Array) -> Array:
        return self.activation.apply(self._pooled(x))

    def quantized(self, site: Site) -> Kernel:
        """The runtimes pool the stored values: input and output share their quantization."""
        output = affine(site.output())
        if site.input().dtype != output.dtype or output.dtype.itemsize > 2:
            raise site.unsupported()
        clamp = self.activation.stored_range(output)
        if clamp == integer_range(output.dtype):
            return self._pooled
        return lambda x: self._pooled(x).clip(*clamp)

    def shapes(self, x: Operand) -> list[Shape]:  # type: ignore[override]
        placement = self.window.place(spatial_dims(x.shape, self.channels_first), self.size)
        channels = x.shape[1 if self.channels_first else -1]
        return [image_shape(x.shape[0], placement.output, channels, self.channels_first)]

    def arguments(self, node: Node) -> dict[str, str]:
        x = node.input(0)
        dims = spatial_dims(() if x is None else x.shape_signature or x.shape, self.channels_first)
        pads = self.window.known_pads(dims, self.size)
        return self.window.arguments(self.size, pads, dilates=False)


@dataclass(frozen=True)
class MaxPool(Pool):
    def pool(self, x: Array, placement: Placement) -> Array:
        lowest = integer_range(x.dtype)[0] if x.dtype.kind in "iu" else -np.inf
        return _reduce(np.maximum, placement.pad(x, x.dtype, lowest), placement)


@dataclass(frozen=True)
class AveragePool(Pool):
    """Padding is not counted."""

    def pool(self, x: Array, placement: Placement) -> Array:
        if x.dtype.kind not in "iu":
            sums = _reduce(np.add, placement.pad(x, x.dtype), placement)
            return sums / cells_inside(placement).astype(x.dtype)
        sums = _reduce(np.add, placement.pad(x, np.int32), placement)
        counts = cells_inside(placement)
        # Exact: a quotient of int32 values that is not a tie is far from one, for a double.
        means = sums / counts
        return (means + np.copysign(0.5, means)).astype(x.dtype)


@dataclass(frozen=True)
class L2Pool(AveragePool):
    def pool(self, x: Array, placement: Placement) -> Array:
        return np.sqrt(super().pool(x * x, placement))

    def quantized(self, site: Site) -> Kernel:
        raise site.unsupported()


_place = lru_cache(256)(Window.place)


def cells_inside(placement: Placement) -> Array:
    """For each position of the window, how many of its cells are on the input."""
    if not any(map(any, placement.pads)):
        return np.array(math.prod(placement.size), np.int32)
    dims = [part.stop - part.start for part in placement.interior[1:]]
    return _reduce(np.add, placement.pad(np.ones((1, *dims, 1)), np.int32), placement)


def _reduce(combine: np.ufunc, padded: Array, placement: Placement) -> Array:
    """One spatial axis at a time, so that an h×w window costs h + w passes and not h×w."""
    window, result = placement.window, padded
    axes = zip(placement.size, placement.output, window.strides, window.dilations, strict=True)
    for axis, (cells, positions, stride, gap) in enumerate(axes, 1):
        before: tuple[Any, ...] = (slice(None),) * axis
        if positions == 1:
            cover = result[(*before, slice(0, cells * gap, gap))]
            result = combine.reduce(cover, axis, padded.dtype, keepdims=True)
            continue
        first, *rest = (
            result[(*before, slice(start, start + positions * stride, stride))]
            for start in range(0, cells * gap, gap)
        )
        result = combine(first, rest[0]) if rest else first.copy()
        for shifted in rest[1:]:
            combine(result, shifted, out=result)
    return result
