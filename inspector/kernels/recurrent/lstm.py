"""The float LSTM cell: c = forget × c + input × candidate, and h = output × activation(c).

Each of the four gates is a nonlinearity of its own W·x + R·h + bias.
"""

from typing import NamedTuple

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels.normalization import standardize_backward
from inspector.kernels.recurrent.cells import FloatCell, Matrix, Nonlinearity
from inspector.kernels.recurrent.scan import State, WeightGradients

_NORM_EPSILON = 1e-8


class GateNorm(NamedTuple):
    """Layer normalization of each gate's sums. Both fields are gates × units."""

    gains: Array
    shifts: Array

    def apply(self, sums: Array, gate: int) -> Array:
        centered = sums - sums.mean(axis=-1, keepdims=True)
        spread = np.sqrt(np.square(centered).mean(axis=-1, keepdims=True) + _NORM_EPSILON)
        return centered / spread * self.gains[gate] + self.shifts[gate]


INPUT, FORGET, CANDIDATE, OUTPUT = range(-4, 0)
"""The order of an LSTM's gates. They count from the end, since the first may be left out."""


class LstmGates(Frozen, eq=False):
    """The element-wise part of a step.

    With only three gates, the input gate is one minus the forget gate (CIFG).
    """

    activation: Nonlinearity
    gate_activation: Nonlinearity
    memory_activation: Nonlinearity
    clip: float = 0.0
    peepholes: Array | None = None
    """Gates × units: how each gate looks at the memory. The candidate's row is not used."""
    norm: GateNorm | None = None
    coupled: bool = False
    """The forget gate is one minus the input gate, whatever its own sums are."""

    def update(self, sums: Array, memory: Array) -> State:
        """Takes the gates' sums as batch × gates × units."""
        forget = self._gate(sums, FORGET, memory)
        admit = self._gate(sums, INPUT, memory) if sums.shape[1] == 4 else 1 - forget
        candidate = self._gate(sums, CANDIDATE, memory)
        memory = clipped(forget * memory + admit * candidate, self.clip)
        return self._gate(sums, OUTPUT, memory) * self.memory_activation(memory), memory

    def backward(
        self, gradients: State, totals: WeightGradients, sums: Array, memory: Array
    ) -> State:
        """The gradients of the sums and of the old memory, from those of `update`'s results."""
        to_hidden, to_memory = gradients
        back, new_memory = np.zeros_like(sums), self.update(sums, memory)[1]
        seen = dict.fromkeys(range(-sums.shape[1], 0), memory) | {OUTPUT: new_memory}
        opened = {gate: self._gate(sums, gate, seen[gate]) for gate in seen}

        def through(gate: int, gradient: Array) -> Array | int:
            """Fills in one gate's part of `back`, and gives what its peephole adds."""
            own = np.arange(-sums.shape[1], 0)[:, None] == gate
            gradient = self._activation(gate).backward(gradient, opened[gate])
            if self.norm is not None:
                total = self._total(sums, gate, seen[gate])
                scaled = gradient * self.norm.gains[gate]
                standard, inner = standardize_backward(scaled, total, (-1,), _NORM_EPSILON)
                totals["gains"] += own * (gradient * standard).sum(0)
                totals["bias"] += (own * gradient.sum(0)).reshape(-1)
                gradient = inner
            back[:, gate] = gradient
            if self.peepholes is None or gate == CANDIDATE:
                return 0
            totals["peepholes"] += own * (gradient * seen[gate]).sum(0)
            return gradient * self.peepholes[gate]

        activation = self.memory_activation
        shown = activation(new_memory)
        to_memory = to_memory + activation.backward(to_hidden * opened[OUTPUT], shown)
        to_memory = unclipped(to_memory + through(OUTPUT, to_hidden * shown), new_memory, self.clip)
        to_admit, to_forget = to_memory * opened[CANDIDATE], to_memory * memory
        through(CANDIDATE, to_memory * opened.get(INPUT, 1 - opened[FORGET]))
        to_old = to_memory * opened[FORGET]
        if self.coupled:
            return back, to_old + through(INPUT, to_admit - to_forget)
        if INPUT in opened:
            return back, to_old + through(INPUT, to_admit) + through(FORGET, to_forget)
        return back, to_old + through(FORGET, to_forget - to_admit)

    def _total(self, sums: Array, gate: int, memory: Array) -> Array:
        if self.peepholes is None or gate == CANDIDATE:
            return sums[:, gate]
        return sums[:, gate] + self.peepholes[gate] * memory

    def _activation(self, gate: int) -> Nonlinearity:
        return self.activation if gate == CANDIDATE else self.gate_activation

    def _gate(self, sums: Array, gate: int, memory: Array) -> Array:
        if self.coupled and gate == FORGET:
            return 1 - self._gate(sums, INPUT, memory)
        total = self._total(sums, gate, memory)
        return self._activation(gate)(total if self.norm is None else self.norm.apply(total, gate))


class LstmCell(FloatCell, eq=False, kw_only=True):
    """With a projection, the output is clip(projection · h + its bias)."""

    gates: LstmGates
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

    def step_backward(
        self, gradients: State, totals: WeightGradients, projected: Array, state: State
    ) -> tuple[Array, State]:
        (to_hidden, to_memory), (hidden, memory) = gradients, state
        sums = (projected + self.recurrent.times(hidden)).reshape(len(memory), -1, memory.shape[1])
        if self.projection is not None:
            to_hidden = unclipped(to_hidden, self.step(projected, state)[0], self.projection_clip)
            totals["projection bias"] += to_hidden.sum(0)
            gated = self.gates.update(sums, memory)[0]
            to_hidden = self.projection.backward(to_hidden, gated, totals, "projection")
        back, to_memory = self.gates.backward((to_hidden, to_memory), totals, sums, memory)
        back = back.reshape(projected.shape)
        return back, (self.recurrent.backward(back, hidden, totals, "recurrent"), to_memory)


def clipped(values: Array, limit: float) -> Array:
    """clamp(x, −limit, limit). A limit of zero means none."""
    return np.minimum(np.maximum(values, -limit), limit) if limit > 0 else values


def unclipped(gradient: Array, result: Array, limit: float) -> Array:
    """Back through `clipped`."""
    return gradient * (abs(result) < limit) if limit > 0 else gradient
