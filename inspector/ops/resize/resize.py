"""Resizing: each new sample is the nearest old one, or a weighted sum of those around it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ir.formula import Formula
from inspector.kernels.arrays import cache_by_identity, reserve
from inspector.kernels.resampling import (
    FRACTION_BITS,
    Taps,
    resample,
    resample_fixed_point,
    resample_gradient,
    resample_uint8,
)
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import DataMovement, Op
from inspector.ops.base.receptive_field import SourcePositions, only, through_taps
from inspector.ops.base.shape_rules import integers, is_negative, known, per_axis, shape_rule
from inspector.ops.base.worksheet import Block, Worksheet, grid_of, number, power
from inspector.ops.linear.window import as_matrix
from inspector.ops.resize.grids import ResizedAxis, ScaleGrid, StepGrid


class Resize(Op):
    """y[i] = Σₖ weights[i, k] · x[indices[i, k]] along one axis after another."""

    axes: tuple[int, ...] | None
    """None is all of them."""
    grid: StepGrid | ScaleGrid
    nearest: bool = False
    operands: tuple[str, ...] = ("sizes",)
    """What follows the values, of `region`, `scales` and `sizes`. An empty one is omitted."""
    scales: tuple[float, ...] = ()
    """They apply where no operand gives scales or sizes."""
    aspect: str = "stretch"
    """Or `not_larger` or `not_smaller`: one scale for all the axes, within or around the sizes."""
    outside: float = 0.0
    """What a region gets where it leaves the values."""

    kind = "resize"
    shape_inputs = (1, 2, 3)

    @property
    def traits(self) -> Trait:
        return DataMovement.traits if self._copies else Trait.KEEPS_RANGE

    @property
    def _copies(self) -> bool:
        return self.nearest and not self.grid.crops

    def moved_inputs(self, count: int) -> range:
        """As for a `Rearrangement`, which it is where it takes the nearest sample."""
        return range(self._copies)

    def forward(self, values: Array, *operands: Array | None) -> Array:
        if self._copies:
            return _picked(values, self._picks(values.shape, values.dtype, *operands))
        axes = self._reserved_axes(values.shape, values.dtype, operands)
        result = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
        for each in axes:
            indices, weights = self._taps(each)
            result = resample(result, each.axis, Taps(indices, weights.astype(result.dtype)))
        if isinstance(self.grid, ScaleGrid) and self.grid.crops:
            for each in axes:
                np.moveaxis(result, each.axis, 0)[self.grid.outside(each)] = self.outside
        return result

    @shape_rule
    def shapes(self, values: Shape, *operands: Array | None) -> list[Shape]:
        shape = list(values)
        for axis, new in self._new_sizes(values, operands)[0].items():
            shape[axis] = new
        return [tuple(shape)]

    def backward(self, step: BackwardContext) -> InputGradients:
        gradient = step.dy
        for each in self._resized_axes(step.x.shape, step.inputs[1:]):
            taps = self._taps(each)
            if isinstance(self.grid, ScaleGrid) and self.grid.crops:
                taps = Taps(taps.indices, taps.weights * ~self.grid.outside(each)[:, None])
            gradient = resample_gradient(gradient, each.axis, taps, each.old)
        return dict.fromkeys(step.wanted if self._copies else ()) | {0: gradient}

    def prepare(self, context: KernelContext) -> Kernel:
        """Stored integers are mixed as they are, whatever their scale."""
        dtype = context.input().dtype
        any_type = isinstance(self.grid, ScaleGrid)
        if any_type or dtype == context.output().dtype:
            if self._copies:
                picks = cache_by_identity(self._picks)
                return lambda x, *operands: _picked(x, picks(x.shape, x.dtype, *operands))
            if any_type or dtype in (np.float32, np.float64):
                return self.forward
            if dtype in (np.uint8, np.int8, np.int16) and len(self.axes or ()) == 2:
                return self._on_integers
        raise context.unsupported()

    def _picks(self, shape: Shape, dtype: Any, *operands: Array | None) -> list[tuple[Array, int]]:
        axes = self._reserved_axes(shape, dtype, operands)
        return [(self.grid.nearest(each), each.axis) for each in axes]

    def _on_integers(self, stored: Array, *operands: Array) -> Array:
        axes = self._reserved_axes(stored.shape, stored.dtype, operands)
        passes = [(each.axis, self._taps(each, stored.dtype)) for each in axes]
        return _INTEGER_KERNELS[stored.dtype.kind](stored, passes)

    def _taps(self, axis: ResizedAxis, dtype: Any = None) -> Taps:
        if self.nearest:
            return Taps(self.grid.nearest(axis)[:, None], np.ones((axis.new, 1)))
        if isinstance(self.grid, ScaleGrid):
            return self.grid.taps(axis)
        return _step_taps(self.grid, axis, dtype is not None and dtype.kind == "i")

    def _named(self, operands: Sequence[Array | None]) -> dict[str, Array]:
        pairs = zip(self.operands, operands, strict=False)
        return {name: each for name, each in pairs if each is not None and each.size}

    def _new_sizes(self, shape: Shape, operands: Sequence[Any]) -> tuple[dict[int, int], Any]:
        """The size of each of its axes, and their scales, unless those are new ÷ old."""
        given, axes = self._named(operands), self.axes or range(len(shape))
        old = [shape[axis] for axis in axes]
        scales: Sequence[float] = ()
        if "sizes" in given:
            new = per_axis(integers(given["sizes"]), len(old))
            if self.aspect != "stretch":
                pick = min if self.aspect == "not_larger" else max
                scales = [pick(map(_ratio, new, old))] * len(old)
                new = [int(scales[0] * dim + 0.5) for dim in old]
        else:
            listed = given["scales"].tolist() if "scales" in given else self.scales
            scales = per_axis(listed, len(old))
            new = list(map(_scaled, old, scales))
        least = int(isinstance(self.grid, StepGrid))
        if any(is_negative(dim - least) for dim in (*old, *new)):
            raise ModelError(f"axes of sizes {old} cannot be resized to {list(new)}")
        return dict(zip(axes, new, strict=True)), scales

    def _resized_axes(self, shape: Shape, operands: Sequence[Any]) -> list[ResizedAxis]:
        """Innermost first: the last pass then copies whole rows."""
        new, scales = self._new_sizes(shape, operands)
        old = [shape[axis] for axis in new]
        region = self._named(operands)["region"].reshape(2, -1).tolist() if self.grid.crops else ()
        scales = scales or map(_ratio, new.values(), old)
        axes = list(map(ResizedAxis, new, old, new.values(), scales, *region))[::-1]
        if isinstance(self.grid, StepGrid) or self.grid.crops:
            return axes
        return [each for each in axes if each.scale != 1]

    def _reserved_axes(
        self, shape: Shape, dtype: Any, operands: Sequence[Any]
    ) -> list[ResizedAxis]:
        axes, largest = self._resized_axes(shape, operands), list(shape)
        for each in axes:
            largest[each.axis] = max(each.old, each.new)
        reserve(largest, dtype if isinstance(self.grid, StepGrid) else np.float32)
        return axes

    def explain(self, sheet: Worksheet) -> None:
        x, index = sheet.inputs[0], sheet.index
        grid, whole = self.grid, x.dtype.kind in "iu"
        unworked = isinstance(grid, ScaleGrid) and (grid.crops or grid.antialias or whole)
        if unworked and not self._copies:
            return
        taps = {}
        for each in self._resized_axes(x.shape, sheet.inputs[1:])[::-1]:
            row = [index[each.axis]]
            taps[each.axis % x.ndim] = Taps(*(part[row] for part in self._taps(each, x.dtype)))
        if self._copies or not taps:
            source = (taps[a].indices.item() if a in taps else i for a, i in enumerate(index))
            sheet.operand("copied from", 0, tuple(source))
            return
        corners = dict(zip(taps, as_matrix([t.indices[0] for t in taps.values()]), strict=True))
        at = tuple(corners.get(axis, place) for axis, place in enumerate(index))
        # In 64 bits, so that the products of the fixed-point weights cannot overflow.
        wide = np.int64 if x.dtype.kind == "i" else np.float64
        weights = np.prod(as_matrix([t.weights[0].astype(wide) for t in taps.values()]), axis=0)
        products = x[at] * weights
        made = grid_of("weights", weights, "×"), grid_of("products", products, "=")
        sheet.blocks.append(Block("The nearest samples", (sheet.grid("input", 0, at), *made)))
        total = sheet.step("sum of products", "", sheet.total(products))
        if x.dtype.kind in "iu":
            plane = (slice(None) if a in taps else slice(i, i + 1) for a, i in enumerate(index))
            stored = _INTEGER_KERNELS[x.dtype.kind](x[*plane], list(taps.items())[::-1])
            divisor = f" ÷ {power(FRACTION_BITS * len(taps))}" * (x.dtype.kind == "i")
            sheet.result("round", number(total) + divisor, stored)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        found, (x, *operands) = only(sources), inputs
        if found is None or any(each and each.value is None for each in operands):
            return None
        axes = self._resized_axes(x.shape, [*map(known, operands)])
        taps = [self._taps(each, x.dtype) for each in axes]
        if isinstance(self.grid, ScaleGrid):
            taps = [Taps(np.where(weights, indices, -1), weights) for indices, weights in taps]
        return through_taps(found, [each.axis for each in axes], [each.indices for each in taps])


_INTEGER_KERNELS = {"u": resample_uint8, "i": resample_fixed_point}


@lru_cache(maxsize=64)
def _step_taps(grid: StepGrid, axis: ResizedAxis, fixed_point: bool) -> Taps:
    return grid.fixed_point_taps(axis) if fixed_point else grid.taps(axis)


def _picked(values: Array, picks: Sequence[tuple[Array, int]]) -> Array:
    for indices, axis in picks:
        values = values.take(indices, axis)
    return values


def _ratio(new: int, old: int) -> float:
    return new / max(old, 1)


def _scaled(dim: Any, scale: float) -> int:
    """⌊dim × scale⌋ in float32. A formula follows that only for a scale of a few bits."""
    if isinstance(dim, Formula) and (exact := Fraction(scale)).denominator <= 256:
        return dim * exact.numerator // exact.denominator
    return int(np.float32(scale) * np.float32(int(dim)))
