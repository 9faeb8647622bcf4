"""The largest value, the mean or a norm of each window."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any, ClassVar, Literal

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.pooling import (
    average_pool,
    cells_inside,
    max_pool,
    max_pool_positions,
    reduce_windows,
)
from inspector.kernels.windows import PlacedWindow
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Operand
from inspector.ops.base.worksheet import Worksheet, number, plain
from inspector.ops.linear.window import spatial_dims
from inspector.ops.pooling.base import Pool
from inspector.ops.reduction.reductions import norm_slope


class MaxPool(Pool):
    """y = the largest value of the window, leaving out the padding."""

    index_order: Literal["C", "F"] | None = None
    """If given, a second result has each value's index in the flattened, channels-first input."""

    kind = Kind.MAX_POOL

    def pool(self, x: Array, placed: PlacedWindow) -> Array:
        return max_pool(x, placed)

    def forward(self, x: Array) -> Any:
        y = super().forward(x)
        if self.index_order is None:
            return y
        dims = x.shape[2:]
        positions = np.arange(math.prod(dims)).reshape(dims, order=self.index_order)
        placed = self.window.place(dims, self.size)
        found = max_pool_positions(np.moveaxis(x, 1, -1), np.moveaxis(y, 1, -1), positions, placed)
        planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(dims))
        return y, np.moveaxis(found, -1, 1) + planes * positions.size

    def shapes(self, x: Operand) -> list[Shape]:  # type: ignore[override]
        return super().shapes(x) * (2 if self.index_order else 1)

    def cell_gradients(
        self, gradient: Array, x: Array, y: Array, placed: PlacedWindow
    ) -> Iterator[Array]:
        """All goes to the first of the largest."""
        for _, under in placed.cell_views(placed.pad(x, x.dtype, -np.inf)):
            share = gradient * (under == y)
            gradient = gradient - share
            yield share

    def explain(self, sheet: Worksheet) -> None:
        if sheet.output_slot == 0:
            super().explain(sheet)

    def narrate(self, sheet: Worksheet, values: Array, pooled: Array, window: Array) -> Any:
        sheet.result("largest", f"of {values.size} values", pooled)
        return window == pooled


class AveragePool(Pool):
    """y = the sum of the window ÷ how many of its cells count."""

    counts_padding: bool = False

    kind: ClassVar[str] = Kind.AVERAGE_POOL

    def counts(self, placed: PlacedWindow) -> Array:
        """What the sum at each position is divided by."""
        if not self.counts_padding:
            return cells_inside(placed)
        # Cells that hang over the padding, where the output's size is rounded up, never count.
        pairs = zip(placed.pads, self.window.pads(placed.dims, placed.size), strict=True)
        overhang = tuple((0, after - stated) for (_, after), (_, stated) in pairs)
        return cells_inside(replace(placed, pads=overhang))

    def cells(self, values: Array, shape: Shape, index: Shape) -> Array:
        placed = self.window.place(spatial_dims(shape, self.channels_first), self.size)
        counts = np.broadcast_to(self.counts(placed), (1, *placed.output, 1))
        count = counts[(0, *spatial_dims(index, self.channels_first), 0)]
        return np.pad(values, (0, count - values.size))

    def pool(self, x: Array, placed: PlacedWindow) -> Array:
        return average_pool(x, placed, self.counts(placed))

    def cell_gradients(
        self, gradient: Array, x: Array, y: Array, placed: PlacedWindow
    ) -> Iterator[Array]:
        return repeat(gradient / self.counts(placed).astype(x.dtype))

    def narrate(self, sheet: Worksheet, values: Array, pooled: Array, window: Array) -> Any:
        count, total = values.size, sheet.total(values, 1 / values.size)
        note = ", leaving out the padding" * (count < window.size)
        sheet.step("sum", f"of {count} values{note}", total)
        rounding = f" = {number(total / count)}, rounded" * isinstance(total, int)
        sheet.result("mean", f"{number(total)} ÷ {count}{rounding}", pooled)
        return False


class L2Pool(AveragePool):
    """y = √(the mean of x² over the window)"""

    kind = "L2 pool"

    def pool(self, x: Array, placed: PlacedWindow) -> Array:
        return np.sqrt(super().pool(x * x, placed))

    def cell_gradients(
        self, gradient: Array, x: Array, y: Array, placed: PlacedWindow
    ) -> Iterator[Array]:
        scaled = gradient / (self.counts(placed).astype(x.dtype) * np.where(y, y, 1))
        return (scaled * under for _, under in placed.cell_views(placed.pad(x, x.dtype)))

    def quantized(self, context: KernelContext) -> Kernel:
        raise context.unsupported()

    def narrate(self, sheet: Worksheet, values: Array, pooled: Array, window: Array) -> Any:
        total = sheet.step("sum of squares", f"of {values.size} values", np.square(values).sum())
        sheet.magnitude = values.size**0.5 * plain(pooled)
        sheet.result("root of the mean", f"√({number(total)} ÷ {values.size})", pooled)
        return False


class NormPool(Pool, kw_only=True):
    """y = (Σ |x|^power)^(1 ÷ power): unlike L2Pool, the root of a sum and not of a mean."""

    power: float

    kind = "norm pool"
    traits = Trait.NONE

    def pool(self, x: Array, placed: PlacedWindow) -> Array:
        sums = reduce_windows(np.add, placed.pad(abs(x) ** self.power, x.dtype), placed)
        return sums ** (1 / self.power)

    def cell_gradients(
        self, gradient: Array, x: Array, y: Array, placed: PlacedWindow
    ) -> Iterator[Array]:
        cells = placed.cell_views(placed.pad(x, x.dtype))
        return (gradient * norm_slope(under, y, self.power) for _, under in cells)
