"""Quantization: stored = clamp(round(real ÷ scale) + zero point)."""

from typing import Any

import numpy as np

from inspector.ir import Array, Quantization, Shape
from inspector.ir.quantization import integer_range
from inspector.kernels.arrays import Affine
from inspector.kernels.fixed_point import StagedKernel, round_half_away
from inspector.kernels.lookup_tables import tabulated
from inspector.kernels.quantize import round_to_stored, to_narrow_float
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.integer_stages import OutputStage, narrate, rescaling, result_of
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.ops.base.shapes import Pointwise
from inspector.ops.base.worksheet import Worksheet, added, number, plain
from inspector.ops.quantization.conversion import Conversion


class Quantize(Conversion):
    """Ties go to the even number, as in ONNX; with the scales on the tensors, away from zero.

    With the scales on the tensors, it also takes integers from one scale to another.
    """

    saturates: bool = True
    """For float results. Integers always do."""
    precision: np.dtype[Any] | None = None
    """The type of the division, if not the scale's."""

    kind = Kind.QUANTIZE

    def _steps(self, x: Array, scale: Any) -> Array:
        dtype = np.float32 if self.scales_on_tensors else self.precision or scale.dtype
        return x.astype(dtype, copy=False) / np.asarray(scale, dtype)

    def forward(self, x: Array, scale: Any = None, zero_point: Array | None = None) -> Array:
        if self.scales_on_tensors:
            return x
        if zero_point is None:
            zero_point = np.zeros((), self.dtype or np.uint8)
        steps = self._steps(x, self.spread(scale, x.shape))
        offset, dtype = self.spread(zero_point, x.shape), zero_point.dtype
        if "int" in dtype.name:
            return round_to_stored(steps, offset, dtype)
        return to_narrow_float(steps + offset.astype(steps.dtype), dtype, self.saturates)

    def prepare(self, context: KernelContext) -> Kernel:
        if not self.scales_on_tensors:
            return self.forward
        source, target = context.input(), context.output()
        quantization = target.quantization
        if quantization is None or not (quantization.scales > 0).all():
            raise context.unsupported("an output without positive scales")
        if source.dtype == np.float32:
            return lambda real: quantization.quantize(real, target.dtype)
        return tabulated(result_of(self.stages(context)), source.dtype)

    def stages(self, context: KernelContext) -> StagedKernel:
        """From integers to integers."""
        if context.input().dtype.kind not in "iu" or context.input().bits > 32:
            raise context.unsupported()
        return rescaling(
            np.asarray, affine(context.input()), OutputStage.of(affine(context.output()))
        )

    def backward(self, step: BackwardContext) -> InputGradients:
        """Straight through the rounding, but not the clamp. The scale is taken as fixed."""
        if self.scales_on_tensors:
            return {0: step.dy}  # The tape holds it to the output's range.
        scale, *zero_point = (
            self.spread(p, step.x.shape) for p in step.inputs[1:] if p is not None
        )
        kept = abs(step.x / scale + sum(zero_point) - step.y) <= 0.5
        integers = "int" in step.context.output().type_name
        return {0: step.dy * kept / scale, 1: None, 2: None} if integers else {}

    def explain(self, sheet: Worksheet) -> None:
        x, dtype = sheet.operand("x", 0, sheet.index), sheet.output.dtype
        if self.scales_on_tensors and x.dtype != np.float32:
            stages = self.stages(sheet.context)
            narrate(stages, sheet, {"x": x} | stages(x))
            return
        scale, *zero_point = self.parameters_at(sheet, sheet.output)
        zero = plain(zero_point[0]) if zero_point else 0
        steps = sheet.step("÷ scale", f"{number(x)} ÷ {number(scale)}", self._steps(x, scale))
        if not self.scales_on_tensors:
            result = self.forward(x, scale, *zero_point)
            if "int" in result.dtype.name:
                narrate_rounding(sheet, steps, zero, result)
            else:
                sheet.result("nearest", f"as {result.dtype.name}", result)
            return
        stored = Quantization.of(scale, zero).quantize(x, dtype)
        if not np.isfinite(steps):
            sheet.clamp(steps, integer_range(dtype), stored)
            return
        steps = sheet.step("round", "ties go away from zero", int(round_half_away(steps)), scale)
        sheet.store(steps, Affine(float(scale), zero, dtype), integer_range(dtype), stored)


class DynamicQuantize(Op):
    """To uint8 over the values' own range, with zero in it. Gives the scale and zero point too."""

    kind = Kind.DYNAMIC_QUANTIZE

    def forward(self, x: Array) -> tuple[Array, Array, Array]:
        low, high = x.min(initial=0), x.max(initial=0)
        scale = np.asarray((high - low) / 255 if high != low else 1, np.float32)
        zero_point = np.asarray(np.rint(np.clip(-low / scale, 0, 255)), np.uint8)
        return round_to_stored(x / scale, zero_point, zero_point.dtype), scale, zero_point

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape, (), ()]


class FakeQuantize(Pointwise):
    """Rounds floats to 2**bits levels from `low` to `high`, moved so that one of them is zero."""

    low: float
    high: float
    bits: int

    kind = Kind.FAKE_QUANTIZE
    traits = Trait.ROUNDS

    def forward(self, x: Array) -> Array:
        top = np.float32(2**self.bits - 1)
        scale = (np.float32(self.high) - np.float32(self.low)) / top
        zero_point = np.float32(round_half_away(np.clip(-np.float32(self.low) / scale, 0, top)))
        low, high = -zero_point * scale, (top - zero_point) * scale
        levels = round_half_away((x.clip(low, high) - low) * (1 / scale))
        return levels.astype(x.dtype) * scale + low

    def backward(self, step: BackwardContext) -> InputGradients:
        low, high = self.forward(np.array([-np.inf, np.inf], step.x.dtype))
        return {0: step.dy * ((step.x >= low) & (step.x <= high))}

    def explain(self, sheet: Worksheet) -> None:
        x = sheet.operand("x", 0, sheet.index)
        formula = f"of {2**self.bits} from about {number(self.low)} to {number(self.high)}"
        sheet.step("nearest level", formula, self.forward(x))


def narrate_rounding(sheet: Worksheet, steps: Any, zero_point: Any, result: Any) -> None:
    rounded = sheet.step("round", "ties go to the even number", np.rint(steps))
    moved = sheet.step("add zero point", added(rounded, zero_point), rounded + int(zero_point))
    sheet.clamp(moved, integer_range(result.dtype), result)
