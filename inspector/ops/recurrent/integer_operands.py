"""Builds the integer LSTM cell from a node's weights and scales, as each runtime does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.frozen import Frozen
from inspector.ir import Array, Tensor
from inspector.kernels.arrays import Affine
from inspector.kernels.fixed_point import rounding_shift_right
from inspector.kernels.fixed_point_math import power_of_two, saturate
from inspector.kernels.recurrent.integer_lstm import (
    IntegerGates,
    IntegerLstmCell,
    IntegerMatrix,
    IntegerNorm,
    Rescale,
    gemmlowp_tables,
    interpolated_tables,
    rescaler,
    vector_rescaler,
)
from inspector.kernels.recurrent.lstm import FORGET, INPUT, OUTPUT, clipped
from inspector.kernels.recurrent.scan import RecurrentCell
from inspector.ops.base.context import KernelContext, affine
from inspector.ops.recurrent.nonlinearities import CellActivation
from inspector.ops.recurrent.operands import LstmOperands, Piece, Pieces

_GATE_SCALE = 2.0**-12
_PRODUCT_SCALE = 2.0**-30
_INTERMEDIATES = 5
"""LiteRT wants a scale for each gate's sum, and one for the hidden values."""


class IntegerLstmOperands(LstmOperands):
    """int8 weights and an int16 memory, with int8 activations or, in TFLite Micro, int16."""

    def _builder(self, context: KernelContext) -> Callable[[Any], RecurrentCell]:
        source, hidden, memory = map(context.input, (0, *filter(None, self.state)))
        matrices = self.input + self.recurrent + self.projection
        if not (
            source.dtype == hidden.dtype == context.output().dtype
            and source.dtype in ((np.int8, np.int16) if context.micro else (np.int8,))
            and memory.dtype == np.int16
            and all(context.input(piece.slot).dtype == np.int8 for piece in matrices)
        ):
            raise context.unsupported()
        extras = self.peepholes or self.norm or self.projection or len(self.input) < 4
        if context.micro and (
            extras or len(source.shape) < 3 or self.activation is not CellActivation.TANH
        ):
            raise context.unsupported("any but the plain integer sequence LSTM in TFLite Micro")
        if not context.micro and len(context.node.intermediates) != _INTERMEDIATES:
            raise context.unsupported(
                f"an integer LSTM without {_INTERMEDIATES} intermediate tensors"
            )
        return lambda inputs: _CellBuilder(self, context, inputs, hidden, memory).cell()


