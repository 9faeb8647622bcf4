"""One LSTM step with a single matrix over the input and the last output, side by side."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.fixed_point import rounding_shift_right
from inspector.kernels.fixed_point_math import fraction_product, power_of_two, saturate
from inspector.kernels.recurrent.integer_lstm import (
    GATE_BITS,
    IntegerGates,
    IntegerMatrix,
    gemmlowp_tables,
    vector_rescaler,
)
from inspector.kernels.recurrent.lstm import CANDIDATE, FORGET, INPUT, OUTPUT, LstmGates
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.recurrent.nonlinearities import CellActivation

_STORED_ORDER = [INPUT, CANDIDATE, FORGET, OUTPUT]
_FLOAT_GATES = LstmGates(CellActivation.TANH, CellActivation.SIGMOID, CellActivation.TANH)
_UINT8_ZERO = 128
_MEMORY_BITS = 4


class BasicLstm(Op):
    """Takes the input, last output, weights, bias and last memory.

    Gives the output, the memory, the joined input and the gates' sums.
    """

    keeps_state: bool

    kind = "LSTM"
    traits = Trait.HAS_MACS

    @property
    def state_inputs(self) -> tuple[int, ...]:
        return (1, 4) if self.keeps_state else ()

    def forward(self, x: Array, hidden: Array, weights: Array, bias: Array, memory: Array) -> Any:
        joined = np.hstack([x, hidden])
        return self._finish(_FLOAT_GATES, joined, joined @ weights.T + bias, memory)

    def quantized(self, context: KernelContext) -> Kernel:
        types = [context.input(slot).type_name for slot in range(5)]
        if context.micro or types != ["uint8", "uint8", "uint8", "int32", "int16"]:
            raise context.unsupported()
        if power_of_two(affine(context.output(1)).scale) != _MEMORY_BITS - 15:
            raise context.unsupported("a basic LSTM whose state does not span -16 to 16")
        sigmoid, tanh, _ = gemmlowp_tables(GATE_BITS)
        doubled = saturate(np.arange(2**16).astype(np.int16).astype(np.int64) * 2, 16)

        def narrow(product: Array, bits: int) -> Array:
            return rounding_shift_right(fraction_product(product, 1, 16), bits)

        gates = IntegerGates(
            sigmoid,
            tanh,
            tanh[doubled],
            lambda product: narrow(product, 0),
            lambda product: narrow(product, _MEMORY_BITS),
            lambda product: saturate(narrow(product, 8), 8) + _UINT8_ZERO,
        )
        # LiteRT has no reference kernel for this matrix product.
        rescale = vector_rescaler(affine(context.input(3)).scale * 2 ** (15 - GATE_BITS))
        zero = affine(context.input(2)).zero_point
        read = cache_by_identity(
            lambda w, bias: IntegerMatrix.of(w.astype(np.int64) - zero, _UINT8_ZERO, bias, rescale)
        )

        def kernel(x: Array, hidden: Array, weights: Array, bias: Array, memory: Array) -> Any:
            joined = np.hstack([x, hidden])
            sums = saturate(read(weights, bias).times(joined), 16)
            return self._finish(gates, joined, sums, memory)

        return kernel

    def _finish(
        self, gates: LstmGates | IntegerGates, joined: Array, sums: Array, memory: Array
    ) -> tuple[Array, ...]:
        state = gates.update(sums.reshape(len(sums), 4, -1)[:, _STORED_ORDER], memory)
        return *state, joined, sums, *(state if self.keeps_state else ())

    def shapes(self, *inputs: Any) -> list[Shape]:
        x, hidden, weights, _, memory = (operand.shape for operand in inputs)
        return [hidden, memory, (x[0], weights[1]), (x[0], weights[0])]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return [{"batch": outputs[0][0], "weights": math.prod(inputs[2] or ())}]
