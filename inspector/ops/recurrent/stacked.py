"""Recurrent layers that start from zeros, and hold all their gates' weights side by side."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.recurrent.cells import CellActivation, LstmCell, LstmGates, Matrix, RnnCell
from inspector.ops.recurrent.gru import GruCell
from inspector.ops.recurrent.nonlinearities import Nonlinearity
from inspector.ops.recurrent.sequence import Cell, scan, scan_backward

_SLOTS = 4


class StackedRecurrent(Op, kw_only=True):
    """The input is (..., steps, features).

    Each direction then has four operands: weights for the input and for the state, both
    inputs × (gates · units), and a bias for each. A bias may be omitted.
    """

    activation: Nonlinearity = CellActivation.TANH
    gate_activation: Nonlinearity = CellActivation.SIGMOID
    bidirectional: bool = False
    last_only: bool = False
    """Keep the last step only. The reverse pass has seen just that one step by then."""

    state_parts: ClassVar[int] = 1
    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    def cell(self, input: Matrix, recurrent: Matrix, *biases: Array | None) -> Cell:
        raise NotImplementedError

    def _directions(self, operands: Sequence[Any]) -> list[Sequence[Any]]:
        padded = (*operands, None, None)
        return [padded[at : at + _SLOTS] for at in (0, _SLOTS)[: 1 + self.bidirectional]]

    def forward(self, x: Array, *operands: Array | None) -> Array:
        *outer, steps, features = x.shape
        sequences = x.reshape(math.prod(outer), steps, features).swapaxes(0, 1)
        passes = []
        for reverse, (across, recurrent, *biases) in enumerate(self._directions(operands)):
            reserve((*sequences.shape[:2], across.shape[1]), x.dtype)
            cell = self.cell(Matrix(across.T), Matrix(recurrent.T), *biases)
            state = (np.zeros((sequences.shape[1], len(recurrent)), x.dtype),) * self.state_parts
            passes.append(scan(cell, cell.project(sequences), state, bool(reverse))[0])
        outputs = np.concatenate(passes, axis=-1)[-1 if self.last_only else 0 :].swapaxes(0, 1)
        return outputs.reshape(*outer, *outputs.shape[1:])

    def backward(self, step: BackwardContext) -> InputGradients:
        sequences, kept = (
            each.reshape(-1, *each.shape[-2:]).swapaxes(0, 1) for each in (step.x, step.dy)
        )
        gradient = np.pad(kept, [(len(sequences) - len(kept), 0), (0, 0), (0, 0)])
        by_slot: InputGradients = {0: 0}
        for reverse, (across, recurrent, *biases) in enumerate(self._directions(step.inputs[1:])):
            cell = self.cell(Matrix(across.T), Matrix(recurrent.T), *biases)
            own = np.split(gradient, 1 + self.bidirectional, axis=-1)[reverse]
            zeros = (np.zeros_like(own[0]),) * self.state_parts
            back, _, totals = scan_backward(cell, [sequences], zeros, bool(reverse), own, zeros)
            by_slot[0] += back[0]
            second_bias = totals.get("recurrent bias", totals["bias"])
            weights = totals["input"].T, totals["recurrent"].T, totals["bias"], second_bias
            by_slot.update(enumerate(weights, 1 + reverse * _SLOTS))
        return by_slot | {0: by_slot[0].swapaxes(0, 1).reshape(step.x.shape)}

    def shapes(self, *inputs: Any) -> list[Shape]:
        *outer, steps, _ = inputs[0].shape
        units = inputs[2].shape[0] * (1 + self.bidirectional)
        return [(*outer, 1 if self.last_only else steps, units)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        *outer, steps, _ = inputs[0] or ()
        return [
            {"steps": steps, "batch": math.prod(outer), part: math.prod(shape)}
            for direction in self._directions(inputs[1:])
            for part, shape in zip(("input weights", "recurrent weights"), direction, strict=False)
        ]


def _merged(biases: Sequence[Array | None]) -> Array | None:
    given = [bias for bias in biases if bias is not None]
    return np.sum(given, axis=0) if given else None


class StackedRnn(StackedRecurrent):
    kind = "RNN"

    def cell(self, input: Matrix, recurrent: Matrix, *biases: Array | None) -> Cell:
        bias = _merged(biases)
        return RnnCell(input=input, recurrent=recurrent, bias=bias, activation=self.activation)


class StackedLstm(StackedRecurrent):
    kind = "LSTM"
    state_parts = 2

    def cell(self, input: Matrix, recurrent: Matrix, *biases: Array | None) -> Cell:
        gates = LstmGates(self.activation, self.gate_activation)
        return LstmCell(input=input, recurrent=recurrent, bias=_merged(biases), gates=gates)


class StackedGru(StackedRecurrent, kw_only=True):
    resets_after: bool = True

    kind = "GRU"

    def cell(self, input: Matrix, recurrent: Matrix, *biases: Array | None) -> Cell:
        return GruCell(
            input=input,
            recurrent=recurrent,
            bias=biases[0],
            recurrent_bias=biases[1],
            activation=self.activation,
            gate_activation=self.gate_activation,
            resets_after=self.resets_after,
        )
