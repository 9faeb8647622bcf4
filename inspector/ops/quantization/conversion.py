"""What quantizing and dequantizing share: where real = (stored − zero) × scale has its terms."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape, Tensor
from inspector.ops.base.kinds import Trait
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.shapes import Pointwise
from inspector.ops.base.worksheet import Worksheet, quantization_at


class Conversion(Pointwise):
    """As operands there is one scale, or one for each index of `axis`, or for each `block`."""

    axis: int = 1
    block: int = 0
    dtype: np.dtype[Any] | None = None
    """The result's, if the operands do not tell it."""
    scales_on_tensors: bool = False
    """Gradients then see real numbers at both ends, and go straight through.

    Otherwise the scale and zero point follow the input, and one end is stored integers.
    """

    @property
    def traits(self) -> Trait:
        return Trait.KEEPS_ORDER if self.scales_on_tensors else Trait.NONE

    def spread(self, parameter: Array, shape: Shape) -> Array:
        if parameter.size == 1:
            return parameter.reshape(())
        if self.block:
            return parameter.take(np.arange(shape[self.axis]) // self.block, self.axis)
        return parameter.reshape(with_dim((1,) * len(shape), self.axis, shape[self.axis]))

    def parameters_at(self, sheet: Worksheet, stored: Tensor) -> list[Any]:
        """The element's scale, and its zero point if there is one."""
        if self.scales_on_tensors:
            return list(quantization_at(stored, sheet.shape, sheet.index))
        given = (self.spread(part, sheet.shape) for part in sheet.inputs[1:] if part is not None)
        return [np.broadcast_to(part, sheet.shape)[(*sheet.index, None)] for part in given]
