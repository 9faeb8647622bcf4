"""A window that slides over the spatial axes: the geometry of convolutions and pools."""

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.frozen import Frozen
from inspector.ir import Array, Shape
from inspector.ir.formula import Formula, maximum
from inspector.kernels.arrays import reserve
from inspector.kernels.windows import Pads, PlacedWindow

_SAME = ("SAME", "SAME_LOWER")
_AXIS_LABELS = {1: "w", 2: "h,w", 3: "d,h,w"}
_PAD_LABELS = {1: "l,r", 2: "t,b,l,r", 3: "front,back,t,b,l,r"}


class Window(Frozen):
    strides: Shape
    dilations: Shape
    padding: str | Pads
    """SAME (an odd cell goes at the end), SAME_LOWER, VALID, or the cells around each axis."""
    rounds_up: bool = False
    """A last position may hang over the padding, if it starts on the input or before it."""

    def __post_init__(self) -> None:
        pads = sum(self.padding, ()) if isinstance(self.padding, tuple) else ()
        _require_whole(*self.strides, *self.dilations, *pads)
        if min(*self.strides, *self.dilations) < 1:
            raise ModelError(f"strides {self.strides} or dilations {self.dilations} are below 1")
        if not isinstance(self.padding, tuple) and self.padding not in (*_SAME, "VALID"):
            raise ModelError(f"the padding {self.padding} is not known")

    @property
    def same(self) -> bool:
        """Whether the pads depend on the input's size."""
        return self.padding in _SAME

    def output_dims(self, dims: Shape, size: Shape) -> Shape:
        """⌊(input + pads − span) ÷ stride⌋ + 1; with SAME padding, ⌈input ÷ stride⌉."""
        _require_whole(*size)
        if any(cells < 1 for cells in size):
            raise ModelError(f"a window of size {size} has no cells")
        output = []
        pads = ((0, 0),) * len(dims) if self.same else self.pads(dims, size)
        axes = zip(dims, self.strides, self.spans(size), pads, strict=True)
        for dim, stride, span, (before, after) in axes:
            if self.same:
                count = -(-dim // stride)
            elif self.rounds_up and after < span:
                count = -(-(dim + before + min(after - span + stride, 0)) // stride)
            else:
                count = (dim + before + after - span) // stride + 1
            output.append(count if isinstance(count, Formula) else max(count, 0))
        return tuple(output)

    def spans(self, size: Shape) -> Shape:
        """How much of the input a window of `size` cells covers once it is dilated."""
        return tuple([(n - 1) * gap + 1 for n, gap in zip(size, self.dilations, strict=True)])

    def pads(self, dims: Shape, size: Shape) -> Pads:
        if isinstance(self.padding, tuple):
            return self.padding
        if self.padding == "VALID":
            return ((0, 0),) * len(dims)
        totals = [
            maximum((-(-dim // stride) - 1) * stride + span - dim, 0)
            for dim, stride, span in zip(dims, self.strides, self.spans(size), strict=True)
        ]
        return self.split_padding(totals)

    def split_padding(self, totals: Sequence[int]) -> Pads:
        """Each axis's padding, in halves."""
        odd_first = self.padding == "SAME_LOWER"
        return tuple([((n + odd_first) // 2, (n + 1 - odd_first) // 2) for n in totals])

    @lru_cache(maxsize=256)  # noqa: B019  A network has a few windows, on a few sizes.
    def place(self, dims: Shape, size: Shape) -> PlacedWindow:
        """The window's positions over an input whose spatial dims are `dims`."""
        output, pads = self.output_dims(dims, size), self.pads(dims, size)
        if self.rounds_up:
            axes = zip(dims, output, self.strides, self.spans(size), pads, strict=True)
            pads = tuple(
                (before, max(after, (count - 1) * stride + span - dim - before) if count else after)
                for dim, count, stride, span, (before, after) in axes
            )
        padded = tuple(dim + sum(pair) for dim, pair in zip(dims, pads, strict=True))
        return PlacedWindow(size, self.strides, self.dilations, pads, padded, output)

    def taps(
        self, dims: Shape, size: Shape, pads: Pads, output: Shape, transposed: bool = False
    ) -> list[Array]:
        """For each axis, the input position under each cell at each output; -1 if there is none."""
        taps = []
        for axis, (before, _) in enumerate(pads):
            reserve((max(output[axis], 1), size[axis]), np.int64)
            outputs, cells = np.arange(output[axis])[:, None], np.arange(size[axis])
            stride, offsets = self.strides[axis], cells * self.dilations[axis] - before
            if transposed:
                positions, between = np.divmod(outputs - offsets, stride)
            else:
                positions, between = outputs * stride + offsets, np.array(0)
            inside = (between == 0) & (positions >= 0) & (positions < dims[axis])
            taps.append(np.where(inside, positions, -1))
        return taps

    def arguments(self, size: Shape, pads: Pads | None, dilates: bool = True) -> dict[str, str]:
        """The summary's entries; `pads` is None where it depends on a dynamic dim."""
        return dict(self._arguments(size, pads, dilates))

    @lru_cache(maxsize=256)  # noqa: B019
    def _arguments(self, size: Shape, pads: Pads | None, dilates: bool) -> dict[str, str]:
        rank = len(self.strides)
        axes = _AXIS_LABELS.get(rank, "each axis")
        entries = {f"filter({axes})": _joined(size), f"stride({axes})": _joined(self.strides)}
        if dilates or max(self.dilations) > 1:
            entries[f"dilation({axes})"] = _joined(self.dilations)
        entries["padding"] = self.padding if isinstance(self.padding, str) else "explicit"
        label = f"pads({_PAD_LABELS.get(rank, 'before,after')})"
        return entries | {label: "depends on the input" if pads is None else _joined(sum(pads, ()))}

    @lru_cache(maxsize=256)  # noqa: B019
    def known_pads(self, dims: tuple[Any, ...], size: Shape) -> Pads | None:
        """The pads for declared dims, some of which may be dynamic."""
        if len(dims) != len(self.strides):
            dims = (-1,) * len(self.strides)
        sizes = []
        for dim, stride in zip(dims, self.strides, strict=True):
            fixed = isinstance(dim, int) and dim >= 0
            # With a stride of 1, SAME pads every size alike.
            if not fixed and stride != 1 and self.same:
                return None
            sizes.append(dim if fixed else 1)
        return self.pads(tuple(sizes), size) if len(size) == len(dims) else None


def as_matrix(lines: list[Array]) -> list[Array]:
    """Every combination of positions on some axes, with a column for each on the last."""
    return [axis.reshape(-1, len(lines[-1])) for axis in np.meshgrid(*lines, indexing="ij")]


def spatial_dims(dims: tuple[Any, ...], channels_first: bool) -> tuple[Any, ...]:
    return dims[2:] if channels_first else dims[1:-1]


def image_shape(batch: int, spatial: Shape, channels: int, channels_first: bool) -> Shape:
    return (batch, channels, *spatial) if channels_first else (batch, *spatial, channels)


def _joined(numbers: Shape) -> str:
    return ",".join(map(str, numbers))


def _require_whole(*numbers: Any) -> None:
    # A damaged file's 2.0 equals 2, and must not be cached for a sound one.
    if not all(isinstance(number, int | Integral | Formula) for number in numbers):
        raise ModelError("a window's size, strides, dilations and pads must be whole numbers")
