"""Dividing each line of values by its norm."""

from dataclasses import replace

import numpy as np

from inspector.ir import Array
from inspector.kernels.fixed_point import (
    StagedKernel,
    Stages,
    minus_zero_point,
    multiply_by_quantized,
)
from inspector.kernels.fixed_point_math import inverse_sqrt_multiplier
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.integer_stages import (
    BYTES,
    OutputStage,
    require_output,
    result_of,
    uniform_affines,
)
from inspector.ops.base.shapes import AlongAxis
from inspector.ops.base.worked_sums import line_through, show_line
from inspector.ops.base.worksheet import Worksheet, number


class LpNormalization(AlongAxis):
    """y = x / max(norm, least_norm), along `axis`. A line of zeros stays as it is."""

    axis: int = -1
    least_norm: float = 0.0
    power: int = 2

    @property
    def kind(self) -> str:
        return f"L{self.power} normalization"

    def forward(self, x: Array) -> Array:
        return x / self._divisor(x)

    def _divisor(self, x: Array) -> Array:
        norm = np.maximum(np.linalg.norm(x, self.power, self.axis, keepdims=True), self.least_norm)
        return np.where(norm == 0, 1, norm)

    def backward(self, step: BackwardContext) -> InputGradients:
        divisor, norm_slope = (
            self._divisor(step.x),
            np.sign(step.y) * abs(step.y) ** (self.power - 1),
        )
        along = (step.dy * step.y).sum(self.axis, keepdims=True) * (divisor > self.least_norm)
        return {0: (step.dy - along * norm_slope) / divisor}

    def quantized(self, context: KernelContext) -> Kernel:
        return result_of(self.stages(context))

    def stages(self, context: KernelContext) -> StagedKernel:
        source, target = uniform_affines(context, BYTES)
        signed = target.dtype == np.int8
        require_output(context, 1 / 128, 0 if signed else 128)
        store = OutputStage.of(target)

        def stages(x: Array) -> Stages:
            x = minus_zero_point(x, source)
            total = np.square(x).sum(self.axis, keepdims=True)
            fraction, shift = inverse_sqrt_multiplier(total)
            # The two kernels bring in the factor 128 at different steps, and so round differently.
            if signed:
                rescaled = multiply_by_quantized(x, fraction, shift + 7)
            else:
                rescaled = multiply_by_quantized(x << 7, fraction, shift)
            return {"sum of squares": total, "rescaled": rescaled, "stored": store(rescaled)}

        return stages

    def explain(self, sheet: Worksheet) -> None:
        if self.power != 2:
            return
        line, place = line_through(sheet, self.axis)
        x, flat = sheet.operand("x", 0, sheet.index), replace(self, axis=-1)
        count = f"of {len(line):,} values"
        if not sheet.context.quantized:
            squares = np.square(line)
            show_line(sheet, self.axis, squares, {"squared": squares})
            total = sheet.step("sum of squares", count, squares.sum())
            norm = sheet.step("norm", f"√{number(total)}", max(total**0.5, self.least_norm))
            result = sheet.step(
                "divide", f"{number(x)} ÷ {number(norm)}", flat.forward(line)[place]
            )
            sheet.magnitude = abs(result) * len(line) ** 0.5
            return
        source, store = affine(sheet.context.input()), OutputStage.of(affine(sheet.output))
        stages, steps = flat.stages(sheet.context)(line), minus_zero_point(line, source)
        show_line(sheet, self.axis, abs(steps), {"− zero point": steps, "squared": steps**2})
        own = sheet.centre("x", x, source)
        total = sheet.step("sum of squares", count, stages["sum of squares"], source.scale**2)
        formula = f"{number(own)} × 128 ÷ √{total}, by a fixed-point multiplier"
        rescaled = sheet.step("divide", formula, stages["rescaled"][place], store.target.scale)
        store.narrate(sheet, rescaled, stages["stored"][place])
