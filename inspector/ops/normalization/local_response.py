"""Local response normalization, as in AlexNet."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import widened
from inspector.kernels.normalization import window_sums
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.receptive_field import SourcePositions, through_taps
from inspector.ops.base.shapes import SameShape
from inspector.ops.base.worked_sums import line_through, show_line
from inspector.ops.base.worksheet import Worksheet, number


class LocalResponseNormalization(SameShape):
    """x / (bias + alpha * the sum of squares over a window of channels) ** beta."""

    before: int
    after: int
    bias: float
    alpha: float
    beta: float
    axis: int = -1

    kind = "local response normalization"

    def forward(self, x: Array) -> Array:
        return x * self._base(widened(x)) ** -self.beta

    def backward(self, step: BackwardContext) -> InputGradients:
        base = self._base(step.x)
        mirrored = window_sums(step.dy * step.y / base, self.axis, self.after, self.before)
        through_others = step.x * mirrored * (self.after >= 0)
        return {0: step.dy * base**-self.beta - 2 * self.alpha * self.beta * through_others}

    def _base(self, x: Array) -> Array:
        return self.bias + self.alpha * window_sums(
            np.square(x), self.axis, self.before, self.after
        )

    def _taps(self, count: int) -> Array:
        offsets = np.arange(-min(self.before, count), min(self.after, count) + 1)
        positions = np.arange(count)[:, None] + offsets
        return np.where((positions >= 0) & (positions < count), positions, -1)

    def explain(self, sheet: Worksheet) -> None:
        line, place = line_through(sheet, self.axis)
        x = sheet.operand("x", 0, sheet.index).item()
        near = np.arange(len(line)) - place
        squares = np.where((near >= -self.before) & (near <= self.after), line * line, 0)
        show_line(sheet, self.axis, -abs(near), {"squared, if near": squares})
        formula = f"from {self.before} before to {self.after} after"
        total = sheet.step("sum of squares", formula, squares.sum())
        formula = (
            f"({number(self.bias)} + {number(self.alpha)} × {number(total)}) ^ {number(self.beta)}"
        )
        divisor = sheet.step(
            "divisor", formula, np.power(self.bias + self.alpha * total, self.beta)
        )
        result = replace(self, axis=-1).forward(line)[place]
        sheet.step("divide", f"{number(x)} ÷ {number(divisor)}", result)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        assert sources[0] is not None
        return through_taps(sources[0], [self.axis], [self._taps(shape[self.axis])])

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return (), ()
