"""Ops that put new elements around or between those of a tensor."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ir.formula import maximum
from inspector.kernels.padding import Margins, crop_and_pad, filled, padded_shape
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import Kind
from inspector.ops.base.shape_rules import integers, is_negative, per_axis, shape_rule, sizes
from inspector.ops.shape.rearrangement import Rearrangement, stored_zero


def margins_of(paddings: Array, rank: int) -> Margins:
    """From an operand that has a row (before, after) for each axis."""
    flat = sizes(paddings)
    return list(per_axis(list(zip(flat[::2], flat[1::2], strict=True)), rank))


class Pad(Rearrangement):
    """y[i] = x[i − before], and beyond the edges as `mode` says.

    The operands are the values, the margins, the fill value and the axes to pad.
    """

    mode: str = "constant"
    """As in np.pad. With `reflect`, 1 2 3 continues 2 1; with `symmetric`, 3 2 1."""
    by_side: bool = False
    """The margins are all the befores, then all the afters, and a negative one crops.

    Otherwise they are a row for each axis, and a mirror image is no longer than its axis.
    """
    pads: Shape | None = None
    """The margins by side, where there is no operand for them."""
    value: float = 0
    """What a node's kernel fills with, where there is no operand for that."""

    kind = Kind.PAD
    moved = slice(0, 3, 2)
    shape_inputs = (1, 3)

    def forward(
        self, values: Array, pads: Any = None, fill: Any = None, axes: Any = None, default: Any = 0
    ) -> Array:
        fill = default if fill is None or not fill.size else fill
        return crop_and_pad(values, self._margins(values.shape, pads, axes), self.mode, fill)

    @shape_rule
    def shapes(
        self, values: Shape, pads: Any = None, _: Any = None, axes: Any = None
    ) -> list[Shape]:
        return [padded_shape(values, self._margins(values, pads, axes))]

    def _margins(self, shape: Shape, pads: Any, axes: Array | None) -> Margins:
        if not self.by_side:
            margins = margins_of(pads, len(shape))
            for margin, dim in zip(margins, shape, strict=True) if self.mode != "constant" else ():
                longest = maximum(dim - (self.mode == "reflect"), 0)
                if any(is_negative(longest - side) for side in margin):
                    raise ModelError(f"an axis of size {dim} is too short to mirror {margin}")
            return margins
        listed = self.pads or () if pads is None else integers(pads)
        margins = self.margins(len(shape), listed, None if axes is None else integers(axes))
        if any(map(is_negative, padded_shape(shape, margins))):
            raise ModelError(f"{shape} is too small to crop by {margins}")
        return margins

    def margins(self, rank: int, pads: Sequence[int], axes: Sequence[int] | None) -> Margins:
        """From margins that are listed by side."""
        margins, half = [(0, 0)] * rank, len(pads) // 2
        for axis, before, after in zip(axes or range(rank), pads[:half], pads[half:], strict=True):
            margins[axis] = before, after
        return margins

    def prepare(self, context: KernelContext) -> Kernel:
        return partial(super().prepare(context), default=self.filler(context))

    def quantized(self, context: KernelContext) -> Kernel:
        fill = context.node.input(2)
        if fill is not None and affine(fill) != affine(context.output()):
            raise context.unsupported("a fill value with a scale or zero point of its own")
        return self.forward

    def filler(self, context: KernelContext) -> Any:
        quantized = context.quantized and self.mode == "constant"
        return stored_zero(context.output()) if quantized else self.value

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return (), ()


class Dilate(Rearrangement):
    """Spreads the elements `steps` apart, and fills the gaps."""

    kind = "dilate"
    moved = slice(0, None, 2)
    shape_inputs = (1,)

    def forward(self, values: Array, steps: Array, fill: Array) -> Array:
        result = filled(_dilated(values.shape, steps), fill, values.dtype)
        result[tuple(slice(None, None, step) for step in sizes(steps))] = values
        return result

    @shape_rule
    def shapes(self, values: Shape, steps: Array, fill: Shape) -> list[Shape]:
        return [_dilated(values, steps)]


def _dilated(shape: Shape, steps: Array) -> Shape:
    spacing = zip(shape, per_axis(sizes(steps), len(shape)), strict=True)
    return tuple(maximum((dim - 1) * step + 1, 0) for dim, step in spacing)
