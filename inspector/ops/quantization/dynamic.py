"""Dynamic quantization: 8-bit weights meet a real input that is quantized as it arrives."""

from typing import Any

from inspector.ir import Array, Shape
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, LinearOperands, Trait
from inspector.ops.base.op import Op, Product, Wrapper
from inspector.ops.linear.matmul import MatrixProduct
from inspector.ops.quantization.integer_layer import IntegerLayer
from inspector.ops.quantization.quantize import DynamicQuantize
from inspector.ops.recurrent.cells import LstmCell
from inspector.ops.recurrent.directional import DirectionalLstm
from inspector.ops.recurrent.sequence import Cell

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

    def __init__(self, *parts: Array) -> None:
        self._product = _TO_REAL.cached_kernel()
        self._parts = parts

    def times(self, rows: Array) -> Array:
        sums = _on_the_fly(self._product, rows, *self._parts)
        return _in_cell_order(sums)


def _in_cell_order(gates: Array) -> Array:
    return gates.reshape(*gates.shape[:-1], 4, -1)[..., [0, 2, 3, 1], :].reshape(gates.shape)


class DynamicLstm(Wrapper):
    """An LSTM's operands with the weights transposed, then each matrix's scale and zero point."""

    layer: DirectionalLstm

    @property
    def wrapped(self) -> Op:
        return self.layer

    def forward(self, x: Array, across: Array, recurrent: Array, *rest: Any) -> tuple[Array, ...]:
        biases, _, _, _, peepholes, *parameters = rest

        def cell(at: int) -> Cell:
            parts = [each[at] for each in parameters]
            matrices: Any = (
                _QuantizingMatrix(across[at], *parts[:2]),
                _QuantizingMatrix(recurrent[at], *parts[2:]),
            )
            bias = None if biases is None else _in_cell_order(biases[at].reshape(2, -1).sum(0))
            own = None if peepholes is None else peepholes[at]
            gates = self.layer.gates(self.layer.activations[at], own)
            return LstmCell(input=matrices[0], recurrent=matrices[1], bias=bias, gates=gates)

        cells = list(map(cell, range(len(across))))
        inputs = x, across.swapaxes(1, 2), recurrent.swapaxes(1, 2), *rest[:4]
        return self.layer.run_cells(lambda *_: cells, inputs)

    def shapes(self, *inputs: Any) -> list[Shape]:
        ways, units, gates = inputs[2].shape
        return self.layer.shapes(inputs[0], None, inputs[2]._replace(shape=(ways, gates, units)))

    def macs(self, inputs: Any, outputs: Any) -> list[Product]:
        return self.layer.macs(inputs, outputs)