class _CellBuilder(Frozen):
    """LiteRT works with the scales in float32, and TFLite Micro in float64."""

    operands: LstmOperands
    context: KernelContext
    inputs: Any
    output_state: Tensor
    memory: Tensor

    def cell(self) -> IntegerLstmCell:
        operands, micro = self.operands, self.context.micro
        output = affine(self.output_state)
        hidden = output if micro else affine(self.context.node.intermediates[-1])
        if operands.projection:
            # LiteRT applies this zero point with the wrong sign, which shows where values saturate.
            hidden = hidden._replace(zero_point=-hidden.zero_point)
        bias = None if operands.norm else self._stacked(operands.bias)
        return IntegerLstmCell(
            self._matrix(operands.input, affine(self.context.input()), bias),
            self._matrix(operands.recurrent, output, None),
            self._gates(hidden),
            self._projection(hidden, output) if operands.projection else None,
            saturates_recurrent=micro,
        )

    def _stacked(self, pieces: Pieces) -> Array:
        return np.concatenate([piece.of(self.inputs) for piece in pieces])

    def _real(self, value: Any) -> Any:
        return np.float64(value) if self.context.micro else np.float32(value)

    def _scale(self, piece: Piece) -> np.float32:
        return np.float32(affine(self.context.input(piece.slot)).scale)

    def _gate_scale(self, gate: int) -> np.float32:
        normalized = self.operands.norm
        sums = self.context.node.intermediates[:4]
        return np.float32(affine(sums[gate]).scale if normalized else _GATE_SCALE)

    def _matrix(self, pieces: Pieces, rows: Affine, bias: Array | None) -> IntegerMatrix:
        reals = [
            self._scale(piece) * self._real(rows.scale) / self._gate_scale(gate)
            for gate, piece in enumerate(pieces, -len(pieces))
        ]
        weights = self._stacked(pieces)
        rescale = rescaler(np.repeat(reals, len(weights) // len(pieces)), rows.dtype == np.int16)
        return IntegerMatrix.of(weights, rows.zero_point, bias, rescale)

    def _gates(self, hidden: Affine) -> IntegerGates:
        scale = np.float32(affine(self.memory).scale)
        power = power_of_two(float(scale))
        if power is None or not -15 <= power <= -9:
            raise ModelError("the cell state's scale must be a power of two from 2**-15 to 2**-9")
        real = self._real
        clip = int(min(real(self.operands.cell_clip) / real(scale), 2**15 - 1))
        to_hidden = rescaler(real(_PRODUCT_SCALE / hidden.scale))
        bits = 8 * self.context.input().dtype.itemsize

        def shown(product: Array) -> Array:
            return saturate(to_hidden(product) + hidden.zero_point, bits)

        if self.context.micro:
            kept, admitted = rescaler(2.0**-15), rescaler(_PRODUCT_SCALE / float(scale))
            return IntegerGates(*interpolated_tables(15 + power), kept, admitted, shown, clip)
        return IntegerGates(
            *gemmlowp_tables(15 + power),
            lambda product: rounding_shift_right(product, 15),
            lambda product: rounding_shift_right(product, 30 + power),
            shown,
            clip,
            {
                gate: self._peephole(gate, piece, power)
                for gate, piece in zip(
                    (OUTPUT, FORGET, INPUT), self.operands.peepholes[::-1], strict=False
                )
            },
            tuple(map(self._norm, self.operands.norm, self.operands.bias)),
        )

    def _peephole(self, gate: int, piece: Piece, power: int) -> Rescale:
        weights = piece.of(self.inputs).astype(np.int64)
        # LiteRT counts the peepholes by the outputs, which a projection may make fewer.
        outputs = len((self.operands.projection or self.operands.input)[0].of(self.inputs))
        single = self.output_state.size == outputs
        if outputs > len(weights) or (outputs < len(weights) and not single):
            raise self.context.unsupported("integer peepholes with this batch and projection")
        weights[outputs:] = 0
        real = np.float32(2.0**power) * self._scale(piece) / self._gate_scale(gate)
        # It takes sixteen at a time, and the rest one by one.
        in_vectors = np.arange(len(weights)) < outputs // 16 * 16
        together, alone = vector_rescaler(real), rescaler(real)
        return lambda m: np.where(in_vectors, together(weights * m), alone(weights * m))

    def _norm(self, gains: Piece, shifts: Piece) -> IntegerNorm:
        scale = self._scale(gains)
        least_variance = max(1, int(10_000 * scale))
        rescale = rescaler(scale / _GATE_SCALE)
        return IntegerNorm(gains.of(self.inputs), shifts.of(self.inputs), rescale, least_variance)

    def _projection(self, hidden: Affine, output: Affine) -> Rescale:
        (piece,), operands = self.operands.projection, self.operands
        bias = self._stacked(operands.projection_bias) if operands.projection_bias else None
        real = self._scale(piece) * np.float32(hidden.scale) / np.float32(output.scale)
        matrix = IntegerMatrix.of(piece.of(self.inputs), hidden.zero_point, bias, rescaler(real))
        # The clip is about the stored zero, not the real one.
        steps = np.float32(operands.projection_clip) / np.float32(
            affine(self.context.output()).scale
        )
        clip = int(min(float(steps), 127))
        return lambda rows: clipped(saturate(matrix.times(rows) + output.zero_point, 8), clip)
