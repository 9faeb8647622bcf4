"""A window that slides over the spatial axes: the geometry of convolutions and pools."""

from dataclasses import dataclass
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ops.base import reserve

Pads = tuple[tuple[int, int], ...]

_AXIS_LABELS = {1: "w", 2: "h,w", 3: "d,h,w"}
_PAD_LABELS = {1: "l,r", 2: "t,b,l,r", 3: "front,back,t,b,l,r"}


@dataclass(frozen=True)
class Window:
    strides: Shape
    dilations: Shape
    padding: str | Pads
    """SAME (an odd cell goes at the end), VALID, or the cells before and after each axis."""

    def __post_init__(self) -> None:
        if min(*self.strides, *self.dilations) < 1:
            raise ModelError(f"strides {self.strides} or dilations {self.dilations} are below 1")
        if not isinstance(self.padding, tuple) and self.padding not in ("SAME", "VALID"):
            raise ModelError(f"the padding {self.padding} is not known")

    def spans(self, size: Shape) -> Shape:
        """How far a window of `size` cells reaches once it is dilated."""
        return tuple((cells - 1) * gap + 1 for cells, gap in zip(size, self.dilations, strict=True))

    def pads(self, dims: Shape, size: Shape) -> Pads:
        if isinstance(self.padding, tuple):
            return self.padding
        if self.padding == "VALID":
            return ((0, 0),) * len(dims)
        totals = [
            max((-(-dim // stride) - 1) * stride + span - dim, 0)
            for dim, stride, span in zip(dims, self.strides, self.spans(size), strict=True)
        ]
        return tuple((total // 2, total - total // 2) for total in totals)

    def place(self, dims: Shape, size: Shape) -> "Placement":
        """The window's positions over an input whose spatial dims are `dims`."""
        if min(size) < 1:
            raise ModelError(f"a window of size {size} has no cells")
        pads = self.pads(dims, size)
        padded = tuple(dim + sum(pair) for dim, pair in zip(dims, pads, strict=True))
        output = tuple(
            max((dim - span) // stride + 1, 0)
            for dim, span, stride in zip(padded, self.spans(size), self.strides, strict=True)
        )
        inner = (slice(before, before + dim) for dim, (before, _) in zip(dims, pads, strict=True))
        return Placement(self, size, pads, padded, output, (slice(None), *inner))

    def arguments(self, size: Shape, pads: Pads | None, dilates: bool = True) -> dict[str, str]:
        """The summary's entries; `pads` is None where it depends on a dynamic dim."""
        rank = len(self.strides)
        axes = _AXIS_LABELS.get(rank, "each axis")
        entries = {f"filter({axes})": _joined(size), f"stride({axes})": _joined(self.strides)}
        if dilates or max(self.dilations) > 1:
            entries[f"dilation({axes})"] = _joined(self.dilations)
        entries["padding"] = self.padding if isinstance(self.padding, str) else "explicit"
        label = f"pads({_PAD_LABELS.get(rank, 'before,after')})"
        return entries | {label: "depends on the input" if pads is None else _joined(sum(pads, ()))}

    def known_pads(self, dims: tuple[Any, ...], size: Shape) -> Pads | None:
        """The pads for declared dims, some of which may be dynamic."""
        if len(dims) != len(self.strides):
            dims = (-1,) * len(self.strides)
        fixed = [isinstance(dim, int) and dim >= 0 for dim in dims]
        # With a stride of 1, SAME pads every size alike.
        steady = all(
            known or stride == 1 for known, stride in zip(fixed, self.strides, strict=True)
        )
        if len(size) != len(dims) or (self.padding == "SAME" and not steady):
            return None
        return self.pads(
            tuple(d if known else 1 for d, known in zip(dims, fixed, strict=True)), size
        )


class Placement(NamedTuple):
    """Arrays here have their channels last: (batch, *spatial, channels)."""

    window: Window
    size: Shape
    pads: Pads
    padded: Shape
    output: Shape
    interior: tuple[slice, ...]

    def pad(self, x: Array, dtype: Any, fill: Any = 0, less: int = 0) -> Array:
        """`x - less` as a contiguous array of `dtype`, inside a border of `fill`."""
        if self.padded == x.shape[1:-1]:
            return centered(x, less, dtype)
        shape = (len(x), *self.padded, x.shape[-1])
        reserve(shape, dtype)
        # Subtracting from the whole array is quicker than from its strided interior.
        padded = np.empty(shape, dtype)
        padded.fill(fill + less)
        padded[self.interior] = x
        if less:
            padded -= less
        return padded

    def patches(self, padded: Array) -> Array:
        """A view of a contiguous padded array as (batch, *output, *size, channels)."""
        batch, *spatial, channel = padded.strides
        steps, taps = (
            map(mul, spatial, self.window.strides),
            map(mul, spatial, self.window.dilations),
        )
        shape = (len(padded), *self.output, *self.size, padded.shape[-1])
        # Unlike as_strided, this checks the bounds, and takes a tenth of the time.
        return np.ndarray(shape, padded.dtype, padded, 0, (batch, *steps, *taps, channel))

    def lines(self, padded: Array) -> Array:
        """The patches as (batch, *output but the last, *size, last output * channels).

        With a stride of 1 this is a view. Otherwise the last axis is gathered once, before the
        other axes multiply the cells.
        """
        *outer, step, channel = padded.strides
        shape = (*padded.shape[:-2], self.size[-1], self.output[-1], padded.shape[-1])
        *strides, stride = self.window.strides
        *gaps, gap = self.window.dilations
        source = padded
        last = np.ndarray(
            shape, padded.dtype, padded, 0, (*outer, step * gap, step * stride, channel)
        )
        if stride > 1:
            source = last = np.ascontiguousarray(last)
        batch, *spatial, cell, _, _ = last.strides
        return np.ndarray(
            (len(padded), *self.output[:-1], *self.size, self.output[-1] * padded.shape[-1]),
            padded.dtype,
            source,
            0,
            (batch, *map(mul, spatial, strides), *map(mul, spatial, gaps), cell, padded.itemsize),
        )


def centered(x: Array, zero_point: int, dtype: Any) -> Array:
    """`x - zero_point` as a contiguous array of `dtype`."""
    values = x.astype(dtype, order="C", copy=bool(zero_point))
    if zero_point:
        values -= zero_point
    return values


def spatial_dims(dims: tuple[Any, ...], channels_first: bool) -> tuple[Any, ...]:
    return dims[2:] if channels_first else dims[1:-1]


def image_shape(batch: int, spatial: Shape, channels: int, channels_first: bool) -> Shape:
    return (batch, channels, *spatial) if channels_first else (batch, *spatial, channels)


def _joined(numbers: Shape) -> str:
    return ",".join(map(str, numbers))
