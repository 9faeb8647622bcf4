"""Any float op, between quantized operands and a quantized result."""

from typing import Any

from inspector.ir import Array, Shape
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Wrapper
from inspector.ops.quantization.dequantize import Dequantize
from inspector.ops.quantization.quantize import Quantize


class QLinear(Wrapper):
    """An op that is defined as: dequantize, run a float op, and quantize."""

    op: Op
    operands: tuple[int, ...]
    """The slots of the quantized inputs. A scale and a zero point follow each."""
    output_scale: int
    plain: int = 0
    """How many operands come first that are not quantized, such as a condition."""

    @property
    def wrapped(self) -> Op:
        return self.op

    @property
    def traits(self) -> Trait:
        return self.op.traits & Trait.KEEPS_RANGE

    def forward(self, *inputs: Any) -> Array:
        real = (Dequantize().forward(*inputs[slot : slot + 3]) for slot in self.operands)
        quantize = Quantize(dtype=inputs[self.operands[0]].dtype)
        target = inputs[self.output_scale : self.output_scale + 2]
        return quantize.forward(self.op.forward(*inputs[: self.plain], *real), *target)

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        return self.op.shapes(*inputs[: self.plain], *(inputs[slot] for slot in self.operands))
