"""Builds the integer LSTM cell from a node's weights and scales, as each runtime does."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array
from inspector.kernels.arrays import Affine
from inspector.kernels.fixed_point import rounding_shift_right
from inspector.kernels.fixed_point_math import power_of_two, saturate
from inspector.ops.base.context import KernelContext, affine
from inspector.ops.base.frozen import Frozen
from inspector.ops.recurrent.cells import FORGET, INPUT, OUTPUT, CellActivation, clipped
from inspector.ops.recurrent.integer import (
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
from inspector.ops.recurrent.operands import LstmOperands, Slots
from inspector.ops.recurrent.sequence import Cell

_GATE_SCALE = 2.0**-12
_PRODUCT_SCALE = 2.0**-30
_INTERMEDIATES = 5
"""LiteRT wants a scale for each gate's sum, and one for the hidden values."""


class IntegerLstmOperands(LstmOperands):
    """int8 weights and an int16 memory, with int8 activations or, in TFLite Micro, int16."""

    def prepare(self, context: KernelContext) -> Callable[[Sequence[Any]], Cell]:
        source, hidden, memory = (context.input(slot) for slot in (0, *self.state))
        matrices = self.input + self.recurrent + self.projection
        if not (
            source.dtype == hidden.dtype == context.output().dtype
            and source.dtype in ((np.int8, np.int16) if context.micro else (np.int8,))
            and memory.dtype == np.int16
            and all(context.input(slot).dtype == np.int8 for slot in matrices)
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
        return lambda inputs: _Builder(self, context, inputs).cell()


class _Builder(Frozen):
    """LiteRT works with the scales in float32, and TFLite Micro in float64."""

    slots: LstmOperands
    context: KernelContext
    inputs: Sequence[Any]

    def cell(self) -> IntegerLstmCell:
        slots, micro = self.slots, self.context.micro
        output = affine(self.context.input(slots.state[0]))
        hidden = output if micro else affine(self.context.node.intermediates[-1])
        if slots.projection:
            # LiteRT applies this zero point with the wrong sign, which shows where values saturate.
            hidden = hidden._replace(zero_point=-hidden.zero_point)
        bias = None if slots.norm else np.concatenate([self.inputs[slot] for slot in slots.bias])
        return IntegerLstmCell(
            self._matrix(slots.input, affine(self.context.input()), bias),
            self._matrix(slots.recurrent, output, None),
            self._gates(hidden),
            self._projection(hidden, output) if slots.projection else None,
            saturates_recurrent=micro,
        )

    def _real(self, value: Any) -> Any:
        return np.float64(value) if self.context.micro else np.float32(value)

    def _scale(self, slot: int) -> np.float32:
        return np.float32(affine(self.context.input(slot)).scale)

    def _gate_scale(self, gate: int) -> np.float32:
        normalized = self.slots.norm
        sums = self.context.node.intermediates[:4]
        return np.float32(affine(sums[gate]).scale if normalized else _GATE_SCALE)

    def _matrix(self, slots: Slots, rows: Affine, bias: Array | None) -> IntegerMatrix:
        reals = [
            self._scale(slot) * self._real(rows.scale) / self._gate_scale(gate)
            for gate, slot in enumerate(slots, -len(slots))
        ]
        weights = np.concatenate([self.inputs[slot] for slot in slots])
        rescale = rescaler(np.repeat(reals, len(weights) // len(slots)), rows.dtype == np.int16)
        return IntegerMatrix.of(weights, rows.zero_point, bias, rescale)

    def _gates(self, hidden: Affine) -> IntegerGates:
        scale = self._scale(self.slots.state[1])
        power = power_of_two(float(scale))
        if power is None or not -15 <= power <= -9:
            raise ModelError("the cell state's scale must be a power of two from 2**-15 to 2**-9")
        real = self._real
        clip = int(min(real(self.slots.cell_clip) / real(scale), 2**15 - 1))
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
                gate: self._peephole(gate, slot, power)
                for gate, slot in zip(
                    (OUTPUT, FORGET, INPUT), self.slots.peepholes[::-1], strict=False
                )
            },
            tuple(map(self._norm, self.slots.norm, self.slots.bias)),
        )

    def _peephole(self, gate: int, slot: int, power: int) -> Rescale:
        weights = self.inputs[slot].astype(np.int64)
        # LiteRT counts the peepholes by the outputs, which a projection may make fewer.
        outputs = len(self.inputs[self.slots.output_weights])
        single = self.context.input(self.slots.state[0]).size == outputs
        if outputs > len(weights) or (outputs < len(weights) and not single):
            raise self.context.unsupported("integer peepholes with this batch and projection")
        weights[outputs:] = 0
        real = np.float32(2.0**power) * self._scale(slot) / self._gate_scale(gate)
        # It takes sixteen at a time, and the rest one by one.
        in_vectors = np.arange(len(weights)) < outputs // 16 * 16
        together, alone = vector_rescaler(real), rescaler(real)
        return lambda m: np.where(in_vectors, together(weights * m), alone(weights * m))

    def _norm(self, gains: int, shifts: int) -> IntegerNorm:
        scale = self._scale(gains)
        least_variance = max(1, int(10_000 * scale))
        rescale = rescaler(scale / _GATE_SCALE)
        return IntegerNorm(self.inputs[gains], self.inputs[shifts], rescale, least_variance)

    def _projection(self, hidden: Affine, output: Affine) -> Rescale:
        (slot,), slots = self.slots.projection, self.slots
        bias = self.inputs[slots.projection_bias[0]] if slots.projection_bias else None
        real = self._scale(slot) * np.float32(hidden.scale) / np.float32(output.scale)
        matrix = IntegerMatrix.of(self.inputs[slot], hidden.zero_point, bias, rescaler(real))
        # The clip is about the stored zero, not the real one.
        steps = np.float32(slots.projection_clip) / np.float32(affine(self.context.output()).scale)
        clip = int(min(float(steps), 127))
        return lambda rows: clipped(saturate(matrix.times(rows) + output.zero_point, 8), clip)
