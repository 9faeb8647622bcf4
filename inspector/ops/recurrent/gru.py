"""The gated recurrent unit."""

from dataclasses import dataclass

import numpy as np

from inspector.ir import Array
from inspector.ops.recurrent.cells import FloatCell, Squash
from inspector.ops.recurrent.sequence import State


@dataclass(frozen=True, eq=False, kw_only=True)
class GruCell(FloatCell):
    """The gates are stacked as update, reset, candidate."""

    activation: Squash = Squash.TANH
    gate_activation: Squash = Squash.SIGMOID
    resets_after: bool = True
    """Whether the reset gate scales the recurrent product, or the state that goes into it."""
    recurrent_bias: Array | None = None
    """It is part of that product, so it cannot be merged into `bias`."""

    def _from_state(self, hidden: Array, rows: slice) -> Array:
        product = hidden @ self.recurrent.values[rows].T
        return product if self.recurrent_bias is None else product + self.recurrent_bias[rows]

    def step(self, projected: Array, state: State) -> State:
        (hidden,) = state
        gates, rest = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
        opened = self.gate_activation(projected[:, gates] + self._from_state(hidden, gates))
        update, reset = np.split(opened, 2, axis=1)
        if self.resets_after:
            recalled = reset * self._from_state(hidden, rest)
        else:
            recalled = self._from_state(reset * hidden, rest)
        candidate = self.activation(projected[:, rest] + recalled)
        return (update * hidden + (1 - update) * candidate,)
