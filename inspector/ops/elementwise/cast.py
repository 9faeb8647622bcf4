"""Converting values to another type, and reading their bytes as another type."""

from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape
from inspector.ir.formula import Undecided
from inspector.ir.quantization import integer_range
from inspector.kernels.quantize import to_narrow_float as narrowed
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import DataMovement
from inspector.ops.base.shapes import Pointwise
from inspector.ops.elementwise.on_formulas import has_formulas


class Cast(Pointwise, DataMovement):
    """Converts the stored values; it knows nothing of scales. A second operand is ignored."""

    dtype: np.dtype[Any]
    saturates: bool = False
    """For 8-bit floats: what is out of range becomes the nearest end."""
    rounds_up_from: float | None = None
    """For a type of powers of two: the least mantissa, from 0.5 to 1, that goes to the next."""

    kind = Kind.CAST
    traits = Trait.KEEPS_ORDER | Trait.MOVES_DATA

    def forward(self, x: Array, like: Array | None = None) -> Array:
        if has_formulas(x):
            if self.dtype.kind not in "iu" or self.dtype.itemsize < 4:
                raise Undecided(f"a named dim as {self.dtype.name}")
            return x
        if self.dtype == object:
            return x if x.dtype == object else np.vectorize(_as_text, [object])(x.astype(object))
        if x.dtype == object:
            whole = np.uint64 if self.dtype.kind == "u" else np.int64
            x = x.astype(np.float64 if "float" in self.dtype.name else whole)
        if self.rounds_up_from is not None:
            return self._powers_of_two(abs(x.astype(np.float64)))
        if self.saturates:
            return narrowed(x, self.dtype, True)
        if x.dtype.kind == "c" and self.dtype.kind != "c":
            x = x.real
        if x.dtype.kind == "f" and self.dtype.kind in "iu":
            return _truncated(x.astype(np.float64), self.dtype)
        return x.astype(self.dtype, copy=False)

    def _powers_of_two(self, sizes: Array) -> Array:
        kept = sizes.clip(2.0**-127, 2.0**127)
        mantissas, exponents = np.frexp(kept)
        codes = exponents + 126 + (mantissas >= self.rounds_up_from)
        lost = np.isnan(sizes) if self.saturates else kept != sizes
        return np.where(lost, 255, codes).astype(np.uint8).view(self.dtype)

    def prepare(self, context: KernelContext) -> Kernel:
        if context.micro and context.input().dtype.kind == "f" and self.dtype.kind in "iu":
            return lambda x: self.forward(np.nan_to_num(x))  # There, NaN becomes 0.
        return self.forward

    def backward(self, step: BackwardContext) -> InputGradients:
        return dict.fromkeys(step.wanted) | {0: step.dy}

    def arguments(self, node: Node) -> dict[str, str]:
        return {"to": self.dtype.name} if "to" in node.attributes else {}


def _truncated(x: Array, dtype: np.dtype[Any]) -> Array:
    """Toward zero. As in LiteRT, the ends saturate, and NaN becomes the greatest value."""
    low, high = integer_range(dtype)
    fits = x < high
    return np.where(fits, np.where(fits, np.maximum(x, low), 0).astype(dtype), dtype.type(high))


def _as_text(number: Any) -> str:
    """As ONNX Runtime writes it."""
    if isinstance(number, int):
        return str(int(number))
    return f"{float(number):.8g}".replace("nan", "NaN").replace("inf", "INF")


class Bitcast(DataMovement):
    """The same bytes as another type. A last axis is used up or added if the sizes differ."""

    dtype: np.dtype[Any]

    kind = "bitcast"
    traits = Trait.MOVES_DATA

    def forward(self, x: Array) -> Array:
        if self.dtype.itemsize > x.dtype.itemsize:
            return np.ascontiguousarray(x).view(self.dtype).squeeze(-1)
        return (x if self.dtype.itemsize == x.dtype.itemsize else x[..., None]).view(self.dtype)

    def shapes(self, *inputs: Any) -> list[Shape]:
        shape, parts = inputs[0].shape, inputs[0].dtype.itemsize // self.dtype.itemsize
        return [shape[:-1] if parts == 0 else shape if parts == 1 else (*shape, parts)]
