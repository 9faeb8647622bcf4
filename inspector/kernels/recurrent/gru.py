"""The gated recurrent unit: h = update × h + (1 − update) × candidate."""

import numpy as np

from inspector.ir import Array
from inspector.kernels.recurrent.cells import FloatCell, Nonlinearity
from inspector.kernels.recurrent.scan import State, WeightGradients


class GruCell(FloatCell, eq=False, kw_only=True):
    """The gates are stacked as update, reset, candidate.

    Each is a nonlinearity of W·x + R·h + biases. In the candidate, the reset gate scales h's share.
    """

    activation: Nonlinearity
    gate_activation: Nonlinearity
    resets_after: bool = True
    """Whether the reset gate scales the recurrent product, or the state that goes into it."""
    recurrent_bias: Array | None = None
    """It is part of that product, so it cannot be merged into `bias`."""

    def _from_state(self, hidden: Array, rows: slice) -> Array:
        product = hidden @ self.recurrent.values[rows].T
        return product if self.recurrent_bias is None else product + self.recurrent_bias[rows]

    def _gates(self, projected: Array, hidden: Array) -> tuple[Array, Array, Array]:
        gates, rest = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
        opened = self.gate_activation(projected[:, gates] + self._from_state(hidden, gates))
        update, reset = np.split(opened, 2, axis=1)
        if self.resets_after:
            recalled = reset * self._from_state(hidden, rest)
        else:
            recalled = self._from_state(reset * hidden, rest)
        return update, reset, self.activation(projected[:, rest] + recalled)

    def step(self, projected: Array, state: State) -> State:
        update, _, candidate = self._gates(projected, state[0])
        return (update * state[0] + (1 - update) * candidate,)

    def step_backward(
        self, gradients: State, totals: WeightGradients, projected: Array, state: State
    ) -> tuple[Array, State]:
        (gradient,), (hidden,) = gradients, state
        gates, rest = slice(2 * hidden.shape[1]), slice(2 * hidden.shape[1], None)
        (update, reset, candidate), weights = self._gates(projected, hidden), self.recurrent.values
        to_candidate = self.activation.backward(gradient * (1 - update), candidate)
        if self.resets_after:
            multiplied, to_product = hidden, to_candidate * reset
            to_reset, back = (
                to_candidate * self._from_state(hidden, rest),
                to_product @ weights[rest],
            )
        else:
            multiplied, to_product = reset * hidden, to_candidate
            to_reset, back = (to_product @ weights[rest] * each for each in (hidden, reset))
        to_gates = self.gate_activation.backward(
            np.hstack([gradient * (hidden - candidate), to_reset]), np.hstack([update, reset])
        )
        totals["recurrent"] += np.vstack([to_gates.T @ hidden, to_product.T @ multiplied])
        totals["recurrent bias"] += np.hstack([to_gates, to_product]).sum(0)
        back = back + gradient * update + to_gates @ weights[gates]
        return np.hstack([to_gates, to_candidate]), (back,)
