"""Recurrent layers whose operands and results have an axis for the direction."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity, reserve
from inspector.kernels.indices import in_range
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.recurrent.cells import LstmCell, LstmGates, Matrix, RnnCell
from inspector.ops.recurrent.gru import GruCell
from inspector.ops.recurrent.nonlinearities import Nonlinearity
from inspector.ops.recurrent.sequence import Cell, State, scan, scan_backward

_OPERANDS = 8


class Directional(Op, kw_only=True):
    """Operands: the sequence, weights, recurrent weights, biases, lengths, states, peepholes.

    Results: every step's output, then the last states.
    """

    reversals: tuple[bool, ...]
    """For each direction, whether it runs backward."""
    activations: tuple[tuple[Nonlinearity, ...], ...]
    """For each direction."""
    batch_first: bool = False
    outputs: int = 1

    state_parts: ClassVar[int] = 1
    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    def cell(self, activations: Sequence[Nonlinearity], *weights: Array) -> Cell:
        """From one direction's weights, recurrent weights, two biases and peepholes."""
        raise NotImplementedError

    def _cells(self, across: Array, recurrent: Array, biases: Any, peepholes: Any) -> list[Cell]:
        if biases is None:
            biases = np.zeros((len(across), 2 * across.shape[1]), across.dtype)
        parts = [across, recurrent, *np.split(biases, 2, axis=1)]
        parts += [] if peepholes is None else [peepholes]
        return [self.cell(*each) for each in zip(self.activations, *parts, strict=True)]

    def forward(self, *inputs: Array | None) -> tuple[Array, ...]:
        return self.run_cells(self._cells, inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        cells = cache_by_identity(self._cells)
        return lambda *inputs: self.run_cells(cells, inputs)

    def run_cells(self, cells_of: Any, inputs: Sequence[Any]) -> tuple[Array, ...]:
        padded: list[Any] = [*inputs, *[None] * _OPERANDS]
        x, across, recurrent, biases, lengths, *rest = padded
        order = (1, 0, 2) if self.batch_first else (0, 1, 2)
        x = x.transpose(order)
        reserve((*x.shape[:2], *across.shape[:2]), x.dtype)
        zeros = np.zeros((len(across), x.shape[1], recurrent.shape[2]), x.dtype)
        starts = [zeros if part is None else part.transpose(order) for part in rest[:2]]
        cells = cells_of(across, recurrent, biases, rest[2])
        passes = [
            _along(cell, x, tuple(part[at] for part in starts[: self.state_parts]), lengths, back)
            for at, (cell, back) in enumerate(zip(cells, self.reversals, strict=True))
        ]
        steps, *states = (np.stack(parts) for parts in zip(*passes, strict=True))
        steps = steps.transpose((2, 1, 0, 3) if self.batch_first else (1, 0, 2, 3))
        return (steps, *(part.transpose(order) for part in states))[: self.outputs]

    def backward(self, step: BackwardContext) -> InputGradients:
        padded: list[Any] = [*step.inputs, *[None] * _OPERANDS]
        x, across, recurrent, biases, lengths, *rest = padded
        order = (1, 0, 2) if self.batch_first else (0, 1, 2)
        x = x.transpose(order)
        zeros = np.zeros((len(across), x.shape[1], recurrent.shape[2]), x.dtype)
        to_steps = step.of_result(0).transpose((2, 1, 0, 3) if self.batch_first else (1, 0, 2, 3))
        parts = range(self.state_parts)
        starts = [zeros if rest[at] is None else rest[at].transpose(order) for at in parts]
        to_ends = [
            step.of_result(at + 1).transpose(order) if at + 1 < self.outputs else zeros
            for at in parts
        ]
        to_x, to_starts = np.zeros_like(x), [zeros.copy() for _ in parts]
        to_weights = [np.zeros_like(across), np.zeros_like(recurrent)]
        to_biases = np.zeros((len(across), 2, across.shape[1]), x.dtype)
        to_peepholes = np.zeros((len(across), 4, recurrent.shape[2]), x.dtype)
        lengths = np.full(x.shape[1], len(x)) if lengths is None else lengths
        for way, cell in enumerate(self._cells(across, recurrent, biases, rest[2])):
            for length in set(lengths.tolist()) - {0}:
                rows = lengths == length
                start, to_end = (tuple(p[way, rows] for p in each) for each in (starts, to_ends))
                sequence, gradient = x[:length, rows], to_steps[way][:length, rows]
                back, to_start, totals = scan_backward(
                    cell, [sequence], start, self.reversals[way], gradient, to_end
                )
                to_x[:length, rows] += back[0]
                for total, part in zip(to_starts, to_start, strict=True):
                    total[way, rows] = part
                for total, name in zip(to_weights, ("input", "recurrent"), strict=True):
                    total[way] += self.in_file_order(totals[name])
                to_peepholes[way] += totals["peepholes"]
                for half, name in enumerate(("bias", "recurrent bias")):
                    merged = name not in totals  # Most cells add the two biases up.
                    to_biases[way, half] += self.in_file_order(totals["bias" if merged else name])
        states = (part.transpose(order) for part in to_starts)
        by_slot = [to_x.transpose(order), *to_weights, to_biases.reshape(len(across), -1), None]
        peepholes = to_peepholes[:, [0, 3, 1]].reshape(len(across), -1)
        found = dict(enumerate([*by_slot, *states])) | {7: peepholes}
        return {at: part for at, part in found.items() if padded[at] is not None}

    def in_file_order(self, gates: Array) -> Array:
        """Weights or biases whose first axis has the gates as the cell stacks them."""
        return gates

    def shapes(self, *inputs: Any) -> list[Shape]:
        first, second, _ = inputs[0].shape
        directions, _, units = inputs[2].shape
        if self.batch_first:
            steps, state = (first, second, directions, units), (first, directions, units)
        else:
            steps, state = (first, directions, second, units), (directions, second, units)
        return [steps, state, state][: self.outputs]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        steps, batch = inputs[0][1::-1] if self.batch_first else inputs[0][:2]
        return [
            {"steps": steps, "batch": batch, part: math.prod(shape)}
            for part, shape in zip(("input weights", "recurrent weights"), inputs[1:3], strict=True)
        ]


def _along(cell: Cell, x: Array, state: State, lengths: Array | None, reverse: bool) -> State:
    """The outputs, then the last state. Past its length, a sequence's outputs are zero."""
    if lengths is None or (lengths == len(x)).all():
        outputs, last = scan(cell, cell.project(x), state, reverse)
        return outputs, *last
    longest = int(in_range(lengths, len(x) + 1).max())
    outputs = np.zeros((len(x), *state[0].shape), x.dtype)
    last = tuple(np.where(lengths[:, None] > 0, part, 0) for part in state)
    projected = cell.project(x[:longest]) if longest else x
    # The sequences step together, because a cell may quantize all its rows by one scale. In ONNX
    # Runtime, the last output of a sequence that has just ended still bears on that scale.
    for step in range(longest):
        (rows,) = np.nonzero(lengths >= step)
        times = lengths[rows] - 1 - step if reverse else np.full(len(rows), step)
        ends = cell.step(projected[times, rows], tuple(part[rows] for part in last))
        live = lengths[rows] > step
        outputs[times[live], rows[live]] = ends[0][live]
        for part, end in zip(last, ends, strict=True):
            part[rows[live]] = end[live]
    return outputs, *last


class DirectionalRnn(Directional):
    kind = "RNN"

    def cell(self, activations: Sequence[Nonlinearity], *weights: Array) -> Cell:
        across, recurrent, bias, recurrent_bias = weights
        return RnnCell(
            input=Matrix(across),
            recurrent=Matrix(recurrent),
            bias=bias + recurrent_bias,
            activation=activations[0],
        )


class DirectionalGru(Directional, kw_only=True):
    resets_after: bool

    kind = "GRU"

    def cell(self, activations: Sequence[Nonlinearity], *weights: Array) -> Cell:
        across, recurrent, bias, recurrent_bias = weights
        return GruCell(
            input=Matrix(across),
            recurrent=Matrix(recurrent),
            bias=bias,
            recurrent_bias=recurrent_bias,
            gate_activation=activations[0],
            activation=activations[1],
            resets_after=self.resets_after,
        )


class DirectionalLstm(Directional, kw_only=True):
    """Its gates are stacked as input, output, forget, candidate."""

    coupled: bool = False

    kind = "LSTM"
    state_parts = 2

    def gates(
        self, activations: Sequence[Nonlinearity], peepholes: Array | None = None
    ) -> LstmGates:
        gate, candidate, memory = activations
        rows = None if peepholes is None else peepholes.reshape(3, -1)[[0, 2, 0, 1]]
        return LstmGates(
            candidate, gate, peepholes=rows, memory_activation=memory, coupled=self.coupled
        )

    def in_file_order(self, gates: Array) -> Array:
        return gates.reshape(4, -1)[[0, 3, 1, 2]].reshape(gates.shape)

    def cell(self, activations: Sequence[Nonlinearity], *weights: Array) -> Cell:
        across, recurrent, bias, recurrent_bias = (
            part.reshape(4, -1)[[0, 2, 3, 1]].reshape(part.shape) for part in weights[:4]
        )
        return LstmCell(
            input=Matrix(across),
            recurrent=Matrix(recurrent),
            bias=bias + recurrent_bias,
            gates=self.gates(activations, *weights[4:]),
        )
