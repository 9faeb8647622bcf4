"""Dequantization: real = (stored − zero point) × scale."""

from typing import Any

import numpy as np

from inspector.ir import Array, Quantization
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import DataMovement
from inspector.ops.base.shapes import Pointwise
from inspector.ops.base.worksheet import Worksheet, added, number, plain
from inspector.ops.quantization.conversion import Conversion


class Dequantize(Conversion):
    """With the scales on the tensors, it also widens floats to float32."""

    kind = Kind.DEQUANTIZE

    def forward(self, x: Array, scale: Any = None, zero_point: Array | None = None) -> Array:
        if self.scales_on_tensors:
            return x.astype(np.float64 if x.dtype == np.float64 else np.float32)
        real = x.astype(np.float32)
        if zero_point is not None:
            real -= self.spread(zero_point, x.shape).astype(np.float32)
        real *= self.spread(scale, x.shape).astype(np.float32)
        return real.astype(self.dtype or scale.dtype, copy=False)

    def prepare(self, context: KernelContext) -> Kernel:
        source = context.input()
        if self.scales_on_tensors and source.quantization is not None:
            return source.quantization.dequantize
        if self.scales_on_tensors and "float" not in source.type_name:
            raise context.unsupported(f"{source.type_name} values that have no scale")
        return self.forward

    def backward(self, step: BackwardContext) -> InputGradients:
        scale = 1 if self.scales_on_tensors else self.spread(step.inputs[1], step.x.shape)
        return {0: step.dy * scale, 1: None, 2: None}

    def explain(self, sheet: Worksheet) -> None:
        source = sheet.context.input()
        if self.scales_on_tensors and source.quantization is None:
            super().explain(sheet)
            return
        x = sheet.operand("x", 0, sheet.index)
        scale, *zero_point = self.parameters_at(sheet, source)
        zero = plain(zero_point[0]) if zero_point else 0
        steps = sheet.step("x − zero point", added(x, -zero), x.item() - zero, plain(scale))
        if self.scales_on_tensors:
            real = Quantization.of(scale, zero).dequantize(x)
        else:
            real = self.forward(x, scale, *zero_point)
        sheet.step("× scale", f"{number(steps)} × {number(scale)}", real)


class Densify(Pointwise, DataMovement):
    """A sparse constant is made dense as it is read, so nothing is left to do."""

    kind = "densify"
    traits = Trait.KEEPS_ORDER | Trait.MOVES_DATA

    def forward(self, x: Array) -> Array:
        return x

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: step.dy}
