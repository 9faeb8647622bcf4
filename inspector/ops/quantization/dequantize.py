"""Dequantization: real = (stored − zero point) × scale."""

import numpy as np

from inspector.ir import Array, Quantization
from inspector.kernels.arrays import Affine
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import DataMovement
from inspector.ops.base.worksheet import Worksheet, added, number, quantization_at
from inspector.ops.quantization.scales import ScalesAsOperands, ScalesInTensors


class Dequantize(ScalesInTensors):
    """From quantized integers, or from narrower floats, to float32."""

    kind = Kind.DEQUANTIZE

    def forward(self, x: Array) -> Array:
        return x.astype(np.float64 if x.dtype == np.float64 else np.float32)

    def prepare(self, context: KernelContext) -> Kernel:
        source = context.input()
        if source.quantization is not None:
            return source.quantization.dequantize
        if "float" not in source.type_name:
            raise context.unsupported(f"{source.type_name} values that have no scale")
        return self.forward

    def explain(self, sheet: Worksheet) -> None:
        if sheet.context.input().quantization is None:
            super().explain(sheet)
            return
        x = sheet.operand("x", 0, sheet.index)
        scale, zero_point = quantization_at(sheet.context.input(), sheet.shape, sheet.index)
        steps = sheet.centre("x", x, Affine(float(scale), int(zero_point), x.dtype))
        real = Quantization.of(scale, zero_point).dequantize(x)
        sheet.step("× scale", f"{number(steps)} × {number(scale)}", real)


class DequantizeLinear(ScalesAsOperands):
    """By the scale and zero point that follow the input."""

    kind = Kind.DEQUANTIZE

    def forward(self, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
        real = x.astype(np.float32)
        if zero_point is not None:
            real -= self.spread(zero_point, x.shape).astype(np.float32)
        real *= self.spread(scale, x.shape).astype(np.float32)
        return real.astype(self.dtype or scale.dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: step.dy * self.spread(step.inputs[1], step.x.shape), 1: None, 2: None}

    def explain(self, sheet: Worksheet) -> None:
        x, scale, *zero_point = self.element(sheet)
        zero = zero_point[0].item() if zero_point else 0
        steps = sheet.step("x − zero point", added(x, -zero), x.item() - zero)
        formula = f"{number(steps)} × {number(scale)}"
        sheet.step("× scale", formula, self.forward(x, scale, *zero_point))


class Densify(ScalesInTensors, DataMovement):
    """A sparse constant is made dense as it is read, so nothing is left to do."""

    kind = "densify"
    traits = ScalesInTensors.traits | Trait.MOVES_DATA

    def forward(self, x: Array) -> Array:
        return x
