"""Dynamic quantization: 8-bit weights meet a real input that is quantized as it arrives."""

from collections.abc import Callable
from typing import Any

from inspector.ir import Array, Shape
from inspector.kernels.recurrent.scan import RecurrentCell
from inspector.ops.base.backward import no_backward
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, LinearOperands, Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.linear.matmul import MatrixProduct
from inspector.ops.quantization.integer_layer import IntegerLayer
from inspector.ops.quantization.quantize import DynamicQuantize
from inspector.ops.recurrent.operands import FloatWeights, LstmOperands, Pieces

_TO_REAL = IntegerLayer(MatrixProduct(), 1, (4, 5), (2, 3))
"""Operands: input, weights, their scales, and their zero points."""


def _on_the_fly(product: Kernel, x: Array, weights: Array, scale: Array, zero: Any) -> Array:
    steps, own_scale, own_zero = DynamicQuantize().forward(x)
    return product(steps, weights, own_scale, scale, own_zero, zero)


class DynamicProduct(Op):
    """Of 8-bit matrices. A real bias follows the scales and zero points."""

    quantizes_input: bool
    """The input is real, and comes without its scale and zero point."""

    kind = Kind.MATRIX_PRODUCT
    traits = Trait.HAS_MACS | Trait.ROUNDS

    def linear_operands(self) -> LinearOperands:
        return _TO_REAL.linear_operands()._replace(bias=4 if self.quantizes_input else 6)

    def _run(self, product: Kernel, *inputs: Any) -> Array:
        count = 4 if self.quantizes_input else 6
        *operands, bias = (*inputs, None, None, None)[: count + 1]
        result = _on_the_fly(product, *operands) if self.quantizes_input else product(*operands)  # type: ignore[arg-type]
        return result if bias is None else result + bias

    def forward(self, *inputs: Any) -> Array:
        return self._run(_TO_REAL.forward, *inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        product = _TO_REAL.cached_kernel()
        return lambda *inputs: self._run(product, *inputs)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        return _TO_REAL.shapes(*inputs)

    def macs(self, inputs: Any, outputs: Any) -> list[Product]:
        return _TO_REAL.macs(inputs, outputs)


class _QuantizingMatrix:
    """A cell's weights, inputs × gates. All the rows that they meet at once share one scale."""

    def __init__(self, pieces: Pieces, inputs: Any, scale: int) -> None:
        self._product = _TO_REAL.cached_kernel()
        self._parts = [inputs[slot][pieces[0].way] for slot in (pieces[0].slot, scale, scale + 1)]
        self._order = [piece.gate for piece in pieces]

    def times(self, rows: Array) -> Array:
        sums = _on_the_fly(self._product, rows, *self._parts)
        return sums.reshape(*sums.shape[:-1], 4, -1)[..., self._order, :].reshape(sums.shape)

    def backward(self, *_: Any) -> Array:
        raise no_backward()


class DynamicLstmOperands(LstmOperands):
    """After an LSTM's eight operands come each matrix's scale and zero point."""

    def prepare(self, context: KernelContext) -> Callable[[Any], RecurrentCell]:
        return self.float_cell

    def _matrices(self, weights: FloatWeights) -> dict[str, Any]:
        return {
            "input": _QuantizingMatrix(self.input, weights.inputs, 8),
            "recurrent": _QuantizingMatrix(self.recurrent, weights.inputs, 10),
        }
