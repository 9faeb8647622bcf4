"""Keeping values between two bounds that the model chooses."""

import math
from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.shapes import Broadcasting
from inspector.ops.base.worksheet import Worksheet, number
from inspector.ops.elementwise import on_formulas


class Clamp(Broadcasting):
    """y = min(max(x, low), high). Operands, where given, take the place of the bounds."""

    low: float | None = None
    high: float | None = None
    passes_at_bounds: bool = False
    """A value that lies on a bound gets the gradient, and not the bound."""

    kind = "clamp"

    def clamp_range(self, *bounds: Array | None) -> tuple[float, float] | None:
        low, high = self.bounds(*bounds)
        if np.size(low) != 1 or np.size(high) != 1:
            return None
        return (
            -math.inf if low is None else float(np.asarray(low).item()),
            math.inf if high is None else float(np.asarray(high).item()),
        )

    def bounds(self, low: Any = None, high: Any = None) -> tuple[Any, Any]:
        return self.low if low is None else low, self.high if high is None else high

    def forward(self, x: Array, *given: Array | None) -> Array:
        low, high = self.bounds(*given)
        if any(each is not None and on_formulas.has_formulas(each) for each in (x, *given)):
            return on_formulas.each(on_formulas.clamp, x, low, high)
        return x if low is None and high is None else x.clip(low, high)

    def backward(self, step: BackwardContext) -> InputGradients:
        low, high = self.bounds(*step.inputs[1:])
        at_top = np.False_ if high is None else step.y == high
        at_bottom = np.False_ if low is None else (step.y == low) & ~at_top
        if self.passes_at_bounds:
            at_top, at_bottom = (each & (step.x != step.y) for each in (at_top, at_bottom))
        parts = ~(at_bottom | at_top), at_bottom, at_top
        return {slot: step.dy * parts[slot] for slot in step.wanted}

    def explain(self, sheet: Worksheet) -> None:
        x = sheet.operand("x", 0, sheet.broadcast_index(0))
        given = [
            None if bound is None else bound[(*sheet.broadcast_index(slot), None)]
            for slot, bound in enumerate(sheet.inputs[1:], 1)
        ]
        ends = zip(self.bounds(*given), (-math.inf, math.inf), strict=True)
        span = " to ".join(number(open_end if end is None else end) for end, open_end in ends)
        sheet.step("clamp", f"{number(x)} kept within {span}", self.forward(x, *given))
