"""The float RNN and LSTM cells. With int8 matrices they are the hybrid ones."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from inspector.ir import Array
from inspector.ops.activation import Activation
from inspector.ops.hybrid import quantize_rows
from inspector.ops.recurrent.sequence import State

_NORM_EPSILON = 1e-8


class Squash(Enum):
    """A cell's nonlinearity."""

    NONE = auto()
    RELU = auto()
    RELU_N1_TO_1 = auto()
    RELU6 = auto()
    TANH = auto()
    SIGMOID = auto()

    def __call__(self, values: Array) -> Array:
        if self is Squash.TANH:
            return np.tanh(values)
        if self is Squash.SIGMOID:
            return 1 / (1 + np.exp(-values))
        return Activation[self.name].apply(values.copy())


class Matrix(NamedTuple):
    """Weights, outputs × inputs. A 1-D array holds the diagonals of stacked square matrices."""

    values: Array
    scales: Array | None = None
    """Set if the values are int8 steps, one scale an output: rows are then quantized as well."""
    asymmetric: bool = False

    def times(self, rows: Array) -> Array:
        if self.values.ndim == 1:
            return np.tile(rows, len(self.values) // rows.shape[-1]) * self.values
        # One flat product is much quicker than a stack of small ones.
        flat = rows.reshape(-1, rows.shape[-1])
        if self.scales is None:
            product = flat @ self.values.T
        else:
            steps, row_scales = quantize_rows(flat, self.asymmetric)
            product = (steps @ self.values.T).astype(np.float32) * (row_scales * self.scales)
        return product.reshape(*rows.shape[:-1], len(self.values))


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatCell:
    """What all cells have. The weights of a cell's gates are stacked along the outputs."""

    input: Matrix
    recurrent: Matrix
    bias: Array | None = None
    auxiliary: Matrix | None = None
    """The weights of a second input sequence."""

    def project(self, sequence: Array, auxiliary: Array | None = None) -> Array:
        projected = self.input.times(sequence)
        if self.bias is not None:
            projected += self.bias
        if auxiliary is not None and self.auxiliary is not None:
            projected += self.auxiliary.times(auxiliary)
        return projected


@dataclass(frozen=True, eq=False, kw_only=True)
class RnnCell(FloatCell):
    activation: Squash = Squash.TANH

    def step(self, projected: Array, state: State) -> State:
        return (self.activation(projected + self.recurrent.times(state[0])),)


class LayerNorm(NamedTuple):
    """Each is gates × units."""

    gains: Array
    shifts: Array

    def apply(self, sums: Array, gate: int) -> Array:
        centred = sums - sums.mean(axis=-1, keepdims=True)
        spread = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + _NORM_EPSILON)
        return centred / spread * self.gains[gate] + self.shifts[gate]


INPUT, FORGET, CANDIDATE, OUTPUT = range(-4, 0)
"""The order of an LSTM's gates. They count from the end, since the first may be left out."""


@dataclass(frozen=True, eq=False)
class LstmGates:
    """The element-wise part of a step.

    With only three gates, the input gate is one minus the forget gate (CIFG).
    """

    activation: Squash = Squash.TANH
    gate_activation: Squash = Squash.SIGMOID
    clip: float = 0.0
    peepholes: Array | None = None
    """Gates × units: how each gate looks at the memory. The candidate's row is not used."""
    norm: LayerNorm | None = None

    def update(self, sums: Array, memory: Array) -> State:
        """Takes the gates' sums as batch × gates × units."""
        forget = self._gate(sums, FORGET, memory)
        admit = self._gate(sums, INPUT, memory) if sums.shape[1] == 4 else 1 - forget
        candidate = self._gate(sums, CANDIDATE, memory)
        memory = clipped(forget * memory + admit * candidate, self.clip)
        return self._gate(sums, OUTPUT, memory) * self.activation(memory), memory

    def _gate(self, sums: Array, gate: int, memory: Array) -> Array:
        total = sums[:, gate]
        if self.peepholes is not None and gate != CANDIDATE:
            total = total + self.peepholes[gate] * memory
        if self.norm is not None:
            total = self.norm.apply(total, gate)
        return self.activation(total) if gate == CANDIDATE else self.gate_activation(total)


@dataclass(frozen=True, eq=False, kw_only=True)
class LstmCell(FloatCell):
    gates: LstmGates = LstmGates()
    projection: Matrix | None = None
    projection_bias: Array | None = None
    projection_clip: float = 0.0

    def step(self, projected: Array, state: State) -> State:
        hidden, memory = state
        sums = projected + self.recurrent.times(hidden)
        hidden, memory = self.gates.update(sums.reshape(len(memory), -1, memory.shape[1]), memory)
        if self.projection is not None:
            hidden = self.projection.times(hidden)
            if self.projection_bias is not None:
                hidden += self.projection_bias
            hidden = clipped(hidden, self.projection_clip)
        return hidden, memory


def clipped(values: Array, limit: float) -> Array:
    """A limit of zero means none."""
    return np.minimum(np.maximum(values, -limit), limit) if limit > 0 else values
