"""The two places where a file keeps the scale and zero point of real = (stored − zero) × scale.

On the tensors, gradients see real numbers at both ends of the op. As operands, they see the
stored integers at one end.
"""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.shapes import Pointwise
from inspector.ops.base.worksheet import Worksheet


class ScalesInTensors(Pointwise):
    """The numbers stay, but for rounding, so gradients go straight through."""

    traits = Trait.KEEPS_ORDER

    def backward(self, step: BackwardContext) -> InputGradients:
        return dict.fromkeys(step.wanted) | {0: step.dy}


class ScalesAsOperands(Pointwise):
    """One scale in all, one for each index of `axis`, or one for each `block` of indices."""

    axis: int = 1
    block: int = 0
    dtype: np.dtype[Any] | None = None
    """The result's, if the operands do not tell it."""

    def spread(self, parameter: Array, shape: Shape) -> Array:
        if parameter.size == 1:
            return parameter.reshape(())
        if self.block:
            return parameter.take(np.arange(shape[self.axis]) // self.block, self.axis)
        return parameter.reshape(with_dim((1,) * len(shape), self.axis, shape[self.axis]))

    def element(self, sheet: Worksheet) -> list[Any]:
        """The element's value, its scale and its zero point, if there is one."""
        given = (self.spread(part, sheet.shape) for part in sheet.inputs[1:] if part is not None)
        own = (np.broadcast_to(part, sheet.shape)[(*sheet.index, None)] for part in given)
        return [sheet.operand("x", 0, sheet.index), *own]
